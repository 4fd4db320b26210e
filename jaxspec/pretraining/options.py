"""The settings of `pretrain`. This module imports nothing heavy, so `--help` is quick."""

import dataclasses

from jaxspec.errors import within


@dataclasses.dataclass(frozen=True)
class PretrainSettings:
    """The network that serves any camera, and how it is trained."""

    scenes: str = "cave"
    """cave, or a folder of cubes that cover 400-700 nm. Its test scenes are left out."""
    photos: str | None = None
    """A folder of sharp sRGB photographs. Some patches come from their estimated spectra."""
    width: int = 64
    """Features for each 2x2 pixels."""
    stages: int = 1
    """How many times the estimate is improved and checked against the readings."""
    cameras: int = 3600
    """How many random cameras it is trained on."""
    painted: int = 32
    """How many synthetic scenes it is trained on, beside the real ones."""
    epochs: int = 20
    """How often it is validated. The best weights are kept."""
    steps_per_epoch: int = 4500
    """Updates between validations."""
    batch: int = 16
    """Patches a step, each with a camera of its own."""
    patch: int = 24
    """The side of a patch, in pixels."""
    learning_rate: float = 1.2e-3
    """The learning rate, at its peak."""
    weight_decay: float = 0.05
    """The decay of the kernels, as a multiple of the learning rate."""
    seed: int = 0
    """The seed of the starting weights, the cameras and the batches."""

    def __post_init__(self) -> None:
        within("width", self.width, 2, 512)
        within("stages", self.stages, 1, 16)
        within("cameras", self.cameras, 1, 20_000)
        within("painted", self.painted, 1, 256)
        within("epochs", self.epochs, 1, 20_000)
        within("steps_per_epoch", self.steps_per_epoch, 1, 10**7)
        within("batch", self.batch, 1, 4096)
        within("learning_rate", self.learning_rate, 0, 1)
        within("weight_decay", self.weight_decay, 0, 10)
        within("patch", self.patch, 8, 96)
        within("seed", self.seed, 0, 2**31 - 1)
