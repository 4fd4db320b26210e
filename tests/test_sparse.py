import jax
import numpy as np
import pytest
from sklearn.linear_model import orthogonal_mp

import jaxspec
from jaxspec import devices
from jaxspec.errors import InputError
from jaxspec.priors import frequent_supports
from jaxspec.sparse import ksvd, ksvd_step, learning, omp, select_by_volume, synthesise


def unit_columns(random, *shape):
    columns = random.standard_normal(shape)
    return columns / np.linalg.norm(columns, axis=0)


def test_omp_picks_scikit_learns_supports():
    random = np.random.default_rng(0)
    dictionary, signals = unit_columns(random, 64, 301), random.standard_normal((600, 64))
    indices, coefficients = jaxspec.sparse.omp(dictionary, signals, 10)
    expected = orthogonal_mp(dictionary, signals.T, n_nonzero_coefs=10).T
    np.testing.assert_array_equal(np.sort(indices), np.nonzero(expected)[1].reshape(-1, 10))
    chosen = np.take_along_axis(expected, np.asarray(indices), axis=1)
    np.testing.assert_allclose(coefficients, chosen, atol=1e-4)


def test_omp_undoes_the_scaling_of_columns():
    random = np.random.default_rng(1)
    dictionary, signals = unit_columns(random, 20, 50), random.standard_normal((9, 20))
    scales = 10 ** random.uniform(-3, 3, 50)
    indices, coefficients = omp(dictionary, signals, 4)
    scaled_indices, scaled = omp(dictionary * scales, signals, 4)
    np.testing.assert_array_equal(indices, scaled_indices)
    np.testing.assert_allclose(scaled * scales[indices], coefficients, rtol=1e-3)


def test_omp_survives_black_signals_and_useless_atoms():
    dictionary = np.array([[1.0, 2, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]])
    signals = np.array([[0.0, 0, 0], [3, 0, 0], [3, -2, 5]])
    indices, coefficients = omp(dictionary, signals, 4)
    assert (np.sort(indices) == np.arange(4)).all()
    np.testing.assert_allclose(
        synthesise(dictionary, indices, coefficients), signals * [1, 1, 0], atol=1e-6
    )
    with pytest.raises(InputError, match="sparsity"):
        omp(dictionary, signals, 5)


@pytest.fixture(scope="module")
def planted():
    random = np.random.default_rng(0)
    dictionary = unit_columns(random, 20, 50)
    supports = np.argsort(random.random((2000, 50)))[:, :3]
    signals = np.einsum("mnk,nk->nm", dictionary[:, supports], random.standard_normal((2000, 3)))
    return dictionary, signals + 0.01 * random.standard_normal(signals.shape)


def test_ksvd_recovers_a_planted_dictionary(planted):
    dictionary, signals = planted
    learned = ksvd(jax.random.key(0), signals, 50, 3, 60)
    assert np.mean(np.abs(dictionary.T @ learned).max(axis=1) > 0.99) >= 0.9


@pytest.mark.parametrize("memory", [None, 2**20])
def test_a_ksvd_step_matches_the_literal_sweep(planted, memory, monkeypatch):
    for module in (devices, learning):
        monkeypatch.setattr(module, "device_memory", lambda: memory)
    signals = planted[1][bool(memory) :]  # Another shape is compiled anew.
    atoms = unit_columns(np.random.default_rng(1), 20, 50)
    actual, error = ksvd_step(atoms.copy(), signals, 3)
    codes = orthogonal_mp(atoms, signals.T, n_nonzero_coefs=3)
    for atom in range(50):
        users = np.flatnonzero(codes[atom])
        weights = codes[atom, users]
        lacking = signals[users].T - atoms @ codes[:, users] + np.outer(atoms[:, atom], weights)
        atoms[:, atom] = lacking @ weights / np.linalg.norm(lacking @ weights)
        codes[atom, users] = atoms[:, atom] @ lacking
    np.testing.assert_allclose(actual, atoms, atol=1e-4)
    assert error == pytest.approx(np.sqrt(np.mean((signals.T - atoms @ codes) ** 2)), rel=1e-4)


def test_dead_atoms_are_replaced_by_what_is_missing():
    signals = np.repeat(np.diag([3.0, 2, 1, 0]), 2, axis=0)
    start = np.eye(4)[:, [0, 1, 3]]
    dictionary, _ = ksvd_step(start, signals, 1)
    np.testing.assert_allclose(np.abs(dictionary), np.eye(4)[:, :3], atol=1e-6)
    black = ksvd(jax.random.key(0), 0 * signals, 3, 1, 2)
    np.testing.assert_allclose(np.linalg.norm(black, axis=0), 1, rtol=1e-5)


def test_volume_selection_is_the_greedy_determinant():
    patches = np.random.default_rng(0).standard_normal((30, 12))
    expected = []
    for _ in range(8):
        sets = [patches[[*expected, n]] for n in range(30)]
        expected.append(int(np.argmax([np.linalg.det(rows @ rows.T) for rows in sets])))
    assert select_by_volume(patches, 8).tolist() == expected


def test_volume_selection_goes_on_past_the_dimension_and_takes_black_last():
    patches = np.vstack([np.zeros((5, 3)), np.random.default_rng(0).standard_normal((20, 3))])
    assert set(select_by_volume(patches, 20).tolist()) == set(range(5, 25))
    assert len(set(select_by_volume(0 * patches, 20).tolist())) == 20


def test_frequent_supports_ignore_order_and_black_patches():
    indices = np.array([[2, 0], [0, 2], [1, 3], [0, 1], [0, 1], [0, 1]])
    coefficients = np.array([[1.0, 2], [4, 3], [1, 1], [0, 0], [0, 0], [0, 0]])
    prior = frequent_supports(np.ones((1, 1, 2, 4)), indices, coefficients)
    assert prior.supports.tolist() == [[0, 2], [1, 3]]
    np.testing.assert_allclose(prior.probabilities, [2 / 3, 1 / 3])
    np.testing.assert_allclose(prior.correlations[0], [[10, 7], [7, 5]])
    np.testing.assert_allclose(prior.mean, coefficients.sum(axis=1).mean())


def test_a_twin_atom_is_replaced():
    signals = np.array([[1.0, 0.01, 0], [1, -0.01, 0], [0, 0, 0.5]])
    dictionary, _ = ksvd_step(signals[:2].T, signals, 1)
    np.testing.assert_allclose(dictionary[:, 1], [0, 0, 1], atol=1e-6)


def test_order_recursive_pursuit_takes_the_atom_that_leaves_least():
    random = np.random.default_rng(2)
    dictionary, signals = 1 + random.standard_normal((12, 40)), random.standard_normal((5, 12))
    for signal, indices in zip(signals, omp(dictionary, signals, 4, True)[0].tolist(), strict=True):
        for step, atom in enumerate(indices):
            sets = (dictionary[:, [*indices[:step], other]] for other in range(40))
            left = [np.linalg.norm(signal - s @ np.linalg.lstsq(s, signal)[0]) for s in sets]
            assert atom == np.argmin(left)
