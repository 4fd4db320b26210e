"""Wu et al.'s model of scenes: each patch is a sum of a few atoms."""

import numpy as np
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, pytree


@pytree
class DictionaryPrior:
    """Wu et al.'s model of scenes: a patch is ``s = D a`` for a sparse a, their Eq. 3.

    `sparse.ksvd` learns the atoms, and `frequent_supports` makes this prior of them.

    Attributes:
        mean: The mean spectrum, which sets the shot noise.
        atoms: The dictionary D, (rows, cols, bands, atoms).
        supports: The most frequent sets of atoms in the training patches, one a row.
        probabilities: Their frequencies, scaled to sum to 1.
        correlations: The mean outer product of the coefficients on each.
    """

    mean: Float[AnyArray, " bands"]
    atoms: Float[AnyArray, "rows cols bands atoms"]
    supports: Int[AnyArray, "supports sparsity"]
    probabilities: Float[AnyArray, " supports"]
    correlations: Float[AnyArray, "supports sparsity sparsity"]


def frequent_supports(
    atoms: Float[AnyArray, "rows cols bands atoms"],
    indices: Int[AnyArray, "n sparsity"],
    coefficients: Float[AnyArray, "n sparsity"],
    count: int = 10,
) -> DictionaryPrior:
    """Make a dictionary's prior from the most frequent supports of the training patches' codes.

    They and their frequencies stand for the distribution of supports in Eq. 9 of Wu et al. (2019).
    Nearly every support occurs once, so ties go to those made of the most used atoms. Black patches
    have no support and are not counted.

    Args:
        atoms: The dictionary, with each atom in the shape of a patch.
        indices: The atoms that each patch uses, from `sparse.omp`.
        coefficients: Their weights, from the same call.
        count: How many supports to keep.

    Returns:
        The prior that `design.support_prior` and `reconstruct.build_sparse` take.

    Example:
        >>> cube = js.load_scenes("synthetic").test[0].load()
        >>> patches = priors.spread_patches(cube.values, (4, 4), 200).reshape(200, -1)
        >>> atoms = sparse.ksvd(jax.random.key(0), patches, atoms=16, sparsity=2, iterations=2)
        >>> codes = sparse.omp(atoms, patches, 2)
        >>> priors.frequent_supports(atoms.reshape(4, 4, 31, 16), *codes, count=5).supports.shape
        (5, 2)
    """
    lit = np.any(np.asarray(coefficients) != 0, axis=1)
    order = np.argsort(np.asarray(indices)[lit], axis=1)
    sets, codes = (
        np.take_along_axis(np.asarray(part)[lit], order, axis=1) for part in (indices, coefficients)
    )
    supports, member_of, frequency = np.unique(
        sets, axis=0, return_inverse=True, return_counts=True
    )
    popularity = np.bincount(sets.ravel())[supports].sum(axis=1)
    top = np.lexsort((-popularity, -frequency))[:count]
    correlations = [codes[member_of == s].T @ codes[member_of == s] / frequency[s] for s in top]
    usage = np.bincount(sets.ravel(), codes.ravel(), minlength=atoms.shape[-1]) / len(lit)
    return DictionaryPrior(
        mean=np.asarray(atoms).mean(axis=(0, 1)) @ usage,
        atoms=atoms,
        supports=supports[top],
        probabilities=frequency[top] / frequency[top].sum(),
        correlations=np.array(correlations),
    )
