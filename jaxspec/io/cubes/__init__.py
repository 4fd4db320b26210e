"""Spectral cubes in files: one module reads each family of formats, and `read` interprets them."""

from jaxspec.io.cubes.opening import digests_of, flag_files, source_files
from jaxspec.io.cubes.read import read_cube
from jaxspec.io.cubes.write import write_cube

__all__ = ["digests_of", "flag_files", "read_cube", "source_files", "write_cube"]
