"""Errors of an estimated cube against the true one, with 1.0 as full scale.

Each takes a mask, which is False at the pixels to leave out.
"""

import dataclasses
import functools
import math
import statistics
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float

from jaxspec import devices
from jaxspec.arrays import AnyArray, Numbers, as_floats, as_mask, matmul, safe_sqrt
from jaxspec.errors import require

__all__ = [
    "PROTOCOLS",
    "Protocol",
    "ergas",
    "l1",
    "mean_scores",
    "mpsnr",
    "mrae",
    "psnr",
    "rmse",
    "rmse_by_band",
    "sam",
    "score",
    "ssim",
]

Values = Float[AnyArray, "*pixels bands"]
Mask = Bool[AnyArray, "*pixels"] | None
Scalar = Float[Array, ""]

NAMES = ("psnr", "rmse", "mrae", "ssim", "sam", "mpsnr", "ergas")
MRAE_FLOOR = 0.01
SSIM_WINDOW = 7

_SSIM_C1, _SSIM_C2 = 0.01**2, 0.03**2  # They keep dark and flat windows from dividing by zero.
_STRIP_VALUES = 200_000


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Protocol:
    """Rules for scoring an estimate. `PROTOCOLS` has "default", "ntire2020" and "ntire2022".

    Attributes:
        description: The rules in a sentence, for reports.
        clipped: The metrics for which the estimate is first clipped to [0, 1].
        floor: The least denominator of the MRAE.
        border: How many pixels are dropped from each side.
    """

    description: str
    clipped: tuple[str, ...]
    floor: float
    border: int = 0

    def interior(self, height: int, width: int) -> tuple[slice, slice]:
        """Give the rows and columns that are scored."""
        least = 2 * self.border + SSIM_WINDOW
        require(
            min(height, width) >= least,
            f"{height} x {width} pixels are too few: a border of {self.border} needs {least}",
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
        ("psnr", "mpsnr"),
        0.0,
        border=128,
    ),
}


class _Terms(NamedTuple):
    """What each pixel adds to a mean: a sum, and how many values are in it."""

    sums: Array
    counts: Array

    def mean(self, mask: AnyArray | None) -> Array:
        """Give the mean over the pixels that are not masked, or zero if there are none."""
        count = self.counts.sum(dtype=self.sums.dtype, where=mask)
        return self.sums.sum(where=mask) / count.clip(1)


def _means(errors: Array) -> _Terms:
    """Count each pixel once, by its mean over the last axis."""
    means = errors.mean(axis=-1)
    return _Terms(means, jnp.ones_like(means))


def _comparing[F: Callable](metric: F) -> F:
    """Give a metric floats of one shape, as integers would wrap and other shapes broadcast."""

    @functools.wraps(metric)
    def checked(
        estimate: Numbers, truth: Numbers, mask: Any = None, *rest: Any, **options: Any
    ) -> Any:
        estimate, truth = as_floats(estimate, "estimate"), as_floats(truth, "truth")
        mask = None if mask is None else as_mask(mask)
        require(
            estimate.shape == truth.shape,
            f"`estimate` has shape {estimate.shape}, but `truth` has {truth.shape}",
        )
        return metric(estimate, truth, mask, *rest, **options)

    return cast(F, checked)


@_comparing
def l1(estimate: Values, truth: Values, mask: Mask = None) -> Scalar:
    """Compute the mean absolute error, ``mean(|estimate - truth|)``.

    Args:
        estimate: A cube's values, or any spectra, with the bands last.
        truth: The true values, in the same shape.
        mask: False at the pixels to leave out.

    Returns:
        The mean over pixels and bands.

    Example:
        >>> print(metrics.l1([[0.25, 1.0]], [[0.5, 0.5]]))
        0.375
    """
    return _means(jnp.abs(estimate - truth)).mean(mask)


@_comparing
def rmse(estimate: Values, truth: Values, mask: Mask = None) -> Scalar:
    """Compute the root of the mean squared error, ``sqrt(mean((estimate - truth)^2))``.

    Args:
        estimate: A cube's values, or any spectra, with the bands last.
        truth: The true values, in the same shape.
        mask: False at the pixels to leave out.

    Returns:
        One figure for all pixels and bands.

    Example:
        >>> print(metrics.rmse([[0.25], [9.0]], [[0.5], [0.5]], mask=[True, False]))
        0.25
    """
    return safe_sqrt(_squares(estimate, truth).mean(mask))


