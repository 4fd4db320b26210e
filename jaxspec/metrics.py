"""Errors of an estimated cube against the true one, with 1.0 as full scale.

Each takes a mask, which is False at the pixels to leave out.
"""

import dataclasses
import statistics
from collections.abc import Iterable, Mapping

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from jaxspec.arrays import AnyArray, matmul, safe_sqrt
from jaxspec.errors import require

Values = Float[AnyArray, "*pixels bands"]
Mask = Bool[AnyArray, "*pixels"] | None
Scalar = Float[Array, ""]

NAMES = ("psnr", "rmse", "mrae", "ssim", "sam")
MRAE_FLOOR = 0.01
SSIM_WINDOW = 7


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Protocol:
    """Rules for scoring an estimate."""

    description: str
    clipped: tuple[str, ...]
    """The metrics for which the estimate is first clipped to [0, 1]."""
    floor: float
    border: int = 0
    """Pixels dropped from each side."""

    def interior(self, height: int, width: int) -> tuple[slice, slice]:
        """Give the rows and columns that are scored."""
        least = 2 * self.border + SSIM_WINDOW
        require(
            min(height, width) >= least,
            f"{height} x {width} pixels are too few for this protocol, which needs {least} a side",
        )
        return slice(self.border, height - self.border), slice(self.border, width - self.border)


PROTOCOLS = {
    "default": Protocol(
        "Default protocol: estimates clipped to [0, 1], PSNR with peak 1, MRAE floored at 0.01",
        (*NAMES, "backprojection", "delta_e"),
        MRAE_FLOOR,
    ),
    "ntire2020": Protocol(
        "NTIRE 2020 protocol: no clipping, PSNR with peak 1, MRAE without a floor", (), 0.0
    ),
    "ntire2022": Protocol(
        "NTIRE 2022 protocol: 128 pixels dropped from each side, clipping for PSNR alone, MRAE "
        "without a floor",
        ("psnr",),
        0.0,
        border=128,
    ),
}


def _mean(values: AnyArray, counted: AnyArray | None) -> Array:
    """The mean of the values that are counted, or zero if none is."""
    if counted is None:
        return jnp.mean(values)
    return jnp.sum(values, where=counted) / jnp.maximum(jnp.sum(counted, dtype=values.dtype), 1)


def l1(estimate: Values, truth: Values, mask: Mask = None) -> Scalar:
    """Compute the mean absolute error."""
    return _mean(jnp.abs(estimate - truth).mean(axis=-1), mask)


def rmse(estimate: Values, truth: Values, mask: Mask = None) -> Scalar:
    """Compute the root of the mean squared error, over pixels and bands."""
    return safe_sqrt(_mean(jnp.square(estimate - truth).mean(axis=-1), mask))


def psnr(estimate: Values, truth: Values, mask: Mask = None) -> Scalar:
    """Compute ``-20 log10(rmse)`` in dB, which has peak 1. A perfect estimate scores 200."""
    return -20 * jnp.log10(jnp.maximum(rmse(estimate, truth, mask), 1e-10))


def mrae(estimate: Values, truth: Values, mask: Mask = None, floor: float = MRAE_FLOOR) -> Scalar:
    """Mean relative absolute error. The floor keeps black pixels from ruling it.

    With no floor it is undefined where the truth is not positive, so those values are left out.
    """
    scale = jnp.maximum(truth, floor)
    counted = scale > 0 if mask is None else (scale > 0) & mask[..., None]
    return _mean(jnp.abs(estimate - truth) / jnp.where(counted, scale, 1), counted)


def sam(estimate: Values, truth: Values, mask: Mask = None) -> Scalar:
    """The mean spectral angle in degrees, over the pixels that are not truly black."""

    def length(values: AnyArray) -> Array:
        return safe_sqrt(jnp.sum(values**2, axis=-1))

    def direction(values: AnyArray) -> Array:
        return jnp.divide(values, jnp.where(length(values) > 0, length(values), 1)[..., None])

    first, second = direction(estimate), direction(truth)
    # Unlike the arc cosine, this form is accurate for small angles.
    lit = length(truth) > 0
    angles = 2 * jnp.arctan2(length(first - second), jnp.where(lit, length(first + second), 1))
    return jnp.degrees(_mean(angles, lit if mask is None else lit & mask))


def ssim(estimate: Values, truth: Values, mask: Mask = None) -> Scalar:
    """Structural similarity (Wang et al., 2004) on 7x7 uniform windows, averaged over bands."""
    require(min(truth.shape[:2]) >= SSIM_WINDOW, "SSIM needs an image of at least 7x7 pixels")

    def local_mean(values: AnyArray) -> Array:
        for window in ((SSIM_WINDOW, 1), (1, SSIM_WINDOW)):
            values = jax.lax.reduce_window(values, 0.0, jax.lax.add, window, (1, 1), "VALID")
        return jnp.divide(values, SSIM_WINDOW**2)

    whole = None if mask is None else local_mean(jnp.where(mask, 0.0, 1.0)) == 0

    def of_band(pair: tuple[Array, Array]) -> Array:
        x, y = pair
        mean_x, mean_y = local_mean(x), local_mean(y)
        squares, product = mean_x**2 + mean_y**2, mean_x * mean_y
        unbiased = SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)
        variances = unbiased * (local_mean(x**2 + y**2) - squares)
        covariance = unbiased * (local_mean(x * y) - product)
        luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
        return _mean(luminance * (2 * covariance + 0.03**2) / (variances + 0.03**2), whole)

    return jax.lax.map(of_band, (jnp.moveaxis(estimate, -1, 0), jnp.moveaxis(truth, -1, 0))).mean()


@jax.jit
def score(
    estimate: Values,
    truth: Values,
    mask: Mask = None,
    protocol: Protocol = PROTOCOLS["default"],
    responses: Float[AnyArray, "channels bands"] | None = None,
) -> dict[str, Scalar]:
    """Compute every metric under a protocol.

    Args:
        estimate: A cube's values, with 1.0 as full scale.
        truth: The same, of the scene.
        mask: False at the pixels to leave out.
        protocol: One of `PROTOCOLS`.
        responses: A camera's, to add NTIRE's back-projection error: the MRAE between what it reads
            of the two cubes.
    """
    inside = protocol.interior(*truth.shape[:2])
    truth, mask = truth[inside], None if mask is None else mask[inside]

    def prepared(name: str) -> AnyArray:
        return jnp.clip(estimate[inside], 0, 1) if name in protocol.clipped else estimate[inside]

    scores = {f.__name__: f(prepared(f.__name__), truth, mask) for f in (psnr, rmse, ssim, sam)}
    scores["mrae"] = mrae(prepared("mrae"), truth, mask, protocol.floor)
    if responses is not None:
        seen, true = (matmul(cube, responses.T) for cube in (prepared("backprojection"), truth))
        scores["backprojection"] = mrae(seen, true, mask, protocol.floor)
    return scores


def mean_scores(scores: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Average each metric over the scenes that have it."""
    rows = list(scores)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: statistics.fmean(row[name] for row in rows if name in row) for name in names}
