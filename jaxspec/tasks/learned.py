"""Tasks that are learned from a library's column of values or classes."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from jaxspec.arrays import AnyArray, pytree, static
from jaxspec.errors import blame, require
from jaxspec.library import Library
from jaxspec.spectra import Cube
from jaxspec.tasks.base import DARKEST, Map, OnBands
from jaxspec.tasks.familiar import Familiar, fit_familiar
from jaxspec.tasks.ridge import Features, Ridge, best_ridge, fit_ridge

MOST_CLASSES = 256

_PIXELS = 16  # Of each spectrum, that a model is fitted on.
_FEWEST_SAMPLES = 3
_NOISE, _TILT, _WAVES = 0.003, 0.01, 6  # Of a cube from an unknown camera.


def as_measured(library: Library) -> Cube:
    """Give a row of noisy, slightly tilted pixels for each spectrum, as any camera's cube has."""
    cube, random = library.as_cube(), np.random.default_rng(0)
    count, bands = len(library), len(cube.wavelengths)
    waves = np.cos(np.outer(range(1, _WAVES), np.linspace(0, np.pi, bands)))
    tilts = 1 + random.normal(0, _TILT, (count, _PIXELS, len(waves))) @ waves
    values = cube.values * tilts + random.normal(0, _NOISE, tilts.shape)
    return dataclasses.replace(cube, values=np.float32(values))


@dataclasses.dataclass(frozen=True)
class Predict:
    """A value that the library gives for each spectrum, such as chlorophyll.

    Attributes:
        column: Its heading.
    """

    column: str

    def fit(self, library: Library) -> "Learned":
        """Regress the value on the library's own spectra."""
        with blame(f"`task` predict:{self.column}"):
            values = library.values(self.column)
            require(len(set(values[~np.isnan(values)])) > 1, "the column has only one value")
            return Regression(None, self.column).refit(library.as_cube(), library)


@dataclasses.dataclass(frozen=True)
class Classify:
    """The class that the library gives for each spectrum.

    Attributes:
        column: Its heading.
    """

    column: str

    def fit(self, library: Library) -> "Learned":
        """Find the discriminant directions of the library's own spectra."""
        with blame(f"`task` classify:{self.column}"):
            classes = tuple(sorted(set(library.classes(self.column).tolist()) - {""}))
            require(
                2 <= len(classes) <= MOST_CLASSES,
                f"it takes 2 to {MOST_CLASSES} classes, and the training spectra have "
                f"{len(classes)}",
            )
            return Classifier(None, self.column, classes).refit(library.as_cube(), library)


