"""Finding the table among a sheet's titles and notes, and the curves in that table."""

import collections
import itertools
import re
from typing import NamedTuple

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.io.curves.cells import Cell, Row, Sheet
from jaxspec.io.curves.headings import MOST_ROWS, NAME, PRICE, WAVELENGTH, as_wavelengths, headings
from jaxspec.io.curves.orientation import is_sorted, turned, with_numbered_headings
from jaxspec.io.wavelengths import SHORTEST

_MISSING = {"", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "#n/a", "nan", "null", "none"}
_MISTYPED = re.compile(r"[\dOlI]+[\w.,]{0,5}|#[A-Z/0]+[!?]|inf|\w* ?~?\d{3,4}[.,]?\d*\W?")
_COUNTER = re.compile(r"(pixel|index|row|no\b|#$|wave ?n|energy|freq).*", re.I)
_LEAST_ROWS = 3


class Column(NamedTuple):
    """One curve as the file has it, without its empty cells."""

    label: str
    wavelengths: np.ndarray
    values: np.ndarray
    percent_cells: bool
    """Whether its cells carried a percent sign, and so are fractions by now."""


class Table(NamedTuple):
    columns: list[Column]
    notes: str
    """All the text around it."""


def find_table(sheet: Sheet) -> Table | None:
    """Wavelengths may run down a column, down several, or along a row."""
    sheet = sheet._replace(rows=list(map(with_numbered_headings, _without_prices(sheet.rows))))
    numeric = [row for row in sheet.rows if row.numbers > 1]
    sideways = turned(numeric) if numeric else None
    rows, delimiter = (sideways, None) if sideways else (sheet.rows, sheet.delimiter)
    filled = _numeric_columns(rows)
    if len(filled) < 2:
        return None
    rows, key = _wavelengths_first(rows, filled)
    first, last = _extent(rows, key)
    above, inside = rows[:first][-MOST_ROWS:], rows[first : last + 1]
    data = [row for row in inside if _is_data(row, key, above)]
    labels = headings(above, key, max(len(row.cells) for row in data), delimiter == " ")
    if delimiter == " ":
        _refuse_gaps_in_spaces(data, key)
    if delimiter == ",":
        _refuse_split_decimals(data, labels, key)
    if above and not sideways and any(row.text.strip() == above[-1].text.strip() for row in inside):
        require(
            is_sorted([row.at(key).number or 0 for row in data]),
            "its header comes again and its wavelengths start over; give each table its own file",
        )
    columns = [
        column
        for name, group in _groups(data, labels, key).items()
        for column in _columns(name, group, labels, key)
    ]
    header = above[-1].line if any(labels) else None
    notes = (row.text for row in sheet.rows if row.numbers < 2 and row.line != header)
    return Table(columns, "\n".join(notes))


def _without_prices(rows: list[Row]) -> list[Row]:
    rows = [row for row in rows if not (PRICE.match(row.at(0).text) and len(row.cells) > 1)]
    columns = {
        n for row in rows[:50] for n, cell in enumerate(row.cells) if n and PRICE.match(cell.text)
    }
    if not columns:
        return rows
    return [r._replace(cells=[c for n, c in enumerate(r.cells) if n not in columns]) for r in rows]


def _numeric_columns(rows: list[Row]) -> list[int]:
    numeric = [row for row in rows if row.numbers > 1]
    counts = collections.Counter(
        n for row in numeric for n, cell in enumerate(row.cells) if cell.number is not None
    )
    return [n for n in sorted(counts) if counts[n] >= _LEAST_ROWS]


def _wavelengths_first(rows: list[Row], filled: list[int]) -> tuple[list[Row], int]:
    """The rows with no curve to the left of the wavelengths, and the column of those.

    It is the first that is headed as wavelengths, or else the first that does not count the rows.
    """
    headed = (n for row in rows[:200] for n in filled if WAVELENGTH.match(row.at(n).text))
    uncounted = (n for n in filled[:-1] if not _is_counter(rows, n))
    key = next(itertools.chain(headed, uncounted, filled))
    before = [n for n in filled if n < key and not _is_counter(rows, n)]
    if not before:
        return rows, key
    order = [key, *before, *range(key + 1, max(len(row.cells) for row in rows))]
    return [row._replace(cells=[row.at(n) for n in order]) for row in rows], 0


def _is_counter(rows: list[Row], column: int) -> bool:
    """Whether it only numbers the samples, or restates their place in the spectrum."""
    numbers = [n for row in rows if row.numbers > 1 and (n := row.at(column).number) is not None]
    headed = any(_COUNTER.fullmatch(row.at(column).text) for row in rows[:200])
    unnamed = all(row.at(column).number is not None or not row.at(column).text for row in rows)
    counting = all(n % 1 == 0 for n in numbers) and bool(np.all(np.diff(numbers) > 0))
    return headed or (counting and (numbers[0] in (0, 1) or (unnamed and max(numbers) < SHORTEST)))


