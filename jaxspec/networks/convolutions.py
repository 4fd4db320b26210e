"""Convolutions with zero padding, in the forms that run fastest on each kind of device.

An accelerator has a library for them. On a CPU, XLA's gradient with respect to a kernel runs at a
third of its matrix products' rate, and its grouped convolution at a fiftieth. The forms here have
their own reverse-mode rules, so a network takes `grad` but not `jvp`.
"""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike
from jaxtyping import Float

from jaxspec.networks.shapes import Images, fold, join

_FEW_PIXELS = 512  # In a batch. Up to here, copying them nine times costs less than the kernel.
_LAYOUT = "NHWC", "HWIO", "NHWC"


@jax.custom_vjp
def pointwise(
    images: Float[Array, "*pixels inputs"], kernel: Float[Array, "inputs outputs"]
) -> Float[Array, "*pixels outputs"]:
    """1x1. Left to itself, XLA would transpose whole images for the kernel's gradient."""
    return images @ kernel


def _over_pixels(first: Array, second: Array, dtype: DTypeLike | None = None) -> Array:
    first, second = (each.reshape(-1, each.shape[-1]) for each in (first, second))
    return lax.dot_general(first, second, (((0,), (0,)), ((), ())), preferred_element_type=dtype)


pointwise.defvjp(
    lambda images, kernel: (images @ kernel, (images, kernel)),
    lambda saved, slopes: (slopes @ saved[1].T, _over_pixels(saved[0], slopes)),
)


@jax.custom_vjp
def gram(image: Float[Array, "*pixels channels"]) -> Float[Array, "channels channels"]:
    """The channels' inner products, in float32."""
    return _over_pixels(image, image, jnp.float32)


gram.defvjp(
    lambda image: (gram(image), image),
    lambda image, slopes: (image @ (slopes + slopes.T).astype(image.dtype),),
)


def halving(images: Images, kernel: Float[Array, "4 4 inputs outputs"]) -> Images:
    """With a stride of 2, which makes it a 2x2 convolution of 2x2 blocks.

    It shifts the products and not their inputs, which are twice as many.
    """
    outputs = kernel.shape[-1]
    by_block = kernel.reshape(2, 2, 2, 2, -1, outputs).transpose(1, 3, 4, 0, 2, 5)
    products = pointwise(fold(_border(images), (2, 2)), by_block.reshape(-1, 4 * outputs))
    shifted = (_taps(each, 2, 2)[n] for n, each in enumerate(jnp.split(products, 4, axis=-1)))
    return functools.reduce(jnp.add, shifted)


def dense(images: Images, kernel: Float[Array, "3 3 inputs outputs"]) -> Images:
    few = images[..., 0].size <= _FEW_PIXELS
    return lax.platform_dependent(images, kernel, cpu=_as_product if few else _dense, default=_xla)


def depthwise(images: Images, kernel: Float[Array, "9 channels"]) -> Images:
    """One filter for each channel."""
    return lax.platform_dependent(
        images, kernel, cpu=_depthwise, default=lambda x, k: _xla(x, k.reshape(3, 3, 1, -1))
    )


def _xla(images: Array, kernel: Array) -> Array:
    groups = images.shape[-1] // kernel.shape[2]
    return lax.conv_general_dilated(images, kernel, (1, 1), "SAME", None, None, _LAYOUT, groups)


def _border(images: Array, rows: int = 1, cols: int = 1) -> Array:
    return jnp.pad(images, [(0, 0), (rows, rows), (cols, cols), (0, 0)])


def _taps(padded: Array, rows: int = 3, cols: int = 3) -> list[Array]:
    """What each tap of a kernel reads, in row order."""
    height, width = padded.shape[1] - rows + 1, padded.shape[2] - cols + 1
    return [padded[:, y : y + height, x : x + width] for y in range(rows) for x in range(cols)]


def _as_product(images: Array, kernel: Array) -> Array:
    return pointwise(join(*_taps(_border(images))), kernel.reshape(-1, kernel.shape[-1]))


@jax.custom_vjp
def _dense(images: Array, kernel: Array) -> Array:
    return _xla(images, kernel)


def _dense_backward(saved: tuple[Array, Array], slopes: Array) -> tuple[Array, Array]:
    # Three shifts of each side meet in all nine ways, so one product serves every tap.
    images, kernel = saved
    by_row = join(*_taps(_border(images, 1, 0), 3, 1))
    by_col = join(*reversed(_taps(_border(slopes, 0, 1), 1, 3)))
    taps = _over_pixels(by_row, by_col).reshape(3, kernel.shape[2], 3, -1)
    return _xla(slopes, kernel[::-1, ::-1].mT), taps.swapaxes(1, 2)


_dense.defvjp(lambda *inputs: (_xla(*inputs), inputs), _dense_backward)


def _bordered_lines(images: Array) -> Array:
    """Each row as one vector, which fills a CPU's registers whatever the number of channels."""
    border = [(0, 0), (1, 1), (images.shape[-1],) * 2]
    return lax.optimization_barrier(jnp.pad(lax.collapse(images, 2), border))


def _shifts(lines: Array, channels: int) -> list[Array]:
    """What the left, middle and right taps read of bordered lines."""
    return [lines[..., x * channels : lines.shape[-1] - (2 - x) * channels] for x in range(3)]


def _filtered(lines: Array, kernel: Array) -> Array:
    height, channels = lines.shape[1] - 2, kernel.shape[1]
    taps = [tap for y in range(3) for tap in _shifts(lines[:, y : y + height], channels)]
    weights = lax.optimization_barrier(jnp.tile(kernel, taps[0].shape[-1] // channels))
    total = functools.reduce(jnp.add, map(jnp.multiply, taps, weights))
    return total.reshape(len(lines), height, -1, channels)


@jax.custom_vjp
def _depthwise(images: Array, kernel: Array) -> Array:
    return _filtered(_bordered_lines(images), kernel)


def _depthwise_forward(images: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    lines = _bordered_lines(images)
    return _filtered(lines, kernel), (lines, kernel)


def _depthwise_backward(saved: tuple[Array, Array], slopes: Array) -> tuple[Array, Array]:
    lines, kernel = saved
    batch, height, width, channels = slopes.shape
    bordered = _bordered_lines(slopes)

    # A row at a time, so that the nine products never leave the cache.
    def add_row(row: Array, totals: list[Array]) -> list[Array]:
        taps = _shifts(lax.dynamic_slice_in_dim(lines, row, 3, axis=1), channels)
        own = _shifts(lax.dynamic_slice_in_dim(bordered, row + 1, 1, axis=1), channels)[1]
        return [total + tap * own.astype("f4") for total, tap in zip(totals, taps, strict=True)]

    zeros = [jnp.zeros((batch, 3, width * channels), "f4")] * 3
    by_col = lax.fori_loop(0, height, add_row, zeros, unroll=4)
    taps = jnp.stack(by_col, axis=2).reshape(batch, 9, width, channels).sum(axis=(0, 2))
    return _filtered(bordered, kernel[::-1]), taps.astype(kernel.dtype)


_depthwise.defvjp(_depthwise_forward, _depthwise_backward)
