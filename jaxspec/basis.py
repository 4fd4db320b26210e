"""The algebra of Xu et al. (2023): a spectral basis, the camera's response, and coefficients."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, matmul, namespace
from jaxspec.errors import require

_RANK_TOLERANCE = 1e-5  # Of the largest singular value: float32 cannot resolve much less.


class Pairs(NamedTuple):
    """Spectra, and what a camera reads for each."""

    spectra: Float[AnyArray, "n bands"]
    readings: Float[AnyArray, "n channels"]


def compress(*parts: Pairs) -> Pairs:
    """Reduce pairs to a few rows with the same singular vectors and least-squares fits.

    Fold scenes in one at a time to fit a data set of any size in one pass. It is a QR
    factorisation, because forming Eq. 11's normal equations would square their condition number.
    NumPy arrays are compressed on the host, in float64.
    """
    xp = namespace(parts)
    rows = xp.concatenate([xp.concatenate(part, axis=1) for part in parts], dtype=float)
    spectra, readings = xp.split(xp.linalg.qr(rows, mode="r"), [parts[0].spectra.shape[1]], 1)
    return Pairs(spectra, readings)


def svd_basis(spectra: Float[AnyArray, "n bands"], size: int) -> Float[Array, "bands size"]:
    """Find U in Eq. 3: the leading singular vectors, each with its largest entry positive.

    Args:
        spectra: One a row, or their `compress`.
        size: How many vectors.
    """
    require(1 <= size <= min(spectra.shape), f"a basis has 1 to {min(spectra.shape)} vectors here")
    vectors = jnp.linalg.svd(spectra, full_matrices=False)[2][:size].T
    return vectors * jnp.sign(vectors[jnp.abs(vectors).argmax(axis=0), jnp.arange(size)])


def estimate_response(pairs: Pairs) -> tuple[Float[Array, "channels bands"], Int[Array, ""]]:
    """Estimate a camera's response by Eq. 11, and also return the rank of the spectra.

    It is the transpose of ``W = (S S')^-1 S Y'``. If the rank is less than the band count, the
    pairs do not determine the response, and the one returned is the smallest that fits them.
    """
    solution, _, rank, _ = jnp.linalg.lstsq(pairs.spectra, pairs.readings, rcond=_RANK_TOLERANCE)
    return solution.T, rank


def regress(pairs: Pairs) -> Float[Array, "channels bands"]:
    """Fit the least-squares matrix from readings to spectra."""
    return jnp.linalg.lstsq(pairs.readings, pairs.spectra, rcond=_RANK_TOLERANCE)[0]


def recover_coefficients(
    responses: Float[AnyArray, "channels bands"],
    basis: Float[AnyArray, "bands size"],
    readings: Float[AnyArray, "*pixels channels"],
) -> Float[Array, "*pixels size"]:
    """Recover basis coefficients by Eq. 5, ``c = pinv(W' U) y``.

    The spectra of Eq. 3 are then ``c @ basis.T``.
    """
    return matmul(readings, jnp.linalg.pinv(matmul(responses, basis), rtol=_RANK_TOLERANCE).T)
