"""The flags of the commands that read one cube and write it elsewhere."""

import dataclasses
from pathlib import Path

import tyro

from jaxspec.io.options import CubeSettings, WhiteSettings
from jaxspec.settings.common import CubeFlags, WhiteFlags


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


@dataclasses.dataclass(frozen=True)
class ViewSettings(OneCube):
    """Write one offline page: true colour, a band slider, spectra, and any task's map."""

    out: Path | None = None
    """The .html file; unless given, named after the cube and in the current folder."""
