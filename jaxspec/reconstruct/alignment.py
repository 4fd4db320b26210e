"""Aligning the shots of a wheel, a rig or cameras side by side to the first of them.

A shot in another band may be dark where the first is bright, but its edges lie in the same places.
So shots are compared by the strength of their edges: roughly by correlation, and then by an affine
map that is refined from coarse to fine.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import fft, ndimage

from jaxspec.imaging import Camera

_SMALLEST, _COARSEST = 32, 400  # Pixels: the least side, and the most for the first guess.
_POINTS, _STEPS = 30_000, 12
# Pixels, and the share of a shot's mismatch that is left once it is aligned. A lens alone moves
# colours by up to half a pixel, so some shot must pass the first pair before any is aligned.
_CLEARLY_MOVED, _MOVED = (0.8, 0.7), (0.1, 0.95)
_LEAST_LIKENESS = 0.15  # The correlation of edges, below which a match is chance.


class Motion(NamedTuple):
    """How each shot has moved. `find_motion` makes one.

    Attributes:
        maps: For each reading of a pixel, from (row, column, 1) in the first shot to its own row
            and column, counted in tiles.
        tile: The mosaic's rows and columns.
        largest: How far any corner of each shot has moved, in pixels.
    """

    maps: Float[np.ndarray, "depth 2 3"]
    tile: tuple[int, int]
    largest: Float[np.ndarray, " shots"]

    def undo(self, readings: Float[np.ndarray, "h w depth"]) -> Float[np.ndarray, "h w depth"]:
        """Resample each shot to the first one's pixels. A mosaic's cells are resampled apart."""
        return self._moved(readings, order=3, mode="nearest")

    def undo_mask(self, marked: Bool[np.ndarray, "h w depth"]) -> Bool[np.ndarray, "h w depth"]:
        """Mark the readings that come from any that is marked, or from outside their shot."""
        return self._moved(np.float32(marked), order=1, mode="grid-constant", cval=1) > 0.25

    def describe(self) -> str:
        """Say how far the shots had moved."""
        distances = ", ".join(f"{pixels:.1f}" for pixels in self.largest[1:])
        return f"aligned to the first shot, from which the others lay {distances} pixels away"

    def _moved(self, planes: np.ndarray, **options: object) -> np.ndarray:
        moved, (rows, cols) = planes.copy(), self.tile
        for shot, row, col in np.ndindex(len(self.maps), rows, cols):
            if not np.array_equal(self.maps[shot], np.eye(2, 3)):
                cell = np.s_[row::rows, col::cols, shot]
                moved[cell] = ndimage.affine_transform(planes[cell], self.maps[shot], **options)
        return moved


def may_move(camera: Camera) -> bool:
    """Check whether a camera's readings may come from several shots, as no colour photo's do."""
    initials = {name.strip()[:1].upper() for name in camera.names}
    is_photo = initials == set("RGB") and len(camera) == 3
    return camera.shots > 1 or (camera.tile is None and not (is_photo or camera.pipeline))


def motion_of(readings: Float[np.ndarray, "h w depth"], camera: Camera) -> Motion | None:
    """Find how a camera's shots have moved, if it takes several and they have."""
    together = readings.shape[2] // camera.shots if camera.shots > 1 else 1
    return find_motion(readings, camera.tile_shape, together) if may_move(camera) else None


def find_motion(
    readings: Float[np.ndarray, "h w depth"], tile: tuple[int, int] = (1, 1), together: int = 1
) -> Motion | None:
    """Find how the shots have moved. It is None if they are all still, or too small to tell.

    Args:
        readings: Linear, shot by shot along the last axis.
        tile: The mosaic's rows and columns.
        together: How many readings of a pixel each shot has.
    """
    (down, across), count = np.floor_divide(readings.shape[:2], tile), readings.shape[2] // together
    if min(down, across) < _SMALLEST:
        return None
    tiles = readings[: down * tile[0], : across * tile[1]]
    tiles = tiles.reshape(down, tile[0], across, tile[1], count, together)
    corners = np.array([[0, 0, down, down], [0, across, 0, across], [1, 1, 1, 1]])
    maps, largest = np.tile(np.eye(2, 3), (count, 1, 1)), np.zeros(count)
    is_clear = False
    reference = _edges(tiles[..., 0, :].mean(axis=(1, 3, 4)))
    for shot in range(1, count):
        edges = _edges(tiles[..., shot, :].mean(axis=(1, 3, 4)))
        found = _register(reference, edges)
        steps = (found - np.eye(2, 3)) @ corners * np.c_[[*tile]]
        still, moved = (_likeness(reference[0], edges[0], each) for each in (np.eye(2, 3), found))
        left = (1 - moved) / max(1 - still, 1e-6) if moved > _LEAST_LIKENESS else 1
        # A lens's colours differ in scale, which moves opposite corners in opposite ways.
        outward = corners[:2] - corners[:2].mean(axis=1, keepdims=True)
        rigid = steps - outward * np.sum(steps * outward) / np.sum(outward**2)
        is_clear |= np.hypot(*rigid).max() > _CLEARLY_MOVED[0] and left < _CLEARLY_MOVED[1]
        if (distance := np.hypot(*steps).max()) > _MOVED[0] and left < _MOVED[1]:
            maps[shot], largest[shot] = found, distance
        if left < _CLEARLY_MOVED[1]:
            edges = [
                ndimage.affine_transform(plane, _at_level(found, level), order=1)
                for level, plane in enumerate(edges)
            ]
        # Each aligned shot joins the reference, so that the next band meets a near one.
        reference = [(old + new) / 2 for old, new in zip(reference, edges, strict=True)]
    return Motion(maps.repeat(together, axis=0), tile, largest) if is_clear else None


