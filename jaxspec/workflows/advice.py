"""What a buyer should know of a design: its order, what custom filters gain, and how it fails."""

import dataclasses
from typing import Any

import jax
import numpy as np

from jaxspec.design import Designs, periodic_prior
from jaxspec.design.coating import BandPasses, fit_coating
from jaxspec.design.tolerance import Tolerances, monte_carlo
from jaxspec.imaging import Camera
from jaxspec.report.order import SUBSTITUTES
from jaxspec.spectra import Curves
from jaxspec.workflows.naming import catalogue_number
from jaxspec.workflows.problem import Problem
from jaxspec.workflows.rivals import centroids


def order(problem: Problem, design: Designs) -> list[dict[str, Any]]:
    """Each channel's parts and cells, and the candidates that could best take its place.

    They keep within a budget. A required filter has them too, to show what requiring it costs.
    """
    chosen, pattern = problem.arrange(design)
    found, design = problem.candidates, Designs(chosen, pattern.ravel())
    own, rows = problem.errors(chosen[pattern.ravel()][None])[0], []
    budget = dataclasses.replace(found.constraints, required=None, pattern=None)
    for slot, index in enumerate(chosen):
        near, errors = problem.replacements(design, slot, budget)
        costs, others = (
            10 * np.log10(np.maximum(errors, 1e-30) / max(own, 1e-30)),
            near.filters[:, slot],
        )
        rows.append(
            {
                "parts": [
                    {
                        "number": catalogue_number(name),
                        "name": name,
                        "price": found.prices.get(name),
                    }
                    for name in found.parts[index]
                ],
                "cells": np.argwhere(pattern == slot).tolist(),
                "substitutes": [
                    {"name": found.filters.names[others[n]], "cost_db": float(costs[n])}
                    for n in np.argsort(costs)[:SUBSTITUTES]
                    if np.isfinite(costs[n])
                ],
            }
        )
    return rows


def coating(problem: Problem, design: Designs) -> tuple[Camera, dict[str, Any]]:
    """Band-pass filters on the design's own pattern, starting evenly spaced and in its order."""
    (chosen, pattern), grid = problem.arrange(design), problem.grid
    width = (grid[-1] - grid[0]) / len(chosen)
    places = np.argsort(np.argsort(centroids(problem, chosen)))
    start = BandPasses(grid[0] + width * (places + 0.5), np.full(len(chosen), 1.5 * width))
    best, mse = fit_coating(
        problem.model, problem.conditions, problem.optics.gains, pattern, start, grid
    )
    names = tuple(f"{centre:.0f}/{width:.0f} nm" for centre, width in zip(*best, strict=True))
    filters = Curves(np.asarray(best.on(grid)), grid, names)
    facts = {
        "centres": best.centres.tolist(),
        "widths": best.widths.tolist(),
        "transmittances": np.asarray(filters.values).round(4).tolist(),
        "estimated_rmse": mse**0.5,
    }
    return problem.camera_of(filters, pattern), facts


def tolerance(problem: Problem, design: Designs) -> dict[str, Any]:
    """For each cause, the median and 95th percentile of the loss in dB, under the first light."""
    settings, (chosen, pattern) = problem.settings, problem.arrange(design)
    prior = periodic_prior(
        problem.knowledge.priors.gaussian, settings.tile_shape, problem.optics.importance
    )
    filters, light = np.asarray(problem.candidates.filters.values)[chosen], problem.optics.gains[0]
    conditions = problem.conditions
    variance = np.asarray(conditions.variance(conditions.levels(filters[pattern.ravel()] * light)))

    def errors(**causes: float) -> np.ndarray:
        arguments = Tolerances(**causes), filters, pattern, light, variance, problem.grid
        return monte_carlo(
            jax.random.key(settings.seed), prior, *arguments, settings.tolerance.samples
        )

    names = Tolerances._fields if settings.tile_shape else ("shift", "transmission")
    levels = {name: float(getattr(settings.tolerance, name)) for name in names}
    nominal, results = max(errors()[1, 0], 1e-30), {}
    for cause, applied in (
        {name: {name: level} for name, level in levels.items()} | {"all": levels}
    ).items():
        losses = 10 * np.log10(np.maximum(errors(**applied), 1e-30) / nominal)
        as_designed, recalibrated = np.percentile(losses, [50, 95], axis=1).T.tolist()
        results[cause] = {"as_designed": as_designed, "recalibrated": recalibrated}
    return results
