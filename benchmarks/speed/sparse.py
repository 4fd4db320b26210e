"""Pursuit against SPAMS and scikit-learn, and K-SVD against SPAMS and the ksvd package."""

import itertools
import warnings
from collections.abc import Callable, Iterator

import jax
import numpy as np

from benchmarks.speed.inputs import PATCH, Inputs
from benchmarks.speed.measure import Row, differ_by, race, timed, warm_up
from jaxspec.defaults import DEFAULT_NOISE
from jaxspec.settings import DictionarySettings
from jaxspec.sparse import initial_dictionary, ksvd, ksvd_step, omp, synthesise
from jaxspec.workflows.dictionary import TWIN

_SPARSITY, _ATOMS = 10, 3000
_SIGNALS, _SLOW_SIGNALS, _HELD_OUT = 8192, 512, 2000
_PATIENCE = 12  # A peer is stopped at so many times jaxspec's time.
_THREADS = -1  # SPAMS then takes every core, as XLA does.


def _rms(dictionary: np.ndarray, signals: np.ndarray, order_recursive: bool) -> float:
    codes = omp(dictionary, signals, _SPARSITY, order_recursive)
    return float(np.sqrt(np.mean((signals - synthesise(dictionary, *codes)) ** 2)))


def pursuit(inputs: Inputs) -> list[Row]:
    """What a 2x2 mosaic reads of 8x8 patches. Each peer is met with its own rule for choosing."""
    camera, patches = inputs.camera(2), inputs.patches(2 * _SIGNALS)
    read = jax.vmap(camera.operator)(patches)
    noise = np.random.default_rng(0).normal(0, DEFAULT_NOISE, (len(read), PATCH**2))
    training, signals = np.split(np.float32(read.reshape(noise.shape) + noise), 2)
    del patches, read
    atoms = np.asarray(ksvd(jax.random.key(0), training, _ATOMS, _SPARSITY, 1))
    recursive, plain = (
        lambda rule=rule: omp(atoms, signals, _SPARSITY, rule) for rule in (True, False)
    )
    (recursive_cost, _), (plain_cost, (indices, _)) = warm_up(recursive), warm_up(plain)

    import spams
    from sklearn.linear_model import orthogonal_mp

    columns, few = (np.asfortranarray(signals.T), np.asfortranarray(atoms)), signals[:_SLOW_SIGNALS]

    def in_spams() -> np.ndarray:
        return spams.omp(*columns, L=_SPARSITY, eps=0.0, lambda1=0.0, numThreads=_THREADS)

    def in_sklearn(dtype: type = np.float32) -> np.ndarray:
        """Its Gram form is slower, as it copies that matrix for each signal."""
        with warnings.catch_warnings(action="ignore"):
            return orthogonal_mp(
                np.asarray(columns[1], dtype), np.asarray(few.T, dtype), n_nonzero_coefs=_SPARSITY
            )

    left = np.sqrt(np.mean((signals.T - atoms @ in_spams()) ** 2))
    residuals = f"residuals {differ_by(_rms(atoms, signals, True), left, 1e-3)}"
    # In float32 it gives up early on dark signals, so its supports are taken in float64.
    same = (
        np.take_along_axis(in_sklearn(np.float64).T, np.asarray(indices[: len(few)]), 1)
        .all(axis=1)
        .mean()
    )
    differ_by(same, 1, 0.02)
    times, path = race(recursive, in_spams, plain, in_sklearn), "OMP, 64 x 3000, 8192 signals"
    scaled, supports = times[3] * len(signals) / len(few), f"{same:.1%} of supports equal"
    return [
        Row(f"{path}, order-recursive", "SPAMS", times[0], times[1], recursive_cost, residuals),
        Row(path, "scikit-learn", times[2], scaled, plain_cost, supports),
    ]


def learning(inputs: Inputs, peer: str) -> list[Row]:
    """The default dictionary of `design`. Both sides start from the same atoms."""
    size, recursive = DictionarySettings(), peer == "SPAMS"
    patches = inputs.patches(size.patches + _HELD_OUT).reshape(size.patches + _HELD_OUT, -1)
    held, training = np.split(patches, [_HELD_OUT])
    signals = jax.device_put(training)
    first = initial_dictionary(jax.random.key(0), signals, size.atoms)

    def ours(iterations: int) -> jax.Array:
        atoms = first
        for _ in range(iterations):
            atoms, _ = ksvd_step(atoms, signals, _SPARSITY, TWIN, recursive)
        return atoms

    cost, _ = warm_up(lambda: ours(1))
    seconds, atoms = timed(lambda: ours(size.iterations))
    goal, spent = _rms(np.asarray(atoms), held, recursive), 0.0
    steps: Callable[..., Iterator[np.ndarray]] = _spams_steps if recursive else _ksvd_steps
    learner, error = steps(training, np.array(first)), np.inf
    while error > goal and spent < _PATIENCE * seconds:
        took, atoms = timed(lambda: next(learner))
        spent, error = spent + took, min(error, _rms(np.float32(atoms), held, recursive))
    path = "K-SVD, 1984 x 1000, 20,000 patches" + ", order-recursive" * recursive
    check = f"held-out RMS {goal:.5f}, peer {error:.5f}"
    return [Row(path, peer, seconds, spent, cost, check, error > goal)]


def _spams_steps(signals: np.ndarray, atoms: np.ndarray) -> Iterator[np.ndarray]:
    """Eight of its mini-batches at a time, on signals that it has seen least lately."""
    import spams

    atoms, model, size = np.asfortranarray(atoms), None, 8 * 512
    options = {"K": atoms.shape[1], "mode": 3, "lambda1": _SPARSITY, "numThreads": _THREADS}
    for first in itertools.count(0, size):
        some = signals.take(range(first, first + size), axis=0, mode="wrap").T
        atoms, model = spams.trainDL(
            some, True, model, atoms, batchsize=512, iter=8, verbose=False, **options
        )
        yield atoms


def _ksvd_steps(signals: np.ndarray, atoms: np.ndarray) -> Iterator[np.ndarray]:
    """The body of its `fit`, which has no way to look at each iteration."""
    from ksvd import ApproximateKSVD

    learner, rows = (
        ApproximateKSVD(atoms.shape[1], transform_n_nonzero_coefs=_SPARSITY),
        atoms.T.copy(),
    )
    while True:
        with warnings.catch_warnings(action="ignore"):
            rows, _ = learner._update_dict(signals, rows, learner._transform(rows, signals))
        yield rows.T
