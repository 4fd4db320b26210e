"""Filter catalogues by name or path."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.catalogue import Catalogue
from jaxspec.datasets import generated, published
from jaxspec.datasets.tables import (
    Parted,
    TableReader,
    as_measured,
    continued,
    covering,
    resampled,
    stack,
)
from jaxspec.errors import require, updated
from jaxspec.imaging.exposure import sensed_range
from jaxspec.io.curves import Curve
from jaxspec.io.options import TableSettings, Unit
from jaxspec.io.prices import parse_price
from jaxspec.spectra import (
    VISIBLE,
    Curves,
    Grid,
    as_grid,
    as_list,
    band_edges,
)

type Given = str | Path | Curves
"""A catalogue's name, a table or a folder of tables, or the curves themselves."""

_FIXED: dict[str, Callable[[], Curves | list[Curve]]] = {
    "narrow": generated.narrow,
    "roscolux": published.roscolux,
    "lee": published.lee,
    "camspec": published.camspec,
    "rawtoaces": published.rawtoaces,
    "thorlabs": published.thorlabs,
    "edmund": published.edmund,
}
_NAMES = "generic", *_FIXED
_FADED = 0.05  # Of a lamp's peak. Where its data end below this, it is dark beyond them.
_LEAST_WITHIN = 0.25  # Of a lamp's peak, which it must reach within the bands.


def load_filters(
    source: Given | Sequence[Given],
    wavelengths: Iterable[float] | None = None,
    *,
    unit: Unit | None = None,
    sheet: str | None = None,
    curve: Sequence[str] = (),
) -> Catalogue:
    """Load filters to design a camera from. Their curves are its `.filters`.

    Args:
        source: One or more of "generic", "narrow", "roscolux", "lee", "thorlabs", "edmund",
            "camspec" and "rawtoaces", tables or folders of tables, or `Curves` from 0 to 1.
        wavelengths: Band centres in nm. Unless given, 400 to 700 in steps of 10, or those that a
            design's index needs. Filters that do not cover them are left out and listed.
        unit: "fraction", "percent" or "od": that of `Curves`, or of a table that leaves it open.
        sheet: The sheet to read from a workbook.
        curve: The names of the curves to read from a table.
    """
    tables = TableReader(TableSettings(sheet, tuple(as_list(curve))), unit)
    return _loaded(source, wavelengths, tables, lamps=False)


def load_lights(
    source: Given | Sequence[Given],
    wavelengths: Iterable[float] | None = None,
    **options: Any,
) -> Catalogue:
    """Load lamps or LEDs, for `design_camera` to choose among in place of filters.

    Args:
        source: Tables or folders of tables of their spectral power, or `Curves`, in any unit.
        wavelengths: Band centres in nm. A lamp that has faded out is dark beyond its data.
        **options: `sheet` and `curve`, to read part of a table.
    """
    tables = TableReader(updated(TableSettings(), **options))
    return _loaded(source, wavelengths, tables, lamps=True)


def _loaded(source: Any, nm: Iterable[float] | None, tables: TableReader, lamps: bool) -> Catalogue:
    load = functools.partial(load_catalogue, as_list(source), tables=tables, lamps=lamps)
    catalogue = dataclasses.replace(load(VISIBLE), on=load) if nm is None else load(as_grid(nm))
    tables.finish()
    return catalogue


def load_catalogue(
    sources: Sequence[Given], grid: Grid, tables: TableReader | None = None, lamps: bool = False
) -> Catalogue:
    """Join catalogues, given by name or path, on `grid`, less the filters that do not cover it."""
    kind, read = ("lights", _lamps) if lamps else ("filters", _filters)
    names = [f"your {kind}" if isinstance(source, Curves) else str(source) for source in sources]
    curves: list[Curve] = []
    origins, left_out = [], dict[str, str]()
    for name, source in zip(names, sources, strict=True):
        usable, reasons = read(source, grid, tables or TableReader())
        left_out |= reasons
        taken = {curve.name for curve in curves}
        for curve in usable:
            origins.append((name, curve.name))
            qualify = len(names) > 1 and (name in _NAMES or curve.name in taken)
            curves.append(curve._replace(name=f"{curve.name} ({name})") if qualify else curve)
    first = next((f"{name}: {reason}" for name, reason in left_out.items()), "")
    require(curves, f"`{kind}` {' '.join(names)}: no {kind[:-1]} covers the `wavelengths`; {first}")
    prices = {c.name: price for c in curves if (price := parse_price(c.price)) is not None}
    measured = tuple(map(as_measured, curves))
    return Catalogue(
        stack(curves, grid), _leaks(curves, grid), measured, tuple(origins), prices, left_out, lamps
    )


def _leaks(curves: list[Curve], grid: Grid) -> np.ndarray:
    low, *_, high = band_edges(grid)
    seen = sensed_range(grid)

    def leak(curve: Curve) -> float:
        nm = curve.wavelengths
        outside = ~np.isclose(nm, nm.clip(low, high)) & (nm == nm.clip(*seen))
        return curve.values[outside].max(initial=0)

    return np.array(list(map(leak, curves)))


def _filters(source: Given, grid: Grid, tables: TableReader) -> Parted:
    if isinstance(source, Curves):
        return covering(_apart(tables.fractions(source, "filters")), grid)
    if (name := str(source)) in _NAMES:
        return covering(_apart(_FIXED[name]() if name in _FIXED else generated.generic(grid)), grid)
    choices = ", ".join(_NAMES)
    require(
        Path(name).exists(), f"`filters` {name}: no such file or catalogue; choose from {choices}"
    )
    return covering(tables.filters(name), grid)


def _lamps(source: Given, grid: Grid, tables: TableReader) -> Parted:
    if isinstance(source, Curves):
        lamps = _apart(source)
    else:
        require(Path(source).exists(), f"`lights` {source}: no such file or folder")
        lamps = tables.curves(source, "relative")
    lamps, reasons = covering([_faded_out(lamp, grid) for lamp in lamps], grid)
    usable = []
    for lamp in lamps:
        if resampled(lamp, grid).max() >= _LEAST_WITHIN:
            usable.append(lamp)
        else:
            reasons[lamp.name] = "it shines mostly outside these bands"
    return usable, reasons


def _faded_out(lamp: Curve, grid: Grid) -> Curve:
    """Scale a lamp to a peak of 1, and continue it as dark from an end where it has faded."""
    power = lamp.values.clip(0) / max(lamp.values.max(), 1e-300)
    # An end that has not faded is asked to reach the other end, and so stays as it is.
    first = grid[0] if power[0] < _FADED else lamp.wavelengths[-1]
    last = grid[-1] if power[-1] < _FADED else lamp.wavelengths[0]
    return continued(lamp._replace(values=power), first, last, 0)


def _apart(curves: Curves | list[Curve]) -> list[Curve]:
    """List curves one by one, as a table gives them."""
    if isinstance(curves, list):
        return curves
    nm, rows = np.array(curves.wavelengths), np.asarray(curves.values, float)
    return [Curve(name, nm, values) for name, values in zip(curves.names, rows, strict=True)]
