"""What the results of designing, training and calibrating share: they print, plot and are saved."""

import abc
import dataclasses
import functools
import html
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from jaxspec.errors import require
from jaxspec.imaging import Camera
from jaxspec.io import hdf5
from jaxspec.io.files import write_json, write_text
from jaxspec.io.run import METRICS, RECORD, RELIGHTING, REPORT, SUMMARY, write_system
from jaxspec.io.tasks import write_task
from jaxspec.reconstruct import System
from jaxspec.reconstruct.relighting import Relighting
from jaxspec.report import page, tables, terminal
from jaxspec.report.tables import RESULT
from jaxspec.scene import Scene
from jaxspec.spectra import Cube
from jaxspec.workflows.evaluate import Evaluation, compare
from jaxspec.workflows.frame_prior import with_frame_prior


class Result(abc.ABC):
    """A system with the evidence for it, which is measured when it is first shown or saved."""

    command: ClassVar[str]
    """The command that makes such a result, and the name of its templates."""

    system: System

    @property
    def relighting(self) -> Relighting | None:
        """What builds its reconstructor for another light, if anything can."""
        return None

    @property
    def by_wiener(self) -> dict[str, str]:
        """For each camera that is compared by Wiener, the name of the baseline that does so."""
        return {}

    @property
    def camera(self) -> Camera:
        """The system's camera."""
        return self.system.camera

    @property
    def reconstructor(self) -> Any:
        """The system's reconstructor."""
        return self.system.reconstructor

    @property
    @abc.abstractmethod
    def evaluation(self) -> Evaluation:
        """The scores on the test scenes: of "result", and of each baseline."""

    @property
    def scores(self) -> dict[str, dict[str, float]]:
        """The same as means over the scenes."""
        return {name: dict(scores) for name, scores in self.evaluation.items()}

    @abc.abstractmethod
    def settings(self) -> dict[str, Any]:
        """Describe how it was made, under the keys that its command stores in run.json."""

    @abc.abstractmethod
    def facts(self) -> dict[str, Any]:
        """Give all that metrics.json holds besides the scores. Values may be dataclasses."""

    def recover(self, stored: Any, **options: Any) -> Cube:
        """Estimate the cube behind a frame or image of this camera, as `System.recover` does."""
        return self._for_frames.recover(stored, **options)

    @functools.cached_property
    def _for_frames(self) -> System:
        return with_frame_prior(self.system, self.relighting, self.command)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.system!r})"

    def __str__(self) -> str:
        return terminal.text(f"{self.command}.jinja", result=self, settings=self.settings())

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    def plot(self) -> Any:
        """Draw the first test scene, its error maps and a few spectra. Returns the figure."""
        from jaxspec.report import figures

        return figures.scene(self.evaluation.examples[0], tables.labels(self.command, self.scores))

    def write_report(self, path: str | Path) -> None:
        """Write the report: one HTML file that needs no network."""
        write_text(Path(path), page.render_report(self, self.settings()))

    def write(self, folder: Path, record: Mapping[str, Any]) -> None:
        """Write a run's files into a folder that has been claimed for them."""
        settings, facts = record["settings"], self.facts()
        baselines = {name: row for name, row in self.scores.items() if name != RESULT}
        metrics = {
            "protocol": self.evaluation.protocol,
            "test": dict(self.evaluation[RESULT]),
            "scenes": self.evaluation[RESULT].scenes,
            "baselines": baselines,
        }
        write_text(folder / REPORT, page.render_report(self, settings))
        printed = terminal.text(f"{self.command}.jinja", result=self, settings=settings)
        write_text(folder / SUMMARY, printed)
        write_json(folder / METRICS, json.loads(json.dumps(metrics | facts, default=_as_json)))
        write_json(folder / RECORD, record)
        write_system(folder, self.system)
        write_task(folder, self.system.task)
        if self.relighting:
            hdf5.save(folder / RELIGHTING, self.relighting)

    def _evaluate(
        self, baselines: Mapping[str, System], scenes: Sequence[Scene], shown: Sequence[str] = ()
    ) -> Evaluation:
        require(scenes, "there are no test scenes to report on; give scenes from load_scenes")
        systems = {name: [system] for name, system in {RESULT: self.system, **baselines}.items()}
        protocol = self.system.origin.protocol
        return compare(systems, lambda _: scenes, protocol, shown=[RESULT, *shown])


def _as_json(value: Any) -> Any:
    """Convert an array, or a dataclass less its optional fields that were not given."""
    if not dataclasses.is_dataclass(value):
        return np.asarray(value).tolist()
    return {
        field.name: getattr(value, field.name)
        for field in dataclasses.fields(value)
        if not (field.default is getattr(value, field.name) is None)
    }
