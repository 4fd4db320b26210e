"""`jaxspec fit-prior`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from jaxspec.cli.parsing import parse
from jaxspec.errors import require


@dataclasses.dataclass(frozen=True)
class FitPrior:
    """Fit the prior that ships as jaxspec/datasets/prior.h5, on training and synthetic scenes."""

    out: Path
    """The HDF5 file to write."""
    scenes: str = "cave"
    """cave, synthetic or a folder of cubes. Its test scenes are left out."""
    reflectances: bool = False
    """Fit jaxspec/datasets/reflectances.h5 instead, on published libraries of spectra."""
    overwrite: bool = False
    """Replace that file if it exists."""


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    flags = parse(FitPrior, "fit-prior", arguments)
    require(flags.overwrite or not flags.out.exists(), f"{flags.out}: exists; add --overwrite")
    require(flags.scenes == "cave" or not flags.reflectances, "--reflectances takes no --scenes")
    from jaxspec.workflows.fit_prior import run_fit_prior, run_fit_reflectances

    if flags.reflectances:
        fitted = f"{run_fit_reflectances(flags.out):,} spectra"
    else:
        fitted = f"{len(run_fit_prior(flags.scenes, flags.out).fitted_on)} scenes"
    print(f"{flags.out}: {fitted}, {flags.out.stat().st_size:,} bytes")
