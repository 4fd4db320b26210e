"""Ridge regression on spectra, with its settings chosen by cross-validation over samples."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, namespace, product, pytree

_PENALTIES = 10.0 ** np.arange(-7, 0, 0.5)  # Of the features' largest variance.
# With less, a camera's few readings become a wild polynomial, which errs on the purest spectra.
_LEAST_FOR_LOGARITHMS = 3e-5
_FOLDS = 5
_FLOOR = 0.02  # Added before a logarithm, which would magnify the noise in dark bands.
_WORTH_BRIGHTNESS = 0.03  # Of the variance. Shading misleads a model that reads brightness.


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Features:
    """What is done to a spectrum before a linear model reads it.

    Attributes:
        relative: Divide it by its mean, so that shading changes nothing.
        logarithm: Then take its logarithm, in which absorbers add.
    """

    relative: bool = False
    logarithm: bool = False

    def __call__(self, spectra: Float[AnyArray, "*n bands"]) -> Float[AnyArray, "*n bands"]:
        if self.relative:
            spectra = spectra / spectra.mean(axis=-1, keepdims=True).clip(1e-3)
        return namespace(spectra).log(spectra.clip(0) + _FLOOR) if self.logarithm else spectra


@pytree
class Ridge:
    """The affine map ``features(spectrum) @ weights + offset``."""

    features: Features
    weights: Float[AnyArray, "bands outputs"]
    offset: Float[AnyArray, " outputs"]

    def __call__(self, spectra: Float[AnyArray, "*n bands"]) -> Float[AnyArray, "*n outputs"]:
        return product(self.features(spectra), self.weights) + self.offset


class Fit(NamedTuple):
    """A model, and the share of the variance that it left unexplained in held-out samples."""

    model: Ridge
    unexplained: float


def fit_ridge(
    spectra: Float[np.ndarray, "n bands"],
    targets: Float[np.ndarray, "n outputs"],
    samples: Int[np.ndarray, " n"],
    features: Features,
) -> Fit:
    """Fit with the penalty that best predicts samples which are left out, a fifth at a time."""
    x = np.asarray(features(np.float64(spectra)))
    folds = np.unique(samples, return_inverse=True)[1] % _FOLDS
    penalties = _PENALTIES[features.logarithm * _LEAST_FOR_LOGARITHMS <= _PENALTIES]
    errors = np.zeros(len(penalties))
    for held in (folds == fold for fold in np.unique(folds)):
        weights, offsets = _solve(x[~held], targets[~held], penalties)
        errors += np.sum((x[held] @ weights + offsets[:, None] - targets[held]) ** 2, axis=(1, 2))
    [weights], [offset] = _solve(x, targets, penalties[[errors.argmin()]])
    total = np.sum((targets - targets.mean(axis=0)) ** 2)
    return Fit(Ridge(features, weights, offset), float(errors.min() / total))


def best_ridge(spectra: np.ndarray, targets: np.ndarray, samples: np.ndarray) -> Ridge:
    """Choose the features too. They ignore brightness, unless it explains clearly more."""
    kinds = (Features(relative, log) for relative in (True, False) for log in (True, False))
    fits = [fit_ridge(spectra, targets, samples, kind) for kind in kinds]
    return min(
        fits, key=lambda fit: fit.unexplained - _WORTH_BRIGHTNESS * fit.model.features.relative
    ).model


def _solve(x: np.ndarray, y: np.ndarray, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the weights and the offsets for each penalty."""
    centred = x - x.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    shrunk = axes / (variances.clip(0) + penalties[:, None, None] * variances[-1] + 1e-30)
    weights = shrunk @ (axes.T @ (centred.T @ y))
    return weights, y.mean(axis=0) - x.mean(axis=0) @ weights