def _extent(rows: list[Row], key: int) -> tuple[int, int]:
    """The first and last rows that are data, or would be but for a typing slip."""

    def is_sample(row: Row) -> bool:
        own, values = row.at(key), [c.number for c in row.cells[key + 1 :] if c.number is not None]
        # Whole numbers beside an empty corner are names.
        lost = own.text.lower() in _MISSING and any(value % 1 for value in values)
        return bool(values and (own.number is not None or lost or _MISTYPED.fullmatch(own.text)))

    samples = [n for n, row in enumerate(rows) if is_sample(row)]
    require(samples, "its wavelengths have no values beside them")
    # A header ends the preamble, which may have numbers of its own.
    headers = [
        n
        for n, row in enumerate(rows[: samples[len(samples) // 2]])
        if WAVELENGTH.match(row.at(key).text)
    ]
    if headers and len([n for n in samples if n < headers[0]]) < _LEAST_ROWS:
        samples = [n for n in samples if n > headers[0]]
    first, last = samples[0], samples[-1]
    while (
        first
        and rows[first - 1].at(key).number is not None
        and len(rows[first - 1].cells) > key + 1
    ):
        first -= 1
    return first, last


def _is_data(row: Row, key: int, header: list[Row]) -> bool:
    """Within the table, only comments, notes beside it and repeats of the header are skipped."""
    # With no wavelength, the row may be of a longer curve that has wavelengths of its own.
    if row.at(key).number is not None or (row.numbers and not row.at(key).text):
        return True
    repeated = any(row.text.strip() == earlier.text.strip() for earlier in header)
    beside = not any(cell.text for cell in row.cells[key:])
    comment = row.text.lstrip().startswith(("#", "//")) and not _MISTYPED.fullmatch(
        row.at(key).text
    )
    if comment or repeated or beside:
        return False
    raise InputError(
        f"line {row.line}: {row.text.strip()[:60]!r} is in the table but has no wavelength; mend "
        "it, or give each table its own file"
    )


def _refuse_gaps_in_spaces(data: list[Row], key: int) -> None:
    short, long = (pick(data, key=lambda row: len(row.cells)) for pick in (min, max))
    require(
        len(long.cells) in (len(short.cells), key + 2),
        f"line {short.line}: spaces do not show which value is missing; use commas or tabs",
    )


def _refuse_split_decimals(data: list[Row], labels: list[str], key: int) -> None:
    """`400,0,53` may be 0.53, with a comma doing both jobs."""
    if not any(labels) and any("." in row.text for row in data):
        return
    unnamed = [n for n in range(key + 2, len(labels)) if not labels[n]]
    for row in data:
        require(
            all(row.at(n).number is None for n in unnamed),
            f"line {row.line}: has numbers in unnamed columns, as when commas are both separators "
            "and decimal marks; use points for decimals, or name every column",
        )


def _groups(data: list[Row], labels: list[str], key: int) -> dict[str, list[Row]]:
    """A long table has a row for each curve and wavelength, and a column that names the curve."""
    wavelengths = [row.at(key).number for row in data]
    if len(set(wavelengths)) > 0.75 * len(data):
        return {"": data}
    for n in sorted(set(range(len(labels))) - {key}):
        names = [row.at(n).text for row in data]
        textual = NAME.search(labels[n]) or all(row.at(n).number is None for row in data)
        if textual and all(names) and len(set(zip(names, wavelengths, strict=True))) == len(data):
            groups = collections.defaultdict(list)
            for name, row in zip(names, data, strict=True):
                groups[name].append(
                    row._replace(cells=[*row.cells[:n], Cell(), *row.cells[n + 1 :]])
                )
            return groups
    return {"": data}


def _columns(name: str, rows: list[Row], labels: list[str], key: int) -> list[Column]:
    columns, own_key = list[Column](), key
    for n in range(key + 1, len(labels)):
        filled = [row for row in rows if row.at(n).text.lower() not in _MISSING]
        cells = [row.at(n) for row in filled]
        if sum(cell.number is not None for cell in cells) < max(len(cells) / 2, 2):
            continue  # Notes, or the names of groups.
        unheaded = not any(labels) and columns and all((cell.number or 0) >= 200 for cell in cells)
        repeats = WAVELENGTH.match(labels[n]) or (
            unheaded and is_sorted([c.number or 0 for c in cells])
        )
        if repeats and as_wavelengths(cells, labels[n]) is not None:
            own_key = n
        else:
            columns.append(
                _column(f"{name} {labels[n]}".strip(), filled, own_key, n, labels[own_key])
            )
    return columns


def _column(label: str, rows: list[Row], key: int, n: int, key_label: str) -> Column:
    for row in rows:
        require(row.at(key).number is not None, f"line {row.line}: has a value but no wavelength")
        require(
            row.at(n).number is not None,
            f"line {row.line}: {row.at(n).text!r} is not a number; mend it, or leave it empty",
        )
    wavelengths = as_wavelengths([row.at(key) for row in rows], key_label)
    if wavelengths is None:
        numbers = [row.at(key).number or 0 for row in rows]
        raise InputError(
            f"its column {key_label or key + 1}, from {min(numbers):g} to {max(numbers):g}, is not "
            "wavelengths in nm or micrometres"
            + "; remove any thousands marks"
            * (min(numbers) < 3 < 100 < max(numbers))
        )
    signed = {row.at(n).percent for row in rows if row.at(n).number}
    require(len(signed) < 2, f"only some values of {label or 'its curve'} have a percent sign")
    return Column(label, wavelengths, np.array([row.at(n).number for row in rows]), True in signed)
