"""Illuminants by name or path."""

from pathlib import Path

import numpy as np

from jaxspec.datasets import standards
from jaxspec.errors import blame, require
from jaxspec.io.curves import on_grid, read_curve
from jaxspec.spectra import Curves, Grid


def load_light(name: str) -> Curves | None:
    """As it was measured, or None for flat."""
    if name.lower() == "flat":
        return None
    if Path(name).is_file():
        return read_curve(Path(name))
    known = standards.illuminants()
    require(
        name.lower() in known, f"no such file or name; choose flat or one of {', '.join(known)}"
    )
    return known[name.lower()]


def light_on(name: str, grid: Grid) -> np.ndarray | None:
    """With a peak of 1, or None for flat."""
    with blame(f"--illuminant {name}"):
        if (measured := load_light(name)) is None:
            return None
        light = on_grid(measured, grid)
        require(light.max() > 0, "is dark at these wavelengths")
    return light / light.max()
