"""Frames, images and cubes as float .npy files, with 1.0 as full scale."""

from pathlib import Path

import numpy as np

from jaxspec.arrays import AnyArray
from jaxspec.errors import InputError, require
from jaxspec.io.files import atomic
from jaxspec.spectra import Cube, Grid, describe

MAX_VALUES = 2**30
"""The largest array that is read or made: 34 megapixels at 31 bands."""

_OUTLIER = 16.0  # Highlights and noise may pass full scale, but counts and no-data marks pass this.


def read_array(path: Path) -> np.ndarray:
    require(path.is_file(), f"{path}: not a file")
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: not a whole .npy file; save it with numpy.save") from error
    require(
        mapped.dtype.kind == "f",
        f"{path}: holds {mapped.dtype}, whose full scale is unknown; save floats from 0 to 1",
    )
    require(
        0 < mapped.size <= MAX_VALUES,
        f"{path}: has {mapped.size:,} values; the limits are 1 and {MAX_VALUES:,}",
    )
    low, high = float(mapped.min()), float(mapped.max())
    require(np.isfinite([low, high]).all(), f"{path}: holds NaN or infinity; replace those values")
    require(
        max(-low, high) <= _OUTLIER,
        f"{path}: values run from {low:g} to {high:g} but full scale is 1.0; divide by the white "
        "level, and replace any no-data values",
    )
    return np.array(mapped, np.float32, order="C")


def read_cube(path: Path, grid: Grid) -> Cube:
    """A .npy file has no wavelengths, so it must be on `grid` already."""
    values = read_array(path)
    require(
        values.ndim == 3 and values.shape[2] == len(grid),
        f"{path}: has shape {values.shape}, but a cube of {describe(grid)} is (height, width, "
        f"{len(grid)}); put the bands last, or make the run with the cube's --wavelengths",
    )
    return Cube(values, grid)


def write_array(path: Path, values: AnyArray) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        np.save(file, np.asarray(values, np.float32))
