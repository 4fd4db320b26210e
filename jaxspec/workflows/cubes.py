"""From one cube's file to another format, or to a page for looking at it."""

import math
from pathlib import Path

import numpy as np

from jaxspec.console import progress, say
from jaxspec.errors import require
from jaxspec.io import maps, npy
from jaxspec.io.batch import Guard
from jaxspec.io.cubes import flag_files, source_files, write
from jaxspec.io.cubes.read import CubeReader
from jaxspec.io.files import write_text
from jaxspec.settings.common import parse_wavelengths
from jaxspec.settings.cubes import ConvertSettings, OneCube, ViewSettings

_WORTH_A_BAR = 2**28  # Values.


def convert_cube(settings: ConvertSettings) -> write.Layout:
    """Write a cube in another format, a strip at a time, and return its mask and its bands."""
    write.check_suffix(settings.out)
    reader, guard = _open(settings.cube, settings, write.files_of(settings.out))
    contents = reader.contents
    mask = np.ones(contents.size, bool)
    layout = write.Layout(
        mask, reader.wavelengths, contents.quantity, reader.fwhm, contents.georeference
    )
    is_large = math.prod(contents.array.shape) > _WORTH_A_BAR
    with (
        write.replacing(settings.out, guard.check) as staged,
        write.cube_writer(staged, layout) as put,
        progress(staged.name, len(mask), shown=is_large) as bar,
    ):
        for rows, strip, known in _aligned(reader) if settings.align else reader.strips():
            mask[rows] = known
            put(rows.start, strip)
            bar.advance(len(strip))
    return layout


def _aligned(reader: CubeReader) -> list[tuple[slice, np.ndarray, np.ndarray]]:
    cube = reader.aligned()
    return [(slice(0, len(cube.values)), np.asarray(cube.values), cube.known)]


def view_cube(settings: ViewSettings) -> Path:
    """Write the page of a cube, or of the cube that a task's map is of, and return its path."""
    from jaxspec.report.viewer import render_viewer  # Converting needs no matplotlib.

    cube = settings.cube
    if cube.stem.endswith(".task") and (legend := maps.read_legend(cube.with_suffix(".npy"))):
        cube = cube.with_name(Path(legend.cube).name)
    out = settings.out or Path(f"{cube.resolve().stem}.html")
    require(out.suffix.lower() in (".html", ".htm"), f"`out` {out}: name an .html file")
    reader, _ = _open(cube, settings, [out])
    write_text(out, render_viewer(cube.resolve().name, reader, maps.read_map(cube)))
    return out


def _open(cube: Path, settings: OneCube, outputs: list[Path]) -> tuple[CubeReader, Guard]:
    """Open a cube, once it is sure that writing the `outputs` loses nothing."""
    grid = parse_wavelengths(settings.wavelengths) if settings.wavelengths else None
    named = flag_files(settings.files, settings.target.flat + settings.target.white_dark)
    guard = Guard(source_files(cube) + named, settings.overwrite)
    guard.check(outputs)
    reader = CubeReader(
        cube, settings.files, grid, bool(grid), settings.target, settings.black_level
    )
    stated = grid or settings.files.file_wavelengths or npy.notes_beside(cube).exists()
    if npy.is_named(cube) and not stated:
        say(f"{cube} has no wavelengths, so 400:700:10 is taken; --wavelengths sets others.")
    return reader, guard
