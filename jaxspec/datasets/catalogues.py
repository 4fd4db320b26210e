"""Filter catalogues by name or path."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from jaxspec.datasets import generated, published
from jaxspec.errors import blame, require
from jaxspec.io.curves import read_filters
from jaxspec.settings import Unit
from jaxspec.spectra import Curves, Grid, band_edges

_CATALOGUES: dict[str, Callable[[Grid], Curves]] = {
    "generic": generated.generic,
    "narrow": lambda _: generated.narrow(),
    "roscolux": lambda _: published.roscolux(),
    "lee": lambda _: published.lee(),
    "camspec": lambda _: published.camspec(),
    "rawtoaces": lambda _: published.rawtoaces(),
}


@dataclasses.dataclass(frozen=True)
class Catalogue:
    filters: Curves
    leaks: np.ndarray
    """Each filter's highest measured transmittance outside the grid; zero if none is measured."""
    measured: tuple[Curves, ...]
    """The same filters before they were resampled."""
    origins: tuple[tuple[str, str], ...]
    """Each filter's catalogue, and its name there. In `filters`, names may be qualified."""


def load_catalogue(names: Sequence[str], grid: Grid, unit: Unit | None = None) -> Catalogue:
    """One or more catalogues, by name or path, joined and on `grid`."""
    for name in names:
        require(
            name in _CATALOGUES or Path(name).exists(),
            f"--filters {name}: no such file or catalogue; choose from {', '.join(_CATALOGUES)}",
        )
    require(unit != "relative", "--unit relative: a filter's throughput counts, so give its unit")
    low, *_, high = band_edges(grid)
    values, labels, leaks, measured = [], list[str](), [], []
    origins: list[tuple[str, str]] = []
    for name in names:
        for curves in _measured(name, grid, unit):
            measured.append(curves)
            origins += [(name, label) for label in curves.names]
            with blame(f"--filters {name}" + f": {curves.names[0]}" * (name not in _CATALOGUES)):
                values.append(curves.resample(grid).values)
            qualify = len(names) > 1 and (name in _CATALOGUES or curves.names[0] in labels)
            labels += [f"{label} ({name})" if qualify else label for label in curves.names]
            outside = [not low <= wavelength <= high for wavelength in curves.wavelengths]
            leaks.append(np.asarray(curves.values)[:, outside].max(axis=1, initial=0))
    filters = Curves(np.concatenate(values), grid, tuple(labels))
    return Catalogue(filters, np.concatenate(leaks), tuple(measured), tuple(origins))


def _measured(name: str, grid: Grid, unit: Unit | None) -> list[Curves]:
    """At the wavelengths that they were measured at, which may differ from filter to filter."""
    if name in _CATALOGUES:
        return [_CATALOGUES[name](grid)]
    return [curve.as_measured() for curve in read_filters(Path(name), unit)]
