"""From a file to rows of cells, with the numbers among them parsed."""

import csv
import itertools
import math
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxspec.errors import require
from jaxspec.io.files import read_text
from jaxspec.io.limits import MAX_CELLS, MAX_TABLE_BYTES

EXCEL = (".xlsx", ".xlsm")

_DELIMITERS = ("\t", ";", ",", "|", " ")
_SAMPLE_CHARACTERS = 40_000
_UNIT = r"\s*(%|nm|[u\u03bc]m|[$\u20ac\u00a3\u00a5]|usd|eur|gbp)?"


class Cell(NamedTuple):
    text: str = ""
    number: float | None = None
    """`45%` is 0.45."""
    percent: bool = False


class Row(NamedTuple):
    line: int
    cells: list[Cell]
    text: str

    def at(self, column: int) -> Cell:
        return self.cells[column] if column < len(self.cells) else Cell()

    @property
    def numbers(self) -> int:
        return sum(cell.number is not None for cell in self.cells)


class Sheet(NamedTuple):
    name: str
    rows: list[Row]
    """Without the empty ones."""
    delimiter: str | None = None


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+"
    digits = rf"(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(
        rf"[<>$\u20ac\u00a3\u00a5]?\s*([-+]?(?:{digits})(?:e[-+]?\d+)?){_UNIT}", re.IGNORECASE
    )


_NUMBERS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _cell(text: str, mark: str) -> Cell:
    text = text.strip()
    match = _NUMBERS[mark].fullmatch(text.removeprefix("=").strip("\"' "))
    if match is None:
        return Cell(text)
    number = float(re.sub(rf"[^-+\deE{mark}]", "", match[1]).replace(",", "."))
    percent = match[2] == "%"
    return (
        Cell(text, number / 100 if percent else number, percent)
        if math.isfinite(number)
        else Cell(text)
    )


def _plain(text: str) -> str:
    """One spelling for minus signs, odd spaces and the micro sign."""
    return unicodedata.normalize("NFKC", text).translate({0x2212: "-", 0x200B: "", 0xFEFF: ""})


def _decimal_mark(texts: list[str]) -> str:
    """The one that reads more cells. In a tie, `1,250` is taken as a decimal, not as thousands."""

    def merit(mark: str) -> tuple[int, int]:
        read = [text for text in texts if _cell(text, mark).number is not None]
        return len(read), sum(mark in text for text in read)

    return max(".,", key=merit)


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":  # A comment's mark must not become a column.
        line = re.sub(r"^#\s+", "#", line.replace("\t", " ").strip())
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _text(path: Path) -> Sheet:
    lines = [
        (n, line) for n, line in enumerate(_plain(read_text(path)).splitlines(), 1) if line.strip()
    ]
    require(lines, "is empty, or is not text; save it as CSV or .xlsx")
    every = sum(len(line) for _, line in lines) // _SAMPLE_CHARACTERS + 1
    sample = [line for _, line in lines[:: min(every, len(lines) // 3 + 1)]]

    def dialect(delimiter: str) -> tuple[int, str, str]:
        rows = [_split(line[:_SAMPLE_CHARACTERS], delimiter) for line in sample]
        mark = _decimal_mark([text for row in rows for text in row])
        parsed = [Row(0, [_cell(text, mark) for text in row], "") for row in rows]
        # A wrong delimiter leaves debris, such as `5;0`, between the numbers that it finds.
        debris = re.compile(r"\d[;\t |,]+[-\d]|^[;,|]|[;,|]$")
        merit = sum(
            row.numbers
            - 3 * sum(c.number is None and bool(debris.search(c.text)) for c in row.cells)
            for row in parsed
            if row.numbers and len(row.cells) > 1
        )
        return merit, delimiter, mark

    _, delimiter, mark = max(map(dialect, _DELIMITERS), key=lambda found: found[0])
    rows, cells = [], 0
    for n, line in lines:
        texts = _split(line, delimiter)
        cells += len(texts)
        require(cells <= MAX_CELLS, f"has more than the {MAX_CELLS:,} cells allowed")
        rows.append(Row(n, [_cell(text, mark) for text in texts], line))
    return Sheet("", [row for row in rows if any(cell.text for cell in row.cells)], delimiter)


def _excel(path: Path) -> Iterator[Sheet]:
    import openpyxl  # It is slow to import.

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    require(size <= 4 * MAX_TABLE_BYTES, f"unpacks to {size:,} bytes, which is past the limit")
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # The stated ones are often wrong.
            found, cells, blanks = [], 0, False
            for line, row in enumerate(sheet.iter_rows(), 1):
                cells += len(row)
                require(cells <= MAX_CELLS, f"has more than the {MAX_CELLS:,} cells allowed")
                blanks |= any(map(_is_blank_but_stored, row))
                if any(cell.value is not None for cell in row):
                    found.append((line, [(cell.value, cell.number_format) for cell in row]))
            typed = (_plain(v) for _, row in found for v, _ in row if isinstance(v, str))
            mark = _decimal_mark(list(itertools.islice(typed, 5000)))
            rows = [(line, [_excel_cell(*cell, mark) for cell in row]) for line, row in found]
            if sheet.sheet_state == "visible":
                if blanks:
                    _check_formulas(
                        sheet, openpyxl.load_workbook(file, read_only=True)[sheet.title]
                    )
                yield Sheet(sheet.title, [Row(n, r, " ".join(c.text for c in r)) for n, r in rows])


def _is_blank_but_stored(cell: Any) -> bool:
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "row")


def _check_formulas(results: Any, formulas: Any) -> None:
    """A workbook that a program wrote has no results for its formulas, so they would be skipped."""
    formulas.reset_dimensions()
    pairs = zip(
        *(itertools.chain.from_iterable(s.iter_rows()) for s in (results, formulas)), strict=True
    )
    lost = [
        own.coordinate for own, cell in pairs if cell.data_type == "f" and _is_blank_but_stored(own)
    ]
    require(
        len(lost) < 3,  # Fewer make no curve.
        f"its formulas, as in {''.join(lost[:1])}, have no stored results; open it in a "
        "spreadsheet and save it again",
    )


def _excel_cell(value: Any, number_format: str | None, mark: str) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        # A quoted or escaped sign is only a label, which Excel does not scale by.
        scaled = "%" in re.sub(r'"[^"]*"|\\.', "", number_format or "")
        labelled = "%" in (number_format or "") and not scaled
        return Cell(str(value), value / 100 if labelled else float(value), scaled or labelled)
    return Cell() if value is None else _cell(_plain(str(value)), mark)


def read_sheets(path: Path) -> list[Sheet]:
    require(path.suffix.lower() not in (".xls", ".ods"), "save it as .xlsx or CSV")
    return list(_excel(path)) if path.suffix.lower() in EXCEL else [_text(path)]
