"""Whether a table's wavelengths run along a row, in which case it is turned to run down."""

import statistics

import numpy as np

from jaxspec.errors import require
from jaxspec.io.curves.cells import Sheet
from jaxspec.io.curves.headings import IDENTIFIER, NAME, WAVELENGTH
from jaxspec.io.wavelengths import NUMBER, as_wavelengths, is_sorted, named_wavelengths

LEAST_SAMPLES = 3


def turned(sheet: Sheet) -> Sheet | None:
    """Turn the table if its first full row of numbers, and no column, holds the wavelengths."""
    sheet = _with_labels_read(sheet)
    counts = np.isfinite(sheet.numbers).sum(axis=1)
    if counts.max(initial=0) < LEAST_SAMPLES:
        return None
    full = min(0.8 * counts.max(), counts.max() - 2)  # A row may add a name and a price.
    top = int(np.argmax(counts >= max(full, LEAST_SAMPLES)))
    table = sheet.take([n for n in range(top, len(counts)) if any(sheet.text[n, 1:])])
    if stepped := _from_first_and_step(table):
        return stepped.transposed()
    across = as_wavelengths(table.numbers[0])
    numeric = np.isfinite(table.numbers[0])
    headed = any(
        any(map(WAVELENGTH.search, sheet.text[: top + 9, n]))
        and as_wavelengths(table.numbers[:, n]) is not None
        for n in np.flatnonzero(numeric)
    )
    if across is None or not is_sorted(across) or (headed and len(table.rows) > LEAST_SAMPLES):
        return None
    first = next(n for n, cell in enumerate(table.text[0]) if not n or WAVELENGTH.search(cell))
    down = as_wavelengths(table.numbers[:, first])
    if down is None or len(down) < max(LEAST_SAMPLES, len(table.rows) / 2):
        return table.transposed()
    if numeric[first]:
        return None
    # Its filters are named by numbers. The corner's word and even spacing each have a vote.
    even_across, even_down = (np.ptp(np.diff(numbers)) < 0.01 for numbers in (across, down))
    votes = {even_across} - {even_down}  # True is for across.
    corner = table.text[0, first]
    if WAVELENGTH.search(corner):
        votes.add(False)
    elif NAME.search(corner) or IDENTIFIER.search(corner):
        votes.add(True)
    require(
        len(votes) == 1,
        f"{table.rows[0]}: both this row and the first column could be wavelengths; write "
        "Wavelength in the corner if they run down or Filter if across, or put letters in the "
        "names",
    )
    return table.transposed() if votes.pop() else None


def _with_labels_read(sheet: Sheet) -> Sheet:
    """Read headings such as X900 or NIR.900 nm as wavelengths, unless a column holds those.

    In that case they are the names of filters, such as LP500.
    """
    numeric = np.isfinite(sheet.numbers)
    counts = numeric.sum(axis=1)
    first = int(np.argmax(counts >= counts.max(initial=0) / 2)) if counts.size else 0
    if not first:
        return sheet
    headings = sheet.text[first - 1]
    patterns = [NUMBER.sub("#", cell) for cell in headings]
    labelled = np.equal(patterns, statistics.mode(patterns)) & ~numeric[first - 1]
    wavelengths = named_wavelengths(headings[labelled])
    if wavelengths is None or any(
        as_wavelengths(sheet.numbers[first:, n]) is not None
        and (WAVELENGTH.search(headings[n]) or not (n or IDENTIFIER.search(headings[n])))
        for n in np.flatnonzero(~labelled)
    ):
        return sheet
    numbers = sheet.numbers.copy()
    numbers[first - 1, labelled] = wavelengths
    return sheet._replace(numbers=numbers)


def _from_first_and_step(table: Sheet) -> Sheet | None:
    """Expand rows of a name, a first wavelength, a step and values, as Roscolux is published."""
    first, step = table.numbers[0, 1:3]
    count = len(table.columns) - 3
    alike = len(table.rows) > 1 and np.all(table.numbers[:, 1:3] == (first, step))
    if not (alike and count >= 5 and first >= 200 and 0 < step < first):
        return None
    table = table.take([0, *range(len(table.rows))], [0, *range(3, 3 + count)])  # A copy.
    table.text[0, 0] = "Name"
    table.numbers[0] = [np.nan, *(first + step * np.arange(count))]
    return table
