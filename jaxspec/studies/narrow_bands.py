"""The filter paper's Table 1: nine of 31 narrow bands on a 3x3 tile."""

import jax
import numpy as np

from jaxspec.design import Designs
from jaxspec.design.annealing import anneal
from jaxspec.design.genetic import nearest_filters
from jaxspec.studies import designs
from jaxspec.studies.findings import Findings
from jaxspec.studies.lab import Lab
from jaxspec.workflows.rivals import evenly_spaced

_COUNT, _CHAINS = 9, 64


def run(lab: Lab) -> Findings:
    shape, seed = {"tile": "3x3", "count": _COUNT}, lab.settings.seed
    problem = lab.problem(**shape, snr=designs.SNR)

    def annealed() -> Designs:
        """It scores as many candidates as the genetic search."""
        steps = lab.size.population * (lab.size.generations + 1) // _CHAINS + 1
        near = nearest_filters(problem.candidates.filters.values, _COUNT)
        chains = problem.random_designs(_CHAINS, seed)
        ends, errors = jax.device_get(
            anneal(jax.random.key(seed), problem.objective, chains, near, steps)
        )
        return ends[int(errors.argmin())]

    rivals = {
        "Evenly spaced bands": lambda: Designs(evenly_spaced(problem), np.arange(_COUNT)),
        "Annealing on Wiener's error": annealed,
    }
    methods = {name: designs.fitted(lab, problem, name.lower()) for name in ("sparse", "Wiener")}
    note = (
        "Yanagi's design cannot be rebuilt from the paper. Simulated annealing on the posterior "
        "trace stands in for it. The evenly spaced bands lie in row order."
    )
    return designs.compare(lab, shape, rivals, methods, [note])
