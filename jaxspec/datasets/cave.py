"""The Columbia CAVE scenes (Yasuma, Mitsunaga, Iso and Nayar): a PNG for each of 31 bands."""

import collections
import functools
import hashlib
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from jaxspec.datasets.download import Source, fetch
from jaxspec.datasets.survey import survey
from jaxspec.errors import require
from jaxspec.evaluation.identity import published_sketches
from jaxspec.io.cubes.bands import CAVE_BAND, File, stack_images
from jaxspec.io.files import reading
from jaxspec.io.places import data_folder
from jaxspec.scene import Scene
from jaxspec.spectra import VISIBLE, Cube, Grid

ARCHIVE = Source(
    "cave/complete_ms_data.zip",
    "https://cave.cs.columbia.edu/old/databases/multispectral/zip/complete_ms_data.zip",
    "c22839ae5750e0f88451da40cc574b7c7de48f39fbfe0df44179f252afb91810",
)
PUBLISHED_COUNT = 32
TEST_SCENES = (
    "chart_and_stuffed_toy",
    "clay",
    "egyptian_statue",
    "fake_and_real_food",
    "fake_and_real_sushi",
    "feathers",
    "flowers",
    "glass_tiles",
    "jelly_beans",
    "oil_painting",
    "superballs",
    "thread_spools",
)

_BORDER = 4  # The first four columns are junk.


def cave_scenes(grid: Grid) -> tuple[Scene, ...]:
    """List the scenes in the data folder, or else those of the archive, read in place."""
    if found := find_scenes(data_folder() / "cave", grid):
        return found
    [path] = fetch("cave", [ARCHIVE], "use `scenes` synthetic, which is built in")
    archive = zipfile.ZipFile(path)
    return _scenes((zipfile.Path(archive, name) for name in archive.namelist()), grid)


def find_scenes(folder: Path, grid: Grid) -> tuple[Scene, ...]:
    """List the scenes in CAVE's layout, from the folder itself to three levels below it."""
    patterns = ("*/" * depth + "*_ms_??.png" for depth in range(4))
    return _scenes((file for pattern in patterns for file in folder.glob(pattern)), grid)


def is_scene(folder: Path) -> bool:
    """Check whether a folder holds band images that are named as CAVE's are."""
    return any(folder.glob("*_ms_??.png"))


def _scenes(files: Iterable[File], grid: Grid) -> tuple[Scene, ...]:
    bands: dict[str, dict[int, File]] = collections.defaultdict(dict)
    for file in files:
        if match := CAVE_BAND.fullmatch(file.name):
            bands[match[1]][int(match[2])] = file
    scenes = []
    for name, found in sorted(bands.items()):
        expected = range(1, len(VISIBLE) + 1)
        require(
            set(found) == set(expected),
            f"{next(iter(found.values())).parent}: scene {name} has {len(found)} bands, not "
            f"bands 01 to {len(VISIBLE)}; restore them or remove the scene",
        )
        ordered = [found[band] for band in expected]
        digest = hashlib.sha256(b"".join(file.read_bytes() for file in ordered)).hexdigest()
        whole = Scene(name, digest, functools.partial(_load, ordered, grid, 0))
        # It is sketched with its border, as a converted copy has that.
        sketch = published_sketches().get(digest) or survey([whole], grid)[0][0].sketch
        load = functools.partial(_load, ordered, grid, _BORDER)
        held_out = name in TEST_SCENES
        scenes.append(Scene(name, digest, load, (), held_out, sketch=sketch, wavelengths=grid))
    return tuple(scenes)


def _load(files: list[File], grid: Grid, border: int) -> Cube:
    with reading(str(files[0].parent)):
        inside = slice(border, -border or None)
        codes = np.ascontiguousarray(stack_images(files)[:, inside, inside].transpose(1, 2, 0))
        values = codes / np.float32(np.iinfo(codes.dtype).max)
        return Cube(values, VISIBLE, "reflectance").resample(grid)
