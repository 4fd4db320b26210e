"""The optimiser, one compiled step, and the loop around it."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxspec.imaging import Camera, capture, decode
from jaxspec.reconstruct.network import Network
from jaxspec.settings import TrainingSettings
from jaxspec.spectra import Cube


def train(
    key: Array,
    network: Network,
    camera: Camera,
    batch_at: Callable[[int], np.ndarray],
    settings: TrainingSettings,
) -> Iterator[tuple[Network, Array]]:
    """Yield the network after each step, with its mean absolute error on that step's batch."""
    state = _optimiser(settings).init(network.weights)
    # A Python loop: on a CPU, convolutions inside `lax.scan` run some sixty times slower.
    for step in range(settings.steps):
        network, state, loss = _step(key, step, network, state, camera, batch_at(step), settings)
        yield network, loss


def _optimiser(settings: TrainingSettings) -> optax.GradientTransformation:
    warmup = settings.steps // 20
    rate = optax.warmup_cosine_decay_schedule(0, settings.learning_rate, warmup, settings.steps)
    return optax.chain(optax.clip_by_global_norm(1.0), optax.adam(rate))


@functools.partial(jax.jit, static_argnames="settings")
def _step(
    key: Array,
    step: Array,
    network: Network,
    state: optax.OptState,
    camera: Camera,
    truth: Array,
    settings: TrainingSettings,
) -> tuple[Network, optax.OptState, Array]:
    def photograph(values: Array, key: Array) -> Array:
        return decode(camera.encoding, capture(camera, Cube(values, camera.wavelengths), key))

    keys = jax.random.split(jax.random.fold_in(key, step), len(truth))
    readings = jax.vmap(photograph)(truth, keys)

    def loss_of(weights: Any) -> Array:
        return jnp.mean(jnp.abs(dataclasses.replace(network, weights=weights)(readings) - truth))

    loss, gradients = jax.value_and_grad(loss_of)(network.weights)
    updates, state = _optimiser(settings).update(gradients, state)
    weights = optax.apply_updates(network.weights, updates)
    return dataclasses.replace(network, weights=weights), state, loss
