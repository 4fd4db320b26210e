"""The priors that a command's flags ask for, and `fit-prior`, which makes the packaged ones."""

from pathlib import Path

from jaxspec.datasets.libraries import near_infrared
from jaxspec.datasets.priors import Priors, packaged_priors
from jaxspec.datasets.reflectances import MODELLED
from jaxspec.datasets.scenes import Scenes, split_scenes
from jaxspec.io import hdf5
from jaxspec.library import Library
from jaxspec.priors.reflectance import fit_reflectances
from jaxspec.settings import DesignSettings, parse_wavelengths
from jaxspec.spectra import VISIBLE, Grid, covers
from jaxspec.workflows.priors import ScenePriors


def find_priors(
    settings: DesignSettings,
    scenes: Scenes | None = None,
    prior: object = None,
    seed: int = 0,
    library: Library | None = None,
    grid: Grid | None = None,
) -> ScenePriors:
    """Find the scenes, or take a recipe's own. `seed` is the dictionary's."""
    own, scenes = settings.resolved(), settings.scenes if scenes is None else scenes
    grid = grid or parse_wavelengths(str(own.wavelengths))
    only_sparse = own.objective == own.reconstruct == "sparse"
    split = split_scenes(
        "synthetic" if scenes is None else scenes,
        grid,
        own.test,
        mix=not only_sparse,
        share=own.synthetic_share,
        library=library,
        files=own.files,
        assume_grid=bool(settings.wavelengths),
    )
    unfitted = scenes is prior is library is None and not only_sparse
    packaged = packaged_priors(grid) if unfitted and covers(VISIBLE, grid) else None
    return ScenePriors(split, prior or packaged, own.dictionary, seed)  # type: ignore[arg-type]


def run_fit_prior(scenes: str, out: Path) -> Priors:
    """Fit both priors on a set's training scenes and on painted ones, and write them."""
    # It is for scenes of any kind, which validation on one set cannot speak for.
    fitted = ScenePriors(split_scenes(scenes, VISIBLE, share=0.5, libraries=True))
    priors = Priors(fitted.gaussian(), fitted.mixture(), VISIBLE, fitted.fitted_on)
    hdf5.save(out, priors)
    return priors


def run_fit_reflectances(out: Path) -> int:
    """Fit the model of reflectances on the published libraries, write it, and count its spectra."""
    libraries = list(near_infrared(MODELLED).values())
    hdf5.save(out, fit_reflectances(libraries, MODELLED))
    return sum(map(len, libraries))
