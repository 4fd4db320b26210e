"""Estimating the light from what a camera reads of white, and refusing a white that fits none."""

from typing import NamedTuple

import numpy as np

from jaxspec.errors import require
from jaxspec.reconstruct.checks import refuse_phases
from jaxspec.reconstruct.references import cell_responses
from jaxspec.reconstruct.relighting import Relighting
from jaxspec.spectra import Grid

# The log of a light is a level, a trend and ripples: each one's deviation, and its scale in nm.
_LEVEL, _TREND, _RIPPLES = 10.0, (1.0, 150.0), (0.3, 20.0)
_CURVES_ERROR, _STRAY = 0.02, 0.002  # Of each reading, and of the largest.
_POOR_FIT, _FAR_BETTER = 3.0, 4.0  # A light's cost, and how many times lower another's must be.


class Light(NamedTuple):
    """An estimate of a light.

    Attributes:
        power: In each band, in any unit.
        cost: How far it and the readings lie from what was expected, in squared deviations for
            each reading. It is near 1 or below if the camera's curves are right.
    """

    power: np.ndarray
    cost: float


def estimate_light(
    responses: np.ndarray, readings: np.ndarray, grid: Grid, shots: int = 1
) -> Light:
    """Find the likeliest light, taking its log as a smooth Gaussian process.

    Args:
        responses: What each reading takes from each band of the light: (..., bands). A
            reading that takes nothing is ignored.
        readings: What was read, in any unit, with the same leading axes.
        grid: Band centres in nm.
        shots: If the last axis of `readings` holds several, each has an unknown exposure.
    """
    from scipy.optimize import least_squares  # It is slow to import.

    used = responses.any(axis=-1)
    responses, measured = responses[used], readings[used] / readings[used].max()
    responses = responses / responses.sum(axis=1).max()
    tolerance = _CURVES_ERROR * measured.clip(0) + _STRAY

    apart = np.subtract.outer(grid, grid)
    kernel = sum(size**2 * np.exp(-0.5 * (apart / by) ** 2) for size, by in (_TREND, _RIPPLES))
    variances, modes = np.linalg.eigh(kernel + _LEVEL**2)
    modes = (modes * np.sqrt(variances.clip(0)))[:, variances > 1e-6]
    # A reading's log gain in a band is linear in the weights of those modes, and of the exposures
    # of the shots after the first.
    of_shot = _LEVEL * np.eye(shots)[np.flatnonzero(used) % shots, None, 1:]
    terms = np.dstack([np.tile(modes, (len(measured), 1, 1)), of_shot.repeat(len(grid), axis=1)])
    identity = np.eye(terms.shape[2])

    def sensed(weights: np.ndarray) -> np.ndarray:
        return responses * np.exp((terms @ weights).clip(-30, 30)) / tolerance[:, None]

    fit = least_squares(
        lambda weights: np.r_[sensed(weights).sum(axis=1) - measured / tolerance, weights],
        np.zeros(len(identity)),
        lambda weights: np.r_[np.einsum("rb,rbw->rw", sensed(weights), terms), identity],
        method="lm",
    )
    return Light(np.exp(modes @ fit.x[: modes.shape[1]]), 2 * fit.cost / len(measured))


def check_white(relighting: Relighting, levels: np.ndarray, phase_is_stated: bool) -> bool:
    """Refuse a white frame that no light explains, if another phase or other filters would.

    Args:
        relighting: The camera.
        levels: The white frame's mean at each cell.
        phase_is_stated: If so, other phases are not tried.

    Returns:
        Whether it fits poorly all the same, as under a lamp with narrow lines.
    """
    camera = relighting.camera
    responses = cell_responses(camera) * camera.used_cells[..., None]

    def cost(cells: np.ndarray, phase: tuple[int, ...] = (0, 0)) -> float:
        shifted = np.roll(cells, phase, (0, 1))
        return estimate_light(responses, shifted, camera.wavelengths, camera.shots).cost

    as_given, phases = cost(levels), list(np.ndindex(camera.tile_shape))
    if as_given < _POOR_FIT:
        return False

    def far_better[K](costs: dict[K, float]) -> list[K]:
        return [
            key
            for key in sorted(costs, key=costs.__getitem__)
            if _FAR_BETTER * costs[key] < as_given
        ]

    if not phase_is_stated:
        refuse_phases(far_better({phase: cost(levels, phase) for phase in phases}))
    turned = levels[::-1], levels[:, ::-1], levels[::-1, ::-1], levels.swapaxes(0, 1)
    costs = (
        cost(cells, phase) for cells in turned if cells.shape == levels.shape for phase in phases
    )
    require(
        _FAR_BETTER * min(costs) >= as_given,
        "fits the model far better flipped or turned; save all frames as the sensor reads them",
    )
    by_set = {
        name: estimate_light(curves[camera.tile], levels[..., 0], relighting.filter_grid).cost
        for name, curves in relighting.filter_sets.items()
    }
    for best in far_better(by_set)[:1]:
        require(
            best == relighting.filter_set,
            f"fits the filters {best} far better than this model's, {relighting.filter_set}; "
            f"calibrate again with `filter_set` {best}",
        )
    return True
