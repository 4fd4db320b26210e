"""CSV that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxspec.io.files import atomic


def write_csv(path: Path, rows: Iterable[Sequence[str | float]]) -> None:
    """Write rows for a spreadsheet, in which no text is taken as a formula."""
    # The byte order mark tells Excel that the file is UTF-8.
    with atomic(path) as partial:
        partial.write_text(csv_text(rows), "utf-8-sig", newline="")


def csv_text(rows: Iterable[Sequence[str | float]]) -> str:
    """Give the same as text."""
    csv.writer(text := io.StringIO()).writerows([_as_text(cell) for cell in row] for row in rows)
    return text.getvalue()


def _as_text(cell: str | float) -> str | float:
    """Quote a name that starts like a formula, which a spreadsheet would run."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell
