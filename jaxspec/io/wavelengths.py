"""Wavelengths as files and users give them."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from jaxspec.errors import InputError
from jaxspec.io.files import read_text
from jaxspec.io.limits import MAX_BANDS
from jaxspec.io.options import parse_range

SHORTEST, LONGEST = 100, 30_000
"""In nm. The range is too narrow for a value to fit it in two units."""

NUMBER = re.compile(r"\d+(?:\.\d+)?")

_WITH_UNIT = re.compile(r"[\d.]+[ _]?([nu\u00b5\u03bc]m|nanom|microm)", re.IGNORECASE)
_ANGSTROMS = re.compile("angstr|\u00e5", re.IGNORECASE)
_NO_LENGTH = re.compile(r"wave ?n|cm\W{0,2}1|1/cm|\bev\b|hz|index", re.IGNORECASE)


def to_nm(values: ArrayLike, units: str = "") -> np.ndarray | None:
    """Convert nm, micrometres, metres or labelled angstroms to nm; or None if they are none."""
    values = np.asarray(values, float)
    counting = values[0] in (0, 1) and np.all(np.diff(values) == 1)
    if counting or _NO_LENGTH.search(units):
        return None
    for factor in [0.1] if _ANGSTROMS.search(units) else [1, 1e3, 1e9]:
        # Rounded, as 0.41 micrometres in float32 is not quite 410 nm.
        scaled = (values * factor).round(3)
        if np.all((scaled >= SHORTEST) & (scaled <= LONGEST)):
            return scaled
    return None


def as_wavelengths(cells: np.ndarray, units: str = "") -> np.ndarray | None:
    """Do as `to_nm` with a table's cells, of which the empty ones are NaN."""
    numbers = cells[np.isfinite(cells)]
    return to_nm(numbers, units) if len(numbers) and np.ptp(numbers) else None


def is_sorted(wavelengths: np.ndarray) -> bool:
    """Check that they only rise or only fall."""
    return set(np.sign(np.diff(wavelengths))) in ({1}, {-1})


def bands_in_nm(
    centres: np.ndarray, widths: np.ndarray | None, units: str = ""
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Convert bands' centres as `to_nm` does, and their widths by the same factor."""
    nm = to_nm(centres, units)
    if nm is None or widths is None or len(widths) != len(nm) or not np.all(widths > 0):
        return nm, None
    return nm, (widths * 10 ** np.log10(nm[0] / centres[0]).round()).round(6)


def varying_numbers(labels: Iterable[str]) -> tuple[re.Match[str], ...]:
    """Find the one number that differs between the labels, in each of them."""
    # By value, as GDAL names a band 400 nm (400.0 Nanometers).
    columns = {
        tuple(float(match[0]) for match in column): column
        for column in zip(*map(NUMBER.finditer, labels), strict=False)
        if len({match[0] for match in column}) > 1
    }
    # Of several, as in b1_400, the small ones count the bands.
    likely = [numbers for numbers in columns if len(columns) == 1 or min(numbers) >= SHORTEST]
    return columns[likely[0]] if len(likely) == 1 else ()


def named_wavelengths(labels: Iterable[str]) -> np.ndarray | None:
    """Read wavelengths from the names of bands.

    Without a unit, numbers in steps of one or with a leading zero are a counter, as in IMG_0402.
    """
    if not (matches := varying_numbers(labels)):
        return None
    numbers = np.array([match[0] for match in matches], float)
    with_unit = all(_WITH_UNIT.match(match.string, match.start()) for match in matches)
    padded = any(match[0].startswith("0") for match in matches) and numbers.max() < 1000
    counting = padded or 1 in np.diff(numbers)
    optical = numbers.min() >= 200 and numbers.max() <= 3000
    return to_nm(numbers) if with_unit or (optical and not counting) else None


def parse_list(text: str | Path) -> np.ndarray:
    """Parse FIRST:LAST:STEP, numbers with commas between, or a text file of either."""
    listed = read_text(text) if isinstance(text, Path) else text
    with contextlib.suppress(ValueError):
        numbers = np.array(parse_range(listed, MAX_BANDS) or re.findall(r"[^\s,;]+", listed), float)
        if len(numbers) > 1 and (wavelengths := to_nm(numbers)) is not None:
            return wavelengths
    raise InputError(
        f"`file_wavelengths` {text}: write FIRST:LAST:STEP in nm with a whole number of steps, "
        "a list such as 450,550,650, or the name of a text file of numbers"
    )
