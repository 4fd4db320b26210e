"""Scenes in the user's own files."""

import dataclasses
import functools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxspec.console import say
from jaxspec.datasets import cave, ntire
from jaxspec.datasets.survey import survey
from jaxspec.digests import fingerprint
from jaxspec.errors import InputError, blame, require
from jaxspec.io import envi, maps, npy
from jaxspec.io.cubes import bands, digests_of, flag_files, is_cube, open_reader, source_files
from jaxspec.io.cubes.opening import has_variables
from jaxspec.io.digests import file_digest
from jaxspec.io.files import reading
from jaxspec.io.options import CubeSettings, refuse_options
from jaxspec.io.run import MODEL, PHOTO_SUFFIX, RECORD, read_camera
from jaxspec.scene import Photo, Scene, check_scene
from jaxspec.spectra import Cube, Grid

_DARKEST_PEAK = 0.1  # Of full scale. In scenes that stay below it, a camera's noise rules.
_DEEPEST = 3
_NO_SCENES = PHOTO_SUFFIX, maps.SUFFIX, ".uncertainty.npy"
_REFERENCE = re.compile(r"(white|dark)[-_ ]?ref", re.IGNORECASE)


def find_scenes(
    path: Path, grid: Grid, settings: CubeSettings, assume_grid: bool
) -> tuple[Scene, ...]:
    """List one cube, or those in a folder and up to three levels below it."""
    named, files = flag_files(settings), dict[Path, CubeSettings]()
    # Files count by their content, however their paths are spelled.
    paths: dict[str, object] = {"white": settings.white, "dark": settings.dark}
    paths |= {"mask": settings.mask_file, "file_wavelengths": settings.wavelengths_file}
    flags = vars(settings) | {flag: True for flag, file in paths.items() if file}
    how = flags, settings.inverts_mask, list(map(file_digest, named))

    def scene_of(cube: Path, name: str | None = None) -> Scene:
        digest, *rest = digests_of(cube)
        own = settings if has_variables(cube) else dataclasses.replace(settings, variable=None)
        load = functools.partial(_read, cube, grid, files.setdefault(cube, own), assume_grid)
        read_as = fingerprint([how, rest])
        return Scene(name or _name(cube), digest, load, reading=read_as, wavelengths=grid)

    published: tuple[Scene, ...] = ()
    if path.is_file():
        scenes: Sequence[Scene] = [scene_of(path)]
    elif not (scenes := ntire.find_scenes(path, scene_of)):
        published = cave.find_scenes(path, grid)
        scenes = [
            _with_photo(scene_of(cube, name), cube) for cube, name in _named_cubes(path, named)
        ]
    if published and not scenes:
        refuse_options(settings, "CAVE's scenes are read as they are published")
    require(
        not (settings.variable and files) or any(map(has_variables, files)),
        f"`variable` does not apply: no file in {path} has named arrays",
    )
    sketched, peak = survey(scenes, grid)
    if 0 < peak < _DARKEST_PEAK and not (published or settings.scale or settings.white):
        unit = open_reader(*next(iter(files.items())), grid, assume_grid).scale or 1
        raise InputError(
            f"{path}: its values reach only {peak:.2g} of full scale, so noise would rule any "
            f"result; give `scale` {peak * unit:.3g} to expose for them, or `scale` {unit:g} if "
            "that is meant"
        )
    return published + sketched


def _named_cubes(folder: Path, excluded: list[Path]) -> list[tuple[Path, str]]:
    """List the cubes that are scenes, each with a name of its own."""
    others = {file.resolve() for file in excluded}
    cubes = [c for c in _cubes(folder, _DEEPEST) if source_files(c)[0].resolve() not in others]
    if skipped := [cube for cube in cubes if _REFERENCE.search(cube.name)]:
        say(f"Left out as references, by their names: {', '.join(cube.name for cube in skipped)}")
    cubes = [cube for cube in cubes if cube not in skipped]
    names = [_name(cube) for cube in cubes]
    if len(set(names)) < len(names):
        names = [cube.relative_to(folder).with_suffix("").as_posix() for cube in cubes]
    return list(zip(cubes, names, strict=True))


def _name(cube: Path) -> str:
    return cube.resolve().name if cube.is_dir() else cube.stem


def _cubes(folder: Path, depth: int) -> list[Path]:
    """List a folder's cubes, less CAVE's, which have their own reader, and what a run wrote."""
    entries = sorted(folder.glob("[!.]*"))
    files = [
        entry
        for entry in entries
        if entry.is_file() and entry.name != MODEL and not entry.name.endswith(_NO_SCENES)
    ]
    cubes = [file for file in files if envi.header_of(file) in (None, file) and is_cube(file)]
    below = [
        cube for entry in entries if depth and entry.is_dir() for cube in _cubes(entry, depth - 1)
    ]
    if not (cubes or below) and not cave.is_scene(folder) and bands.holds_bands(folder):
        return [folder]
    return cubes + below


def _with_photo(scene: Scene, cube: Path) -> Scene:
    photo, run = cube.with_suffix(PHOTO_SUFFIX) if cube.is_file() else None, cube.parent.parent
    if not (photo and photo.exists() and (run / RECORD).exists()):
        return scene

    def load() -> np.ndarray:
        with reading(photo):
            return npy.read_array(photo).astype(np.float32)

    taken = Photo(read_camera(run).name, functools.partial(file_digest, photo), load)
    return dataclasses.replace(scene, photos=(taken,))


def _read(path: Path, grid: Grid, settings: CubeSettings, assume_grid: bool) -> Cube:
    reader = open_reader(path, settings, grid, assume_grid)
    cube = reader.cube()
    with blame(path):
        peak = cube.values.max() * (reader.scale or 1)
        check_scene(cube, f"give the scenes' peak as `scale` (here {peak:.3g})")
    # Each place on the earth would compile for itself.
    return dataclasses.replace(cube, fwhm=None, georeference=None)
