"""What every task is: a read-out of a spectrum, its error, and a matrix for the objective."""

import abc
import dataclasses
from typing import Any, ClassVar, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float

from jaxspec.arrays import AnyArray, einsum, pytree, safe_sqrt, static
from jaxspec.errors import blame, require
from jaxspec.library import Library
from jaxspec.spectra import Cube, Grid

type Map = Float[AnyArray, "height #width layers"]

DARKEST = 0.01
"""The least mean over the bands, as a share of full scale, at which a spectrum has a shape."""


@runtime_checkable
class Task(Protocol):
    """A question about each pixel's spectrum."""

    def fit(self, library: Library) -> "Readout":
        """Prepare the answer for spectra like these, on their bands."""
        ...


class Readout(abc.ABC):
    """A pytree that, called on a cube, gives the task's map. It is itself a `Task`.

    Attributes:
        measure: What its error is called.
        power: Pixels' errors are pooled by their mean if it is 1, and by their RMS if it is 2.
        darkest: A pixel whose mean over the bands is below this has no answer.
    """

    measure: ClassVar[str] = "RMS error"
    power: ClassVar[int] = 2
    darkest: ClassVar[float] = -np.inf

    @property
    @abc.abstractmethod
    def name(self) -> str:
        """What to call the task."""

    @property
    def layers(self) -> tuple[str, ...]:
        """What each layer of the map holds. One name may serve several, which are numbered."""
        return (self.name,)

    @abc.abstractmethod
    def __call__(self, cube: Cube) -> Map:
        """Read the answer from each pixel's spectrum."""

    def fit(self, library: Library) -> "Readout":
        """Check that it can read these bands. A formula has nothing to learn."""
        jax.eval_shape(self, library.as_cube())
        return self

    def residual(self, estimate: Map, truth: Map) -> Float[AnyArray, "height width _"]:
        """Give the vector whose length is each pixel's error."""
        return (estimate - truth) / truth.shape[-1] ** 0.5

    def counts(self, truth: Cube) -> Bool[AnyArray, "height width"]:
        """Mark the pixels at which the question has an answer."""
        return truth.values.mean(axis=-1) >= self.darkest

    def truth(self, library: Library) -> Map:
        """Give the true answer for each spectrum, as a map one pixel wide. NaN is none."""
        return self.answers(library.as_cube())

    @jax.jit
    def answers(self, cube: Cube) -> Map:
        """Read a cube, with NaN where it is masked or too dark to have an answer."""
        known = self.counts(cube) & (True if cube.mask is None else cube.mask)
        return jnp.where(known[..., None], self(cube), jnp.nan)

    @jax.jit
    def errors(self, estimate: Cube, truth: Map) -> Float[Array, "height width"]:
        """Compute each pixel's error in the task's own unit, and NaN where `truth` is."""
        lengths = safe_sqrt(jnp.sum(self.residual(self(estimate), truth) ** 2, axis=-1))
        return jnp.where(jnp.isnan(truth[..., 0]), jnp.nan, lengths)

    def error(self, estimate: Cube, truth: Cube | Map) -> float:
        """Pool the errors of an estimate against a true cube or map. It is NaN with no answers."""
        answers = self.answers(truth) if isinstance(truth, Cube) else truth
        errors = np.asarray(self.errors(estimate, answers))
        known = errors[~np.isnan(errors)]
        return float(np.mean(known**self.power) ** (1 / self.power)) if known.size else np.nan

    def matrix(self, library: Library) -> Float[np.ndarray, "outputs bands"]:
        """Linearise about these spectra: ``|L e|^2`` is the mean squared error that e causes."""
        gram, count = jax.device_get(_sensitivity(self, library.as_cube()))
        require(count, f"`task` {self.name}: it has no answer for any of the training spectra")
        require(
            np.isfinite(gram).all() and gram.any(),
            f"`task` {self.name}: its gradient at the training spectra must be finite, and not 0",
        )
        powers, axes = np.linalg.eigh(np.float64(gram) / count)
        return (axes * np.sqrt(powers.clip(0))).T[powers > 1e-7 * powers[-1]]


@pytree
class OnBands(Readout):
    """A read-out whose numbers are for certain bands, to which it resamples any other cube.

    Attributes:
        wavelengths: Those bands, in nm. `fit` sets them; until then, it takes a cube as it is.
    """

    wavelengths: Grid | None = static(default=None, kw_only=True)

    def on(self, grid: Grid) -> Any:
        """Say which bands it is for, unless that is known already."""
        return dataclasses.replace(self, wavelengths=self.wavelengths or grid)

    def fit(self, library: Library) -> Readout:
        """Take the library's bands as its own, and check that it can read them."""
        super().fit(library)
        return self.on(library.spectra.wavelengths)

    def spectra(self, cube: Cube) -> Float[AnyArray, "height width bands"]:
        """Give a cube's values on its own bands."""
        with blame(f"`task` {self.name}"):
            return cube.resample(self.wavelengths or cube.wavelengths).values


@jax.jit
def _sensitivity(task: Readout, spectra: Cube) -> tuple[Array, Array]:
    """Sum ``J' J`` over the spectra that count, for the residual's Jacobian J, and count them."""

    def residual(estimate: Array, truth: Array) -> AnyArray:
        maps = (task(dataclasses.replace(spectra, values=x[None])) for x in (estimate, truth))
        return task.residual(*maps).ravel()

    counted = task.counts(spectra)
    jacobians = jax.vmap(jax.jacobian(residual))(spectra.values, spectra.values)[:, :, 0]
    jacobians = jnp.where(counted[..., None], jacobians, 0)
    return einsum("nka,nkb->ab", jacobians, jacobians), counted.sum()
