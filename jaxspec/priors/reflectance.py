"""A generative model of reflectances, and priors that take their spectra from a library."""

import dataclasses

import numpy as np
from jaxtyping import Float
from scipy.special import expit, logit

from jaxspec.arrays import in_float64
from jaxspec.imaging import Signal
from jaxspec.priors.gaussian import GaussianPrior
from jaxspec.spectra import Grid

_DARKEST, _LIGHTEST = 0.01, 0.98  # Beyond these, a logit would magnify noise.
_POOLED = 4  # Each cluster's covariance is blended with that of so many spectra from the others.
_MOST_CLUSTERS = 12  # That one library is divided into.
_RANK = 20  # Of each cluster's covariance.
_FEWEST = 8  # Spectra in a cluster, so that no mean stands for a single measurement.
_COLOUR_AXES = 5  # A scene's principal spectra that hold its colours. Later ones are mostly noise.


@dataclasses.dataclass(frozen=True)
class ReflectanceModel:
    """A mixture of low-rank Gaussians over the logit of reflectance, which keeps it within 0 to 1.

    Attributes:
        weights: Each cluster's share.
        means: Its mean logit.
        factors: Its principal directions, each scaled by its standard deviation.
        wavelengths: Band centres in nm.
    """

    weights: Float[np.ndarray, " clusters"]
    means: Float[np.ndarray, "clusters bands"]
    factors: Float[np.ndarray, "clusters rank bands"]
    wavelengths: Grid

    def sample(self, seed: int, count: int) -> Float[np.ndarray, "count bands"]:
        """Draw reflectances."""
        random = np.random.default_rng(seed)
        chosen = random.choice(len(self.weights), count, p=self.weights / self.weights.sum())
        normals = random.standard_normal((count, self.factors.shape[1]))
        return expit(self.means[chosen] + np.einsum("nr,nrb->nb", normals, self.factors[chosen]))


def fit_reflectances(libraries: list[np.ndarray], grid: Grid) -> ReflectanceModel:
    """Cluster each library by k-means, and fit a Gaussian to each cluster.

    Args:
        libraries: Reflectances, each (spectra, bands). A library counts by its variety, and not
            by its size.
        grid: Their band centres in nm.
    """
    from scipy.cluster.vq import kmeans, vq

    weights, means, factors = [], [], []
    for spectra in libraries:
        logits = logit(spectra.clip(_DARKEST, _LIGHTEST))
        for count in range(min(_MOST_CLUSTERS, len(logits) // _FEWEST), 0, -1):
            labels, _ = vq(logits, kmeans(logits, count, rng=0)[0])
            if np.bincount(labels).min() >= _FEWEST:
                break
        centres = np.array([logits[labels == n].mean(axis=0) for n in range(labels.max() + 1)])
        offsets, variety = logits - centres[labels], np.sqrt(spectra.std(axis=0).mean())
        for n, centre in enumerate(centres):
            shares = (labels == n) + _POOLED / len(logits)
            scaled = offsets * np.sqrt(shares / shares.sum())[:, None]
            _, sizes, directions = np.linalg.svd(scaled, full_matrices=False)
            weights.append(variety * np.mean(labels == n))
            means.append(centre)
            factors.append((sizes[:, None] * directions)[:_RANK])
    return ReflectanceModel(np.array(weights), np.float32(means), np.float32(factors), grid)


def with_spectra(spatial: GaussianPrior, spectra: Signal) -> GaussianPrior:
    """Give other spectra, on any grid, the spatial statistics of a prior.

    Each principal spectrum spreads its power over spatial frequencies as the prior's of the same
    rank does. So brightness keeps its fine detail, and colour stays smoother.

    Args:
        spatial: The prior whose spatial statistics are kept.
        spectra: The mean and the second moment of the new spectra.
    """
    spatial = in_float64(spatial)
    axes = np.linalg.eigh(spatial.signal.moment)[1][:, ::-1][:, :_COLOUR_AXES]
    shares = np.einsum("ak,jab,bk->jk", axes, spatial.rings, axes).clip(0)
    shares /= shares.sum(axis=0)
    powers, vectors = (part[..., ::-1] for part in np.linalg.eigh(spectra.moment))
    by_ring = shares[:, np.minimum(np.arange(len(powers)), axes.shape[1] - 1)] * powers.clip(0)
    rings = vectors * by_ring[:, None] @ vectors.T
    return GaussianPrior(np.asarray(spectra.mean, np.float32), rings.astype(np.float32))
