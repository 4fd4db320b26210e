"""A depthwise 3x3 convolution for CPUs, where XLA's grouped one is many times slower.

It is the only hand-written layer. It is made of plain operations, so JAX derives the rest.
"""

import functools
from typing import Any

import jax.numpy as jnp
from jax import Array, lax


def depthwise_convolution(images: Array, kernel: Array, *rest: Any, **options: Any) -> Array:
    """Stand in for `lax.conv_general_dilated` in a depthwise `nnx.Conv` with zero padding."""

    def by_library(images: Array, kernel: Array) -> Array:
        return lax.conv_general_dilated(images, kernel, *rest, **options)

    return lax.platform_dependent(images, kernel, cpu=_by_shifts, default=by_library)


def _by_shifts(images: Array, kernel: Array) -> Array:
    """Convolve by shifted rows, each of which fills a CPU's registers whatever the channels."""
    _, height, width, channels = images.shape
    lines = jnp.pad(lax.collapse(images, 2), [(0, 0), (1, 1), (channels, channels)])
    lines = lax.optimization_barrier(lines)
    weights = lax.optimization_barrier(jnp.tile(kernel.reshape(9, channels), width))
    taps = (
        lines[:, y : y + height, x * channels :][..., : width * channels]
        for y in range(3)
        for x in range(3)
    )
    return functools.reduce(jnp.add, map(jnp.multiply, taps, weights)).reshape(images.shape)
