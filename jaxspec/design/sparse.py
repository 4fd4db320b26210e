"""Wu et al.'s objective, Eq. 9: the error of least squares on a known support.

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

from jaxspec.arrays import AnyArray, einsum, in_float64, matmul, product, pytree, static
from jaxspec.basis import RANK_TOLERANCE
from jaxspec.design.elimination import trace_of_solve
from jaxspec.design.objective import PlainModel, TileModel
from jaxspec.design.space import error_weights, require_tile
from jaxspec.errors import require
from jaxspec.imaging.spread import SHARP, Spread
from jaxspec.priors import DictionaryPrior
from jaxspec.priors.source import PriorSource

_TINY = 1e-32  # Stands in for a variance of zero, which readings cannot be weighted by.


@pytree
class SupportPrior(TileModel):
    """A dictionary's frequent supports, split by the cells of a tile. `support_prior` makes one.

    Attributes:
        bases: The light of each orthonormalised atom that each reading draws from each tap of
            crosstalk, before the filter there.
        tap_cells: The cell whose filter that light passes.
        correlations: The mean outer product of the coefficients on each support.
        weights: What a support's squared error adds to the mean squared error.
        tile: The tile's rows and columns.
    """

    bases: Float[AnyArray, "taps supports cells pixels bands sparsity"]
    tap_cells: Int[AnyArray, "taps cells"]
    correlations: Float[AnyArray, "supports sparsity sparsity"]
    weights: Float[AnyArray, " supports"]
    tile: tuple[int, int] = static()

    def mse(self, responses: AnyArray, variance: ArrayLike) -> Array:
        """Compute `sparse_mse`."""
        return sparse_mse(self, responses, variance)

    def tabulate(self, responses: Float[np.ndarray, "filters bands"]) -> "SparseTables":
        """Precompute what every filter of a catalogue reads on every cell."""
        sensed = np.einsum("tscpbk,fb->tcfspk", np.asarray(self.bases), responses, optimize=True)
        # Without crosstalk no reading has two filters, so each one's Gram matrix is enough.
        return SparseTables(_gram(sensed[0]) if len(sensed) == 1 else sensed, self, responses)


def _gram(sensed: AnyArray) -> AnyArray:
    """Take (..., supports, readings, sparsity) to lower triangles: (..., entries, supports)."""
    return product(sensed.mT, sensed)[..., *np.tril_indices(sensed.shape[-1])].mT


def sparse_error(
    priors: PriorSource, tile: tuple[int, int] | None, importance: ArrayLike, spread: Spread
) -> SupportPrior:
    """Build the objective that is named "sparse"."""
    return support_prior(priors.dictionary(tile), tile, importance, spread)


def support_prior(
    prior: DictionaryPrior,
    tile: tuple[int, int] | None,
    importance: ArrayLike = 1.0,
    spread: Spread = SHARP,
) -> SupportPrior:
    """Factorise a dictionary's supports once for Eq. 9, as ``D = Q R``, in float64 on the host.

    Args:
        prior: A dictionary whose patches the tile divides.
        tile: Its rows and columns, or None for a camera with every channel at every pixel.
        importance: The weight of each band's squared error, or a task matrix (outputs, bands).
        spread: The camera's lens and crosstalk.

    Returns:
        The model that `sparse_mse` and `make_objective` take.

    Example:
        >>> atoms = np.ones((2, 2, 1, 1)) / 2  # One even atom, of one band.
        >>> prior = priors.frequent_supports(atoms, np.array([[0]]), np.array([[1.0]]))
        >>> design.support_prior(prior, (2, 2)).cells
        4
    """
    rows, cols = tile or (1, 1)
    height, width, bands, _ = prior.atoms.shape
    require(
        height % rows == width % cols == 0,
        f"a {rows}x{cols} tile does not divide the dictionary's {height}x{width} patches",
    )
    spread = in_float64(spread.on(tile is not None))
    scale = error_weights(importance, bands, 1e-6)
    patches = np.moveaxis(np.asarray(prior.atoms, float)[..., prior.supports], 3, 0)
    bases, triangles = np.linalg.qr((scale @ patches).reshape(len(patches), -1, patches.shape[-1]))
    images = np.moveaxis(np.linalg.inv(scale) @ bases.reshape(patches.shape), 0, 2)
    by_tap = np.array(spread.shares(spread.at_photosites(images)))
    by_cell = by_tap.reshape(len(by_tap), height // rows, rows, -1, cols, *images.shape[2:])
    by_cell = by_cell.transpose(0, 5, 2, 4, 1, 3, 6, 7)
    cells = np.arange(rows * cols).reshape(rows, cols)
    return SupportPrior(
        bases=by_cell.reshape(*by_cell.shape[:2], cells.size, -1, *images.shape[3:]),
        tap_cells=np.array([np.roll(cells, (-y, -x), (0, 1)).ravel() for _, y, x in spread.taps]),
        correlations=triangles @ np.asarray(prior.correlations) @ triangles.mT,
        weights=np.asarray(prior.probabilities) / (height * width * bands),
        tile=(rows, cols),
    )


def sparse_mse(
    prior: SupportPrior, responses: Float[AnyArray, "*cells bands"], noise_variance: ArrayLike
) -> Float[Array, ""]:
    """Compute Eq. 9 of Wu et al. (2019), the error of least squares on a known support.

    It is the mean over supports of ``Tr(s^2 D pinv(A) pinv(A)' D' + D Z R Z' D')``, for their atoms
    D, what the camera reads of them ``A = P D``, their correlation R and ``Z = I - pinv(A) A``.

    Args:
        prior: From `support_prior`. It gives D and R, and the lens and crosstalk in P.
        responses: (rows, cols, bands) for a tile, (shots, rows, cols, bands) for a rig, or
            (channels, bands) for a wheel, exposure included.
        noise_variance: s^2, in units of full scale squared: one number, or one for each cell.

    Returns:
        The mean squared error of each value of the cube.

    Example:
        >>> atoms = np.ones((2, 2, 1, 1)) / 2  # One even atom, of one band.
        >>> prior = priors.frequent_supports(atoms, np.array([[0]]), np.array([[1.0]]))
        >>> model = design.support_prior(prior, (2, 2))
        >>> print(f"{design.sparse_mse(model, np.ones((2, 2, 1)), 1.0):.2f}")  # Four readings.
        0.25
    """
    _, supports, cells, _, bands, sparsity = prior.bases.shape
    require_tile(responses, prior.tile)
    variance = jnp.broadcast_to(jnp.maximum(noise_variance, _TINY), responses.shape[:-1])
    scale = variance.max()
    tapped = jnp.reshape(responses, (cells, -1, bands))[prior.tap_cells]
    weighted = tapped * jnp.sqrt(scale / variance).reshape(cells, -1, 1)
    sensed = einsum("tscpbk,tcrb->scprk", prior.bases, weighted).reshape(supports, -1, sparsity)
    inverse = jnp.linalg.pinv(sensed, rtol=RANK_TOLERANCE)
    blind = jnp.eye(sparsity) - matmul(inverse, sensed)
    # At full rank `blind` is rounding error alone, which would outweigh a small noise term.
    blind *= jnp.trace(blind, axis1=1, axis2=2)[:, None, None] > 0.5
    noise = scale * jnp.sum(inverse**2, axis=(1, 2))
    missed = jnp.sum(matmul(blind, prior.correlations) * blind, axis=(1, 2))
    return jnp.sum(prior.weights * (noise + missed))


@pytree
class SparseTables:
    """`sparse_mse` for the filters of one catalogue. It needs float64."""

    entries: Float[AnyArray, "..."]
    """Lower triangles of Gram matrices, (cells, filters, entries, supports); or with crosstalk
    the readings themselves, (taps, cells, filters, supports, pixels, sparsity)."""
    prior: SupportPrior
    responses: Float[AnyArray, "filters bands"]

    def mse(
        self, cells: Int[Array, "cells designs"], variance: Float[Array, "cells designs"]
    ) -> Float[Array, " designs"]:
        """Score designs, given each cell's filter and its noise variance."""
        taps, places = self.prior.tap_cells.shape

        def gram_of(cell: int) -> AnyArray:
            if taps == 1:
                return self.entries[cell % places, cells[cell]]
            filters = cells[self.prior.tap_cells[:, cell]]
            return _gram(self.entries[np.arange(taps)[:, None], cell, filters].sum(axis=0))

        blocks = (gram_of(cell) / variance[cell, :, None, None] for cell in range(len(cells)))
        gram = jnp.asarray(functools.reduce(jnp.add, blocks))
        diagonal = np.equal(*np.tril_indices(self.prior.bases.shape[-1]))
        noise = trace_of_solve(gram.swapaxes(0, 1), diagonal.astype(float)[:, None, None])

        # This bounds the condition number. Past the tolerance, Eq. 9's second term may count.
        condition = noise * gram[:, diagonal].sum(axis=1)
        full_rank = jnp.all((condition > 0) & (condition < RANK_TOLERANCE**-2))

        def in_full() -> Array:
            plain = PlainModel(self.prior.mse, self.prior.tile if places > 1 else cells.shape[:1])
            return plain.tabulate(self.responses).mse(cells, variance)

        return jax.lax.cond(full_rank, lambda: matmul(noise, self.prior.weights), in_full)

    def design_bytes(self, cells: int) -> int:
        """Estimate each design's memory, in the rare chunk that needs the pseudo-inverse."""
        _, supports, _, pixels, _, sparsity = self.prior.bases.shape
        return 8 * 4 * supports * sparsity * (cells * pixels + sparsity)
