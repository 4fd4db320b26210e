"""Random cameras of every kind that the packaged network is to serve."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from jaxspec.basis import wiener_matrix
from jaxspec.imaging import Camera, Noise, Spread
from jaxspec.imaging.spread import gaussian_psf
from jaxspec.priors import GaussianPrior
from jaxspec.reconstruct.coverage import (
    DIMMEST_WHITE,
    MOST_BLUR,
    MOST_CROSSTALK,
    MOST_NOISE,
    TYPICAL_READING,
)
from jaxspec.spectra import Grid


class Family(NamedTuple):
    """Cameras whose arrays have the same shapes, so that they can share a batch.

    Attributes:
        tile: Rows and columns, or None for a wheel.
        channels: The fewest and the most.
        share: Its share of the training steps.
        blurred: Whether they have a lens and crosstalk.
        shots: How many frames they take of a scene, each through a gel.
    """

    tile: tuple[int, int] | None
    channels: tuple[int, int]
    share: float
    blurred: bool = False
    shots: int = 1


FAMILIES = (
    Family((2, 2), (3, 4), 0.19),
    Family((4, 4), (5, 16), 0.31),
    Family((3, 3), (4, 9), 0.05),
    Family((2, 3), (3, 6), 0.025),
    Family((4, 2), (4, 8), 0.025),
    Family((5, 5), (6, 25), 0.05),
    Family((6, 7), (6, 32), 0.015),
    Family((8, 8), (6, 32), 0.025),
    Family(None, (3, 3), 0.06),
    Family(None, (4, 8), 0.04),
    Family(None, (9, 32), 0.025),
    Family((2, 2), (3, 4), 0.05, blurred=True),
    Family((4, 4), (5, 16), 0.05, blurred=True),
    Family(None, (3, 6), 0.02, blurred=True),
    Family((2, 2), (3, 4), 0.05, shots=2),
    Family((2, 2), (3, 3), 0.015, shots=3),
)


class Flaws(NamedTuple):
    """How a real camera departs from its model.

    Attributes:
        curve_error: The standard deviation of the errors in its responses, as a share of them.
        blur: How far its image is blurred beyond what it is told of. 1 is a pixel's deviation.
        missing: The share of its readings that are predicted from their neighbours.
    """

    curve_error: float = 0.0
    blur: float = 0.0
    missing: float = 0.0


def random_flaws(random: np.random.Generator) -> Flaws:
    """Draw flaws. Most cameras have none, so that exact ones lose little by the network's care."""
    largest = np.array(Flaws(curve_error=0.04, blur=1.0, missing=0.05))
    chances = 0.16, 0.06, 0.06
    return Flaws(*np.float32(largest * random.random(3) * (random.random(3) < chances)))


@dataclasses.dataclass(frozen=True)
class Parts:
    """What random cameras are made of, on one grid.

    Attributes:
        wavelengths: Band centres in nm.
        gels: Transmittances, (gels, bands).
        colour_cameras: Sensitivities, (cameras, 3, bands).
        lights: Spectral powers, (lights, bands).
    """

    wavelengths: Grid
    gels: np.ndarray
    colour_cameras: np.ndarray
    lights: np.ndarray

    def within(self, bands: slice) -> "Parts":
        """Keep some of the bands."""
        curves = (each[..., bands] for each in (self.gels, self.colour_cameras, self.lights))
        return Parts(self.wavelengths[bands], *curves)


def random_camera(
    random: np.random.Generator,
    family: Family,
    parts: Parts,
    prior: GaussianPrior,
    flaws: Flaws = Flaws(),
) -> Camera:
    """Draw a camera, whose filters are more or less well chosen for a prior.

    It has the family's most channels, of which the spare ones are black. Half the cameras with
    errors in their curves know how large those are, as calibrated ones do.
    """
    fewest, most = family.channels
    count = most if random.random() < 0.35 else int(random.integers(fewest, most + 1))
    noise = _noise(random)
    third = len(parts.wavelengths) // 3
    cropped = slice(random.integers(third), -random.integers(third) or None)
    bands = cropped if random.random() < 0.1 else slice(None)
    parts = parts.within(bands)
    moment = np.asarray(prior.signal.moment, float)[bands, bands]
    variance = noise.variance(np.array([TYPICAL_READING])).item()
    filters = _filters(random, count, parts, moment, variance)
    if random.random() < 0.3:
        filters = filters * parts.lights[random.integers(len(parts.lights))]
    exposure = 1.0 if random.random() < 0.8 else random.uniform(DIMMEST_WHITE, 1)
    gels = parts.gels[random.choice(len(parts.gels), family.shots, replace=False)] + 1e-6
    shots = filters * (gels[:, None] if family.shots > 1 else np.ones((1, 1, 1)))
    shots *= exposure / shots.sum(axis=-1).max(axis=-1)[:, None, None]
    responses = np.pad(shots, [(0, 0), (0, most - count), (0, 0)]).reshape(-1, filters.shape[1])
    doubt = flaws.curve_error**2 * np.eye(len(responses)) * (random.random() < 0.5)
    return Camera(
        responses,
        parts.wavelengths,
        names=(),
        tile=family.tile and _tile(random, family.tile, filters),
        noise=noise,
        spread=_spread(random) if family.blurred else Spread(),
        shots=family.shots,
        doubt=doubt,
    )


