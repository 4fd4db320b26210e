"""Which of the rows above a table name its columns, and what they say of each."""

import itertools
import re

import numpy as np

from jaxspec.errors import require
from jaxspec.io.curves.cells import Sheet
from jaxspec.io.curves.headings import NAME, WAVELENGTH, subject

type Headings = list[tuple[str, ...]]
"""Each column's words, from the top."""
type Header = tuple[list[int], Headings]
"""Its rows, and what they say."""

_COMMENT = re.compile(r"(#|//|%\s)\s*(?P<words>\S+(:|\s+[^\s(\[]))?")


def column_header(above: Sheet, key: int, values: np.ndarray) -> Header:
    """Take the last row that heads the wavelengths in column `key`, or else the last row of all.

    If it names none of the `values`, the nearest full row of words does. If it does not tell them
    apart, as a row of units does not, the names are those over it.
    """
    rows = _heading_rows(above, key, values)[-1:]
    lines = above.text[rows].tolist()
    if any(rows) and _has_names_above(above, rows[0], key, values):
        # A name over a pair of columns, or in a merged cell, stands in the leftmost.
        names = itertools.accumulate(above.text[rows[0] - 1].tolist(), _or_left)
        lines.insert(0, ["" if WAVELENGTH.search(name) else name for name in names])
        rows.insert(0, rows[0] - 1)
    return rows, [tuple(line[n] for line in lines if line[n]) for n in range(len(above.columns))]


def _or_left(left: str, name: str) -> str:
    return name or left


def _heading_rows(above: Sheet, key: int, values: np.ndarray) -> list[int]:
    """List the rows that could be the header, the likeliest last."""
    corners = above.text[:, key]
    filled = above.text[:, values] != ""
    is_full = filled.all(axis=1)
    has_words = np.isnan(above.numbers[:, values]).any(axis=1)
    headed = [row for row, corner in enumerate(corners) if WAVELENGTH.search(corner)]
    comments = {
        row: match for row, corner in enumerate(corners) if (match := _COMMENT.match(corner))
    }
    # A comment's own commas part it into cells. It is a header only if nothing else could be.
    has_rival = np.delete(is_full, list(comments)).any()
    prose = {
        row
        for row, match in comments.items()
        if not is_full[row] or (row not in headed and (match["words"] or has_rival))
    }
    last = [row for row in range(len(corners)) if not (row in prose and filled[row].any())][-1:]
    # A line such as "Name: Grey" or "Pixels, 2048" is a setting of the instrument.
    last = [
        row
        for row in last
        if (has_words[row] or len(values) > 1) and not corners[row].endswith((":", "="))
    ]
    candidates = *last, *headed, *(row for row in last if not corners[row])
    rows = [row for row in candidates if filled[row].any() and row not in prose]
    if rows or not headed:
        return rows
    unsplit = above.separator == " " and len(values) > 1 and " " in corners[headed[-1]]
    require(not unsplit, "its header does not split into names at its spaces; use commas")
    return np.flatnonzero(is_full & has_words).tolist()


def _has_names_above(above: Sheet, row: int, key: int, values: np.ndarray) -> bool:
    """Check whether a header does not tell its columns apart, and the row over it names them."""
    subjects = {subject(cell.strip("[]()")) for cell in above.text[row, values]} - {""}
    upper = above.text[row - 1]
    names_each = len(values) > 1 and all(upper[values])
    names_pairs = len(values) > 2 and all(upper[key::2])
    names_one = not upper[key] or WAVELENGTH.search(upper[key])
    return len(subjects) < len(values) and bool(names_each or names_pairs or names_one)


def row_header(above: Sheet) -> Header:
    """Take the rows of a turned table that are headed as names, or else its rows of words."""
    headed = [row for row, corner in enumerate(above.text[:, 0]) if NAME.search(corner)]
    words = np.flatnonzero((np.isnan(above.numbers) & (above.text != ""))[:, 1:].any(axis=1))
    rows = headed or words.tolist() or list(range(len(above.rows)))[-1:]
    names = [" ".join(filter(None, cells)) for cells in above.text[rows].T[1:]]
    return rows, [(), *((name,) if name else () for name in names)]
