"""Running the user's code with its FFTs as matrix products, as two of XLA's deadlock on a CPU."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import ClosedJaxpr, Literal, primitives
from jax.lax import FftType

from jaxspec.arrays import einsum, is_symbolic


def without_ffts(function: Callable[[Array], Any], values: Array) -> Any:
    """Call a function. FFTs within its own loops and branches are left as they are."""
    program, output = jax.make_jaxpr(function, return_shape=True)(values)
    replace = jax.default_backend() == "cpu" and not is_symbolic(*values.shape)
    return jax.tree.unflatten(jax.tree.structure(output), _run(program, [values], replace))


def _run(program: ClosedJaxpr, inputs: list[Any], replace: bool) -> list[Any]:
    jaxpr = program.jaxpr
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*program.consts, *inputs], strict=True))

    def read(variables: Any) -> list[Any]:
        return [each.val if isinstance(each, Literal) else known[each] for each in variables]

    for step in jaxpr.eqns:
        primitive, given = step.primitive, read(step.invars)
        if replace and primitive is primitives.fft_p:
            results = [_transform(*given, **step.params)]
        elif replace and primitive is primitives.jit_p:
            results = _run(step.params["jaxpr"], given, replace)
        else:
            results = primitive.bind(*given, **primitive.get_bind_params(step.params))
            results = results if primitive.multiple_results else [results]
        known.update(zip(step.outvars, results, strict=True))
    return read(jaxpr.outvars)


def _transform(values: Array, fft_type: FftType, fft_lengths: tuple[int, ...]) -> Array:
    """Do as `lax.fft` does."""
    is_inverse, last = fft_type in (FftType.IFFT, FftType.IRFFT), fft_lengths[-1]
    half = last // 2 + 1
    if fft_type == FftType.RFFT:
        values = _along(values, -1, is_inverse)[..., :half]
    for axis in range(-len(fft_lengths), -1):
        values = _along(values, axis, is_inverse)
    if fft_type == FftType.IRFFT:
        mirrored = values[..., 1 : last - half + 1][..., ::-1].conj()
        return _along(jnp.concatenate([values, mirrored], axis=-1), -1, is_inverse).real
    return values if fft_type == FftType.RFFT else _along(values, -1, is_inverse)


def _along(values: Array, axis: int, is_inverse: bool) -> Array:
    """Transform one axis by one step of Cooley and Tukey's, into two nearly equal factors."""
    length, outer = values.shape[axis], math.prod(values.shape[:axis])
    rows = max(n for n in range(1, math.isqrt(length) + 1) if length % n == 0)
    cols, turn = length // rows, (2j if is_inverse else -2j) * np.pi / length
    first = np.exp(turn * cols * np.outer(range(rows), range(rows)))
    frequencies = np.add.outer(np.arange(rows), rows * np.arange(cols))
    second = np.exp(turn * frequencies[..., None] * np.arange(cols)) / (length if is_inverse else 1)
    dtype = jnp.result_type(values, "complex64")
    partly = einsum("kr,orci->koic", first.astype(dtype), values.reshape(outer, rows, cols, -1))
    return einsum("klc,koic->olki", second.astype(dtype), partly).reshape(values.shape)
