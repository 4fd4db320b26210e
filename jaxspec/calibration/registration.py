"""Registering a photo to a cube, as in section 4 of Xu et al. (2023): SIFT and a homography.

Points are (x, y), with (0, 0) at the centre of the top left pixel. Homographies go from the cube's
pixels to the photo's, and ``first + then`` composes two.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage, optimize
from skimage import feature, measure, transform, util
from skimage.transform import ProjectiveTransform

from jaxspec.errors import InputError, require

Image = Float[np.ndarray, "_height _width _channels"]

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
"""The corners of the unit square, in order."""

_LARGEST_SIDE = 1200  # Features are found at no more than this size.
_LEAST_MATCHES = 12
_INLIER = 2.0  # Pixels.
_SURE = 0.7  # If this share of the matches agree, the cube is not tried mirrored.
_REFINED_PIXELS = 20_000


class Registration(NamedTuple):
    """Where a cube lies in its photo, and how well their features agree.

    Attributes:
        homography: From the cube's pixels to the photo's.
        matches: How many pairs of features agree with it.
        residual: Their median distance, in the cube's pixels.
    """

    homography: ProjectiveTransform
    matches: int
    residual: float


def register(
    photo: Image, cube: Image, mask: Bool[np.ndarray, "h w"] | None = None
) -> Registration:
    """Find where a cube lies in its photo.

    Both are linear. The cube may be mirrored, as a line scanner's often is.
    """
    targets, of_photo, factor = _features(photo)
    fits = []
    for mirrored in (False, True):
        points, of_cube, _ = _features(cube[:, ::-1] if mirrored else cube)
        if mirrored:
            points[:, 0] = cube.shape[1] - 1 - points[:, 0]
        in_cube, in_photo = feature.match_descriptors(of_cube, of_photo, max_ratio=0.8).T
        if len(in_cube) < _LEAST_MATCHES:
            continue
        pairs = points[in_cube], targets[in_photo]
        rough, inliers = measure.ransac(
            pairs,
            ProjectiveTransform,
            4,
            _INLIER * factor,
            max_trials=3000,
            stop_probability=0.9999,
            rng=0,
        )
        if rough and inliers.sum() >= _LEAST_MATCHES:
            fits.append((pairs[0][inliers], pairs[1][inliers], rough))
            if inliers.mean() > _SURE:
                break
    require(fits, "too few features match; check that both show the same flat scene")
    points, targets, rough = max(fits, key=lambda fit: len(fit[0]))
    homography = _refined(rough, photo, cube, mask)
    distances = homography.inverse.residuals(targets, points)
    return Registration(homography, len(distances), float(np.median(distances)))


def warp(
    photo: Image, homography: ProjectiveTransform, size: tuple[int, ...], order: int = 3
) -> tuple[Image, Bool[np.ndarray, "h w"]]:
    """Resample a photo to the cube's pixels, and mark those that it covers.

    A finer photo is averaged down first.
    """
    small, to_small = _as_fine_as_cube(photo, homography, size)
    where = transform.warp_coords(to_small, size[:2])
    planes = np.moveaxis(small, -1, 0)
    warped = [
        ndimage.map_coordinates(plane, where, order=order, mode="nearest") for plane in planes
    ]
    return np.dstack(warped), _inside(where, small, margin=0)


def _features(image: Image) -> tuple[np.ndarray, np.ndarray, int]:
    """Find SIFT's points and descriptors, and the factor by which the image was shrunk for that."""
    factor = -(-max(image.shape[:2]) // _LARGEST_SIDE)
    small, enlarge = _shrunk(image, factor)
    grey = small.mean(axis=-1).clip(0)
    grey = np.sqrt(np.minimum(grey / max(np.percentile(grey, 99.5), 1e-12), 1))
    sift = feature.SIFT(upsampling=2 if max(grey.shape) < 400 else 1, c_dog=0.006)
    try:
        sift.detect_and_extract(grey)
    except (RuntimeError, IndexError):
        raise InputError("SIFT found no features; use scenes with more texture") from None
    return enlarge(np.asarray(sift.positions)[:, ::-1]), np.asarray(sift.descriptors), factor


def _shrunk(image: Image, factor: int) -> tuple[Image, ProjectiveTransform]:
    """Average whole blocks of pixels. Also gives the map from those back to the image's pixels."""
    blocks = util.view_as_windows(image, (factor, factor, 1), (factor, factor, 1))
    enlarge = transform.SimilarityTransform(scale=factor, translation=[(factor - 1) / 2] * 2)
    return blocks.mean(axis=(3, 4, 5)), enlarge


def _as_fine_as_cube(
    photo: Image, homography: ProjectiveTransform, size: tuple[int, ...]
) -> tuple[Image, ProjectiveTransform]:
    """Shrink the photo to about the cube's resolution, and give the homography to that."""
    origin, right, _, below = homography(np.array(size[1::-1]) / 2 + SQUARE)
    factor = max(int(abs(np.linalg.det([right - origin, below - origin])) ** 0.5 + 0.25), 1)
    require(factor <= min(photo.shape[:2]) // 4, "the matched features give no usable homography")
    small, enlarge = _shrunk(photo, factor)
    return small, homography + enlarge.inverse


def _inside(where: np.ndarray, image: Image, margin: int) -> np.ndarray:
    """Mark the places (2, height, width) that lie this far within an image."""
    last = np.reshape(image.shape[:2], (2, 1, 1)) - 1
    return np.all((where >= margin) & (where <= last - margin), axis=0)


def _refined(
    homography: ProjectiveTransform, photo: Image, cube: Image, mask: np.ndarray | None
) -> ProjectiveTransform:
    """Nudge it until the photo's brightness is best explained as a mixture of the cube's bands."""
    small, to_small = _as_fine_as_cube(photo.mean(axis=-1, keepdims=True), homography, cube.shape)
    usable = _inside(transform.warp_coords(to_small, cube.shape[:2]), small, margin=3)
    usable = ndimage.binary_erosion(usable if mask is None else usable & mask, iterations=3)
    require(usable.mean() > 0.02, "the photo and the cube barely overlap")
    picked = np.argwhere(usable)[:: usable.sum() // _REFINED_PIXELS + 1]
    spectra = ndimage.gaussian_filter(cube, (1, 1, 0))[*picked.T]
    span, _ = np.linalg.qr(np.c_[spectra, np.ones(len(spectra))])
    grey = ndimage.gaussian_filter(small[..., 0], 1)
    spline = ndimage.spline_filter(grey / max(grey.std(), 1e-12), mode="nearest")
    corners = SQUARE * cube.shape[1::-1]

    def nudge(steps: np.ndarray) -> ProjectiveTransform:
        """Move each of the cube's corners by a step, in pixels."""
        return ProjectiveTransform.from_estimate(corners, corners + steps.reshape(4, 2))

    def unexplained(steps: np.ndarray) -> np.ndarray:
        where = (nudge(steps) + to_small)(picked[:, ::-1]).T[::-1]
        values = ndimage.map_coordinates(spline, where, prefilter=False, mode="nearest")
        return values - span @ (span.T @ values)

    # Robust, as highlights and shadows differ between two viewpoints.
    fit = optimize.least_squares(
        unexplained, np.zeros(8), bounds=(-8, 8), loss="soft_l1", f_scale=0.03, max_nfev=30
    )
    return nudge(fit.x) + homography
