"""Dead-leaves scenes: overlapping shaded discs, painted with measured reflectances."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from jaxspec.datasets.libraries import palette
from jaxspec.datasets.reflectances import MODELLED, colours
from jaxspec.digests import array_digest, fingerprint
from jaxspec.imaging import Signal
from jaxspec.library import Library
from jaxspec.scene import Scene
from jaxspec.spectra import VISIBLE, Cube, Grid, covers

SIZE = 256
TRAINING_SEEDS, VALIDATION_SEEDS, TEST_SEEDS = range(16), range(100, 103), range(200, 203)

_GROUPS = 4  # That a library's training samples are dealt into.
_LIBRARY_TRAINING_SEEDS, _LIBRARY_TEST_SEEDS = range(12), range(12, 16)
_MOST_BANDS_KEPT = 64  # A larger scene is painted again, and not kept in memory.
_RADII = 6, 64  # Pixels.
_PIXELS_A_DISC = 220
_DARKEST = 0.15
_BLUR = 0.9  # Pixels, as of a lens.


def dead_leaves(seed: int, palette: np.ndarray, size: int = SIZE) -> np.ndarray:
    """Paint a scene (size, size, bands) with a palette (colours, bands)."""
    random = np.random.default_rng(seed)
    grain = gaussian_filter(random.standard_normal((size, size)), 1.0)
    grain /= grain.std()
    colour = np.full((size, size), random.integers(len(palette)))
    shading = np.full((size, size), _DARKEST, np.float32)
    for _ in range(size * size // _PIXELS_A_DISC):
        radius = 1 / random.uniform(1 / _RADII[1], 1 / _RADII[0])
        centre = random.uniform(0, size, 2)
        box = tuple(slice(max(int(c - radius), 0), min(int(c + radius) + 1, size)) for c in centre)
        down, across = (np.mgrid[box] - centre[:, None, None]) / radius
        inside = down**2 + across**2 < 1
        tilt = random.normal(0, 0.3, 2)
        level = random.uniform(np.log(_DARKEST), 0) + tilt[0] * down + tilt[1] * across
        shading[box][inside] = np.exp(level + random.exponential(0.08) * grain[box])[inside]
        colour[box][inside] = random.integers(len(palette))
    values = palette[colour]
    values *= shading[..., None]
    return gaussian_filter(values.clip(0, 1, out=values), (_BLUR, _BLUR, 0), output=values)


def painted_signal(palette: np.ndarray) -> Signal:
    """Give the mean and the second moment of pixels that are painted from a palette and shaded."""
    spectra = np.asarray(palette, float)
    stops = -np.log(_DARKEST)
    mean, square = ((1 - _DARKEST**power) / (power * stops) for power in (1, 2))
    return Signal(mean * spectra.mean(axis=0), square * spectra.T @ spectra / len(spectra))


def _painted(name: str, digest: str, seed: int, grid: Grid, paints: Callable[[], Any]) -> Scene:
    """Make a scene that is painted when it is loaded."""

    def paint() -> Cube:
        return Cube(dead_leaves(seed, paints()), grid, "reflectance")

    load = functools.cache(paint) if len(grid) <= _MOST_BANDS_KEPT else paint
    return Scene(name, digest, load, held_out=seed in TEST_SEEDS, wavelengths=grid)


def library_scenes(library: Library) -> tuple[tuple[Scene, ...], tuple[Scene, ...]]:
    """Paint training scenes, and test scenes from a fifth of the samples that those lack.

    Training scenes come in groups that share no sample, and so can validate each other.
    """

    def scene(seed: int, part: Library) -> Scene:
        colours = np.asarray(part.spectra.values, np.float32)
        digest = fingerprint(["library", array_digest([colours]), seed])
        labels = array_digest([part.samples, *part.columns.values()])
        made = _painted(f"painted_{seed}", digest, seed, part.spectra.wavelengths, lambda: colours)
        return dataclasses.replace(made, reading=labels, palette=colours, library=part)

    groups, held = library.divided(_GROUPS)
    return (
        tuple(scene(seed, groups[seed % len(groups)]) for seed in _LIBRARY_TRAINING_SEEDS),
        tuple(scene(seed, held) for seed in _LIBRARY_TEST_SEEDS),
    )


def synthetic_scenes(seeds: range, grid: Grid, libraries: bool = False) -> tuple[Scene, ...]:
    """List the painted scene of each seed, with built-in colours or the published `libraries`."""
    paints, kind = (palette, "libraries") if libraries else (colours, "synthetic")

    def scene(seed: int) -> Scene:
        digest = fingerprint(["dead leaves", 1 + libraries, seed])  # As stored runs name it.
        made = _painted(f"{kind}_{seed}", digest, seed, grid, lambda: paints(grid))
        # The visible has the packaged prior, which needs no palette.
        return made if covers(VISIBLE, grid) else dataclasses.replace(made, palette=paints(grid))

    return tuple(map(scene, seeds))


def companions(scenes: Sequence[Scene], grid: Grid, libraries: bool = False) -> tuple[Scene, ...]:
    """List scenes to fit on beside real ones, which hold too few colours.

    There are none for scenes that are synthetic already, or on a grid wider than the colours.
    """
    synthetic = synthetic_scenes(TRAINING_SEEDS, grid, libraries) if covers(MODELLED, grid) else ()
    already = {scene.digest for scene in scenes} & {scene.digest for scene in synthetic}
    return () if already else synthetic
