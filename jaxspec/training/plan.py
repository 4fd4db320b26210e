"""How a network is trained: the loss, the optimiser, and the size of the work."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Literal

import optax

from jaxspec.errors import within
from jaxspec.imaging import Camera
from jaxspec.losses import Loss, WeightedLoss
from jaxspec.training.options import AugmentSettings

_OUTER_LAYERS = {"head", "modulation", "embedding", "doubt"}  # Muon suits only hidden layers.


@dataclasses.dataclass(frozen=True)
class Update:
    """All that a compiled step specialises on.

    Attributes:
        optimizer: The optimiser of the network's weights.
        loss: What it minimises.
        augment: How patches are varied.
        camera_of: Makes the camera from its parameters, if those are learned too.
        camera_optimizer: The optimiser of those parameters.
    """

    optimizer: optax.GradientTransformation
    loss: Loss = WeightedLoss()
    augment: AugmentSettings = AugmentSettings()
    camera_of: Callable[[Any], Camera] | None = None
    camera_optimizer: optax.GradientTransformation | None = None


@dataclasses.dataclass(frozen=True)
class Plan:
    """A whole training run.

    Attributes:
        update: What each step does.
        steps: How many there are.
        epoch_steps: How many lie between validations.
        batch: Patches in each.
        patch: Their side, in pixels.
        seed: The seed of the starting weights, the batches and the noise.
        learning_rate: The optimiser's schedule, if it is known, for the log.
    """

    update: Update
    steps: int
    epoch_steps: int
    batch: int
    patch: int
    seed: int = 0
    learning_rate: optax.Schedule | None = None

    def __post_init__(self) -> None:
        within("steps", self.steps, 1, 2 * 10**9)
        within("batch", self.batch, 1, 4096)
        within("patch", self.patch, 1, 2048)


@functools.cache  # Equal arguments give one object, and so share a compiled step.
def schedule(
    kind: Literal["cosine", "step", "constant"],
    peak: float,
    steps: int,
    warmup: float = 0.05,
    decay_steps: int = 1,
) -> optax.Schedule:
    """Make a learning rate that rises linearly and then falls to zero, by tenths, or not at all.

    Args:
        kind: How it falls.
        peak: Its highest value.
        steps: The length of the run.
        warmup: The fraction of the run over which it rises.
        decay_steps: Between the falls to a tenth.
    """
    rising = int(warmup * steps)
    ramp = peak / (rising + 1), peak, rising
    if kind == "cosine":
        return optax.warmup_cosine_decay_schedule(*ramp, steps)
    if kind == "step":
        return optax.warmup_exponential_decay_schedule(*ramp, decay_steps, 0.1, staircase=True)
    return optax.warmup_constant_schedule(*ramp)


@functools.cache
def clipped(
    name: Literal["adam", "muon"],
    rate: optax.Schedule,
    clip: float = 1.0,
    betas: tuple[float, float] = (0.9, 0.999),
    epsilon: float = 1e-8,
    decay: float = 0.0,
) -> optax.GradientTransformation:
    """Make an optimiser of gradients whose norm is first cut to `clip`, unless that is zero.

    Muon takes a network's inner kernels, with weight `decay`, and leaves the rest to Adam. Its
    steps are scaled to the size of Adam's, so the same rates suit both.
    """
    optimizer = optax.adam(rate, *betas, epsilon)
    if name == "muon":
        optimizer = optax.contrib.muon(
            rate,
            eps=epsilon,
            weight_decay=decay,
            adam_b1=betas[0],
            adam_b2=betas[1],
            muon_weight_dimension_numbers=lambda tree: {n: _axes(n, x) for n, x in tree.items()},
            consistent_rms=0.2,
        )
    return optax.chain(optax.clip_by_global_norm(clip), optimizer) if clip else optimizer


def _axes(name: str, weight: Any) -> optax.contrib.MuonDimensionNumbers | None:
    """Tell Muon which axes of an inner kernel are its inputs and its output."""
    is_inner = name.endswith("kernel") and _OUTER_LAYERS.isdisjoint(name.split("."))
    if not is_inner or weight.ndim < 2:
        return None
    return optax.contrib.MuonDimensionNumbers(tuple(range(weight.ndim - 1)), weight.ndim - 1)
