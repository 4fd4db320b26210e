"""What a file of cubes, curves or frames holds."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.datasets.regions import measure_regions
from jaxspec.datasets.tables import TableReader, covering, resampled
from jaxspec.errors import require
from jaxspec.io import envi, npy, pictures, raw
from jaxspec.io.cubes.bands import holds_bands
from jaxspec.io.cubes.contents import Window
from jaxspec.io.cubes.opening import is_cube, open_cube
from jaxspec.io.cubes.read import CubeReader
from jaxspec.io.curves import SUFFIXES as TABLE_SUFFIXES
from jaxspec.io.files import reading
from jaxspec.io.options import CubeSettings, TableSettings, Unit, refuse_options
from jaxspec.io.prices import parse_price
from jaxspec.prose import listed
from jaxspec.spectra import Grid

type Findings = dict[str, Any]
"""What `inspect --json` prints. Its `kind` is cube, curves or frame."""


def inspect(
    path: Path,
    files: CubeSettings,
    tables: TableSettings,
    unit: Unit | None,
    grid: Grid | None,
    regions: Sequence[int] = (),
) -> Findings:
    """Describe a file as the other commands would read it."""
    require(path.exists(), f"{path}: no such file")
    kind = _kind(path)
    reason = f"{path} holds {kind if kind == 'curves' else f'a {kind}'}"
    if kind != "cube":
        refuse_options(files, reason)
        require(not regions, f"`region` does not apply: {reason}")
    if kind == "curves":
        return _curves(path, TableReader(tables, unit), grid)
    refuse_options(tables, reason)
    require(not unit, f"`unit` does not apply: {reason}")
    if kind == "cube":
        reader = regions and CubeReader(path, files, grid, bool(grid))
        return _cube(path, files, grid) | (measure_regions(reader, regions) if reader else {})
    require(not grid, f"`wavelengths` does not apply: {reason}")
    with reading(path):
        return _frame(path)


def _kind(path: Path) -> str:
    if path.is_dir():
        has_tables = pictures.files_in(path, TABLE_SUFFIXES)
        return "curves" if has_tables and not holds_bands(path) else "cube"
    with reading(path):
        if raw.is_named(path) or (npy.is_named(path) and len(npy.open_array(path).shape) == 2):
            return "frame"
        if header := envi.find_header(path):
            return "curves" if header.is_library else "cube"
    if is_cube(path):
        return "cube"
    suffix = path.suffix.lower()
    require(
        suffix not in (".raw", ".img", ".bil", ".bip", ".bsq", ".sli"),
        f"{path}: its ENVI header, {path.stem}.hdr, is missing",
    )
    return "frame" if suffix in pictures.SUFFIXES else "curves"


def _statistics(strips: Iterable[np.ndarray]) -> Findings:
    """Count zeros and values that are not finite, and find the range of the finite ones."""
    ends, zeros, nans = [], 0, 0
    for strip in strips:
        is_finite = np.isfinite(strip)
        finite = strip if is_finite.all() else strip[is_finite]
        zeros += strip.size - int(np.count_nonzero(strip))
        nans += strip.size - finite.size
        if finite.size:
            ends += [float(finite.min()), float(finite.max())]
    extent = [min(ends), max(ends)] if ends else None
    return {"dtype": strip.dtype.name, "range": extent, "zeros": zeros, "nans": nans}


def _cube(path: Path, files: CubeSettings, grid: Grid | None) -> Findings:
    contents = open_cube(path, files, grid)
    masked: list[int] = []

    def counting_the_masked(window: Window) -> np.ndarray:
        strip, unknown = contents.array[window], ~contents.mask[window]
        if contents.no_data or contents.valid_range:
            unknown |= contents.missing(strip)[..., live].any(axis=2)
        masked.append(int(unknown.sum()))
        return strip

    with reading(path):
        live = contents.live_bands()
        statistics = _statistics(map(counting_the_masked, contents.windows()))
        scale = files.scale or contents.full_scale()
    if files.white or files.dark:
        strips = CubeReader(path, files, grid, bool(grid)).strips(any_scale=True)
        corrected = _statistics(values[mask] for _, values, mask in strips)
        statistics["corrected_range"] = corrected["range"]
    return {
        "kind": "cube",
        "format": contents.format,
        "shape": contents.array.shape,
        "axes": contents.axes,
        "wavelengths": None if contents.wavelengths is None else sorted(contents.wavelengths),
        "scale": scale,
        "gains": contents.has_gains,
        "quantity": contents.quantity,
        "masked": sum(masked),
        "bad_bands": int(np.sum(~live)),
        **statistics,
    }


def _frame(path: Path) -> Findings:
    if raw.is_named(path):
        values, stated = raw.describe(path)
    elif npy.is_named(path):
        values, stated = npy.read_array(path), {}
    else:
        picture = pictures.read_picture(path)
        values = picture.values[..., 0] if picture.values.shape[2] == 1 else picture.upright()
        encoding = "ICC profile" if picture.space.profile else picture.space.transfer
        stated = {"alpha": picture.alpha, "encoding": encoding}
    return {"kind": "frame", "shape": values.shape, **stated, **_statistics([values])}


def _curves(path: Path, tables: TableReader, grid: Grid | None) -> Findings:
    """Describe a file's curves on shared wavelengths. Each is None beyond its own range."""
    curves, left_out = tables.curves(path), tables.left_out
    tables.check_flags()
    if grid:
        curves, short = covering(curves, grid)
        reasons = [f"{name} ({reason})" for name, reason in short.items()]
        require(curves, f"{path}: no curve covers these `wavelengths`: {listed(reasons, 3)}")
        left_out += reasons
        rows = [resampled(curve, grid) for curve in curves]
    else:
        grid = np.unique(np.concatenate([curve.wavelengths for curve in curves])).tolist()
        rows = [
            np.interp(grid, curve.wavelengths, curve.values, np.nan, np.nan) for curve in curves
        ]
    return {
        "kind": "curves",
        "names": [curve.name for curve in curves],
        "wavelengths": grid,
        "values": np.ma.masked_invalid(rows).tolist(),
        "units": [curve.unit for curve in curves],
        "clipped": [curve.clipped for curve in curves],
        "prices": [parse_price(curve.price) for curve in curves],
        "left_out": left_out,
    }
