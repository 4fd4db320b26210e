"""Tables in which each curve is a row, turned so that it is a column."""

import re

import numpy as np

from jaxspec.errors import require
from jaxspec.io.curves.cells import Cell, Row
from jaxspec.io.curves.headings import NAME, WAVELENGTH, as_wavelengths

_LEAST_SAMPLES = 3
_NUMBERED = re.compile(r"(?:spectral|spec|nm|wl)[_ ]?(?:nm)?[_ ]?(\d{3,4})", re.I)


def with_numbered_headings(row: Row) -> Row:
    """Colour instruments head each wavelength's column as in SPECTRAL_400."""
    found = [cell.number is None and _NUMBERED.fullmatch(cell.text) for cell in row.cells]
    if sum(map(bool, found)) < _LEAST_SAMPLES:
        return row
    cells = zip(row.cells, found, strict=True)
    return row._replace(cells=[Cell(cell.text, float(m[1])) if m else cell for cell, m in cells])


def turned(rows: list[Row]) -> list[Row] | None:
    """None if the wavelengths do not run along a row. `rows` are those with several numbers."""
    fullest = max(row.numbers for row in rows)
    rows = rows[next(n for n, row in enumerate(rows) if row.numbers >= 0.8 * fullest) :]
    if stepped := _from_first_and_step(rows):
        return stepped
    head, *body = rows
    across = as_wavelengths(head.cells)
    if across is None or len(across) < _LEAST_SAMPLES or not (body and is_sorted(across)):
        return None
    start = next(n for n, cell in enumerate(head.cells) if cell.number is not None)
    if start == 0:  # With no names, only two rows are plainly one curve.
        return _turn(rows, 0) if len(body) == 1 else None
    corner = head.at(start - 1).text
    in_micrometres = (head.at(start).number or 0) < across[0]
    if in_micrometres and corner and not (WAVELENGTH.match(corner) or NAME.search(corner)):
        return None  # It is likelier a curve, whose values happen to rise.
    down = as_wavelengths([row.at(start - 1) for row in body])
    return _turn(rows, start) if down is None or _runs_across(head, across, down) else None


def is_sorted(values: np.ndarray | list[float]) -> bool:
    return len(set(np.sign(np.diff(values)))) == 1


def _runs_across(head: Row, across: np.ndarray, down: np.ndarray) -> bool:
    """For filters that are named by numbers, which could be wavelengths themselves."""
    even_across, even_down = (len(v) > 2 and np.ptp(np.diff(v)) < 0.01 for v in (across, down))
    if even_across != even_down:
        return bool(even_across)
    corner = " ".join(cell.text for cell in head.cells if cell.number is None).strip()
    require(
        WAVELENGTH.match(corner) or NAME.search(corner),
        f"line {head.line}: both this row and the first column could be wavelengths; write "
        "Wavelength in the corner if they run down, or Filter if they run across",
    )
    return not WAVELENGTH.match(corner)


def _from_first_and_step(rows: list[Row]) -> list[Row] | None:
    """Rows of a name, a first wavelength, a step and then the values, as Roscolux is published."""
    (first, step), *others = {(row.at(1).number, row.at(2).number) for row in rows}
    count = max(len(row.cells) for row in rows) - 3
    if others or len(rows) < 2 or count < 5 or not (first and step and first >= 200):
        return None
    head = Row(rows[0].line, [Cell(), *(Cell("nm", first + step * n) for n in range(count))], "")
    return _turn([head, *(row._replace(cells=[row.at(0), *row.cells[3:]]) for row in rows)], 1)


def _turn(rows: list[Row], start: int) -> list[Row]:
    """The cells before `start` name each row."""
    corner, *names = (" ".join(cell.text for cell in row.cells[:start]).strip() for row in rows)
    head = Row(rows[0].line, [Cell(f"wavelength {corner}"), *map(Cell, names)], "")
    columns = (n for n, cell in enumerate(rows[0].cells) if cell.number is not None)
    return [head, *(Row(head.line, [row.at(n) for row in rows], "") for n in columns)]
