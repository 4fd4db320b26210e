"""Prices, from a column or a row of a table."""

import math
import re
from pathlib import Path

from jaxspec.errors import require
from jaxspec.io.curves.cells import Sheet, parse_number, read_sheets
from jaxspec.io.curves.headings import NAME, PRICE, WAVELENGTH
from jaxspec.io.files import reading

_CURRENCY = r"[^\w\s#.,/-]|[A-Z]{1,2}\$|[A-Z]{3}|(?i:eur|usd|gbp|chf|euros?|kr|fr|rs|z\u0142)\.?"
_PRICE = re.compile(
    rf"(?:(?:{_CURRENCY}|ca\.?|approx\.?)\s*)*([\d.,' \u00a0]*\d(?:[eE][-+]?\d+)?)(?:[.,]-*)?"
    rf"(?:{_CURRENCY})?(?:[\s/]\D*)?"
)


def parse_price(text: str) -> float | None:
    """Parse 12.50, 12,50 or 1,249.50, with any currency. POA, TBD Q3 or #DIV/0! is no price."""
    amount = match[1] if (match := _PRICE.fullmatch(text.strip())) else ""
    marks = ",." if re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+", amount) else ".,"
    prices = (parse_number(amount, mark) for mark in marks)
    return next((price for price in prices if 0 <= price < math.inf), None)


def read_prices(path: Path, sheet: str | None = None) -> tuple[dict[str, float], set[str]]:
    """Read a price list by each filter's name. Also return its sheets' names, in lower case."""
    prices: dict[str, float] = {}
    with reading(path):
        sheets = read_sheets(path, sheet)
        for cells in sheets.values():
            for place, name, text in _priced(cells) or _priced(cells.transposed()):
                if (price := parse_price(text)) is not None:
                    require(
                        prices.setdefault(name, price) == price, f"{place}: {name} has two prices"
                    )
    return prices, set(map(str.lower, sheets))


def _priced(sheet: Sheet) -> list[tuple[str, str, str]]:
    """List the place, the name and the price of each row under a heading of prices."""
    for top, cells in enumerate(sheet.text):
        column = next((n for n, cell in enumerate(cells) if PRICE.search(cell)), None)
        others = [n for n, cell in enumerate(cells) if n != column]
        named = [n for n in others if NAME.search(cells[n]) or WAVELENGTH.search(cells[n])]
        if column is not None and others and (named or math.isnan(sheet.numbers[top, others[0]])):
            below = sheet.take(slice(top + 1, None), [(named or others)[0], column])
            return [
                (place, *row) for place, row in zip(below.rows, below.text, strict=True) if row[0]
            ]
    return []
