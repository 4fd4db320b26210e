"""Finding the table among a sheet's titles and notes, and the columns of values in that table."""

import re
from typing import NamedTuple

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.io.curves.cells import Sheet
from jaxspec.io.curves.header import column_header, row_header
from jaxspec.io.curves.headings import NAME, PRICE, WAVELENGTH
from jaxspec.io.curves.orientation import LEAST_SAMPLES, turned
from jaxspec.io.wavelengths import SHORTEST, as_wavelengths, is_sorted

_MISSING = {"", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "#n/a", "nan", "null", "none"}
_NO_DATA = -999, -9999, -99999, -1.23e34
_MISTYPED = re.compile(r"^(?![A-Za-z]{3,}\d).*(\d[\dOolI]{2}|[OlI]\d\d)|^#[A-Z/0]+[!?]")
_COMMENT = re.compile(r"//|#(?![A-Z/0]+[!?]|N/A)")

type Headings = list[tuple[str, ...]]


class Column(NamedTuple):
    """One curve as the file has it, without its empty cells."""

    heading: tuple[str, ...]
    wavelengths: np.ndarray
    values: np.ndarray
    percent_signs: bool = False
    price: str = ""
    fields: tuple[tuple[str, str], ...] = ()
    """Its other cells by their headings, such as its class."""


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
    table = (sideways := turned(sheet)) or sheet
    numeric = np.isfinite(table.numbers)
    filled = np.flatnonzero(numeric[numeric.sum(axis=1) > 1].sum(axis=0) >= LEAST_SAMPLES)
    if len(filled) < 2:
        return None
    headed = [n for n in filled if any(map(WAVELENGTH.search, table.text[:200, n]))]
    samples = table.numbers[numeric.sum(axis=1) > 1]
    if headed and as_wavelengths(samples[:, headed[0]]) is None and len(filled) == 2:
        headed = []  # As where a preamble says XUNITS, NANOMETERS.
    key = 0 if sideways else int([*headed, *filled][0])
    priced = np.array([bool(PRICE.search(cell)) for cell in table.text[:, key]])
    prices, table = table.text[priced], table.take(~priced)
    inside = _extent(table, key, names_above=1 if sideways else len(table.rows))
    values = filled[(filled != key) & np.isfinite(table.numbers[inside][:, filled]).any(axis=0)]
    above = table.take(slice(inside.start))
    header, headings = row_header(above) if sideways else column_header(above, key, values)
    data = _data_rows(table.take(inside), key, values)
    _refuse_doubts(data, headings, values[values > key])
    around = np.r_[: inside.start, inside.stop : len(table.rows)]
    labels = [row for row in around if sideways or row not in header]
    columns, left_out = _columns(data, headings, key, prices, table.take(labels))
    rest = [row for row in around if row not in header]
    skipped = [row for row in rest if np.isfinite(table.numbers[row, values]).all()]
    left_out += [f"{table.rows[row]} ({table.text[row, key][:30]})" for row in skipped]
    notes = map(sheet.line, np.flatnonzero(np.isnan(sheet.numbers).all(axis=1)))
    return Layout(
        columns, left_out, [line for line in notes if line not in map(above.line, header)]
    )


def _extent(table: Sheet, key: int, names_above: int) -> slice:
    """Find the rows that are data, or that would be but for a typing slip.

    Whole numbers beside a blank corner are names, if they are in the first `names_above` rows.
    """
    own, others = np.isfinite(table.numbers[:, key]), np.delete(table.numbers, key, axis=1)
    samples = np.flatnonzero(own & np.isfinite(others).any(axis=1))
    require(len(samples) >= LEAST_SAMPLES, "its wavelengths have no values beside them")
    # A header ends the preamble, which may have a pair of numbers of its own.
    headers = [row for row in range(samples[2]) if WAVELENGTH.search(table.text[row, key])]
    first, last = int(samples[samples > max(headers, default=-1)][0]), int(samples[-1])

    def belongs(row: int) -> bool:
        text, numbers = table.text[row, key], others[row][np.isfinite(others[row])]
        names = not text and row < min(first, names_above) and not np.any(numbers % 1)
        slip = text.lower() in _MISSING or (_MISTYPED.search(text) and not _COMMENT.match(text))
        return bool(own[row] or (len(numbers) and slip and not names))

    while first and belongs(first - 1):
        first -= 1
    while last + 1 < len(own) and belongs(last + 1):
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


def _refuse_doubts(data: Sheet, headings: Headings, values: np.ndarray) -> None:
    """Refuse what spaces or commas leave open, and a curve whose name is missing."""
    lengths, blank = (data.text != "").sum(axis=1), [n for n in values if not headings[n]]
    ragged = data.separator == " " and len(values) > 1 and np.ptp(lengths)
    require(not ragged, f"{data.rows[lengths.argmin()]}: spaces do not show which value is missing")
    if blank and len(values) > 1:
        require(
            data.separator != "," or any("." in cell for cell in data.text[:, values].flat),
            "has numbers in unnamed columns, as when commas are both separators and decimal marks; "
            "use points for decimals, or name every column",
        )
        require(
            len(blank) == len(values), f"{data.columns[blank[0]]}: has a blank heading; name it"
        )


