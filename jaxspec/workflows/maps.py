"""Tasks' maps from the files of any cubes."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

import imagecodecs
import numpy as np

from jaxspec.datasets import standards
from jaxspec.datasets.library_files import read_library
from jaxspec.datasets.tables import TableReader
from jaxspec.errors import blame, printable, require
from jaxspec.imaging.encoding import srgb_from_linear
from jaxspec.io import run
from jaxspec.io.batch import Guard, plan_jobs
from jaxspec.io.cubes import flag_files, source_files, write
from jaxspec.io.cubes.read import CubeReader
from jaxspec.io.files import atomic
from jaxspec.library import Library
from jaxspec.prose import listed
from jaxspec.settings.cubes import MapSettings
from jaxspec.spectra import Cube, Curves, Grid
from jaxspec.tasks import Classify, Colour, Predict, Readout
from jaxspec.tasks.learned import Learned, as_measured
from jaxspec.workflows.storage import load
from jaxspec.workflows.tasks import as_task

_PICTURE = ".png"


def map_cubes(settings: MapSettings) -> list[Path]:
    """Write each task's map of each cube, as ``task.answers(cube)`` gives it."""
    require(settings.cubes, "name at least one cube, before `task`")
    tables, suffix = TableReader(settings.tables, settings.unit), f".{settings.format or 'tif'}"
    pairs = [(cube, task) for cube in settings.cubes for task in settings.task]
    names = [[Path(f"{cube.resolve().stem}.{_slug(task)}.x")] for cube, task in pairs]
    targets = [
        job.target for job in plan_jobs(names, settings.out, [*write.WRITABLE, _PICTURE], suffix)
    ]
    require(
        not settings.format or targets[0].suffix.lower().startswith(suffix),
        f"`format` {settings.format} does not apply: `out` {settings.out} names another format",
    )
    inputs = [file for cube in settings.cubes for file in source_files(cube)]
    guard = Guard(inputs + flag_files(settings.files), settings.overwrite)
    guard.check(file for target in targets for file in write.files_of(target))

    @functools.cache
    def readout(task: str, grid: Grid) -> Readout:
        return _readout(task, grid, settings.library, tables)

    # Every task is tried on every cube before any map is written.
    readers = {cube: CubeReader(cube, settings.files, None, False) for cube in settings.cubes}
    readouts = [readout(task, readers[cube].wavelengths) for cube, task in pairs]
    tables.finish()
    require(
        not settings.library or any(isinstance(each, Learned) for each in readouts),
        "`library` does not apply: only predict and classify learn from one",
    )
    require(
        targets[0].suffix.lower() != _PICTURE or all(isinstance(each, Colour) for each in readouts),
        "`format` png: only `task` colour is a picture",
    )
    for (cube, _), task, target in zip(pairs, readouts, targets, strict=True):
        reader = readers[cube]
        if target.suffix.lower() == _PICTURE:
            known = _write_picture(reader, target)
        else:
            known = _write_map(reader, task, target, guard)
        masked = "" if known.all() else f"; {np.mean(~known):.1%} of its pixels have no answer"
        classes = [
            f"{number} is {name}" for number, name in enumerate(getattr(task, "classes", ()))
        ]
        key = f"; {listed(classes)}" if classes else ""
        print(printable(f"{target}: {task.name} of {cube}{masked}{key}"), flush=True)
    return targets


def _slug(task: str) -> str:
    """Make a part of a file's name from a task as it was typed."""
    kind, colon, detail = task.partition(":")
    return re.sub(
        r"\W+", "_", f"{kind}_{Path(detail).stem}" if colon else Path(task).resolve().name
    )


def _readout(task: str, grid: Grid, library: tuple[str, ...], tables: TableReader) -> Readout:
    """Find the read-out of a run folder's task, or fit that of a named one on these bands."""
    blank = Library(Curves(np.ones((1, len(grid))), grid, "white"), np.zeros(1, int), "")
    if (Path(task) / run.RECORD).is_file():
        stored = load(task).task
        require(stored and stored.layers, f"`task` {task}: this run has no task with a map")
        return Readout.fit(stored, blank)
    named = as_task(task, grid, tables)
    require(named, f"`task` {task}: has no map; `jaxspec convert` writes a cube")
    assert named
    if not isinstance(named, Predict | Classify):
        return named.fit(blank)
    require(library, f"`task` {task}: give the `library` that has this column")
    spectra = read_library(library, grid, tables)
    return named.fit(spectra).refit(as_measured(spectra), spectra)


def _cubes(reader: CubeReader) -> Iterator[tuple[slice, Cube]]:
    for rows, values, known in reader.strips():
        yield rows, Cube(values, reader.wavelengths, reader.contents.quantity, known)


def _write_map(reader: CubeReader, task: Readout, target: Path, guard: Guard) -> np.ndarray:
    """Write a map with NaN where it has no answer, and return where it has one."""
    known = np.ones(reader.contents.size, bool)
    layout = write.map_layout(
        known, task.layers, getattr(task, "classes", ()), reader.contents.georeference
    )
    with write.replacing(target, guard.check) as staged, write.cube_writer(staged, layout) as put:
        for rows, cube in _cubes(reader):
            answers = np.asarray(task.answers(cube))
            known[rows] = ~np.isnan(answers[..., 0])
            put(rows.start, answers)
    return known


def _write_picture(reader: CubeReader, target: Path) -> np.ndarray:
    """Write true colour as sRGB, in which masked pixels are transparent."""
    with blame(target):
        responses = standards.srgb_responses(reader.wavelengths, reader.contents.quantity)
    picture = np.zeros((*reader.contents.size, 4), np.uint8)
    for rows, cube in _cubes(reader):
        colours = srgb_from_linear(np.asarray(cube.values @ responses.T).clip(0, 1))
        picture[rows] = np.rint(255 * np.dstack([colours, cube.known]))
    with atomic(target) as partial:
        partial.write_bytes(imagecodecs.png_encode(picture))
    return picture[..., 3] > 0
