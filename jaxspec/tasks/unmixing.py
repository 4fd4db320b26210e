"""Linear unmixing: the share of each of a few known materials in a pixel."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxspec.arrays import AnyArray, matmul, pytree, static
from jaxspec.errors import blame, require
from jaxspec.library import Library
from jaxspec.spectra import MOST_FRACTION, Cube, Curves, Grid
from jaxspec.tasks.base import DARKEST, Map, OnBands

_MIXTURES = 600
_MOST_ALIKE = 1e4  # The endmembers' condition number.


@dataclasses.dataclass(frozen=True)
class Unmix:
    """The abundances of these endmembers.

    Attributes:
        endmembers: The pure materials' spectra, which must cover the design's bands.
        source: What to call them.
    """

    endmembers: Curves
    source: str = "endmembers"

    def fit(self, library: Library) -> "Abundances":
        """Invert the endmembers on the library's bands."""
        grid = library.spectra.wavelengths
        inverse = np.float32(np.linalg.pinv(self._on(grid)))
        return Abundances(inverse, self.endmembers.names, self.source, wavelengths=grid)

    def mixtures(self, grid: Grid) -> Library:
        """Draw mixtures of the endmembers, to design for where there are no scenes."""
        pure = self._on(grid)
        require(pure.max() <= MOST_FRACTION, "`endmembers`: give reflectances from 0 to 1")
        shares = np.random.default_rng(0).dirichlet(np.full(len(pure), 0.5), _MIXTURES)
        spectra = Curves((shares @ pure).clip(0, 1), grid, ("mixture",) * _MIXTURES)
        return Library(spectra, np.arange(_MIXTURES), f"random mixtures of {self.source}")

    def _on(self, grid: Grid) -> np.ndarray:
        with blame(f"`task` unmix:{self.source}"):
            pure = np.asarray(self.endmembers.resample(grid).values, float)
            require(len(pure) > 1, "it takes two endmembers or more")
            require(
                len(pure) <= len(grid) and np.linalg.cond(pure) < _MOST_ALIKE,
                "on these bands, one endmember is a mixture of the others; leave it out",
            )
        return pure


@pytree
class Abundances(OnBands):
    """Least squares, cut off at zero and scaled to a sum of 1, so that shading changes nothing.

    Attributes:
        inverse: The endmembers' pseudo-inverse.
        endmembers: Their names.
        source: What to call them together.
    """

    darkest = DARKEST
    measure = "RMS abundance error"

    inverse: Float[AnyArray, "bands endmembers"]
    endmembers: tuple[str, ...] = static()
    source: str = static()

    @property
    def name(self) -> str:
        """What to call the task."""
        return f"unmix:{self.source}"

    @property
    def layers(self) -> tuple[str, ...]:
        """What each layer of the map holds."""
        return self.endmembers

    def __call__(self, cube: Cube) -> Map:
        amounts = matmul(self.spectra(cube), self.inverse).clip(0)
        return amounts / jnp.maximum(amounts.sum(axis=-1, keepdims=True), 1e-6)
