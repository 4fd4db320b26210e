"""The best design for each count of filters, tile and noise, measured on validation scenes."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxspec.console import say
from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera
from jaxspec.settings import DesignSettings
from jaxspec.workflows.problem import Problem
from jaxspec.workflows.search import run_search


def sweep(
    base: DesignSettings, counts: Sequence[int], tiles: Sequence[str], noises: Sequence[float]
) -> list[dict[str, Any]]:
    """A row for each combination that fits. Test scenes play no part, as this informs a choice."""
    require(not base.pattern, "--pattern fixes the tile and the count; leave it out")
    require(base.snr is base.full_well is base.noise is None, "--noises sets the noise here")
    require(base.objective != "sparse" and not base.paper, "trade-offs use the posterior objective")
    problems: list[Problem] = []
    refusals: dict[str, None] = {}
    for tile, count, noise in dict.fromkeys(itertools.product(tiles, counts, noises)):
        shape = dataclasses.replace(base, tile=tile, count=1).tile_shape
        if shape is None or count <= math.prod(shape):
            settings = dataclasses.replace(base, tile=tile, count=count, noise=noise, quick=True)
            try:
                problems.append(Problem(settings, problems[0].knowledge if problems else None))
            except InputError as error:
                refusals[str(error)] = None
    require(problems, next(iter(refusals), "--counts: none fits on any of --tiles"))
    for refusal in refusals:
        say(f"Some combinations are left out: {refusal}")

    rows, entrants = [], dict[tuple[int, int], tuple[Camera, str]]()
    lights = range(len(problems[0].optics.lights))
    for number, problem in enumerate(problems):
        settings = problem.settings
        say(
            f"{number + 1} of {len(problems)}: {settings.count} filters on {settings.tile}, "
            f"noise {settings.noise:g}"
        )
        designs, errors = run_search(problem).ranked
        entrants |= {(number, k): (problem.camera(designs[0], k), "wiener") for k in lights}
        camera = entrants[number, 0][0]
        rows.append(
            {
                "tile": settings.tile,
                "count": settings.count,
                "noise": settings.noise,
                "estimated_rmse": float(errors[0]) ** 0.5,
                "names": camera.names,
                "pattern": None if camera.tile is None else camera.tile.tolist(),
            }
        )
        del problem.objective  # Its tables are large.
    measured = problems[0].knowledge.validate(entrants, problems[0].optics.importance)
    require(measured[0, 0], "--scenes: the validation scenes are all black")
    return [
        row | {"validation_psnr": min(float(np.mean(measured[n, k])) for k in lights)}
        for n, row in enumerate(rows)
    ]
