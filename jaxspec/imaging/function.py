"""The user's own linear function of a cube, as a camera's operator."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxspec.arrays import AnyArray, is_traced, pytree, static
from jaxspec.errors import InputError, require
from jaxspec.imaging.fourier import without_ffts

type Size = tuple[int, int]
"""A height and a width, in pixels."""

# Tried in turn for a size that a function takes. Most periods divide one of the first two.
_USUAL_SIDES = 64, 120, *range(1024, 0, -8)
_ROUNDING = 1e-4  # The share by which float32 may part two results that are equal.


@pytree
class LinearFunction:
    """A linear JAX function from a cube's values (H, W, bands) to an array of readings.

    Attributes:
        name: The function's name, by which a run folder knows it.
        bands: How many bands it takes.
        size: A height and a width that it takes.
        crops: Whether it sees only that much of the middle of a larger scene.
        call: The function, as a pytree. In a run folder it is a `Sketch`.
        parameters: If it was learned, those from which the function of this `name` makes a camera.
    """

    name: str = static()
    bands: int = static()
    size: Size = static()
    crops: bool = static(default=False)
    call: Any = None
    parameters: Any = None

    @classmethod
    def of(cls, forward: Callable, bands: int, size: Size | None = None) -> "LinearFunction":
        """Wrap a function, and find a size that it takes if none is given."""
        require(callable(forward), "`forward`: give a function of a cube's values")
        # JAX would recall an earlier trace of the same function, with the globals that it had then.
        is_pytree = not any(map(callable, jax.tree.leaves(forward)))
        call = forward if is_pytree else jax.tree_util.Partial(lambda values: forward(values))
        function = cls(name_of(forward), bands, size or (64, 64), bool(size), call)
        if not size:
            squares = ((side, side) for side in _USUAL_SIDES)
            size = next(filter(function.takes, squares), function.size)
        function.output_shape(size)
        return dataclasses.replace(function, size=size)

    def __call__(self, values: AnyArray) -> Array:
        self.output_shape(values.shape[:2])
        return _apply(self.call, values)

    def output_shape(self, size: tuple[int, ...]) -> tuple[int, ...]:
        """Give the shape of its readings of a scene, or refuse a scene of that size."""
        shape = *size, self.bands
        try:
            output = _apply.eval_shape(self.call, jax.ShapeDtypeStruct(shape, "f4"))
        except Exception as error:  # The user's code may raise anything.
            cause = f"{type(error).__name__}: {error}".split("\n")[0]
            advice = "if it takes scenes of one size, give linear_camera that `size`"
            advice = f"the camera's size is {self.size}" if self.crops else advice
            advice = "use jax.numpy" if isinstance(error, jax.errors.JAXTypeError) else advice
            raise InputError(
                f"`forward`: fails on a JAX array of shape {shape} ({cause}); {advice}"
            ) from error
        require(
            getattr(output, "ndim", 0) in (1, 2, 3) and jnp.issubdtype(output.dtype, jnp.floating),
            "`forward`: must return one array of real floats with one to three axes; join any "
            "parts, and stack a complex array's real and imaginary parts",
        )
        return output.shape

    def takes(self, size: Size) -> bool:
        """Check whether it can read a scene of this size."""
        with contextlib.suppress(InputError):
            return bool(self.output_shape(size))
        return False

    def scene_size(self, shape: tuple[int, ...]) -> Size:
        """Find the size of the scene behind readings of this shape.

        Each side is taken to grow by as much as some axis of the readings, or in proportion to it.
        """
        wanted, known = _as_image(shape), _as_image(self.output_shape(self.size))
        changed = [(new, old) for new, old in zip(wanted, known, strict=False) if new != old]

        def guesses(side: int) -> list[int]:
            added = (side + new - old for new, old in changed)
            return [side, *(side * new // old for new, old in changed), *added]

        for size in itertools.product(guesses(self.size[0]), guesses(self.size[1])):
            if self.takes(size) and _as_image(self.output_shape(size)) == wanted:
                return size
        raise InputError(
            f"no scene is known to give this camera readings of shape {shape}, as one of size "
            f"{self.size} gives {self.output_shape(self.size)}"
            + ("" if self.crops else "; give linear_camera the scene's `size`")
        )

    @jax.jit
    def mean_responses(self) -> Array:
        """Give the mean reading of a unit in each band: (channels, bands).

        The channels are the readings' third axis, if it is shorter than the scene is wide.
        """
        readings, adjoint = jax.vjp(self, jnp.zeros((*self.size, self.bands), "f4"))
        channels = (
            readings.shape[2] if readings.shape[2:] < self.size[1:] and readings.ndim > 2 else 1
        )
        shares = jnp.eye(channels, dtype=readings.dtype) * channels / readings.size
        return jax.lax.map(lambda share: adjoint(share + 0 * readings)[0].sum(axis=(0, 1)), shares)

    def sketch(self) -> np.ndarray:
        """Project its readings of one random scene onto a few directions, which identify it."""
        random = np.random.RandomState(0)  # Its stream is frozen.
        readings = np.ravel(self(np.float32(random.standard_normal((*self.size, self.bands)))))
        return np.array([readings @ random.standard_normal(len(readings)) for _ in range(8)])

    def check_linear(self) -> None:
        """Refuse it unless it adds up, and its derivative is itself. A traced one is believed."""
        scenes = np.random.default_rng(0).standard_normal((2, *self.size, self.bands), "f4")
        try:
            errors = _departures(self.call, *scenes)
        except (ValueError, NotImplementedError) as error:
            raise InputError(f"`forward`: JAX cannot derive its adjoint ({error})") from error
        require(
            is_traced(errors) or np.all(np.asarray(errors) < _ROUNDING),
            "`forward`: is not linear, or reads nothing; leave out any offset, clipping, rounding "
            "or random draw, and give the camera's `noise` and `encoding` for those",
        )


def name_of(code: Any) -> str:
    """Name a function or a callable object."""
    return getattr(code, "__name__", type(code).__name__)


def _precisely(call: Callable, values: Array) -> Any:
    with jax.default_matmul_precision("highest"):
        return without_ffts(lambda cube: call(cube), values)


_apply = jax.jit(_precisely)


@jax.jit
def _departures(call: Callable, first: Array, second: Array) -> Array:
    """Measure how far it is from ``f(2 a - 3 b) = 2 f(a) - 3 f(b)``, and from its own adjoint."""
    read = functools.partial(_precisely, call)  # Each call runs the user's code anew.
    of_first, (of_second, adjoint) = read(first), jax.vjp(read, second)
    difference = read(2 * first - 3 * second) - (2 * of_first - 3 * of_second)
    power = jnp.sum(of_first**2)
    through_adjoint = jnp.sum(first * adjoint(of_first)[0])
    # A long sum rounds more than its terms do.
    return jnp.array([jnp.sqrt(jnp.sum(difference**2) / power), (through_adjoint / power - 1) ** 2])


def _as_image(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Give the shape that `atleast_3d` makes."""
    return (1, *shape, 1) if len(shape) == 1 else (*shape, 1)[: max(len(shape), 3)]
