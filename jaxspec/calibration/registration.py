"""Registering a photo to a cube, as in section 4 of Xu et al. (2023): SIFT and a homography.

Points are (x, y), with (0, 0) at the centre of the top left pixel.
"""

import importlib.util
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage, optimize

from jaxspec.errors import InputError, require

Homography = Float[np.ndarray, "3 3"]
Image = Float[np.ndarray, "_height _width _channels"]

_LARGEST_SIDE = 1200  # Features are found at no more than this size.
_LEAST_MATCHES = 12
_INLIER = 2.0  # Pixels.
_REFINED_PIXELS = 20_000


class Registration(NamedTuple):
    """Where a cube lies in its photo, and how well their features agree."""

    homography: Homography
    """From the cube's pixels to the photo's."""
    matches: int
    """Pairs of features that agree with it."""
    residual: float
    """Their median distance, in the cube's pixels."""


def project(homography: Homography, points: Float[np.ndarray, "*n 2"]) -> Float[np.ndarray, "*n 2"]:
    """Apply a homography to points given as (x, y)."""
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return mapped[..., :2] / mapped[..., 2:]


def require_extra() -> None:
    """Refuse to go on without scikit-image, which the `calibrate` extra installs."""
    require(
        importlib.util.find_spec("skimage"),
        'registering photos needs an extra: in a clone, pip install ".[calibrate]"',
    )


def register(
    photo: Image, cube: Image, mask: Bool[np.ndarray, "h w"] | None = None
) -> Registration:
    """Find where a cube lies in its photo.

    Both are linear. The cube may be mirrored, as a line scanner's often is.
    """
    require_extra()
    from skimage import feature, measure, transform

    def features(image: Image) -> tuple[np.ndarray, np.ndarray, int]:
        factor = -(-max(image.shape[:2]) // _LARGEST_SIDE)
        grey = _shrink(image, factor).mean(axis=-1).clip(0)
        grey = np.sqrt(np.minimum(grey / max(np.percentile(grey, 99.5), 1e-12), 1))
        sift = feature.SIFT(upsampling=2 if max(grey.shape) < 400 else 1, c_dog=0.006)
        try:
            sift.detect_and_extract(grey)
        except (RuntimeError, IndexError):
            raise InputError("SIFT found no features; use scenes with more texture") from None
        points = project(_enlarging(factor), np.fliplr(np.asarray(sift.positions)))
        return points, np.asarray(sift.descriptors), factor

    targets, wanted, factor = features(photo)
    best: tuple[np.ndarray, np.ndarray, Homography] | None = None
    for mirrored in (False, True):
        points, found, _ = features(cube[:, ::-1] if mirrored else cube)
        points[:, 0] = cube.shape[1] - 1 - points[:, 0] if mirrored else points[:, 0]
        ours, theirs = feature.match_descriptors(found, wanted, max_ratio=0.8).T
        if len(ours) < _LEAST_MATCHES:
            continue
        pairs = points[ours], targets[theirs]
        model, inliers = measure.ransac(
            pairs,
            transform.ProjectiveTransform,
            4,
            _INLIER * factor,
            max_trials=3000,
            stop_probability=0.9999,
            rng=0,
        )
        if model and inliers.sum() >= max(_LEAST_MATCHES, len(best[0]) if best else 0):
            best = pairs[0][inliers], pairs[1][inliers], model.params
            if inliers.mean() > 0.7:
                break
    if best is None:
        raise InputError("too few features match; check that both show the same flat scene")
    homography = _refine(best[2], photo, cube, mask)
    distances = np.linalg.norm(project(np.linalg.inv(homography), best[1]) - best[0], axis=1)
    return Registration(homography / homography[2, 2], len(distances), float(np.median(distances)))


def warp(
    photo: Image, homography: Homography, size: tuple[int, ...], order: int = 3
) -> tuple[Image, Bool[np.ndarray, "h w"]]:
    """Resample a photo to the cube's pixels, and mark those that it covers.

    A finer photo is averaged down first.
    """
    small, homography = _matched(photo, homography, size)
    where = project(homography, _points(size))
    inside = np.all((where >= 0) & (where <= np.array(small.shape[1::-1]) - 1), axis=-1)
    rows_cols = np.moveaxis(where[..., ::-1], -1, 0)
    planes = np.moveaxis(small, -1, 0)
    warped = [ndimage.map_coordinates(p, rows_cols, order=order, mode="nearest") for p in planes]
    return np.dstack(warped), inside


def _points(size: tuple[int, ...]) -> np.ndarray:
    return np.dstack(np.meshgrid(np.arange(size[1]), np.arange(size[0]))).astype(float)


def _shrink(image: Image, factor: int) -> Image:
    height, width = (side // factor for side in image.shape[:2])
    blocks = image[: height * factor, : width * factor].reshape(height, factor, width, factor, -1)
    return blocks.mean(axis=(1, 3))


def _enlarging(factor: int) -> Homography:
    """Map the pixels of an image that was shrunk by this factor to those of the original."""
    return np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1.0]])


