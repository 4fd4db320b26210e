"""How likely the cells' local means are, for a camera whose gains are not quite known.

Divide each cell's mean by the size that the prior expects of it, and all by their RMS. The result
is taken to be Gaussian with the covariance ``k S + (e^2 + floor) I``. S is the prior's covariance
as the camera sees it, k lets a colour be more or less vivid than usual, and the misfit e is the
error of each cell's gain. The floor is what noise and fine detail leave in a mean.
"""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

MISFITS = np.r_[0, 0.002 * 1.5 ** np.arange(16)]
"""The values of e that are weighed."""

_USUAL_MISFIT = 0.03  # The mean of its exponential prior.

VIVID, MUTED = (0.4, 1, 2.5, 6, 15), (0.4, 1, 2.5)
"""Values of k: those that allow for the purest colours, and those for mixtures of them."""


class CellModel(NamedTuple):
    """A prior's covariance as some cells see it, diagonalised. `cell_model` makes one.

    Attributes:
        sizes: The RMS that is expected of each cell.
        modes: The eigenvectors of S, as columns.
        powers: Its eigenvalues.
        spectra: Each mode's covariance with the spectrum.
    """

    sizes: Float[np.ndarray, " cells"]
    modes: Float[np.ndarray, "cells cells"]
    powers: Float[np.ndarray, " cells"]
    spectra: Float[np.ndarray, "cells bands"]


class Explanation:
    """What a model makes of the means at some places, from each pair of k and e.

    Args:
        model: Of the cells.
        means: (places, cells). No place may be black.
        floor: The relative variance that noise and fine detail leave in them.
        vividness: The values of k.

    Attributes:
        evidence: Each place's log-likelihood at its best pair, up to a constant.
    """

    def __init__(
        self,
        model: CellModel,
        means: Float[np.ndarray, "places cells"],
        floor: float,
        vividness: tuple[float, ...] = VIVID,
    ) -> None:
        scaled = means / model.sizes
        self._model, self._levels = model, np.sqrt(np.mean(scaled**2, axis=1, keepdims=True))
        self._modes = scaled @ model.modes / self._levels
        self._k, self._e = (each.reshape(-1, 1) for each in np.meshgrid(vividness, MISFITS))
        self._variances = self._k * model.powers + floor + self._e**2
        costs = np.log(self._variances).sum(axis=1) / 2 + self._e[:, 0] / _USUAL_MISFIT
        costs += np.log(self._k[:, 0]).clip(0)  # Vivid colours are rare.
        jacobian = np.log(model.sizes).sum() + len(model.sizes) * np.log(self._levels)
        self._logs = -(self._modes**2 @ (0.5 / self._variances).T + costs + jacobian)
        self.evidence = self._logs.max(axis=1)

    @property
    def evidence_if_exact(self) -> Float[np.ndarray, " places"]:
        """The same, if the gains are exact."""
        return self._logs[:, self._e[:, 0] == 0].max(axis=1)

    @property
    def misfit(self) -> float:
        """The expected e, at the median place."""
        return float(np.median(self._weights @ self._e))

    @property
    def spectra(self) -> Float[np.ndarray, "places bands"]:
        """The expected spectrum."""
        shrunk = self._modes * (self._weights @ (self._k / self._variances))
        return self._levels * shrunk @ self._model.spectra

    def error(self, bands: slice) -> Float[np.ndarray, " places"]:
        """Give the RMS error that the misfit adds to these bands of the spectrum."""
        lost = self._k**2 * (1 / (self._variances - self._e**2) - 1 / self._variances)
        variances = lost @ np.mean(self._model.spectra[:, bands] ** 2, axis=1)
        return self._levels[:, 0] * np.sqrt(self._weights @ variances)

    @functools.cached_property
    def _weights(self) -> Float[np.ndarray, "places pairs"]:
        weights = np.exp((self._logs - self.evidence[:, None]).clip(-50))
        return weights / weights.sum(axis=1, keepdims=True)


def cell_model(
    responses: Float[np.ndarray, "cells bands"],
    moment: Float[np.ndarray, "bands bands"],
    doubt: Float[np.ndarray, "cells cells"] | float = 0.0,
) -> CellModel:
    """Model the means of cells with these responses, for spectra with this second moment.

    `doubt` is as in a `Camera`.
    """
    sizes = np.sqrt(np.sum(responses @ moment * responses, axis=1))
    sizes = sizes.clip(sizes.max() / 5)  # A dim cell reads mostly noise and stray light.
    scaled = responses / sizes[:, None]
    doubted = doubt * np.mean(sizes**2) / np.outer(sizes, sizes)
    powers, modes = np.linalg.eigh(scaled @ moment @ scaled.T + doubted)
    return CellModel(sizes, modes, powers.clip(0), modes.T @ scaled @ moment)
