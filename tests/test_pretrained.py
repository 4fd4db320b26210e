"""The packaged network: what it serves, what it is kept from, and tuning and retraining it."""

import dataclasses
import json

import chex
import jax
import numpy as np
import optax
import pytest
from PIL import Image
from scipy.ndimage import convolve1d

import jaxspec as js
from jaxspec import metrics
from jaxspec.datasets import cave, libraries, standards
from jaxspec.datasets.network import PACKAGED, packaged_network
from jaxspec.datasets.priors import packaged_priors
from jaxspec.datasets.synthetic import dead_leaves
from jaxspec.errors import InputError
from jaxspec.evaluation.identity import published_sketches
from jaxspec.evaluation.scoring import measured_over_stated, trials
from jaxspec.imaging import Noise, capture
from jaxspec.io import hdf5
from jaxspec.pretraining.cameras import FAMILIES, Flaws, Parts, random_camera
from jaxspec.pretraining.patches import Patches
from jaxspec.pretraining.step import real_readings
from jaxspec.priors import GaussianPrior, NetworkPrior
from jaxspec.reconstruct import (
    build_mixture,
    build_pretrained,
    build_wiener,
    recover,
    recover_strips,
)
from jaxspec.reconstruct.coverage import MOST_NOISE, TYPICAL_READING, outside_training
from jaxspec.reconstruct.methods import MIXTURE, NETWORK, WIENER
from jaxspec.spectra import VISIBLE, Cube, Curves, even_grid
from jaxspec.training.plan import clipped
from jaxspec.training.scenes import Stored
from jaxspec.workflows.fitting import choose_method
from jaxspec.workflows.priors import ScenePriors
from tests.commands import read, refused, run

KEY = jax.random.key(0)


def camera_with(count, tile, grid=VISIBLE, **options):
    centres, step = np.linspace(grid[0] + 20, grid[-1] - 20, count, retstep=True)
    curves = 0.5 ** ((1.5 * (np.array(grid) - centres[:, None]) / step) ** 2)
    cells = tile and np.random.default_rng(0).permutation(np.prod(tile)).reshape(tile) % count
    filters = Curves(curves, grid, tuple(map(str, range(count))))
    return js.build_camera(filters, cells, **{"noise": 0.005, "max_exposure": 100} | options)


def painted(grid=VISIBLE, seed=300, size=120):
    return Cube(dead_leaves(seed, standards.reflectances(grid), size), grid)


def test_it_is_small_and_was_made_with_the_training_scenes_alone():
    network = packaged_network()
    names = network.fitted_on.keys() | network.validated_on.keys()
    assert PACKAGED.stat().st_size < 2_000_000
    assert (len(network.fitted_on), len(names)) == (16, 20)
    assert not names & set(cave.TEST_SCENES)
    assert set(network.fitted_on.values()) <= published_sketches().keys()


def two_shots():
    """Through a Bayer mosaic."""
    six = camera_with(6, None)
    return dataclasses.replace(six, tile=np.array([[0, 1], [1, 2]]), shots=2)


@pytest.mark.parametrize(
    "camera", [*(camera_with(5, t) for t in [(2, 3), (5, 5), None]), two_shots()]
)
def test_with_its_stages_silenced_it_is_wiener(camera):
    """Its own form of the kernel, and its coordinates, against the plain estimator's."""
    network = packaged_network()
    weights = {name: np.float32(value) for name, value in network.weights.items()}
    for name in (name for name in weights if ".head." in name):
        weights[name] *= 0
        if name.startswith("stages") and name.endswith("bias"):
            weights[name].reshape(4, -1)[:, 49] = -50  # No trust in the feedback.
    silenced = build_pretrained(dataclasses.replace(network, weights=weights), camera)
    frame = capture(camera, painted(size=60), KEY)
    expected = recover(camera, build_wiener(network.gaussian, camera), frame).values
    np.testing.assert_allclose(recover(camera, silenced, frame).values, expected, atol=2e-4)


