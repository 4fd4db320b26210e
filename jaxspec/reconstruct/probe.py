"""Making sure that the user's own code, which a run folder cannot hold, is what was saved."""

import dataclasses
import functools
import inspect
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxspec.arrays import round_up
from jaxspec.errors import require
from jaxspec.imaging import Camera
from jaxspec.reconstruct.base import Reconstructor
from jaxspec.reconstruct.iterative import IterativeWiener
from jaxspec.reconstruct.network import Network
from jaxspec.reconstruct.own import OwnFunction, agree
from jaxspec.reconstruct.tiling import apply

_SIDE = 32  # The least side of the test frame, in pixels.
# The RMS difference that rounding explains, as a share: on the same kind of device, and on another.
_SAME_DEVICE, _OTHER_DEVICE = 1e-4, 3e-2


@dataclasses.dataclass(frozen=True)
class Probed:
    """A stored reconstructor, with what it made of a test frame when it was saved.

    Attributes:
        reconstructor: Its arrays, and the names of the user's code in it.
        estimate: Its cube of the test frame.
        backend: The kind of device on which it made that.
    """

    reconstructor: Any
    estimate: np.ndarray
    backend: str

    def check(self, camera: Camera, restored: Reconstructor) -> None:
        """Refuse a reconstructor that makes another cube of the test frame."""
        tolerance = _SAME_DEVICE if self.backend == jax.default_backend() else _OTHER_DEVICE
        require(
            agree(_estimate(camera, restored), self.estimate, tolerance),
            "the code that was given makes other cubes than the code that was saved; build it with "
            "the constants and arguments that it had then",
        )


def with_probe(stored: Any, camera: Camera, reconstructor: Reconstructor) -> Any:
    """Add a test frame's cube to what is stored of a reconstructor, if that cube repeats."""
    try:
        first, second = (_estimate(camera, reconstructor) for _ in range(2))
    except Exception:  # The code may take frames of one size alone, and raise anything for others.
        return stored
    repeats = agree(first, second, _SAME_DEVICE)
    return Probed(stored, first, jax.default_backend()) if repeats else stored


def check_no_hidden_module(reconstructor: Reconstructor) -> None:
    """Refuse a function that uses a Flax module, whose weights would not be saved."""
    front = getattr(reconstructor, "front", reconstructor)
    if isinstance(front, OwnFunction):
        from flax import nnx

        def is_module(node: Any) -> bool:
            return isinstance(node, nnx.Module)

        held = [list(_held_by(code)) for code in jax.tree.leaves(front.call) if callable(code)]
        require(
            not any(map(is_module, jax.tree.leaves(held, is_leaf=is_module))),
            f"{front.name} uses a Flax module whose weights cannot be saved from there; make it a "
            "module itself, with the other as an attribute",
        )


def _held_by(code: Any) -> Iterator[Any]:
    """List the objects that a function, a method, a partial or a callable object refers to."""
    code = inspect.unwrap(code)
    if isinstance(code, functools.partial):
        yield from (code.func, code.args, code.keywords)
    elif inspect.isfunction(code):
        variables = inspect.getclosurevars(code)
        yield from (dict(variables.nonlocals), dict(variables.globals), code.__defaults__)
    else:
        yield from (getattr(code, "__self__", None), getattr(code, "__dict__", None))


def _estimate(camera: Camera, reconstructor: Reconstructor) -> np.ndarray:
    periods = np.lcm(reconstructor.footprint.period, camera.tile_shape)
    size = tuple(round_up(_SIDE, periods).tolist())
    shape = *size, camera.planes or 1
    if isinstance(reconstructor, Network) and isinstance(reconstructor.front, IterativeWiener):
        # Where an iteration stops may hang on rounding, so the module is tried without it.
        reconstructor = dataclasses.replace(reconstructor, front=None)
        shape = *size, len(camera.wavelengths)
    elif camera.function:
        size = camera.function.size
        shape = np.atleast_3d(np.empty(camera.function.output_shape(size))).shape
    readings = np.random.RandomState(0).uniform(0.001, 1, shape)  # Its stream is frozen.
    with jax.default_matmul_precision("highest"):
        return np.asarray(apply(reconstructor, jnp.asarray(readings, "f4"), size), np.float32)