def _columns(
    data: Sheet, headings: Headings, key: int, prices: np.ndarray, labels: Sheet
) -> tuple[list[Column], list[str]]:
    """Read each column against the nearest wavelengths to its left, and list those left out."""
    titles, naming = [" ".join(words) for words in headings], _naming_column(data, headings, key)
    price = next((n for n, title in enumerate(titles) if PRICE.search(title)), None)
    names = data.text[:, naming] if naming is not None else np.full(len(data.rows), "", object)
    groups = np.split(
        order := np.argsort(names, kind="stable"), np.unique(names[order], True)[1][1:]
    )
    columns, left_out, axis = [], list[str](), key
    for n in sorted(set(range(len(titles))) - {key, naming, price}):
        filled = (numeric := np.isfinite(data.numbers[:, n])).copy()
        filled &= ~np.isin(data.numbers[:, n], _NO_DATA)
        filled[~numeric] = [cell.lower() not in _MISSING for cell in data.text[~numeric, n]]
        if numeric.sum() < max(filled.sum() / 2, 2):
            left_out += [f"{titles[n]} (too few numbers)"] if titles[n] else []
        elif n < key and (not titles[n] or set(np.diff(data.numbers[:, n])) == {1}):
            left_out.append(f"{titles[n] or data.columns[n]} (it numbers the rows)")
        elif n > key and _holds_wavelengths(data, headings, key, n):
            axis = n
        else:
            for rows in sorted(
                (each[filled[each]] for each in groups if filled[each].any()), key=min
            ):
                cost = "".join(prices[:1, n]) if price is None else data.text[rows[0], price]
                heading = (*filter(None, [names[rows[0]]]), *headings[n])
                samples = _samples(data.take(slice(None), [axis, n]).take(rows), titles[axis])
                columns.append(Column(heading, *samples, cost, _fields(labels, key, n)))
    return columns, left_out


def _fields(labels: Sheet, key: int, n: int) -> tuple[tuple[str, str], ...]:
    """Pair a curve's other cells with their headings. Numbers get a point, and gaps are empty."""
    cells = zip(labels.text[:, key], labels.text[:, n], labels.numbers[:, n], strict=True)
    return tuple(
        (heading, text if np.isnan(number) else f"{number:.15g}")
        for heading, text, number in cells
        if text.lower() not in _MISSING - {"none"} and number not in _NO_DATA
    )


def _naming_column(data: Sheet, headings: Headings, key: int) -> int | None:
    """Find the column that names the curve, in a table with a row for each curve and wavelength."""
    repeats = len(np.unique(data.numbers[:, key])) <= 0.75 * len(data.rows)
    for n, names in enumerate(map(set, data.text.T)):
        signs = (
            repeats,
            bool(np.isnan(data.numbers[:, n]).any()),
            bool(NAME.search(" ".join(headings[n]))),
        )
        if n != key and sum(signs) > 1 and "" not in names and len(names) <= len(data.rows) / 2:
            return n
    return None


def _holds_wavelengths(data: Sheet, headings: Headings, key: int, n: int) -> bool:
    """Check for more wavelengths in the first's unit, which are headed so or as the first are."""
    found, starts = as_wavelengths(data.numbers[:, n]), np.nanmin(data.numbers[:, [key, n]], axis=0)
    if found is None or len(set(starts < SHORTEST)) > 1:
        return False
    if headings[n]:
        return headings[n][-1:] == headings[key][-1:] or any(map(WAVELENGTH.search, headings[n]))
    return bool(starts[0] >= SHORTEST and (n - key) % 2 == 0 and is_sorted(found))


def _samples(pair: Sheet, unit: str) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return the wavelengths in nm, their values, and whether those have percent signs."""
    for row, side in np.argwhere(np.isnan(pair.numbers)):
        blank = (
            f"has a blank {'heading' if 'column' in pair.rows[row] else 'cell'} for its wavelength"
        )
        cause = f"{pair.text[row, 1]!r} is not a number" if side else blank
        raise InputError(f"{pair.rows[row]}: {cause}; mend it, or delete its values")
    own, values = pair.numbers.T
    if (wavelengths := as_wavelengths(own, unit)) is None:
        raise InputError(
            f"{unit or pair.columns[0]}, from {own.min():g} to {own.max():g}, is not wavelengths "
            "in nm or micrometres; head the right column Wavelength, and write no thousands marks"
        )
    signed = {cell.endswith("%") for cell in pair.text[values != 0, 1]}
    require(len(signed) < 2, f"only some values in {pair.columns[1]} have a percent sign")
    return wavelengths, values, True in signed