@pytest.mark.parametrize(
    "camera",
    [
        camera_with(4, (2, 2)),
        two_shots(),
        pytest.param(camera_with(4, (2, 2), noise=0.1), marks=pytest.mark.slow),
        pytest.param(camera_with(16, (4, 4), noise=0.0), marks=pytest.mark.slow),
        pytest.param(camera_with(12, (7, 7), noise=0.02), marks=pytest.mark.slow),
        pytest.param(camera_with(5, None, noise=Noise(0.002, 1e-3)), marks=pytest.mark.slow),
        pytest.param(camera_with(6, (3, 3), blur=1.2, crosstalk=0.1), marks=pytest.mark.slow),
        pytest.param(camera_with(8, (4, 4), even_grid(450, 650, 5)), marks=pytest.mark.slow),
    ],
)
def test_it_beats_the_mixture_on_a_new_scene(camera):
    truth, priors = painted(camera.wavelengths), packaged_priors(camera.wavelengths)
    methods = build_pretrained(packaged_network(), camera), build_mixture(priors.mixture, camera)
    estimates = (recover(camera, each, capture(camera, truth, KEY)).values for each in methods)
    network, mixture = (metrics.psnr(each.clip(0, 1), truth.values) for each in estimates)
    assert network > mixture


def test_parts_leave_no_seam():
    camera = camera_with(8, (4, 4))
    network = build_pretrained(packaged_network(), camera)
    frame = np.asarray(capture(camera, painted(size=170), KEY))
    strips = list(recover_strips(camera, network, frame, side=12))
    assert len(strips) > 2
    whole = recover(camera, network, frame).values
    np.testing.assert_allclose(np.concatenate(strips), whole, atol=0.5 / 255)


def test_the_unit_of_the_readings_does_not_matter():
    camera = camera_with(4, (2, 2))
    frame, cubes = capture(camera, painted(), KEY), []
    for gain in (1, 50):
        scaled = dataclasses.replace(
            camera, responses=gain * camera.responses, noise=Noise(gain * 0.005)
        )
        cubes.append(recover(scaled, build_pretrained(packaged_network(), scaled), gain * frame))
    np.testing.assert_allclose(cubes[0].values, cubes[1].values, atol=1e-3)


@pytest.mark.parametrize(
    ("camera", "limit"),
    [
        (camera_with(2, (2, 2)), "3 to 32 channels"),
        (camera_with(4, (2, 2), noise=0.15), "noise up to"),
        (camera_with(4, (2, 2), max_exposure=0.02), "a third of white"),
        (camera_with(4, (2, 2), blur=3.0), "blur up to"),
        (camera_with(4, (2, 2), crosstalk=0.3), "crosstalk up to"),
        (camera_with(4, (9, 9)), "tiles up to"),
        (camera_with(4, (2, 2), even_grid(500, 580, 10)), "100 nm of them or more"),
        (camera_with(4, (2, 2), even_grid(400, 1200, 10)), "bands within"),
        (js.load_camera("srgb"), "colour matrix"),
        (js.load_camera("ntire-real"), "JPEG"),
    ],
)
def test_it_never_runs_where_it_was_not_trained_to(camera, limit):
    cubes = np.random.default_rng(0).random((3, 16, 16, len(camera.wavelengths)))
    scenes = js.load_scenes(cubes, camera.wavelengths)
    assert ScenePriors(scenes).methods(camera) == [WIENER, MIXTURE]
    with pytest.raises(InputError, match=limit):
        js.fit_reconstructor(camera, scenes, "network")


def test_it_is_validated_and_tested_only_on_scenes_that_it_was_not_fitted_on():
    cubes = {name: painted(seed=seed, size=48) for seed, name in enumerate("abcdef")}
    split, camera = js.load_scenes(cubes, test=["f"]), camera_with(4, (2, 2))
    digests = {scene.name: scene.digest for scene in split.train + split.test}

    def priors_with_a_network_fitted_on(names):
        priors = ScenePriors(split)
        network = dataclasses.replace(packaged_network(), fitted_on={n: digests[n] for n in names})
        priors.network = lambda: network
        return priors

    priors = priors_with_a_network_fitted_on("abc")
    assert [[s.name for s in group] for group, _ in priors.folds(network=True)] == [["d"], ["e"]]
    assert len(list(priors.folds())) == 5
    leaky = priors_with_a_network_fitted_on("af")
    assert NETWORK in priors.methods(camera)
    assert NETWORK not in leaky.methods(camera)
    with pytest.raises(InputError, match="made with the test scenes f"):
        choose_method(leaky, camera, "network")


