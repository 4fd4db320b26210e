"""What `inspect` found, on the terminal."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxspec.levels import OUTLIER
from jaxspec.prose import counted
from jaxspec.report.table import Table
from jaxspec.report.terminal import print_facts, print_table

_AXES = {"h": "height", "w": "width", "b": "bands"}


def print_findings(found: Mapping[str, Any]) -> None:
    """Print what `inspect` found."""
    if found["kind"] == "curves":
        print_table(_curves(found))
        return print_facts({"Left out": "\n".join(found["left_out"])} if found["left_out"] else {})
    count, extent = math.prod(found["shape"]), found["range"]
    facts = _cube(found) if found["kind"] == "cube" else _frame(found)
    after = found.get("corrected_range")
    corrected = {"With references": f"{after[0]:g} to {after[1]:g}"} if after else {}
    return print_facts(
        facts
        | {
            "Stored range": f"{extent[0]:g} to {extent[1]:g}, {found['dtype']}"
            if extent
            else "none",
            **corrected,
            "Zeros": f"{found['zeros']:,} ({found['zeros'] / count:.1%})",
            "NaN or infinite": f"{found['nans']:,} ({found['nans'] / count:.1%})",
        }
    )


def _cube(found: Mapping[str, Any]) -> dict[str, str]:
    (height, width, bands), grid = found["shape"], found["wavelengths"]
    spectral = "none in the file; give --file-wavelengths"
    if grid:
        steps = dict.fromkeys(f"{step:.3g}" for step in (np.diff(grid).min(), np.diff(grid).max()))
        spectral = f"{grid[0]:g} to {grid[-1]:g} nm, {' to '.join(steps)} nm apart"
    if found["bad_bands"]:
        spectral += f"; {found['bad_bands']} bands are bad or empty"
    unit_scale = found["dtype"].startswith("float") and (found["range"] or [0, 0])[1] <= OUTLIER
    unstated = "1" if unit_scale or found["gains"] else "not in the file; give --scale or --white"
    scale = f"{found['scale']:g}" if found["scale"] else unstated
    return {
        "Cube": found["format"],
        "Size": f"{height} high, {width} wide, {bands} bands",
        "Stored axes": ", ".join(_AXES[axis] for axis in found["axes"]),
        "Wavelengths": spectral,
        "Full scale": f"{scale}, after its bands' gains" if found["gains"] else scale,
        "Quantity": found["quantity"],
        "Masked": f"{found['masked']:,} pixels",
    }


def _frame(found: Mapping[str, Any]) -> dict[str, str]:
    height, width, channels = (*found["shape"], 1)[:3]
    kinds = counted(channels, "channel")
    if channels > 1 and found.get("alpha"):
        kinds += ", the last alpha"
    stated = {
        key.capitalize(): f"{found[key]}"
        for key in ("pattern", "black", "white", "saturated")
        if key in found
    }
    return {
        "Frame": f"{height} high, {width} wide, {kinds}",
        "Encoding": found.get("encoding") or "not stated",
        **stated,
    }


def _curves(found: Mapping[str, Any]) -> Table:
    rows = []
    for name, row, unit, clipped in zip(
        *(found[key] for key in ("names", "values", "units", "clipped")), strict=True
    ):
        values = np.array(row, float)
        known = np.array(found["wavelengths"])[~np.isnan(values)]
        peak = f"{np.nanmax(values):.3g} at {found['wavelengths'][np.nanargmax(values)]:.0f} nm"
        rows.append(
            [
                name,
                f"{known[0]:.0f}-{known[-1]:.0f} nm",
                unit,
                f"{np.nanmin(values):.3g}",
                peak,
                f"{clipped:,}",
            ]
        )
    return Table(["Curve", "Measured over", "Read as", "Least", "Peak", "Clipped to 0-1"], rows)
