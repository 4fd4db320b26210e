"""Scenes in the user's own files."""

import dataclasses
import re
from pathlib import Path

import numpy as np

from jaxspec.console import say, track
from jaxspec.datasets import cave, ntire
from jaxspec.datasets.survey import survey
from jaxspec.digests import fingerprint
from jaxspec.errors import InputError, blame, require
from jaxspec.io import envi, maps, npy
from jaxspec.io.cubes.bands import holds_bands
from jaxspec.io.cubes.opening import digests_of, flag_files, is_cube, source_files
from jaxspec.io.cubes.read import CubeReader
from jaxspec.io.cubes.variables import has_variables
from jaxspec.io.digests import file_digest
from jaxspec.io.files import DEEPEST, reading
from jaxspec.io.options import CubeSettings, refuse_options
from jaxspec.io.run import MODEL, PHOTO_SUFFIX, RECORD, read_camera
from jaxspec.scene import Photo, Scene, check_scene
from jaxspec.spectra import Cube, Grid

_DARKEST_PEAK = 0.1  # Of full scale. In scenes that stay below it, a camera's noise rules.
_WORTH_A_BAR = 12  # Scenes.
_NO_SCENES = PHOTO_SUFFIX, maps.SUFFIX, ".uncertainty.npy"
_REFERENCE = re.compile(r"(white|dark)[-_ ]?ref", re.IGNORECASE)


def find_scenes(
    path: Path, grid: Grid, settings: CubeSettings, assume_grid: bool
) -> tuple[Scene, ...]:
    """List one cube, or those in a folder and up to three levels below it."""
    flagged = flag_files(settings)
    # The flags' files count by their content, however their paths are spelled.
    paths = {"white": settings.white, "dark": settings.dark, "mask": settings.mask_file}
    paths["file_wavelengths"] = settings.wavelengths_file
    flags = vars(settings) | {flag: True for flag in paths if paths[flag]}
    how = flags, settings.inverts_mask, list(map(file_digest, flagged))
    cubes = []

    def open_reader(cube: Path) -> CubeReader:
        usable = settings if has_variables(cube) else settings.updated(variable=None)
        return CubeReader(cube, usable, grid, assume_grid)

    def scene_of(cube: Path, name: str | None = None) -> Scene:
        cubes.append(cube)
        digest, *descriptions = digests_of(cube)
        return Scene(
            name or _name(cube),
            digest,
            lambda: _load(cube, open_reader(cube)),
            reading=fingerprint([how, descriptions]),
            wavelengths=grid,
        )

    published: tuple[Scene, ...] = ()
    if path.is_file():
        scenes = [scene_of(path)]
    elif not (scenes := ntire.find_scenes(path, scene_of)):
        published = cave.find_scenes(path, grid)
        named = _named_cubes(path, flagged)
        scenes = [_with_photo(scene_of(cube, name), cube) for cube, name in named.items()]
    if not scenes:
        if published:
            refuse_options(settings, "CAVE's scenes are read as they are published")
        return published
    require(
        not settings.variable or any(map(has_variables, cubes)),
        f"`variable` does not apply: no file in {path} has named arrays",
    )
    surveys = list(
        map(survey, track(scenes, "Reading the scenes", shown=len(scenes) > _WORTH_A_BAR))
    )
    peak = max(look.peak for look in surveys)
    if 0 < peak < _DARKEST_PEAK and not (published or settings.scale or settings.white):
        unit = open_reader(cubes[0]).scale or 1
        raise InputError(
            f"{path}: its values reach only {peak:.2g} of full scale, so noise would rule any "
            f"result; give `scale` {peak * unit:.3g} to expose for them, or `scale` {unit:g} if "
            "that is meant"
        )
    return published + tuple(
        dataclasses.replace(scene, sketch=look.sketch)
        for scene, look in zip(scenes, surveys, strict=True)
    )


def _named_cubes(folder: Path, excluded: list[Path]) -> dict[Path, str]:
    """Find the cubes that are scenes, and give each a name of its own."""
    others = set(map(Path.resolve, excluded))
    cubes = [cube for cube in _cubes(folder) if source_files(cube)[0].resolve() not in others]
    if references := [cube.name for cube in cubes if _REFERENCE.search(cube.name)]:
        say(f"Left out as references, by their names: {', '.join(references)}")
    names = {cube: _name(cube) for cube in cubes if cube.name not in references}
    if len(set(names.values())) == len(names):
        return names
    return {cube: cube.relative_to(folder).with_suffix("").as_posix() for cube in names}


def _name(cube: Path) -> str:
    return cube.resolve().name if cube.is_dir() else cube.stem


def _cubes(folder: Path, depth: int = DEEPEST) -> list[Path]:
    """List a folder's cubes, less CAVE's, which have their own reader, and what a run wrote."""
    entries = sorted(folder.glob("[!.]*"))
    cubes = [
        file
        for file in filter(Path.is_file, entries)
        if file.name != MODEL
        and not file.name.endswith(_NO_SCENES)
        and envi.header_of(file) in (None, file)
        and is_cube(file)
    ]
    for below in filter(Path.is_dir, entries) if depth else ():
        cubes += _cubes(below, depth - 1)
    if cubes or any(folder.glob(cave.BAND_FILES)) or not holds_bands(folder):
        return cubes
    return [folder]


def _with_photo(scene: Scene, cube: Path) -> Scene:
    """Add the photo that `calibrate pairs` put beside a cube, if this is one of its cubes."""
    run = cube.parent.parent
    if not (
        cube.is_file()
        and (run / RECORD).exists()
        and (photo := cube.with_suffix(PHOTO_SUFFIX)).exists()
    ):
        return scene

    def load() -> np.ndarray:
        with reading(photo):
            return npy.read_array(photo).astype(np.float32)

    taken = Photo(read_camera(run).name, lambda: file_digest(photo), load)
    return dataclasses.replace(scene, photos=(taken,))


def _load(path: Path, reader: CubeReader) -> Cube:
    cube = reader.cube()
    with blame(path):
        peak = cube.values.max() * (reader.scale or 1)
        check_scene(cube, f"give the scenes' peak as `scale` (here {peak:.3g})")
    # Each place on the earth would compile for itself.
    return dataclasses.replace(cube, fwhm=None, georeference=None)
