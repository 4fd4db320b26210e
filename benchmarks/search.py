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
from jaxspec.reconstruct import System, build_wiener
from jaxspec.report.summary import Table
from jaxspec.report.terminal import print_table
from jaxspec.settings import DesignSettings
from jaxspec.workflows.evaluation import round_trip
from jaxspec.workflows.problem import Problem
from jaxspec.workflows.search import run_search

GELS = DesignSettings(("roscolux",), "cave")
LARGE = dataclasses.replace(GELS, tile="4x4", count=8)


def best_errors(settings: DesignSettings, seeds: int) -> np.ndarray:
    knowledge = Problem(settings).knowledge
    problems = (Problem(dataclasses.replace(settings, seed=n), knowledge) for n in range(seeds))
    return np.array([run_search(problem).ranked.errors[0] for problem in problems])


def optimum(settings: DesignSettings) -> str:
    proof = run_search(Problem(dataclasses.replace(settings, search="exhaustive")))
    hits = np.sum(best_errors(settings, 20) <= proof.ranked.errors[0] * (1 + 1e-5))
    return f"{hits} of 20 seeds reach the best of {proof.facts['candidates']:,}"


def spread(settings: DesignSettings) -> str:
    errors = best_errors(settings, 10)
    return f"the worst of 10 seeds is {errors.max() / errors.min() - 1:.2%} above the best"


def correlation(settings: DesignSettings) -> str:
    """Against the mean RMSE of Wiener reconstruction on the test scenes."""
    problem = Problem(settings)
    designs, prior = problem.random_designs(200, 0), problem.knowledge.priors.gaussian
    scenes = [(scene, jax.device_put(scene.load())) for scene in problem.knowledge.split.test]
    rmse = jax.jit(lambda estimate, truth: metrics.rmse(estimate.values.clip(0, 1), truth.values))
    measured = []
    for camera in (problem.camera(designs[n]) for n in range(200)):
        system = System(camera, build_wiener(prior, camera))
        measured.append(np.mean([rmse(round_trip(system, s, cube, 0), cube) for s, cube in scenes]))
    estimated = problem.errors(np.asarray(designs.tiles))
    return f"Spearman {scipy.stats.spearmanr(estimated, measured).statistic:.3f} over 200 designs"


def main(parts: tuple[str, ...] = ("optimum", "spread", "correlation")) -> None:
    """The part of Roscolux is 40 of its gels, evenly spaced in the catalogue's order."""
    names = published.roscolux().names
    others = tuple(np.delete(names, np.linspace(0, len(names) - 1, 40).astype(int)).tolist())
    cases = [
        ("3 of camspec's 84 on 2x2", optimum, DesignSettings(("camspec",), "cave", count=3)),
        ("4 of 40 Roscolux on 2x2", optimum, dataclasses.replace(GELS, ban=others)),
        ("8 of Roscolux on 4x4", spread, LARGE),
        ("4 of Roscolux on 2x2", correlation, GELS),
        ("8 of Roscolux on 4x4", correlation, LARGE),
    ]
    rows = [[name, check(settings)] for name, check, settings in cases if check.__name__ in parts]
    print_table(Table(["Problem", "Result"], rows))


if __name__ == "__main__":
    tyro.cli(main)
