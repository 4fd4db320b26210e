"""Filter catalogues by name."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from jaxspec.datasets import generated, published
from jaxspec.errors import blame, require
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


def load_catalogue(names: Sequence[str], grid: Grid) -> Catalogue:
    """One or more named catalogues, joined and on `grid`."""
    low, *_, high = band_edges(grid)
    values, labels, leaks = [], list[str](), []
    for name in names:
        require(
            name in _CATALOGUES,
            f"--filters {name}: no such catalogue; choose from {', '.join(_CATALOGUES)}",
        )
    for name in names:
        curves = _CATALOGUES[name](grid)
        with blame(f"--filters {name}"):
            values.append(curves.resample(grid).values)
        labels += [f"{label} ({name})" if len(names) > 1 else label for label in curves.names]
        outside = [not low <= wavelength <= high for wavelength in curves.wavelengths]
        leaks.append(np.asarray(curves.values)[:, outside].max(axis=1, initial=0))
    return Catalogue(Curves(np.concatenate(values), grid, tuple(labels)), np.concatenate(leaks))
