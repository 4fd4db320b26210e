"""Filter catalogues by name or path."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.datasets import generated, published
from jaxspec.datasets.tables import TableReader, as_measured, covering
from jaxspec.errors import InputError, require, updated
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
    covers,
    describe,
    values_on,
)

_CATALOGUES: dict[str, Callable[[Grid], Curves | list[Curve]]] = {
    "generic": generated.generic,
    "narrow": lambda _: generated.narrow(),
    "roscolux": lambda _: published.roscolux(),
    "lee": lambda _: published.lee(),
    "camspec": lambda _: published.camspec(),
    "rawtoaces": lambda _: published.rawtoaces(),
    "thorlabs": lambda _: published.thorlabs(),
    "edmund": lambda _: published.edmund(),
}
_DECAYED, _WITHIN = 0.05, 0.25  # Of a lamp's peak: at the end of its data, and within the bands.


@dataclasses.dataclass(frozen=True, repr=False)
class Catalogue:
    """Filters to choose from, with what is known of them beyond the bands that are modelled."""

    filters: Curves
    leaks: np.ndarray
    """Each filter's highest measured transmittance outside the grid, where the sensor may see."""
    measured: tuple[Curves, ...]
    """The same filters before they were resampled."""
    origins: tuple[tuple[str, str], ...]
    """Each filter's catalogue, and its name there. In `filters`, names may be qualified."""
    prices: dict[str, float]
    """Those that the filters' own tables give, by name."""
    left_out: dict[str, str]
    """The filters that do not cover the grid, each with the reason."""
    lamps: bool = False
    """Whether its curves are lights, each with a peak of 1, and not filters."""
    on: Callable[[Grid], "Catalogue"] | None = None
    """Loads it again on other bands, unless its own were asked for."""

    def __repr__(self) -> str:
        sources, grid = ", ".join(self.sources), describe(self.filters.wavelengths)
        kind = "lamps" if self.lamps else "filters"
        return f"Catalogue({len(self.origins)} {kind} from {sources}; {grid})"

    @property
    def sources(self) -> tuple[str, ...]:
        """The catalogues that were joined."""
        return tuple(dict.fromkeys(source for source, _ in self.origins))


