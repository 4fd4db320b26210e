"""Fitting a reconstructor for a camera whose responses are known, from start to finish."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.calibration.curves import Sensor
from jaxspec.calibration.result import CalibrationResult
from jaxspec.calibration.vendor import vendor_route
from jaxspec.datasets.lights import extended, load_light, sampled
from jaxspec.datasets.scenes import Scenes, Split, repeatable
from jaxspec.datasets.tables import TableReader, as_measured, per_watt
from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera, Encoding, Noise, Signal
from jaxspec.io.curves.headings import PER_PHOTON
from jaxspec.io.imec import is_imec, read_imec
from jaxspec.reconstruct import System
from jaxspec.reconstruct.methods import as_method
from jaxspec.reconstruct.relighting import KeptPriors, Relighting, under
from jaxspec.spectra import Curves, Grid, as_grid, as_list, covers, describe, even_grid, values_on
from jaxspec.tasks import Weights
from jaxspec.workflows.fitting import choose_method, find_priors
from jaxspec.workflows.priors import ScenePriors


@dataclasses.dataclass(frozen=True)
class KnownCamera:
    """A camera with all that its reconstructor depends on.

    Attributes:
        camera: Without its light, on the bands that are modelled.
        light: In each of those.
        wanted: The bands to put out, which are among them.
        priors: On the bands that are modelled.
        found: What metrics.json says of how it was calibrated.
        sensor: Its curves as they were measured, if they were.
    """

    camera: Camera
    light: np.ndarray
    wanted: Grid
    priors: ScenePriors
    found: Mapping[str, Any]
    sensor: Sensor | None = None

    @classmethod
    def from_sensor(
        cls,
        sensor: Sensor,
        wanted: Grid,
        light: Curves | None,
        priors_on: Callable[[Grid], ScenePriors],
        method: str = "best",
        modelled: Grid | None = None,
        **options: Any,
    ) -> "KnownCamera":
        """Model all the bands that a sensor sees, or if the scenes lack those, the wanted ones."""
        for each in sensor.fixed:
            sampled("fixed", each, wanted)  # It must have been measured there.
        crops = method == "best" or as_method(method).crops
        grid = (modelled or sensor.modelled_grid(wanted)) if crops else wanted
        try:
            priors = priors_on(grid)
            priors.split.train[0].load()
        except InputError:
            if grid == wanted:
                raise
            priors = priors_on(grid := wanted)
        found: dict[str, Any] = {"outside": sensor.outside(grid).tolist()}
        found |= {"modelled": [grid[0], grid[-1]]} if grid != wanted else {}
        found |= {"fixed": [each.names[0] for each in sensor.fixed]} if sensor.fixed else {}
        if sensor.unused:
            seen = sensor.seen()
            found["unused"] = [f"band {n} ({seen[n].names[0]})" for n in sensor.unused]
        if sensor.filter_sets:
            found |= {"filter_set": sensor.filter_set, "filter_sets": list(sensor.filter_sets)}
        camera = sensor.camera(grid, target=priors.split.target, **options)
        return cls(
            camera, extended("illuminant", light, grid, wanted), wanted, priors, found, sensor
        )

    def fit(self, method: str = "best", seed: int = 0) -> CalibrationResult:
        """Choose a method and build it. It is measured when it is first shown or saved."""
        grid, priors, lit = self.camera.wavelengths, self.priors, under(self.camera, self.light)
        start = grid.index(self.wanted[0])
        bands = slice(start, start + len(self.wanted))
        weights = Weights(np.float32(np.isin(grid, self.wanted)))
        chosen, validation = choose_method(priors, lit, method, weights, seed)
        relighting = Relighting(
            self.camera,
            self.light,
            (bands.start, bands.stop),
            chosen.name,
            KeptPriors.of(priors, chosen, lit),
            **self._filter_sets(),
        )
        system, baselines = relighting.system(lit, priors.split.origin(priors.fitted_on, seed)), {}
        if self.sensor and self.sensor.area:
            whole, correction = priors.gaussian().signal, self.sensor.correction
            signal = Signal(whole.mean[bands], whole.moment[bands, bands])
            route = vendor_route(system.camera, correction, signal)
            baselines["vendor" if correction else "peaks"] = System(
                system.camera, route, system.origin
            )
        facts = {
            "reconstructor": chosen.name,
            "validation": validation,
            "calibration": dict(self.found),
        }
        test = [scene.resample(self.wanted) for scene in priors.split.test]
        return CalibrationResult(
            system, test, facts | {"summary": priors.summary}, baselines, relighting
        )

    def _filter_sets(self) -> dict[str, Any]:
        if not (self.sensor and self.sensor.filter_sets):
            return {}
        first, *_, last = self.sensor.channels[0].wavelengths
        grid, used = even_grid(first, last, 10.0), self.camera.used[:, None]
        sets = {
            n: used * np.array([values_on(curve, grid) for curve in each.seen()])
            for n, each in self.sensor.filter_sets.items()
        }
        return {"filter_sets": sets, "filter_set": self.sensor.filter_set, "filter_grid": grid}


def find_sensor(
    curves: str | Path | Curves,
    tile_of: Callable[[list[str]], Any] | None,
    tables: TableReader,
    fixed: Sequence[str | Path | Curves] = (),
    filter_set: str | None = None,
    efficiency: str | None = None,
) -> Sensor:
    """Read an imec calibration file, or curves whose names `tile_of` makes a tile from.

    If the curves are of filters alone, `efficiency` names the table of the sensor behind them.
    """
    filters = [
        each if isinstance(each, Curves) else tables.named(str(each), absolute=True)
        for each in as_list(fixed)
    ]
    if not isinstance(curves, Curves) and is_imec(curves):
        require(not tile_of, "`tile` does not apply: a calibration file gives it")
        require(not efficiency, "`sensor` does not apply: a calibration file's curves include it")
        return Sensor.from_imec(read_imec(curves), filter_set, filters)
    require(not filter_set, "`filter_set` does not apply: only a calibration file has such sets")
    if not tile_of:
        raise InputError('`tile`: give the channel at each cell, as in "0 1/2 3", or none')
    if isinstance(curves, Curves):
        channels = [curves.take([n]) for n in range(len(curves.names))]
    else:
        table = tables.curves(curves)
        require(
            not (efficiency and any(curve.heading.says(PER_PHOTON) for curve in table)),
            "`sensor` does not apply: these curves are quantum efficiencies, and so include it",
        )
        channels = [as_measured(per_watt(curve)) for curve in table]
    tile = tile_of([each.names[0] for each in channels])
    sensor = Sensor.of(channels, None if tile is None else np.array(tile))
    behind = [tables.quantum_efficiency(efficiency)] if efficiency else []
    return dataclasses.replace(
        sensor, fixed=filters + behind, closed=bool(filters), counts_photons=bool(behind)
    )


def calibrate_camera(
    curves: str | Path | Curves,
    tile: Any = None,
    scenes: Scenes | None = None,
    *,
    wavelengths: Iterable[float] | None = None,
    illuminant: str | Path | Curves = "flat",
    fixed: Sequence[str | Path | Curves] = (),
    filter_set: str | None = None,
    noise: Noise | float | None = None,
    encoding: Encoding | None = None,
    blur: Any = 0.0,
    crosstalk: float = 0.0,
    method: str = "best",
    seed: int = 0,
) -> CalibrationResult:
    """Fit a reconstructor for a real camera, which `flat_field` can fit to the light at hand.

    Args:
        curves: An imec calibration file, or a table or `Curves` of the channels' responses.
        tile: For curves, rows of indices into them; None if every pixel has every channel.
        scenes: From `load_scenes` or `load_library`, or a name or a folder, to fit the prior on.
            Without them, a packaged prior is used.
        wavelengths: The band centres to put out, in nm. Unless given, those that the camera
            sees. Loaded `scenes` must have them, and any further bands of theirs are modelled.
        illuminant: The light, for frames that come with no white frame.
        fixed: The transmittances of further filters in front of the sensor.
        filter_set: If a calibration file offers several sets of filters, the name of the camera's.
        noise: Or the standard deviation of read noise as a fraction of full scale, in place of
            the file's.
        encoding: How frames are stored, in place of the file's.
        blur: The lens: a Gaussian's standard deviation in pixels, or a symmetric PSF.
        crosstalk: The share of a reading that comes from its four neighbours.
        method: The reconstructor's name, as for `fit_reconstructor`.
        seed: Of the simulated noise.
    """
    tables, in_file = TableReader(), not isinstance(curves, Curves) and is_imec(curves)
    tile_of = None if in_file and tile is None else lambda _: tile
    sensor, light = (
        find_sensor(curves, tile_of, tables, fixed, filter_set),
        load_light(illuminant, tables),
    )
    tables.finish()
    scenes = repeatable(scenes)
    own = scenes.wavelengths if isinstance(scenes, Split) else None
    wanted = sensor.usual_grid() if wavelengths is None else as_grid(wavelengths)
    if own:
        inside = tuple(band for band in own if wanted[0] <= band <= wanted[-1])
        free = wavelengths is None and (covers(own, wanted) or not sensor.closed)
        require(
            free or inside == wanted,
            f"`scenes` have {describe(own)}, but the camera needs {describe(wanted)}; load them on "
            "those bands, and on any more that it sees",
        )
        wanted = inside if sensor.closed or not free else own
    given = {"noise": noise, "encoding": encoding, "blur": blur, "crosstalk": crosstalk}
    options = {name: value for name, value in given.items() if value is not None}
    known = KnownCamera.from_sensor(
        sensor, wanted, light, lambda grid: find_priors(scenes, grid), method, own, **options
    )
    return known.fit(method, seed)
