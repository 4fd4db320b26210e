"""The best linear estimator under a Gaussian prior: ``C P' (P C P' + N)^-1 y``."""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import (
    HIGHEST,
    AnyArray,
    in_float64,
    namespace,
    product,
    pytree,
    static,
)
from jaxspec.imaging import Camera
from jaxspec.imaging.mosaic import tiled
from jaxspec.priors.gaussian import CYCLES, GaussianPrior, by_lag
from jaxspec.reconstruct.base import Plane, Readings, Values
from jaxspec.reconstruct.iterative import IterativeWiener, build_iterative
from jaxspec.reconstruct.windows import (
    Span,
    Window,
    Windowed,
    beyond_windows,
    pixels,
    window_of,
)

_WIDEST_MARGIN = 8
_MOST_READINGS = 1024  # Blur does not widen a window past this, if a pixel has many channels.


@pytree
class Wiener(Windowed):
    """The best linear estimator, as one convolution with the tile as its stride.

    `build_wiener` makes one.

    Attributes:
        kernel: From a window's readings to the spectra of the tile in its middle.
        errors: The mean squared error that the prior expects at each cell.
        rows: Where the windows lie, down the frame.
        cols: Where they lie across it.
    """

    kernel: Float[AnyArray, "window_rows window_cols readings tile_values"]
    errors: Float[AnyArray, "tile_rows tile_cols"]
    rows: Span = static()
    cols: Span = static()

    def __call__(self, readings: Readings) -> Values:
        height, width, _ = readings.shape
        tiles = self.tiles(readings[self.rows.sources(height)][:, self.cols.sources(width)])
        down, across, rows, _ = tiles.shape
        cube = tiles.swapaxes(1, 2).reshape(down * rows, across * self.cols.stride, -1)
        return cube[:height, :width]

    def tiles(self, padded: Readings) -> Float[Array, "down across rows row_values"]:
        """Estimate each tile whose window lies within these readings."""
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

    def variance(self, readings: Readings) -> Plane:
        """Give the squared error that is expected at each pixel, as a mean over bands.

        Under a Gaussian prior it does not depend on what was read.
        """
        return tiled(jnp.asarray(self.errors), readings.shape)


def build_wiener(
    prior: GaussianPrior, camera: Camera, bands: slice = slice(None)
) -> Wiener | IterativeWiener:
    """Prepare the best linear estimator, ``C P' (P C P' + N)^-1``, for any camera.

    For a tile of up to 32 pixels a side behind a symmetric lens, it is a kernel that reads two
    tiles to each side, solved on the host in float64. For other cameras it iterates on each frame.
    It works under `jit`, `vmap` and `grad`, in JAX's precision.

    Args:
        prior: Gives the scene's covariance C.
        camera: Gives the operator P and the noise's covariance N.
        bands: The bands to put out.

    Returns:
        The reconstructor.

    Example:
        >>> cube = js.load_scenes("synthetic").test[0].load()
        >>> camera = js.build_camera(js.band_passes([450, 550, 650], 90), [[0, 1], [1, 2]])
        >>> prior = priors.fit_gaussian(priors.spread_patches(cube.values, (64, 64), 8))
        >>> frame = imaging.capture(camera, cube, jax.random.key(0))
        >>> estimate = reconstruct.recover(camera, reconstruct.build_wiener(prior, camera), frame)
        >>> print(f"{metrics.psnr(estimate.values, cube.values):.0f} dB")
        33 dB
    """
    return (build_iterative if beyond_windows(camera) else build_kernel)(prior, camera, bands)


def build_kernel(prior: GaussianPrior, camera: Camera, bands: slice = slice(None)) -> Wiener:
    """Solve for the estimator as a convolution, or refuse a camera for which it is none."""
    prior, camera = in_float64((prior, camera))
    xp, spread, depth = namespace(prior), camera.operator.optics, camera.operator.depth
    widest = min(_WIDEST_MARGIN, max((math.isqrt(_MOST_READINGS // depth) - 1) // 2, 2))
    rows, cols = (
        Span.centred(side, side, side + 2 * min(2 * side + spread.reach, widest), side)
        for side in camera.tile_shape
    )
    kernel, cross = solve_window(prior, camera, rows, cols, bands)
    explained = xp.sum(kernel * cross, axis=0).reshape(rows.stride, cols.stride, -1)
    errors = xp.mean(xp.diag(prior.signal.moment)[bands] - explained, axis=-1)
    shape = rows.size, cols.size, depth, -1
    return Wiener(kernel.reshape(shape).astype("f4"), errors.astype("f4"), rows, cols)


def solve_window(
    prior: GaussianPrior, camera: Camera, rows: Span, cols: Span, bands: slice
) -> tuple[AnyArray, AnyArray]:
    """Give one window's kernel, and the covariance ``P C`` of its readings with its output."""
    xp, window = namespace(prior), window_of(camera, rows, cols, prior.mean)
    among = among_readings(prior, camera, window)
    sensed = product(camera.operator.curves, prior.rings[..., bands])
    # The wanted pixels have not passed the lens.
    gain = camera.operator.optics.gain(CYCLES[:, None], CYCLES)
    table, at = by_lag(sensed, gain, window.sites, pixels(rows.output, cols.output))
    cross = window.mix(table[at, window.curves[:, None]].reshape(len(window.sites), -1))
    rounding = xp.finfo(among.dtype).eps * xp.trace(among)
    return xp.linalg.solve(among + xp.diag(xp.maximum(window.variances, rounding)), cross), cross


def among_readings(prior: GaussianPrior, camera: Camera, window: Window) -> AnyArray:
    """Compute ``P C P'``, the covariance of a window's noiseless readings."""
    curves, gain = camera.operator.curves, camera.operator.optics.gain(CYCLES[:, None], CYCLES)
    pairs = product(product(curves, prior.rings), curves.T)
    # An error in the curves follows the scene, and so does not average out.
    if camera.doubt is not None:
        pairs = pairs + camera.doubt * pairs.trace(axis1=1, axis2=2)[:, None, None] / len(curves)
    table, at = by_lag(pairs, gain**2, window.sites, window.sites)
    return window.among_readings(table[at, window.curves[:, None], window.curves])
