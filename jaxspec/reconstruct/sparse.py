"""Wu et al.'s reconstruction, Eqs. 5 and 6: OMP on each patch, then fusion."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, pytree, static
from jaxspec.imaging import Camera
from jaxspec.priors import DictionaryPrior
from jaxspec.reconstruct.base import Footprint
from jaxspec.reconstruct.windows import (
    Span,
    map_windows,
    window_footprint,
    window_of,
)
from jaxspec.sparse import omp, synthesise


@pytree
class Sparse:
    """Orthogonal matching pursuit on overlapping patches. `build_sparse` makes one."""

    atoms: Float[AnyArray, "atoms patch_values"]
    sensed: Float[AnyArray, "readings atoms"]
    """What the camera reads of each atom, times `weights`."""
    weights: Float[AnyArray, " readings"]
    """Less than one for the noisier readings."""
    sparsity: int = static()
    rows: Span = static()
    cols: Span = static()

    @property
    def footprint(self) -> Footprint:
        """How a frame may be cut into parts for it."""
        return window_footprint(self.rows, self.cols)

    def __call__(self, readings: Float[Array, "h w r"]) -> Float[Array, "h w bands"]:
        window_bytes = 8 * self.sparsity * len(self.atoms)
        return map_windows(self._estimate, readings, self.rows, self.cols, window_bytes)

    def _estimate(self, windows: Array) -> Array:
        codes = omp(jnp.asarray(self.sensed), windows * self.weights, self.sparsity)
        return synthesise(self.atoms.T, *codes)


def build_sparse(prior: DictionaryPrior, camera: Camera) -> Sparse:
    """Apply a camera's operator to each atom, for Eqs. 5 and 6 of Wu et al. (2019).

    Patches start on a tile's corner, as Eq. 9 assumes, and overlap by about half.

    Args:
        prior: A dictionary whose patches the camera's tile divides.
        camera: Gives the operator and the noise.
    """
    height, width, _, count = prior.atoms.shape
    rows, cols = (
        Span(period, period * max(size // (2 * period), 1), (0, size), (0, size))
        for period, size in zip(camera.tile_shape, (height, width), strict=True)
    )
    atoms, camera = np.asarray(prior.atoms, np.float32), jax.device_get(camera)
    variances = window_of(camera, rows, cols, np.asarray(prior.mean)).variances
    weights = np.sqrt(variances.min() / variances).astype(np.float32)
    readings = np.asarray(camera.operator(atoms.mT), np.float32).mT
    sensed = weights[:, None] * readings.reshape(-1, count)
    sparsity = prior.supports.shape[1]
    return Sparse(atoms.reshape(-1, count).T.copy(), sensed, weights, sparsity, rows, cols)
