"""Errors of an estimated cube against the true one, with 1.0 as full scale."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, safe_sqrt
from jaxspec.errors import require

Values = Float[AnyArray, "height width bands"]
Scalar = Float[Array, ""]

NAMES = ("psnr", "rmse", "mrae", "ssim", "sam")
MRAE_FLOOR = 0.01
SSIM_WINDOW = 7


def rmse(estimate: Values, truth: Values) -> Scalar:
    return jnp.sqrt(jnp.mean(jnp.square(estimate - truth)))


def psnr(estimate: Values, truth: Values) -> Scalar:
    """In dB, over the whole cube, with peak 1. A perfect estimate scores 200."""
    return -20 * jnp.log10(jnp.maximum(rmse(estimate, truth), 1e-10))


def mrae(estimate: Values, truth: Values, floor: float = MRAE_FLOOR) -> Scalar:
    """Mean relative absolute error. The floor keeps black pixels from ruling it."""
    return jnp.mean(jnp.abs(estimate - truth) / jnp.maximum(truth, floor))


def sam(estimate: Values, truth: Values) -> Scalar:
    """The mean spectral angle in degrees, over the pixels that are not truly black."""

    def length(values: AnyArray) -> Array:
        return safe_sqrt(jnp.sum(values**2, axis=-1))

    def direction(values: AnyArray) -> Array:
        return jnp.divide(values, jnp.where(length(values) > 0, length(values), 1)[..., None])

    first, second = direction(estimate), direction(truth)
    # Unlike the arc cosine, this form is accurate for small angles.
    lit = length(truth) > 0
    angles = 2 * jnp.arctan2(length(first - second), jnp.where(lit, length(first + second), 1))
    return jnp.degrees(jnp.sum(angles * lit) / jnp.maximum(lit.sum(), 1))


def ssim(estimate: Values, truth: Values) -> Scalar:
    """Structural similarity (Wang et al., 2004) on 7x7 uniform windows, averaged over bands."""
    require(min(truth.shape[:2]) >= SSIM_WINDOW, "SSIM needs an image of at least 7x7 pixels")

    def local_mean(values: Array) -> Array:
        for window in ((SSIM_WINDOW, 1), (1, SSIM_WINDOW)):
            values = jax.lax.reduce_window(values, 0.0, jax.lax.add, window, (1, 1), "VALID")
        return values / SSIM_WINDOW**2

    def of_band(pair: tuple[Array, Array]) -> Array:
        x, y = pair
        mean_x, mean_y = local_mean(x), local_mean(y)
        squares, product = mean_x**2 + mean_y**2, mean_x * mean_y
        unbiased = SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)
        variances = unbiased * (local_mean(x**2 + y**2) - squares)
        covariance = unbiased * (local_mean(x * y) - product)
        luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
        return jnp.mean(luminance * (2 * covariance + 0.03**2) / (variances + 0.03**2))

    return jax.lax.map(of_band, (jnp.moveaxis(estimate, -1, 0), jnp.moveaxis(truth, -1, 0))).mean()


@jax.jit
def score(estimate: Values, truth: Values) -> dict[str, Scalar]:
    """Every metric under the default protocol, which clips the estimate to [0, 1]."""
    clipped = jnp.clip(estimate, 0, 1)
    return {metric.__name__: metric(clipped, truth) for metric in (psnr, rmse, mrae, ssim, sam)}
