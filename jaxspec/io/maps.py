"""A task's map, which lies beside its cube as NAME.task.npy, with NAME.task.json to describe it."""

import dataclasses
import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from jaxspec.arrays import AnyArray
from jaxspec.io.files import reading, write_json
from jaxspec.io.npy import strip_writer

SUFFIX = ".task.npy"


@dataclasses.dataclass(frozen=True)
class Legend:
    """What a map holds.

    Attributes:
        task: Its name.
        cube: The name of the file that it was read from.
        layers: What each layer holds.
        classes: If its values are indices of classes, their names.
    """

    task: str
    cube: str
    layers: tuple[str, ...]
    classes: tuple[str, ...] = ()


def map_files(cube: Path) -> tuple[Path, Path]:
    """Name the map of a cube's file, and its legend."""
    return cube.with_suffix(SUFFIX), cube.with_suffix(".task.json")


def map_writer(
    cube: Path, legend: Legend, size: tuple[int, ...]
) -> AbstractContextManager[Callable[[AnyArray], object]]:
    """Open the map beside a cube that is being written, to add rows (width, layers) to it."""
    path, described = map_files(cube)
    write_json(described, dataclasses.asdict(legend))
    return strip_writer(path, (*size, len(legend.layers)))


def read_legend(path: Path) -> Legend | None:
    """Read the legend beside a cube or its map, if there is one."""
    cube = path.with_name(path.name.replace(SUFFIX, ".npy"))
    values, described = map_files(cube)
    if not (values.is_file() and described.is_file()):
        return None
    with reading(described):
        content = json.loads(described.read_bytes())
        return Legend(**content | {key: tuple(content[key]) for key in ("layers", "classes")})


def read_map(cube: Path) -> tuple[Legend, np.ndarray] | None:
    """Open the map that was read from this very cube, if there is one."""
    legend = read_legend(cube) if cube.is_file() else None
    if not legend or legend.cube != cube.name:
        return None
    with reading(path := map_files(cube)[0]):
        return legend, np.load(path, mmap_mode="r")
