"""What a file of cubes, curves or frames holds."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.datasets.tables import TableReader, covering, resampled
from jaxspec.errors import require
from jaxspec.io import curves, envi, npy, pictures, raw
from jaxspec.io.cubes import bands, is_cube, open_cube, open_reader
from jaxspec.io.files import reading
from jaxspec.io.options import CubeSettings, TableSettings, Unit, refuse_options
from jaxspec.io.prices import parse_price
from jaxspec.prose import listed
from jaxspec.spectra import Grid

type Findings = dict[str, Any]


def inspect(
    path: Path, files: CubeSettings, tables: TableSettings, unit: Unit | None, grid: Grid | None
) -> Findings:
    """Return plain values, of which `kind` is cube, curves or frame."""
    require(path.exists(), f"{path}: no such file")
    kind = _kind(path)
    reason = f"{path} holds {'curves' if kind == 'curves' else f'a {kind}'}"
    if kind != "cube":
        refuse_options(files, reason)
    if kind == "curves":
        return _curves(path, TableReader(tables, unit), grid)
    refuse_options(tables, reason)
    require(not unit, f"`unit` does not apply: {reason}")
    if kind == "cube":
        return _cube(path, files, grid)
    require(not grid, f"`wavelengths` does not apply: {reason}")
    with reading(path):
        return _frame(path)


def _kind(path: Path) -> str:
    suffix = path.suffix.lower()
    if path.is_dir():
        tables = any(file.suffix.lower() in curves.SUFFIXES for file in path.iterdir())
        return "curves" if tables and not bands.holds_bands(path) else "cube"
    with reading(path):
        if suffix in raw.SUFFIXES or (suffix == ".npy" and len(npy.open_array(path).shape) == 2):
            return "frame"
        if header := envi.header_of(path):
            return "curves" if envi.read_header(header).is_library else "cube"
    if is_cube(path):
        return "cube"
    require(
        suffix not in (".raw", ".img", ".bil", ".bip", ".bsq", ".sli"),
        f"{path}: its ENVI header, {path.stem}.hdr, is missing",
    )
    return "frame" if suffix in pictures.SUFFIXES else "curves"


def _statistics(strips: Iterable[np.ndarray]) -> Findings:
    """Count zeros and values that are not finite, and find the range of the finite ones."""
    extremes, zeros, nans = list[float](), 0, 0
    for strip in strips:
        ends = [strip.min(), strip.max()] if strip.size else []
        zeros += strip.size - int(np.count_nonzero(strip))
        if not np.isfinite(ends).all():
            finite = strip[np.isfinite(strip)]
            nans += strip.size - finite.size
            ends = [finite.min(), finite.max()] if finite.size else []
        extremes += map(float, ends)
    found = [min(extremes), max(extremes)] if extremes else None
    return {"dtype": strip.dtype.name, "range": found, "zeros": zeros, "nans": nans}


def _cube(path: Path, files: CubeSettings, grid: Grid | None) -> Findings:
    contents, masked = open_cube(path, files, grid), []
    with reading(path):
        live = contents.live_bands()

        def stored(window: tuple[slice, slice]) -> np.ndarray:
            strip = contents.stored(window)
            unknown = (
                np.zeros(strip.shape[:2], bool) if contents.mask is None else ~contents.mask[window]
            )
            if contents.no_data or contents.valid_range:
                unknown |= contents.missing(strip)[..., live].any(axis=2)
            masked.append(int(unknown.sum()))
            return strip

        statistics = _statistics(map(stored, contents.windows()))
        scale = files.scale or contents.full_scale()
    if files.white or files.dark:
        strips = open_reader(path, files, grid, bool(grid)).strips(any_scale=True)
        statistics["corrected_range"] = _statistics(np.asarray(s.values[s.mask]) for s in strips)[
            "range"
        ]
    wavelengths = contents.wavelengths
    return {
        "kind": "cube",
        "format": contents.format,
        "shape": list(contents.array.shape),
        "axes": contents.axes,
        "wavelengths": None if wavelengths is None else np.sort(wavelengths).tolist(),
        "scale": scale,
        "gains": bool(np.any(contents.gains != 1)),
        "quantity": contents.quantity,
        "masked": sum(masked),
        "bad_bands": int(np.sum(~live)),
        **statistics,
    }


def _frame(path: Path) -> Findings:
    stated: Findings = {}
    if path.suffix.lower() in raw.SUFFIXES:
        values, stated = raw.describe(path)
    elif path.suffix.lower() == ".npy":
        values = npy.read_array(path)
    else:
        picture = pictures.decode(path.read_bytes())
        values = (
            picture.values[..., 0] if picture.values.shape[2] == 1 else picture.upright().values
        )
        stated = {
            "alpha": picture.alpha,
            "encoding": "ICC profile" if picture.profile else picture.transfer,
        }
    return {"kind": "frame", "shape": list(values.shape), **stated, **_statistics([values])}


def _curves(path: Path, tables: TableReader, grid: Grid | None) -> Findings:
    """Describe a file's curves on shared wavelengths. Each is None beyond its own range."""
    found, left_out = tables.curves(path), tables.left_out
    tables.check_flags()
    if grid:
        found, short = covering(found, grid)
        reasons = [f"{name} ({reason})" for name, reason in short.items()]
        require(found, f"{path}: no curve covers these `wavelengths`: {listed(reasons, 3)}")
        wavelengths, rows, left_out = (
            np.array(grid),
            [resampled(c, grid) for c in found],
            left_out + reasons,
        )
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
        "prices": [parse_price(curve.price) for curve in found],
        "left_out": left_out,
    }
