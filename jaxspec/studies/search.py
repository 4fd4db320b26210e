"""Figure 5b of Wu et al. (2019): its genetic algorithm against random search, on Eq. 9."""

import itertools
from collections.abc import Iterable

import jax
import numpy as np

from jaxspec import design
from jaxspec.design.genetic import nearest_filters
from jaxspec.design.problem import Problem
from jaxspec.prose import spelled_tile
from jaxspec.report.table import Table
from jaxspec.studies import plots
from jaxspec.studies.findings import Findings, Row, groups, paired, where
from jaxspec.studies.lab import Lab
from jaxspec.studies.sizes import Size

SCORES_SCENES = False

_TILES = {"2x2": 4, "4x4": 8}
_SEEDS = 10


def run(lab: Lab) -> Findings:
    """Run the experiment, and judge its claims."""
    rows, claims, lines, last = list[Row](), [], [], lab.size.generations
    for tile, count in _TILES.items():
        problem = lab.problem(tile=tile, count=count, paper=True)
        for seed in range(lab.settings.seed, lab.settings.seed + _SEEDS):
            rows += lab.once(f"searching {tile}, seed {seed}", _searches, problem, lab.size, seed)
        ends = {
            method: np.array([row["best_mse"] for row in group])
            for (method,), group in groups(
                where(rows, tile=tile, generation=last), "method"
            ).items()
        }
        gains = 10 * np.log10(ends["random"] / ends["genetic"])
        statement = f"For as many candidates, the genetic search ends lower: {count} on {tile}"
        claims.append(paired(statement, gains, over="seeds"))
        lines.append([tile, *(f"{np.median(errors) ** 0.5:.5f}" for errors in ends.values())])
    table = Table(["Median estimated RMSE", "Genetic", "Random"], lines)
    note = (
        f"Both score {lab.size.population:,} designs a generation, at the same cost each, so "
        f"generations stand in for the paper's seconds. {lab.size.dictionary_note}"
    )
    return Findings(rows, [table], claims, plots.convergence(rows), [note])


def _searches(problem: Problem, size: Size, seed: int) -> list[Row]:
    """Run the genetic and the random search, from the same first population."""
    objective = design.shard(problem.objective)
    near = nearest_filters(problem.candidates.filters.values, problem.count)
    seeds = np.random.default_rng(seed).integers(2**31, size=size.generations + 1).tolist()
    populations = [problem.random_designs(size.population, drawn) for drawn in seeds]
    states = design.evolve(
        jax.random.key(seed), objective, populations[0], near, design.PAPER_RATES
    )
    curves: dict[str, Iterable] = {
        "genetic": [state.best_error for state in itertools.islice(states, len(seeds))],
        "random": np.minimum.accumulate(
            [design.score(objective, p.tiles).min() for p in populations]
        ),
    }
    return [
        {
            "tile": spelled_tile(problem.shape),
            "method": method,
            "seed": seed,
            "generation": n,
            "best_mse": float(e),
        }
        for method, curve in curves.items()
        for n, e in enumerate(curve)
    ]
