"""A mixture of zero-mean Gaussians over patches.

In each component the patch's cosine coefficients are independent, and those in one ring of
frequencies share a band-by-band covariance. That is a few small matrices where a dense covariance
would be 20 million numbers, so it can be learned from a few scenes and shipped in a package.
"""

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, chunks, einsum, map_chunks, matmul, pytree

PATCH = 12
"""The side of the patches that the model describes."""

_COSINES = scipy.fft.dct(np.eye(PATCH), axis=0, norm="ortho")
_BASIS = np.kron(_COSINES, _COSINES)
COSINE_IMAGES = _BASIS.T.reshape(PATCH, PATCH, -1)
"""The patch's basis, with an image for each coefficient along the last axis."""

_RADIUS = np.hypot(*np.indices((PATCH, PATCH))).ravel()
_RING = np.digitize(_RADIUS, [0.5, 1.2, 1.9, 2.5, 3.7, 5.1, 7.1, 10])
_SIZES = np.bincount(_RING)
_BATCH = 250  # Patches that are transformed at once.

# Chosen by cross-validation on the CAVE training scenes.
_COLOURS = 6  # Principal spectra that patches are told apart by.
_FLOOR = 0.03  # Detail below this part of the RMS value does not tell patches apart.
_SHRINKAGE = 0.1  # Towards the pooled covariance, so that no component rules a colour out.


@pytree
class MixturePrior:
    """A mixture of zero-mean Gaussians over 12 x 12 patches. `fit_mixture` makes one.

    Attributes:
        mean: The mean spectrum, which sets the shot noise.
        weights: Each component's probability.
        covariances: The covariance of one cosine coefficient in each ring of spatial frequencies,
            (components, rings, bands, bands).
    """

    mean: Float[AnyArray, " bands"]
    weights: Float[AnyArray, " components"]
    covariances: Float[AnyArray, "components rings bands bands"]

    def transform(self, matrix: Float[np.ndarray, "new bands"]) -> "MixturePrior":
        """Give the model of ``matrix @ spectrum``, as for another grid or brightness."""
        return MixturePrior(matrix @ self.mean, self.weights, matrix @ self.covariances @ matrix.T)


def ring_correlations(
    first: Float[np.ndarray, "p cosines"], second: Float[np.ndarray, "q cosines"]
) -> Float[np.ndarray, "rings p q"]:
    """Compute each ring's correlation between two lists of samples of `COSINE_IMAGES`.

    In a component, their covariance is the sum over rings of this times the ring's matrix.
    """
    return np.stack(
        [first[:, ring == _RING] @ second[:, ring == _RING].T for ring in np.unique(_RING)]
    )


@jax.jit(static_argnames=("components", "iterations"))
def fit_mixture(
    key: Array,
    patches: Float[AnyArray, "n 12 12 bands"],
    components: int = 32,
    iterations: int = 20,
) -> MixturePrior:
    """Fit ``p(patch) = sum_k w_k N(patch; 0, C_k)`` by expectation-maximisation.

    The patches are clustered by their principal spectra, and then every band is updated once.

    Args:
        key: The random key that picks each component's first patch.
        patches: Squares of 12 pixels, with 1.0 as full scale.
        components: How many Gaussians.
        iterations: How many rounds.

    Returns:
        The prior that `reconstruct.build_mixture` takes.

    Example:
        >>> colours = np.repeat(np.eye(2), [75, 25], axis=0)[:, None, None]
        >>> patches = colours * np.random.default_rng(0).normal(size=(100, 12, 12, 1))
        >>> prior = priors.fit_mixture(jax.random.key(1), patches, components=2)
        >>> print(np.asarray(jnp.sort(prior.weights)).round(2))
        [0.25 0.75]
    """
    count, *_, bands = patches.shape
    flat = patches.reshape(count, -1, bands)
    spectra = patches.mean(axis=(1, 2))
    colours = jnp.linalg.eigh(matmul(spectra.T, spectra))[1][:, -_COLOURS:]

    scatter = map_chunks(lambda batch: _scatter(matmul(batch, colours)), flat, _BATCH)
    floor = _FLOOR**2 * jnp.mean(spectra**2) + 1e-20
    shares = _cluster(key, scatter, floor, components, iterations)

    def accumulate(total: Array, batch: tuple) -> tuple:
        shares, patches = batch
        return total + einsum("nk,njab->kjab", shares, _scatter(patches)), None

    padded = jnp.pad(shares, ((0, -count % _BATCH), (0, 0)))  # The filler has no share.
    start = jnp.zeros((components, len(_SIZES), bands, bands))
    totals, _ = jax.lax.scan(accumulate, start, (chunks(padded, _BATCH), chunks(flat, _BATCH)))
    weights, covariances = _maximise(totals, shares)

    pooled = totals.sum(axis=0) / count
    matched = pooled * _trace(covariances) / (_trace(pooled) + 1e-30)
    covariances = (1 - _SHRINKAGE) * covariances + _SHRINKAGE * matched
    return MixturePrior(spectra.mean(axis=0), weights, covariances)


def _trace(matrices: AnyArray) -> Array:
    return jnp.trace(matrices, axis1=-2, axis2=-1)[..., None, None]


def _scatter(patches: Array) -> Array:
    """Compute the sufficient statistic: each ring's mean outer product of cosine coefficients."""
    rings = (einsum("fp,npb->nfb", _BASIS[ring == _RING], patches) for ring in range(len(_SIZES)))
    return jnp.stack([einsum("nfa,nfb->nab", c, c) / c.shape[1] for c in rings], axis=1)


def _maximise(totals: Array, shares: Array) -> tuple[Array, Array]:
    """Update the weights and covariances.

    Each component also gets one average patch, so none is empty.
    """
    members = shares.sum(axis=0) + 1
    covariances = (totals + totals.sum(axis=0) / len(shares)) / members[:, None, None, None]
    return members / members.sum(), covariances


def _cluster(key: Array, scatter: Array, floor: Array, components: int, iterations: int) -> Array:
    """Find each patch's share in each component, by expectation-maximisation."""
    identity = jnp.eye(scatter.shape[-1])

    def iterate(_: Array, shares: Array) -> Array:
        weights, covariances = _maximise(einsum("nk,njab->kjab", shares, scatter), shares)
        # The relative term keeps the matrices invertible in float32.
        covariances += (floor + 1e-5 * _trace(covariances)) * identity
        precisions = jnp.linalg.inv(covariances) * _SIZES[:, None, None]
        volumes = jnp.sum(jnp.linalg.slogdet(covariances)[1] * _SIZES, axis=1)
        distances = einsum("njab,kjab->nk", scatter, precisions)
        return jax.nn.softmax(jnp.log(weights) - (distances + volumes) / 2)

    seeds = jax.random.randint(key, (components,), 0, len(scatter))
    start = jnp.zeros((len(scatter), components)).at[seeds, jnp.arange(components)].set(10)
    return jax.lax.fori_loop(0, iterations, iterate, start)
