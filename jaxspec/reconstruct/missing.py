"""Leaving dead and clipped readings out of an estimate, by predicting what they would have read.

With those filled in, a linear estimator gives just what it would without them.
"""

import numpy as np
from jaxtyping import Bool, Float

from jaxspec.arrays import mirror
from jaxspec.reconstruct.frame_prior import FramePrior

_CROWDED = 0.25  # Where this share of the readings is missing, none is predicted.
# A prediction is doubtful if its deviation passes a share of its reading's expected RMS, and its
# variance a multiple of what it would be if that reading alone were missing.
_DOUBTFUL, _OVER_ALONE = 0.15, 2.0
_EXPLAINED = 0.8  # Of a clipped reading. If less is predicted, its neighbours missed some glint.
_GLINT = 3.5  # Of three by three pixels, that are clipped.
_AT_ONCE = 2**20  # Readings in the windows that are held together.


def fill_in(
    prior: FramePrior,
    readings: Float[np.ndarray, "height width depth"],
    missing: Bool[np.ndarray, "height width depth"],
    phase: tuple[int, int] = (0, 0),
) -> Bool[np.ndarray, " missing"]:
    """Replace each missing reading by its expected value, given the three by three tiles around it.

    Args:
        prior: Gives the covariance of the readings.
        readings: They are changed in place, except where too many are missing.
        missing: The readings to predict. None of them is used.
        phase: The tile's cell at the top left pixel.

    Returns:
        Whether each could be predicted well, in row order.
    """
    (variances, precision), tile = prior.neighbourhood, prior.camera.tile_shape
    (height, width, depth), flat = readings.shape, np.flatnonzero(missing)
    reliable = np.zeros(len(flat), bool)
    rows, cols, _ = np.unravel_index(flat, readings.shape)
    tiles = np.unique((rows + phase[0]) // tile[0] * width + (cols + phase[1]) // tile[1])
    for part in np.array_split(tiles, len(tiles) * len(variances) // _AT_ONCE + 1):
        (rows, own_rows), (cols, own_cols) = map(
            _around, np.divmod(part, width), (height, width), tile, phase
        )
        pixels = rows[:, :, None] * width + cols[:, None]
        indices = (pixels[..., None] * depth + np.arange(depth)).reshape(len(part), -1)
        own = (own_rows[:, :, None] & own_cols[:, None]).reshape(len(part), -1).repeat(depth, 1)
        unknown = missing.ravel()[indices]
        counts = unknown.sum(axis=1)
        # Windows that miss equally many readings are solved together.
        for count in np.unique(counts[counts < _CROWDED * len(variances)]):
            alike = counts == count
            gaps = np.nonzero(unknown[alike])[1].reshape(-1, count)
            known = np.where(unknown[alike], 0, readings.ravel()[indices[alike]])
            covariance = np.linalg.inv(precision[gaps[:, :, None], gaps[:, None]])
            pull = np.take_along_axis(known @ precision, gaps, axis=1)
            kept = np.take_along_axis(own[alike], gaps, axis=1)
            at = np.take_along_axis(indices[alike], gaps, axis=1)[kept]
            readings.flat[at] = -np.einsum("nij,nj->ni", covariance, pull)[kept]
            allowed = np.maximum(_DOUBTFUL**2 * variances, _OVER_ALONE / np.diag(precision))
            errors = np.einsum("nii->ni", covariance)
            reliable[np.searchsorted(flat, at)] = (errors <= allowed[gaps])[kept]
    return reliable


def _around(tiles: np.ndarray, length: int, side: int, phase: int) -> tuple[np.ndarray, np.ndarray]:
    """List the pixels of each tile and its two neighbours along an axis, and mark its own."""
    pixels = (tiles[:, None] - 1) * side - phase + np.arange(3 * side)
    outward = (pixels >= length) * 1 - (pixels < 0)
    # Past an edge, the neighbour on the other side stands in. A mirror would repeat the gap itself.
    sources = mirror(pixels - 2 * side * outward, length, side)
    return sources, (outward == 0) & (np.arange(3 * side) // side == 1)


def mend(
    prior: FramePrior,
    readings: Float[np.ndarray, "height width depth"],
    clipped: Bool[np.ndarray, "height width depth"],
    dead: Bool[np.ndarray, "height width depth"] | None,
    phase: tuple[int, int],
) -> tuple[Bool[np.ndarray, "height width"], Bool[np.ndarray, "height width"]]:
    """Fill in clipped and dead readings in place.

    Returns:
        The pixels that are lost, such as a lone glint's; and those that spoil their neighbours too.
    """
    missing = clipped if dead is None else clipped | dead
    at = np.flatnonzero(missing)
    is_clipped, least = clipped.ravel()[at], readings.ravel()[at]
    reliable = fill_in(prior, readings, missing, phase)
    predicted = readings.ravel()[at]
    is_lost = is_clipped & (predicted < _EXPLAINED * least)
    readings.flat[at] = np.where(is_clipped & ~is_lost, np.maximum(predicted, least), predicted)

    lost, spoiling = np.zeros((2, *readings.shape[:2]), bool)
    rows, cols, _ = np.unravel_index(at, readings.shape)
    lost[rows[is_lost], cols[is_lost]] = True

    def count_near(marked: np.ndarray) -> np.ndarray:
        padded = np.pad(np.atleast_3d(marked), [(1, 1), (1, 1), (0, 0)])
        near = (padded[rows + down, cols + across] for down, across in np.ndindex(3, 3))
        return np.sum([each.mean(axis=1) for each in near], axis=0)

    # A glint of several pixels is far brighter than any prediction.
    in_glint = is_lost & (count_near(lost) > 1) | (count_near(clipped) > _GLINT)
    spoils = ~reliable | is_clipped & in_glint
    spoiling[rows[spoils], cols[spoils]] = True
    return lost, spoiling


def widened(pixels: Bool[np.ndarray, "h w"], margin: int) -> Bool[np.ndarray, "h w"]:
    """Mark every pixel within an octagon of this radius around one that is marked."""
    for step in range(margin if pixels.any() else 0):
        wider = pixels.copy()
        wider[1:] |= pixels[:-1]
        wider[:-1] |= pixels[1:]
        source = wider.copy() if step % 2 else pixels  # Every other step takes the corners too.
        wider[:, 1:] |= source[:, :-1]
        wider[:, :-1] |= source[:, 1:]
        pixels = wider
    return pixels
