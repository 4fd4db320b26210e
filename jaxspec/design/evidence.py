"""The evidence for a design: its finalists, order sheet, custom coating and tolerances."""

import dataclasses

import jax
import numpy as np

from jaxspec.design.baselines import centroids
from jaxspec.design.coating import BandPasses, fit_coating
from jaxspec.design.conditions import Conditions
from jaxspec.design.naming import catalogue_number
from jaxspec.design.posterior import posterior_trace
from jaxspec.design.problem import Problem
from jaxspec.design.ranking import Ranked, root
from jaxspec.design.space import Designs
from jaxspec.design.tolerance import Tolerances, monte_carlo
from jaxspec.reconstruct.methods import NETWORK, WIENER, Method
from jaxspec.report.order import SUBSTITUTES
from jaxspec.workflows.fitting import validate

FINALISTS = 4
CLEAR_LEAD = 0.05
"""In dB. A finalist displaces the objective's best only by this, and by two standard errors."""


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
    """A line of the order sheet. Its cells are rows and columns from 0, or a wheel's slot."""

    parts: list[Part]
    cells: list[list[int]]
    substitutes: list[Substitute]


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


def measure_finalists(
    problem: Problem, ranked: Ranked, seed: int, method: Method = WIENER
) -> list[Finalist]:
    """Measure the best few designs on validation scenes, under their worst light, and choose.

    They are reconstructed by the network if that is the design's `method` and serves them all, and
    else by Wiener.
    """
    places, lights = range(min(FINALISTS, len(ranked.errors))), range(len(problem.gains))
    cameras = {(n, k): problem.camera(ranked.designs[n], k) for n in places for k in lights}
    network = method is NETWORK and all(
        method in problem.priors.methods(c) for c in cameras.values()
    )
    entrants = {key: (each, NETWORK if network else WIENER) for key, each in cameras.items()}
    measured = validate(entrants, problem.priors, problem.task, seed)
    scores = np.array([min((measured[n, k] for k in lights), key=sum) for n in places])
    if not scores.size:
        return []
    leads = scores - scores[0]
    doubt = 2 * leads.std(axis=1) / max(leads.shape[1] - 1, 1e-9) ** 0.5
    winner = np.argmax(leads.mean(axis=1) * (leads.mean(axis=1) > np.maximum(doubt, CLEAR_LEAD)))
    rmses, psnrs = np.sqrt(ranked.errors).tolist(), scores.mean(axis=1).tolist()
    names = [
        problem.candidates.filters.take(np.sort(ranked.designs[n].filters)).names for n in places
    ]
    return [Finalist(names[n], rmses[n], psnrs[n], n == int(winner)) for n in places]


def order_sheet(problem: Problem, design: Designs) -> list[Channel]:
    """List each channel's parts and cells, and the candidates that could best take its place.

    They keep within a budget. A required filter has them too, to show what requiring it costs.
    """
    chosen, pattern = problem.arrange(design)
    found, design = problem.candidates, Designs(chosen, pattern.ravel())
    own, channels = problem.errors(chosen[pattern.ravel()][None])[0], []
    budget = dataclasses.replace(found.constraints, required=None, pattern=None)
    for slot, index in enumerate(chosen):
        near, errors = problem.replacements(design, slot, budget)
        costs = 10 * np.log10(np.maximum(1 + (errors - own) / max(abs(own), 1e-30), 1e-30))
        substitutes = [
            Substitute(found.filters.names[near.filters[n, slot]], float(costs[n]))
            for n in np.argsort(costs)[:SUBSTITUTES]
            if np.isfinite(costs[n])
        ]
        parts = [Part(catalogue_number(n), n, found.prices.get(n)) for n in found.parts[index]]
        channels.append(Channel(parts, np.argwhere(pattern == slot).tolist(), substitutes))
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
        own = np.asarray(problem.candidates.filters.values)[chosen]
        starts.append(BandPasses(centres, own @ np.gradient(grid) / own.max(axis=1)))
    slots, gains = problem.exposed(pattern)
    fits = (fit_coating(problem.model, problem.conditions, gains, slots, s, grid) for s in starts)
    best, mse = min(fits, key=lambda fit: fit[1])
    curves = np.asarray(best.on(grid), float).round(4).tolist()
    return Coating(best.centres.tolist(), best.widths.tolist(), curves, root(mse))


def tolerance_analysis(
    problem: Problem, design: Designs, tolerances: Tolerances, samples: int, seed: int
) -> dict[str, Losses]:
    """Draw `samples` cameras for each cause and for all together, under the first light."""
    (chosen, pattern), conditions = problem.arrange(design), problem.conditions
    (pattern, [light, *_]), spread = problem.exposed(pattern), problem.acquisition.spread
    prior = posterior_trace(problem.priors, problem.mosaic, problem.importance, spread)
    filters = np.asarray(problem.candidates.filters.values)[chosen]
    cells = (filters[pattern] * light).reshape(-1, len(problem.grid))
    variance = np.asarray(jax.jit(Conditions.variance)(conditions, conditions.levels(cells)))

    def errors(**causes: float) -> np.ndarray:
        arguments = Tolerances(**causes), filters, pattern, light, variance, problem.grid
        return np.maximum(monte_carlo(seed, prior, *arguments, samples if causes else 1), 1e-30)

    names = Tolerances._fields if problem.mosaic else ("shift", "transmission")
    levels, nominal = {name: float(getattr(tolerances, name)) for name in names}, errors()[1, 0]
    causes = {name: {name: level} for name, level in levels.items()} | {"all": levels}
    losses = {cause: 10 * np.log10(errors(**each) / nominal) for cause, each in causes.items()}
    return {c: Losses(*np.percentile(db, [50, 95], axis=1).T.tolist()) for c, db in losses.items()}
