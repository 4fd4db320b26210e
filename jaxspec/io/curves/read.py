"""Named curves from a file or a folder, each at its own wavelengths."""

import collections
import contextlib
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.io.curves import units
from jaxspec.io.curves.cells import EXCEL, read_sheets
from jaxspec.io.curves.headings import Heading, curves_among, interpret, short, subject
from jaxspec.io.curves.layout import Column, Layout, find_table
from jaxspec.io.files import reading
from jaxspec.io.library import read_library
from jaxspec.io.options import TableSettings, Unit
from jaxspec.prose import listed

SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat", ".asc", ".prn", ".sli", *EXCEL)


class Curve(NamedTuple):
    """One curve of a table, at its own wavelengths."""

    name: str
    wavelengths: np.ndarray
    """In nm, ascending."""
    values: np.ndarray
    """As fractions from 0 to 1, unless its unit is relative."""
    unit: Unit
    """As the file has it."""
    clipped: int
    """How many samples of noise lay outside that range."""
    heading: Heading
    price: str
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
    files = [path]
    if path.is_dir():
        found = (file for file in sorted(path.glob("[!.~]*")) if file.suffix.lower() in SUFFIXES)
        files = [file for file in found if not re.fullmatch("readme|licen[cs]e", file.stem, re.I)]
        require(files, f"{path}: holds no tables, which end in {', '.join(SUFFIXES)}")
    sources = [source for file in files for source in _sources(file, only.sheet)]
    known = _aliases(heading for source in sources for heading in source.headings)
    known |= {source.label.lower() for source in sources}
    wanted, several = known & set(map(str.lower, only.curve)), len(sources) > 1
    curves, left_out = list[tuple[Curve, _Source]](), list[str]()
    for source in sources:
        with reading(source.file), _on_sheet(source.sheet, source.sheets):
            kept = [n for n, each in enumerate(source.headings) if wanted & _aliases([each])]
            if whole := not wanted or source.label.lower() in wanted:
                kept = curves_among(source.headings)
            curves += [(curve, source) for curve in _curves(source, kept, unit, several)]
        why = "it accompanies a curve" if whole else "not in `curve`"
        rest = [
            f"{source.headings[n].text} ({why})"
            for n in sorted({*range(len(source.headings))} - {*kept})
        ]
        where = f"{source.label}: " if several else ""
        left_out += [where + note for note in rest + source.layout.left_out]
    require(curves, f"{path}: holds no curves, but only {listed(left_out, 8)}")
    return Table(_named_apart(curves), left_out, known | {each.sheet.lower() for each in sources})


def _aliases(headings: Iterable[Heading]) -> set[str]:
    return {name.lower() for each in headings for name in (each.name, each.text, short(each.text))}


def _sources(file: Path, sheet: str | None) -> list[_Source]:
    with reading(file):
        if (spectra := read_library(file)) is not None:
            columns = [Column((name,) if name else (), nm, values) for name, nm, values in spectra]
            layouts = {"": Layout(columns, [], [])}
        else:
            sheets, layouts = read_sheets(file, sheet), {}
            for name, cells in sheets.items():
                with _on_sheet(name, list(sheets)):
                    layouts |= {name: layout} if (layout := find_table(cells)) else {}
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
        if not (others := " or ".join(shlex.quote(each) for each in sheets[:9] if each != name)):
            raise
        raise InputError(f"sheet {name!r}: {error}; or give `sheet` {others}") from error


def _curves(source: _Source, kept: list[int], unit: Unit | None, several: bool) -> Iterator[Curve]:
    """Convert columns to curves.

    A table's only curve takes the table's name if it has none, or if there are `several`.
    """
    headings, columns = source.headings, source.layout.columns
    stated = {n: "percent" if columns[n].percent_signs else units.stated(headings[n]) for n in kept}
    if (open_ones := [n for n in kept if not stated[n]]) and not unit:
        notes = source.layout.notes + [headings[n].text for n in kept if stated[n] == "percent"]
        unit = units.infer(
            [headings[n] for n in open_ones], [columns[n].values for n in open_ones], notes
        )
    for n in kept:
        name = headings[n].name or headings[n].text or f"{source.label} {n + 1}"
        name = source.label if len(kept) == 1 and (several or not headings[n].name) else name
        own: Unit = stated[n] or unit or "fraction"
        values = units.convert(name, columns[n].values, own)
        nm, which, counts = np.unique(
            columns[n].wavelengths, return_inverse=True, return_counts=True
        )
        means = np.bincount(which, values) / counts
        # A digitised plot repeats the odd wavelength. Many that disagree are several curves.
        disagrees = abs(values - means[which]) > 0.03 * abs(values).max()
        require(
            disagrees.mean() < 0.25,
            f"{name} has several values at each wavelength, as when blocks of data follow one "
            "another; give each curve its own column or its own file",
        )
        inside = means if unit == "relative" else means.clip(0, 1)
        clipped, (*_, price, fields) = int(np.sum(inside != means)), columns[n]
        yield Curve(name, nm, inside, own, clipped, headings[n], price, fields)


def _named_apart(curves: list[tuple[Curve, _Source]]) -> list[Curve]:
    """Add the file to a name that several files have, and a number to one that still repeats."""
    labels, seen, named = collections.defaultdict(set), collections.Counter[str](), []
    dense = {source.file: source.sheet for curve, source in curves if curve.unit == "od"}
    for curve, source in curves:
        labels[curve.name].add(source.label)
        other = dense.get(source.file, source.sheet)
        doubt = f"sheets {source.sheet!r} and {other!r} may be one part in two units; give `sheet`"
        require(other == source.sheet or curve.unit == "od", f"{source.file}: {doubt}")
    for curve, source in curves:
        name = f"{curve.name} ({source.label})" if len(labels[curve.name]) > 1 else curve.name
        seen[name] += 1
        named.append(curve._replace(name=f"{name} ({seen[name]})" if seen[name] > 1 else name))
    return named