def test_a_saved_system_remembers_the_networks_scenes(tmp_path):
    system = js.fit_reconstructor(camera_with(4, (2, 2)), [painted(size=48)] * 2, "network")
    for each in (system, js.load(js.save(system, tmp_path / "run"))):
        assert set(packaged_network().fitted_on.values()) <= set(each.origin.fitted.values())


@pytest.mark.slow
def test_its_uncertainty_is_calibrated_on_the_test_scenes(real_data):
    gels = js.load_filters("roscolux").filters
    chosen = [
        n for n, name in enumerate(gels.names) if name[:4] in ("#22 ", "#27 ", "#84 ", "#86 ")
    ]
    camera = js.build_camera(gels.take(chosen[:4]), [[1, 3], [2, 0]], noise=0.005)
    system = js.System(camera, build_pretrained(packaged_network(), camera))
    ratios = measured_over_stated(system, trials({"": system}, js.load_scenes("cave").test))
    assert np.all((ratios > 0.5) & (ratios < 2)), ratios


@pytest.mark.slow
def test_tuning_gains_and_never_returns_worse_than_its_start():
    """The scenes have two colours, which is quick to learn."""
    two = standards.reflectances(VISIBLE)[[40, 170]]
    cubes, camera = [dead_leaves(seed, two, 64) for seed in range(3)], camera_with(3, (2, 2))
    options = {"steps": 20, "epochs": 2, "batch": 4, "patch": 16}
    tuned = js.train("pretrained", camera, cubes, **options)
    assert tuned.history.validation[-1]["psnr"] > tuned.history.validation[0]["psnr"] + 1
    uphill = js.train("pretrained", camera, cubes, optimizer=optax.sgd(-1e-3), **options)
    assert uphill.history.best_step == 0
    start = build_pretrained(packaged_network(), camera)
    chex.assert_trees_all_equal(uphill.reconstructor.weights, start.weights)
    new = js.Cube(dead_leaves(9, two, 64), VISIBLE)
    frame = capture(camera, new, KEY)
    error = metrics.rmse(tuned.system.recover(frame).values, new.values)
    assert 0.6 < error / tuned.reconstructor.variance(frame[..., None]).mean() ** 0.5 < 1.6


def test_random_cameras_are_all_within_its_limits_and_patches_within_full_scale():
    random, colours = np.random.default_rng(0), standards.reflectances(VISIBLE)
    parts = Parts(VISIBLE, colours, colours[:30].reshape(10, 3, -1), colours[50:60] + 0.1)
    for family in FAMILIES * 4:
        camera = random_camera(random, family, parts, packaged_network().gaussian)
        assert camera.noise.variance(np.array([TYPICAL_READING])) <= 1.12 * MOST_NOISE**2
        # Without its noise, whose limit would hide the later ones.
        assert not outside_training(dataclasses.replace(camera, noise=Noise()), VISIBLE)
    patches = Patches(*([Stored.of(painted(seed=seed))] for seed in range(3)), colours, 0)
    drawn = np.concatenate([patches.draw(step, 10, (24, 20), 1.0) for step in range(20)])
    assert (drawn.shape[1:], drawn.min() >= 0, drawn.max()) == ((24, 20, 31), True, 1)
    steps = np.abs(drawn - np.roll(drawn, 1, axis=1)).mean(axis=(0, 2, 3))
    unrelated = np.abs(drawn - np.roll(drawn, 12, axis=1)).mean()
    assert steps.max() < unrelated / 2  # They wrap around with no false edge.


