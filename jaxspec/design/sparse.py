"""The filter paper's objective, Eq. 9: the error of least squares on a known support.

With D the atoms of a support, A = P D what the camera sees of them, R the correlation of their
coefficients and Z = I - pinv(A) A, it is the mean over supports of

    Tr(s^2 D pinv(A) pinv(A)' D' + D Z R Z' D').

The second term is zero unless the camera is blind to part of the support. D is orthonormalised
first, which changes nothing at full rank. Readings of unequal noise are weighted by it.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, einsum, matmul, pytree, static
from jaxspec.design.elimination import trace_of_solve
from jaxspec.design.space import require_tile
from jaxspec.errors import require
from jaxspec.priors import DictionaryPrior

_RANK_TOLERANCE = 1e-5  # Of the largest singular value: float32 cannot resolve much less.
_TINY = 1e-32  # Stands in for a variance of zero, which readings cannot be weighted by.


@pytree
class SupportPrior:
    """A dictionary's frequent supports, orthonormalised and split by the cells of a tile."""

    bases: Float[AnyArray, "supports cells pixels bands sparsity"]
    correlations: Float[AnyArray, "supports sparsity sparsity"]
    weights: Float[AnyArray, " supports"]
    """What a support's squared error adds to the mean squared error."""
    tile: tuple[int, int] = static()

    def mse(self, responses: AnyArray, variance: ArrayLike) -> Array:
        return sparse_mse(self, responses, variance)

    def symmetries(self) -> np.ndarray:
        """None but the identity: a dictionary's atoms are neither stationary nor isotropic."""
        return np.arange(self.tile[0] * self.tile[1])[None]

    def tabulate(self, responses: Float[np.ndarray, "filters bands"]) -> "SparseTables":
        """Precompute the Gram matrix of every filter of a catalogue on every cell."""
        sensed = np.einsum("scpbk,fb->cfspk", np.asarray(self.bases), responses, optimize=True)
        rows, cols = np.tril_indices(sensed.shape[-1])
        return SparseTables((sensed.mT @ sensed)[..., rows, cols].mT, self, responses)


def support_prior(
    prior: DictionaryPrior, tile: tuple[int, int] | None, importance: ArrayLike = 1.0
) -> SupportPrior:
    """Factorise a prior once, in float64 on the host. The arguments are `periodic_prior`'s."""
    rows, cols = tile or (1, 1)
    height, width, bands, atoms = prior.atoms.shape
    require(
        height % rows == width % cols == 0,
        f"a {rows}x{cols} tile does not divide the dictionary's {height}x{width} patches",
    )
    columns = np.reshape(prior.atoms, (-1, atoms)).T[prior.supports].astype(float).mT
    scale = np.resize(np.sqrt(np.maximum(importance, 1e-6)), (height * width * bands, 1))
    bases, triangles = np.linalg.qr(scale * columns)
    bases /= scale
    by_cell = bases.reshape(len(bases), height // rows, rows, width // cols, cols, bands, -1)
    by_cell = by_cell.transpose(0, 2, 4, 1, 3, 5, 6)
    return SupportPrior(
        bases=by_cell.reshape(len(bases), rows * cols, -1, bands, bases.shape[-1]),
        correlations=triangles @ np.asarray(prior.correlations) @ triangles.mT,
        weights=np.asarray(prior.probabilities) / (height * width * bands),
        tile=(rows, cols),
    )


def sparse_mse(
    prior: SupportPrior, responses: Float[AnyArray, "*cells bands"], noise_variance: ArrayLike
) -> Float[Array, ""]:
    """Eq. 9, for each value of the cube. The arguments are those of `posterior_mse`."""
    supports, cells, _, bands, sparsity = prior.bases.shape
    require_tile(responses, prior.tile)
    variance = jnp.broadcast_to(jnp.maximum(noise_variance, _TINY), responses.shape[:-1])
    scale = variance.max()
    weighted = (responses * jnp.sqrt(scale / variance)[..., None]).reshape(cells, -1, bands)
    sensed = einsum("scpbk,crb->scprk", prior.bases, weighted).reshape(supports, -1, sparsity)
    inverse = jnp.linalg.pinv(sensed, rtol=_RANK_TOLERANCE)
    blind = jnp.eye(sparsity) - matmul(inverse, sensed)
    # At full rank `blind` is rounding error alone, which would outweigh a small noise term.
    blind *= jnp.trace(blind, axis1=1, axis2=2)[:, None, None] > 0.5
    noise = scale * jnp.sum(inverse**2, axis=(1, 2))
    missed = jnp.sum(matmul(blind, prior.correlations) * blind, axis=(1, 2))
    return jnp.sum(prior.weights * (noise + missed))


@pytree
class SparseTables:
    """`sparse_mse` for the filters of one catalogue. It needs float64."""

    grams: Float[AnyArray, "cells filters entries supports"]
    """Lower triangles."""
    prior: SupportPrior
    responses: Float[AnyArray, "filters bands"]

    def mse(
        self, cells: Int[Array, "cells designs"], variance: Float[Array, "cells designs"]
    ) -> Float[Array, " designs"]:
        places = len(self.grams)
        blocks = [
            self.grams[cell % places, filters] / variance[cell, :, None, None]
            for cell, filters in enumerate(cells)
        ]
        gram = functools.reduce(jnp.add, blocks)
        diagonal = np.equal(*np.tril_indices(self.prior.bases.shape[-1]))
        noise = trace_of_solve(gram.swapaxes(0, 1), diagonal.astype(float)[:, None, None])

        # This bounds the condition number. Past the tolerance, Eq. 9's second term may count.
        condition = noise * gram[:, diagonal].sum(axis=1)
        full_rank = jnp.all((condition > 0) & (condition < _RANK_TOLERANCE**-2))

        def in_full() -> Array:
            shape = (-1, *self.prior.tile) if places > 1 else cells.T.shape
            responses, variances = self.responses[cells.T.reshape(shape)], variance.T.reshape(shape)
            return jax.vmap(sparse_mse, (None, 0, 0))(self.prior, responses, variances)

        return jax.lax.cond(full_rank, lambda: matmul(noise, self.prior.weights), in_full)

    def design_bytes(self, cells: int) -> int:
        """For the rare chunk that needs the pseudo-inverse."""
        supports, _, pixels, _, sparsity = self.prior.bases.shape
        return 8 * 4 * supports * sparsity * (cells * pixels + sparsity)
