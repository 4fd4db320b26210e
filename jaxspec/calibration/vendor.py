"""How a snapshot camera's maker gets spectra, as a baseline: interpolate, then apply a matrix."""

import numpy as np

from jaxspec.imaging import Camera, Signal
from jaxspec.reconstruct import Linear, Reconstructor
from jaxspec.reconstruct.bilinear import after_demosaicing
from jaxspec.reconstruct.linear import demosaiced_responses


def vendor_route(
    camera: Camera, correction: tuple[np.ndarray, np.ndarray] | None, signal: Signal
) -> Reconstructor:
    """Demosaic bilinearly, apply the matrix, and interpolate its bands to the camera's.

    White may be divided out before the matrix or after it. The files do not always say which is
    meant, so this takes the one that errs less on the scenes.

    Args:
        camera: Under its light.
        correction: The wavelengths of the maker's bands, and its matrix (bands, channels). Without
            one, each channel stands for the wavelength of its peak.
        signal: The scenes' brightness, on the camera's bands.
    """
    responses, grid = demosaiced_responses(camera), np.array(camera.wavelengths)
    whites = responses.sum(axis=1)
    wavelengths, stated = correction or (grid[responses.argmax(axis=1)], np.eye(len(responses)))
    centres, which = np.unique(wavelengths, return_inverse=True)
    merged = np.eye(len(centres))[which] / np.bincount(which)
    to_grid = merged @ np.array([np.interp(grid, centres, row) for row in np.eye(len(centres))])

    def scaled(matrix: np.ndarray) -> np.ndarray:
        return (matrix / (matrix @ whites)[:, None]).T @ to_grid

    def error(matrix: np.ndarray) -> float:
        missed = np.eye(len(grid)) - responses.T @ matrix
        noise = camera.reading_noise.variance(responses @ np.asarray(signal.mean)) @ matrix**2
        return float(np.sum(np.asarray(signal.moment) @ missed * missed) + noise.sum())

    best = min(scaled(stated), scaled(stated / whites), key=error)
    return after_demosaicing(camera, Linear(best.astype(np.float32)))
