"""Which of the rows above a table name its columns, and what they say of each."""

import itertools
import re

import numpy as np

from jaxspec.errors import require
from jaxspec.io.curves.cells import Sheet
from jaxspec.io.curves.headings import NAME, WAVELENGTH, subject

type Header = tuple[list[int], list[tuple[str, ...]]]
"""Its rows, and each column's words from the top."""


_COMMENT = re.compile(r"(#|//|%\s)\s*(?P<words>\S+(:|\s+[^\s(\[]))?")


def column_header(above: Sheet, key: int, values: np.ndarray) -> Header:
    """Take the last row that heads the wavelengths in column `key`, or else the last row of all.

    If it names none of the `values`, the nearest full row of words does. If it does not tell them
    apart, as a row of units does not, the names are those over it.
    """
    corners, filled = above.text[:, key], above.text[:, values] != ""
    words = np.isnan(above.numbers[:, values]).any(axis=1)
    headed = [row for row, corner in enumerate(corners) if WAVELENGTH.search(corner)]
    comments = {
        row: match for row, corner in enumerate(corners) if (match := _COMMENT.match(corner))
    }
    plain = [row for row in range(len(corners)) if row not in comments]
    # A comment's own commas part it into cells. It is a header only if nothing else could be.
    prose = {
        row
        for row, match in comments.items()
        if not filled[row].all()
        or (row not in headed and (match["words"] or filled[plain].all(axis=1).any()))
    }
    # A line such as "Name: Grey" or "Pixels, 2048" is a setting of the instrument.
    last = [n for n in range(len(corners)) if not (n in prose and filled[n].any())][-1:]
    last = [
        n for n in last if (words[n] or len(values) > 1) and not corners[n].endswith((":", "="))
    ]
    found = [*last, *headed, *(row for row in last if not corners[row])]
    rows = [row for row in found if filled[row].any() and row not in prose][-1:]
    if headed and not rows:
        unsplit = above.separator == " " and len(values) > 1 and " " in corners[headed[-1]]
        require(not unsplit, "its header does not split into names at its spaces; use commas")
        rows = np.flatnonzero(filled.all(axis=1) & words).tolist()[-1:]
    lines = [above.text[row] for row in rows]
    if any(rows) and len({subject(cell.strip("[]()")) for cell in lines[0][values]} - {""}) < len(
        values
    ):
        upper, names = rows[0] - 1, above.text[rows[0] - 1]
        several = len(values) > 1 and (
            filled[upper].all() or (len(values) > 2 and all(names[key::2]))
        )
        if several or not corners[upper] or upper in headed:
            spread = itertools.accumulate(names.tolist(), _or_left)
            rows, lines = [upper, *rows], [[n * (not WAVELENGTH.search(n)) for n in spread], *lines]
    return rows, [tuple(each[n] for each in lines if each[n]) for n in range(len(above.columns))]


def _or_left(left: str, own: str) -> str:
    return own or left


def row_header(above: Sheet) -> Header:
    """Take the rows of a turned table that are headed as names, or else its rows of words."""
    headed = [row for row, corner in enumerate(above.text[:, 0]) if NAME.search(corner)]
    words = np.flatnonzero((np.isnan(above.numbers) & (above.text != ""))[:, 1:].any(axis=1))
    rows = headed or words.tolist() or list(range(len(above.rows)))[-1:]
    names = [" ".join(filter(None, cells)) for cells in above.text[rows].T[1:]]
    return rows, [(), *((name,) if name else () for name in names)]
