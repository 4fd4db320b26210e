import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxspec.errors import InputError
from jaxspec.imaging import (
    Encoding,
    Noise,
    add_noise,
    build_camera,
    capture,
    decode,
    encode,
)
from jaxspec.spectra import Cube, Curves, even_grid

GRID = even_grid(400.0, 700.0, 50.0)
KEY = jax.random.key(0)
RANDOM = np.random.default_rng(0)
FILTERS = Curves(RANDOM.random((5, 7)), GRID, tuple("abcde"))
CUBE = Cube(RANDOM.random((7, 8, 7)), GRID)
TILE = np.array([[0, 1, 2], [3, 4, 0]])


@pytest.mark.parametrize("tile", [TILE, None])
def test_capture_is_the_literal_sum(tile):
    light, sensor = np.linspace(20, 90, 7), np.linspace(0.9, 0.3, 7)
    camera = build_camera(FILTERS, tile, illuminant=light, sensor=sensor)
    photons = light * FILTERS.wavelengths
    weights = FILTERS.values * photons * sensor
    expected = CUBE.values @ weights.T / weights.sum(axis=1).max()
    if tile is not None:
        expected = [[expected[y, x, tile[y % 2, x % 3]] for x in range(8)] for y in range(7)]
    np.testing.assert_allclose(jax.jit(capture)(camera, CUBE, KEY), expected, rtol=1e-5)


@pytest.mark.parametrize(("peak", "exposure"), [(1.0, 1), (0.25, 4), (0.01, 8), (0.0, 8)])
def test_one_capped_exposure_keeps_throughput(peak, exposure):
    camera = build_camera(Curves(np.outer([peak, peak / 2], np.ones(7)), GRID, ("a", "b")))
    assert camera.exposure == pytest.approx(exposure)
    np.testing.assert_allclose(
        camera.responses.sum(axis=1), exposure * peak / np.array([1, 2]), 1e-6
    )


def test_noise_has_the_stated_variance():
    signal = np.outer([0.0, 0.2, 1.0], np.ones(200_000))
    noisy = add_noise(KEY, Noise(read=0.01, shot=0.001), signal)
    np.testing.assert_allclose(noisy.var(axis=1), 1e-4 + 0.001 * signal[:, 0], rtol=0.02)
    np.testing.assert_allclose(noisy.mean(axis=1), signal[:, 0], atol=3e-4)


def test_quantisation_rounds_to_codes_and_clips():
    stored = encode(Encoding(bits=8, black=16 / 255), np.array([-1.0, 0.0, 0.3, 2.0]))
    np.testing.assert_allclose(stored * 255, [0, 16, round(16 + 0.3 * 239), 255], atol=1e-4)


def test_srgb_has_its_standard_values_and_decodes():
    encoding, linear = Encoding("srgb"), np.array([0.0, 0.002, 0.18, 1.0])
    np.testing.assert_allclose(encode(encoding, linear), [0, 0.02584, 0.46136, 1], atol=1e-5)
    levels = dataclasses.replace(encoding, black=0.1, white=0.8)
    np.testing.assert_allclose(decode(levels, encode(levels, linear)), linear, atol=1e-6)


def test_gradients_pass_through_quantisation_and_black_pixels():
    def total(values, encoding):
        camera = build_camera(FILTERS, TILE, noise=Noise(shot=1e-8), encoding=encoding)
        return capture(camera, Cube(values, GRID), KEY).sum()

    gradient = jax.grad(total)
    exact = gradient(CUBE.values, Encoding())
    assert exact.min() > 0
    np.testing.assert_allclose(gradient(CUBE.values, Encoding(bits=8)), exact, rtol=1e-5)
    assert np.isfinite(gradient(jnp.zeros((7, 8, 7)), Encoding("srgb"))).all()


def test_mismatches_are_refused():
    with pytest.raises(InputError, match="black level"):
        Encoding(black=64.0)
    with pytest.raises(InputError, match="resample"):
        capture(build_camera(FILTERS), Cube(CUBE.values, even_grid(420.0, 720.0, 50.0)), KEY)
    lit = build_camera(FILTERS, illuminant=np.ones(7))
    with pytest.raises(InputError, match="radiance"):
        capture(lit, Cube(CUBE.values, GRID, "radiance"), KEY)
    with pytest.raises(InputError, match="illuminant"):
        build_camera(FILTERS, illuminant=np.ones(7), target="radiance")
