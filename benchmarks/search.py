"""Whether the default search finds the optimum, and whether the estimate ranks designs rightly.

python -m benchmarks.search
"""

import dataclasses

import jax
import numpy as np
import scipy.stats
import tyro

from jaxspec import metrics
from jaxspec.datasets import published
from jaxspec.design.enumeration import exhaustive_search
from jaxspec.design.strategies import GeneticSearch
from jaxspec.evaluation.scoring import trials
from jaxspec.report.table import Table
from jaxspec.report.terminal import print_table
from jaxspec.settings import DesignSettings
from jaxspec.workflows.design.command import design_of
from jaxspec.workflows.fitting import build_system

GELS = DesignSettings(filters=("roscolux",), scenes="cave")
LARGE = dataclasses.replace(GELS, tile="4x4", count=8)


def best_errors(settings: DesignSettings, seeds: int) -> np.ndarray:
    problem, search = design_of(settings).problem, GeneticSearch()
    return np.array([search(problem, seed).ranked.errors[0] for seed in range(seeds)])


def optimum(settings: DesignSettings) -> str:
    proof = exhaustive_search(design_of(settings).problem)
    hits = np.sum(best_errors(settings, 20) <= proof.ranked.errors[0] * (1 + 1e-5))
    return f"{hits} of 20 seeds reach the best of {proof.history.candidates:,}"


def spread(settings: DesignSettings) -> str:
    errors = best_errors(settings, 10)
    return f"the worst of 10 seeds is {errors.max() / errors.min() - 1:.2%} above the best"


def correlation(settings: DesignSettings) -> str:
    """Against the mean RMSE of Wiener reconstruction on the test scenes."""
    posed = design_of(settings)
    problem, priors = posed.problem, posed.priors
    designs = problem.random_designs(200, 0)
    systems = {n: build_system(priors, problem.camera(designs[n]), "wiener") for n in range(200)}
    rmse = jax.jit(lambda estimate, truth: metrics.rmse(estimate.values.clip(0, 1), truth.values))
    measured = np.zeros(len(systems))
    for number, *_, truth, estimate in trials(systems, priors.split.test):
        measured[number] += rmse(estimate, truth)
    estimated = problem.errors(np.asarray(designs.tiles))
    exact = np.array([np.mean(each.reconstructor.errors) for each in systems.values()])
    ours, theirs = (scipy.stats.spearmanr(each, measured).statistic for each in (estimated, exact))
    bias = np.median(estimated / exact) - 1
    return f"Spearman {ours:.3f}; with no period {theirs:.3f}, beside which it is {bias:+.0%}"


def main(parts: tuple[str, ...] = ("optimum", "spread", "correlation")) -> None:
    """The part of Roscolux is 40 of its gels, evenly spaced in the catalogue's order."""
    names = published.roscolux().names
    others = tuple(np.delete(names, np.linspace(0, len(names) - 1, 40).astype(int)).tolist())
    cases = [
        (
            "3 of camspec's 84 on 2x2",
            optimum,
            dataclasses.replace(GELS, filters=("camspec",), count=3),
        ),
        ("4 of 40 Roscolux on 2x2", optimum, dataclasses.replace(GELS, ban=others)),
        ("8 of Roscolux on 4x4", spread, LARGE),
        ("4 of Roscolux on 2x2", correlation, GELS),
        ("8 of Roscolux on 4x4", correlation, LARGE),
    ]
    rows = [[name, check(settings)] for name, check, settings in cases if check.__name__ in parts]
    print_table(Table(["Problem", "Result"], rows))


if __name__ == "__main__":
    tyro.cli(main)
