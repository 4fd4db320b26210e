"""The best linear estimator under a Gaussian prior: ``C P' (P C P' + N)^-1 y``."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import HIGHEST, AnyArray, pytree, static
from jaxspec.imaging import Camera
from jaxspec.priors.gaussian import GaussianPrior, ring_correlations
from jaxspec.reconstruct.base import Footprint
from jaxspec.reconstruct.windows import (
    Span,
    pad,
    pixels,
    tile_shape,
    window_footprint,
    window_readings,
)

_WIDEST_MARGIN = 8


@pytree
class Wiener:
    """For a periodic mosaic the estimator is one convolution, with the tile as its stride."""

    kernel: Float[AnyArray, "window_rows window_cols readings tile_values"]
    errors: Float[AnyArray, "tile_rows tile_cols"]
    """The mean squared error that the prior expects at each cell."""
    rows: Span = static()
    cols: Span = static()

    @property
    def footprint(self) -> Footprint:
        return window_footprint(self.rows, self.cols)

    def __call__(self, readings: Float[Array, "h w r"]) -> Float[Array, "h w bands"]:
        tiles = self.tiles(pad(readings, self.rows, self.cols))
        down, across, rows, _ = tiles.shape
        cube = tiles.swapaxes(1, 2).reshape(down * rows, across * self.cols.stride, -1)
        return cube[: len(readings), : readings.shape[1]]

    def tiles(self, padded: Float[Array, "h w r"]) -> Float[Array, "down across rows row_values"]:
        """The estimate of each tile whose window lies within these readings."""
        strides = self.rows.stride, self.cols.stride
        [tiles] = jax.lax.conv_general_dilated(
            padded[None],
            jnp.asarray(self.kernel, padded.dtype),
            window_strides=strides,
            padding="VALID",
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            precision=HIGHEST,
        )
        return tiles.reshape(*tiles.shape[:2], strides[0], -1)

    def variance(self, readings: Float[Array, "h w r"]) -> Float[Array, "h w"]:
        """The mean over bands. Under a Gaussian prior it does not depend on what was read."""
        (height, width, _), (rows, cols) = readings.shape, self.errors.shape
        return jnp.asarray(self.errors)[np.arange(height) % rows][:, np.arange(width) % cols]


def build_wiener(prior: GaussianPrior, camera: Camera) -> Wiener:
    """Solve for the kernel once, in float64 on the host. It reads two tiles to each side."""
    rows, cols = (
        Span.centred(side, side, side + 2 * min(2 * side, _WIDEST_MARGIN), side)
        for side in tile_shape(camera)
    )
    window = window_readings(camera, rows, cols, np.asarray(prior.mean))
    sensed = window.responses @ np.asarray(prior.rings, float)
    among = ring_correlations(window.pixels, window.pixels) * (sensed @ window.responses.T)
    to_tile = ring_correlations(window.pixels, pixels(rows.output, cols.output))
    cross = np.einsum("jnp,jnb->npb", to_tile, sensed).reshape(len(window.pixels), -1)
    kernel = np.linalg.solve(among.sum(axis=0) + np.diag(window.variances), cross)
    shape = len(range(*rows.window)), len(range(*cols.window)), -1, cross.shape[1]
    explained = np.sum(kernel * cross, axis=0).reshape(rows.stride, cols.stride, -1)
    errors = np.mean(np.diag(np.asarray(prior.rings, float).sum(axis=0)) - explained, axis=-1)
    return Wiener(kernel.reshape(shape).astype(np.float32), errors.astype(np.float32), rows, cols)
