"""The camera that a design's filters go into, under its lights."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxspec.arrays import assign
from jaxspec.defaults import DEFAULT_NOISE
from jaxspec.errors import require
from jaxspec.imaging import (
    Camera,
    Encoding,
    Noise,
    Spread,
    auto_exposure,
    noise_for_snr,
)
from jaxspec.imaging.exposure import MOST_LEAKAGE, SILICON, responsivity, sensed_range
from jaxspec.imaging.mosaic import BAYER
from jaxspec.imaging.noise import as_noise
from jaxspec.specification import Sensing
from jaxspec.spectra import Curves, Grid, as_list, band_edges, describe, sampled

_OPEN = 0.15  # Of its peak. A camera that is more sensitive at an end of the bands sees past it.
_BLOCK = 2000  # Candidates whose leakage is computed at once.


@dataclasses.dataclass(frozen=True, eq=False)
class _Lighting:
    """The first field of a `Setup`. Its flag has another name, so `Sensing` lacks it."""

    lights: Sequence[Any] | Any = ("flat",)
    """The light: "flat", "daylight", a blackbody such as "3200K", a CIE name such as "d65", a
    table, or `Curves`. With several, a design is scored by its worst."""


@dataclasses.dataclass(frozen=True, eq=False)
class Setup(Sensing, _Lighting):
    """The lights, sensor, lens, exposure and noise of a design, with no names to look up."""

    lamps: bool = False
    """Whether each shot has its own lamp in place of a filter. A catalogue of lamps sets it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, lights=as_list(self.lights), fixed=as_list(self.fixed))
        require(self.lights, "`lights`: give one or more")
        require(not (self.lamps and self.exposure), "`exposure`: each lamp's shot has its own")

    def _find_light(self, light: Any) -> Curves | None:
        return None if light == "flat" else light

    @functools.cached_property
    def measured_lights(self) -> dict[str, Curves | None]:
        """Each light as it was measured, by its name. None is flat."""
        lights = {c.names[0] if c else "flat": c for c in map(self._find_light, self.lights)}
        require(len(lights) == len(self.lights), "`lights`: two have the same name")
        require(
            not (self._has_own_light and any(lights.values())),
            "`lights` does not apply: the lamps, or the camera's curves, give the light",
        )
        return lights

    @property
    def _has_own_light(self) -> bool:
        return bool(self.lamps or (self.behind and self.behind.lit))

    @property
    def is_rig(self) -> bool:
        """Whether an existing camera takes a shot for each filter or lamp."""
        return bool(self.behind or self.lamps)

    @property
    def spread(self) -> Spread:
        """The lens and the crosstalk: as given, or else those of `behind`."""
        asked = Spread.of(self.blur, self.crosstalk)
        stated = self.behind.spread if self.behind else asked
        psf = stated.psf if asked.psf is None else asked.psf
        return Spread(psf, asked.crosstalk or stated.crosstalk)

    @property
    def sensor_noise(self) -> Noise:
        """The noise that does not follow a signal-to-noise ratio."""
        if self.snr is not None:
            return Noise()
        if self.full_well:
            return Noise(self.read_noise / self.full_well, 1 / self.full_well)
        if self.noise is not None:
            return as_noise(self.noise)
        # An ISP's noise is in units of its own.
        stated = self.behind.noise if self.behind and not self.behind.pipeline else Noise()
        return stated if stated.read or stated.shot else Noise(DEFAULT_NOISE)

    @property
    def longest_exposure(self) -> float:
        """As a multiple of that of clear glass. A lamp is taken to be as bright as is needed."""
        return np.inf if self.lamps else self.exposure or self.max_exposure

    def bare_camera(self, grid: Grid) -> Camera:
        """Give the camera with no filter: that of `behind`, or else one with a flat channel."""
        camera = Camera(np.ones((1, len(grid))), grid, ("",))
        camera = _raw_sensor(self.behind, grid, self.lamps) if self.behind else camera
        return dataclasses.replace(camera, noise=self.sensor_noise, spread=self.spread)

    def channels(self, grid: Grid) -> np.ndarray:
        """Give the sensitivities that lie behind each filter: a rig's, or else one that is flat."""
        return np.asarray(self.bare_camera(grid).responses, float)

    def rig(self, grid: Grid) -> np.ndarray | None:
        """For a rig, give the sensitivity at each cell of its tile: (rows, cols, bands).

        It is zero for an unused channel, whose readings no reconstructor takes.
        """
        bare = self.bare_camera(grid)
        cells = np.zeros((1, 1), int) if bare.tile is None else np.asarray(bare.tile)
        return (self.channels(grid) * bare.used[:, None])[cells] if self.is_rig else None

    def gains(self, grid: Grid) -> np.ndarray:
        """Compute, for each light, what a filter's transmittance is multiplied by.

        Times `channels`, it is the response with no filter, of which the largest reads 1 on white.
        """
        sensor, gains = sampled("sensor", self.sensor, grid), []
        sensor = np.asarray(responsivity(sensor, grid)) if self.sensor else sensor
        passed = np.prod([sampled("fixed", element, grid) for element in self.fixed], axis=0)
        for name, light in self.measured_lights.items():
            sensed = sampled("lights", light, grid) * sensor
            require((passed * sensed).any(), f"no {name} light gets through `fixed` to `sensor`")
            gains.append(passed * sensed / (self.channels(grid) @ sensed).max())
        return np.array(gains)

    def camera(
        self, filters: Curves, tile: np.ndarray | None, scenes: Any, light: int = 0
    ) -> Camera:
        """Put filters to work under one of the lights, and expose the camera; a rig shot by shot.

        Args:
            filters: Each channel's transmittance, or each shot's.
            tile: Rows of indices into them, or None for a wheel or a rig.
            scenes: A design's `priors`. Their brightness sets the noise, given `snr`.
            light: The place of one of the lights.
        """
        grid, bare = filters.wavelengths, self.bare_camera(filters.wavelengths)
        lit = self._has_own_light or bool(list(self.measured_lights.values())[light])
        require(
            not (lit and scenes.target == "radiance"),
            "`scenes` hold radiance, which already includes its illuminant, but this camera has a "
            "light of its own; leave the light out, or give reflectances",
        )
        passed = np.asarray(filters.values) * self.gains(grid)[light]
        responses = passed[:, None] * self.channels(grid)
        whites = responses.sum(axis=2) * bare.used
        exposure = np.asarray(
            auto_exposure(whites.T if self.is_rig else whites[:, 0], self.longest_exposure)
        )
        pairs = [(channel, name) for name in filters.names for channel in bare.names]
        camera = dataclasses.replace(
            bare,
            responses=np.concatenate(responses * exposure[..., None, None], dtype=np.float32),
            names=tuple(name if bare.tile is None else f"{under}, {name}" for under, name in pairs),
            tile=bare.tile if self.is_rig else tile,
            exposure=exposure,
            parts=tuple((name,) for _, name in pairs),
            target=scenes.target,
            lit=lit,
            shots=len(whites) if self.is_rig else 1,
        )
        if self.snr is None:
            return camera
        used = np.asarray(camera.responses) * camera.used[:, None]
        cells = used[camera.operator.curve_map(*camera.tile_shape).ravel()]
        read = noise_for_snr(scenes.signal.mean_square(cells).mean(), self.snr)
        return dataclasses.replace(camera, noise=Noise(float(read)))

    def cut(self, grid: Grid, leaks: np.ndarray) -> tuple[str, ...]:
        """Name the fixed elements, and the cut filter that curves with these `leaks` need too."""
        fixed = tuple(element.names[0] for element in self.fixed)
        (low, high), channels = band_edges(grid)[[0, -1]], self.channels(grid)
        shortest, longest = sensed_range(grid)
        if (
            (self.sensor and self.fixed)  # Their leakage is computed.
            or channels[:, [0, -1]].max() < _OPEN * channels.max()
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
        sensor, fixed = self.sensor, self.fixed
        if not (sensor and fixed):
            return None
        low, high = band_edges(grid)[[0, -1]]
        ends = [*sensor.wavelengths, *SILICON, low - 50, high + 50]
        nm = np.linspace(min(ends), max(ends), 1000)

        def fine(curves: Curves, beyond: float | None = None) -> list[np.ndarray]:
            rows = np.asarray(curves.values).clip(0)
            return [np.interp(nm, curves.wavelengths, row, beyond, beyond) for row in rows]

        common = responsivity(np.prod([fine(part)[0] for part in (sensor, *fixed)], axis=0), nm)
        whites = np.array(
            [common * (fine(lit)[0] if lit else 1) for lit in self.measured_lights.values()]
        )
        weights = np.stack([whites * ((nm < low) | (nm > high)), whites]).mT
        passing = np.concatenate([*(fine(curves, 1.0) for curves in filters), [np.ones(len(nm))]])
        blocks = np.array_split(parts, len(parts) // _BLOCK + 1)
        outside, total = np.hstack([passing[block].prod(axis=1) @ weights for block in blocks])
        return (outside / np.maximum(total, 1e-30)).max(axis=1)


def _raw_sensor(camera: Camera, grid: Grid, lamps: bool) -> Camera:
    """Describe an existing camera's raw frames. Three channels with no tile lie on Bayer's."""
    responses, names, tile = np.asarray(camera.responses, float), camera.names, camera.tile
    require(
        camera.wavelengths == grid,
        f"`behind`: the camera has {describe(camera.wavelengths)}, not {describe(grid)}; give "
        "those as `wavelengths`",
    )
    require(
        responses.min() > -0.05 * responses.max() and not (camera.lit and lamps),
        "`behind`: it takes a sensor's own curves, without a colour matrix or a light in them",
    )
    require(
        camera.shots == 1 and (tile is not None or len(responses) in (1, 3)),
        "`behind`: it takes a monochrome camera, a colour one, or one with a mosaic",
    )
    is_colour = camera.planes == 3
    if is_colour:
        red_first = np.argsort(-responses @ grid / responses.sum(axis=1).clip(1e-30))
        responses, names, tile = responses[red_first], ("R", "G", "B"), BAYER
    is_developed = is_colour and camera.encoding.bits == 8
    return Camera(
        responses.clip(0),
        grid,
        names,
        tile,
        encoding=Encoding() if is_developed else camera.encoding,
        active_area=camera.active_area,
        unused=camera.unused,
    )
