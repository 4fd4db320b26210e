"""Spectral cubes in files: one module reads each family of formats, and `read` interprets them."""

from jaxspec.io.cubes.opening import digests_of, flag_files, is_cube, open_cube, source_files
from jaxspec.io.cubes.read import CubeReader, open_reader, read_cube
from jaxspec.io.cubes.write import WRITABLE, write_cube, written_files

__all__ = [
    "WRITABLE",
    "CubeReader",
    "digests_of",
    "flag_files",
    "is_cube",
    "open_cube",
    "open_reader",
    "read_cube",
    "source_files",
    "write_cube",
    "written_files",
]
