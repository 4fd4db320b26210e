"""One step of training, on patches that each have a camera of their own."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.sharding import Mesh
from jaxtyping import Float

from jaxspec.arrays import AnyArray, matmul
from jaxspec.imaging import Camera
from jaxspec.metrics import MRAE_FLOOR
from jaxspec.pretraining.cameras import Family
from jaxspec.pretraining.patches import Patches, Variation
from jaxspec.priors.network import NetworkPrior
from jaxspec.reconstruct.pretrained import Pretrained, build_pretrained
from jaxspec.training import step
from jaxspec.training.plan import Plan
from jaxspec.training.step import TrainState

type Weights = dict[str, AnyArray]

_RELATIVE = 0.01  # The weight of MRAE beside the RMS errors.
_DOUBT = 0.02  # That of the stated uncertainty's negative log-likelihood.
_EASIEST = 0.008  # An RMS error. It keeps cameras that are nearly perfect from ruling the loss.


class Batch(NamedTuple):
    """Patches in the network's coordinates, each with its camera and its noise of unit variance."""

    cameras: Pretrained
    scenes: Float[AnyArray, "batch height width coordinates"]
    noise: Float[AnyArray, "batch height width readings"]


def stackable(prior: NetworkPrior, camera: Camera) -> Pretrained:
    """Build a camera's reconstructor without weights, and with black bands to fill its grid."""
    built = build_pretrained(dataclasses.replace(prior, weights={}), camera)
    coordinates, bands = built.spectra.shape
    spectra = np.pad(built.spectra, [(0, 0), (0, coordinates - bands)])
    return dataclasses.replace(built, spectra=spectra)


@dataclasses.dataclass(frozen=True)
class BankSteps:
    """The steps that train one network for a bank of cameras, as `training.loop.Steps` describes.

    Attributes:
        bank: The cameras of each family, from `stackable`.
        patches: Draws the scenes.
        analysis: From their bands to the network's coordinates.
        plan: The optimiser, the seed, and the size of a batch. A patch's side is kept as nearly as
            whole tiles allow.
    """

    bank: Mapping[Family, Sequence[Pretrained]]
    patches: Patches
    analysis: np.ndarray
    plan: Plan

    @property
    def mesh(self) -> Mesh:
        """One device: the network is too small to gain from more."""
        return Mesh(jax.local_devices()[:1], "batch")

    def batch(self, step: int) -> Batch:
        """Draw patches, and for each a camera of this step's family."""
        plan, shares = self.plan, [family.share for family in self.bank]
        random = np.random.default_rng([plan.seed, step])
        # Families take turns by the golden ratio, so that none is away for long.
        turn = np.searchsorted(np.cumsum(shares), step * 0.6180339887 % 1 * sum(shares))
        family = list(self.bank.values())[turn]
        cameras = [family[n] for n in random.integers(len(family), size=plan.batch).tolist()]
        rows, cols = (n * max(round(plan.patch / n), 1) for n in cameras[0].footprint.period)
        # Strong variation teaches it in general, and the end is spent nearer to real scenes.
        vary = Variation().milder(float(np.interp(step / plan.steps, (0.4, 0.7), (1, 0.4))))
        scenes = np.stack([self.patches.draw(random, (rows, cols), vary) for _ in cameras])
        depth = cameras[0].operator.curve_map(1, 1).size
        noise = random.standard_normal((plan.batch, rows, cols, depth), np.float32)
        return Batch(jax.tree.map(lambda *x: np.stack(x), *cameras), scenes @ self.analysis, noise)

    def take(self, state: TrainState, batch: Batch, step: int) -> tuple[TrainState, Array]:
        """Take a step. Each family compiles a gradient of its own, and all share the update."""
        loss, gradient = gradients(state.model, batch)
        return _updated(state, gradient, self.plan.update.optimizer), loss

    def memory(self, state: TrainState) -> int:
        """Compile the first family's gradient, and give the bytes that it takes."""
        return step.program_bytes(gradients, state.model, self.batch(0))


@jax.jit(static_argnames="optimizer", donate_argnames="state")
def _updated(state: TrainState, gradient: Weights, optimizer: Any) -> TrainState:
    changes, optimiser = optimizer.update(gradient, state.optimiser, state.model)
    return TrainState(optax.apply_updates(state.model, changes), optimiser)


def _loss(weights: Weights, camera: Pretrained, scene: AnyArray, noise: AnyArray) -> Array:
    clean = jnp.asarray(camera.operator(scene))
    readings = clean + jnp.sqrt(camera.noise.variance(clean)) * noise
    estimate, doubted = dataclasses.replace(camera, weights=weights).estimate(readings, True)
    typical = jnp.squeeze(jnp.asarray(camera.typical_error))
    truth, bands = matmul(scene, camera.spectra), jnp.any(camera.spectra, axis=0).sum()
    squared = jnp.sum((estimate - truth) ** 2, axis=-1) / bands + 1e-10
    relative = jnp.sum(jnp.abs(estimate - truth) / jnp.maximum(truth, MRAE_FLOOR), axis=-1) / bands
    error = jnp.sqrt(squared).mean() + jnp.sqrt(squared.mean()) + _RELATIVE * relative.mean()
    ratio = jnp.log(jax.lax.stop_gradient(squared)) - 2 * jnp.log(typical * doubted)
    # The likelihood grows only linearly past a point, lest one wild pixel upset the weights.
    doubt = jnp.exp(jnp.minimum(ratio, 3)) * (1 + jnp.maximum(ratio - 3, 0)) - ratio
    return error / (typical + _EASIEST) + _DOUBT * doubt.mean()


@jax.jit
def gradients(weights: Weights, batch: Batch) -> tuple[Array, Weights]:
    """Compute the loss and its gradient. Each camera's errors count beside its own typical one."""
    return jax.value_and_grad(lambda w: jax.vmap(_loss, (None, 0, 0, 0))(w, *batch).mean())(weights)