@_comparing
def psnr(estimate: Values, truth: Values, mask: Mask = None) -> Scalar:
    """Compute the peak signal-to-noise ratio, ``-20 log10(rmse)``, with a peak of 1.

    Args:
        estimate: A cube's values, or any spectra, with the bands last.
        truth: The true values, in the same shape.
        mask: False at the pixels to leave out.

    Returns:
        Decibels, over the whole cube. A perfect estimate scores 200.

    Example:
        >>> print(f"{metrics.psnr([[0.51, 0.49]], [[0.5, 0.5]]):.1f}")
        40.0
    """
    return _decibels(rmse(estimate, truth, mask))


@_comparing
def rmse_by_band(estimate: Values, truth: Values, mask: Mask = None) -> Float[Array, " bands"]:
    """Compute each band's `rmse`.

    Args:
        estimate: A cube's values, or any spectra, with the bands last.
        truth: The true values, in the same shape.
        mask: False at the pixels to leave out.

    Returns:
        One figure for each band.

    Example:
        >>> print(metrics.rmse_by_band([[0.25, 1.0]], [[0.5, 0.5]]))
        [0.25 0.5 ]
    """
    return safe_sqrt(_band_means(jnp.square(estimate - truth), mask))


@_comparing
def mpsnr(estimate: Values, truth: Values, mask: Mask = None) -> Scalar:
    """Compute the mean over bands of each band's `psnr`, which is what most papers print.

    Args:
        estimate: A cube's values, or any spectra, with the bands last.
        truth: The true values, in the same shape.
        mask: False at the pixels to leave out.

    Returns:
        Decibels, with a peak of 1. It is never below `psnr`.

    Example:
        >>> print(f"{metrics.mpsnr([[0.6, 0.501]], [[0.5, 0.5]]):.1f}")
        40.0
    """
    return _decibels(rmse_by_band(estimate, truth, mask)).mean()


@_comparing
def ergas(estimate: Values, truth: Values, mask: Mask = None, ratio: float = 1.0) -> Scalar:
    """Compute Wald's ERGAS, ``100 / ratio * sqrt(mean((band's rmse / band's true mean)^2))``.

    Args:
        estimate: A cube's values, or any spectra, with the bands last.
        truth: The true values, in the same shape.
        mask: False at the pixels to leave out.
        ratio: For super-resolution, the factor by which each side was enlarged.

    Returns:
        One figure, over the bands that are not black. Lower is better.

    Example:
        >>> print(f"{metrics.ergas([[0.55, 0.09]], [[0.5, 0.1]]):.1f}")
        10.0
    """
    levels = _band_means(jnp.asarray(truth), mask)
    shares = rmse_by_band(estimate, truth, mask) / jnp.where(levels > 0, levels, jnp.inf)
    return 100 / ratio * safe_sqrt(jnp.sum(shares**2) / jnp.sum(levels > 0).clip(1))


@_comparing
def mrae(estimate: Values, truth: Values, mask: Mask = None, floor: float = MRAE_FLOOR) -> Scalar:
    """Compute the mean relative absolute error, ``mean(|estimate - truth| / max(truth, floor))``.

    Args:
        estimate: A cube's values, or any spectra, with the bands last.
        truth: The true values, in the same shape.
        mask: False at the pixels to leave out.
        floor: Keeps black pixels from ruling the mean. If it is 0, values whose truth is not
            positive are left out.

    Returns:
        The mean over pixels and bands, as a fraction.

    Example:
        >>> print(metrics.mrae([[0.25, 0.5]], [[0.5, 0.5]]))
        0.25
    """
    return _relative_errors(estimate, truth, floor).mean(mask)


@_comparing
def sam(estimate: Values, truth: Values, mask: Mask = None) -> Scalar:
    """Compute the spectral angle, ``arccos(e . t / (|e| |t|))``, between each pair of spectra.

    Args:
        estimate: A cube's values, or any spectra, with the bands last.
        truth: The true values, in the same shape.
        mask: False at the pixels to leave out.

    Returns:
        The mean in degrees, over the pixels that are not truly black.

    Example:
        >>> print(f"{metrics.sam([[1.0, 0.0]], [[0.5, 0.5]]):.1f}")
        45.0
    """
    return _angles(estimate, truth).mean(mask)


