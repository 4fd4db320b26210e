"""Leaving dead and hot pixels out of an estimate, by predicting what they would have read."""

import numpy as np
from jaxtyping import Bool
from scipy.sparse import csr_array

from jaxspec.arrays import in_float64
from jaxspec.imaging import Camera
from jaxspec.priors import GaussianPrior
from jaxspec.reconstruct.wiener import among_readings
from jaxspec.reconstruct.windows import Span, window_of

_LEAST_MARGIN = 2


def predictor(
    prior: GaussianPrior,
    camera: Camera,
    missing: Bool[np.ndarray, "height width readings"],
    phase: tuple[int, int] = (0, 0),
) -> csr_array:
    """Build the map from a frame's readings to the expected value of each one that is missing.

    With those filled in, a linear estimator gives just what it would without them.

    Args:
        prior: Gives the covariance of the readings.
        camera: Gives the operator and the noise.
        missing: The readings to predict. None of them is used.
        phase: The tile's cell at the top left pixel.

    Returns:
        A row for each missing reading in order, and a column for each reading of the flat frame.
    """
    prior, camera = in_float64((prior, camera))
    cells = np.array(camera.tile_shape)
    margins = np.maximum(cells, _LEAST_MARGIN)
    height, width = (cells + 2 * margins).tolist()
    rows, cols = map(
        Span.centred, camera.tile_shape, camera.tile_shape, (height, width), camera.tile_shape
    )
    window = window_of(camera, rows, cols, prior.mean)
    precision = np.linalg.inv(among_readings(prior, camera, window) + np.diag(window.variances))

    # Each reading's index in the flat frame, and -1 in its surroundings, which are missing too.
    border = [(side, side) for side in cells + margins] + [(0, 0)]
    indices = np.pad(np.arange(missing.size).reshape(missing.shape), border, constant_values=-1)
    weights, columns = [], []
    for pixel, index in zip(np.argwhere(missing)[:, :2], np.flatnonzero(missing), strict=True):
        top, left = pixel - (pixel + phase) % cells + cells
        near = indices[top : top + height, left : left + width].ravel()
        unknown = (near < 0) | missing.flat[near]
        of_unknown = precision[unknown]
        blend = np.linalg.solve(of_unknown[:, unknown], near[unknown] == index)
        weights.append(-blend @ of_unknown[:, ~unknown])
        columns.append(near[~unknown])
    starts = np.cumsum([0, *map(len, columns)])
    entries = np.concatenate(weights, dtype=np.float32), np.concatenate(columns), starts
    return csr_array(entries, shape=(len(columns), missing.size))
