"""The evidence for a design: its finalists, order sheet, custom coating and tolerances."""

import dataclasses
import functools
from collections import Counter
from typing import Any

import jax
import numpy as np

from jaxspec.design.baselines import centroids
from jaxspec.design.coating import BandPasses, fit_coating
from jaxspec.design.conditions import Conditions
from jaxspec.design.naming import catalogue_number
from jaxspec.design.posterior import posterior_trace
from jaxspec.design.problem import Problem
from jaxspec.design.space import Designs, root
from jaxspec.design.tolerance import monte_carlo
from jaxspec.specification import Tolerances

SUBSTITUTES = 3
_CLEAR_LEAD = 0.05  # In dB.


@dataclasses.dataclass(frozen=True)
class Finalist:
    """One of the best sets of filters, with its PSNR, or its task's error, in dB on validation."""

    names: tuple[str, ...]
    estimated_rmse: float
    validation_psnr: float
    chosen: bool


@dataclasses.dataclass(frozen=True)
class Part:
    """A filter to order."""

    number: str
    name: str
    price: float | None


@dataclasses.dataclass(frozen=True)
class Substitute:
    """A candidate that could take a channel's place, at this loss in estimated PSNR."""

    name: str
    cost_db: float


@dataclasses.dataclass(frozen=True)
class Channel:
    """A line of the order sheet.

    Attributes:
        parts: The filters that lie over each other in it.
        cells: Rows and columns from 0, or a wheel's slot.
        substitutes: The best other things to buy.
        other_curves: Those that its catalogue gives under the same number, if any.
    """

    parts: list[Part]
    cells: list[list[int]]
    substitutes: list[Substitute]
    other_curves: list[Substitute]


@dataclasses.dataclass(frozen=True)
class Coating:
    """Custom band-passes on a design's pattern. Centres and full widths are in nm."""

    centres: list[float]
    widths: list[float]
    transmittances: list[list[float]]
    estimated_rmse: float


@dataclasses.dataclass(frozen=True)
class Losses:
    """The median and the 95th percentile of random cameras' loss in estimated PSNR, in dB."""

    as_designed: list[float]
    recalibrated: list[float]


@dataclasses.dataclass(frozen=True)
class CutFilter:
    """What must lie over every cell, so that no light comes from outside the bands.

    Attributes:
        name: The last of `parts`, if there are any.
        parts: The fixed elements, and then any cut filter that is needed beside them.
        leaks: Each chosen filter's highest measured transmittance outside the bands.
        leakage: The share of each channel's signal that comes from there, if it can be computed.
    """

    name: str | None
    parts: tuple[str, ...]
    leaks: np.ndarray
    leakage: np.ndarray | None


@dataclasses.dataclass(frozen=True)
class Tradeoff:
    """The best design for one tile, count of filters and level of read noise.

    Attributes:
        tile: As its flag has it, or "shots" for a rig.
        count: How many filters or shots.
        noise: As a fraction of full scale.
        estimated_rmse: The objective's estimate.
        names: Those of its filters.
        pattern: Each cell's index into them, if it has a tile.
        score: Wiener's PSNR in dB on validation scenes, under the worst light; or a task's error.
        measure: What that error is, if there is a task.
    """

    tile: str
    count: int
    noise: float
    estimated_rmse: float
    names: tuple[str, ...]
    pattern: list[list[int]] | None
    score: float
    measure: str | None


def clear_winner(scores: np.ndarray) -> int:
    """Choose among finalists by their scores in dB, which are (finalists, scenes).

    The first is the objective's best. Another must lead it by 0.05 dB and two standard errors.
    """
    leads = scores - scores[0]
    standard_errors = leads.std(axis=1) / max(leads.shape[1] - 1, 1e-9) ** 0.5
    means = leads.mean(axis=1)
    return int(np.argmax(means * (means > np.maximum(2 * standard_errors, _CLEAR_LEAD))))


def cut_filter(problem: Problem, design: Designs) -> CutFilter:
    """Find what must cover a design, and how much its filters leak."""
    listed, (chosen, _) = problem.candidates, problem.arrange(design)
    parts = problem.setup.cut(problem.grid, listed.leaks[chosen])
    leakage = None if listed.leakage is None else listed.leakage[chosen]
    return CutFilter(parts[-1] if parts else None, parts, listed.leaks[chosen], leakage)


