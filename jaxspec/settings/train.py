"""What a training run depends on."""

import dataclasses
import re
from typing import Literal

from jaxspec.errors import InputError, require, within
from jaxspec.io.options import CubeSettings, TableSettings, Unit
from jaxspec.names import LOSSES
from jaxspec.networks.architecture import Architecture
from jaxspec.settings.common import CubeFlags, TableFlags, check_seed, parse_wavelengths
from jaxspec.training.options import AugmentSettings, InputSettings

ProtocolName = Literal["default", "ntire2020", "ntire2022"]

_MOST_PIXELS = 2**24  # In a batch.


@dataclasses.dataclass(frozen=True)
class TrainingSettings:
    """The loss, the optimiser and its schedule."""

    epochs: int = 10
    """How many epochs. Each ends with validation."""
    steps_per_epoch: int = 100
    """Steps in an epoch; 0 for as many as take one patch from each training scene."""
    batch: int = 64
    """How many patches each step takes."""
    patch: int = 8
    """The side of a patch, in pixels."""
    loss: str = "rmse+0.1*mrae"
    """rmse, l1, mrae, or a weighted sum such as rmse+0.1*mrae."""
    mrae_floor: float = 0.01
    """The least denominator of the mrae loss."""
    optimizer: Literal["adam", "muon"] = "adam"
    """muon orthogonalises the steps of the inner kernels, and leaves the rest to Adam."""
    learning_rate: float = 3e-3
    """The learning rate, at its peak."""
    schedule: Literal["cosine", "step", "constant"] = "cosine"
    """cosine falls to zero; step falls to a tenth after every --training.decay-epochs."""
    decay_epochs: int = 10
    """Epochs between the falls of the step schedule."""
    warmup: float = 0.05
    """The fraction of the run over which the rate first rises."""
    betas: tuple[float, float] = (0.9, 0.999)
    """Adam's decay rates for the mean and the square of the gradient."""
    epsilon: float = 1e-8
    """What Adam adds to its denominator."""
    clip: float = 1.0
    """The largest norm of a gradient; 0 for no limit."""

    def __post_init__(self) -> None:
        within("training.epochs", self.epochs, 1, 20_000)
        within("training.steps-per-epoch", self.steps_per_epoch, 0, 100_000)
        within("training.batch", self.batch, 1, 4096)
        within("training.patch", self.patch, 1, 2048)
        require(
            self.batch * self.patch**2 <= _MOST_PIXELS,
            f"--training.batch and --training.patch: a batch holds at most {_MOST_PIXELS:,} pixels",
        )
        within("training.mrae-floor", self.mrae_floor, 1e-8, 1)
        within("training.learning-rate", self.learning_rate, 0, 1e30)
        within("training.decay-epochs", self.decay_epochs, 1, 20_000)
        within("training.warmup", self.warmup, 0, 0.9)
        for beta in self.betas:
            within("training.betas", beta, 0, 0.99999)
        within("training.epsilon", self.epsilon, 1e-16, 1)
        within("training.clip", self.clip, 0, 1e30)
        self.loss_terms()

    @property
    def epoch_steps(self) -> int:
        """The steps in an epoch."""
        return self.steps_per_epoch or 1

    @property
    def steps(self) -> int:
        """The steps in the whole run."""
        return self.epochs * self.epoch_steps

    def loss_terms(self) -> list[tuple[float, str]]:
        """Parse the weight and name of each term of the loss."""
        terms = []
        for term in self.loss.lower().replace(" ", "").split("+"):
            match = re.fullmatch(r"(?:(\d*\.?\d+(?:e-\d+)?)\*)?(\w+)", term)
            if match is None or match[2] not in LOSSES:
                raise InputError(
                    f"--training.loss {self.loss}: write rmse, l1, mrae, or a weighted sum such "
                    "as rmse+0.1*mrae"
                )
            terms.append((float(match[1] or 1), match[2]))
        return terms


@dataclasses.dataclass(frozen=True)
class TrainSettings:
    """The flags of `train`, which a recipe gives defaults for."""

    scenes: str = "synthetic"
    """cave, synthetic, or a folder: of cubes, or in NTIRE's layout."""
    library: tuple[str, ...] = ()
    """Tables of reflectances or ENVI spectral libraries, to paint the scenes from. Beside --scenes,
    they paint the synthetic ones."""
    unit: Unit | None = None
    """The unit of the spectra in --library, if its tables leave it open."""
    test: tuple[str, ...] = ()
    """Names of the scenes to test on, in place of the usual ones."""
    validation: tuple[str, ...] = ()
    """Names of the scenes to validate on. Unless given, a fifth of the training scenes, or a strip
    of each if they are fewer than ten."""
    camera: str = "cie1964"
    """cie1964, srgb, nikon5100, gaussian:N, camspec:MODEL, rawtoaces:MODEL, ntire-clean,
    ntire-real, ntire2022, a table of curves, a run folder, or paired: that of calibrated scenes."""
    simulate_photos: bool = False
    """If NTIRE's scenes come without their real-world photos, simulate some. The camera is then
    a stand-in, so the scores do not compare with the challenge's."""
    noise: float | None = None
    """Standard deviation of read noise as a fraction of full scale, in place of the camera's."""
    blur: float | None = None
    """The lens's Gaussian blur as a standard deviation in pixels, in place of the camera's."""
    crosstalk: float | None = None
    """The share of each reading that comes from its four neighbours, in place of the camera's."""
    wavelengths: str | None = None
    """FIRST:LAST:STEP in nm. Unless given, those of the camera's run, or else 400:700:10."""
    protocol: ProtocolName = "default"
    """How the test scenes are scored."""
    seed: int = 0
    """The seed of the starting weights, the batches and the noise."""
    pretrained: bool = False
    """Tune the packaged network, if it serves the camera and no --network or --input flag asks for
    another."""
    network: Architecture = Architecture()
    input: InputSettings = InputSettings()
    augment: AugmentSettings = AugmentSettings()
    training: TrainingSettings = TrainingSettings()
    files: CubeFlags = CubeSettings()
    tables: TableFlags = TableSettings()

    def __post_init__(self) -> None:
        parse_wavelengths(self.wavelengths)
        check_seed(self.seed)
        within("noise", self.noise, 0, 1)