@pytree
class Learned(OnBands):
    """A read-out that is fitted again for each camera, on what it recovers of the library.

    Attributes:
        model: None until it is fitted.
        column: The heading of the truth in the library.
        familiar: The spectra that it has an answer for.
    """

    darkest = DARKEST

    model: Ridge | None
    column: str = static()
    familiar: Familiar | None = dataclasses.field(default=None, kw_only=True)

    @property
    def layers(self) -> tuple[str, ...]:
        """What each layer of the map holds."""
        return (self.column,)

    @property
    def ignores_brightness(self) -> bool:
        """Whether shading leaves its answer as it is."""
        return bool(self.model and self.model.features.relative)

    def refit(self, seen: Cube, library: Library) -> "Learned":
        """Fit it on estimates of the library's spectra: a row of pixels for each."""
        examples, truth = self._examples(seen, library), np.ravel(self.truth(library))
        model = self._fit(*examples)
        familiar = fit_familiar(examples[0], truth[~np.isnan(truth)], model.features.relative)
        model, familiar = jax.tree.map(np.float32, (model, familiar))
        return dataclasses.replace(
            self, model=model, familiar=familiar, wavelengths=seen.wavelengths
        )

    def counts(self, truth: Cube) -> Bool[AnyArray, "height width"]:
        """Leave out the pixels that are too dark, or unlike anything in the library."""
        is_lit = super().counts(truth)
        if not self.familiar:
            return is_lit
        return is_lit & self.familiar(self.spectra(truth), self(truth)[..., 0])

    def matrix(self, library: Library) -> Float[np.ndarray, "outputs bands"]:
        """Regress the targets on the spectra themselves, as the objective is linear in those."""
        examples = self._examples(library.as_cube(), library)
        return np.transpose(fit_ridge(*examples, Features()).model.weights)

    def __call__(self, cube: Cube) -> Map:
        assert self.model is not None
        return self.model(self.spectra(cube))

    def _examples(self, seen: Cube, library: Library) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """List pixels, their targets and their samples, for the spectra that have an answer."""
        truth = np.ravel(self.truth(library))
        known = ~np.isnan(truth)
        require(
            len(set(library.samples[known])) >= _FEWEST_SAMPLES,
            f"it takes {_FEWEST_SAMPLES} training samples or more with an entry in that column",
        )
        pixels = np.asarray(seen.values)[known, :: max(seen.values.shape[1] // _PIXELS, 1)]
        rows = np.flatnonzero(known).repeat(pixels.shape[1])
        return np.concatenate(pixels), self._targets(truth[rows]), library.samples[rows]

    def _targets(self, truth: np.ndarray) -> np.ndarray:
        return truth[:, None]

    def _fit(self, spectra: np.ndarray, targets: np.ndarray, samples: np.ndarray) -> Ridge:
        return best_ridge(spectra, targets, samples)


@pytree
class Regression(Learned):
    """Ridge regression of a value."""

    @property
    def name(self) -> str:
        """What to call the task."""
        return f"predict:{self.column}"

    def truth(self, library: Library) -> Map:
        """Give each spectrum's value, as a map one pixel wide. NaN is none."""
        return library.values(self.column)[:, None, None]


@pytree
class Classifier(Learned):
    """Regularised linear discriminant analysis. Its map holds indices into `classes`.

    Attributes:
        classes: Their names.
    """

    measure = "Error rate"
    power = 1

    classes: tuple[str, ...] = static()

    @property
    def name(self) -> str:
        """What to call the task."""
        return f"classify:{self.column}"

    def __call__(self, cube: Cube) -> Map:
        return jnp.argmax(super().__call__(cube), axis=-1, keepdims=True).astype(jnp.float32)

    def residual(self, estimate: Map, truth: Map) -> Float[AnyArray, "height width _"]:
        """Give 1 where the class is wrong, and else 0."""
        return (estimate != truth).astype(jnp.float32)

    def truth(self, library: Library) -> Map:
        """Give each spectrum's class, as a map one pixel wide. NaN is none that was trained on."""
        places = {name: float(n) for n, name in enumerate(self.classes)}
        indices = [places.get(name, np.nan) for name in library.classes(self.column)]
        return np.array(indices)[:, None, None]

    def _targets(self, truth: np.ndarray) -> np.ndarray:
        """Scale class indicators so that their regression gives the discriminant directions."""
        indicators = truth[:, None] == np.arange(len(self.classes))
        return indicators / np.sqrt(indicators.mean(axis=0).clip(1e-9) * len(self.classes))

    def _fit(self, spectra: np.ndarray, targets: np.ndarray, samples: np.ndarray) -> Ridge:
        """Decide among Gaussians that share a covariance, in the space of the fitted indicators."""
        ridge = best_ridge(spectra, targets, samples)
        scores = ridge(np.float64(spectra))
        members = targets > 0
        sizes = members.sum(axis=0).clip(1e-9)
        centres = members.T @ scores / sizes[:, None]
        within = np.cov(scores - members @ centres, rowvar=False)
        floor = 1e-4 * scores.var(axis=0).mean() + 1e-12
        weights = np.linalg.solve(within + floor * np.eye(len(within)), centres.T)
        offset = np.log(sizes) - np.sum(centres.T * weights, axis=0) / 2
        return Ridge(ridge.features, ridge.weights @ weights, ridge.offset @ weights + offset)