@_comparing
def ssim(estimate: Values, truth: Values, mask: Mask = None) -> Scalar:
    """Compute the structural similarity of Wang et al. (2004), on uniform 7x7 windows.

    For a window's means m, variances v and covariance c, it is
    ``(2 m1 m2 + 0.01^2) (2 c + 0.03^2) / ((m1^2 + m2^2 + 0.01^2) (v1 + v2 + 0.03^2))``.

    Args:
        estimate: A cube's values, (height, width, bands).
        truth: The true values, in the same shape.
        mask: False at the pixels to leave out.

    Returns:
        The mean over bands, and over the windows that hold no masked pixel. 1 is perfect.

    Example:
        >>> grey = np.full((8, 8, 3), 0.5)
        >>> print(f"{metrics.ssim(grey / 2, grey):.2f}")
        0.80
    """
    require(min(truth.shape[:2]) >= SSIM_WINDOW, "SSIM needs an image of at least 7x7 pixels")
    similarities = _in_strips(_similarities, estimate, truth, overlap=SSIM_WINDOW - 1)
    if mask is not None:
        mask = jax.lax.reduce_window(
            mask, True, jax.lax.bitwise_and, (SSIM_WINDOW,) * 2, (1, 1), "VALID"
        )
    return _Terms(similarities, jnp.ones_like(similarities)).mean(mask)


@_comparing
@jax.jit
def score(
    estimate: Values,
    truth: Values,
    mask: Mask = None,
    protocol: Protocol = PROTOCOLS["default"],
    responses: Float[AnyArray, "channels bands"] | None = None,
) -> dict[str, Scalar]:
    """Compute `psnr`, `rmse`, `mrae`, `ssim`, `sam`, `mpsnr` and `ergas` under a protocol.

    Args:
        estimate: A cube's values, (height, width, bands).
        truth: The true values, in the same shape.
        mask: False at the pixels to leave out.
        protocol: One of `PROTOCOLS`.
        responses: A camera's, R, to add NTIRE's "backprojection": ``mrae(R estimate, R truth)``.

    Returns:
        Each metric by its name.

    Example:
        >>> truth = np.full((8, 8, 3), 0.5)
        >>> scores = metrics.score(truth + 0.01, truth)
        >>> print(f"{scores['psnr']:.1f} dB, MRAE {scores['mrae']:.2f}")
        40.0 dB, MRAE 0.02
    """
    inside = protocol.interior(*truth.shape[:2])
    estimate, truth, mask = estimate[inside], truth[inside], None if mask is None else mask[inside]

    def prepared(values: AnyArray, name: str) -> AnyArray:
        return jnp.clip(values, 0, 1) if name in protocol.clipped else values

    def of_strip(strip: Array, true: Array) -> dict[str, _Terms]:
        terms = {name: _squares(prepared(strip, name), true) for name in ("psnr", "rmse")}
        terms["sam"] = _angles(prepared(strip, "sam"), true)
        terms["mrae"] = _relative_errors(prepared(strip, "mrae"), true, protocol.floor)
        if responses is not None:
            seen, read = (matmul(x, responses.T) for x in (prepared(strip, "backprojection"), true))
            terms["backprojection"] = _relative_errors(seen, read, protocol.floor)
        return terms

    by_pixel = _in_strips(of_strip, estimate, truth)
    means = {name: terms.mean(mask) for name, terms in by_pixel.items()}
    return means | {
        "psnr": _decibels(safe_sqrt(means["psnr"])),
        "rmse": safe_sqrt(means["rmse"]),
        "ssim": ssim(prepared(estimate, "ssim"), truth, mask),
        "mpsnr": mpsnr(prepared(estimate, "mpsnr"), truth, mask),
        "ergas": ergas(prepared(estimate, "ergas"), truth, mask),
    }


def _decibels(error: Array) -> Array:
    return -20 * jnp.log10(jnp.maximum(error, 1e-10))


