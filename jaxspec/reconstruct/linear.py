"""One matrix, applied to each pixel of an image."""

import numpy as np
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, in_float64, matmul, pytree
from jaxspec.imaging import Camera, Signal
from jaxspec.reconstruct.base import Footprint


@pytree
class Linear:
    """``spectrum = readings @ matrix``, at each pixel."""

    matrix: Float[AnyArray, "channels bands"]

    def __call__(self, readings: Float[Array, "h w channels"]) -> Float[Array, "h w bands"]:
        return matmul(readings, self.matrix)

    @property
    def footprint(self) -> Footprint:
        """How a frame may be cut into parts for it."""
        return Footprint()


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
    cross = responses @ np.asarray(signal.moment, float)
    levels, channels = responses @ np.asarray(signal.mean), np.arange(len(responses))
    noise = np.asarray(camera.variance(levels, channels)) + 1e-8
    return Linear(np.linalg.solve(cross @ responses.T + np.diag(noise), cross).astype(np.float32))
