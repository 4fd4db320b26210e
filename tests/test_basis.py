import jax
import numpy as np
import pytest

from jaxspec import basis
from jaxspec.datasets.standards import nikon_5100, reflectances
from jaxspec.spectra import VISIBLE


@pytest.fixture(scope="module")
def pairs():
    spectra, response = reflectances(VISIBLE).astype(float), nikon_5100().resample(VISIBLE).values
    return basis.Pairs(spectra, spectra @ response.T), response


def test_eq11_recovers_a_known_response(pairs):
    pairs, response = pairs
    estimate, rank = jax.jit(basis.estimate_response)(pairs)
    assert rank == 31
    np.testing.assert_allclose(estimate, response, atol=1e-3)


def test_one_pass_over_parts_equals_float64_least_squares(pairs):
    (spectra, readings), _ = pairs
    readings = readings + np.random.default_rng(0).normal(0, 0.01, readings.shape)
    total = basis.compress(basis.Pairs(spectra[:100], readings[:100]))
    total = basis.compress(total, basis.Pairs(spectra[100:], readings[100:]))
    literal = np.linalg.inv(spectra.T @ spectra) @ spectra.T @ readings
    np.testing.assert_allclose(basis.estimate_response(total)[0], literal.T, atol=2e-3)
    np.testing.assert_allclose(
        basis.regress(total), np.linalg.lstsq(readings, spectra)[0], atol=1e-5
    )
    np.testing.assert_allclose(
        basis.svd_basis(total.spectra, 5), basis.svd_basis(spectra, 5), atol=1e-4
    )


def test_too_low_a_rank_is_reported(pairs):
    (spectra, readings), _ = pairs
    mixing = np.random.default_rng(0).random((200, 6))
    assert basis.estimate_response(basis.Pairs(mixing @ spectra[:6], mixing @ readings[:6]))[1] == 6


def test_the_basis_is_the_svd_with_fixed_signs(pairs):
    spectra = pairs[0].spectra
    vectors = basis.svd_basis(spectra, 4)
    np.testing.assert_allclose(
        np.abs(np.linalg.svd(spectra)[2][:4] @ vectors), np.eye(4), atol=1e-4
    )
    np.testing.assert_allclose(basis.svd_basis(-spectra[::-1], 4), vectors, atol=1e-4)


@pytest.mark.parametrize("size", [2, 3])
def test_eq5_recovers_the_coefficients_of_spectra_in_the_basis(pairs, size):
    pairs, response = pairs
    vectors = basis.svd_basis(pairs.spectra, size)
    coefficients = np.random.default_rng(0).standard_normal((4, 5, size))
    readings = coefficients @ vectors.T @ response.T
    np.testing.assert_allclose(
        basis.recover_coefficients(response, vectors, readings), coefficients, atol=1e-4
    )


def test_wieners_matrix_is_least_squares_on_noisy_readings(pairs):
    (spectra, readings), response = pairs
    deviations = np.array([0.1, 0.5, 1.0])
    # Rows of noise alone add its covariance to that of the readings, and explain no spectrum.
    noisy = np.vstack([readings / len(spectra) ** 0.5, np.diag(deviations)])
    wanted = np.vstack([spectra / len(spectra) ** 0.5, np.zeros((3, 31))])
    actual = basis.wiener_matrix(spectra.T @ spectra / len(spectra), response, deviations**2)
    np.testing.assert_allclose(actual, np.linalg.lstsq(noisy, wanted)[0], atol=1e-8)
