"""What the commands that read one cube and write it elsewhere share."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import tyro

from jaxspec.cli.outputs import Guard
from jaxspec.settings import CubeFlags, parse_wavelengths

if TYPE_CHECKING:
    import jaxspec.spectra
else:
    import jaxspec


@dataclasses.dataclass(frozen=True)
class OneCube:
    cube: tyro.conf.Positional[Path]
    """ENVI, MATLAB, HDF5, TIFF, .npy, .npz, or a folder of band images."""
    _: dataclasses.KW_ONLY
    files: CubeFlags
    wavelengths: str | None = None
    """Resample to FIRST:LAST:STEP in nm. A file that has that many bands and states no wavelengths
    is taken to be on these."""
    overwrite: bool = False
    """Replace the result if it exists. Inputs are never replaced."""

    def read(self, outputs: Iterable[Path], any_scale: bool = False) -> "jaxspec.spectra.Cube":
        """Once it is sure that writing `outputs` loses nothing."""
        grid = parse_wavelengths(self.wavelengths) if self.wavelengths else None
        from jaxspec.console import say
        from jaxspec.io.cubes import read_cube, source_files

        cubes = [self.cube, *map(Path, filter(None, (self.files.white, self.files.dark)))]
        Guard((file for cube in cubes for file in source_files(cube)), self.overwrite).check(
            outputs
        )
        cube = read_cube(self.cube, self.files, grid, assume_grid=bool(grid), any_scale=any_scale)
        if self.cube.suffix.lower() == ".npy" and not (grid or self.files.file_wavelengths):
            say(
                "A .npy file has no wavelengths, so 400:700:10 is taken; --wavelengths sets others."
            )
        return cube