def _matched(
    photo: Image, homography: Homography, size: tuple[int, ...]
) -> tuple[Image, Homography]:
    """Shrink the photo to about the cube's resolution, and give the homography to that."""
    centre = np.array(size[1::-1]) / 2
    origin, *steps = project(homography, centre + np.array([[0, 0], [1, 0], [0, 1]]))
    factor = max(int(abs(np.linalg.det(steps - origin)) ** 0.5 + 0.25), 1)
    require(factor <= min(photo.shape[:2]) // 4, "the matched features give no usable homography")
    return _shrink(photo, factor), np.linalg.inv(_enlarging(factor)) @ homography


def _refine(
    homography: Homography, photo: Image, cube: Image, mask: np.ndarray | None
) -> Homography:
    """Nudge it until the photo's brightness is best explained as a mixture of the cube's bands."""
    grey, to_grey = _matched(photo.mean(axis=-1, keepdims=True), homography, cube.shape)
    grey, points = ndimage.gaussian_filter(grey[..., 0], 1.0), _points(cube.shape)
    where = project(to_grey, points)
    usable = np.all((where >= 3) & (where <= np.array(grey.shape[::-1]) - 4), axis=-1)
    usable = ndimage.binary_erosion(usable if mask is None else usable & mask, iterations=3)
    require(usable.mean() > 0.02, "the photo and the cube barely overlap")
    picked = np.argwhere(usable)[:: usable.sum() // _REFINED_PIXELS + 1]
    spectra = ndimage.gaussian_filter(cube, (1.0, 1.0, 0))[*picked.T].astype(float)
    span, _ = np.linalg.qr(np.column_stack([spectra, np.ones(len(spectra))]))
    spline = ndimage.spline_filter(grey, mode="nearest")
    half = max(cube.shape[:2]) / 2
    centred = np.array([[1 / half, 0, -1], [0, 1 / half, -1], [0, 0, 1]])

    def nudge(steps: np.ndarray) -> Homography:
        """Make a small homography.

        Each of the eight steps moves a corner by about that many pixels.
        """
        return np.linalg.solve(
            centred, (np.eye(3) + np.append(steps, 0).reshape(3, 3) / half) @ centred
        )

    def unexplained(steps: np.ndarray) -> np.ndarray:
        seen = project(to_grey @ nudge(steps), points[*picked.T])[:, ::-1].T
        values = ndimage.map_coordinates(spline, seen, prefilter=False, mode="nearest")
        return (values - span @ (span.T @ values)) / max(grey.std(), 1e-12)

    # Robust, as highlights and shadows differ between two viewpoints.
    fit = optimize.least_squares(
        unexplained, np.zeros(8), bounds=(-4, 4), loss="soft_l1", f_scale=0.03, max_nfev=30
    )
    return homography @ nudge(fit.x)
