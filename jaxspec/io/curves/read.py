"""Named curves from a file or a folder, each at its own wavelengths."""

import collections
import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.io import envi
from jaxspec.io.curves import units
from jaxspec.io.curves.cells import EXCEL, read_sheets
from jaxspec.io.curves.headings import Heading, curves_among, interpret, short, subject
from jaxspec.io.curves.layout import Layout, find_table
from jaxspec.io.curves.library import library_columns
from jaxspec.io.files import reading
from jaxspec.io.options import TableSettings, Unit
from jaxspec.prose import listed

SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat", ".asc", ".prn", ".sli", *EXCEL)

_NO_TABLES = "readme", "licence", "license"


class Curve(NamedTuple):
    """One curve of a table, at its own wavelengths."""

    name: str
    wavelengths: np.ndarray
    """In nm, ascending."""
    values: np.ndarray
    """As fractions from 0 to 1, unless its unit is relative."""
    unit: Unit = "fraction"
    """As the file has it."""
    clipped: int = 0
    """How many samples of noise lay outside that range."""
    heading: Heading = Heading("", "", "")
    price: str = ""
    fields: tuple[tuple[str, str], ...] = ()
    """Its other cells by their headings, such as its class."""


class Table(NamedTuple):
    """What was read of a file or a folder, and what was not."""

    curves: list[Curve]
    left_out: list[str]
    """Each column or row of data that gave no curve, and why."""
    names: set[str]
    """All that `sheet` and `curve` could name in it, in lower case."""


class _Source(NamedTuple):
    """The table in a file, or on one of its sheets."""

    file: Path
    sheet: str
    sheets: list[str]
    """All those of its file that hold a table."""
    layout: Layout
    headings: list[Heading]

    @property
    def label(self) -> str:
        return self.sheet if self.sheets[1:] and subject(self.sheet) else self.file.stem


def read_table(
    path: Path, unit: Unit | None = None, only: TableSettings = TableSettings()
) -> Table:
    """Read a file or a folder. `unit` is that of the columns which state none."""
    sources = [source for file in _files(path) for source in _sources(file, only.sheet)]
    known = {name for source in sources for h in source.headings for name in _aliases(h)}
    known |= {source.label.lower() for source in sources}
    wanted = known & set(map(str.lower, only.curve))
    several = len(sources) > 1
    curves, left_out = [], []
    for source in sources:
        is_whole = not wanted or source.label.lower() in wanted
        with reading(source.file), _on_sheet(source.sheet, source.sheets):
            if is_whole:
                kept = curves_among(source.headings)
            else:
                kept = [n for n, h in enumerate(source.headings) if wanted & _aliases(h)]
            curves += [(curve, source) for curve in _curves(source, kept, unit, several)]
        why = "it accompanies a curve" if is_whole else "not in `curve`"
        unread = sorted(set(range(len(source.headings))) - set(kept))
        notes = [f"{source.headings[n].text} ({why})" for n in unread] + source.layout.left_out
        left_out += [f"{source.label}: {note}" if several else note for note in notes]
    require(curves, f"{path}: holds no curves, but only {listed(left_out, 8)}")
    _require_one_unit(curves)
    sheets = {source.sheet.lower() for source in sources}
    return Table(_named_apart(curves), left_out, known | sheets)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.glob("[!.~]*"))
        if file.suffix.lower() in SUFFIXES and file.stem.lower() not in _NO_TABLES
    ]
    require(files, f"{path}: holds no tables, which end in {', '.join(SUFFIXES)}")
    return files


def _aliases(heading: Heading) -> set[str]:
    return {heading.name.lower(), heading.text.lower(), short(heading.text).lower()}


def _sources(file: Path, sheet: str | None) -> list[_Source]:
    with reading(file):
        header = envi.find_header(file)
        if header and header.is_library:
            layouts = {"": Layout(library_columns(header, file), [], [])}
        else:
            sheets, layouts = read_sheets(file, sheet), {}
            for name, cells in sheets.items():
                with _on_sheet(name, list(sheets)):
                    if layout := find_table(cells):
                        layouts[name] = layout
        require(layouts, "holds no table of wavelengths and values, of three rows or more")
    return [
        _Source(file, name, list(layouts), layout, interpret([c.heading for c in layout.columns]))
        for name, layout in layouts.items()
    ]


@contextlib.contextmanager
def _on_sheet(name: str, sheets: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        others = " or ".join(shlex.quote(sheet) for sheet in sheets[:9] if sheet != name)
        if not others:
            raise
        raise InputError(f"sheet {name!r}: {error}; or give `sheet` {others}") from error


def _curves(source: _Source, kept: list[int], unit: Unit | None, several: bool) -> Iterator[Curve]:
    """Convert columns to curves.

    A table's only curve takes the table's name if it has none, or if there are `several`.
    """
    headings, columns = source.headings, source.layout.columns
    stated = {n: "percent" if columns[n].percent_signs else units.stated(headings[n]) for n in kept}
    unstated = [n for n in kept if not stated[n]]
    if unstated and not unit:
        notes = source.layout.notes + [headings[n].text for n in kept if stated[n] == "percent"]
        unit = units.infer(
            [headings[n] for n in unstated], [columns[n].values for n in unstated], notes
        )
    for n in kept:
        heading, column = headings[n], columns[n]
        if len(kept) == 1 and (several or not heading.name):
            name = source.label
        else:
            name = heading.name or heading.text or f"{source.label} {n + 1}"
        taken: Unit = stated[n] or unit or "fraction"
        nm, means = _averaged(name, column.wavelengths, units.convert(name, column.values, taken))
        values = means if unit == "relative" else means.clip(0, 1)
        clipped = int(np.sum(values != means))
        yield Curve(name, nm, values, taken, clipped, heading, column.price, column.fields)


def _averaged(name: str, nm: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort samples by wavelength, and average those that share one."""
    distinct, which, counts = np.unique(nm, return_inverse=True, return_counts=True)
    means = np.bincount(which, values) / counts
    # A digitised plot repeats the odd wavelength. Many that disagree are several curves.
    disagrees = abs(values - means[which]) > 0.03 * abs(values).max()
    require(
        disagrees.mean() < 0.25,
        f"{name} has several values at each wavelength, as when blocks of data follow one "
        "another; give each curve its own column or its own file",
    )
    return distinct, means


def _require_one_unit(curves: list[tuple[Curve, _Source]]) -> None:
    """Refuse a workbook that has densities on one sheet, and other curves on another."""
    densities = {source.file: source.sheet for curve, source in curves if curve.unit == "od"}
    for curve, source in curves:
        other = densities.get(source.file, source.sheet)
        require(
            other == source.sheet or curve.unit == "od",
            f"{source.file}: sheets {source.sheet!r} and {other!r} may be one part in two units; "
            "give `sheet`",
        )


def _named_apart(curves: list[tuple[Curve, _Source]]) -> list[Curve]:
    """Add the file to a name that several files have, and a number to one that still repeats."""
    labels = collections.defaultdict(set)
    for curve, source in curves:
        labels[curve.name].add(source.label)
    seen, named = collections.Counter[str](), []
    for curve, source in curves:
        name = f"{curve.name} ({source.label})" if len(labels[curve.name]) > 1 else curve.name
        seen[name] += 1
        named.append(curve._replace(name=f"{name} ({seen[name]})" if seen[name] > 1 else name))
    return named
