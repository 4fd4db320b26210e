"""The designs that stand beside the winner, under its conditions but not its constraints."""

import dataclasses

import numpy as np

from jaxspec.design.patterns import binary_tree, row_order
from jaxspec.design.problem import Problem
from jaxspec.design.space import Designs
from jaxspec.imaging import Camera
from jaxspec.imaging.mosaic import BAYER
from jaxspec.spectra import Curves, as_grid, most_alike, resampling_matrix

_MOST_BANDS = 64  # Of the spectrometer. On a finer grid, its bands are wider.


def simple_designs(problem: Problem, winner: Designs) -> dict[str, Designs]:
    """Choose from the same candidates by rules of thumb, on a standard pattern."""
    count, designs = problem.count, {}
    tree = binary_tree(count, problem.tile) if problem.tile else None
    pattern = (row_order(count, problem.tile or (1, count)) if tree is None else tree).ravel()
    if tree is not None:
        filters = np.asarray(winner.filters)
        designs["binary_tree"] = Designs(filters[np.argsort(centroids(problem, filters))], pattern)
    designs["evenly_spaced"] = Designs(evenly_spaced(problem), pattern)
    return designs | {"greedy": Designs(_greedy(problem, pattern), pattern)}


def centroids(problem: Problem, filters: np.ndarray) -> np.ndarray:
    """Find the mean wavelength that each of these candidates passes, in nm."""
    values = np.asarray(problem.candidates.filters.values)[filters]
    return values @ problem.grid / np.maximum(values.sum(axis=1), 1e-30)


def evenly_spaced(problem: Problem) -> np.ndarray:
    """Find the candidates most like Gaussians that share the range equally."""
    grid, width = np.array(problem.grid), np.ptp(problem.grid) / problem.count
    centres = grid[0] + width * (np.arange(problem.count)[:, None] + 0.5)
    return most_alike(
        0.5 ** ((2 * (grid - centres) / width) ** 2), problem.candidates.filters.values
    )


def _greedy(problem: Problem, pattern: np.ndarray) -> np.ndarray:
    """Add the filter that lowers the objective most, with those so far sharing the cells."""
    everyone, chosen = np.arange(len(problem.candidates.parts)), list[int]()
    for size in range(1, problem.count + 1):
        filters = np.column_stack([np.tile(chosen, (len(everyone), 1)), everyone])
        errors = problem.errors(filters[:, pattern % size])
        errors[chosen] = np.inf
        chosen.append(int(errors.argmin()))
    return np.array(chosen)


def bayer_camera(problem: Problem, rgb: Curves) -> Camera:
    """Put an RGB camera in the same light. Its curves include its own sensor and cut filter."""
    grid, bare = np.array(problem.grid), problem.bare
    # That cut filter leaves it blind wherever it was not measured.
    seen = (rgb.wavelengths[0] <= grid) & (grid <= rgb.wavelengths[-1])
    values = np.zeros((len(rgb.names), len(grid)))
    values[:, seen] = rgb.resample(as_grid(grid[seen])).values
    camera = problem.camera_of(
        Curves(values, problem.grid, rgb.names),
        BAYER,
        sensor=None,
        fixed=(),
        behind=None,
        lamps=False,
        noise=bare.noise,
        full_well=None,
        read_noise=0,
    )
    return dataclasses.replace(camera, spread=bare.spread)


def unfiltered(problem: Problem) -> Camera:
    """Take as many shots with a rig's camera, and no filter."""
    clear = Curves(np.ones((problem.count, len(problem.grid))), problem.grid, ("",) * problem.count)
    return problem.camera_of(clear, np.arange(problem.count))


def spectrometer(design: Camera) -> Camera:
    """Read every band at every pixel, through no lens, at full scale and the design's noise."""
    grid = design.wavelengths
    bands = as_grid(np.linspace(grid[0], grid[-1], _MOST_BANDS)) if grid[_MOST_BANDS:] else grid
    responses, names = np.float32(resampling_matrix(grid, bands)), tuple(map(str, bands))
    return Camera(responses, grid, names, noise=design.noise, target=design.target)