def _edges(plane: np.ndarray) -> list[np.ndarray]:
    """Give the strength of a plane's edges, less its local mean, at each halving of its size."""
    levels, plane = [], np.sqrt(plane.clip(0))
    while True:
        strength = np.sqrt(ndimage.gaussian_gradient_magnitude(plane, 1.0, truncate=3))
        strength -= ndimage.uniform_filter(strength, 15)
        levels.append(strength / max(strength.std(), 1e-9))
        if max(plane.shape) <= _COARSEST or min(plane.shape) < 2 * _SMALLEST:
            return levels
        plane = ndimage.gaussian_filter(plane, 0.7)[::2, ::2]


def _at_level(found: np.ndarray, level: int) -> np.ndarray:
    return found / [1, 1, 2**level]


def _register(reference: list[np.ndarray], edges: list[np.ndarray]) -> np.ndarray:
    """Find the affine map from the reference's pixels to those of a shot."""
    shape = np.array(reference[-1].shape)
    spectrum = fft.rfft2(edges[-1], shape) * fft.rfft2(reference[-1], shape).conj()
    peak = np.unravel_index(fft.irfft2(spectrum, shape).argmax(), shape)
    found = np.c_[np.eye(2), ((peak + shape // 2) % shape - shape // 2) * 2.0 ** (len(edges) - 1)]
    for level in reversed(range(len(edges))):
        found = _refined(reference[level], edges[level], _at_level(found, level)) * [1, 1, 2**level]
    return found


def _points(reference: np.ndarray) -> np.ndarray:
    """List an even sample of pixels that are clear of the border, as rows of (row, column, 1)."""
    step = max(int(np.sqrt(reference.size / _POINTS)), 1)
    rows, cols = np.mgrid[4 : len(reference) - 4 : step, 4 : reference.shape[1] - 4 : step]
    return np.c_[rows.ravel(), cols.ravel(), np.ones(rows.size, int)]


def _sampled(edges: np.ndarray, found: np.ndarray, points: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(edges, found @ points.T, order=1, cval=np.nan)


def _refined(reference: np.ndarray, edges: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Improve a map by Gauss and Newton's steps, with little weight on edges that only one has."""
    points = _points(reference)
    rows, cols, _ = points.T
    down = reference[rows + 1, cols] - reference[rows - 1, cols]
    across = reference[rows, cols + 1] - reference[rows, cols - 1]
    slopes = np.c_[down[:, None] * points, across[:, None] * points] / 2
    for _ in range(_STEPS):
        missed = _sampled(edges, found, points) - reference[rows, cols]
        weights = np.nan_to_num(1 / (1 + missed**2))
        normal = np.einsum("n,ni,nj->ij", weights, slopes, slopes, optimize=True)
        step = np.linalg.lstsq(normal, (weights * np.nan_to_num(missed)) @ slopes)[0].reshape(2, 3)
        found = found - 1.5 * step
        if np.abs(step @ [*reference.shape, 1]).max() + np.abs(step[:, 2]).max() < 0.01:
            break
    return found


def _likeness(reference: np.ndarray, edges: np.ndarray, found: np.ndarray) -> float:
    """Give the correlation of two planes' edges under a map."""
    points = _points(reference)
    own, moved = reference[points[:, 0], points[:, 1]], _sampled(edges, found, points)
    own, moved = own[np.isfinite(moved)], moved[np.isfinite(moved)]
    return float(own @ moved / max(np.linalg.norm(own) * np.linalg.norm(moved), 1e-9))
