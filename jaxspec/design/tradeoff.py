"""The best design of each of several problems, measured on validation scenes."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from jaxspec.console import say
from jaxspec.design.problem import Problem
from jaxspec.design.ranking import SearchResult, root
from jaxspec.errors import require
from jaxspec.imaging import Camera
from jaxspec.reconstruct.methods import WIENER, Method
from jaxspec.workflows.fitting import validate


@dataclasses.dataclass(frozen=True)
class Point:
    """One problem's best design. Its PSNR is Wiener's, in dB, under the worst light.

    With a task, that is ``-20 log10`` of its error, whose name is `measure`.
    """

    tile: str
    count: int
    noise: float
    estimated_rmse: float
    names: tuple[str, ...]
    pattern: list[list[int]] | None
    validation_psnr: float
    measure: str | None = None


def sweep(
    problems: Sequence[Problem], search: Callable[[Problem, int], SearchResult], seed: int = 0
) -> list[Point]:
    """Search problems that share their scenes. This informs a choice, so no test scene is used."""
    points, entrants = [], dict[tuple[int, int], tuple[Camera, Method]]()
    lights = range(len(problems[0].gains))
    for number, problem in enumerate(problems):
        tile = "x".join(map(str, problem.tile or ())) or ("shots" if problem.rig else "none")
        noise = np.asarray(problem.acquisition.sensor_noise.read).item()
        say(f"{number + 1} of {len(problems)}: count {problem.count}, {tile}, noise {noise:g}")
        designs, errors = search(problem, seed).ranked
        entrants |= {(number, k): (problem.camera(designs[0], k), WIENER) for k in lights}
        rmse = root(errors[0])
        chosen, cells = problem.arrange(designs[0])
        names, pattern = (
            problem.candidates.filters.take(chosen).names,
            problem.tile and cells.tolist(),
        )
        measure = problem.task.measure if problem.task and problem.task.layers else None
        points.append(Point(tile, problem.count, noise, rmse, names, pattern, np.nan, measure))
        del problem.objective  # Its tables are large.
    measured = validate(entrants, problems[0].priors, problems[0].task, seed)
    require(measured[0, 0], "`scenes`: the validation scenes are all black")
    worst = (min(float(np.mean(measured[n, k])) for k in lights) for n in range(len(points)))
    return [dataclasses.replace(p, validation_psnr=db) for p, db in zip(points, worst, strict=True)]
