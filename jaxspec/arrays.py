"""What the numerical core shares: immutable pytrees and full-precision products."""

import dataclasses
import functools
from types import ModuleType
from typing import Any, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np

AnyArray = jax.Array | np.ndarray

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


def is_traced(tree: Any) -> bool:
    """Check whether a pytree is under `jit`, `vmap` or `grad`, so that its values are unknown."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def in_float64[T](tree: T) -> T:
    """Bring a pytree to the host in float64. One that is being traced stays in JAX's precision."""
    if is_traced(tree):
        return jax.tree.map(jnp.asarray, tree)
    arrays = jax.tree.map(np.asarray, tree)
    return jax.tree.map(lambda x: x.astype(float) if x.dtype.kind == "f" else x, arrays)


def static(**options: Any) -> Any:
    """Mark a field of a `pytree` as structure, which `jit` specialises on, and not as data."""
    return dataclasses.field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
def pytree[T](cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass that JAX's transformations see through."""
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True, eq=False)(cls))


def safe_sqrt(values: AnyArray) -> jax.Array:
    """Take a square root whose gradient at zero is zero, not NaN. A NaN given stays one."""
    return jnp.where(values <= 0, 0, jnp.sqrt(jnp.where(values <= 0, 1, values)))


def chunks(rows: AnyArray, size: int) -> jax.Array:
    """Split the first axis into (chunks, size), repeating the last row to fill the last chunk."""
    padding = [(0, -len(rows) % size)] + [(0, 0)] * (rows.ndim - 1)
    return jnp.pad(rows, padding, mode="edge").reshape(-1, size, *rows.shape[1:])


def unchunk(chunked: jax.Array, count: int) -> jax.Array:
    """Undo `chunks` for an array that had `count` rows."""
    return chunked.reshape(-1, *chunked.shape[2:])[:count]
