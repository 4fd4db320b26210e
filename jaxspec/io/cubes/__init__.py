"""Spectral cubes in files: one module reads each family of formats, and `read` interprets them."""

from jaxspec.io.cubes.opening import digests_of, is_cube, open_cube, source_files
from jaxspec.io.cubes.read import read_cube
from jaxspec.io.cubes.write import WRITABLE, cube_writer, write_cube, written_files

__all__ = [
    "WRITABLE",
    "cube_writer",
    "digests_of",
    "is_cube",
    "open_cube",
    "read_cube",
    "source_files",
    "write_cube",
    "written_files",
]
