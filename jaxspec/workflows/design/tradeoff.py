"""`tradeoff`: the best design for each count of filters, tile and noise."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

from jaxspec.console import say
from jaxspec.design.evidence import Tradeoff
from jaxspec.errors import InputError, one_line, renaming, require
from jaxspec.reconstruct.methods import WIENER
from jaxspec.settings import DesignSettings
from jaxspec.workflows.design.command import design_of
from jaxspec.workflows.design.result import DesignResult
from jaxspec.workflows.fitting import validate_under_worst_light


def run_tradeoff(
    base: DesignSettings, counts: Sequence[int], tiles: Sequence[str], noises: Sequence[float]
) -> list[Tradeoff]:
    """Search each combination that fits its tile and meets the constraints.

    This informs a choice, so the designs are measured on validation scenes and not on test scenes.
    """
    require(not base.pattern, "--pattern fixes the tile and the count; leave it out")
    require(base.snr is base.full_well is base.noise is None, "--noises sets the noise here")
    require(base.objective != "sparse" and not base.paper, "trade-offs use the posterior objective")
    posed, refusals, priors = dict[tuple[str, int, float], DesignResult](), dict[str, None](), None
    for tile, count, noise in itertools.product(tiles, counts, noises):
        flags = dataclasses.replace(
            base, tile=tile, count=1, noise=noise, quick=True, reconstruct=WIENER.name
        )
        if flags.tile_shape is None or count <= math.prod(flags.tile_shape):
            try:
                with renaming(lights="illuminant"):
                    result = design_of(dataclasses.replace(flags, count=count), prior=priors)
            except InputError as error:
                refusals[one_line(error)] = None
            else:
                priors = result.priors
                posed["shots" if base.is_rig else flags.resolved().tile, count, noise] = result
    require(posed, next(iter(refusals), "--counts: none fits on any of --tiles"))
    for refusal in refusals:
        say(f"Some combinations are left out: {refusal}")

    cameras = []
    for number, ((tile, count, noise), result) in enumerate(posed.items(), 1):
        say(f"{number} of {len(posed)}: count {count}, {tile}, noise {noise:g}")
        cameras.append(result.problem.cameras(result.design))
        del result.problem.objective  # Its tables are large.
    task = result.problem.task
    scores = validate_under_worst_light(cameras, WIENER, result.priors, task, base.seed)
    require(scores.size, "`scenes`: the validation scenes are all black")
    measure = task.measure if task and task.layers else None
    return [
        Tradeoff(
            *labels,
            result.estimated_rmse,
            result.filters.names,
            result.problem.tile and result.problem.arrange(result.design)[1].tolist(),
            10 ** (-decibels / 20) if measure else decibels,
            measure,
        )
        for (labels, result), decibels in zip(
            posed.items(), scores.mean(axis=1).tolist(), strict=True
        )
    ]
