"""One compiled step of training."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.sharding import Mesh

from jaxspec.devices import keep_whole
from jaxspec.imaging import Camera
from jaxspec.imaging.function import name_of
from jaxspec.losses import BatchOperator, Loss, evaluated
from jaxspec.priors import GaussianPrior
from jaxspec.reconstruct import build_wiener
from jaxspec.training.augment import relight
from jaxspec.training.plan import Update
from jaxspec.training.scenes import Sample


class Model(NamedTuple):
    """All that is learned: a `Network` or a `Pretrained`, and perhaps its camera's parameters."""

    network: Any
    parameters: Any = None


class TrainState(NamedTuple):
    """A model, and the state of its optimisers."""

    model: Any
    optimiser: Any


class Fixed(NamedTuple):
    """The arrays that training reads and does not change.

    Attributes:
        camera: It is replaced if its parameters are learned.
        prior: If given, the network's front is the Wiener estimator for that learned camera.
        key: The key of the noise and of dropout, for the whole run.
        front: The network's, if the batches hold its estimates in place of readings.
    """

    camera: Camera
    prior: GaussianPrior | None
    key: Array
    front: Any = None


def assemble(model: Model, fixed: Fixed, update: Update) -> tuple[Camera, Any]:
    """Give the camera and the network that a model stands for."""
    if fixed.front:
        return fixed.camera, dataclasses.replace(model.network, front=fixed.front)
    if update.camera_of is None:
        return fixed.camera, model.network
    camera = update.camera_of(model.parameters)
    if function := camera.function:  # So that a run folder can make it again.
        name, parameters = name_of(update.camera_of), model.parameters
        function = dataclasses.replace(function, name=name, parameters=parameters)
        camera = dataclasses.replace(camera, function=function)
    front = None if fixed.prior is None else build_wiener(fixed.prior, camera)
    return camera, dataclasses.replace(model.network, front=front)


def batch_loss(
    loss: Loss, estimate: Array, batch: Sample, camera: Camera, batched: Callable, key: Array
) -> Array:
    """Give a loss what it names. `batched` is the network's method of that name."""

    def model(readings: Array) -> Array:
        return batched(readings)[0] if readings.ndim > 3 else batched(readings[None])[0][0]

    offered = {"estimate": estimate} | ({"truth": batch.spectra} if batch.has_truth else {})
    offered |= {"mask": batch.mask, "readings": batch.readings}
    return evaluated(
        loss, "loss", **offered, operator=BatchOperator(camera.operator), model=model, key=key
    )


def _optimisers(update: Update) -> list[Any]:
    """List the optimisers of the weights and of the camera. Each sees its own arrays alone."""
    of_camera = update.camera_optimizer or update.optimizer
    both = update.optimizer, of_camera if update.camera_of else optax.identity()
    return list(map(optax.with_extra_args_support, both))


def start(model: Model, update: Update) -> TrainState:
    """Make the state before the first step."""
    parts = zip(_optimisers(update), (model.network.weights, model.parameters), strict=True)
    return TrainState(model, [jax.jit(optimiser.init)(arrays) for optimiser, arrays in parts])


@jax.jit(static_argnames=("update", "mesh"), donate_argnames="state")
def train_step(
    state: TrainState,
    fixed: Fixed,
    batch: Sample,
    step: Array | int,
    update: Update,
    mesh: Mesh | None = None,
) -> tuple[TrainState, Array]:
    """Take one step. Also returns the loss before it, or NaN if its gradient is not finite.

    It writes over `state`'s arrays. With a `mesh`, the batch may be sharded over its devices.
    """
    key, old = jax.random.fold_in(fixed.key, step), state.model.network

    def loss_of(learned: tuple[Any, Any]) -> tuple[Array, Any]:
        model = Model(dataclasses.replace(old, weights=learned[0]), learned[1])
        camera, network = assemble(model, fixed._replace(front=None), update)
        is_simulated = batch.has_truth and not fixed.front
        seen = relight(key, camera, batch, update.augment) if is_simulated else batch
        estimate, after = network.batched(jnp.asarray(seen.readings), jax.random.fold_in(key, 1))
        again = functools.partial(network.batched, key=jax.random.fold_in(key, 2))
        return batch_loss(
            update.loss, estimate, seen, camera, again, jax.random.fold_in(key, 3)
        ), after

    learned = old.weights, state.model.parameters
    (value, after), gradients = jax.value_and_grad(loss_of, has_aux=True)(learned)
    # Waiting for the whole gradient's norm also lets XLA update the weights in place.
    finite = jnp.isfinite(optax.tree.norm(gradients))
    gradients = jax.tree.map(lambda gradient: jnp.where(finite, gradient, 0), gradients)
    parts = zip(_optimisers(update), gradients, state.optimiser, learned, strict=True)
    updates = (optimiser.update(*arguments, value=value) for optimiser, *arguments in parts)
    changes, optimiser = zip(*updates, strict=True)
    weights, parameters = optax.apply_updates(learned, changes)
    rebuilt = {"front": None} if update.camera_of else {}  # It follows from the parameters.
    model = Model(dataclasses.replace(after, weights=weights, **rebuilt), parameters)
    return keep_whole((TrainState(model, list(optimiser)), jnp.where(finite, value, jnp.nan)), mesh)


def program_bytes(function: Any, *arguments: Any) -> int:
    """Find the memory that a jitted call takes on a device. Later calls reuse this compilation."""
    memory = function.lower(*arguments).compile().memory_analysis()
    sizes = ("argument_size_in_bytes", "output_size_in_bytes", "temp_size_in_bytes")
    shared = getattr(memory, "alias_size_in_bytes", 0)
    return sum(getattr(memory, size, 0) for size in sizes) - shared
