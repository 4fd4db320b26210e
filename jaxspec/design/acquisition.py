"""The acquisition conditions: all that a design's filters work with."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxspec.arrays import Numbers, assign
from jaxspec.datasets.lights import load_light, sampled
from jaxspec.defaults import DEFAULT_NOISE
from jaxspec.design.rig import Rig
from jaxspec.errors import renaming, require, within
from jaxspec.imaging import (
    MAX_EXPOSURE,
    Camera,
    Encoding,
    Noise,
    Spread,
    auto_exposure,
    build_camera,
    channel_responses,
    noise_for_snr,
)
from jaxspec.imaging.camera import FLOATS
from jaxspec.imaging.exposure import MOST_LEAKAGE, SILICON, responsivity, sensed_range
from jaxspec.imaging.spread import SHARP
from jaxspec.spectra import Curves, Grid, as_list, band_edges
from jaxspec.workflows.priors import ScenePriors


@dataclasses.dataclass(frozen=True, eq=False)
class Acquisition:
    """The lights, sensor, lens, exposure and noise that a design is for.

    Attributes:
        lights: "flat", CIE names such as "d65", tables, or `Curves`. The worst of them counts.
        sensor: Its quantum efficiency, in any unit, which meets the light's photons. Unless given,
            it responds alike to equal power in every band.
        fixed: The transmittances of elements over every cell, such as a UV/IR cut filter.
        noise: Or the standard deviation of read noise, as a fraction of full scale. Unless
            given, that of `behind` if it states one, or else 0.005.
        snr: Sets the noise instead, so many dB below each camera's RMS reading.
        max_exposure: The longest automatic exposure, as a multiple of that of clear glass.
        exposure: A fixed one instead. Filters that would saturate on white are left out.
        blur: The lens: a Gaussian's standard deviation in pixels, or a symmetric PSF.
        crosstalk: The share of a reading that comes from its four neighbours.
        behind: An existing camera, which takes one shot through each filter, at its own exposure.
            Exposures are then multiples of that with no filter. Its lens, crosstalk, raw encoding
            and active area are kept.
        lamps: Whether each shot has its own lamp instead. A catalogue of lamps sets it.
    """

    lights: Sequence[str | Path | Curves] = ("flat",)
    sensor: Curves | None = None
    fixed: Sequence[Curves] = ()
    noise: Noise | float | None = None
    snr: float | None = None
    max_exposure: float = MAX_EXPOSURE
    exposure: float | None = None
    blur: Numbers = 0.0
    crosstalk: float = 0.0
    behind: Camera | None = None
    lamps: bool = False

    def __post_init__(self) -> None:
        assign(self, lights=as_list(self.lights), fixed=as_list(self.fixed))
        require(self.lights, "`lights`: give one or more")
        if not isinstance(self.noise, Noise):
            within("noise", self.noise, 0, 1)
        require(not (self.behind and self.sensor), "`sensor`: that of `behind` is in its curves")
        require(
            list(map(str, self.lights)) == ["flat"]
            or not (self.lamps or (self.behind and self.behind.lit)),
            "`lights` does not apply: the lamps, or the camera's curves, give the light",
        )
        require(not (self.lamps and self.exposure), "`exposure`: each lamp's shot has its own")

    def rig(self, grid: Grid) -> Rig | None:
        """Describe the camera that takes the shots, if there are several."""
        return Rig.of(self.behind, self.lamps, grid)

    def channels(self, grid: Grid) -> np.ndarray:
        """Give the sensitivities that lie behind each filter: a rig's, or else one that is flat."""
        return (
            np.asarray(rig.channels.values) if (rig := self.rig(grid)) else np.ones((1, len(grid)))
        )

    @functools.cached_property
    def measured_lights(self) -> dict[str, Curves | None]:
        """Each light by name, as it was measured. None is flat."""
        with renaming(illuminant="lights"):
            found = {c.names[0] if c else "flat": c for c in map(load_light, self.lights)}
        require(len(found) == len(self.lights), "`lights`: two have the same name")
        return found

    @property
    def spread(self) -> Spread:
        """The lens and the crosstalk."""
        given, own = (
            Spread.of(self.blur, self.crosstalk),
            self.behind.spread if self.behind else SHARP,
        )
        return Spread(own.psf if given.psf is None else given.psf, given.crosstalk or own.crosstalk)

    @property
    def encoding(self) -> Encoding:
        """How frames are stored: as by `behind`, unless it stores developed 8-bit images."""
        camera = self.behind
        is_raw = camera and (camera.encoding.bits != 8 or camera.planes in (None, 1))
        return camera.encoding if camera and is_raw else FLOATS

    @property
    def sensor_noise(self) -> Noise:
        """The noise that does not follow a signal-to-noise ratio."""
        if self.snr is not None:
            return Noise()
        if self.noise is not None:
            return self.noise if isinstance(self.noise, Noise) else Noise(self.noise)
        # An ISP's noise is in units of its own.
        stated = self.behind.noise if self.behind and not self.behind.pipeline else Noise()
        return stated if stated.read or stated.shot else Noise(DEFAULT_NOISE)

    @property
    def longest_exposure(self) -> float:
        """As a multiple of that of clear glass. A lamp is taken to be as bright as is needed."""
        return np.inf if self.lamps else self.exposure or self.max_exposure

    def gains(self, grid: Grid) -> np.ndarray:
        """Compute, for each light, what a filter's transmittance is multiplied by.

        Times `channels`, it is the response with no filter, of which the largest reads 1 on white.
        """
        passed, sensor, rows = self._passed(grid)[None], sampled("sensor", self.sensor, grid), []
        sensor = np.asarray(responsivity(sensor, grid)) if self.sensor else sensor
        for name, curve in self.measured_lights.items():
            light = sampled("lights", curve, grid)
            require(
                (passed * light * sensor).any(), f"no {name} light gets through `fixed` to `sensor`"
            )
            white = channel_responses(self.channels(grid), light, sensor).sum(axis=1).max()
            rows.append(channel_responses(passed, light, sensor)[0] / white)
        return np.array(rows)

    def camera(
        self, filters: Curves, tile: np.ndarray | None, scenes: ScenePriors, light: int = 0
    ) -> Camera:
        """Put filters to work under one of the lights. The scenes set the noise, given `snr`."""
        grid, lit = filters.wavelengths, list(self.measured_lights.values())[light]
        camera = build_camera(
            dataclasses.replace(filters, values=filters.values * self._passed(grid)),
            tile,
            illuminant=None if lit is None else sampled("lights", lit, grid),
            sensor=self.sensor and sampled("sensor", self.sensor, grid),
            max_exposure=self.longest_exposure,
            noise=self.sensor_noise,
            encoding=self.encoding,
            target=scenes.split.target,
        )
        camera = dataclasses.replace(camera, spread=self.spread)
        if rig := self.rig(grid):
            camera = self._shot_by_shot(camera, rig, self.gains(grid)[light] * filters.values)
        if self.snr is None:
            return camera
        cells = np.asarray(camera.responses)[camera.operator.curve_map(*camera.tile_shape).ravel()]
        read = float(noise_for_snr(scenes.signal.mean_square(cells).mean(), self.snr))
        return dataclasses.replace(camera, noise=Noise(read))

    def cut(self, grid: Grid, leaks: np.ndarray) -> tuple[str, ...]:
        """Name the fixed elements, and the cut filter that curves with these `leaks` need too."""
        (low, high), rig = band_edges(grid)[[0, -1]], self.rig(grid)
        fixed, (shortest, longest) = tuple(each.names[0] for each in self.fixed), sensed_range(grid)
        if (
            (self.sensor and self.fixed)  # Their leakage is computed.
            or (rig and rig.has_cut_filter)
            or (self.lamps and leaks.max() < MOST_LEAKAGE)
            or (low <= shortest and longest <= high)
        ):
            return fixed
        if longest <= high:
            return (*fixed, f"long-pass filter that passes only above {low:g} nm")
        kind = "UV/IR cut" if 370 <= low <= 430 and 640 <= high <= 790 else "band-pass"
        return (*fixed, f"{kind} filter that passes only {low:g}-{high:g} nm")

    def leakage(
        self, filters: Sequence[Curves], parts: np.ndarray, grid: Grid
    ) -> np.ndarray | None:
        """Compute the share of each candidate's white response that comes from outside the grid.

        It is the worst over the lights, or None without both a sensor and a fixed element. Past
        their data, filters are taken as open, and all else as staying level.

        Args:
            filters: As they were measured.
            parts: For each candidate, two indices into them, with -1 for none.
            grid: The bands that are modelled.
        """
        if not (self.sensor and self.fixed):
            return None
        low, high = band_edges(grid)[[0, -1]]
        ends = [*self.sensor.wavelengths, *SILICON, low - 50, high + 50]
        nm = np.linspace(min(ends), max(ends), 1000)

        def fine(curves: Curves, beyond: float | None = None) -> np.ndarray:
            rows = np.asarray(curves.values).clip(0)
            return np.array(
                [np.interp(nm, curves.wavelengths, row, beyond, beyond) for row in rows]
            )

        common = np.prod([fine(element)[0] for element in (self.sensor, *self.fixed)], axis=0)
        common = responsivity(common, nm)
        passing = np.concatenate([*(fine(each, 1.0) for each in filters), np.ones((1, len(nm)))])
        worst, blocks = np.zeros(len(parts)), np.array_split(parts, len(parts) // 2000 + 1)
        for light in self.measured_lights.values():
            white = common * (fine(light)[0] if light else 1)
            weights = np.column_stack([white * ((nm < low) | (nm > high)), white])
            outside, total = np.concatenate([passing[b].prod(axis=1) @ weights for b in blocks]).T
            worst = np.maximum(worst, outside / np.maximum(total, 1e-30))
        return worst

    def _shot_by_shot(self, wheel: Camera, rig: Rig, passed: np.ndarray) -> Camera:
        """Put a rig's camera behind each of a wheel's filters, and expose each shot by itself."""
        require(
            not (rig.lit and wheel.target == "radiance"),
            "`scenes` hold radiance, but this rig has its own light; give reflectances",
        )
        responses = passed[:, None] * np.asarray(rig.channels.values)
        exposures = np.asarray(auto_exposure(responses.sum(axis=2).T, self.longest_exposure))
        pairs = [(channel, name) for name in wheel.names for channel in rig.channels.names]
        return dataclasses.replace(
            wheel,
            responses=np.concatenate(responses * exposures[:, None, None], dtype=np.float32),
            names=tuple(name if rig.tile is None else f"{own}, {name}" for own, name in pairs),
            tile=rig.tile,
            exposure=exposures,
            parts=tuple((name,) for _, name in pairs),
            lit=wheel.lit or rig.lit,
            shots=len(passed),
            active_area=self.behind.active_area if self.behind else None,
            unused=self.behind.unused if self.behind else (),
        )

    def _passed(self, grid: Grid) -> np.ndarray:
        each = [sampled("fixed", element, grid) for element in self.fixed]
        return np.prod([np.ones(len(grid)), *each], axis=0)
