"""The priors that ship with jaxspec."""

import dataclasses
from pathlib import Path

from jaxspec.errors import require
from jaxspec.io import hdf5
from jaxspec.priors import (
    GaussianPrior,
    MixturePrior,
)
from jaxspec.spectra import Grid, covers, describe, resampling_matrix

PACKAGED = Path(__file__).with_name("prior.h5")


@dataclasses.dataclass(frozen=True)
class Priors:
    """A Gaussian and a mixture prior, as they are stored."""

    gaussian: GaussianPrior
    mixture: MixturePrior
    wavelengths: Grid
    fitted_on: dict[str, str]
    """The digest of each scene, by name."""


def packaged_priors(grid: Grid) -> Priors:
    """Load the priors that ship with jaxspec, resampled to band centres within 400-700 nm."""
    priors = hdf5.load(PACKAGED, (Priors, GaussianPrior, MixturePrior))
    require(
        covers(priors.wavelengths, grid),
        f"`wavelengths`: the packaged prior has {describe(priors.wavelengths)}; give `scenes` to "
        "fit one on a wider range",
    )
    matrix = resampling_matrix(priors.wavelengths, grid)
    return Priors(
        priors.gaussian.transform(matrix), priors.mixture.transform(matrix), grid, priors.fitted_on
    )
