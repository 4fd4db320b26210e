"""Illuminants and white targets, by name or path."""

import dataclasses
import re
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.datasets import standards
from jaxspec.datasets.tables import TableReader
from jaxspec.errors import require, within
from jaxspec.spectra import MOST_FRACTION, Curves, Grid, covers, sampled

_BLACKBODY = re.compile(r"blackbody[: ](?P<after>\d+\.?\d*) ?k?|(?P<alone>\d+\.?\d*) ?k", re.I)
_CIE_A = "2855.54 K"
_WIDE = np.arange(300.0, 2601.0, 5.0)


def load_light(light: str | Path | Curves, tables: TableReader | None = None) -> Curves | None:
    """Find a light as it was measured, under the name that it was given by; or None for flat.

    Args:
        light: "flat", "daylight", a blackbody such as "3200k", a CIE name such as "d65", "a",
            "fl11" or "led-b3", a table, or the curve.
        tables: Reads the table.
    """
    if isinstance(light, Curves):
        return light
    if (name := str(light)).lower() == "flat":
        return None
    if Path(name).is_file():
        return (tables or TableReader()).named(name)
    if name.lower() == "daylight":
        return Curves(standards.daylight(standards.DAYLIGHT), standards.DAYLIGHT, name)
    if match := _BLACKBODY.fullmatch(_CIE_A if name.lower() == "a" else name):
        kelvin = float(match["after"] or match["alone"])
        within("illuminant", kelvin, 500, 100_000)
        return Curves(standards.blackbody(kelvin, _WIDE), _WIDE, name)
    known = standards.illuminants()
    require(
        name.lower() in known,
        f"`illuminant` {name}: no such file or name; choose flat, daylight, a temperature such as "
        f"3200K, or one of {', '.join(known)}",
    )
    return dataclasses.replace(known[name.lower()], names=(name,))


def target_reflectance(given: Any, grid: Grid, wanted: Grid, tables: TableReader) -> np.ndarray:
    """Give a white target's reflectance in each band, from a number, a table or a curve."""
    if isinstance(given, str) and (match := re.fullmatch(r"(\d*\.?\d+) ?(%?)", given)):
        given = float(match[1]) / (100 if match[2] else 1)
    if isinstance(given, str | Path):
        given = tables.named(str(given), reflectance=True)
    elif isinstance(given, Curves):
        require(given.values.max() <= MOST_FRACTION, "`white_reflectance`: give 0 to 1")
    else:
        within("white_reflectance", given, 0.01, 1.1)
        return np.full(len(grid), given, float)
    return extended("white_reflectance", given, grid, wanted)


def extended(argument: str, curve: Curves | None, modelled: Grid, wanted: Grid) -> np.ndarray:
    """Resample a curve that covers the wanted bands. Beyond its data, it is taken as level."""
    if curve is None or covers(curve.wavelengths, modelled):
        return sampled(argument, curve, modelled)
    return np.interp(modelled, wanted, sampled(argument, curve, wanted))
