"""The flags of the commands that read cubes and write them, or their maps, elsewhere."""

import dataclasses
from pathlib import Path
from typing import Literal

import tyro

from jaxspec.io.options import CubeSettings, TableSettings, Unit, WhiteSettings
from jaxspec.settings.common import CubeFlags, TableFlags, WhiteFlags


@dataclasses.dataclass(frozen=True)
class OneCube:
    """The flags of a command that reads one cube."""

    cube: tyro.conf.Positional[Path]
    """ENVI, MATLAB, HDF5, netCDF-4, TIFF, .npy, .npz, or a folder of band images."""
    _: dataclasses.KW_ONLY
    files: CubeFlags = CubeSettings()
    target: WhiteFlags = WhiteSettings()
    black_level: float | None = None
    """The stored value for no light, if there is no --dark and the files do not state it."""
    wavelengths: str | None = None
    """Resample to FIRST:LAST:STEP in nm. A file that has that many bands and states no wavelengths
    is taken to be on these."""
    overwrite: bool = False
    """Replace the result if it exists. Inputs are never replaced."""


@dataclasses.dataclass(frozen=True)
class ConvertSettings(OneCube):
    """Write a cube in another format, as float32 with 1.0 as full scale."""

    out: tyro.conf.Positional[Path]
    """A file that ends in .hdr (ENVI), .mat, .h5, .tif or .npy."""
    align: bool = False
    """Align the bands to the first, if they come from cameras side by side or have moved."""


@dataclasses.dataclass(frozen=True)
class ViewSettings(OneCube):
    """Write one offline page: true colour, a band slider, spectra, and any task's map."""

    out: Path | None = None
    """The .html file; unless given, named after the cube and in the current folder."""


@dataclasses.dataclass(frozen=True)
class MapSettings:
    """Read tasks' maps from any cubes. They keep the cubes' masks and their place on the earth."""

    cubes: tyro.conf.Positional[tuple[Path, ...]]
    """In any form that `jaxspec inspect` reads."""
    task: tuple[str, ...]
    """colour, ndvi, index:NM,NM, unmix:FILE, predict:COLUMN or classify:COLUMN; or a run folder,
    for its own task."""
    out: Path = Path("maps")
    """A folder, in which each map is CUBE.TASK; or for one map a file."""
    format: Literal["tif", "hdr", "npy", "mat", "h5", "png"] | None = None
    """The format of the maps that go into a folder; tif unless given. png is colour's picture."""
    library: tuple[str, ...] = ()
    """Tables of spectra with the column to predict or classify, or angers or usgs."""
    files: CubeFlags = CubeSettings()
    tables: TableFlags = TableSettings()
    unit: Unit | None = None
    """The unit of the curves in tables, if they leave it open."""
    overwrite: bool = False
    """Replace results that exist. Inputs are never replaced."""
