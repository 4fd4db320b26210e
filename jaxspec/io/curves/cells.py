"""From a text file or a workbook to sheets of cells, with the numbers among them parsed."""

import csv
import io
import math
import re
import statistics
import unicodedata
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.io.files import read_text
from jaxspec.io.limits import MAX_CELLS, MAX_TABLE_BYTES

EXCEL = (".xlsx", ".xlsm")

_TOO_MANY = f"has more than the {MAX_CELLS:,} cells allowed"
_SAMPLE = 100  # Lines that the separator and the decimal mark are judged by.
_MOST_LOST = 2  # Formulas with no result. So few are notes, and no curve.
_LABEL = r"[<>]|(?:spectral(?: data)?|spec|nm|wl)[_ ]?(?:nm)?_?"  # As in SPECTRAL_400.
_DIGITS = r"(?:[1-9]\d{0,2}(?:[,' ]\d{3})+|\d+)(?:\.\d+)?|\.\d+"
_UNIT = r"%|\[?nm\]?|[u\u03bc]m"
_NUMBER = re.compile(rf"(?:{_LABEL})? *([-+]?(?:{_DIGITS})(?:e[-+]?\d+)?) *(?:{_UNIT})?", re.I)
_CURRENCY = re.compile(r" ?(?:[A-Z]{0,2}\$|[\u00a3\u00a5\u20a0-\u20bf]|\b(?:USD|EUR|GBP|CHF)\b) ?")
_SWAP_MARKS = str.maketrans(".,", ",.")
_WORD = re.compile(r'"[^"]*"|\S+(?:\s*[(\[][^)\]]*[)\]])?')  # With its unit, if that is bracketed.


class Sheet(NamedTuple):
    """A rectangle of cells, without its empty rows and columns."""

    text: np.ndarray
    numbers: np.ndarray
    """NaN where a cell is no number. `45%` is 45."""
    rows: np.ndarray
    """Where each row is in the file, as in "line 3"."""
    columns: np.ndarray
    separator: str | None

    def take(self, rows: Any, columns: Any = slice(None)) -> "Sheet":
        """Select rows and columns."""
        text, numbers = self.text[rows][:, columns], self.numbers[rows][:, columns]
        return Sheet(text, numbers, self.rows[rows], self.columns[columns], self.separator)

    def transposed(self) -> "Sheet":
        """Swap its rows and columns."""
        return Sheet(self.text.T, self.numbers.T, self.columns, self.rows, self.separator)

    def line(self, row: int | np.integer) -> str:
        """Join a row's text."""
        return " ".join(filter(None, self.text[row]))


def read_sheets(path: Path, wanted: str | None) -> dict[str, Sheet]:
    """Read the visible sheets by name: only the `wanted` one, if the file has it."""
    require(path.suffix.lower() not in (".xls", ".ods"), "save it as .xlsx or CSV")
    return dict(_workbook(path, wanted)) if path.suffix.lower() in EXCEL else {"": _text(path)}


def parse_number(text: str, mark: str) -> float:
    """Parse a cell that has this decimal mark, and perhaps a unit. NaN stands for no number."""
    text = text if mark == "." else text.translate(_SWAP_MARKS)
    try:
        return number if math.isfinite(number := float(text)) and "_" not in text else math.nan
    except ValueError:
        plain = unicodedata.normalize("NFKC", text).translate({0x2212: "-", 0x200B: ""})
        match = _NUMBER.fullmatch(plain.removeprefix("=").strip("\"' "))
        return float(re.sub("[,' ]", "", match[1])) if match else math.nan


def _numbers(cells: list[str], mark: str) -> list[str]:
    return [cell for cell in cells if not math.isnan(parse_number(cell, mark))]


def _decimal_mark(cells: list[str]) -> str:
    """Choose the one that reads more cells. In a tie, `1,250` is a decimal, not thousands."""
    read = {mark: _numbers(cells, mark) for mark in ".,"}
    return max(read, key=lambda mark: (len(read[mark]), "".join(read[mark]).count(mark)))


def _sheet(rows: dict[int, list[str]], mark: str, separator: str | None = None) -> Sheet:
    """Make a sheet of rows of any lengths, which are given by their line numbers."""
    width = max(map(len, rows.values()), default=0)
    require(width * len(rows) <= MAX_CELLS, _TOO_MANY)
    text = np.full((len(rows), width), "", object)
    for slots, cells in zip(text, rows.values(), strict=True):
        slots[: len(cells)] = [cell.strip() for cell in cells]
    filled = text != ""
    numbers = np.full(text.shape, np.nan)
    numbers[filled] = [parse_number(cell, mark) for cell in text[filled]]
    lines = np.array([f"line {number}" for number in rows], object)
    columns = np.array([f"column {number + 1}" for number in range(width)], object)
    return Sheet(text, numbers, lines, columns, separator).take(filled.any(1), filled.any(0))


