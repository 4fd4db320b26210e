"""The camera that a design's filters go into, under its lights."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxspec.defaults import DEFAULT_NOISE
from jaxspec.errors import require
from jaxspec.imaging import (
    Camera,
    Encoding,
    Noise,
    Signal,
    Spread,
    auto_exposure,
    noise_for_snr,
)
from jaxspec.imaging.exposure import MOST_LEAKAGE, SILICON, responsivity, sensed_range
from jaxspec.imaging.mosaic import BAYER
from jaxspec.specification import Acquisition
from jaxspec.spectra import Curves, Grid, Quantity, as_list, band_edges, describe, sampled

_OPEN = 0.15  # Of its peak. A camera that is more sensitive at an end of the bands sees past it.
_BLOCK = 2000  # Candidates whose leakage is computed at once.


class Setup:
    """An acquisition on a grid of bands.

    Args:
        acquisition: With objects in place of any names, but for the light "flat".
        grid: The band centres in nm.

    Attributes:
        lights: Each as it was measured, by its name. None is flat.
        is_rig: Whether an existing camera takes a shot for each filter or lamp.
        bare: The camera with no filter. Unless it is a rig's own, it has one flat channel.
        gains: For each light, what a filter's transmittance is multiplied by. Times the bare
            camera's responses, they make its most sensitive channel read 1 on white.
    """

    def __init__(self, acquisition: Acquisition, grid: Grid) -> None:
        self.acquisition, self.grid, lamps = acquisition, grid, acquisition.lamps
        self.is_rig = bool(acquisition.behind or lamps)
        self.bare = _bare_camera(acquisition, grid)
        given = [None if light == "flat" else light for light in as_list(acquisition.lights)]
        self.lights = {light.names[0] if light else "flat": light for light in given}
        require(given, "`lights`: give one or more")
        require(len(self.lights) == len(given), "`lights`: two have the same name")
        require(
            not (self.bare.lit and any(given)),
            "`lights` does not apply: the lamps, or the camera's curves, give the light",
        )
        require(not (lamps and acquisition.exposure), "`exposure`: each lamp's shot has its own")
        self.gains = np.array([self._gain(name) for name in self.lights])

    def _gain(self, name: str) -> np.ndarray:
        given, grid = self.acquisition, self.grid
        light, sensor = sampled("lights", self.lights[name], grid), np.ones(len(grid))
        if given.sensor:
            sensor = np.asarray(responsivity(sampled("sensor", given.sensor, grid), grid))
        passed = np.prod([sampled("fixed", element, grid) for element in given.fixed], axis=0)
        gain = passed * light * sensor
        require(gain.any(), f"no {name} light gets through `fixed` to `sensor`")
        return gain / (self.channels @ (light * sensor)).max()

    @property
    def channels(self) -> np.ndarray:
        """The sensitivities that lie behind each filter: (channels, bands)."""
        return np.asarray(self.bare.responses, float)

    @property
    def shot_cells(self) -> np.ndarray | None:
        """For a rig, the sensitivity at each cell of its camera's tile: (rows, cols, bands)."""
        tile = [[0]] if self.bare.tile is None else np.asarray(self.bare.tile)
        return self.channels[np.array(tile)] if self.is_rig else None

    @property
    def longest_exposure(self) -> float:
        """As a multiple of that of clear glass. A lamp is taken to be as bright as is needed."""
        given = self.acquisition
        return np.inf if given.lamps else given.exposure or given.max_exposure

    def camera(
        self,
        filters: Curves,
        tile: np.ndarray | None,
        target: Quantity,
        signal: Callable[[], Signal],
        light: int = 0,
    ) -> Camera:
        """Put filters to work, and expose the camera; a rig shot by shot.

        Args:
            filters: Each channel's transmittance, or each shot's.
            tile: Rows of indices into them, or None for a wheel or a rig.
            target: What the scenes hold.
            signal: Gives the scenes' brightness, which sets the noise if `snr` is given.
            light: The place of one of the lights.
        """
        bare, lit = self.bare, self.bare.lit or bool(list(self.lights.values())[light])
        require(
            not (lit and target == "radiance"),
            "`scenes` hold radiance, which already includes its illuminant, but this camera has a "
            "light of its own; leave the light out, or give reflectances",
        )
        responses = (np.asarray(filters.values) * self.gains[light])[:, None] * self.channels
        whites = responses.sum(axis=2)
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
            target=target,
            lit=lit,
            shots=len(whites) if self.is_rig else 1,
        )
        if self.acquisition.snr is None:
            return camera
        cells = np.asarray(camera.responses)[camera.operator.curve_map(*camera.tile_shape).ravel()]
        read = noise_for_snr(signal().mean_square(cells).mean(), self.acquisition.snr)
        return dataclasses.replace(camera, noise=Noise(float(read)))

    def cut_filter(self, leaks: np.ndarray) -> str | None:
        """Name the cut filter that curves with these `leaks` need beside the fixed elements."""
        given, (low, high) = self.acquisition, band_edges(self.grid)[[0, -1]]
        shortest, longest = sensed_range(self.grid)
        if (
            (given.sensor and given.fixed)  # Their leakage is computed.
            or self.channels[:, [0, -1]].max() < _OPEN * self.channels.max()
            or (given.lamps and leaks.max() < MOST_LEAKAGE)
            or (low <= shortest and longest <= high)
        ):
            return None
        if longest <= high:
            return f"long-pass filter that passes only above {low:g} nm"
        kind = "UV/IR cut" if 370 <= low <= 430 and 640 <= high <= 790 else "band-pass"
        return f"{kind} filter that passes only {low:g}-{high:g} nm"

    def covers(self, leaks: np.ndarray) -> tuple[str, ...]:
        """Name all that lies over every cell: the fixed elements, and then any cut filter."""
        fixed = (element.names[0] for element in self.acquisition.fixed)
        return tuple(filter(None, [*fixed, self.cut_filter(leaks)]))

    def leakage(self, filters: Sequence[Curves], parts: np.ndarray) -> np.ndarray | None:
        """Compute the share of each candidate's white response that comes from outside the grid.

        It is the worst over the lights, or None without both a sensor and a fixed element. Past
        their data, filters are taken as open, and all else as staying level.

        Args:
            filters: As they were measured.
            parts: For each candidate, two indices into them, with -1 for none.
        """
        sensor, fixed = self.acquisition.sensor, self.acquisition.fixed
        if not (sensor and fixed):
            return None
        low, high = band_edges(self.grid)[[0, -1]]
        ends = [*sensor.wavelengths, *SILICON, low - 50, high + 50]
        nm = np.linspace(min(ends), max(ends), 1000)

        def fine(curves: Curves, beyond: float | None = None) -> list[np.ndarray]:
            rows = np.asarray(curves.values).clip(0)
            return [np.interp(nm, curves.wavelengths, row, beyond, beyond) for row in rows]

        common = responsivity(np.prod([fine(part)[0] for part in (sensor, *fixed)], axis=0), nm)
        whites = np.array([common * (fine(lit)[0] if lit else 1) for lit in self.lights.values()])
        weights = np.stack([whites * ((nm < low) | (nm > high)), whites]).mT
        passing = np.concatenate([*(fine(curves, 1.0) for curves in filters), [np.ones(len(nm))]])
        blocks = np.array_split(parts, len(parts) // _BLOCK + 1)
        outside, total = np.hstack([passing[block].prod(axis=1) @ weights for block in blocks])
        return (outside / np.maximum(total, 1e-30)).max(axis=1)


def _bare_camera(given: Acquisition, grid: Grid) -> Camera:
    """Give the camera with no filter, in which what is `given` replaces what `behind` states."""
    camera = Camera(np.ones((1, len(grid))), grid, ("",))
    if given.behind:
        camera = _raw_sensor(given.behind, grid, given.lamps)
    noise: Any = camera.noise if camera.noise.read or camera.noise.shot else DEFAULT_NOISE
    if given.snr is not None:
        noise = 0.0  # It is set for each design.
    elif given.full_well:
        noise = Noise(given.read_noise / given.full_well, 1 / given.full_well)
    elif given.noise is not None:
        noise = given.noise
    noise = noise if isinstance(noise, Noise) else Noise(noise)
    asked, own = Spread.of(given.blur, given.crosstalk), camera.spread
    spread = Spread(own.psf if asked.psf is None else asked.psf, asked.crosstalk or own.crosstalk)
    return dataclasses.replace(camera, noise=noise, spread=spread, lit=camera.lit or given.lamps)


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
        noise=Noise() if camera.pipeline else camera.noise,  # An ISP's is in units of its own.
        encoding=Encoding() if is_developed else camera.encoding,
        lit=camera.lit,
        spread=camera.spread,
        active_area=camera.active_area,
        unused=camera.unused,
    )
