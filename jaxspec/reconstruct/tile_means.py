"""One spectrum a tile: the best linear estimate of each tile's mean."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import HIGHEST, AnyArray, in_float64, pytree
from jaxspec.imaging import Camera
from jaxspec.networks.shapes import fold
from jaxspec.priors.gaussian import PATCH, GaussianPrior, by_lag
from jaxspec.reconstruct.base import Footprint, Readings
from jaxspec.reconstruct.wiener import solve_window
from jaxspec.reconstruct.windows import Span, pixels


@pytree
class TileMeans:
    """The Wiener estimate of each whole tile's mean spectrum. `build_tile_means` makes one.

    Attributes:
        kernel: From the readings of three by three tiles to the mean spectrum of the middle one.
        error: The mean squared error that the prior expects of it.
    """

    kernel: Float[AnyArray, "3 3 rows cols readings bands"]
    error: Float[AnyArray, "1"]

    @property
    def footprint(self) -> Footprint:
        """The tile, and how far a reading has a say."""
        rows, cols = self.kernel.shape[2:4]
        return Footprint((rows, cols), max(rows, cols))

    @jax.jit
    def __call__(self, readings: Readings) -> Float[Array, "down across bands"]:
        rows, cols = tile = self.footprint.period
        whole = readings[: len(readings) // rows * rows, : readings.shape[1] // cols * cols]
        tiles = jnp.pad(fold(whole[None], tile), [(0, 0), (1, 1), (1, 1), (0, 0)], "edge")
        kernel = jnp.reshape(self.kernel, (3, 3, tiles.shape[-1], -1))
        layout = "NHWC", "HWIO", "NHWC"
        return jax.lax.conv_general_dilated(
            tiles, kernel, (1, 1), "VALID", dimension_numbers=layout, precision=HIGHEST
        )[0]


def build_tile_means(prior: GaussianPrior, camera: Camera, bands: slice = slice(None)) -> TileMeans:
    """Solve for the kernel of ``M C P' (P C P' + N)^-1``, where M averages a tile's pixels.

    Each cell sees another place, so this is far better than a matrix times a tile's own readings.

    Args:
        prior: Gives the scene's covariance C.
        camera: Gives the operator P and the noise's covariance N.
        bands: The bands to put out.

    Returns:
        The estimator, which takes readings (H, W, 1) to a cube of (H // rows, W // columns).

    Example:
        >>> cube = js.load_scenes("synthetic").test[0].load()
        >>> camera = js.build_camera(js.band_passes([450, 550, 650], 90), [[0, 1], [1, 2]])
        >>> prior = priors.fit_gaussian(priors.spread_patches(cube.values, (64, 64), 8))
        >>> reconstruct.build_tile_means(prior, camera)(np.ones((8, 6, 1), "f4")).shape
        (4, 3, 31)
    """
    prior, camera = in_float64((prior, camera))
    rows, cols = (Span.centred(side, side, 3 * side, side) for side in camera.tile_shape)
    tile = pixels(rows.output, cols.output)
    kernel, cross = (
        each.reshape(len(each), len(tile), -1).mean(axis=1)
        for each in solve_window(prior, camera, rows, cols, bands)
    )
    table, at = by_lag(prior.rings[:, bands, bands], np.ones((PATCH, PATCH)), tile, tile)
    error = np.mean(np.einsum("lbb->lb", table)[at].mean(axis=(0, 1)) - np.sum(kernel * cross, 0))
    by_tile = kernel.reshape(3, rows.stride, 3, cols.stride, camera.operator.depth, -1)
    return TileMeans(by_tile.swapaxes(1, 2).astype("f4"), np.array([error], "f4"))
