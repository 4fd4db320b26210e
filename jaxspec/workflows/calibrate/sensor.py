"""A camera that is known by its channels' curves."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.datasets import standards
from jaxspec.datasets.reflectances import MODELLED
from jaxspec.datasets.tables import TableReader, as_measured, per_watt
from jaxspec.defaults import DEFAULT_NOISE, MAX_CHANNELS
from jaxspec.errors import blame, require
from jaxspec.imaging import Camera, Encoding, Noise, build_camera
from jaxspec.imaging.exposure import responsivity
from jaxspec.imaging.mosaic import ActiveArea
from jaxspec.io.curves.headings import PER_PHOTON
from jaxspec.io.imec import FilterSet, ImecSensor, is_imec, read_imec
from jaxspec.reconstruct.frame_prior import SHIFTS
from jaxspec.settings.common import MAX_BANDS, parse_tile
from jaxspec.spectra import (
    VISIBLE,
    Curves,
    Grid,
    as_grid,
    as_list,
    band_edges,
    covers,
    even_grid,
    values_on,
)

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
        correction: The wavelengths of its maker's bands, and the maker's matrix.
        filter_sets: What `fixed` would be with each set of filters that its file offers, by name.
        filter_set: The one that it has.
        counts_photons: Whether its curves, multiplied together, give a quantum efficiency, and
            not a response to power.
        unused: The channels that its maker rejected.
    """

    channels: Sequence[Curves]
    tile: np.ndarray | None
    fixed: Sequence[Curves] = ()
    closed: bool = False
    noise: Noise = Noise(DEFAULT_NOISE)
    encoding: Encoding = Encoding()
    area: ActiveArea | None = None
    range: tuple[float, float] | None = None
    correction: tuple[np.ndarray, np.ndarray] | None = None
    filter_sets: dict[str, list[Curves]] = dataclasses.field(default_factory=dict)
    filter_set: str = ""
    counts_photons: bool = False
    unused: tuple[int, ...] = ()

    @functools.cached_property
    def seen(self) -> list[Curves]:
        """Each channel's response to power. Fixed curves stay level beyond their data."""
        curves = []
        for channel in self.channels:
            nm = np.array(channel.wavelengths)
            if np.diff(nm).max() > 2 and any(len(f.wavelengths) > len(nm) for f in self.fixed):
                nm = np.arange(math.ceil(nm[0]), nm[-1])  # A filter's edge is kept sharp.
            values = _at(nm, [channel, *self.fixed]).prod(axis=0)
            name = f"{nm[values.argmax()]:.0f} nm" if self.area else channel.names[0]
            curves.append(
                Curves(responsivity(values, nm) if self.counts_photons else values, nm, name)
            )
        return curves

    def usual_grid(self) -> Grid:
        """Choose bands: those that an imec camera's filters pass, or the usual if they suit."""
        first, last = _shared_range(self.channels, self.range or (0, math.inf))
        nm = _STEP * np.arange(math.ceil(first / _STEP), last // _STEP + 1)
        require(len(nm) > 1, "its curves share too few wavelengths")
        if self.range:
            passed = _at(nm, self.fixed).prod(axis=0)
            inside = nm[passed >= passed.max() / 4]
        else:
            total = _at(nm, self.seen).sum(axis=0)
            visible = total[(nm >= VISIBLE[0]) & (nm <= VISIBLE[-1])].sum() >= total.sum() / 2
            if covers((first, last), VISIBLE) and (visible or not self.closed):
                return VISIBLE
            inside = nm[total >= total.max() / 10]
        require(len(inside) > 1, "it sees too few wavelengths; give `wavelengths`")
        return even_grid(inside[0], inside[-1], _STEP)

    def modelled_grid(self, wanted: Grid) -> Grid:
        """Widen a grid until it holds nearly all that each channel sees, also under a lamp."""
        seen = [curve for n, curve in enumerate(self.seen) if n not in self.unused]
        first, last = _shared_range(seen, MODELLED)
        grid = wanted
        while self.closed and len(grid) < MAX_BANDS:
            below, above = shares_outside(seen, grid, _LAMP).max(axis=0)
            lower, higher = 2 * grid[0] - grid[1], 2 * grid[-1] - grid[-2]
            if above > _NEGLIGIBLE and higher <= last:
                grid = (*grid, higher)
            elif below > _NEGLIGIBLE and lower >= first:
                grid = (lower, *grid)
            else:
                break
        return as_grid(grid)

    def responses(self, grid: Grid) -> Curves:
        """Resample each channel's response to a grid."""
        rows = []
        for curve in self.seen:
            with blame(curve.names[0]):
                rows.append(values_on(curve, grid))
        return Curves(rows, grid, [curve.names[0] for curve in self.seen])

    def with_each_set(self, used: np.ndarray) -> tuple[dict[str, np.ndarray], str, Grid]:
        """Give the responses behind each set of filters, the name of its own, and their bands.

        Only the channels that are `used` respond.
        """
        if not self.filter_sets:
            return {}, "", ()
        first, *_, last = self.channels[0].wavelengths
        grid = even_grid(first, last, _STEP)
        responses = {
            name: used[:, None] * dataclasses.replace(self, fixed=fixed).responses(grid).values
            for name, fixed in self.filter_sets.items()
        }
        return responses, self.filter_set, grid

    def shifted(self, camera: Camera) -> np.ndarray | None:
        """Give its camera's responses with the channels moved by each of `SHIFTS`.

        The fixed filters stay, and without any a shift could not be told from another scene.
        """

        def responses(shift: float) -> Any:
            moved = [
                dataclasses.replace(each, values=_at(np.subtract(each.wavelengths, shift), [each]))
                for each in self.channels
            ]
            return dataclasses.replace(self, channels=moved).responses(camera.wavelengths).values

        if not self.closed:
            return None
        curves = np.array(list(map(responses, SHIFTS.tolist())))
        return np.float32(curves * np.sum(camera.responses) / curves[SHIFTS == 0].sum())

    def camera(self, grid: Grid, **options: Any) -> Camera:
        """Build the camera whose most sensitive channel reads full scale on white, in flat light.

        Args:
            grid: Band centres in nm.
            **options: Those of `build_camera`.
        """
        responses = self.responses(grid)
        require(responses.values.max() > 0, "the camera is blind at these wavelengths")
        camera = build_camera(
            responses,
            self.tile,
            max_exposure=np.inf,
            noise=self.noise,
            encoding=self.encoding,
            **options,
        )
        return dataclasses.replace(camera, active_area=self.area, unused=self.unused)


def read_sensor(
    curves: str | Path | Curves,
    tile: Any,
    tables: TableReader,
    fixed: Sequence[str | Path | Curves] = (),
    filter_set: str | None = None,
    sensor: str | None = None,
) -> Sensor:
    """Read a calibration file or a table of curves. The arguments are `calibrate_camera`'s."""
    filters = [
        given if isinstance(given, Curves) else tables.named(str(given), absolute=True)
        for given in as_list(fixed)
    ]
    if isinstance(curves, Curves):
        channels = _one_by_one(curves)
    elif is_imec(curves):
        require(tile is None, "`tile` does not apply: a calibration file gives it")
        require(not sensor, "`sensor` does not apply: a calibration file's curves include it")
        return _from_imec(read_imec(curves), filter_set, filters)
    else:
        table = tables.curves(curves)
        require(
            not (sensor and any(curve.heading.says(PER_PHOTON) for curve in table)),
            "`sensor` does not apply: these curves are quantum efficiencies, and so include it",
        )
        channels = [as_measured(per_watt(curve)) for curve in table]
    require(not filter_set, "`filter_set` does not apply: only a calibration file has such sets")
    if isinstance(tile, str):
        tile = parse_tile(tile, [channel.names[0] for channel in channels])
    if tile is not None:  # Only the channels that it uses are kept.
        used, tile = np.unique(tile, return_inverse=True)
        require(
            used.dtype.kind in "iu" and 0 <= used[0] <= used[-1] < len(channels),
            "`tile`: names a channel with no curve; give rows of indices from 0",
        )
        channels = [channels[n] for n in used]
    require(len(channels) <= MAX_CHANNELS, f"a camera has at most {MAX_CHANNELS} channels")
    efficiency = [tables.quantum_efficiency(sensor)] if sensor else []
    return Sensor(channels, tile, filters + efficiency, bool(filters), counts_photons=bool(sensor))


def shares_outside(curves: Sequence[Curves], grid: Grid, kelvin: float | None = None) -> np.ndarray:
    """Measure the share of each curve below a grid and above it, in flat light or a blackbody's."""
    (low, *_, high), shares = band_edges(grid), []
    for curve in curves:
        nm = np.array(curve.wavelengths)
        light = standards.blackbody(kelvin, nm) if kelvin else 1
        area = curve.values[0] * np.gradient(nm) * light
        shares.append(np.array([nm < low, nm > high]) @ area / max(area.sum(), 1e-12))
    return np.array(shares)


def _from_imec(file: ImecSensor, filter_set: str | None, fixed: list[Curves]) -> Sensor:
    """Put a file's sensor behind its filters and the `fixed` ones.

    Of several sets it takes the first, unless one is named or `fixed` limits the range itself.
    """
    sets, name, well = file.filter_sets, "", file.full_well
    if name in sets:
        require(not filter_set, "`filter_set` does not apply: this file offers no choice")
    else:
        sets = sets | {"none": FilterSet(())}
        limited = any(curve.values.min() < curve.values.max() / 10 for curve in fixed)
        wanted = filter_set or ("none" if limited else next(iter(sets)))
        name = next((key for key in sets if key.lower() == wanted.lower()), "")
        require(name, f"`filter_set` {wanted}: this file has {', '.join(sets)}")
    filters = {key: [*file.filters, *fixed, *sets[key].filters] for key in sets}
    correction = sets[name].correction
    return Sensor(
        _one_by_one(file.responses),
        file.tile,
        filters[name],
        closed=True,
        noise=Noise(_READ_ELECTRONS / well, 1 / well) if well else Sensor.noise,
        encoding=Encoding(bits=file.bits),
        area=file.area,
        range=file.range,
        correction=(correction.wavelengths, correction.matrix) if correction else None,
        filter_sets=filters if name else {},
        filter_set=name,
        counts_photons=True,
        unused=file.unselected,
    )


def _one_by_one(curves: Curves) -> list[Curves]:
    return [curves.take([n]) for n in range(len(curves.names))]


def _at(nm: np.ndarray, curves: Sequence[Curves]) -> np.ndarray:
    """Interpolate curves to a row each, less any noise below zero."""
    rows = [np.interp(nm, curve.wavelengths, curve.values[0].clip(0)) for curve in curves]
    return np.reshape(rows, (-1, len(nm)))


def _shared_range(curves: Sequence[Curves], limits: Grid) -> tuple[float, float]:
    """Give the first and last wavelength within the limits at which every curve is known."""
    grids = [limits, *(curve.wavelengths for curve in curves)]
    return max(grid[0] for grid in grids), min(grid[-1] for grid in grids)