def _text(path: Path) -> Sheet:
    lines = list(io.StringIO(read_text(path), newline=None))
    filled = list(filter(str.strip, lines))
    require(filled, "is empty")
    require(not any("\0" in line for line in lines), "is in no format that jaxspec reads")
    sample = filled[:: len(filled) // _SAMPLE + 1]
    separator, mark = _dialect([_CURRENCY.sub("", line[:500]) for line in sample])
    require(sum(line.count(separator) for line in lines) <= 4 * MAX_CELLS, _TOO_MANY)
    rows = _split(lines, separator)
    if separator == "\t":  # Someone may have added a line with spaces.
        typed = {n: row[0].split() for n, row in rows.items() if len(row) == 1}
        rows |= {n: row for n, row in typed.items() if row == _numbers(row, mark)}
    if separator == " ":
        width = statistics.mode(map(len, filter(None, rows.values())))
        for number, row in rows.items():
            if len(_numbers(row, mark)) <= len(row) / 2:
                rows[number] = _split_names(lines[number - 1], width)
    return _sheet(rows, mark, separator)


def _dialect(lines: list[str]) -> tuple[str, str]:
    """Choose the separator and decimal mark that make the largest share of the cells numbers."""
    marks, shares = {}, {}
    for separator in "\t;|, ":
        rows = [list(filter(None, _split([line], separator)[1])) for line in lines]
        mark = marks[separator] = _decimal_mark([cell for row in rows for cell in row])
        shares[separator] = sum(len(_numbers(row, mark)) / len(row) for row in rows if row[1:])
    best = max(shares, key=shares.__getitem__)
    if not shares[best]:  # As in a list of prices with words beside them.
        return max("\t;|,", key=lambda sign: sum(sign in line for line in lines)), marks[best]
    if best == " " and shares["\t"] > 0.6 * shares[best]:
        best = "\t"  # A tab is a space too, and names hold numbers.
    return best, marks[best]


def _split_names(line: str, width: int) -> list[str]:
    """Split a line into so many names, which may hold the spaces that also part the columns."""
    line = line.strip().lstrip("#").strip()
    splits = re.split(r"\s{2,}|\t", line), _WORD.findall(line)
    names = next((split for split in splits if len(split) == width), [line])
    return [name.strip('"') for name in names]


def _split(lines: list[str], separator: str) -> dict[int, list[str]]:
    if separator == " ":
        return dict(enumerate(map(str.split, lines), 1))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return {reader.line_num: row for row in reader}  # noqa: B035  Reading moves it on.


def _workbook(path: Path, wanted: str | None) -> Iterator[tuple[str, Sheet]]:
    import openpyxl  # It is slow to import.

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    require(size <= 4 * MAX_TABLE_BYTES, f"unpacks to {size:,} bytes, which is past the limit")
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        named = [sheet for sheet in sheets if wanted and sheet.title.lower() == wanted.lower()]
        for sheet in named or [sheet for sheet in sheets if sheet.sheet_state == "visible"]:
            rows = dict(_rows(sheet))
            cells = [cell for row in rows.values() for cell in row if hasattr(cell, "row")]
            if blank := {c.coordinate for c in cells if c.value is None and c.data_type == "n"}:
                _require_results(openpyxl.load_workbook(file, read_only=True)[sheet.title], blank)
            mark = _decimal_mark([c.value for c in cells if isinstance(c.value, str)][:5000])
            text = {line: [_typed(cell, mark) for cell in row] for line, row in rows.items()}
            yield sheet.title, _sheet(text, mark)


def _require_results(sheet: Any, blank: set[str]) -> None:
    """Refuse a sheet whose blank cells are formulas, as when a program wrote it."""
    formulas = (cell.coordinate for _, row in _rows(sheet) for cell in row if cell.data_type == "f")
    lost = [place for place in formulas if place in blank]
    if len(lost) > _MOST_LOST:
        raise InputError(
            f"its formulas, as in {lost[0]}, have no stored results; open it in a spreadsheet and "
            "save it again"
        )


def _rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # The stated ones are often wrong.
    count = 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        count += len(row)
        require(count <= MAX_CELLS, _TOO_MANY)
        if row:
            yield line, row


def _typed(cell: Any, mark: str) -> str:
    """Write a workbook's cell as someone would type it."""
    if type(cell.value) not in (int, float):
        return "" if cell.value is None else str(cell.value)
    # A quoted or escaped percent sign is only a label, which Excel does not scale by.
    sign = "%" if "%" in (cell.number_format or "") else ""
    scaled = sign and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format)
    return str(100 * cell.value if scaled else cell.value).replace(".", mark) + sign