def load_filters(
    source: str | Path | Curves | Sequence[str | Path | Curves],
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
    return _loaded(
        source, wavelengths, TableReader(TableSettings(sheet, tuple(as_list(curve))), unit)
    )


def load_lights(
    source: str | Path | Curves | Sequence[str | Path | Curves],
    wavelengths: Iterable[float] | None = None,
    **options: Any,
) -> Catalogue:
    """Load lamps or LEDs, for `design_camera` to choose among in place of filters.

    Args:
        source: Tables or folders of tables of their spectral power, or `Curves`, in any unit.
        wavelengths: Band centres in nm. A lamp that has faded out is dark beyond its data.
        **options: `sheet` and `curve`, to read part of a table.
    """
    return _loaded(
        source, wavelengths, TableReader(updated(TableSettings(), **options)), lamps=True
    )


def _loaded(
    source: Any, nm: Iterable[float] | None, tables: TableReader, lamps: bool = False
) -> Catalogue:
    names = [each if isinstance(each, Curves) else str(each) for each in as_list(source)]
    catalogue = load_catalogue(names, VISIBLE if nm is None else as_grid(nm), tables, lamps)
    tables.finish()
    again = functools.partial(load_catalogue, names, tables=tables, lamps=lamps)
    return dataclasses.replace(catalogue, on=again if nm is None else None)


def load_catalogue(
    sources: Sequence[str | Curves],
    grid: Grid,
    tables: TableReader | None = None,
    lamps: bool = False,
) -> Catalogue:
    """Join catalogues, given by name or path, on `grid`, less the filters that do not cover it."""
    kind = "lights" if lamps else "filters"
    names = [f"your {kind}" if isinstance(each, Curves) else each for each in sources]
    for name in (each for each in sources if isinstance(each, str)):
        require(not lamps or Path(name).exists(), f"`lights` {name}: no such file or folder")
        require(
            name in _CATALOGUES or Path(name).exists(),
            f"`filters` {name}: no such file or catalogue; choose from {', '.join(_CATALOGUES)}",
        )
    (low, *_, high), seen = band_edges(grid), sensed_range(grid)
    labels, leaks, measured, tables = list[str](), [], [], tables or TableReader()
    origins, prices, left_out = list[tuple[str, str]](), dict[str, float](), dict[str, str]()
    for name, source in zip(names, sources, strict=True):
        groups, own_prices, short = (_lamps if lamps else _measured)(source, grid, tables)
        left_out |= short
        taken = set(labels)
        for curves in groups:
            for label in curves.names:
                qualify = len(names) > 1 and (name in _CATALOGUES or label in taken)
                labels.append(f"{label} ({name})" if qualify else label)
                origins.append((name, label))
                prices |= {labels[-1]: own_prices[label]} if label in own_prices else {}
            outside = ~np.isclose(curves.wavelengths, np.clip(curves.wavelengths, low, high))
            outside &= np.clip(curves.wavelengths, *seen) == curves.wavelengths
            leaks.append(np.asarray(curves.values)[:, outside].max(axis=1, initial=0))
        measured += groups
    first = next((f"{label}: {reason}" for label, reason in left_out.items()), "")
    require(
        measured, f"`{kind}` {' '.join(names)}: no {kind[:-1]} covers the `wavelengths`; {first}"
    )
    filters = Curves(
        np.vstack([each.resample(grid).values for each in measured]), grid, tuple(labels)
    )
    return Catalogue(
        filters, np.concatenate(leaks), tuple(measured), tuple(origins), prices, left_out, lamps
    )


def _measured(
    name: str | Curves, grid: Grid, tables: TableReader
) -> tuple[list[Curves], dict[str, float], dict[str, str]]:
    """Return the filters that cover the grid, as measured; their prices; and those left out."""
    if isinstance(name, Curves):
        curves: Curves | list[Curve] = tables.fractions(name, "filters")
        name = "it"
    else:
        curves = _CATALOGUES[name](grid) if name in _CATALOGUES else tables.filters(name)
    if isinstance(curves, list):
        kept, left_out = covering(curves, grid)
        return [as_measured(curve) for curve in kept], _prices(kept), left_out
    if covers(curves.wavelengths, grid):
        return [curves], {}, {}
    reason = f"{name} is measured over {curves.wavelengths[0]:g}-{curves.wavelengths[-1]:g} nm"
    return [], {}, dict.fromkeys(curves.names, reason)


def _lamps(
    source: str | Curves, grid: Grid, tables: TableReader
) -> tuple[list[Curves], dict[str, float], dict[str, str]]:
    """Return what `_measured` does, for lights."""
    if isinstance(source, Curves):
        lamps, prices = [source.take([n]) for n in range(len(source.names))], {}
    else:
        curves = tables.curves(source, "relative")
        lamps, prices = list(map(as_measured, curves)), _prices(curves)
    kept, left_out = [], {}
    for lamp in map(_faded_out, lamps, [grid] * len(lamps)):
        try:
            require(values_on(lamp, grid).max() >= _WITHIN, "it shines mostly outside these bands")
            kept.append(lamp)
        except InputError as error:
            left_out[lamp.names[0]] = str(error).partition(";")[0]
    return kept, prices, left_out


def _faded_out(lamp: Curves, grid: Grid) -> Curves:
    """Scale a lamp to a peak of 1, and continue it as dark from an end where it has faded."""
    nm, power = np.array(lamp.wavelengths), np.asarray(lamp.values[0], float).clip(0)
    power, step = power / max(power.max(), 1e-300), np.median(np.diff(nm))
    below = np.arange(nm[0], grid[0] - step, -step)[:0:-1] if power[0] < _DECAYED else nm[:0]
    above = np.arange(nm[-1], grid[-1] + step, step)[1:] if power[-1] < _DECAYED else nm[:0]
    padded = np.pad(power, (len(below), len(above)))
    return Curves(padded[None], as_grid(np.concatenate([below, nm, above])), lamp.names)


def _prices(curves: Sequence[Curve]) -> dict[str, float]:
    parsed = ((curve.name, parse_price(curve.price)) for curve in curves)
    return {name: price for name, price in parsed if price is not None}
