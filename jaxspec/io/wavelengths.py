"""Wavelengths as files and users give them."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io.files import read_text
from jaxspec.io.limits import MAX_BANDS
from jaxspec.io.options import parse_range

SHORTEST, LONGEST = 100, 30_000
"""In nm. The range is too narrow for a value to fit it in two units."""

NUMBER = re.compile(r"\d+(?:\.\d+)?")

_ANGSTROMS = re.compile("angstr|\u00e5", re.IGNORECASE)
_NO_LENGTH = re.compile(r"wave ?n|cm\W{0,2}1|1/cm|\bev\b|hz|index", re.IGNORECASE)


def to_nm(values: np.ndarray, units: str = "") -> np.ndarray | None:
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


def varying_numbers(labels: Iterable[str]) -> list[tuple[float, str]]:
    """Find the one number that differs between the labels, with each label from there on."""
    matches = [list(NUMBER.finditer(label)) for label in labels]
    columns = [each for each in zip(*matches, strict=False) if len({m[0] for m in each}) > 1]
    # GDAL names a band 400 nm (400.0 Nanometers).
    columns = list({tuple(float(m[0]) for m in each): each for each in columns}.values())
    if len(columns) > 1:  # As in b1_400, where the other counts the bands.
        columns = [each for each in columns if min(float(m[0]) for m in each) >= SHORTEST]
    return [(float(m[0]), m.string[m.start() :]) for m in columns[0]] if len(columns) == 1 else []


def named_wavelengths(labels: Iterable[str]) -> np.ndarray | None:
    """Read wavelengths from the names of bands.

    Without a unit, numbers in steps of one or with a leading zero are a counter, as in IMG_0402.
    """
    found = varying_numbers(labels)
    numbers = np.array([number for number, _ in found])
    unit = re.compile(r"[\d.]+[ _]?([nu\u00b5\u03bc]m|nanom|microm)", re.IGNORECASE)
    with_unit = all(unit.match(text) for _, text in found)
    padded = any(text.startswith("0") for _, text in found) and numbers.max() < 1000
    likely = (
        np.all((numbers >= 200) & (numbers <= 3000)) and 1 not in np.diff(numbers) and not padded
    )
    return to_nm(numbers) if found and (with_unit or likely) else None


def parse_list(text: str | Path) -> np.ndarray:
    """Parse FIRST:LAST:STEP, numbers with commas between, or a text file of either."""
    listed = read_text(text) if isinstance(text, Path) else text
    try:
        numbers = np.array(parse_range(listed, MAX_BANDS) or re.findall(r"[^\s,;]+", listed), float)
    except ValueError:
        numbers = np.empty(0)
    wavelengths = to_nm(numbers) if len(numbers) > 1 else None
    if wavelengths is None:
        raise InputError(
            f"`file_wavelengths` {text}: write FIRST:LAST:STEP in nm with a whole number of steps, "
            "a list such as 450,550,650, or the name of a text file of numbers"
        )
    return wavelengths


def widths_in_nm(
    widths: np.ndarray | None, listed: np.ndarray, nm: np.ndarray | None
) -> np.ndarray | None:
    """Convert bands' widths from the unit in which their centres are `listed`, if that is known."""
    if widths is None or nm is None or len(widths) != len(nm) or not np.all(widths > 0):
        return None
    return (widths * 10 ** np.log10(nm[0] / listed[0]).round()).round(6)
