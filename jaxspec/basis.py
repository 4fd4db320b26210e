"""The algebra of Xu et al. (2023): a spectral basis, the camera's response, and coefficients."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, Numbers, matmul, namespace
from jaxspec.errors import require

__all__ = ["Pairs", "compress", "estimate_response", "recover_coefficients", "regress", "svd_basis"]

RANK_TOLERANCE = 1e-5  # Of the largest singular value: float32 cannot resolve much less.


class Pairs(NamedTuple):
    """Spectra, and what a camera reads for each: S and Y in Eq. 6 of Xu et al. (2023).

    Attributes:
        spectra: One a row, (n, bands).
        readings: The camera's linear readings of each, (n, channels).
    """

    spectra: Float[AnyArray, "n bands"]
    readings: Float[AnyArray, "n channels"]


def compress(*parts: Pairs) -> Pairs:
    """Reduce pairs to a few rows with the same singular vectors and least-squares fits.

    The rows are the triangle R of ``[spectra, readings] = Q R``. Unlike Eq. 11's normal equations,
    that does not square the condition number. Fold scenes in one at a time to fit a data set of any
    size in one pass. NumPy arrays are compressed on the host, in float64.

    Args:
        *parts: Pairs with the same bands and channels, which may be compressed already.

    Returns:
        At most ``bands + channels`` rows that stand for all of them.

    Example:
        >>> spectra = np.random.default_rng(0).random((1000, 31))
        >>> basis.compress(basis.Pairs(spectra, spectra[:, ::15])).spectra.shape
        (34, 31)
    """
    xp = namespace(parts)
    rows = xp.concatenate([xp.concatenate(part, axis=1) for part in parts], dtype=float)
    spectra, readings = xp.split(xp.linalg.qr(rows, mode="r"), [parts[0].spectra.shape[1]], 1)
    return Pairs(spectra, readings)


def svd_basis(spectra: Float[AnyArray, "n bands"], size: int) -> Float[Array, "bands size"]:
    """Find the basis U of ``s = U c``, which is Eq. 3 of Xu et al. (2023).

    Args:
        spectra: One a row, or their `compress`.
        size: How many vectors.

    Returns:
        The leading singular vectors as columns, each with its largest entry positive.

    Example:
        >>> spectra = np.outer([1.0, 2.0, 3.0], [0.6, 0.8])
        >>> print(np.ravel(basis.svd_basis(spectra, 1)).round(2))
        [0.6 0.8]
    """
    require(1 <= size <= min(spectra.shape), f"a basis has 1 to {min(spectra.shape)} vectors here")
    vectors = jnp.linalg.svd(spectra, full_matrices=False)[2][:size].T
    return vectors * jnp.sign(vectors[jnp.abs(vectors).argmax(axis=0), jnp.arange(size)])


def estimate_response(pairs: Pairs) -> tuple[Float[Array, "channels bands"], Int[Array, ""]]:
    """Estimate a camera's response by ``W = (S S')^-1 S Y'``, Eq. 11 of Xu et al. (2023).

    Args:
        pairs: The spectra S and the readings Y, or their `compress`.

    Returns:
        The responses W', (channels, bands), and the rank of the spectra. If the rank is less than
        the band count, the pairs do not determine the responses, and these are the smallest ones
        that fit.

    Example:
        >>> spectra = np.random.default_rng(0).random((50, 3))
        >>> readings = spectra @ np.array([[0.2], [0.5], [0.3]])
        >>> responses, rank = basis.estimate_response(basis.Pairs(spectra, readings))
        >>> print(np.asarray(responses).round(2), rank)
        [[0.2 0.5 0.3]] 3
    """
    solution, _, rank, _ = jnp.linalg.lstsq(pairs.spectra, pairs.readings, rcond=RANK_TOLERANCE)
    return solution.T, rank


def regress(pairs: Pairs) -> Float[Array, "channels bands"]:
    """Fit the matrix M that minimises ``|readings @ M - spectra|``.

    Args:
        pairs: Spectra and their readings, or their `compress`.

    Returns:
        M, (channels, bands), which `reconstruct.Linear` applies to an image.

    Example:
        >>> readings = np.array([[1.0], [2.0]])
        >>> print(np.asarray(basis.regress(basis.Pairs(readings * [0.2, 0.4], readings))).round(2))
        [[0.2 0.4]]
    """
    return jnp.linalg.lstsq(pairs.readings, pairs.spectra, rcond=RANK_TOLERANCE)[0]


def recover_coefficients(
    responses: Float[AnyArray, "channels bands"],
    basis: Float[AnyArray, "bands size"],
    readings: Float[AnyArray, "*pixels channels"],
) -> Float[Array, "*pixels size"]:
    """Recover basis coefficients by ``c = pinv(W' U) y``, Eq. 5 of Xu et al. (2023).

    Args:
        responses: The camera's, W'.
        basis: U, from `svd_basis`.
        readings: Linear readings y, with the channels last.

    Returns:
        The coefficients of each pixel. The spectra of Eq. 3 are ``c @ basis.T``.

    Example:
        >>> responses, flat = np.array([[0.5, 0.5, 0.0]]), np.ones((3, 1))
        >>> print(np.asarray(basis.recover_coefficients(responses, flat, np.array([0.3]))).round(2))
        [0.3]
    """
    return matmul(readings, jnp.linalg.pinv(matmul(responses, basis), rtol=RANK_TOLERANCE).T)


def wiener_matrix(
    moment: Float[np.ndarray, "*#batch bands bands"],
    responses: Float[np.ndarray, "*#batch channels bands"],
    variance: Numbers,
) -> Float[np.ndarray, "*batch channels bands"]:
    """Solve for ``M = (R C R' + N)^-1 R C``, the best linear estimator of one pixel's spectrum.

    It runs on the host. Leading axes hold a batch of moments or of cameras.

    Args:
        moment: C, the mean of ``outer(spectrum, spectrum)``.
        responses: R, what each channel reads of a unit in each band.
        variance: The diagonal of N: the noise's variance in every channel, or in each.

    Returns:
        M, for which the estimate is ``readings @ M``. Its covariance of errors is ``C - C R' M``.

    Example:
        >>> reconstruct.wiener_matrix(np.eye(2), np.eye(2), np.array([1.0, 3.0])).diagonal()
        array([0.5 , 0.25])
    """
    cross = responses @ moment
    return np.linalg.solve(cross @ responses.mT + variance * np.eye(cross.shape[-2]), cross)
