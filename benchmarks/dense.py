"""Both objectives as their formulas are written: dense, in float64 and in plain NumPy.

They are the peer in the benchmarks and the reference in the tests.
"""

import numpy as np


def sensing_matrix(responses: np.ndarray, height: int, width: int) -> np.ndarray:
    """For a tile (rows, cols, bands), or for every channel (channels, bands) at every pixel."""
    if responses.ndim == 2:
        return np.kron(np.eye(height * width), responses)
    rows, cols, bands = responses.shape
    pixel = np.arange(height * width)
    matrix = np.zeros((len(pixel), len(pixel), bands))
    matrix[pixel, pixel] = responses[pixel // width % rows, pixel % width % cols]
    return matrix.reshape(len(pixel), -1)


def covariance(density: np.ndarray) -> np.ndarray:
    """Of a periodic patch whose Fourier coefficients have these (height, width) covariances."""
    height, width, bands, _ = density.shape
    by_lag = np.fft.ifft2(density, axes=(0, 1)).real
    y, x = np.indices((height, width)).reshape(2, -1)
    blocks = by_lag[y[:, None] - y, x[:, None] - x]
    return blocks.transpose(0, 2, 1, 3).reshape(len(y) * bands, -1)


def posterior_mse(scene: np.ndarray, sensing: np.ndarray, variance: np.ndarray | float) -> float:
    """Tr(C - C P' (P C P' + N)^-1 P C), for each value."""
    cross = sensing @ scene
    readings = cross @ sensing.T + variance * np.eye(len(sensing))
    explained = np.trace(np.linalg.solve(readings, cross @ cross.T))
    return float(np.trace(scene) - explained) / len(scene)


def sparse_mse(
    supports: np.ndarray,
    correlations: np.ndarray,
    probabilities: np.ndarray,
    sensing: np.ndarray,
    variance: float,
) -> float:
    """Eq. 9, for each value. `supports` holds each one's atoms: (supports, values, sparsity)."""
    total = 0.0
    for atoms, correlation, probability in zip(supports, correlations, probabilities, strict=True):
        sensed = sensing @ atoms
        inverse = np.linalg.pinv(sensed)
        blind = atoms @ (np.eye(len(inverse)) - inverse @ sensed)
        noise = variance * np.sum((atoms @ inverse) ** 2)
        total += probability * (noise + np.sum(blind @ correlation * blind))
    return total / supports.shape[1]
