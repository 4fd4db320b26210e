"""What a file of cubes, curves or frames holds."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.errors import blame, require
from jaxspec.io import curves, npy, pictures, raw
from jaxspec.io.cubes import is_cube, open_cube, stacks
from jaxspec.io.files import reading
from jaxspec.io.limits import STRIP_VALUES
from jaxspec.settings import CubeSettings, Unit
from jaxspec.spectra import Grid


def inspect(
    path: Path, files: CubeSettings, unit: Unit | None, grid: Grid | None
) -> dict[str, Any]:
    """Plain values, of which `kind` is cube, curves or frame."""
    require(path.exists(), f"{path}: no such file")
    suffix = path.suffix.lower()
    if path.is_dir():
        tables = any(file.suffix.lower() in curves.SUFFIXES for file in path.iterdir())
        return (
            _curves(path, unit, grid)
            if tables and not stacks.holds_bands(path)
            else _cube(path, files, grid)
        )
    with reading(path):
        if suffix == ".npy" and (array := npy.map_array(path)).ndim == 2:
            return {"kind": "frame", "shape": list(array.shape), **_statistics(array)}
        if suffix in raw.SUFFIXES:
            values, stated = raw.describe(path)
            return {"kind": "frame", "shape": list(values.shape), **stated, **_statistics(values)}
    if is_cube(path):
        return _cube(path, files, grid)
    if suffix in pictures.SUFFIXES:
        return _picture(path)
    require(
        suffix not in (".raw", ".img", ".bil", ".bip", ".bsq"),
        f"{path}: its ENVI header, {path.stem}.hdr, is missing",
    )
    return _curves(path, unit, grid)


def _statistics(array: np.ndarray) -> dict[str, Any]:
    """Of the values as stored. The range leaves out those that are not finite."""
    extremes, zeros, nans = [], 0, 0
    step = max(STRIP_VALUES // array[0].size, 1)
    for strip in (np.asarray(array[top : top + step]) for top in range(0, len(array), step)):
        finite = strip[np.isfinite(strip)]
        extremes += [float(finite.min()), float(finite.max())] if finite.size else []
        zeros, nans = zeros + int(np.sum(finite == 0)), nans + strip.size - finite.size
    found = [min(extremes), max(extremes)] if extremes else None
    return {"dtype": array.dtype.name, "range": found, "zeros": zeros, "nans": nans}


def _cube(path: Path, files: CubeSettings, grid: Grid | None) -> dict[str, Any]:
    contents = open_cube(path, files, grid)
    return {
        "kind": "cube",
        "format": contents.format,
        "shape": list(contents.array.shape),
        "axes": contents.axes,
        "wavelengths": None
        if contents.wavelengths is None
        else np.sort(contents.wavelengths).tolist(),
        "scale": files.scale or contents.scale,
        "quantity": contents.quantity,
        "masked": 0 if contents.mask is None else int(np.sum(~contents.mask)),
        "bad_bands": 0 if contents.good_bands is None else int(np.sum(~contents.good_bands)),
        **_statistics(contents.array),
    }


def _picture(path: Path) -> dict[str, Any]:
    with reading(path):
        picture = pictures.decode(path.read_bytes())
    grey = picture.values.shape[2] == 1
    values = picture.values[..., 0] if grey else picture.upright().values
    return {
        "kind": "frame",
        "shape": list(values.shape),
        "alpha": picture.alpha,
        "encoding": "ICC profile" if picture.profile else picture.transfer,
        **_statistics(values),
    }


def _curves(path: Path, unit: Unit | None, grid: Grid | None) -> dict[str, Any]:
    """Curves with different samples are interpolated, and are None beyond their own range."""
    found = curves.read_curves(path, unit)
    if grid:
        with blame(path):
            wavelengths, rows = np.array(grid), list(curves.stack(found, grid).values)
    else:
        wavelengths = np.unique(np.concatenate([curve.wavelengths for curve in found]))
        rows = [np.interp(wavelengths, c.wavelengths, c.values, np.nan, np.nan) for c in found]
    return {
        "kind": "curves",
        "names": [curve.name for curve in found],
        "wavelengths": wavelengths.tolist(),
        "values": [np.where(np.isnan(row), np.array(None), row).tolist() for row in rows],
        "units": [curve.unit for curve in found],
        "clipped": [curve.clipped for curve in found],
    }
