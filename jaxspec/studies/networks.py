"""Training networks for a study as Xu et al. (2023) do: with flips, and no other augmentation."""

import dataclasses
import functools
from collections.abc import Callable

from jaxspec.datasets.scenes import Split
from jaxspec.errors import InputError
from jaxspec.imaging import Camera
from jaxspec.reconstruct import System
from jaxspec.settings import (
    Architecture,
    AugmentSettings,
    InputSettings,
    TrainingSettings,
)
from jaxspec.studies.lab import Lab
from jaxspec.training.loop import DivergedError
from jaxspec.workflows.train.command import plan_of
from jaxspec.workflows.train.data import TrainingData
from jaxspec.workflows.train.trainer import Trainer as NetworkTrainer

NAMES = {"zyynet": "ZYYNet", "hscnn-d": "HSCNN-D"}

_FLIPS = AugmentSettings(flips=True, exposure=0, tint=0, synthetic=0)


@dataclasses.dataclass(frozen=True)
class Trainer:
    """Trains any number of networks for one camera."""

    lab: Lab
    data: Callable[[], TrainingData]

    def network(
        self,
        step: str,
        architecture: Architecture,
        stage: InputSettings,
        schedule: TrainingSettings,
        seed: int,
    ) -> System:
        """Train a network in this step's scratch folder, and so resume from its checkpoint."""
        training = NetworkTrainer(architecture, self.data, plan_of(schedule, _FLIPS, seed), stage)
        try:
            return training.system(training.fit(self.lab.scratch(step)).best)
        except DivergedError as error:
            raise InputError(f"{step}: the training diverged; try another --seed") from error

    def regression(self) -> System:
        """Fit the linear baseline."""
        return System(self.data().camera, self.data().baselines(InputSettings())["regression"])


def trainer(lab: Lab, camera: Camera, split: Split) -> Trainer:
    """Prepare to train. The scenes are not stored or read until a step needs them."""
    return Trainer(lab, functools.cache(lambda: TrainingData(camera, split)))
