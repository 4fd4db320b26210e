"""The named cameras, against their definitions."""

import dataclasses
import io

import jax
import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import convolve

from jaxspec import System
from jaxspec.datasets import standards
from jaxspec.datasets.cameras import load_camera
from jaxspec.evaluation.scoring import noise_key, observe
from jaxspec.imaging import Encoding, Noise, capture, demosaic, linearise
from jaxspec.imaging.mosaic import BAYER
from jaxspec.scene import Scene
from jaxspec.spectra import VISIBLE, Cube

KEY = jax.random.key(0)
CUBE = Cube(1.9 * np.random.default_rng(0).random((32, 48, 31), np.float32), VISIBLE)


def test_ntire_clean_is_the_challenges_formula(real_data):
    published = np.load(real_data / "ntire2020/cie_1964_w_gain.npz")["filters"]
    expected = (np.clip(CUBE.values @ published / 256, 0, 1) * 255).astype(np.uint8)
    codes = np.rint(255 * capture(load_camera("ntire-clean", VISIBLE), CUBE, KEY))
    assert expected.max() == 255
    assert np.mean(codes == expected) > 0.99


def test_demosaicing_bayer_is_bilinear():
    frame, layout = np.random.default_rng(0).random((8, 10)), np.tile(BAYER, (4, 5))
    square, cross = (
        np.outer([1, 2, 1], [1, 2, 1]) / 4,
        np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4,
    )
    planes = [
        convolve(frame * (layout == n), kernel) for n, kernel in enumerate([square, cross, square])
    ]
    np.testing.assert_allclose(
        demosaic(frame, BAYER, 3)[1:-1, 1:-1], np.dstack(planes)[1:-1, 1:-1], atol=1e-6
    )
    np.testing.assert_allclose(demosaic(np.ones((7, 8)), np.arange(12).reshape(3, 4), 12), 1, 1e-6)


@pytest.mark.parametrize("level", [0.05, 0.6])
def test_ntire_real_exposes_the_mean_green_to_5000_electrons(level):
    camera = dataclasses.replace(load_camera("ntire-real", VISIBLE), encoding=Encoding())
    green = capture(camera, Cube(np.full((200, 200, 31), level), VISIBLE), KEY)[::2, 1::2, 1]
    assert float(green.std() / green.mean()) == pytest.approx(
        np.sqrt(5000 + 100**2) / 5000, rel=0.03
    )


def without_jpeg(camera):
    return dataclasses.replace(camera, encoding=dataclasses.replace(camera.encoding, jpeg=None))


def test_a_system_simulates_the_frame_that_it_is_scored_on():
    camera, scene = load_camera("ntire-real"), Scene("scene", "1234567", lambda: CUBE)
    key = noise_key(0, scene.digest)
    frame = System(camera, lambda readings: readings).simulate(CUBE, key)
    np.testing.assert_array_equal(frame, observe(camera, scene, CUBE, 0))
    np.testing.assert_array_equal(jax.jit(capture)(camera, CUBE, key), frame)
    assert np.mean(frame != capture(without_jpeg(camera), CUBE, key)) > 0.5


def test_ntire_real_is_a_real_jpeg_of_quality_80():
    camera, file = load_camera("ntire-real", VISIBLE), io.BytesIO()
    codes = np.uint8(np.rint(255 * capture(without_jpeg(camera), CUBE, KEY)))
    Image.fromarray(codes).save(file, "JPEG", quality=80)
    expected = np.asarray(Image.open(file), float)
    assert (
        np.abs(255 * capture(camera, CUBE, KEY) - expected).mean()
        < np.abs(codes - expected).mean() / 10
    )


def test_ntire_2022_is_the_challenges_formula(real_data):
    table = np.loadtxt(real_data / "ntire2022/RGB_Camera_QE.csv", delimiter=",", skiprows=1)
    filters = table[np.isin(table[:, 0], VISIBLE)][:, [1, 2, 4]] * (2.2933984, 1, 1.62308182)
    signal, camera = CUBE.values / 4 @ filters, load_camera("ntire2022", VISIBLE)
    dim = Cube(CUBE.values / 4, VISIBLE)
    expected = (signal * 0.18 / signal.mean() * 255).astype(np.uint8)
    codes = np.rint(
        255 * capture(dataclasses.replace(without_jpeg(camera), noise=Noise()), dim, KEY)
    )
    assert np.mean(codes == expected) > 0.99

    counts = np.random.default_rng(0).poisson(750 * signal)
    spread = np.std(counts / counts.mean() - signal / signal.mean())
    noisy = capture(dataclasses.replace(camera, encoding=Encoding()), dim, KEY)
    assert float(np.std(noisy / 0.18 - signal / signal.mean())) == pytest.approx(spread, rel=0.05)


def test_ntire_2022_has_the_jpeg_tables_of_the_published_sample(real_data):
    [sample] = (real_data / "samples/frames").glob("*.jpg")
    file, camera = io.BytesIO(), load_camera("ntire2022", VISIBLE)
    Image.open(sample).save(file, "JPEG", quality=camera.encoding.jpeg)
    assert Image.open(file).quantization == Image.open(sample).quantization


def test_ntire_2022_stretches_each_image(real_data):
    readings = linearise(load_camera("ntire2022", VISIBLE), np.array([[[0.2, 0.3, 0.6]]]))
    np.testing.assert_allclose(readings.ravel(), [0, 0.25, 1], atol=1e-6)


def test_gaussian_channels_are_even_and_under_d65_unless_for_radiance():
    lit, bare = (
        load_camera("gaussian:5", VISIBLE, target) for target in ("reflectance", "radiance")
    )
    assert lit.names == ("426 nm", "488 nm", "550 nm", "612 nm", "674 nm")
    assert float(bare.responses[2, 18] / bare.responses[2, 15]) == pytest.approx(
        0.5 ** (60 / 62) ** 2
    )
    light = np.array(lit.responses[2] / bare.responses[2])
    assert light[5] / light[16] == pytest.approx(1.17008, rel=1e-4)  # CIE's 450 and 560 nm.


def test_srgb_renders_the_colour_checker_as_published():
    chart = standards.colour_checker().resample(VISIBLE).values[None]
    codes = 255 * capture(load_camera("srgb", VISIBLE), Cube(chart, VISIBLE), KEY)[0]
    dark_skin, red, neutral_5 = [115, 82, 68], [175, 54, 60], [122, 122, 121]
    np.testing.assert_allclose(np.array(codes)[[0, 14, 21]], [dark_skin, red, neutral_5], atol=7)
