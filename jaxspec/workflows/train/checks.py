"""Trying a network and its loss on shapes alone, before any long work."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxspec.arrays import round_up
from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera
from jaxspec.imaging.function import Size
from jaxspec.inputs import direct
from jaxspec.losses import BatchOperator
from jaxspec.reconstruct import Linear, Network
from jaxspec.training.plan import Plan
from jaxspec.training.scenes import Sample
from jaxspec.training.step import batch_loss
from jaxspec.workflows.train.data import ITERATED_SIDE, size_seen


def readings_of(camera: Camera, size: Size) -> jax.ShapeDtypeStruct:
    """Give the shape of a camera's readings of a patch, at the `size_seen`."""
    scene = jax.ShapeDtypeStruct((*size_seen(camera, size), len(camera.wavelengths)), "f4")
    return jax.eval_shape(lambda values: camera.operator(values), scene)


def check_shapes(
    module: Any, camera: Camera, sees_front: bool, plan: Plan, has_truth: bool
) -> None:
    """Refuse a loss or the user's own module, unless it takes both a batch and a validation scene.

    The adjoint stands in for a front, and for a built-in network, for which `module` is None.
    """
    operator, bands = BatchOperator(camera.operator), len(camera.wavelengths)

    def batched(readings: jax.Array) -> tuple[jax.Array, Any]:
        images = operator.adjoint(readings) if sees_front or module is None else readings
        if module is None:
            return images, None
        front = Linear(np.eye(bands, dtype="f4")) if sees_front else None
        network = Network.of(module, bands, direct(images.shape[-1]), front)
        with _blaming("network", f"images of shape {images.shape}"):
            return network.batched(images, jax.random.key(0))

    def loss(truth: jax.Array) -> jax.Array:
        estimate = batched(readings := operator(truth))[0]
        require(
            estimate.shape == truth.shape,
            f"`network`: from readings of shape {readings.shape} it must make {truth.shape}, but "
            f"it makes {estimate.shape}; a `front` would give it a cube to start from",
        )
        mask = jnp.ones((truth if has_truth else readings).shape[:-1], bool)
        batch = Sample(truth if has_truth else truth[..., :0], readings, mask)
        with _blaming("loss", f"an estimate of shape {truth.shape}, read as {readings.shape}"):
            return batch_loss(plan.update.loss, estimate, batch, camera, batched, jax.random.key(0))

    whole = round_up(plan.patch + 1, ITERATED_SIDE)
    for count, side in [(plan.batch, plan.patch), (1, whole)][: 1 + has_truth]:
        shape = count, *size_seen(camera, (side, side)), bands
        jax.eval_shape(loss, jax.ShapeDtypeStruct(shape, "f4"))


@contextlib.contextmanager
def _blaming(argument: str, given: str) -> Iterator[None]:
    """Say what the user's code was given when it failed."""
    try:
        yield
    except InputError:
        raise
    except (TypeError, ValueError, IndexError) as error:
        cause = str(error).split("\n")[0]
        raise InputError(f"`{argument}`: fails on {given} ({cause})") from error
