"""Wavelengths as files and users give them."""

import re
from pathlib import Path

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io.files import read_text
from jaxspec.io.limits import MAX_BANDS

SHORTEST, LONGEST = 100, 30_000
"""In nm. The range is too narrow for a value to fit it in two units."""

_ANGSTROMS = re.compile("angstr|\u00e5", re.IGNORECASE)
_NO_LENGTH = re.compile(r"wave ?n|cm\W{0,2}1|1/cm|\bev\b|hz|index", re.IGNORECASE)


def to_nm(values: np.ndarray, units: str = "") -> np.ndarray | None:
    """From nm, micrometres or metres, or labelled angstroms. None if they are no wavelengths."""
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


def parse_list(text: str) -> np.ndarray:
    """FIRST:LAST:STEP, numbers with commas between, or the name of a text file of numbers."""
    listed = read_text(Path(text)) if len(text) < 255 and Path(text).is_file() else text
    try:
        numbers = np.array(re.findall(r"[^\s,;:]+", listed), float)
        if ":" in listed:
            first, last, step = numbers.tolist()
            steps = round((last - first) / step)
            whole = np.isclose(first + steps * step, last) and 0 < steps < MAX_BANDS
            numbers = np.linspace(first, last, steps + 1 if whole else 0)
    except (ValueError, ArithmeticError):
        numbers = np.empty(0)
    wavelengths = to_nm(numbers) if len(numbers) > 1 else None
    if wavelengths is None:
        raise InputError(
            f"--file-wavelengths {text}: write FIRST:LAST:STEP in nm with a whole number of steps, "
            "a list such as 450,550,650, or the name of a text file of numbers"
        )
    return wavelengths