def order_sheet(problem: Problem, design: Designs) -> list[Channel]:
    """List each channel's parts and cells, and the candidates that could best take its place.

    They keep within a budget. A required filter has them too, to show what requiring it costs.
    """
    chosen, pattern = problem.arrange(design)
    listed, design = problem.candidates, Designs(chosen, pattern.ravel())
    best, channels = problem.errors(chosen[pattern.ravel()][None])[0], []
    budget = dataclasses.replace(listed.constraints, required=None, pattern=None)
    origins = dict(zip(problem.catalogue.filters.names, problem.catalogue.origins, strict=True))

    @functools.cache
    def ordered_as(name: str) -> tuple[str, str]:
        source, own_name = origins.get(name, ("", name))
        return source, catalogue_number(own_name)

    for slot, index in enumerate(chosen):
        near, errors = problem.replacements(design, slot, budget)
        costs = 10 * np.log10(np.maximum(1 + (errors - best) / max(abs(best), 1e-30), 1e-30))
        substitutes, other_curves = list[Substitute](), list[Substitute]()
        numbers = Counter(map(ordered_as, listed.parts[index]))
        for n in np.argsort(costs)[: np.isfinite(costs).sum()]:
            other = near.filters[n, slot]
            its_numbers = Counter(map(ordered_as, listed.parts[other]))
            found = Substitute(listed.filters.names[other], float(costs[n]))
            if its_numbers == numbers:
                other_curves.append(found)
            elif not its_numbers > numbers:  # That would be no help if the part is out of stock.
                substitutes.append(found)
        parts = [Part(ordered_as(n)[1], n, listed.prices.get(n)) for n in listed.parts[index]]
        cells = np.argwhere(pattern == slot).tolist()
        channels.append(Channel(parts, cells, substitutes[:SUBSTITUTES], other_curves))
    return channels


def custom_coating(problem: Problem, design: Designs) -> Coating:
    """Fit band-passes on the design's own pattern, starting evenly spaced and in its order.

    A task may need only part of the range, so then they also start from the design's own filters.
    """
    (chosen, pattern), grid = problem.arrange(design), problem.grid
    width = (grid[-1] - grid[0]) / len(chosen)
    places = np.argsort(np.argsort(centres := centroids(problem, chosen)))
    starts = [BandPasses(grid[0] + width * (places + 0.5), np.full(len(chosen), 1.5 * width))]
    if problem.task:
        curves = np.asarray(problem.candidates.filters.values)[chosen]
        starts.append(BandPasses(centres, curves @ np.gradient(grid) / curves.max(axis=1)))
    slots, gains = problem.exposed(pattern)
    conditions = jax.device_get(problem.objective.conditions)
    fits = (fit_coating(problem.model, conditions, gains, slots, s, grid) for s in starts)
    best, mse = min(fits, key=lambda fit: fit[1])
    fitted = np.asarray(best.on(grid), float).round(4).tolist()
    return Coating(best.centres.tolist(), best.widths.tolist(), fitted, root(mse))


def tolerance_analysis(
    problem: Problem, design: Designs, tolerances: Tolerances, seed: int
) -> dict[str, Losses]:
    """Draw real cameras for each cause and for all together, under the first light."""
    chosen, pattern = problem.arrange(design)
    pattern, [light, *_] = problem.exposed(pattern)
    conditions, spread = jax.device_get(problem.objective.conditions), problem.setup.spread
    prior = posterior_trace(problem.priors, problem.mosaic, problem.importance, spread)
    filters = np.asarray(problem.candidates.filters.values)[chosen]
    cells = (filters[pattern] * light).reshape(-1, len(problem.grid))
    variance = np.asarray(jax.jit(Conditions.variance)(conditions, conditions.levels(cells)))

    def errors(*causes: str) -> np.ndarray:
        absent: Any = {
            cause: 0.0 for cause in ("shift", "transmission", "crosstalk") if cause not in causes
        }
        drawn = dataclasses.replace(tolerances, **absent), filters, pattern, light, variance
        samples = tolerances.samples if causes else 1
        return np.maximum(monte_carlo(seed, prior, *drawn, problem.grid, samples), 1e-30)

    nominal = errors()[1, 0]

    def losses(*causes: str) -> Losses:
        decibels = 10 * np.log10(errors(*causes) / nominal)
        return Losses(*np.percentile(decibels, [50, 95], axis=1).T.tolist())

    causes = ["shift", "transmission"] + ["crosstalk"] * bool(problem.mosaic)
    return {cause: losses(cause) for cause in causes} | {"all": losses(*causes)}
