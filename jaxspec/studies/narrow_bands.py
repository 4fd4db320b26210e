"""Table 1 of Wu et al. (2019): nine of 31 narrow bands on a 3x3 tile."""

import jax
import numpy as np

from jaxspec.design import Designs
from jaxspec.design.baselines import evenly_spaced
from jaxspec.design.genetic import nearest_filters
from jaxspec.design.problem import Problem
from jaxspec.studies import designs
from jaxspec.studies.annealing import anneal
from jaxspec.studies.findings import Findings
from jaxspec.studies.lab import Lab

_COUNT, _CHAINS = 9, 64
_SHAPE = {"tile": "3x3", "count": _COUNT}


def run(lab: Lab) -> Findings:
    """Run the experiment, and judge its claims."""

    def problem_for(seed: int) -> Problem:
        return lab.problem(seed, **_SHAPE, snr=designs.SNR)

    def even(seed: int) -> Designs:
        return Designs(evenly_spaced(problem_for(seed)), np.arange(_COUNT))

    def annealed(seed: int) -> Designs:
        """Anneal, scoring as many candidates as the genetic search does."""
        problem = problem_for(seed)
        steps = lab.size.population * (lab.size.generations + 1) // _CHAINS + 1
        near = nearest_filters(problem.candidates.filters.values, _COUNT)
        chains = problem.random_designs(_CHAINS, seed)
        ends, errors = jax.device_get(
            anneal(jax.random.key(seed), problem.objective, chains, near, steps)
        )
        return ends[int(errors.argmin())]

    baselines = {"Evenly spaced bands": even, "Annealing on Wiener's error": annealed}
    methods = {name: designs.fitted(lab, name.lower()) for name in ("sparse", "Wiener")}
    note = (
        "Yanagi's design cannot be rebuilt from the paper. Simulated annealing on the posterior "
        "trace stands in for it. The evenly spaced bands lie in row order."
    )
    return designs.compare(lab, _SHAPE, baselines, methods, [note])
