"""Reading all the tables of one command, under one set of flags."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxspec.console import say_once
from jaxspec.errors import InputError, blame, require
from jaxspec.imaging.exposure import responsivity
from jaxspec.io.curves import Curve, Table, read_table, units
from jaxspec.io.curves.headings import NOT_PASSED, PASSED, PER_PHOTON, PER_WATT
from jaxspec.io.files import file_label
from jaxspec.io.options import TableSettings, Unit
from jaxspec.io.prices import read_prices
from jaxspec.prose import counted, listed
from jaxspec.spectra import MOST_FRACTION, Curves, Grid, as_grid, check_gaps, resampling_matrix

type Parted = tuple[list[Curve], dict[str, str]]
"""The curves that can be used, and by name the reason against each of the rest."""


class TableReader:
    """It reads each table once, and keeps what there is to say of them until `finish`."""

    def __init__(self, only: TableSettings = TableSettings(), unit: Unit | None = None) -> None:
        self.only, self.unit = only, unit
        self._tables: dict[tuple[Path, Unit | None], Table] = {}
        self._matched: set[str] = set()
        self._unit_applies = False

    def curves(self, path: str | Path, unit: Unit | None = None) -> list[Curve]:
        """Read every curve, in this `unit` or else the command's."""
        if (key := (Path(path), unit or self.unit)) not in self._tables:
            self._tables[key] = read_table(*key, self.only)
            self._matched |= self._tables[key].names
        return self._tables[key].curves

    def fractions(self, given: Curves, argument: str) -> Curves:
        """Convert reflectances or transmittances that were given as `Curves`."""
        self._unit_applies = True
        with blame(f"`{argument}`"):
            values = units.convert("it", np.asarray(given.values), self.unit or "fraction")
            require(
                self.unit or values.max() <= MOST_FRACTION,
                "give values from 0 to 1, or their `unit`",
            )
        return dataclasses.replace(given, values=values)

    def labelled(self, path: str | Path) -> list[Curve]:
        """Read a library's spectra. Its columns of classes and values then count as read."""
        curves = self.curves(path)
        left_out = self._tables[Path(path), self.unit].left_out
        labels = tuple({f"({heading[:30]})" for curve in curves for heading, _ in curve.fields})
        left_out[:] = [note for note in left_out if not note.endswith(labels)]
        return curves

    def filters(self, path: str | Path) -> list[Curve]:
        """Read curves that must be of what is passed."""
        require(
            self.unit != "relative", "`unit` relative: a filter's throughput counts; give its unit"
        )
        for curve in (curves := self.curves(path)):
            require(
                not curve.heading.says(NOT_PASSED) or curve.heading.says(PASSED),
                f"{path}: {curve.heading.text!r} is not what a filter passes; give its "
                "transmittance, or rename the column if this is the light that reaches the sensor",
            )
        return curves

    def one(self, path: str | Path, absolute: bool = False, reflectance: bool = False) -> Curve:
        """Read a file's one curve: a filter if `absolute`, a reflectance, or else a shape."""
        if absolute:
            curves = self.filters(path)
        else:
            curves = self.curves(path, None if reflectance else "relative")
        names = listed([curve.name for curve in curves])
        require(
            len(curves) == 1, f"{path}: holds {len(curves)} curves; give `curve` one of {names}"
        )
        return curves[0]

    def named(self, path: str, absolute: bool = False, reflectance: bool = False) -> Curves:
        """Read a file's one curve as it was measured, under the file's name."""
        curve = self.one(path, absolute, reflectance)
        return Curves(curve.values, curve.wavelengths, file_label(path))

    def quantum_efficiency(self, path: str) -> Curves:
        """Read a sensor's curve. A responsivity, which is for each watt, is converted."""
        curve = self.one(path)
        values = curve.values
        if PER_WATT.search(f"{curve.heading.text} {Path(path).stem}"):
            values = values / responsivity(np.ones(len(values)), curve.wavelengths)
        return Curves(values, curve.wavelengths, file_label(path))

    def prices(self, path: str | Path) -> dict[str, float]:
        """Read a price list, by each filter's name."""
        prices, sheets = read_prices(Path(path), self.only.sheet)
        self._matched |= sheets
        return prices

    @property
    def left_out(self) -> list[str]:
        """What was left out of the tables so far, and why."""
        return [note for table in self._tables.values() for note in table.left_out]

    def check_flags(self) -> None:
        """Refuse a flag that applied to none of the tables."""
        require(
            self._tables or self._unit_applies or not self.unit,
            "`unit` does not apply: no table of curves is read",
        )
        known = listed([curve.name for table in self._tables.values() for curve in table.curves])
        for flag, names in (("sheet", filter(None, [self.only.sheet])), ("curve", self.only.curve)):
            for name in names:
                require(
                    name.lower() in self._matched,
                    f"`{flag}` {name}: no table here has such a {flag}; the curves are "
                    f"{known or 'none'}",
                )

    def finish(self) -> None:
        """Check the flags, and say which unit each table was read in and what was left out."""
        self.check_flags()
        for (path, _), table in self._tables.items():
            taken = " and ".join(dict.fromkeys(curve.unit for curve in table.curves))
            rest = f" Left out: {listed(table.left_out)}." if table.left_out else ""
            say_once(f"{path}: {counted(len(table.curves), 'curve')}, read as {taken}.{rest}")


def as_measured(curve: Curve) -> Curves:
    """Convert a table's curve to `Curves`, at its own wavelengths."""
    return Curves(curve.values, curve.wavelengths, curve.name)


def per_watt(curve: Curve) -> Curve:
    """Convert a camera's curve to a response to power, if it is headed as a quantum efficiency."""
    if not curve.heading.says(PER_PHOTON):
        return curve
    return curve._replace(values=np.asarray(responsivity(curve.values, curve.wavelengths)))


def resampled(curve: Curve, grid: Grid) -> np.ndarray:
    """Resample a table's curve.

    A band beyond the curve's range, or in a run of missing samples, is refused.
    """
    return _resampling(tuple(curve.wavelengths.tolist()), grid) @ curve.values


@functools.lru_cache(maxsize=4)  # The curves of one table mostly share their wavelengths.
def _resampling(samples: Grid, grid: Grid) -> np.ndarray:
    matrix = resampling_matrix(as_grid(samples), grid)
    check_gaps(samples, grid)
    return matrix


def continued(curve: Curve, first: float, last: float, value: float | None = None) -> Curve:
    """Continue a curve at its own spacing to these wavelengths, at `value` or else level."""
    nm = curve.wavelengths
    step = np.median(np.diff(nm))
    below = np.arange(nm[0], first - step, -step)[:0:-1]
    above = np.arange(nm[-1], last + step, step)[1:]
    wider = np.concatenate([below, nm, above])
    return curve._replace(
        wavelengths=wider, values=np.interp(wider, nm, curve.values, value, value)
    )


def stack(curves: Sequence[Curve], grid: Grid) -> Curves:
    """Resample curves that are all needed, such as a camera's channels."""
    rows = []
    for curve in curves:
        with blame(curve.name):
            rows.append(resampled(curve, grid))
    return Curves(np.array(rows), grid, [curve.name for curve in curves])


def covering(curves: Sequence[Curve], grid: Grid) -> Parted:
    """Part a catalogue into the curves that cover a grid, and the reason for each of the rest."""
    kept, reasons = [], {}
    for curve in curves:
        try:
            resampled(curve, grid)
            kept.append(curve)
        except InputError as error:
            reasons[curve.name] = str(error).partition(";")[0]
    return kept, reasons
