"""The exact GELU, as one pass over an image in each direction."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxspec.networks.shapes import Images


def _in_one_pass(function: Callable[..., Array], *images: Array) -> Array:
    """Along whole rows, which fill a CPU's registers, and never again for each tap of a filter."""
    lines = function(*(lax.collapse(each, 2) for each in images))
    return lax.optimization_barrier(lines).reshape(images[0].shape)


def _normal_cdf(values: Array) -> Array:
    """`jax.nn.gelu` goes through erfc, which takes a CPU three times as long."""
    return 0.5 + 0.5 * lax.erf(values * 0.5**0.5)


@jax.custom_vjp
def gelu(images: Images) -> Images:
    return _in_one_pass(lambda values: values * _normal_cdf(values), images)


def _slope(values: Array, slopes: Array) -> Array:
    density = jnp.exp(-0.5 * values**2) / math.sqrt(2 * math.pi)
    return slopes * (_normal_cdf(values) + values * density)


def _backward(images: Array, slopes: Array) -> tuple[Array]:
    # Tied to the slopes, or XLA would work out the derivative early and store it.
    return (_in_one_pass(_slope, *lax.optimization_barrier((images, slopes))),)


gelu.defvjp(lambda images: (gelu(images), images), _backward)
