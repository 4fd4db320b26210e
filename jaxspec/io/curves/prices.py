"""Prices, from a column or a row of a table."""

from pathlib import Path

from jaxspec.errors import require
from jaxspec.io.curves.cells import Cell, Row, read_sheets
from jaxspec.io.curves.headings import NAME, PRICE, WAVELENGTH
from jaxspec.io.curves.units import bare_name
from jaxspec.io.files import reading


def read_prices(path: Path) -> dict[str, float]:
    """By each filter's name. It is empty if nothing is headed as a price."""
    prices: dict[str, float] = {}
    with reading(path):
        for sheet in read_sheets(path):
            for line, name, cell in _priced(sheet.rows):
                price = -1 if cell.number is None else cell.number
                require(price >= 0, f"line {line}: {cell.text!r} is not a price")
                require(
                    prices.setdefault(name, price) == price, f"line {line}: {name} has two prices"
                )
    return prices


def _priced(rows: list[Row]) -> list[tuple[int, str, Cell]]:
    for index, row in enumerate(rows):
        column = next((n for n, cell in enumerate(row.cells) if PRICE.match(cell.text)), None)
        if column is None or len(row.cells) < 2:
            continue
        header = next((above for above in rows if WAVELENGTH.match(above.at(0).text)), None)
        if column == 0 and header:
            names = (bare_name(cell.text) for cell in header.cells[1:])
            found = [
                (row.line, name, cell) for name, cell in zip(names, row.cells[1:], strict=False)
            ]
        else:
            named = (
                n for n, cell in enumerate(row.cells) if NAME.search(cell.text) and n != column
            )
            key = next(named, int(column == 0))
            found = [
                (below.line, below.at(key).text, below.at(column)) for below in rows[index + 1 :]
            ]
        return [(line, name, cell) for line, name, cell in found if name and cell.text]
    return []
