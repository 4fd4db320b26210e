"""What the numerical core shares: immutable pytrees and full-precision products."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError, require

AnyArray = jax.Array | np.ndarray
Floats = Float[AnyArray, " *shape"]
"""Any shape, which is the same wherever one function names this type."""
Numbers = Any
"""Real numbers in any form: an array of any real type, nested lists or tuples, or one alone."""

_MOST_LISTED = 6

# GPUs multiply float32 as TF32 unless told otherwise, which is too coarse for physics.
HIGHEST = jax.lax.Precision.HIGHEST
einsum = functools.partial(jnp.einsum, precision=HIGHEST)
matmul = functools.partial(jnp.matmul, precision=HIGHEST)


def namespace(*trees: Any) -> ModuleType:
    """Choose `jax.numpy` if these pytrees hold any JAX array, and else `numpy`."""
    return jnp if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(trees)) else np


def product(first: AnyArray, second: AnyArray) -> AnyArray:
    """Multiply matrices at full precision. NumPy's stay on the host, and need no compiling."""
    return first @ second if namespace(first, second) is np else matmul(first, second)


def compiled_for_jax(function: Callable[..., AnyArray]) -> Callable[..., AnyArray]:
    """Have a function of arrays compiled if any is JAX's. NumPy's stay on the host."""
    compiled = jax.jit(function)
    return lambda *arrays: (function if namespace(arrays) is np else compiled)(*arrays)


def is_traced(tree: Any) -> bool:
    """Check whether a pytree is under `jit`, `vmap` or `grad`, so that its values are unknown."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def is_symbolic(*lengths: Any) -> bool:
    """Check whether any of these is a length that `jax.export` leaves open."""
    return any(map(jax.export.is_symbolic_dim, lengths))


def as_floats(numbers: Numbers, argument: str) -> AnyArray:
    """Make an array of float32 or float64, without scaling it. One of JAX's stays JAX's."""
    require(not np.ma.is_masked(numbers), f"`{argument}`: has masked entries; fill them in first")
    xp = namespace(numbers)
    try:
        array = xp.asarray(numbers)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{argument}`: must be numbers, in rows of one length") from error
    require(
        array.dtype.kind in "biu" or jnp.issubdtype(array.dtype, jnp.floating),
        f"`{argument}`: must be real numbers, not {array.dtype.name}",
    )
    return array.astype(np.float64 if array.dtype.itemsize > 4 else np.float32, copy=False)


def as_mask(mask: Numbers) -> AnyArray:
    """Make a boolean array, which is False where this is zero."""
    is_boolean = isinstance(mask, AnyArray) and mask.dtype == bool
    return mask if is_boolean else as_floats(mask, "mask") != 0


def in_float64[T](tree: T) -> T:
    """Bring a pytree to the host in float64. One that is being traced stays in JAX's precision."""
    if is_traced(tree):
        return jax.tree.map(jnp.asarray, tree)
    arrays = jax.tree.map(np.asarray, tree)
    return jax.tree.map(lambda x: x.astype(float) if x.dtype.kind == "f" else x, arrays)


def brief(value: Any) -> str:
    """Print a dataclass on one line: its arrays by their shapes, and long lists by their length."""
    if dataclasses.is_dataclass(value):
        fields = (f"{name}={brief(field)}" for name, field in vars(value).items())
        return f"{type(value).__name__}({', '.join(fields)})"
    if isinstance(value, dict) or (isinstance(value, tuple) and len(value) > _MOST_LISTED):
        return f"<{len(value)} items>"
    return f"{value.dtype}{list(value.shape)}" if getattr(value, "ndim", 0) else repr(value)


def static(**options: Any) -> Any:
    """Mark a field of a `pytree` as structure, which `jit` specialises on, and not as data."""
    return dataclasses.field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(static, dataclasses.field))
def pytree[T](cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass that JAX's transformations see through.

    JAX rebuilds it without calling its constructor, so the constructor may convert and check its
    arguments: it never meets JAX's placeholders, or the extra axis of a `vmap`.

    Unless it has a `__repr__`, it prints its arrays by their shapes.
    """
    fields = dataclasses.fields(dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls))  # type: ignore[arg-type]
    cls.__repr__ = vars(cls).get("__repr__", brief)  # type: ignore[method-assign]
    fixed = [field.name for field in fields if field.metadata.get("static")]
    data = [field.name for field in fields if field.name not in fixed]

    def flatten(node: T) -> tuple:
        values = vars(node)
        return [values[name] for name in data], tuple(values[name] for name in fixed)

    def with_keys(node: T) -> tuple:
        children, structure = flatten(node)
        return zip(map(jax.tree_util.GetAttrKey, data), children, strict=True), structure

    def unflatten(structure: tuple, children: Iterable) -> T:
        node = object.__new__(cls)
        vars(node).update(zip(fixed + data, (*structure, *children), strict=True))
        return node

    jax.tree_util.register_pytree_with_keys(cls, with_keys, unflatten, flatten)
    return cls


def assign(node: object, **fields: Any) -> None:
    """Set a frozen dataclass's fields, from within its constructor."""
    vars(node).update(fields)


def safe_sqrt(values: AnyArray) -> jax.Array:
    """Take a square root whose gradient at zero is zero, not NaN. A NaN given stays one."""
    return jnp.where(values <= 0, 0, jnp.sqrt(jnp.where(values <= 0, 1, values)))


def chunks(rows: AnyArray, size: int) -> jax.Array:
    """Split the first axis into (chunks, size), repeating the last row to fill the last chunk."""
    padding = [(0, -len(rows) % size)] + [(0, 0)] * (rows.ndim - 1)
    return jnp.pad(rows, padding, mode="edge").reshape(-1, size, *rows.shape[1:])


def map_chunks(function: Callable[[jax.Array], Any], rows: AnyArray, size: int) -> Any:
    """Apply a function of rows to `size` of them at a time, in one compiled loop."""
    results = jax.lax.map(function, chunks(rows, size))
    return jax.tree.map(lambda part: jax.lax.collapse(part, 0, 2)[: len(rows)], results)


def positions(length: int) -> AnyArray:
    """Count from 0, on the host unless the length is symbolic."""
    return jnp.arange(length) if is_symbolic(length) else np.arange(length)


def mirror(places: Any, length: int, period: int = 1) -> Any:
    """Give the pixel to read at each place. Past an edge, whole tiles are mirrored."""
    require(is_symbolic(length) or length >= period, "the frame is smaller than the camera's tile")
    xp = jnp if is_symbolic(length) else namespace(places)
    tile, phase = divmod(places, period)
    tiles = (xp.asarray(length) - phase - 1) // period + 1
    folded = tile % (2 * tiles)
    return xp.minimum(folded, 2 * tiles - 1 - folded) * period + phase


def centred(length: int, most: int) -> slice:
    """Give the middle `most` of so many rows or columns."""
    return slice(max(length - most, 0) // 2, (length + most) // 2)


def round_up(value: Any, multiple: Any) -> Any:
    """Give the least multiple that is at least this value."""
    return (value + multiple - 1) // multiple * multiple