def test_flaws_in_training_have_the_sizes_that_they_state():
    camera = camera_with(4, (2, 2), noise=0.0)
    network = build_pretrained(packaged_network(), camera)
    cube = painted(size=64).values
    scene = jax.numpy.asarray(cube @ np.linalg.inv(packaged_network().spectra))

    def readings(key=KEY, **flaws):
        return np.asarray(real_readings(network, Flaws(**flaws), scene, key))

    exact, soft = readings(), readings(blur=1.0)
    np.testing.assert_allclose(exact, camera.operator(cube), atol=1e-4)
    taps = np.array([1, 4, 6, 4, 1]) / 16  # Their standard deviation is one pixel.
    blurred = convolve1d(convolve1d(cube, taps, 0, mode="wrap"), taps, 1, mode="wrap")
    np.testing.assert_allclose(soft, camera.operator(blurred), atol=1e-4)
    assert np.mean(readings(missing=0.25) != exact) == pytest.approx(0.25, abs=0.05)


def test_the_libraries_hold_reflectances(real_data):
    if not (real_data / "libraries").is_dir():
        pytest.skip("JAXSPEC_DATA does not hold the libraries")
    skin, surfaces = libraries.nist_skin(VISIBLE), libraries.simon_fraser(VISIBLE)
    assert (len(skin), len(surfaces)) == (100, 1995 - 355)
    assert np.all(skin[:, -1] > skin[:, 2])  # Skin is red.
    plants_and_plastics = libraries.usgs(VISIBLE)
    assert len(plants_and_plastics) > 400
    assert -0.05 < plants_and_plastics.min() < plants_and_plastics.max() < 1.5


@pytest.mark.slow
@pytest.mark.usefixtures("unchecked_shapes")  # A batch stacks its cameras, tiles and all.
def test_the_recipe_makes_a_network_that_can_be_used(real_data, tmp_path, capsys):
    small = "--scenes synthetic --width 8 --stages 1 --cameras 14 --painted 1 --batch 2"
    short = "--epochs 1 --steps-per-epoch 2"
    photos, tmp_path = tmp_path / "photos", tmp_path / "run"
    photos.mkdir()
    Image.fromarray(np.uint8(255 * painted(size=140).values[..., [22, 14, 5]])).save(
        photos / "a.png"
    )
    flags = *small.split(), *short.split(), "--photos", photos
    run("pretrain", "--config", "network", *flags, "--out", tmp_path)
    assert list(read(tmp_path, "run")["data"]["photos"]) == ["a.png"]
    network = hdf5.load(tmp_path / "network.h5", (NetworkPrior, GaussianPrior))
    assert network.weights["stages.0.head.kernel"].any()
    assert network.fitted_on.keys() | network.validated_on.keys() == {
        *read(tmp_path, "run")["data"]["fitted"]
    }
    assert json.loads((tmp_path / "log.jsonl").read_text().splitlines()[-1])["step"] == 2
    system, truth = js.fit_reconstructor(camera_with(4, (2, 2)), prior=network), painted()
    assert metrics.psnr(system.recover(system.simulate(truth, KEY)).values, truth.values) > 28
    assert "no camera" in refused(capsys, "evaluate", "--model", tmp_path, "--scenes", "synthetic")


def test_muon_orthogonalises_the_inner_kernels_and_leaves_the_rest_to_adam():
    random, optimizer = np.random.default_rng(0), clipped("muon", optax.constant_schedule(1.0), 0)
    shapes = {"body.conv.kernel": (3, 3, 4, 8), "head.kernel": (8, 4), "body.conv.bias": (8,)}
    gradients = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    gradients["body.conv.kernel"] *= np.float32(np.geomspace(1, 20, 8))
    steps, _ = jax.jit(optimizer.update)(gradients, optimizer.init(gradients), gradients)
    assert np.linalg.cond(steps.pop("body.conv.kernel").reshape(-1, 8)) < 2
    for name, step in steps.items():  # Adam's first step has one size everywhere.
        np.testing.assert_allclose(step / -np.sign(gradients[name]), np.abs(step).max(), rtol=1e-3)


@pytest.mark.slow
def test_it_serves_the_near_infrared_behind_that_prior():
    grid = even_grid(600, 1000, 20)
    camera, scenes = camera_with(4, (2, 2), grid), js.load_scenes("synthetic", grid)
    systems = {name: js.fit_reconstructor(camera, None, name) for name in ("network", "wiener")}
    scores = js.evaluate(systems, scenes.test)
    assert scores["network"]["psnr"] > scores["wiener"]["psnr"] + 0.5
