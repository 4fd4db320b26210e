"""The Columbia CAVE scenes (Yasuma, Mitsunaga, Iso and Nayar): a PNG for each of 31 bands."""

import collections
import dataclasses
import hashlib
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from jaxspec.datasets.download import Source, fetch
from jaxspec.datasets.survey import survey
from jaxspec.errors import require
from jaxspec.evaluation.identity import published_sketches
from jaxspec.io.cubes.bands import CAVE_BAND, stack_images
from jaxspec.io.files import files_below, reading
from jaxspec.io.pictures import File
from jaxspec.io.places import data_folder
from jaxspec.scene import Scene
from jaxspec.spectra import VISIBLE, Cube, Grid

ARCHIVE = Source(
    "cave/complete_ms_data.zip",
    "https://cave.cs.columbia.edu/old/databases/multispectral/zip/complete_ms_data.zip",
    "c22839ae5750e0f88451da40cc574b7c7de48f39fbfe0df44179f252afb91810",
)
BAND_FILES = "*_ms_??.png"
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
    if unpacked := find_scenes(data_folder() / "cave", grid):
        return unpacked
    [path] = fetch("cave", [ARCHIVE], "use `scenes` synthetic, which is built in")
    archive = zipfile.ZipFile(path)
    return _scenes((zipfile.Path(archive, name) for name in archive.namelist()), grid)


def find_scenes(folder: Path, grid: Grid) -> tuple[Scene, ...]:
    """List the scenes in CAVE's layout, from the folder itself to three levels below it."""
    return _scenes(files_below(folder, BAND_FILES), grid)


def _scenes(files: Iterable[File], grid: Grid) -> tuple[Scene, ...]:
    bands: dict[str, dict[int, File]] = collections.defaultdict(dict)
    for file in files:
        if match := CAVE_BAND.fullmatch(file.name):
            bands[match[1]][int(match[2])] = file
    return tuple(_scene(name, bands[name], grid) for name in sorted(bands))


def _scene(name: str, bands: dict[int, File], grid: Grid) -> Scene:
    files = [bands[number] for number in sorted(bands)]
    require(
        sorted(bands) == list(range(1, len(VISIBLE) + 1)),
        f"{files[0].parent}: scene {name} has {len(files)} bands, not bands 01 to {len(VISIBLE)}; "
        "restore them or remove the scene",
    )

    def load(inside: slice = slice(_BORDER, -_BORDER)) -> Cube:
        with reading(str(files[0].parent)):
            stack, _ = stack_images(files)
            codes = np.ascontiguousarray(stack[:, inside, inside].transpose(1, 2, 0))
            values = codes / np.float32(np.iinfo(codes.dtype).max)
            return Cube(values, VISIBLE, "reflectance").resample(grid)

    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    # It is sketched with its border, as a converted copy has that.
    whole = Scene(name, digest, lambda: load(slice(None)), wavelengths=grid)
    sketch = published_sketches().get(digest) or survey(whole).sketch
    return dataclasses.replace(whole, load=load, held_out=name in TEST_SCENES, sketch=sketch)
