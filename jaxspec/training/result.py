"""A trained network, with its history and the evidence for it."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from jaxspec import basis
from jaxspec.datasets.catalogues import Catalogue
from jaxspec.datasets.network import packaged_network
from jaxspec.losses import WeightedLoss
from jaxspec.reconstruct import Pretrained, System, build_pretrained
from jaxspec.spectra import Curves, most_alike
from jaxspec.training.checkpoints import Progress
from jaxspec.training.data import TrainingData
from jaxspec.training.options import InputSettings
from jaxspec.training.plan import Plan
from jaxspec.workflows.evaluate import Evaluation
from jaxspec.workflows.result import Result

PACKAGED = "pretrained"
"""What `train` calls the packaged network."""


@dataclasses.dataclass(frozen=True)
class History:
    """The course of a training run.

    Attributes:
        step: Where each line of the log falls.
        loss: The mean training loss since the line before.
        validation: The `step`, `loss`, `psnr` and `mrae` at the end of each epoch.
        best_step: That of the weights which were kept.
        seconds: In steps, without compilation or validation.
        input_seconds: The part of that which went in waiting for a batch.
    """

    step: list[int]
    loss: list[float]
    validation: list[dict[str, float]]
    best_step: int
    seconds: float
    input_seconds: float

    @classmethod
    def of(cls, lines: list[dict[str, Any]], end: Progress) -> "History":
        """Gather it from the log."""
        held = [{"step": n["step"], **n["validation"]} for n in lines if "validation" in n]
        trained = [n for n in lines if n["step"]]
        steps, losses = [n["step"] for n in trained], [n["loss"] for n in trained]
        return cls(steps, losses, held, end.best_step, end.seconds, end.input_seconds)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class TrainResult(Result):
    """The network with the least validation loss, as `system`. Printing it scores the test scenes.

    Attributes:
        system: The camera, as it was learned if it was, and the network.
        parameters: The camera's learned parameters, if it had any.
        history: The losses on the way.
        data: What it was trained on.
        plan: How.
        inputs: What a built-in network was shown.
    """

    command = "train"

    system: System
    parameters: Any
    history: History
    data: TrainingData
    plan: Plan
    inputs: InputSettings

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
        camera, origin = self.data.camera, self.system.origin
        fitted = self.data.baselines(self.inputs)
        if isinstance(self.reconstructor, Pretrained):
            fitted = {"untuned": build_pretrained(packaged_network(), camera)} | fitted
        systems = {name: System(camera, each, origin) for name, each in fitted.items()}
        shown = [next(iter(systems)) if self.data.front or "untuned" in systems else "regression"]
        return self._evaluate(systems, self.data.split.test, shown)

    def __str__(self) -> str:
        if self.data.split.test:
            return super().__str__()
        best = next(row for row in self.history.validation if row["step"] == self.history.best_step)
        return (
            f"Trained for {self.plan.steps:,} steps in {self.history.seconds:,.0f} s. Step "
            f"{best['step']:,} is kept, with {best['psnr']:.2f} dB in validation.\nNo scene was "
            "held out to test on; load_scenes holds some out, and evaluate scores any."
        )

    def settings(self) -> dict[str, Any]:
        """Describe the run under the names of `jaxspec train`'s flags."""
        plan, loss, network = self.plan, self.plan.update.loss, self.reconstructor
        training = {
            "epochs": math.ceil(plan.steps / plan.epoch_steps),
            "steps_per_epoch": plan.epoch_steps,
            "steps": plan.steps,
            "batch": plan.batch,
            "patch": plan.patch,
            "loss": str(loss) if isinstance(loss, WeightedLoss) else "your own loss",
            "optimizer": "adam" if plan.learning_rate else "your own optimiser",
        }
        return {
            "camera": self.camera.name or f"a camera of {len(self.camera.names)} channels",
            "network": {"name": PACKAGED}
            if isinstance(network, Pretrained)
            else {key: x for key, x in vars(network.architecture).items() if key != "outline"},
            "input": dataclasses.asdict(self.inputs),
            "augment": dataclasses.asdict(plan.update.augment),
            "training": training,
            "seed": plan.seed,
        }

    def facts(self) -> dict[str, Any]:
        """Give the history and the network's size."""
        training = dataclasses.asdict(self.history) | {
            "parameters": sum(weight.size for weight in self.reconstructor.weights.values()),
            "response_rank": int(basis.estimate_response(self.data.pixels.pairs)[1]),
        }
        return {
            "reconstructor": "network",
            "training": training,
            "summary": self.data.split.summary,
            "validation_scenes": [scene.name for scene in self.data.split.validation],
        }
