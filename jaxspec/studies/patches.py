"""Whether training patches chosen by volume, as in Wu et al. (2019), make a better dictionary."""

import numpy as np

from jaxspec.design import Designs
from jaxspec.design.baselines import evenly_spaced
from jaxspec.reconstruct import System, build_sparse
from jaxspec.studies import plots
from jaxspec.studies.designs import SNR
from jaxspec.studies.findings import Findings, Row, beats, means_table, where
from jaxspec.studies.lab import Lab
from jaxspec.workflows.dictionary import fit_dictionary, patch_shape

_CHOICES = {"by volume": True, "at random": False}


def run(lab: Lab) -> Findings:
    """Run the experiment, and judge its claims."""
    problem, size = lab.problem(snr=SNR), lab.size.dictionary
    camera = problem.camera(Designs(evenly_spaced(problem), np.arange(problem.cells)))

    def measure(choice: str, seed: int) -> list[Row]:
        shape = patch_shape(problem.tile)
        prior = fit_dictionary(lab.split.own, lab.grid, shape, size, _CHOICES[choice], seed)
        system = System(camera, build_sparse(prior, camera))
        return lab.measure(system, {"patches": choice, "seed": seed})

    rows = [
        row
        for choice in _CHOICES
        for seed in lab.seeds
        for row in lab.once(
            f"a dictionary of patches chosen {choice}, seed {seed}", measure, choice, seed
        )
    ]
    statement = "Patches chosen by volume reconstruct better, as the paper implies by using them"
    claim = beats(statement, *(where(rows, patches=choice) for choice in _CHOICES))
    note = (
        "The paper does not define volume maximisation, so this is an interpretation. The camera "
        f"is four evenly spaced band-pass filters on 2x2, at {SNR:g} dB. {lab.size.dictionary_note}"
    )
    return Findings(
        rows, [means_table(rows, "patches")], [claim], plots.scenes(rows, "patches"), [note]
    )
