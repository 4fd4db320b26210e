"""Padding, blurring and layers on blocks of pixels, in the forms that XLA runs fast on a CPU.

There, a concatenation or a transposition along the channels costs as much as a convolution, and an
array that several passes read is computed again in each, unless a barrier keeps it.
"""

from collections.abc import Sequence
from typing import Literal

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array, lax
from jaxtyping import Float

from jaxspec.arrays import is_symbolic
from jaxspec.devices import device_memory
from jaxspec.networks.shapes import unfold

type Padding = Literal["edge", "wrap"]
type Image = Float[Array, "_height _width _channels"]

BLOCK = 2, 2
_AXES = "NHWC", "HWIO", "NHWC"
_WORTH_WINOGRAD = 48  # Rows.

# The transforms for the points 0, 1, -1, 2, -2 and infinity (Lavin and Gray, 2016).
_INPUT = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
_KERNEL = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], "f") / 24
)
_OUTPUT = np.array(
    [[1, 0, 0, 0], [1, 1, 1, 1], [1, -1, 1, -1], [1, 2, 4, 8], [1, -2, 4, -8], [0, 0, 0, 1]], "f"
)

kept = lax.optimization_barrier


def padded(image: Image, margin: int, padding: Padding) -> Image:
    """Extend an image on all four sides, as `jnp.pad` does."""
    widths = [(margin, margin), (margin, margin), (0, 0)]
    if padding == "wrap":
        return jnp.pad(image, widths, padding)
    wide = jnp.pad(image, widths)
    for axis, length in enumerate(image.shape[:2]):
        for start, source in ((0, margin), (margin + length, margin + length - 1)):
            edge = lax.slice_in_dim(wide, source, source + 1, axis=axis).repeat(margin, axis)
            wide = lax.dynamic_update_slice_in_dim(wide, kept(edge), start, axis)
    return wide


def convolved(layer: nnx.Conv, image: Image, padding: Padding) -> Image:
    """Apply a 3x3 convolution. On a CPU, Winograd's F(4, 3) along one axis halves its work."""
    wide, (height, width, depth) = padded(image, 1, padding), image.shape
    if (
        padding == "wrap"
        or is_symbolic(height, width)
        or height < _WORTH_WINOGRAD
        or device_memory()
    ):
        return layer(wide)
    lines = jnp.pad(wide.reshape(height + 2, -1), [(0, -height % 4), (0, 0)])
    rows = [lax.slice_in_dim(lines, n, len(lines) - 5 + n, 4) for n in range(6)]
    kernels, total = jnp.tensordot(_KERNEL, layer.kernel[...], 1), jnp.zeros(())
    for of_rows, kernel, to_rows in zip(_INPUT, kernels, _OUTPUT, strict=True):
        terms = [share * row for share, row in zip(of_rows, rows, strict=True) if share]
        mixed = sum(terms[1:], terms[0]).reshape(1, -1, width + 2, depth)
        [part] = lax.conv_general_dilated(mixed, kernel[None], (1, 1), "VALID", None, None, _AXES)
        total += part.reshape(len(part), 1, -1) * to_rows[:, None]
    return total.reshape(-1, width, layer.out_features)[:height] + jnp.asarray(layer.bias)


def blurs(image: Image, padding: Padding) -> tuple[Image, Image, Image, Image]:
    """Blur by 1 : 2 : 1 along rows, along columns, along both, and that again at twice the step."""
    wide = kept(padded(image, 1, padding))
    smooth = kept(_blur(_blur(wide, 1, 1), 0, 1))
    smoother = kept(_blur(_blur(kept(padded(smooth, 2, padding)), 0, 2), 1, 2))
    return _blur(wide[1:-1], 1, 1), _blur(wide[:, 1:-1], 0, 1), smooth, smoother


def _blur(image: Image, axis: int, step: int) -> Image:
    length = image.shape[axis] - 2 * step
    before, centre, after = (
        lax.slice_in_dim(image, n * step, n * step + length, axis=axis) for n in range(3)
    )
    return (before + 2 * centre + after) / 4


def from_blocks(layer: nnx.Linear, parts: Sequence[Image]) -> Image:
    """Apply a layer to each block of pixels as one, given its channels in equal parts."""
    kernel = layer.kernel[...].reshape(*BLOCK, -1, layer.out_features)
    terms = (
        lax.conv_general_dilated(part[None], taps, BLOCK, "VALID", dimension_numbers=_AXES)[0]
        for part, taps in zip(parts, jnp.split(kernel, len(parts), axis=2), strict=True)
    )
    return sum(terms, jnp.asarray(layer.bias))


def to_blocks(layer: nnx.Linear, features: Image, sizes: Sequence[int] = ()) -> list[Image]:
    """Apply a layer whose output is a block of pixels, and split off channels of these sizes."""
    cuts, cells = np.cumsum(sizes, dtype=int), BLOCK[0] * BLOCK[1]
    kernels = jnp.split(layer.kernel[...].reshape(layer.in_features, cells, -1), cuts, axis=-1)
    biases = jnp.split(jnp.asarray(layer.bias).reshape(cells, -1), cuts, axis=-1)
    return [
        unfold(features[None] @ kernel.reshape(len(kernel), -1) + bias.ravel(), BLOCK)[0]
        for kernel, bias in zip(kernels, biases, strict=True)
    ]
