"""One matrix, applied to each pixel of an image."""

import numpy as np
from jaxtyping import Float

from jaxspec.arrays import AnyArray, in_float64, matmul, pytree
from jaxspec.basis import wiener_matrix
from jaxspec.imaging import Camera, Signal
from jaxspec.reconstruct.base import Footprint, Readings, Values
from jaxspec.reconstruct.windows import NOISE_FLOOR


@pytree
class Linear:
    """One matrix for every pixel: ``spectrum = readings @ matrix``.

    Attributes:
        matrix: (channels, bands), as from `wiener_matrix` or `basis.regress`.
    """

    matrix: Float[AnyArray, "channels bands"]
    footprint = Footprint()

    def __call__(self, readings: Readings) -> Values:
        return matmul(readings, self.matrix)


def demosaiced_responses(camera: Camera) -> Float[np.ndarray, "channels bands"]:
    """Give what each channel reads of an even scene once it is demosaiced, crosstalk included."""
    operator = in_float64(camera.operator)
    cells = np.equal.outer(
        range(len(operator.curves)), np.ravel(operator.curve_map(*camera.tile_shape))
    )
    responses = np.reshape(operator.cell_responses(), (cells.shape[1], -1))
    return cells @ responses / cells.sum(axis=1, keepdims=True).clip(1)


def pixel_estimator(signal: Signal, camera: Camera) -> Linear:
    """Solve for the best linear map from all of a pixel's channels to its spectrum."""
    responses = demosaiced_responses(camera)
    variance = (
        camera.variance(responses @ np.asarray(signal.mean), np.arange(len(responses)))
        + NOISE_FLOOR
    )
    matrix = wiener_matrix(np.asarray(signal.moment, float), responses, np.asarray(variance))
    return Linear(matrix.astype(np.float32))