def _noise(random: np.random.Generator) -> Noise:
    if random.random() < 0.15:
        return Noise()
    level = min(np.exp(random.normal(np.log(0.0045), 1.0)), MOST_NOISE)
    level = random.uniform(0.02, MOST_NOISE) if random.random() < 0.06 else level
    return Noise(level) if random.random() < 0.75 else Noise(level / 3, level**2 / TYPICAL_READING)


def _spread(random: np.random.Generator) -> Spread:
    psf, widest = gaussian_psf(random.uniform(0.1, MOST_BLUR)), gaussian_psf(MOST_BLUR)
    crosstalk = random.uniform(0, MOST_CROSSTALK) * (random.random() < 0.5)
    return Spread(np.pad(psf, (len(widest) - len(psf)) // 2), crosstalk)


def _filters(
    random: np.random.Generator, count: int, parts: Parts, moment: np.ndarray, variance: float
) -> np.ndarray:
    kind, grid = random.random(), np.array(parts.wavelengths)
    if count == 3 and kind < 0.5:
        return parts.colour_cameras[random.integers(len(parts.colour_cameras))]
    if random.random() < (0.5 if count > 8 else 0.2):
        return _filter_bank(random, count, grid)
    if random.random() < 0.7:
        pool = parts.gels[random.choice(len(parts.gels), 100, replace=False)] + 1e-6
    else:
        widths = np.exp(random.uniform(np.log(20), np.log(200), 100))
        pool = _band_passes(grid, random.uniform(grid[0], grid[-1], 100), widths, 4)
    return _good_set(random, pool, count, moment, variance)


def _band_passes(
    grid: np.ndarray, centres: np.ndarray, widths: np.ndarray | float, power: int
) -> np.ndarray:
    offsets = (grid[:, None] - centres) / widths
    return (0.5 ** np.abs(2 * offsets) ** power).T + 1e-6


def _filter_bank(random: np.random.Generator, count: int, grid: np.ndarray) -> np.ndarray:
    """Draw evenly spaced pass bands, from single bands to wide ones, some with second peaks."""
    inset = random.uniform(0, 0.2, 2) * np.ptp(grid) * (random.random() < 0.5)
    centres, step = np.linspace(grid[0] + inset[0], grid[-1] - inset[1], count, retstep=True)
    if random.random() < 0.3:
        return np.eye(len(grid))[np.abs(np.subtract.outer(centres, grid)).argmin(axis=1)]
    centres += random.normal(0, 0.1 * step, count)
    width = max(float(step) * math.exp(random.uniform(-1, 1)), 10)
    curves = _band_passes(grid, centres, width, int(random.choice([2, 4])))
    if random.random() < 0.3:  # As Fabry-Perot filters have.
        echoes = _band_passes(grid, centres * random.choice([0.8, 1.25]), width, 2)
        curves += random.uniform(0, 0.5, (count, 1)) * echoes + random.uniform(0, 0.06)
    return curves * random.uniform(0.6, 1, (count, 1))


def _good_set(
    random: np.random.Generator, pool: np.ndarray, count: int, moment: np.ndarray, variance: float
) -> np.ndarray:
    """Improve a random set by a random number of swaps, from none to enough for a good design."""

    def error(sets: np.ndarray) -> np.ndarray:
        responses = pool[sets] / pool[sets].sum(axis=-1).max(axis=-1)[:, None, None]
        explained = responses @ moment * wiener_matrix(moment, responses, noise)
        return -explained.sum(axis=(1, 2))

    # A mosaic's aliasing acts as noise of an unknown level.
    noise = variance + np.exp(random.uniform(np.log(1e-6), np.log(3e-4)))
    chosen = random.choice(len(pool), count, replace=False)
    for turn in range(random.choice([0, count // 2, count, 2 * count], p=[0.1, 0.15, 0.25, 0.5])):
        sets = np.where(np.arange(count) == turn % count, np.arange(len(pool))[:, None], chosen)
        chosen = sets[error(sets).argmin()]
    return pool[chosen]


def _tile(random: np.random.Generator, shape: tuple[int, int], filters: np.ndarray) -> np.ndarray:
    """Draw a tile: in row order, at random, or the best of many at keeping like filters apart."""
    cells = np.arange(np.prod(shape)) % len(filters)
    if cells.size == 4 and len(filters) == 3:
        cells[3] = 1  # Green, for a colour camera.
    if (kind := random.random()) < 0.2:
        return cells.reshape(shape)
    draws = random.permuted(np.tile(cells, (1 if kind < 0.35 else 300, 1)), axis=1)
    units = filters / np.linalg.norm(filters, axis=1, keepdims=True)
    alike, tiles = (units @ units.T) ** 8, draws.reshape(-1, *shape)
    neighbours = {(0, 1): 1, (1, 0): 1, (1, 1): 0.5, (1, -1): 0.5}
    crowding = sum(
        weight * alike[tiles, np.roll(tiles, step, (1, 2))].sum(axis=(1, 2))
        for step, weight in neighbours.items()
    )
    return tiles[np.argmin(crowding)]
