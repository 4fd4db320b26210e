"""Named curves from a file or a folder, each at its own wavelengths."""

import collections
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxspec.errors import blame, require
from jaxspec.io.curves import units
from jaxspec.io.curves.cells import EXCEL, read_sheets
from jaxspec.io.curves.layout import Column, Table, find_table
from jaxspec.io.files import reading
from jaxspec.settings import Unit
from jaxspec.spectra import Curves, Grid

SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat", ".asc", ".prn", *EXCEL)

_ASIDE = re.compile(
    r"refle[ck]t|absorpt|\b(error|std|stdev|sd|uncertainty|temp\w*|counts|dark|reference)\b", re.I
)
_NOT_PASSED = re.compile(r"refle(ctance|ctivity|ction|xion|ktion)|absorptance", re.I)


@dataclasses.dataclass(frozen=True)
class Curve:
    name: str
    wavelengths: np.ndarray
    """In nm, ascending."""
    values: np.ndarray
    """As fractions from 0 to 1, unless its unit is relative."""
    unit: Unit
    """As the file has it."""
    clipped: int = 0
    """How many samples of noise lay outside that range."""
    heading: str = ""

    def as_measured(self) -> Curves:
        return Curves(self.values[None], tuple(self.wavelengths.tolist()), (self.name,))


def stack(curves: Sequence[Curve], grid: Grid) -> Curves:
    rows = []
    for curve in curves:
        with blame(curve.name):
            rows.append(curve.as_measured().resample(grid).values)
    return Curves(np.concatenate(rows), grid, tuple(curve.name for curve in curves))


def read_curve(path: Path, unit: Unit | None = "relative") -> Curves:
    """A file's one curve. Of a sensor or an illuminant, only the shape matters."""
    found = (read_curves if unit == "relative" else read_filters)(path, unit)
    require(len(found) == 1, f"{path}: holds {len(found)} curves; keep the one that is meant")
    return found[0].as_measured()


def on_grid(curve: Curves, grid: Grid) -> np.ndarray:
    """The values of a single curve, less any noise below zero."""
    return np.asarray(curve.resample(grid).values[0]).clip(0)


def read_filters(path: Path, unit: Unit | None = None) -> list[Curve]:
    """Curves that must be of what is passed."""
    curves = read_curves(path, unit)
    for curve in curves:
        require(
            not _NOT_PASSED.search(curve.heading) or units.names_a_quantity(curve.heading),
            f"{path}: {curve.heading!r} is not what a filter passes; give its transmittance, or "
            "rename the column if this is the light that reaches the sensor",
        )
    return curves


def read_curves(path: Path, unit: Unit | None = None) -> list[Curve]:
    """`unit` is that of the columns which state none. With relative, nothing is clipped."""
    files = [path]
    if path.is_dir():
        found = (file for file in sorted(path.glob("[!.~]*")) if file.suffix.lower() in SUFFIXES)
        files = [file for file in found if not file.stem.lower().startswith(("readme", "licen"))]
        require(files, f"{path}: holds no tables, which end in {', '.join(SUFFIXES)}")
    curves = [curve for file in files for curve in _read_file(file, unit, alone=len(files) == 1)]
    seen, named = collections.Counter[str](), []
    for curve in curves:
        seen[curve.name] += 1
        repeat = f" ({seen[curve.name]})" if seen[curve.name] > 1 else ""
        named.append(dataclasses.replace(curve, name=curve.name + repeat))
    return named


def _read_file(path: Path, unit: Unit | None, alone: bool) -> list[Curve]:
    with reading(path):
        tables = {sheet.name: find_table(sheet) for sheet in read_sheets(path)}
        found = {name: table for name, table in tables.items() if table and table.columns}
        require(found, "holds no table of wavelengths and values, of three rows or more")
        curves = []
        for sheet, table in found.items():
            default = sheet if len(found) > 1 else path.stem
            own = _curves(table, unit, default)
            # In a folder, a file of one curve is known by the file's name.
            if len(own) == 1 and (len(found) > 1 or not alone):
                own = [dataclasses.replace(own[0], name=default)]
            curves += own
        return curves


def _curves(table: Table, unit: Unit | None, default: str) -> list[Curve]:
    columns = _without_asides(table.columns)
    stated = [units.stated(column) for column in columns]
    if open_ones := [column for column, own in zip(columns, stated, strict=True) if not own]:
        in_percent = (c.label for c, own in zip(columns, stated, strict=True) if own == "percent")
        unit = unit or units.infer(open_ones, "\n".join([table.notes, *in_percent]))

    curves, clip = [], unit != "relative"
    for index, (column, own) in enumerate(zip(columns, stated, strict=True), 1):
        name = units.bare_name(column.label) or (
            default if column.label or len(columns) == 1 else f"{default} {index}"
        )
        curves.append(_curve(name, column, own or unit or "fraction", clip))
    # A sheet may give one filter in two units. Density is the one to drop: it is the less direct.
    most_direct = {c.name: c for c in sorted(curves, key=lambda c: c.unit != "od")}
    return [
        curve
        for curve in curves
        if curve.unit == most_direct[curve.name].unit or not _agree(curve, most_direct[curve.name])
    ]


def _without_asides(columns: list[Column]) -> list[Column]:
    """Less the other measurements that stand beside a column which is headed as the curve."""
    headed = {column.label for column in columns if units.names_a_quantity(column.label)}

    def is_aside(label: str) -> bool:
        return bool(_ASIDE.search(label)) or re.sub(r"\bR\b", "T", label) in headed

    return [c for c in columns if not headed or c.label in headed or not is_aside(c.label)]


def _agree(first: Curve, second: Curve) -> bool:
    return np.allclose(
        np.interp(first.wavelengths, second.wavelengths, second.values), first.values, atol=0.02
    )


def _curve(name: str, column: Column, unit: Unit, clip: bool) -> Curve:
    values = units.convert(column, unit)
    wavelengths, which, counts = np.unique(
        column.wavelengths, return_inverse=True, return_counts=True
    )
    # A digitised plot repeats the odd wavelength. Many repeats that disagree are several curves.
    means = np.bincount(which, values) / counts
    require(
        np.mean(np.abs(values - means[which]) > 0.03 * np.abs(values).max()) < 0.25,
        f"{name} has several values at each wavelength; give each curve its own column",
    )
    if not clip:
        return Curve(name, wavelengths, means, unit, heading=column.label)
    shown: Unit = "percent" if column.percent_cells else unit
    clipped = int(np.sum((means < 0) | (means > 1)))
    return Curve(name, wavelengths, means.clip(0, 1), shown, clipped, column.label)
