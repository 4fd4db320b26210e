"""Looking up the names and files in what a design is asked for."""

import dataclasses
from pathlib import Path
from typing import Any

from jaxspec.datasets.lights import load_light
from jaxspec.datasets.tables import TableReader
from jaxspec.design.setup import Setup
from jaxspec.errors import InputError, renaming
from jaxspec.imaging import Camera
from jaxspec.io.options import parse_range
from jaxspec.names import bands_for
from jaxspec.settings.design import parse_layout
from jaxspec.specification import Requirements
from jaxspec.spectra import VISIBLE, Curves, Grid
from jaxspec.workflows.cameras import find_camera


class Acquisition(Setup):
    """The lights, sensor, lens, exposure and noise that a design is for."""

    def _find_light(self, light: Any) -> Curves | None:
        with renaming(illuminant="lights"):
            return load_light(light)


def read_acquisition(given: Acquisition, grid: Grid, tables: TableReader) -> Acquisition:
    """Read the files that an acquisition names, and find the camera that it is `behind`."""
    lights = [
        tables.named(str(light)) if _is_name(light) and Path(light).is_file() else light
        for light in given.lights
    ]
    sensor, behind = given.sensor, given.behind
    return dataclasses.replace(
        given,
        lights=lights,
        sensor=tables.quantum_efficiency(str(sensor)) if _is_name(sensor) else sensor,
        fixed=[
            tables.named(str(element), absolute=True) if _is_name(element) else element
            for element in given.fixed
        ],
        behind=_find_behind(str(behind), grid, tables) if _is_name(behind) else behind,
    )


def read_requirements(given: Requirements, tables: TableReader) -> Requirements:
    """Read the price list that the requirements name, and a pattern that is spelled out."""
    prices, pattern = given.prices, given.pattern
    return dataclasses.replace(
        given,
        prices=tables.prices(prices) if _is_name(prices) else prices,
        pattern=parse_layout(pattern) or pattern.lower() if _is_name(pattern) else pattern,
    )


def _is_name(given: object) -> bool:
    return isinstance(given, str | Path)


def _find_behind(name: str, grid: Grid, tables: TableReader) -> Camera:
    """Find a rig's camera. Advice to narrow the bands is no use if an index widened them."""
    try:
        return find_camera(name, grid, tables, flag="`behind`")
    except InputError as error:
        if grid != parse_range(bands_for("ndvi"), 256):
            raise
        find_camera(name, VISIBLE, tables, flag="`behind`")
        raise InputError(
            f"`behind` {name}: is not measured in the near infrared; give the curves of a camera "
            f"that sees {grid[0]:g}-{grid[-1]:g} nm, or another `task` or `wavelengths`"
        ) from error
