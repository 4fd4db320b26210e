"""Finding the table among a sheet's titles and notes."""

import re
from typing import NamedTuple

import numpy as np

from jaxspec.errors import require
from jaxspec.io.curves.cells import Sheet
from jaxspec.io.curves.columns import MISSING, Column, read_columns
from jaxspec.io.curves.header import Headings, column_header, row_header
from jaxspec.io.curves.headings import PRICE, WAVELENGTH
from jaxspec.io.curves.orientation import LEAST_SAMPLES, turned
from jaxspec.io.wavelengths import as_wavelengths

_MISTYPED = re.compile(r"^(?![A-Za-z]{3,}\d).*(\d[\dOolI]{2}|[OlI]\d\d)|^#[A-Z/0]+[!?]")
_COMMENT = re.compile(r"//|#(?![A-Z/0]+[!?]|N/A)")


class Layout(NamedTuple):
    """What a sheet holds."""

    columns: list[Column]
    left_out: list[str]
    """The columns and rows of data that are no curves."""
    notes: list[str]
    """The lines of text around the table."""


def find_table(sheet: Sheet) -> Layout | None:
    """Find a sheet's curves.

    The wavelengths are the first column that is headed so, or else the first of numbers.
    """
    sideways = turned(sheet)
    table = sideways or sheet
    samples = table.numbers[np.isfinite(table.numbers).sum(axis=1) > 1]
    numeric = np.flatnonzero(np.isfinite(samples).sum(axis=0) >= LEAST_SAMPLES)
    if len(numeric) < 2:
        return None
    headed = [n for n in numeric if any(map(WAVELENGTH.search, table.text[:200, n]))]
    if headed and len(numeric) == 2 and as_wavelengths(samples[:, headed[0]]) is None:
        headed = []  # As where a preamble says XUNITS, NANOMETERS.
    key = 0 if sideways else int([*headed, *numeric][0])

    priced = np.array([bool(PRICE.search(cell)) for cell in table.text[:, key]])
    prices, table = table.text[priced], table.take(~priced)
    inside = _extent(table, key, names_above=1 if sideways else len(table.rows))
    values = numeric[(numeric != key) & np.isfinite(table.numbers[inside, numeric]).any(axis=0)]
    above = table.take(slice(inside.start))
    header, headings = row_header(above) if sideways else column_header(above, key, values)
    data = _data_rows(table.take(inside), key, values)
    _require_one_reading(data, headings, values[values > key])

    around = np.r_[: inside.start, inside.stop : len(table.rows)]
    rest = [row for row in around if row not in header]
    labels = table.take(around if sideways else rest)
    columns, left_out = read_columns(data, headings, key, prices, labels)
    skipped = (row for row in rest if np.isfinite(table.numbers[row, values]).all())
    left_out += [f"{table.rows[row]} ({table.text[row, key][:30]})" for row in skipped]
    lines = map(sheet.line, np.flatnonzero(np.isnan(sheet.numbers).all(axis=1)))
    notes = [line for line in lines if line not in map(above.line, header)]
    return Layout(columns, left_out, notes)


def _extent(table: Sheet, key: int, names_above: int) -> slice:
    """Find the rows that are data, or that would be but for a typing slip.

    Whole numbers beside a blank corner are names, if they are in the first `names_above` rows.
    """
    has_wavelength = np.isfinite(table.numbers[:, key])
    others = np.delete(table.numbers, key, axis=1)
    samples = np.flatnonzero(has_wavelength & np.isfinite(others).any(axis=1))
    require(len(samples) >= LEAST_SAMPLES, "its wavelengths have no values beside them")
    # A header ends the preamble, which may have a pair of numbers of its own.
    headers = [row for row in range(samples[2]) if WAVELENGTH.search(table.text[row, key])]
    first, last = int(samples[samples > max(headers, default=-1)][0]), int(samples[-1])

    def belongs(row: int) -> bool:
        text = table.text[row, key]
        numbers = others[row][np.isfinite(others[row])]
        names = not text and row < min(first, names_above) and not np.any(numbers % 1)
        slip = text.lower() in MISSING or (_MISTYPED.search(text) and not _COMMENT.match(text))
        return bool(has_wavelength[row] or (len(numbers) and slip and not names))

    while first and belongs(first - 1):
        first -= 1
    while last + 1 < len(others) and belongs(last + 1):
        last += 1
    return slice(first, last + 1)


def _data_rows(inside: Sheet, key: int, values: np.ndarray) -> Sheet:
    """Keep a table's data, less comments and lines with nothing among the `values`."""
    kept = np.isfinite(inside.numbers[:, key])
    for row in np.flatnonzero(~kept):
        if any(inside.text[row, values]) and not _COMMENT.match(line := inside.line(row)):
            # With no wavelength, the row may be of a longer curve that has wavelengths of its own.
            kept[row] = not inside.text[row, key] and np.isfinite(inside.numbers[row]).any()
            cause = f"{inside.rows[row]}: {line[:60]!r} is in the table but has no wavelength"
            require(kept[row], f"{cause}; mend it, or give each table its own file")
    return inside.take(kept)


def _require_one_reading(data: Sheet, headings: Headings, values: np.ndarray) -> None:
    """Refuse what spaces or commas leave open, and a curve whose name is missing."""
    if len(values) < 2:
        return
    lengths = (data.text != "").sum(axis=1)
    ragged = data.separator == " " and np.ptp(lengths)
    require(not ragged, f"{data.rows[lengths.argmin()]}: spaces do not show which value is missing")
    if blank := [n for n in values if not headings[n]]:
        require(
            data.separator != "," or any("." in cell for cell in data.text[:, values].flat),
            "has numbers in unnamed columns, as when commas are both separators and decimal marks; "
            "use points for decimals, or name every column",
        )
        require(
            len(blank) == len(values), f"{data.columns[blank[0]]}: has a blank heading; name it"
        )
