"""Training networks for a study as Xu et al. (2023) do: with flips, and no other augmentation."""

import functools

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


class Trainer:
    """Trains networks for one camera. The scenes are not stored or read until a step needs them."""

    def __init__(self, lab: Lab, camera: Camera, split: Split) -> None:
        self.lab = lab
        self.data = functools.cache(lambda: TrainingData(camera, split))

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
