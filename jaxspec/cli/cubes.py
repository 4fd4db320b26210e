"""What the commands that read one cube and write it elsewhere share."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import tyro

from jaxspec.cli.outputs import Guard
from jaxspec.settings import CubeFlags, parse_wavelengths

if TYPE_CHECKING:
    from jaxspec.io.cubes.read import CubeReader


@dataclasses.dataclass(frozen=True)
class OneCube:
    """The flags of a command that reads one cube."""

    cube: tyro.conf.Positional[Path]
    """ENVI, MATLAB, HDF5, netCDF-4, TIFF, .npy, .npz, or a folder of band images."""
    _: dataclasses.KW_ONLY
    files: CubeFlags
    wavelengths: str | None = None
    """Resample to FIRST:LAST:STEP in nm. A file that has that many bands and states no wavelengths
    is taken to be on these."""
    overwrite: bool = False
    """Replace the result if it exists. Inputs are never replaced."""

    def guard(self) -> Guard:
        """Make what keeps the command from losing a file."""
        from jaxspec.io.cubes import flag_files, source_files

        return Guard([*source_files(self.cube), *flag_files(self.files)], self.overwrite)

    def open(self, outputs: Iterable[Path]) -> "CubeReader":
        """Open the cube, once it is sure that writing `outputs` loses nothing."""
        grid = parse_wavelengths(self.wavelengths) if self.wavelengths else None
        from jaxspec.console import say
        from jaxspec.io import npy
        from jaxspec.io.cubes.read import CubeReader

        self.guard().check(outputs)
        reader = CubeReader(self.cube, self.files, grid, assume_grid=bool(grid))
        stated = grid or self.files.file_wavelengths or npy.notes_beside(self.cube).exists()
        if npy.is_named(self.cube) and not stated:
            say(
                f"{self.cube} has no wavelengths, so 400:700:10 is taken; --wavelengths sets "
                "others."
            )
        return reader
