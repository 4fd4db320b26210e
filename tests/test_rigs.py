"""Filters or lamps for an existing camera, a shot for each."""

import dataclasses
import itertools

import imagecodecs
import numpy as np
import pytest

import jaxspec as js
from benchmarks import dense
from jaxspec.design.posterior import periodic_density
from jaxspec.design.problem import Problem
from jaxspec.design.space import Designs
from jaxspec.workflows.priors import ScenePriors
from tests.commands import TINY_SEARCH, TINY_TRAINING, read, refused, run

FLAGS = ["--wavelengths", "400:700:20"]


@pytest.mark.parametrize(("colour", "lamps"), [(True, False), (True, True), (False, True)])
def test_a_rigs_objective_is_the_dense_one_of_its_camera_and_its_optimum_is_found(
    colour, lamps, grid, gaussian_prior
):
    curves = js.band_passes(range(430, 700, 60), 120, grid)
    catalogue = (js.load_lights if lamps else js.load_filters)(curves, grid)
    priors = ScenePriors(js.load_scenes("synthetic", grid), gaussian_prior)
    behind = js.load_camera("nikon5100", grid) if colour else None
    problem = Problem(catalogue, priors, None, 2, js.Acquisition(behind=behind))
    assert ("No filter" in problem.candidates.filters.names) != lamps

    scene, expected = dense.covariance(periodic_density(gaussian_prior, 8, 8)), []
    pairs = np.array(list(itertools.combinations(range(len(problem.candidates.parts)), 2)))
    for pair in pairs:
        camera = problem.camera(Designs(pair, np.arange(2)))
        shots = np.float64(camera.responses).reshape(2, -1, len(grid))
        whites = shots.sum(axis=-1).max(axis=1)
        assert all(np.isclose(whites, 1) | np.isclose(camera.exposure, 8))
        cells = shots[:, camera.tile] if colour else shots
        sensing = np.vstack([dense.sensing_matrix(shot, 8, 8) for shot in cells])
        expected.append(dense.posterior_mse(scene, sensing, 0.005**2))
    np.testing.assert_allclose(problem.errors(pairs), expected, rtol=1e-3)
    best = js.GeneticSearch(16, 1, 1)(problem).ranked.errors[0]
    assert best == pytest.approx(min(expected), rel=1e-3)


def test_a_rigs_objective_takes_nothing_from_an_unused_channel(grid, gaussian_prior):
    mosaic = js.build_camera(js.band_passes([450, 520, 590, 660], 120, grid), [[0, 1], [2, 3]])
    acquisition = js.Acquisition(behind=dataclasses.replace(mosaic, unused=(1,)))
    catalogue = js.load_filters(js.band_passes([470, 620], 150, grid), grid)
    priors = ScenePriors(js.load_scenes("synthetic", grid), gaussian_prior)
    problem, pair = Problem(catalogue, priors, None, 2, acquisition), np.array([1, 2])
    camera = problem.camera(Designs(pair, np.arange(2)))
    shots = np.float64(camera.responses).reshape(2, 4, len(grid))
    shots[:, 1] = 0
    sensing = np.vstack([dense.sensing_matrix(shot[camera.tile], 8, 8) for shot in shots])
    scene = dense.covariance(periodic_density(gaussian_prior, 8, 8))
    expected = dense.posterior_mse(scene, sensing, 0.005**2)
    assert problem.errors(pair[None])[0] == pytest.approx(expected, rel=1e-3)


def test_a_rig_has_its_cameras_tile_and_its_lamps_light(capsys):
    assert "--tile" in refused(capsys, "design", "--behind", "nikon5100", "--tile", "4x4")
    with pytest.raises(js.InputError, match="`lights` does not apply"):
        js.design_camera(js.load_lights(js.band_passes([450, 550, 650], 30)), count=2, lights=["a"])


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    run("design", "--behind", "nikon5100", "--count", 2, *FLAGS, *TINY_SEARCH, "--out", folder)
    return folder


@pytest.mark.slow
def test_filters_beat_plain_shots_and_the_report_says_how_to_shoot(rig):
    metrics = read(rig, "metrics")
    assert metrics["test"]["psnr"] > metrics["baselines"]["unfiltered"]["psnr"] + 1
    assert all(text in (rig / "report.html").read_text() for text in ("tripod", "Shot 2:"))


@pytest.mark.slow
def test_shots_come_as_files_in_order_and_white_frames_undo_their_exposures(
    rig, cubes, grid, tmp_path, capsys
):
    system, truth = js.load(rig), np.load(cubes / "test.npy")

    model = "--model", rig, "--white-level", 65535

    def shoot(name, values, gains=(1, 1)):
        frames = np.asarray(system.camera.operator(values)) * gains
        paths = [tmp_path / f"{name}{n}.png" for n in (9, 10)]
        for n, path in enumerate(paths):
            imagecodecs.imwrite(path, np.rint(65535 * frames[..., n]).astype("u2", "C"))
        return paths

    def error(*arguments):
        run("reconstruct", *arguments, *model, "--out", tmp_path / "out.npy", "--overwrite")
        return np.sqrt(np.mean((np.load(tmp_path / "out.npy") - truth) ** 2))

    shots = shoot("plain", truth)
    exact, expected = error(*shots), system.recover(system.camera.operator(truth)).values
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-3)
    elsewhere = *model, "--out", tmp_path / "no.npy"
    assert "swapped" in refused(capsys, "reconstruct", *shots[::-1], *elsewhere)
    assert "2 shots" in refused(capsys, "reconstruct", shots[0], *elsewhere)
    off, white = shoot("off", truth, (0.9, 0.6)), shoot("white", 1 + 0 * truth, (0.9, 0.6))
    assert error(*off, "--white", *white) < 1.2 * exact < error(*off, "--keep-order") / 1.5
    line = refused(capsys, "reconstruct", *off, "--white", *white[::-1], *elsewhere)
    assert "--white" in line
    assert "swapped" in line
    run("reconstruct", *shots, shots[0], off[1], *model, "--keep-order", "--out", tmp_path / "two")
    made = {path.stem for path in (tmp_path / "two").glob("*.npy")}
    assert made == {"plain9+plain10", "plain9+off10"}


@pytest.mark.slow
def test_a_network_trains_for_a_rig(rig, cubes, tmp_path):
    flags = ["--camera", rig, "--scenes", cubes, "--training.epochs", 1]
    run(*TINY_TRAINING, *flags, "--out", tmp_path)
    metrics = read(tmp_path, "metrics")
    assert js.load(tmp_path).camera.shots == 2
    assert metrics["test"]["psnr"] > metrics["baselines"]["wiener"]["psnr"] - 0.5


def test_an_acquisition_gives_its_gains_under_a_named_light(grid):
    acquisition = js.Acquisition(["flat", "3000K"], behind=js.load_camera("nikon5100", grid))
    flat, warm = acquisition.gains(grid)
    nm = np.array(grid)
    planck = nm**-5 / np.expm1(1.4388e7 / (3000 * nm))
    np.testing.assert_allclose(warm / warm[-1], planck / planck[-1], rtol=0.02)
    assert (acquisition.channels(grid) @ flat).max() == pytest.approx(1)
    assert acquisition.rig(grid).shape == (2, 2, len(grid))
