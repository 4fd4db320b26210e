"""Both objectives, against their dense float64 formulas and against simulation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from benchmarks import dense
from jaxspec import design
from jaxspec.design.elimination import trace_of_solve
from jaxspec.design.posterior import period, periodic_density
from jaxspec.errors import InputError
from jaxspec.imaging import Noise

SHAPES = [((2, 2), 4), ((4, 4), 8), ((3, 3), 5), ((2, 3), 4), ((5, 5), 9), (None, 3)]


def some_tiles(shape, count, catalogue):
    random = np.random.default_rng(count)
    cells = np.arange(np.prod(shape or count)) % count
    tiles = [random.choice(catalogue, count, False)[random.permutation(cells)] for _ in range(3)]
    return np.array(tiles)


def exposed(responses, tile, shape):
    cells = responses[tile.reshape(shape or -1)]
    return cells * min(1 / cells.sum(axis=-1).max(), 8)


def dense_covariance(prior, shape):
    size = [period(side) for side in shape or (1, 1)]
    return dense.covariance(periodic_density(prior, *size)), size


def dense_posterior(covariance, sensing, variance):
    """`dense.posterior_mse` squares a matrix to save time, and so loses digits at zero noise."""
    cross = sensing @ covariance
    gain = np.linalg.solve(cross @ sensing.T + variance * np.eye(len(sensing)), cross)
    return np.trace(covariance - cross.T @ gain) / len(covariance)


def support_atoms(prior):
    atoms = prior.atoms.reshape(-1, prior.atoms.shape[-1]).astype(float)
    return np.stack([atoms[:, support] for support in prior.supports])


def dense_eq9(prior, cells, variance):
    sensing = dense.sensing_matrix(cells, *prior.atoms.shape[:2])
    return dense.sparse_mse(
        support_atoms(prior), prior.correlations, prior.probabilities, sensing, variance
    )


@pytest.mark.parametrize(("shape", "count"), SHAPES)
def test_posterior_matches_the_dense_formula(gaussian_prior, responses, shape, count):
    model = design.periodic_prior(gaussian_prior, shape)
    covariance, size = dense_covariance(gaussian_prior, shape)
    tiles = some_tiles(shape, count, len(responses))
    cameras = np.array([exposed(responses, tile, shape) for tile in tiles])
    direct = jax.jit(jax.vmap(design.posterior_mse, (None, 0, None)))
    for noise in (0.05, 0.005, 0.0):
        sensing = [dense.sensing_matrix(cells, *size) for cells in cameras]
        expected = [dense_posterior(covariance, matrix, noise**2) for matrix in sensing]
        objective = design.make_objective(model, responses, gaussian_prior.signal, Noise(noise))
        np.testing.assert_allclose(design.score(objective, tiles), expected, rtol=1e-3)
        np.testing.assert_allclose(direct(model, cameras, noise**2), expected, rtol=1e-3)


@pytest.mark.parametrize(("shape", "count"), SHAPES)
@pytest.mark.slow
def test_eq9_matches_the_dense_formula(dictionary_for, gaussian_prior, responses, shape, count):
    prior = dictionary_for(shape)
    model = design.support_prior(prior, shape)
    tiles = some_tiles(shape, count, len(responses))
    cameras = np.array([exposed(responses, tile, shape) for tile in tiles])
    direct = jax.jit(jax.vmap(design.sparse_mse, (None, 0, None)))
    for noise in (0.05, 0.005, 0.0):
        expected = [dense_eq9(prior, cells, noise**2) for cells in cameras]
        objective = design.make_objective(model, responses, gaussian_prior.signal, Noise(noise))
        for actual in (design.score(objective, tiles), direct(model, cameras, noise**2)):
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-15)


@pytest.mark.parametrize("noise", [0.02, 0.0])
def test_posterior_is_the_simulated_error(gaussian_prior, responses, noise):
    random = np.random.default_rng(0)
    cells = exposed(responses, np.array([40, 52, 70, 88]), (2, 2))
    covariance, size = dense_covariance(gaussian_prior, (2, 2))
    variances, directions = np.linalg.eigh(covariance)
    patches = (
        random.standard_normal((20_000, len(variances)))
        @ (directions * np.sqrt(variances.clip(0))).T
    )
    sensing = dense.sensing_matrix(cells, *size)
    readings = patches @ sensing.T + noise * random.standard_normal((len(patches), len(sensing)))
    # The estimator is learned from the samples, so no part of the formula is reused.
    residual = patches - readings @ np.linalg.lstsq(readings, patches)[0]
    residual *= (1 - len(sensing) / len(patches)) ** -0.5  # Undoes the fit's optimism.
    estimate = design.posterior_mse(design.periodic_prior(gaussian_prior, (2, 2)), cells, noise**2)
    errors = np.mean(residual**2, axis=1)
    assert estimate == pytest.approx(errors.mean(), abs=4 * errors.std() / len(errors) ** 0.5)


def test_eq9_is_the_simulated_error(dictionary_for, responses):
    random, prior, noise = np.random.default_rng(0), dictionary_for((2, 2)), 0.02
    cells = exposed(responses, np.array([40, 52, 70, 88]), (2, 2))
    sensing, error = dense.sensing_matrix(cells, 8, 8), 0
    for atoms, probability in zip(support_atoms(prior), prior.probabilities, strict=True):
        patches = atoms @ random.standard_normal((atoms.shape[1], 3000))
        readings = sensing @ patches + noise * random.standard_normal((len(sensing), 3000))
        recovered = atoms @ np.linalg.lstsq(sensing @ atoms, readings)[0]
        error += probability * np.mean((recovered - patches) ** 2)
    estimate = design.sparse_mse(design.support_prior(prior, (2, 2)), cells, noise**2)
    assert estimate == pytest.approx(error, rel=0.03)


def test_periodic_model_keeps_the_priors_power(gaussian_prior):
    for size in ((8, 8), (8, 6), (10, 14)):
        pixel = periodic_density(gaussian_prior, *size).mean(axis=(0, 1))
        np.testing.assert_allclose(pixel, gaussian_prior.signal.moment, rtol=1e-5)


def test_shot_noise_and_snr_follow_each_designs_signal(gaussian_prior, responses):
    model = design.periodic_prior(gaussian_prior, (2, 2))
    covariance, size = dense_covariance(gaussian_prior, (2, 2))
    tile = np.array([3, 52, 70, 100])
    sensing = dense.sensing_matrix(exposed(responses, tile, (2, 2)), *size)
    mean = sensing @ np.tile(gaussian_prior.mean, 64)
    mean_square = np.mean(np.diag(sensing @ covariance @ sensing.T))
    for noise, snr, variance in (
        (Noise(0.01, 0.004), np.inf, 0.01**2 + 0.004 * mean),
        (Noise(), 20.0, mean_square / 100),
    ):
        objective = design.make_objective(model, responses, gaussian_prior.signal, noise, snr=snr)
        expected = dense.posterior_mse(covariance, sensing, variance)
        assert design.score(objective, tile[None])[0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("noise", [0.005, 0.0])
def test_opaque_and_twin_filters_add_nothing(gaussian_prior, responses, noise):
    table = np.stack([responses[70], responses[70], responses[85], 0 * responses[0]])
    wheel = design.periodic_prior(gaussian_prior, None)
    objective = design.make_objective(wheel, table, gaussian_prior.signal, Noise(noise))
    with_opaque, with_twin, blind = design.score(
        objective, np.array([[0, 2, 3], [0, 1, 2], [3, 3, 3]])
    ).tolist()
    pair = exposed(table, np.array([0, 2]), None)
    assert with_opaque == pytest.approx(
        float(design.posterior_mse(wheel, pair, noise**2)), rel=1e-3
    )
    twice_read = design.posterior_mse(wheel, pair, noise**2 * np.array([0.5, 1]))
    assert with_twin == pytest.approx(float(twice_read), rel=1e-3)
    assert blind == pytest.approx(np.diag(gaussian_prior.signal.moment).mean(), rel=1e-3)
    for tile, expected in (([0, 2, 3], with_opaque), ([0, 1, 2], with_twin)):
        cells = exposed(table, np.array(tile), None)
        assert design.posterior_mse(wheel, cells, noise**2) == pytest.approx(expected, rel=1e-3)


def test_eq9_charges_for_what_a_camera_cannot_see(dictionary_for, gaussian_prior, responses):
    """One open cell of 16 reads 4 pixels of a patch, too few for its 6 atoms."""
    prior = dictionary_for((4, 4))
    bases, triangles = np.linalg.qr(support_atoms(prior))
    correlations = triangles @ prior.correlations @ triangles.mT
    table = np.stack([0 * responses[0], responses[70]])
    tiles = np.array([[1] + [0] * 15, [0] * 16, [1] * 16])
    sensing = [dense.sensing_matrix(table[tile.reshape(4, 4)], 8, 8) for tile in tiles]
    expected = [
        dense.sparse_mse(bases, correlations, prior.probabilities, matrix, 0.001**2)
        for matrix in sensing
    ]
    model = design.support_prior(prior, (4, 4))
    objective = design.make_objective(
        model, table, gaussian_prior.signal, Noise(0.001), max_exposure=1.0
    )
    np.testing.assert_allclose(design.score(objective, tiles), expected, rtol=1e-3)
    assert expected[1] > expected[2]


def test_shifting_a_tile_changes_eq9_but_not_the_posterior(
    gaussian_prior, dictionary_for, responses
):
    cells = 4 * responses[np.array([[40, 52], [70, 88]])]
    shifted = np.roll(cells, 1, axis=1)
    periodic = design.periodic_prior(gaussian_prior, (2, 2))
    supports = design.support_prior(dictionary_for((2, 2)), (2, 2))
    before, after = (design.posterior_mse(periodic, c, 1e-4) for c in (cells, shifted))
    assert after == pytest.approx(float(before), rel=1e-5)
    before, after = (design.sparse_mse(supports, c, 1e-4) for c in (cells, shifted))
    assert after != pytest.approx(float(before), rel=1e-4)


def test_gradients_match_differences_of_the_dense_formulas(
    gaussian_prior, dictionary_for, responses
):
    cells = 4 * responses[np.array([[40, 52], [70, 88]])]
    direction = np.random.default_rng(0).standard_normal(cells.shape) * 1e-6
    covariance, size = dense_covariance(gaussian_prior, (2, 2))
    dictionary = dictionary_for((2, 2))
    for objective, model, reference in (
        (
            design.posterior_mse,
            design.periodic_prior(gaussian_prior, (2, 2)),
            lambda c: dense.posterior_mse(covariance, dense.sensing_matrix(c, *size), 1e-4),
        ),
        (
            design.sparse_mse,
            design.support_prior(dictionary, (2, 2)),
            lambda c: dense_eq9(dictionary, c, 1e-4),
        ),
    ):
        gradient = jax.jit(jax.grad(objective, argnums=1))
        expected = (reference(cells + direction) - reference(cells - direction)) / 2
        actual = np.sum(gradient(model, cells, 1e-4) * direction)
        assert actual == pytest.approx(expected, rel=5e-3, abs=0)
        one_opaque = cells * np.array([[0, 1], [1, 1]])[..., None]
        assert np.isfinite(gradient(model, one_opaque, 0.0)).all()


def test_a_prior_for_another_tile_is_refused(gaussian_prior, dictionary_for, responses):
    transposed = responses[:6].reshape(3, 2, -1)
    with pytest.raises(InputError, match="2x3 tile"):
        design.posterior_mse(design.periodic_prior(gaussian_prior, (2, 3)), transposed, 0.0)
    with pytest.raises(InputError, match="2x3 tile"):
        design.sparse_mse(design.support_prior(dictionary_for((2, 3)), (2, 3)), transposed, 0.0)


def test_eq9_ranks_designs_at_zero_noise_as_at_any_other(dictionary_for, gaussian_prior, responses):
    model = design.support_prior(dictionary_for((2, 2)), (2, 2))
    tiles = design.random_designs(jax.random.key(0), 50, len(responses), 4, 4).tiles
    quiet, noisy = (
        design.score(design.make_objective(model, responses, gaussian_prior.signal, noise), tiles)
        for noise in (Noise(0.0), Noise(0.005))
    )
    np.testing.assert_array_equal(np.argsort(quiet), np.argsort(noisy))


@pytest.mark.parametrize("size", [1, 4, 11, 18])
def test_trace_of_solve_matches_lapack(size):
    roots = np.random.default_rng(size).standard_normal((2, 7, size, 2 * size))
    matrix, other = roots @ roots.mT
    rows, cols = np.tril_indices(size)
    actual = jax.jit(trace_of_solve)(jnp.array(matrix[:, rows, cols].T), other[:, rows, cols].T)
    expected = np.trace(np.linalg.solve(matrix, other), axis1=1, axis2=2)
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


def test_a_design_that_does_not_fit_is_refused_or_scores_nan(gaussian_prior, responses):
    model = design.periodic_prior(gaussian_prior, (2, 2))
    objective = design.make_objective(model, responses[:10], gaussian_prior.signal, Noise(0.01))
    for tiles in ([range(8)], [[0, 1, 2, 10]], [[0, 1, 2, -1]]):
        with pytest.raises(InputError, match="`tiles`"):
            design.score(objective, np.array(tiles))
    with objective.precision():
        errors = jax.jit(design.score)(objective, np.array([[0, 1, 2, 9], [0, 1, 2, 10]]))
    assert np.isnan(errors).tolist() == [False, True]
