"""A camera that is known by its channels' curves."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxspec.datasets import standards
from jaxspec.datasets.reflectances import MODELLED
from jaxspec.defaults import DEFAULT_NOISE, MAX_CHANNELS
from jaxspec.errors import blame, require
from jaxspec.imaging import Camera, Encoding, Noise, build_camera
from jaxspec.imaging.exposure import responsivity
from jaxspec.imaging.mosaic import ActiveArea
from jaxspec.io.imec import Correction, ImecSensor
from jaxspec.spectra import VISIBLE, Curves, Grid, as_grid, band_edges, covers, even_grid, values_on

USUAL_NOISE = Noise(DEFAULT_NOISE)

_READ_ELECTRONS = 13  # Of the CMV2000, which imec's visible and near-infrared mosaics are built on.
_STEP = 10.0  # In nm, of a grid that follows the sensor.
_NEGLIGIBLE = 0.005  # Of a channel's white response, to each side of the bands that are modelled.
_LAMP = 2856  # Kelvin. Of common lights, it has the most near infrared.


@dataclasses.dataclass(frozen=True)
class Sensor:
    """A camera's channels as they were measured, and what else is known of it.

    Attributes:
        channels: Each one's curve, at its own wavelengths and in any one unit.
        tile: Rows of indices into them, or None if every pixel has every channel.
        fixed: Curves that multiply every channel, such as a band-pass filter.
        closed: Whether those say all that it sees. If not, light outside its bands is taken as cut.
        noise: In units of full scale.
        encoding: How its frames are stored.
        area: The pixels that have filters, if some have none.
        range: The wavelengths that its maker states, in nm.
        correction: Its maker's matrix.
        filter_sets: The sensor behind each set of filters that its file offers, by name.
        filter_set: The one that it has.
        counts_photons: Whether its curves, multiplied together, give a quantum efficiency, and
            not a response to power.
        unused: The channels that its maker rejected.
    """

    channels: Sequence[Curves]
    tile: np.ndarray | None
    fixed: Sequence[Curves] = ()
    closed: bool = False
    noise: Noise = USUAL_NOISE
    encoding: Encoding = Encoding()
    area: ActiveArea | None = None
    range: tuple[float, float] | None = None
    correction: Correction | None = None
    filter_sets: dict[str, "Sensor"] = dataclasses.field(default_factory=dict)
    filter_set: str = ""
    counts_photons: bool = False
    unused: tuple[int, ...] = ()

    @classmethod
    def of(cls, channels: Sequence[Curves], tile: np.ndarray | None) -> "Sensor":
        """Keep the channels that the tile uses."""
        if tile is not None:
            used, cells = np.unique(tile, return_inverse=True)
            require(
                used.dtype.kind in "iu" and 0 <= used[0] <= used[-1] < len(channels),
                "`tile`: names a channel with no curve; give rows of indices from 0",
            )
            channels, tile = [channels[n] for n in used], cells.reshape(tile.shape)
        require(len(channels) <= MAX_CHANNELS, f"a camera has at most {MAX_CHANNELS} channels")
        return cls(channels, tile)

    @classmethod
    def from_imec(
        cls, file: ImecSensor, filter_set: str | None, fixed: Sequence[Curves]
    ) -> "Sensor":
        """Put a file's sensor behind its filters and the `fixed` ones.

        Of several sets it takes the first, unless one is named or `fixed` limits the range itself.
        """
        well, count = file.full_well, len(file.responses.names)
        bare = cls(
            [file.responses.take([n]) for n in range(count)],
            file.tile,
            [*file.filters, *fixed],
            closed=True,
            noise=Noise(_READ_ELECTRONS / well, 1 / well) if well else USUAL_NOISE,
            encoding=Encoding(bits=file.bits),
            area=file.area,
            range=file.range,
            counts_photons=True,
            unused=file.unselected,
        )
        sets = {
            name: dataclasses.replace(
                bare, fixed=[*bare.fixed, *each.filters], correction=each.correction
            )
            for name, each in file.filter_sets.items()
        }
        if "" in sets:
            require(not filter_set, "`filter_set` does not apply: this file offers no choice")
            return sets[""]
        sets["none"] = bare
        limited = any(each.values.min() < each.values.max() / 10 for each in fixed)
        wanted = filter_set or ("none" if limited else next(iter(sets)))
        name = next((name for name in sets if name.lower() == wanted.lower()), "")
        require(name, f"`filter_set` {wanted}: this file has {', '.join(sets)}")
        return dataclasses.replace(sets[name], filter_sets=sets, filter_set=name)

    def seen(self) -> list[Curves]:
        """Give each channel's response to power. Fixed curves stay level beyond their data."""
        found = []
        for channel in self.channels:
            own = np.array(channel.wavelengths)
            finer = [each.wavelengths for each in self.fixed if len(each.wavelengths) > len(own)]
            nm = np.arange(math.ceil(own[0]), own[-1]) if finer and np.diff(own).max() > 2 else own
            values = np.prod([_at(nm, each) for each in (channel, *self.fixed)], axis=0)
            peak = f"{nm[values.argmax()]:.0f} nm" if self.area else channel.names[0]
            found.append(
                Curves(responsivity(values, nm) if self.counts_photons else values, nm, peak)
            )
        return found

    def usual_grid(self) -> Grid:
        """Choose bands: those that an imec camera's filters pass, or the usual if they suit."""
        first = max(each.wavelengths[0] for each in self.channels)
        last = min(each.wavelengths[-1] for each in self.channels)
        low, high = self.range or (first, last)
        nm = _STEP * np.arange(math.ceil(max(low, first) / _STEP), min(high, last) // _STEP + 1)
        require(len(nm) > 1, "its curves share too few wavelengths")
        if self.range:
            passed = np.prod([np.ones(len(nm)), *(_at(nm, each) for each in self.fixed)], axis=0)
            inside = nm[passed >= passed.max() / 4]
        else:
            total = np.sum([_at(nm, each) for each in self.seen()], axis=0)
            visible = total[(nm >= VISIBLE[0]) & (nm <= VISIBLE[-1])].sum() >= total.sum() / 2
            if covers((first, last), VISIBLE) and (visible or not self.closed):
                return VISIBLE
            inside = nm[total >= total.max() / 10]
        require(len(inside) > 1, "it sees too few wavelengths; give `wavelengths`")
        return even_grid(inside[0], inside[-1], _STEP)

    def modelled_grid(self, wanted: Grid) -> Grid:
        """Widen a grid until it holds nearly all that each channel sees, also under a lamp."""
        seen = [each for n, each in enumerate(self.seen()) if n not in self.unused]
        grid = list(wanted)
        first = max(MODELLED[0], *(each.wavelengths[0] for each in seen))
        last = min(MODELLED[-1], *(each.wavelengths[-1] for each in seen))
        while self.closed and len(grid) < 256:
            below, above = _outside(seen, tuple(grid), _LAMP).max(axis=0)
            lower, higher = 2 * grid[0] - grid[1], 2 * grid[-1] - grid[-2]
            if above > _NEGLIGIBLE and higher <= last:
                grid.append(higher)
            elif below > _NEGLIGIBLE and lower >= first:
                grid.insert(0, lower)
            else:
                break
        return as_grid(grid)

    def outside(self, grid: Grid) -> np.ndarray:
        """Give the share of each channel's curve that lies outside a grid."""
        return _outside(self.seen(), grid).sum(axis=1)

    def camera(self, grid: Grid, **options: Any) -> Camera:
        """Build the camera whose most sensitive channel reads full scale on white, in flat light.

        Args:
            grid: Band centres in nm.
            **options: Those of `build_camera`.
        """
        rows, seen = [], self.seen()
        for each in seen:
            with blame(each.names[0]):
                rows.append(values_on(each, grid))
        require(np.max(rows) > 0, "the camera is blind at these wavelengths")
        filters = Curves(np.array(rows), grid, tuple(each.names[0] for each in seen))
        given: dict[str, Any] = {"noise": self.noise, "encoding": self.encoding} | options
        camera = build_camera(filters, self.tile, max_exposure=np.inf, **given)
        return dataclasses.replace(camera, active_area=self.area, unused=self.unused)


def _at(nm: np.ndarray, curve: Curves) -> np.ndarray:
    return np.interp(nm, curve.wavelengths, np.asarray(curve.values[0]).clip(0))


def _outside(curves: Sequence[Curves], grid: Grid, kelvin: float | None = None) -> np.ndarray:
    """Measure the share of each curve below the grid, and above it."""
    (low, *_, high), shares = band_edges(grid), []
    for curve in curves:
        nm = np.array(curve.wavelengths)
        area = (
            curve.values[0] * np.gradient(nm) * (standards.blackbody(kelvin, nm) if kelvin else 1)
        )
        shares.append(
            np.array([area[nm < low].sum(), area[nm > high].sum()]) / max(area.sum(), 1e-12)
        )
    return np.array(shares)
