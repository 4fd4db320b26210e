"""What a network has learned of scenes, apart from any camera."""

import dataclasses

import numpy as np
from jaxtyping import Float

from jaxspec.arrays import AnyArray, brief
from jaxspec.priors.gaussian import GaussianPrior
from jaxspec.spectra import Grid


@dataclasses.dataclass(frozen=True)
class NetworkPrior:
    """The weights of `networks.unrolled.Unrolled`, with the Gaussian prior that it works behind.

    Attributes:
        gaussian: The prior of each camera's Wiener estimator.
        spectra: The network's coordinates, from `principal_spectra`.
        wavelengths: The band centres of both, in nm.
        weights: The network's weights, by their path in the module.
        calibration: The measured error over the stated one, on validation scenes.
        fitted_on: The digest of each scene that it was trained on, by name.
        validated_on: Those of the scenes that chose its epoch and its calibration.
    """

    gaussian: GaussianPrior
    spectra: Float[np.ndarray, "bands bands"]
    wavelengths: Grid
    weights: dict[str, AnyArray]
    calibration: float = 1.0
    fitted_on: dict[str, str] = dataclasses.field(default_factory=dict)
    validated_on: dict[str, str] = dataclasses.field(default_factory=dict)

    __repr__ = brief

    def behind(self, gaussian: GaussianPrior, grid: Grid) -> "NetworkPrior":
        """Put the same weights behind a prior on other bands.

        Its principal spectra take the place of those of equal rank, at the same typical brightness.
        """
        spectra = principal_spectra(gaussian)
        scale = np.linalg.norm(spectra[0]) / np.linalg.norm(self.spectra[0])
        return dataclasses.replace(
            self, gaussian=gaussian, spectra=scale * spectra, wavelengths=grid
        )


def principal_spectra(prior: GaussianPrior) -> Float[np.ndarray, "bands bands"]:
    """List the prior's eigenvectors from the strongest, each scaled by the 4th root of its power.

    That is halfway to whitening: weak spectra are large enough to learn, yet count for less.
    """
    powers, vectors = np.linalg.eigh(np.asarray(prior.signal.moment, float))
    vectors *= np.where(vectors.sum(axis=0) < 0, -1, 1)
    return (vectors * powers.clip(1e-8 * powers[-1]) ** 0.25).T[::-1].astype(np.float32)
