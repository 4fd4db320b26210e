"""What `inspect` says of a file, on the terminal."""

import math
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from jaxspec.levels import OUTLIER
from jaxspec.prose import counted
from jaxspec.report.table import Table
from jaxspec.report.terminal import print_facts, print_table

_AXES = {"h": "height", "w": "width", "b": "bands"}
_OF_RAW_FILES = "pattern", "black", "white", "saturated"


def print_findings(findings: Mapping[str, Any]) -> None:
    """Print what `inspect` says of a file."""
    file = SimpleNamespace(**findings)
    if file.kind == "curves":
        print_table(_curves(file))
        print_facts({"Left out": "\n".join(file.left_out)} if file.left_out else {})
        return
    facts = _cube(file) if file.kind == "cube" else _frame(findings)
    facts["Stored range"] = f"{_span(file.range)}, {file.dtype}" if file.range else "none"
    if corrected := findings.get("corrected_range"):
        facts["With references"] = _span(corrected)
    for label, count in (("Zeros", file.zeros), ("NaN or infinite", file.nans)):
        facts[label] = f"{count:,} ({count / math.prod(file.shape):.1%})"
    print_facts(facts)
    if "regions" in findings:
        for header, *rows in _region_tables(findings):
            texts = [
                [cell if isinstance(cell, str) else f"{cell:.4g}" for cell in row] for row in rows
            ]
            print_table(Table(header, texts))


def region_rows(findings: Mapping[str, Any]) -> list[list[Any]]:
    """Give the regions' spectra, and under them their differences, for a spreadsheet."""
    spectra, *others = _region_tables(findings)
    return spectra + [row for table in others for row in [[], *table]]


def _region_tables(findings: Mapping[str, Any]) -> list[list[list[Any]]]:
    """Lay out the regions' spectra and any differences between them, each under its header."""
    columns = {"Wavelength (nm)": findings["region_wavelengths"]}
    for number, region in enumerate(findings["regions"], 1):
        columns |= {f"Region {number}": region["mean"], f"Region {number} SD": region["spread"]}
    spectra = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    pairs = [
        [
            "{} and {}".format(*pair["regions"]),
            pair["angle"],
            "" if pair["delta_e"] is None else pair["delta_e"],
        ]
        for pair in findings["differences"]
    ]
    return [spectra, [["Regions", "Angle (degrees)", "CIEDE2000"], *pairs]][: 1 + bool(pairs)]


def _span(values: Sequence[float]) -> str:
    return f"{values[0]:g} to {values[-1]:g}"


def _cube(cube: SimpleNamespace) -> dict[str, str]:
    height, width, bands = cube.shape
    spectral = "none in the file; give --file-wavelengths"
    if cube.wavelengths:
        steps = np.diff(cube.wavelengths)
        spacings = dict.fromkeys([f"{steps.min():.3g}", f"{steps.max():.3g}"])
        spectral = f"{_span(cube.wavelengths)} nm, {' to '.join(spacings)} nm apart"
    if cube.bad_bands:
        spectral += f"; {cube.bad_bands} bands are bad or empty"
    fractions = cube.dtype.startswith("float") and max(cube.range or [0]) <= OUTLIER
    unstated = "1" if fractions or cube.gains else "not in the file; give --scale or --white"
    scale = f"{cube.scale:g}" if cube.scale else unstated
    return {
        "Cube": cube.format,
        "Size": f"{height} high, {width} wide, {bands} bands",
        "Stored axes": ", ".join(_AXES[axis] for axis in cube.axes),
        "Wavelengths": spectral,
        "Full scale": f"{scale}, after its bands' gains" if cube.gains else scale,
        "Quantity": cube.quantity,
        "Masked": f"{cube.masked:,} pixels",
    }


def _frame(frame: Mapping[str, Any]) -> dict[str, str]:
    height, width, channels = (*frame["shape"], 1)[:3]
    alpha = ", the last alpha" if channels > 1 and frame.get("alpha") else ""
    return {
        "Frame": f"{height} high, {width} wide, {counted(channels, 'channel')}{alpha}",
        "Encoding": frame.get("encoding") or "not stated",
        **{key.capitalize(): str(frame[key]) for key in _OF_RAW_FILES if key in frame},
    }


def _curves(table: SimpleNamespace) -> Table:
    wavelengths = np.array(table.wavelengths)

    def row(name: str, values: np.ndarray, unit: str, clipped: int) -> list[str]:
        known = wavelengths[~np.isnan(values)]
        measured = f"{known[0]:.0f}-{known[-1]:.0f} nm"
        peak = f"{np.nanmax(values):.3g} at {wavelengths[np.nanargmax(values)]:.0f} nm"
        return [name, measured, unit, f"{np.nanmin(values):.3g}", peak, f"{clipped:,}"]

    rows = list(map(row, table.names, np.array(table.values, float), table.units, table.clipped))
    return Table(["Curve", "Measured over", "Read as", "Least", "Peak", "Clipped to 0-1"], rows)
