"""Scenes in the user's own files."""

import collections
import dataclasses
import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from jaxspec.console import say
from jaxspec.datasets import cave, ntire
from jaxspec.datasets.scene import Photo, Scene
from jaxspec.errors import require
from jaxspec.io import npy
from jaxspec.io.cubes import digests_of, envi, is_cube, read_cube, source_files, stacks
from jaxspec.io.files import file_digest, fingerprint, reading
from jaxspec.io.run import MODEL, RECORD, read_camera
from jaxspec.settings import CubeSettings
from jaxspec.spectra import Cube, Grid

PHOTO_SUFFIX = ".photo.npy"
"""In a folder that `calibrate` wrote, what its camera read of the cube of the same name."""

_SMALLEST_SIDE = 16
_HIGHLIGHT = 1.1
_DEEPEST = 3
_SAMPLED, _ROUNDING = 16, 1e-4  # Pixels a side that copies are compared on; and how closely.
_REFERENCE = re.compile(r"(white|dark)[-_ ]?ref", re.IGNORECASE)


def find_scenes(
    path: Path, grid: Grid, settings: CubeSettings, assume_grid: bool
) -> tuple[Scene, ...]:
    """One cube, or those in a folder and up to three levels below it."""
    references = [Path(name) for name in (settings.white, settings.dark) if name]
    for reference in references:
        require(reference.exists(), f"{reference}: no such file, for --white or --dark")
    excluded = {source_files(reference)[0].resolve() for reference in references}
    flags = vars(settings) | {"white": bool(settings.white), "dark": bool(settings.dark)}
    how = flags, [digests_of(reference) for reference in references]

    def scene_of(cube: Path, name: str | None = None) -> Scene:
        digest, *rest = digests_of(cube)
        load = functools.partial(_read, cube, grid, settings, assume_grid)
        return Scene(name or _name(cube), digest, load, reading=fingerprint([how, rest]))

    if path.is_file():
        return (scene_of(path),)
    if official := ntire.find_scenes(path, scene_of):
        return official
    cubes = [c for c in _cubes(path, _DEEPEST) if source_files(c)[0].resolve() not in excluded]
    if skipped := [cube for cube in cubes if _REFERENCE.search(cube.name)]:
        say(f"Left out as references, by their names: {', '.join(cube.name for cube in skipped)}")
    cubes = [cube for cube in cubes if cube not in skipped]
    names = [_name(cube) for cube in cubes]
    if len(set(names)) < len(names):
        names = [cube.relative_to(path).with_suffix("").as_posix() for cube in cubes]
    scenes = (_with_photo(scene_of(*pair), pair[0]) for pair in zip(cubes, names, strict=True))
    mixed = len({cube.is_file() and cube.suffix.lower() for cube in cubes}) > 1
    return cave.find_scenes(path, grid) + tuple(_knowing_copies(scenes) if mixed else scenes)


def _knowing_copies(scenes: Iterable[Scene]) -> Iterator[Scene]:
    """A copy in another format takes the first's digest, so that it is held out with it."""
    seen = collections.defaultdict[tuple[int, ...], list[tuple[np.ndarray, str]]](list)
    for scene in scenes:
        values = np.asarray(scene.load().values)
        sample = values[:: len(values) // _SAMPLED + 1, :: values.shape[1] // _SAMPLED + 1].copy()
        alike = seen[values.shape]
        close = (digest for other, digest in alike if np.abs(sample - other).max() < _ROUNDING)
        if first := next(close, None):
            yield dataclasses.replace(scene, digest=first, reading=fingerprint(scene.key))
        else:
            alike.append((sample, scene.digest))
            yield scene


def _name(cube: Path) -> str:
    return cube.resolve().name if cube.is_dir() else cube.stem


def _cubes(folder: Path, depth: int) -> list[Path]:
    """CAVE's scenes are left to its own reader, and what a run wrote is no scene."""
    entries = sorted(folder.glob("[!.]*"))
    files = [
        entry
        for entry in entries
        if entry.is_file() and entry.name != MODEL and not entry.name.endswith(PHOTO_SUFFIX)
    ]
    described = {
        file: envi.header_of(file) for file in files if file.suffix.lower() in envi.DATA_SUFFIXES
    }
    cubes = [file for file in files if not described.get(file) and is_cube(file)]
    below = [
        cube for entry in entries if depth and entry.is_dir() for cube in _cubes(entry, depth - 1)
    ]
    if not (cubes or below) and not cave.is_scene(folder) and stacks.holds_bands(folder):
        return [folder]
    return cubes + below


def _with_photo(scene: Scene, cube: Path) -> Scene:
    photo, run = cube.with_suffix(PHOTO_SUFFIX) if cube.is_file() else None, cube.parent.parent
    if not (photo and photo.exists() and (run / RECORD).exists()):
        return scene

    def load() -> np.ndarray:
        with reading(photo):
            return np.array(npy.map_array(photo), np.float32)

    taken = Photo(read_camera(run).name, functools.partial(file_digest, photo), load)
    return dataclasses.replace(scene, photos=(taken,))


def _read(path: Path, grid: Grid, settings: CubeSettings, assume_grid: bool) -> Cube:
    cube = read_cube(path, settings, grid, assume_grid=assume_grid)
    require(
        min(cube.values.shape[:2]) >= _SMALLEST_SIDE,
        f"{path}: a scene must be at least {_SMALLEST_SIDE} pixels on each side",
    )
    # Metrics clip estimates at 1, so brighter truth would be blamed on the camera.
    bright = (cube.values > _HIGHLIGHT).mean(axis=-1)
    require(
        bright.mean(where=True if cube.mask is None else cube.mask) < 0.01,
        f"{path}: much of it is above full scale, which is 1.0; give the scenes' peak as --scale "
        f"(here {cube.values.max() * (settings.scale or 1):.3g})",
    )
    return cube
