"""Tasks that are a formula of the spectrum."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from jaxspec.arrays import AnyArray, matmul, pytree, static
from jaxspec.errors import require
from jaxspec.library import Library
from jaxspec.names import INDICES
from jaxspec.spectra import Cube, check_bands, describe
from jaxspec.tasks.base import Map, OnBands, Readout

_DARKEST = 0.04  # Of full scale, for the two bands together. Below it, an index is mostly noise.


@pytree
class Index(Readout):
    """The normalised difference ``(a - b) / (a + b)`` of the values at two wavelengths.

    Attributes:
        first: The wavelength of a, in nm.
        second: That of b.
        alias: A name for it, such as "ndvi".
    """

    measure = "RMS index error"

    first: float = static()
    second: float = static()
    alias: str = static(default="")

    @property
    def name(self) -> str:
        """What to call the task."""
        return self.alias or f"index:{self.first:g},{self.second:g}"

    def __call__(self, cube: Cube) -> Map:
        a, b = self._values(cube)
        return ((a - b) / jnp.maximum(a + b, _DARKEST / 4))[..., None]

    def counts(self, truth: Cube) -> Bool[AnyArray, "height width"]:
        """Leave out the pixels that are nearly black in both bands."""
        return self._values(truth).sum(axis=0) >= _DARKEST

    def _values(self, cube: Cube) -> jax.Array:
        grid, wanted = cube.wavelengths, (self.first, self.second)
        require(self.first != self.second, f"`task` {self.name}: give two different wavelengths")
        require(
            grid[0] <= min(wanted) and max(wanted) <= grid[-1],
            f"`task` {self.name}: needs {min(wanted):g} and {max(wanted):g} nm, but there are "
            f"{describe(grid)}; give `wavelengths` that include them",
        )
        shares = np.array([np.interp(wanted, grid, band) for band in np.eye(len(grid))])
        return jnp.moveaxis(matmul(cube.values, shares), -1, 0).clip(0)


NDVI = Index(*INDICES["ndvi"], "ndvi")
"""The normalised difference vegetation index."""


@pytree
class Linear(OnBands):
    """Any linear function of the spectrum: ``rows @ spectrum``.

    Attributes:
        rows: One for each output, with an entry for each band.
    """

    name = "matrix"

    rows: Float[AnyArray, "outputs bands"]

    def __call__(self, cube: Cube) -> Map:
        check_bands(self.rows, self.wavelengths or cube.wavelengths)
        return matmul(self.spectra(cube), self.rows.T)


@pytree
class Weights(OnBands):
    """The cube itself, with some bands counting for more than others. It has no map to store.

    Attributes:
        weights: Of each band's squared error, in any unit.
    """

    name = "weighted bands"
    layers = ()  # The cube is its own map.
    measure = "Weighted RMSE"

    weights: Any

    def __call__(self, cube: Cube) -> Map:
        weights = jnp.asarray(self.weights)
        check_bands(weights, self.wavelengths or cube.wavelengths)
        return self.spectra(cube).clip(0, 1) * jnp.sqrt(weights / weights.mean())

    def matrix(self, library: Library) -> Float[np.ndarray, "outputs bands"]:
        """Give the diagonal matrix, which needs no spectra."""
        weights = np.asarray(self.weights, float)
        require(weights.min() >= 0 < weights.max(), "`weights`: give none below 0, and some above")
        return np.diag(np.sqrt(weights / weights.sum()))


@pytree
class Function(OnBands):
    """Your own differentiable JAX function, from one spectrum (bands,) to a number or a vector.

    A run folder keeps its name, and never its code.

    Attributes:
        function: What to compute.
    """

    function: Callable[[jax.Array], Any] = static()

    @property
    def name(self) -> str:
        """What to call the task."""
        return getattr(self.function, "__name__", type(self.function).__name__)

    def __call__(self, cube: Cube) -> Map:
        at_each_pixel = jax.vmap(jax.vmap(lambda spectrum: jnp.ravel(self.function(spectrum))))
        return at_each_pixel(self.spectra(cube))
