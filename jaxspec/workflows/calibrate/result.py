"""A camera whose responses are known, with the reconstructor that is fitted for it."""

import dataclasses
import functools
import json
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.calibration.vendor import vendor_route
from jaxspec.datasets.library_files import read_library
from jaxspec.datasets.scenes import Scenes, split_scenes
from jaxspec.datasets.tables import TableReader
from jaxspec.digests import fingerprint
from jaxspec.errors import require
from jaxspec.evaluation.tasks import score_on_spectra, spectra_for, with_task
from jaxspec.imaging import Camera, Signal
from jaxspec.io.camera import camera_to_json
from jaxspec.io.folder import produce
from jaxspec.io.options import refuse_options
from jaxspec.io.run import new_record
from jaxspec.reconstruct import System
from jaxspec.reconstruct.methods import Method
from jaxspec.reconstruct.relighting import KeptPriors, Relighting, under_light
from jaxspec.report.tables import RESULT
from jaxspec.settings.calibrate import InputOptions, KnownCameraSettings
from jaxspec.spectra import Grid, as_list
from jaxspec.tasks import Weights
from jaxspec.tasks.learned import Learned
from jaxspec.workflows.calibrate.sensor import Sensor
from jaxspec.workflows.evaluate import Evaluation
from jaxspec.workflows.fitting import choose_method, find_priors
from jaxspec.workflows.priors import ScenePriors
from jaxspec.workflows.result import Result


@dataclasses.dataclass(eq=False, repr=False)
class CalibrationResult(Result):
    """A real camera's system, which is measured by simulation.

    Attributes:
        unlit: The camera without its light, on the bands that are modelled.
        light: The light's power in each of those.
        illuminant: The light's name, unless it is flat.
        wanted: The bands to put out, which are among them.
        priors: On the bands that are modelled.
        calibration: A dataclass that says how the responses were found, for metrics.json.
        method: The name of the reconstructor that was asked for, or "best".
        seed: The seed of the simulated noise.
        sensor: The camera's curves as they were measured, if they were.
        task: What its cubes are to be read for, if anything.
        chart: What a report shows of the chart that it was measured on, if it was.
        shifted: This and `corner_shift` are as in a `Relighting`, for a camera with no `sensor`.
    """

    command = "calibrate"

    unlit: Camera
    light: np.ndarray
    illuminant: str | None
    wanted: Grid
    priors: ScenePriors
    calibration: Any
    method: str
    seed: int
    sensor: Sensor | None = None
    task: Any = None
    chart: Any = None
    shifted: np.ndarray | None = None
    corner_shift: float = 0.0

    @functools.cached_property
    def system(self) -> System:  # type: ignore[override]
        """The camera under its light, and its reconstructor."""
        origin = self.priors.split.origin(self.priors.fitted_on, self.seed)
        system, task = self.relighting.system(self._lit, origin), self.task
        if task and not isinstance(task, Learned):
            task = task.fit(self.priors.spectra.resample(self.wanted))
        return with_task(system, task, self.priors.split.train)

    @functools.cached_property
    def relighting(self) -> Relighting:
        """What builds its reconstructor for another light."""
        method, _ = self._choice
        start = self.unlit.wavelengths.index(self.wanted[0])
        kept = KeptPriors.of(self.priors, method, self._lit)
        others = self.sensor.with_each_set(self.unlit.used) if self.sensor else ()
        bands = start, start + len(self.wanted)
        relighting = Relighting(self.unlit, self.light, bands, method.name, kept, *others)
        shifted = self.sensor.shifted(self.unlit) if self.sensor else self.shifted
        return dataclasses.replace(relighting, shifted=shifted, corner_shift=self.corner_shift)

    @functools.cached_property
    def evaluation(self) -> Evaluation:
        """The scores on the test scenes, beside those of the maker's route if it is imec's."""
        baselines = {}
        if self.sensor and self.sensor.area:
            whole, bands = self.priors.gaussian().signal, slice(*self.relighting.wanted)
            signal, correction = (
                Signal(whole.mean[bands], whole.moment[bands, bands]),
                self.sensor.correction,
            )
            route = vendor_route(self.camera, correction, signal)
            baselines["vendor" if correction else "peaks"] = System(
                self.camera, route, self.system.origin
            )
        return self._evaluate(
            baselines, [scene.resample(self.wanted) for scene in self.priors.split.test]
        )

    def settings(self) -> dict[str, Any]:
        """Give the seed and the light's name."""
        return {"seed": self.seed, "illuminant": self.illuminant}

    def facts(self) -> dict[str, Any]:
        """Give how it was calibrated."""
        method, validation = self._choice
        return {
            "reconstructor": method.name,
            "validation": validation,
            "calibration": self.calibration,
            "summary": self.priors.summary,
        } | ({"task_error": self._task_error} if self.task else {})

    @functools.cached_property
    def _task_error(self) -> float | None:
        """The task's simulated error: on a library's held-out spectra, or else on the scenes."""
        if library := spectra_for(self.system.task, self.priors.split.test):
            return score_on_spectra(self.system, library.resample(self.wanted)).error
        return self.scores[RESULT].get("task")

    def store(self, settings: KnownCameraSettings, out: Path | None, overwrite: bool) -> Path:
        """Write its run folder with these settings, and fit nothing if that is finished already."""
        camera = fingerprint(
            [camera_to_json(self.unlit), self.light.tolist(), dataclasses.asdict(self.calibration)]
        )
        data = {"camera": camera, "fitted": self.priors.fitted_on} | self.priors.split.record
        data |= {"task": self.system.task.name} if self.task else {}
        stored = json.loads(json.dumps(dataclasses.asdict(settings), default=str))
        record = new_record(self.command, stored, data)
        return produce("camera", record, lambda folder: self.write(folder, record), out, overwrite)

    @property
    def _lit(self) -> Camera:
        return under_light(self.unlit, self.light)

    @functools.cached_property
    def _choice(self) -> tuple[Method, dict[str, float]]:
        weights = Weights(np.float32(np.isin(self.unlit.wavelengths, self.wanted)))
        return choose_method(self.priors, self._lit, self.method, weights, self.seed)


def priors_for(
    scenes: Scenes | None,
    options: InputOptions,
    tables: TableReader,
    assume_grid: bool,
    wanted: Grid,
    grid: Grid,
) -> ScenePriors:
    """Find a calibration's scenes on `grid`. A library's spectra need cover only `wanted`."""
    share, is_named = options.synthetic_share, isinstance(scenes, str | Path)
    require(is_named or share is None, "`synthetic_share`: name `scenes` too")
    if not (is_named or options.library):
        refuse_options(options.files, "no `scenes` of yours are read")
        return find_priors(scenes, grid)
    require(is_named or scenes is None, "`library` does not apply beside scenes that are loaded")
    library = (
        read_library(as_list(options.library), wanted, tables, grid) if options.library else None
    )
    return ScenePriors(
        split_scenes(
            scenes or "synthetic",
            grid,
            share=share,
            library=library,
            files=options.files,
            assume_grid=assume_grid,
        )
    )
