"""K-SVD dictionary learning (Aharon, Elad and Bruckstein, 2006): Eq. 4 of Wu et al. (2019)."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from jaxspec.arrays import einsum, matmul
from jaxspec.devices import chunk_size, device_memory
from jaxspec.errors import require
from jaxspec.sparse.pursuit import Dictionary, Signals, omp, synthesise

_USERS, _MOST_USERS = 32, 512  # Signals read at once for an atom: on a CPU, and on any device.


def ksvd(
    key: Array,
    signals: Signals,
    atoms: int,
    sparsity: int,
    iterations: int | Iterable[int],
    twin: float = 0.99,
) -> Float[Array, "m atoms"]:
    """Learn a dictionary by K-SVD: ``min |T - D A|^2`` for sparse codes A, Eq. 4 of Wu et al.

    Args:
        key: The random key that picks the first atoms.
        signals: The training signals T, one a row.
        atoms: How many atoms to learn.
        sparsity: How many of them make up a signal.
        iterations: A count, or a range that may be wrapped in a progress bar.
        twin: The cosine between two atoms past which the later one is replaced.

    Returns:
        The dictionary D, with an atom of unit norm in each column.

    Example:
        >>> signals = np.outer([1.0, 2.0, 3.0], [0.6, 0.8])
        >>> print(np.ravel(sparse.ksvd(jax.random.key(0), signals, 1, 1, iterations=2)).round(2))
        [0.6 0.8]
    """
    signals = jnp.asarray(signals)
    dictionary = initial_dictionary(key, signals, atoms)
    for _ in range(iterations) if isinstance(iterations, int) else iterations:
        dictionary = jax.block_until_ready(ksvd_step(dictionary, signals, sparsity, twin)[0])
    return dictionary


@jax.jit(static_argnames="atoms")
def initial_dictionary(key: Array, signals: Signals, atoms: int) -> Float[Array, "m atoms"]:
    """Take random signals as the first atoms, ``t / |t|``, with noise standing in for black ones.

    Args:
        key: The random key of the choice.
        signals: The training signals, one a row.
        atoms: How many to take.

    Returns:
        A dictionary with an atom of unit norm in each column.

    Example:
        >>> print(sparse.initial_dictionary(jax.random.key(0), np.array([[3.0, 4.0]]), 1).ravel())
        [0.6 0.8]
    """
    require(atoms <= len(signals), f"{atoms} atoms need at least as many training signals")
    pick_key, noise_key = jax.random.split(key)
    picked = jax.random.choice(pick_key, signals, (atoms,), replace=False)
    return _unit(picked, _unit(jax.random.normal(noise_key, picked.shape), picked)).T


@jax.jit(static_argnames=("sparsity", "order_recursive"))
def ksvd_step(
    dictionary: Dictionary,
    signals: Signals,
    sparsity: int,
    twin: ArrayLike = 0.99,
    order_recursive: bool = False,
) -> tuple[Float[Array, "m atoms"], Float[Array, ""]]:
    """Take one step of K-SVD: code the signals, refit each atom in turn and replace the dead ones.

    An atom d with coefficients a becomes ``E a / |E a|``, where E is what its users lack without
    it. An atom is dead if nothing uses it, or if it is the twin of an earlier one.

    Args:
        dictionary: An atom of unit norm in each column.
        signals: The training signals, one a row.
        sparsity: How many atoms make up a signal.
        twin: The cosine between two atoms past which the later one is replaced.
        order_recursive: The rule by which `omp` picks atoms.

    Returns:
        The new dictionary, and the RMS error that is left after the refit.

    Example:
        >>> signals = np.outer([1.0, 2.0, 3.0], [0.6, 0.8])
        >>> dictionary, error = sparse.ksvd_step(np.array([[1.0], [0.0]]), signals, 1)
        >>> print(np.ravel(dictionary).round(2), error.round(2))
        [0.6 0.8] 0.0
    """
    dictionary, signals = jnp.asarray(dictionary), jnp.asarray(signals)
    indices, coefficients = omp(dictionary, signals, sparsity, order_recursive)
    residuals = signals - synthesise(dictionary, indices, coefficients)
    atoms, residuals = _refit_atoms(dictionary.T, residuals, indices, coefficients)
    energy = jnp.zeros(len(atoms)).at[indices].add(coefficients**2)
    coherence = jnp.abs(jnp.tril(matmul(atoms, atoms.T), -1)).max(axis=1)
    dead = (energy == 0) | (coherence > twin)
    # Without the barrier XLA would store the squares, to share them between two sums.
    errors = jax.lax.optimization_barrier(einsum("nm,nm->n", residuals, residuals))
    worst_fitted = residuals[jnp.argsort(-errors)[jnp.cumsum(dead) - 1]]
    atoms = jnp.where(dead[:, None], _unit(worst_fitted, atoms), atoms)
    return atoms.T, jnp.sqrt(errors.sum() / residuals.size)


def _unit(vectors: Array, fallback: Array) -> Array:
    norms = jnp.linalg.norm(vectors, axis=-1, keepdims=True)
    return jnp.where(norms > 0, vectors / jnp.where(norms > 0, norms, 1), fallback)


def _refit_atoms(
    atoms: Array, residuals: Array, indices: Array, coefficients: Array
) -> tuple[Array, Array]:
    """Give each atom the best rank-one fit to what its users lack without it.

    One power iteration from the current coefficients stands in for the SVD, as in Rubinstein's
    approximate K-SVD. Uses are sorted by atom and read in groups, so a sweep touches each just
    twice, whether an atom has ten users or every signal.
    """
    # A zero coefficient is no use of its atom, so it sorts past the last one.
    uses = jnp.where(coefficients != 0, indices, len(atoms)).ravel()
    order = jnp.argsort(uses)
    bounds = jnp.searchsorted(uses[order], jnp.arange(len(atoms) + 1))
    users, weights = order // indices.shape[1], coefficients.ravel()[order]
    size = min(chunk_size(_USERS, 16 * atoms.shape[1]), _MOST_USERS, len(residuals))

    def visit(state: tuple, turn: _Visit) -> tuple:
        residuals, fitted, total = state
        old = atoms[turn.atom]
        position = bounds[turn.atom] + turn.group * size + jnp.arange(size)
        real = position < bounds[turn.atom + 1]
        rows, weight = users[position], weights[position] * real

        def gather(total: Array) -> Array:
            gathered = matmul(weight, residuals[rows]) + jnp.sum(weight**2) * old
            return jnp.where(turn.gathers, (turn.group > 0) * total + gathered, total)

        total = _if(turn.gathers, gather, total)

        def update(state: tuple) -> tuple:
            residuals, fitted = state
            new = _unit(total, old)
            refitted = (matmul(residuals[rows], new) + weight * matmul(old, new)) * real
            change = turn.updates * (weight[:, None] * old - refitted[:, None] * new)
            return residuals.at[rows].add(change), fitted.at[turn.atom].set(new)

        return (*_if(turn.updates, update, (residuals, fitted)), total), None

    visits = _visits(jnp.diff(bounds), size, uses.size)
    (residuals, atoms, _), _ = jax.lax.scan(visit, (residuals, atoms, atoms[0]), visits)
    return atoms, residuals


class _Visit(NamedTuple):
    """A step of the sweep: one group of an atom's users, read to fit it or to update them."""

    atom: Array
    group: Array
    gathers: Array
    updates: Array


def _visits(counts: Array, size: int, uses: int) -> _Visit:
    """Plan a sweep of a fixed length. An accelerator asks its host at each turn of any other loop.

    An atom's last group is read once for both ends. The spare steps at the end do nothing.
    """
    groups = jnp.maximum(-(-counts // size), 1)
    ends, steps = jnp.cumsum(2 * groups - 1), jnp.arange(len(counts) + 2 * uses // size)
    atom = jnp.searchsorted(ends[:-1], steps, side="right")
    count, left = groups[atom], ends[atom] - steps
    return _Visit(atom, (-1 - left) % count, left >= count, (left <= count) & (left > 0))


def _if[T](needed: Array, step: Callable[[T], T], state: T) -> T:
    """Take a step that changes nothing unless it is `needed`. Only a CPU gains by skipping it."""
    if device_memory():
        return step(state)
    return jax.lax.fori_loop(0, needed.astype(int), lambda _, state: step(state), state)
