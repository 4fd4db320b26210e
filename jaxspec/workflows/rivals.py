"""The designs that stand beside the winner. They have its optics, but not its constraints."""

import dataclasses

import numpy as np

from jaxspec.datasets import standards
from jaxspec.design import Designs
from jaxspec.design.patterns import binary_tree, row_order
from jaxspec.imaging import Camera, Signal
from jaxspec.imaging.mosaic import BAYER
from jaxspec.reconstruct import Linear, Reconstructor
from jaxspec.reconstruct.bilinear import after_demosaicing
from jaxspec.spectra import covers
from jaxspec.workflows.problem import Problem

_RANDOM_DESIGNS = 3


def rival_designs(problem: Problem, winner: Designs) -> dict[str, Designs]:
    """From the same candidates. The random ones do meet the constraints."""
    settings, rivals = problem.settings, {}
    if settings.thorough:
        shape = settings.tile_shape or (1, settings.count)
        tree = binary_tree(settings.count, shape) if settings.tile_shape else None
        pattern = (row_order(settings.count, shape) if tree is None else tree).ravel()
        if tree is not None:
            filters = np.asarray(winner.filters)
            rivals["binary_tree"] = Designs(
                filters[np.argsort(centroids(problem, filters))], pattern
            )
        rivals["evenly_spaced"] = Designs(evenly_spaced(problem), pattern)
        rivals["greedy"] = Designs(_greedy(problem, pattern), pattern)
    # As many as the search draws, which spares a compilation.
    drawn = problem.random_designs(settings.population, settings.seed)
    return rivals | {
        f"random_{n + 1}": drawn[n] for n in range(min(_RANDOM_DESIGNS, settings.population))
    }


def centroids(problem: Problem, filters: np.ndarray) -> np.ndarray:
    values = np.asarray(problem.candidates.filters.values)[filters]
    return values @ problem.grid / np.maximum(values.sum(axis=1), 1e-30)


def evenly_spaced(problem: Problem) -> np.ndarray:
    """The candidates most like Gaussians that share the range equally."""
    grid, values = np.array(problem.grid), np.asarray(problem.candidates.filters.values)
    width = np.ptp(grid) / problem.settings.count
    lengths, chosen = np.maximum(np.linalg.norm(values, axis=1), 1e-30), list[int]()
    for centre in grid[0] + width * (np.arange(problem.settings.count) + 0.5):
        likeness = values @ 0.5 ** ((2 * (grid - centre) / width) ** 2) / lengths
        likeness[chosen] = -np.inf
        chosen.append(int(likeness.argmax()))
    return np.array(chosen)


def _greedy(problem: Problem, pattern: np.ndarray) -> np.ndarray:
    """Add the filter that lowers the objective most, with those so far sharing the cells."""
    everyone, chosen = np.arange(len(problem.candidates.parts)), list[int]()
    for size in range(1, problem.settings.count + 1):
        filters = np.column_stack([np.tile(chosen, (len(everyone), 1)), everyone])
        errors = problem.errors(filters[:, pattern % size])
        errors[chosen] = np.inf
        chosen.append(int(errors.argmin()))
    return np.array(chosen)


def bayer_camera(problem: Problem) -> Camera | None:
    """A Nikon 5100 in the same light. Its curves include its own sensor and cut filter."""
    if not covers(standards.MEASURED, problem.grid):
        return None
    bare = np.ones(len(problem.grid))
    optics = dataclasses.replace(problem.optics, sensor=bare, fixed=bare)
    channels, knowledge = standards.nikon_5100().resample(problem.grid), problem.knowledge
    return optics.camera(channels, BAYER, knowledge.signal, knowledge.split.target)


def plain_reconstructor(camera: Camera, signal: Signal) -> Reconstructor:
    """Weighted bilinear demosaicing, then the best linear map of each pixel on its own."""
    responses = np.asarray(camera.responses, float)
    cross = responses @ np.asarray(signal.moment, float)
    noise = np.asarray(camera.noise.variance(responses @ np.asarray(signal.mean))) + 1e-8
    matrix = np.linalg.solve(cross @ responses.T + np.diag(noise), cross)
    return after_demosaicing(camera, Linear(matrix.astype(np.float32)))
