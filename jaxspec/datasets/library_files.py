"""Reading a library of spectra from a user's tables, and telling its samples apart."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from jaxspec.console import say_once
from jaxspec.datasets.libraries import NAMED
from jaxspec.datasets.tables import TableReader, continued, covering, stack
from jaxspec.errors import require
from jaxspec.library import FEWEST_SAMPLES, Library
from jaxspec.prose import listed
from jaxspec.spectra import Curves, Grid, describe

_MOST_REPEATS = 5  # More spectra than this that share a name and a class are no repeats.
_SAMPLE = re.compile(r"\W*(sample|specimen|subject)([ _]?(id|name|number|no))?\W*", re.I)
_VALUE = re.compile(r"-?\d*[.,]\d+( \(\d+\))?")  # A measurement, whose decimals number no repeat.
_REPEAT = re.compile(
    r"([\s._#(-]+((rep(eat|licate)?|scan|run|r)[\s._#-]*)?(\d+|[a-z])\)?|(?<=[a-z])\d{3,})"
    r"(\.(asd|sig|sed|txt|csv))*$",
    re.IGNORECASE,
)


def read_library(
    files: Iterable[str | Path], grid: Grid, tables: TableReader, modelled: Grid | None = None
) -> Library:
    """Read tables of reflectances or ENVI libraries, or the published library of one name.

    Spectra that miss a band of `grid` are left out. The rest are put on the wider `modelled` bands
    if those are given, and stay level beyond their data.
    """
    paths = [Path(file) for file in files]
    source = ", ".join(path.resolve().name for path in paths)
    if str(paths[0]).lower() in NAMED and not paths[0].is_file():
        require(len(paths) == 1, f"`library` {paths[0]}: a published library is given alone")
        library = NAMED[source.lower()](modelled or grid)
    else:
        library = _from_tables(paths, source, grid, tables, modelled or grid)
    say_once(library.summary)
    return library


def library_of(spectra: Curves, source: str, columns: Mapping[str, Any] | None = None) -> Library:
    """Find the repeats among spectra: by a column of samples or by their names, and by value."""
    cells = {key: _one_spelling(column) for key, column in (columns or {}).items()}
    for key, column in cells.items():
        require(len(column) == len(spectra.names), f"`columns` {key}: give one for each spectrum")
    if stated := [column for key, column in cells.items() if _SAMPLE.fullmatch(key)]:
        named = _codes(np.where(stated[0] == "", spectra.names, stated[0]))
    else:
        named = _by_name(spectra.names, cells.values())
    values = np.round(np.asarray(spectra.values), 3)
    copies = len(named) + np.unique(values, axis=0, return_inverse=True)[1].ravel()
    links = coo_array((np.ones(len(named)), (named, copies)), (2 * len(named),) * 2)
    return Library(spectra, connected_components(links, directed=False)[1][named], source, cells)


def _from_tables(
    paths: Sequence[Path], source: str, grid: Grid, tables: TableReader, modelled: Grid
) -> Library:
    labelled = [
        curve._replace(fields=(("file", path.stem), *curve.fields)) if len(paths) > 1 else curve
        for path in paths
        for curve in tables.labelled(path)
    ]
    curves, reasons = covering(labelled, grid)
    require(
        curves,
        f"`library` {source}: no spectrum covers {describe(grid)} "
        f"({next(iter(reasons.values()), '')}); give `wavelengths` within its range",
    )
    if reasons:
        say_once(f"{source}: left out, for not covering {describe(grid)}: {listed(list(reasons))}.")
    rows = [{key.casefold(): cell for key, cell in curve.fields} for curve in curves]
    headings = {key.casefold(): key for curve in curves for key, _ in curve.fields if key}
    columns = {shown: [row.get(key, "") for row in rows] for key, shown in headings.items()}
    levelled = [continued(curve, modelled[0], modelled[-1]) for curve in curves]
    return library_of(stack(levelled, modelled), source, columns)


def _codes(cells: Iterable[str]) -> np.ndarray:
    """Number the distinct texts, in any letter case."""
    return np.unique([cell.casefold() for cell in cells], return_inverse=True)[1]


def _one_spelling(column: Iterable[Any]) -> np.ndarray:
    """Make each cell text, with "Oak" and "oak" spelled as whichever comes first."""
    cells = ("" if cell is None else str(cell).strip() for cell in column)
    spellings: dict[str, str] = {}
    return np.array([spellings.setdefault(cell.casefold(), cell) for cell in cells])


def _by_name(names: Sequence[str], columns: Iterable[np.ndarray]) -> np.ndarray:
    """Drop a last number or letter, as in "oak 7_2", unless that leaves only classes."""
    stems = _codes(name if _VALUE.fullmatch(name) else _REPEAT.sub("", name) for name in names)
    count = stems.max() + 1
    classes = len(names) > _MOST_REPEATS * count and any(
        len(set(column)) == len(set(zip(column, stems, strict=True))) == count for column in columns
    )
    return _codes(names) if classes or count < FEWEST_SAMPLES else stems
