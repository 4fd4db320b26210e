"""One step of training, on patches that each have a camera of their own."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Float
from scipy.constants import golden

from jaxspec.arrays import AnyArray, matmul
from jaxspec.imaging import Camera, add_noise
from jaxspec.metrics import MRAE_FLOOR
from jaxspec.networks.blocks import blurs
from jaxspec.pretraining.cameras import Family, Flaws
from jaxspec.pretraining.patches import Patches
from jaxspec.priors.network import NetworkPrior
from jaxspec.reconstruct.pretrained import Pretrained, build_pretrained
from jaxspec.training.plan import Plan
from jaxspec.training.step import TrainState

type Weights = dict[str, AnyArray]

_RELATIVE = 0.01  # The weight of MRAE beside the RMS errors.
_UNCERTAINTY = 0.02  # That of the stated uncertainty's negative log-likelihood.
_EASIEST = 0.008  # An RMS error. It keeps cameras that are nearly perfect from ruling the loss.


class Batch(NamedTuple):
    """Patches in the network's coordinates, each with its camera and the key of its noise."""

    cameras: Pretrained
    flaws: Flaws
    scenes: Float[AnyArray, "batch height width coordinates"]
    keys: AnyArray


def stackable(prior: NetworkPrior, camera: Camera) -> Pretrained:
    """Build a camera's reconstructor without weights, and with black bands to fill its grid."""
    built = build_pretrained(dataclasses.replace(prior, weights={}), camera)
    coordinates, bands = built.spectra.shape
    spectra = np.pad(built.spectra, [(0, 0), (0, coordinates - bands)])
    return dataclasses.replace(built, spectra=spectra)


def make_batch(
    patches: Patches,
    analysis: np.ndarray,
    plan: Plan,
    bank: Mapping[Family, Sequence[tuple[Pretrained, Flaws]]],
    step: int,
) -> Batch:
    """Draw a step's patches, and for each a camera of this step's family.

    Args:
        patches: Draws the scenes.
        analysis: From their bands to the network's coordinates.
        plan: The seed, and the size of a batch. A patch's side is kept as nearly as whole tiles
            allow.
        bank: The cameras of each family, from `stackable`, with their flaws.
        step: The step's number.
    """
    random = np.random.default_rng([plan.seed, step, 3])
    # Families take turns by the golden ratio, so that none is away for long.
    shares = np.cumsum([family.share for family in bank])
    family = list(bank.values())[shares.searchsorted(step * golden % 1 * shares[-1])]
    cameras = [family[n] for n in random.integers(len(family), size=plan.batch).tolist()]
    rows, cols = (n * max(round(plan.patch / n), 1) for n in cameras[0][0].footprint.period)
    # Strong variation teaches it in general, and the end is spent nearer to real scenes.
    strength = float(np.interp(step / plan.steps, (0.4, 0.7), (1, 0.4)))
    scenes = patches.draw(step, plan.batch, (rows, cols), strength) @ analysis
    keys = random.integers(2**32, size=(plan.batch, 2), dtype=np.uint32)
    stacked, flaws = jax.tree.map(lambda *leaves: np.stack(leaves), *cameras)
    return Batch(stacked, flaws, scenes, keys)


def take_step(state: TrainState, batch: Batch, optimizer: Any) -> tuple[TrainState, Array]:
    """Take a step. Each family compiles a gradient of its own, and all share the update."""
    loss, gradient = gradients(state.model, batch)
    return _updated(state, gradient, optimizer), loss


@jax.jit(static_argnames="optimizer", donate_argnames="state")
def _updated(state: TrainState, gradient: Weights, optimizer: Any) -> TrainState:
    changes, optimiser = optimizer.update(gradient, state.optimiser, state.model)
    return TrainState(optax.apply_updates(state.model, changes), optimiser)


def real_readings(camera: Pretrained, flaws: Flaws, scene: Array, key: Array) -> Array:
    """Simulate the readings of a periodic patch, by a camera that departs from its model."""
    of_curves, of_gaps, of_noise = jax.random.split(key, 3)
    responses = camera.operator.responses
    errors = flaws.curve_error * jax.random.normal(of_curves, responses.shape)
    operator = dataclasses.replace(camera.operator, responses=responses * (1 + errors))
    *_, blurred, _ = blurs(blurs(scene, "wrap")[2], "wrap")
    sharp, soft = operator(scene), operator(blurred)
    # A prediction from a reading's neighbours is much like a reading of the blurred scene.
    is_missing = jax.random.bernoulli(of_gaps, flaws.missing, sharp.shape)
    readings = jnp.where(is_missing, soft, sharp + flaws.blur * (soft - sharp))
    return add_noise(of_noise, camera.noise, readings)


def _loss(weights: Weights, camera: Pretrained, flaws: Flaws, scene: Any, key: Any) -> Array:
    readings = real_readings(camera, flaws, scene, key)
    estimate, uncertainty = dataclasses.replace(camera, weights=weights).estimate(readings, True)
    typical = jnp.squeeze(jnp.asarray(camera.typical_error))
    truth, bands = matmul(scene, camera.spectra), jnp.any(camera.spectra, axis=0).sum()
    squared = jnp.sum((estimate - truth) ** 2, axis=-1) / bands + 1e-10
    relative = jnp.sum(jnp.abs(estimate - truth) / jnp.maximum(truth, MRAE_FLOOR), axis=-1) / bands
    error = jnp.sqrt(squared).mean() + jnp.sqrt(squared.mean()) + _RELATIVE * relative.mean()
    ratio = jnp.log(jax.lax.stop_gradient(squared)) - 2 * jnp.log(typical * uncertainty)
    # The likelihood grows only linearly past a point, lest one wild pixel upset the weights.
    surprise = jnp.exp(jnp.minimum(ratio, 3)) * (1 + jnp.maximum(ratio - 3, 0)) - ratio
    return error / (typical + _EASIEST) + _UNCERTAINTY * surprise.mean()


@jax.jit
def gradients(weights: Weights, batch: Batch) -> tuple[Array, Weights]:
    """Compute the loss and its gradient. Each camera's errors count beside its own typical one."""
    losses = jax.vmap(_loss, (None, 0, 0, 0, 0))
    return jax.value_and_grad(lambda each: losses(each, *batch).mean())(weights)
