"""The curves in a table's columns, each with its wavelengths, its price and its labels."""

import collections
from typing import NamedTuple

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.io.curves.cells import Sheet
from jaxspec.io.curves.header import Headings
from jaxspec.io.curves.headings import NAME, PRICE, WAVELENGTH
from jaxspec.io.wavelengths import SHORTEST, as_wavelengths, is_sorted

MISSING = {"", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "#n/a", "nan", "null", "none"}
"""What people type for no value."""

_NO_DATA = -999, -9999, -99999, -1.23e34


class Column(NamedTuple):
    """One curve as the file has it, without its empty cells."""

    heading: tuple[str, ...]
    wavelengths: np.ndarray
    values: np.ndarray
    percent_signs: bool = False
    price: str = ""
    fields: tuple[tuple[str, str], ...] = ()
    """Its other cells by their headings, such as its class."""


def read_columns(
    data: Sheet, headings: Headings, key: int, prices: np.ndarray, labels: Sheet
) -> tuple[list[Column], list[str]]:
    """Read each column against the nearest wavelengths to its left, and list those left out.

    Args:
        data: The table's rows of samples.
        headings: The words over each column.
        key: The first column of wavelengths.
        prices: The text of its rows of prices, if it has any.
        labels: Its other rows, such as one of classes.
    """
    titles = list(map(" ".join, headings))
    naming = _naming_column(data, titles, key)
    pricing = next((n for n, title in enumerate(titles) if PRICE.search(title)), None)
    names = [""] * len(data.rows) if naming is None else data.text[:, naming]
    columns, left_out, axis = [], [], key
    for n, title in enumerate(titles):
        if n in (key, naming, pricing):
            continue
        numbers = data.numbers[:, n]
        numeric = np.isfinite(numbers)
        filled = ~np.isin(numbers, _NO_DATA)
        filled[~numeric] = [cell.lower() not in MISSING for cell in data.text[~numeric, n]]
        if numeric.sum() < max(filled.sum() / 2, 2):
            if title:
                left_out.append(f"{title} (too few numbers)")
        elif n < key and (not title or set(np.diff(numbers)) == {1}):
            left_out.append(f"{title or data.columns[n]} (it numbers the rows)")
        elif n > key and _holds_wavelengths(data, headings, key, n):
            axis = n
        else:
            pair = data.take(slice(None), [axis, n])
            rows_by_name = collections.defaultdict(list)
            for row in np.flatnonzero(filled).tolist():
                rows_by_name[names[row]].append(row)
            for name, rows in rows_by_name.items():
                price = "".join(prices[:1, n]) if pricing is None else data.text[rows[0], pricing]
                heading = (name, *headings[n]) if name else headings[n]
                samples = _samples(pair.take(np.array(rows)), titles[axis])
                columns.append(Column(heading, *samples, price, _fields(labels, key, n)))
    return columns, left_out


def _fields(labels: Sheet, key: int, n: int) -> tuple[tuple[str, str], ...]:
    """Pair a curve's other cells with their headings. Numbers get a point, and gaps are empty."""
    cells = zip(labels.text[:, key], labels.text[:, n], labels.numbers[:, n], strict=True)
    return tuple(
        (heading, text if np.isnan(number) else f"{number:.15g}")
        for heading, text, number in cells
        if text.lower() not in MISSING - {"none"} and number not in _NO_DATA
    )


def _naming_column(data: Sheet, titles: list[str], key: int) -> int | None:
    """Find the column that names the curve, in a table with a row for each curve and wavelength."""
    repeats = len(np.unique(data.numbers[:, key])) <= 0.75 * len(data.rows)
    for n, names in enumerate(map(set, data.text.T)):
        signs = repeats, np.isnan(data.numbers[:, n]).any(), NAME.search(titles[n])
        if (
            n != key
            and sum(map(bool, signs)) > 1
            and "" not in names
            and len(names) <= len(data.rows) / 2
        ):
            return n
    return None


def _holds_wavelengths(data: Sheet, headings: Headings, key: int, n: int) -> bool:
    """Check for more wavelengths in the first's unit, which are headed so or as the first are."""
    wavelengths = as_wavelengths(data.numbers[:, n])
    starts = np.nanmin(data.numbers[:, [key, n]], axis=0)
    if wavelengths is None or len(set(starts < SHORTEST)) > 1:
        return False
    if headings[n]:
        return headings[n][-1:] == headings[key][-1:] or any(map(WAVELENGTH.search, headings[n]))
    return bool(starts[0] >= SHORTEST and (n - key) % 2 == 0 and is_sorted(wavelengths))


def _samples(pair: Sheet, unit: str) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return the wavelengths in nm, their values, and whether those have percent signs."""
    for row, side in np.argwhere(np.isnan(pair.numbers)):
        kind = "heading" if "column" in pair.rows[row] else "cell"
        blank = f"has a blank {kind} for its wavelength"
        cause = f"{pair.text[row, 1]!r} is not a number" if side else blank
        raise InputError(f"{pair.rows[row]}: {cause}; mend it, or delete its values")
    typed, values = pair.numbers.T
    if (wavelengths := as_wavelengths(typed, unit)) is None:
        raise InputError(
            f"{unit or pair.columns[0]}, from {typed.min():g} to {typed.max():g}, is not "
            "wavelengths in nm or micrometres; head the right column Wavelength, and write no "
            "thousands marks"
        )
    signed = {cell.endswith("%") for cell in pair.text[values != 0, 1]}
    require(len(signed) < 2, f"only some values in {pair.columns[1]} have a percent sign")
    return wavelengths, values, True in signed
