"""`fit-prior`, which makes the packaged priors."""

from pathlib import Path

from jaxspec.datasets.libraries import near_infrared
from jaxspec.datasets.priors import Priors
from jaxspec.datasets.reflectances import MODELLED
from jaxspec.datasets.scenes import split_scenes
from jaxspec.io import hdf5
from jaxspec.priors.reflectance import fit_reflectances
from jaxspec.spectra import VISIBLE
from jaxspec.workflows.priors import ScenePriors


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
