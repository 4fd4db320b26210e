"""Libraries of spectra as the prior, and the packaged model and lights of the near infrared."""

import numpy as np
import pytest

import jaxspec as js
from jaxspec.datasets import libraries, standards
from jaxspec.datasets.library_files import library_of, read_library
from jaxspec.datasets.lights import load_light
from jaxspec.datasets.priors import packaged_priors
from jaxspec.datasets.reflectances import MODELLED, colours
from jaxspec.datasets.synthetic import library_scenes
from jaxspec.datasets.tables import TableReader
from jaxspec.spectra import VISIBLE, even_grid
from jaxspec.workflows.priors import ScenePriors
from tests.commands import TINY_SEARCH, TINY_TRAINING, read, run

GRID = even_grid(600, 1000, 40)
FLAGS = ["--wavelengths", "600:1000:40"]


def edges(count):
    """Reflectances that rise at a random wavelength, as leaves do."""
    random, nm = np.random.default_rng(0), np.array(GRID)
    return 0.1 + random.uniform(0.2, 0.7, (count, 1)) / (
        1 + np.exp((random.uniform(680, 760, (count, 1)) - nm) / 15)
    )


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Twenty samples measured thrice, a row each, with a class and a value."""
    repeats = edges(20).repeat(3, axis=0) + np.random.default_rng(1).normal(
        0, 0.003, (60, len(GRID))
    )
    lines = [["Scan id", "Sample", "Species", *GRID, "Chlorophyll"]]
    lines += [[n, f"s{n // 3}", "oak", *row, 20.5 + n] for n, row in enumerate(repeats.round(4))]
    path = tmp_path_factory.mktemp("library") / "leaves.csv"
    path.write_text("\n".join(",".join(map(str, line)) for line in lines))
    return path


def test_repeats_of_a_sample_are_held_out_together(table):
    library = read_library([table], GRID, TableReader())
    assert library.spectra.values.shape == (60, len(GRID))
    train, test = library_scenes(library)
    held = np.isin(np.float32(library.spectra.values), test[0].palette).all(axis=1).reshape(20, 3)
    assert (held.all(axis=1).sum(), held.any(axis=1).sum()) == (4, 4)
    known = {row.tobytes() for scene in train for row in scene.palette}
    assert len(known) == 48
    assert not known & {row.tobytes() for row in test[0].palette}


@pytest.mark.parametrize(
    ("name", "samples"),
    [
        (lambda n: f"leaf {n // 2}_rep{n % 2}", 10),
        (lambda n: f"leaf_{n}", 20),
        (lambda n: f"{n // 4}x", 5),
    ],
)
def test_repeats_are_known_by_their_names(name, samples):
    library = library_of(js.Curves(edges(20), GRID, tuple(map(name, range(20)))), "")
    assert len(set(library.samples)) == samples


def test_the_prior_has_the_librarys_spectra_and_the_packaged_spatial_statistics(table):
    scenes = js.load_library(table, GRID)
    prior, palettes = ScenePriors(scenes).gaussian(), (scene.palette for scene in scenes.train)
    spectra = np.concatenate(list(palettes), dtype=float)
    moment = spectra.T @ spectra
    np.testing.assert_allclose(
        prior.signal.moment / prior.signal.moment.sum(), moment / moment.sum(), rtol=1e-3
    )

    def brightness_by_ring(prior):
        axis = np.linalg.eigh(prior.signal.moment)[1][:, -1]
        return (powers := prior.rings @ axis @ axis) / powers.sum()

    packaged = packaged_priors(VISIBLE).gaussian
    np.testing.assert_allclose(brightness_by_ring(prior), brightness_by_ring(packaged), atol=1e-5)


@pytest.mark.slow
def test_a_library_serves_design_and_training_and_beats_the_general_prior(table, tmp_path):
    run("design", "--library", table, *FLAGS, *TINY_SEARCH, "--out", tmp_path / "design")
    assert "leaves.csv" in read(tmp_path / "design", "metrics")["summary"]
    own, test = js.load(tmp_path / "design"), js.load_library(table, GRID).test
    scores = js.evaluate(
        {"own": own, "any": js.fit_reconstructor(own.camera, method="wiener")}, test
    )
    assert scores["own"]["psnr"] > scores["any"]["psnr"] + 1
    flags = ["--camera", "gaussian:4", "--training.epochs", 1, "--out", tmp_path / "net"]
    run(*TINY_TRAINING, "--library", table, *FLAGS, *flags)
    assert read(tmp_path / "net", "run")["data"]["test"] == own.origin.test


def test_lights_reach_the_near_infrared():
    cie = standards.illuminants()
    own = load_light("a").resample(VISIBLE).values
    np.testing.assert_allclose(own, cie["a"].resample(VISIBLE).values, rtol=2e-3)
    for name in ("3200K", "blackbody:3200"):
        light = load_light(name)
        assert light.wavelengths[light.values.argmax()] == pytest.approx(2.8978e6 / 3200, abs=5)
    day = load_light("daylight")
    np.testing.assert_allclose(day.resample(VISIBLE).values, cie["d65"].resample(VISIBLE).values)
    before, water, after = day.resample((880.0, 940.0, 1000.0)).values[0]
    assert water < after < before
    assert js.load_camera("gaussian:6", GRID).responses.sum(axis=1).min() > 0.2


def test_the_packaged_model_is_like_its_libraries_and_holds_none_of_their_spectra(real_data):
    drawn = colours(MODELLED)
    for name, spectra in libraries.near_infrared(MODELLED).items():
        nearest = np.array([np.sqrt(np.mean((drawn - row) ** 2, axis=1)).min() for row in spectra])
        assert nearest.min() > 1e-3, name
        assert np.median(nearest) < 0.05, name
