"""Wu et al.'s reconstruction, Eqs. 5 and 6: OMP on each patch, then fusion."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, is_symbolic, pytree, static
from jaxspec.imaging import Camera
from jaxspec.priors import DictionaryPrior
from jaxspec.reconstruct.base import Readings, Values
from jaxspec.reconstruct.windows import (
    Span,
    Windowed,
    map_windows,
    window_of,
)
from jaxspec.sparse import omp, synthesise


@pytree
class Sparse(Windowed):
    """Orthogonal matching pursuit on overlapping patches. `build_sparse` makes one.

    Attributes:
        atoms: The dictionary, with a flattened patch in each row.
        sensed: What the camera reads of each atom, times `weights`.
        weights: The weight of each reading of a patch, which is less than 1 for the noisier ones.
        sparsity: How many atoms make up a patch.
        rows: Where the patches lie, down the frame.
        cols: Where they lie across it.
    """

    atoms: Float[AnyArray, "atoms patch_values"]
    sensed: Float[AnyArray, "readings atoms"]
    weights: Float[AnyArray, " readings"]
    sparsity: int = static()
    rows: Span = static()
    cols: Span = static()

    def __call__(self, readings: Readings) -> Values:
        window_bytes = 8 * self.sparsity * len(self.atoms)
        return map_windows(self._estimate, readings, self.rows, self.cols, window_bytes)

    def _estimate(self, windows: Array) -> Array:
        if is_symbolic(windows.shape[0]):  # The pursuit sizes its chunks by their number.
            return jax.lax.map(lambda window: self._estimate(window[None])[0], windows)
        codes = omp(jnp.asarray(self.sensed), windows * self.weights, self.sparsity)
        return synthesise(self.atoms.T, *codes)


def build_sparse(prior: DictionaryPrior, camera: Camera) -> Sparse:
    """Build Eqs. 5 and 6 of Wu et al. (2019): ``s = D a``, for the sparse a nearest ``y = P D a``.

    Patches start on a tile's corner, as Eq. 9 assumes, overlap by about half, and are averaged.

    Args:
        prior: Gives the dictionary D. The camera's tile must divide its patches.
        camera: Gives the operator P and the noise.

    Returns:
        The reconstructor.

    Example:
        >>> cube = js.load_scenes("synthetic").test[0].load()
        >>> camera = js.build_camera(js.band_passes([450, 550, 650], 90), [[0, 1], [1, 2]])
        >>> patches = priors.spread_patches(cube.values, (4, 4), 200).reshape(200, -1)
        >>> atoms = sparse.ksvd(jax.random.key(0), patches, atoms=16, sparsity=2, iterations=2)
        >>> codes = sparse.omp(atoms, patches, 2)
        >>> prior = priors.frequent_supports(atoms.reshape(4, 4, 31, 16), *codes)
        >>> frame = imaging.capture(camera, cube, jax.random.key(0))
        >>> estimate = reconstruct.recover(camera, reconstruct.build_sparse(prior, camera), frame)
        >>> print(f"{metrics.psnr(estimate.values, cube.values):.0f} dB")
        32 dB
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