def _band_means(values: Array, mask: AnyArray | None) -> Array:
    """Average over the pixels, an axis at a time, as one long sum would lose digits."""
    count = math.prod(values.shape[:-1]) if mask is None else mask.sum().clip(1)
    values = values if mask is None else jnp.where(mask[..., None], values, 0)
    while values.ndim > 1:
        values = jax.lax.optimization_barrier(values.sum(axis=0))
    return values / count


def _squares(estimate: AnyArray, truth: AnyArray) -> _Terms:
    return _means(jnp.square(estimate - truth))


def _relative_errors(estimate: AnyArray, truth: AnyArray, floor: float) -> _Terms:
    scale = jnp.maximum(truth, floor)
    errors = jnp.abs(estimate - truth) / jnp.where(scale > 0, scale, jnp.inf)
    return _means(errors) if floor > 0 else _Terms(errors.sum(axis=-1), (scale > 0).sum(axis=-1))


def _angles(estimate: AnyArray, truth: AnyArray) -> _Terms:
    def length(values: AnyArray) -> Array:
        return safe_sqrt(jnp.sum(values**2, axis=-1))

    def direction(values: AnyArray) -> Array:
        return jnp.divide(values, jnp.where(length(values) > 0, length(values), 1)[..., None])

    first, second, lit = direction(estimate), direction(truth), length(truth) > 0
    # Unlike the arc cosine, this form is accurate for small angles.
    angles = 2 * jnp.arctan2(length(first - second), jnp.where(lit, length(first + second), 1))
    return _Terms(jnp.degrees(angles) * lit, lit)


def _similarities(estimate: Array, truth: Array) -> Array:
    """Give each whole window's SSIM. XLA vectorises these sums only on flat arrays, kept apart."""
    height, width, bands = truth.shape
    spare, kept = SSIM_WINDOW - 1, jax.lax.optimization_barrier

    def means(values: Array, step: int) -> Array:
        length = len(values) - spare * step
        shifted = [values[n * step : n * step + length] for n in range(SSIM_WINDOW)]
        return sum(shifted[1:], shifted[0]) / SSIM_WINDOW

    x, y = kept((estimate.ravel(), truth.ravel()))
    moments = [x, y, *kept((x**2 + y**2, x * y))]
    for step in (width * bands, bands):
        moments = kept([means(moment, step) for moment in moments])
    mean_x, mean_y, mean_squares, mean_product = moments
    squares, product = mean_x**2 + mean_y**2, mean_x * mean_y
    unbiased = SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)
    variances, covariance = unbiased * (mean_squares - squares), unbiased * (mean_product - product)
    luminance = (2 * product + _SSIM_C1) / (squares + _SSIM_C1)
    flat = kept(luminance * (2 * covariance + _SSIM_C2) / (variances + _SSIM_C2))
    by_pixel = jnp.pad(flat.reshape(-1, bands).mean(axis=-1), (0, spare))
    return by_pixel.reshape(height - spare, width)[:, :-spare]


def _in_strips[T](
    function: Callable[..., T], estimate: AnyArray, truth: AnyArray, overlap: int = 0
) -> T:
    """Apply a function to strips that fit a cache. It gives a row for each but `overlap`."""
    height, row = len(truth) - overlap, truth[0].size
    size = min(devices.chunk_size(max(_STRIP_VALUES // row, 1 + overlap), 64 * row), height)
    starts = np.arange(0, height, size).clip(max=height - size)

    def of_strip(start: Array) -> T:
        # XLA vectorises the copy only if it is flat.
        strips = (
            jax.lax.dynamic_slice_in_dim(x.ravel(), start * row, (size + overlap) * row)
            for x in (estimate, truth)
        )
        return function(*(strip.reshape(-1, *truth.shape[1:]) for strip in strips))

    strip = np.arange(height) // size
    places = strip, np.arange(height) - starts[strip]
    return jax.tree.map(lambda rows: rows[places], jax.lax.map(of_strip, starts))


def mean_scores(scores: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Average each metric over the scenes that have it.

    Args:
        scores: Each scene's, as `score` gives them.

    Returns:
        The means, by name.

    Example:
        >>> metrics.mean_scores([{"psnr": 30.0, "sam": 4.0}, {"psnr": 40.0}])
        {'psnr': 35.0, 'sam': 4.0}
    """
    rows = list(scores)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: statistics.fmean(row[name] for row in rows if name in row) for name in names}
