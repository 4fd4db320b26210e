"""A trained network, with its history and the evidence for it."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec import basis
from jaxspec.catalogue import Catalogue
from jaxspec.datasets.network import packaged_network
from jaxspec.errors import require
from jaxspec.io.checkpoints import read_checkpoint
from jaxspec.reconstruct import Pretrained, System, build_pretrained
from jaxspec.spectra import Curves, most_alike
from jaxspec.training.loop import Checkpoint, History
from jaxspec.workflows.evaluate import Evaluation
from jaxspec.workflows.result import Result
from jaxspec.workflows.train.data import TrainingData
from jaxspec.workflows.train.trainer import Trainer

_STORED_HISTORY = "step", "loss", "validation", "best_step", "seconds", "input_seconds"


@dataclasses.dataclass(eq=False, repr=False)
class TrainResult(Result):
    """The network with the least validation loss, as `system`. Printing it scores the test scenes.

    Attributes:
        trainer: What it was trained on, and how.
        folder: Its run folder, if it has one.
    """

    command = "train"

    trainer: Trainer
    folder: Path | None = None

    @functools.cached_property
    def checkpoint(self) -> Checkpoint:
        """The state after the last step. That of a run which was finished earlier is read."""
        assert self.folder
        end = read_checkpoint(self.folder, self.trainer.fresh())
        require(
            end.history.done == self.trainer.plan.steps,
            f"`out` {self.folder}: holds this run without its checkpoints; read it with load, or "
            "add `overwrite` to repeat it",
        )
        return end

    @functools.cached_property
    def system(self) -> System:  # type: ignore[override]
        """The camera, as it was learned if it was, and the network."""
        return self.trainer.finished(self.checkpoint.best)

    @property
    def parameters(self) -> Any:
        """The camera's learned parameters, if it had any."""
        return self.checkpoint.best.parameters

    @property
    def history(self) -> History:
        """The losses on the way."""
        return self.checkpoint.history

    @property
    def data(self) -> TrainingData:
        """What it was trained on."""
        return self.trainer.data

    @property
    def module(self) -> Any:
        """A new Flax module with the trained weights, in evaluation mode."""
        return self.reconstructor.module

    def nearest_filters(self, filters: Catalogue | Curves, light: Any = 1.0) -> Curves:
        """Find, for each channel in turn, the catalogue's filter of the most similar shape.

        Args:
            filters: From `load_filters`.
            light: The illuminant times the sensor in each band, if the camera includes them.
        """
        curves = filters.filters if isinstance(filters, Catalogue) else filters
        curves = curves.resample(self.camera.wavelengths)
        return curves.take(most_alike(self.camera.responses, curves.values * np.asarray(light)))

    @functools.cached_property
    def evaluation(self) -> Evaluation:
        """The baselines have the camera that training started from."""
        camera, fitted = self.data.camera, self.data.baselines(self.trainer.inputs)
        if isinstance(self.reconstructor, Pretrained):
            fitted = {"untuned": build_pretrained(packaged_network(), camera)} | fitted
        systems = {name: System(camera, each, self.system.origin) for name, each in fitted.items()}
        shown = next(name for name in systems if name != "basis")
        return self._evaluate(systems, self.data.split.test, [shown])

    def __str__(self) -> str:
        if self.data.split.test:
            return super().__str__()
        history, best = self.history, self.history.best
        score = f"{best['psnr']:.2f} dB" if "psnr" in best else f"a loss of {best['loss']:.4g}"
        return (
            f"Trained for {history.done:,} steps in {history.seconds:,.0f} s. Step "
            f"{history.best_step:,} is kept, with {score} in validation.\nNo "
            "scene was held out to test on; load_scenes holds some out, and evaluate scores any."
        )

    def settings(self) -> dict[str, Any]:
        """Describe the run under the names of `jaxspec train`'s flags."""
        return self.trainer.settings(self.camera)

    def facts(self) -> dict[str, Any]:
        """Give the history and the network's size."""
        training = {name: getattr(self.history, name) for name in _STORED_HISTORY} | {
            "parameters": sum(weight.size for weight in self.reconstructor.weights.values()),
            "response_rank": int(basis.estimate_response(self.data.pixels.pairs)[1]),
        }
        return {
            "reconstructor": "network",
            "training": training,
            "summary": self.data.split.summary,
        }
