"""What the results of designing, training and calibrating share: they print, plot and are saved."""

import abc
import dataclasses
import html
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from jaxspec.console import as_text
from jaxspec.errors import require
from jaxspec.imaging import Camera
from jaxspec.io import hdf5
from jaxspec.io.files import write_json, write_text
from jaxspec.io.run import METRICS, RECORD, RELIGHTING, REPORT, Run, write_system
from jaxspec.io.tasks import write_task
from jaxspec.reconstruct import System
from jaxspec.reconstruct.relighting import Relighting
from jaxspec.report import summary, terminal
from jaxspec.scene import Scene
from jaxspec.spectra import Cube
from jaxspec.workflows.evaluate import Evaluation, compare

_OWN = "result"


class Result(abc.ABC):
    """A system with the evidence for it, which is measured when it is first shown or saved."""

    command: ClassVar[str]
    """The command that makes such a result."""

    system: System

    @property
    def relighting(self) -> Relighting | None:
        """What builds its reconstructor for another light, if anything can."""
        return None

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

    @abc.abstractmethod
    def settings(self) -> dict[str, Any]:
        """Describe how it was made, under the keys that its command stores in run.json."""

    @abc.abstractmethod
    def facts(self) -> dict[str, Any]:
        """Give all that metrics.json holds besides the scores."""

    def recover(self, stored: Any, **options: Any) -> Cube:
        """Estimate the cube behind a frame or image of this camera, as `System.recover` does."""
        return self.system.recover(stored, **options)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.system!r})"

    def __str__(self) -> str:
        return as_text(lambda: terminal.print_result(self.run()))

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    def plot(self) -> Any:
        """Draw the first test scene, its error maps and a few spectra. Returns the figure."""
        from jaxspec.report import figures

        return figures.scene(self._examples()[0])

    def write_report(self, path: str | Path, record: Mapping[str, Any] | None = None) -> None:
        """Write the report: one HTML file that needs no network."""
        from jaxspec.report.page import render_report

        write_text(Path(path), render_report(self.run(record), self._examples(), self.system.task))

    def run(self, record: Mapping[str, Any] | None = None) -> Run:
        """Give it in the form that a run folder stores. A command has its own `record`."""
        facts, scores = self.facts(), dict(self.evaluation.scores)
        own, estimates = scores.pop(_OWN), facts.pop("estimates", {})
        metrics = {
            "protocol": self.evaluation.protocol,
            "test": dict(own),
            "scenes": own.scenes,
            "baselines": {
                name: dict(each)
                | ({"estimated_rmse": estimates[name]} if name in estimates else {})
                for name, each in scores.items()
            },
        }
        data = {"photos": own.photos, "validation": facts.pop("validation_scenes", ())}
        made = {"command": self.command, "settings": self.settings(), "data": data}
        return Run(dict(record or made), self.camera, metrics | facts)

    def write(self, folder: Path, record: Mapping[str, Any]) -> None:
        """Write a run's files into a folder that has been claimed for them."""
        self.write_report(folder / REPORT, record)
        write_json(folder / METRICS, self.run(record).metrics)
        write_json(folder / RECORD, record)
        write_system(folder, self.system)
        write_task(folder, self.system.task)
        if self.relighting:
            hdf5.save(folder / RELIGHTING, self.relighting)

    def _evaluate(
        self,
        baselines: Mapping[str, System],
        scenes: Sequence[Scene],
        shown: Sequence[str] = (),
    ) -> Evaluation:
        require(scenes, "there are no test scenes to report on; give scenes from load_scenes")
        systems = {_OWN: self.system, **baselines}
        protocol = self.system.origin.protocol
        return compare(systems, lambda _: scenes, protocol, shown=[_OWN, *shown], by_camera=False)

    def _examples(self) -> list[summary.Example]:
        names = summary.BASELINES | {_OWN: f"this {summary.SUBJECTS[self.command]}"}
        return [
            dataclasses.replace(each, estimates={names[n]: e for n, e in each.estimates.items()})
            for each in self.evaluation.examples
        ]
