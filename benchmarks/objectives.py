"""Scoring 5000 designs, against NumPy on the dense formula; and the paper's whole search.

python -m benchmarks.objectives [--filters roscolux] [--scenes cave]
"""

import itertools
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import tyro

from benchmarks import dense
from jaxspec import design
from jaxspec.datasets.catalogues import load_catalogue
from jaxspec.design.genetic import nearest_filters
from jaxspec.design.objective import Model
from jaxspec.design.posterior import periodic_density
from jaxspec.imaging import MAX_EXPOSURE, Noise, channel_responses
from jaxspec.report.summary import Table
from jaxspec.report.terminal import print_table
from jaxspec.settings import DesignSettings
from jaxspec.settings.design import DEFAULT_NOISE
from jaxspec.spectra import VISIBLE
from jaxspec.workflows.knowledge import Knowledge

POPULATION, GENERATIONS, PATCH = 5000, 30, 8


def timed(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The median time after one call that compiles and warms up, and the result."""
    result, times = jax.block_until_ready(work()), []
    for _ in range(repeats):
        started = time.perf_counter()
        jax.block_until_ready(work())
        times.append(time.perf_counter() - started)
    return float(np.median(times)), result


def measure(
    objective: design.Objective,
    formula: Callable[[np.ndarray], float],
    responses: np.ndarray,
    side: int,
    count: int,
    sample: int,
) -> list[str]:
    key = jax.random.key(0)
    population = design.random_designs(key, POPULATION, len(responses), count, side**2)
    tiles = np.asarray(population.tiles)
    ours, errors = timed(lambda: design.score(objective, tiles), 21)

    def in_numpy(tile: np.ndarray) -> float:
        cells = responses[tile.reshape(side, side)]
        exposure = min(1 / cells.sum(axis=-1).max(), MAX_EXPOSURE)
        return formula(dense.sensing_matrix(exposure * cells, PATCH, PATCH))

    peer, expected = timed(lambda: np.array([in_numpy(tile) for tile in tiles[:sample]]), 3)
    peer *= POPULATION / sample
    errors = np.asarray(errors[:sample], float)
    np.testing.assert_allclose(errors, expected, rtol=1e-3)

    def search() -> design.SearchState:
        near = nearest_filters(responses, count)
        states = design.evolve(key, objective, population, near, design.PAPER_RATES)
        return next(itertools.islice(states, GENERATIONS, None))

    return [
        f"{ours * 1e3:.1f} ms",
        f"{peer:.1f} s",
        f"{peer / ours:,.0f}x",
        f"{np.max(np.abs(errors / expected - 1)):.0e}",
        f"{timed(search, 3)[0]:.2f} s",
    ]


def main(filters: str = "generic", scenes: str | None = None, sample: int = 200) -> None:
    """NumPy scores `sample` of the designs, and its time is scaled to all of them."""
    knowledge = Knowledge(DesignSettings(scenes=scenes).resolved(), VISIBLE)
    responses = np.asarray(channel_responses(load_catalogue([filters], VISIBLE).filters.values))
    responses, variance = responses.astype(float), DEFAULT_NOISE**2
    gaussian, dictionary = knowledge.priors.gaussian, knowledge.dictionary
    covariance = dense.covariance(periodic_density(gaussian, PATCH, PATCH))
    atoms = np.asarray(dictionary.atoms, float).reshape(len(covariance), -1)
    supports = np.stack([atoms[:, support] for support in dictionary.supports])
    statistics = np.asarray(dictionary.correlations), np.asarray(dictionary.probabilities)

    formulas = {
        "Posterior trace": lambda sensing: dense.posterior_mse(covariance, sensing, variance),
        "Eq. 9": lambda sensing: dense.sparse_mse(supports, *statistics, sensing, variance),
    }
    rows = []
    for side, count in ((2, 4), (4, 8)):
        tile = side, side
        models: list[Model] = [
            design.periodic_prior(gaussian, tile),
            design.support_prior(dictionary, tile),
        ]
        for (name, formula), model in zip(formulas.items(), models, strict=True):
            objective = design.make_objective(
                model, responses, gaussian.signal, Noise(DEFAULT_NOISE)
            )
            figures = measure(objective, formula, responses, side, count, sample)
            rows.append([f"{name}, {side}x{side}", *figures])
    header = ["5000 designs", "jaxspec", "NumPy", "Ratio", "Differ by", "30 generations"]
    print_table(Table(header, rows))


if __name__ == "__main__":
    tyro.cli(main)
