"""What a table's header says of each column."""

import re

import numpy as np

from jaxspec.errors import require
from jaxspec.io.curves.cells import Cell, Row
from jaxspec.io.wavelengths import to_nm

WAVELENGTH = re.compile(
    r"\W*(wave(?! ?n)|wellenl|longueur|lambda|\u03bb|(wl|wvl|nm|[u\u03bc]m|microns?)(\b|_))", re.I
)
"""Matches the start of a heading."""
NAME = re.compile(r"name|filter|gel|label|number|\bid\b|code|patch", re.I)
PRICE = re.compile(r"\W*((unit|list)[ _])?(price|cost|preis|prix)(\b|_)", re.I)

_WORD = re.compile(r'"[^"]*"|\S+(?:\s*[(\[][^)\]]*[)\]])?')  # With its unit, if that is bracketed.
MOST_ROWS = 3


def as_wavelengths(cells: list[Cell], heading: str = "") -> np.ndarray | None:
    """The numbers among the cells in nm, if they can be wavelengths."""
    numbers = np.array([cell.number for cell in cells if cell.number is not None])
    return to_nm(numbers, heading) if len(np.unique(numbers)) > 1 else None


def headings(near: list[Row], key: int, width: int, spaced: bool) -> list[str]:
    """Each column's heading, from the last few rows above the data.

    `key` is the wavelengths' column. A header may have a row of names and one of units,
    and a rule or a marker below it.
    """
    if spaced:
        near = [row._replace(cells=_split_words(row.text, width)) for row in near]
    wide = [
        row for row in near if any(re.search(r"\w|%", cell.text) for cell in row.cells[key + 1 :])
    ]
    header = [row for row in wide if not row.at(key).text or WAVELENGTH.match(row.at(key).text)]
    if not header and wide and wide[-1] is near[-1]:
        header = wide[-1:]
    if header and header[0] is not near[0]:
        # Instruments put each curve's name over its own wavelengths, to the left of its values.
        names = near[near.index(header[0]) - 1]
        pairs = range(key, width - 1, 2)
        if len(pairs) > 1 and all(names.at(n).text and not names.at(n + 1).text for n in pairs):
            header = [names._replace(cells=[Cell(), *names.cells]), *header]
    labels = [" ".join(filter(None, (row.at(n).text for row in header))) for n in range(width)]
    plotted = {"x": "wavelength", "y": "value"}  # As plot digitisers head them.
    if labels[key].lower() == "x":
        return [
            re.sub(r"\b[xy]$", lambda m: plotted[m[0].lower()], text, flags=re.I) for text in labels
        ]
    return labels


def _split_words(text: str, width: int) -> list[Cell]:
    """A header whose names hold the spaces that also part the columns."""
    text = text.strip().lstrip("#").strip()
    for parts in (re.split(r"\s{2,}|\t", text), _WORD.findall(text)):
        if len(parts) == width:
            return [Cell(part.strip('"')) for part in parts]
    first = _WORD.match(text)
    if not (first and WAVELENGTH.match(text)):
        return [Cell(text)]
    require(
        width == 2,
        f"its header {text[:60]!r} does not split into {width} names; use commas or tabs",
    )
    return [Cell(first[0]), Cell(text[first.end() :].strip())]
