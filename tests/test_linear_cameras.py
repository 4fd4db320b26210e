"""Cameras that are any linear function or have any lens, and Wiener's iteration for them."""

import dataclasses
import json

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.fft
import scipy.ndimage
from flax import nnx

import jaxspec as js
from jaxspec import imaging, metrics, reconstruct
from jaxspec.cli import main
from jaxspec.priors import GaussianPrior
from jaxspec.priors.gaussian import RING_SHARES
from jaxspec.spectra import even_grid

GRID = even_grid(400.0, 700.0, 20.0)
BANDS, KEY = len(GRID), jax.random.key(0)
MASK = np.float32(np.random.default_rng(0).random((128, 128)) < 0.5)
FILTERS = js.band_passes([450, 520, 590, 660], 80, wavelengths=GRID)
TILE = [[0, 1], [3, 2]]


def coded(mask, cube):
    cube = cube * mask[: cube.shape[0], : cube.shape[1], None]
    return sum(jnp.pad(cube[..., n], [(0, 0), (n, BANDS - 1 - n)]) for n in range(BANDS)) / BANDS


def cassi(cube):
    return coded(MASK, cube)


CASSI = js.linear_camera(cassi, GRID, noise=0.002)


def random(*shape):
    return np.random.default_rng(1).random(shape, np.float32)


@pytest.fixture(scope="module")
def crops(scenes):
    corners = [np.s_[:48, :64], np.s_[100:148, 100:164]]
    return [scene.load().crop(*corner) for scene in scenes for corner in corners]


class Mine(nnx.Module):
    def __init__(self, inputs=BANDS, outputs=BANDS):
        zeros = nnx.initializers.zeros
        self.conv = nnx.Conv(inputs, outputs, (3, 3), kernel_init=zeros, rngs=nnx.Rngs(0))

    def __call__(self, x):
        return x + self.conv(x)


@pytest.mark.parametrize(
    "forward",
    [
        cassi,
        lambda x: x[::2, ::2],
        lambda x: jnp.stack([x.sum(axis=2), x[::-1, :, 0]]),
        lambda x: jnp.fft.irfft2(jnp.fft.rfft2(x.mean(axis=2)) * 0.5, x.shape[:2]),
    ],
)
def test_its_adjoint_is_the_transpose_and_gives_the_scenes_size(forward):
    camera, scene = js.linear_camera(forward, GRID), random(12, 20, BANDS)
    stored = imaging.capture(camera, js.Cube(scene, GRID), KEY)
    np.testing.assert_allclose(stored, forward(scene), atol=1e-5)
    readings = np.atleast_3d(random(*stored.shape) - 0.5)
    back = camera.operator.adjoint(readings)
    assert back.shape == scene.shape
    assert np.vdot(back, scene) == pytest.approx(np.vdot(readings, forward(scene)), abs=1e-3)


@pytest.mark.parametrize("size", [(12, 18), (7, 15)])
def test_a_functions_ffts_run_as_products_that_cannot_deadlock(size):
    def forward(x, xp=jnp):
        halved = xp.fft.rfft2(x, axes=(0, 1)) * (1 + 2j)
        whole = xp.fft.ifft(xp.fft.fftn(x)[::-1], axis=1)
        return xp.fft.irfft2(halved, x.shape[:2], axes=(0, 1)) + (whole.real - whole.imag) / 100

    camera, scene = js.linear_camera(forward, GRID), random(*size, BANDS)
    np.testing.assert_allclose(camera.operator(scene), forward(np.float64(scene), np), atol=1e-5)
    assert "fft_type" not in str(jax.make_jaxpr(camera.operator.adjoint)(scene))


def test_cameras_beside_one_that_crops_are_scored_on_its_pixels(gaussian_prior, crops):
    cameras = js.linear_camera(cassi, GRID, size=(32, 40)), js.build_camera(FILTERS, TILE)
    systems = {str(n): js.fit_reconstructor(c, prior=gaussian_prior) for n, c in enumerate(cameras)}
    table = js.evaluate(systems, crops[:1], metrics={"sum": lambda truth: truth.sum()})
    expected = pytest.approx(crops[0].values[8:40, 12:52].sum(), rel=1e-5)
    assert [scores["sum"] for scores in table.values()] == [expected] * 2


def test_the_commands_take_a_function_from_a_recipe(tmp_path, gaussian_prior, crops):
    (recipe := tmp_path / "mine.py").write_text(
        "from jaxspec.settings import TrainSettings as get_config\n"
        "from tests.test_linear_cameras import cassi\n"
        "def get_objects():\n    return {'like': cassi}\n"
    )
    js.write_cube(cube := tmp_path / "cube.h5", crops[0])
    model = js.save(js.fit_reconstructor(CASSI, prior=gaussian_prior), tmp_path / "run")
    flags, frame = ["--model", str(model), "--config", str(recipe)], tmp_path / "frame.npy"
    assert main(["simulate", str(cube), *flags, "--out", str(frame)]) == 0
    assert np.std(np.load(frame) - cassi(crops[0].values)) == pytest.approx(0.002, rel=0.1)
    assert main(["evaluate", "--scenes", str(cube), *flags, "--out", str(tmp_path / "out")]) == 0
    assert main(["reconstruct", str(frame), *flags, "--out", str(tmp_path / "cubes")]) == 2


def test_its_responses_are_its_mean_readings_of_an_even_scene():
    curves = random(3, BANDS)
    camera = js.linear_camera(lambda x: x[::2] @ curves.T, GRID)
    np.testing.assert_allclose(camera.responses, curves, rtol=1e-4)


@pytest.mark.parametrize(
    ("forward", "cause"),
    [
        (lambda x: x.mean(axis=2) + 0.01, "not linear"),
        (lambda x: x.mean(axis=2) ** 2, "not linear"),
        (lambda x: x.clip(0, 1), "not linear"),
        (lambda x: jnp.round(x * 65535) / 65535, "not linear"),
        (lambda x: x * np.random.default_rng().random(x.shape), "not linear"),
        (lambda x: 0 * x, "reads nothing"),
        (lambda x: np.asarray(x).sum(axis=2), "fails on a JAX array"),
        (lambda x: (x, x), "one array"),
        (lambda x: jnp.fft.fft2(x), "real"),
        (lambda x: x * np.ones((30, 50, 1)), "`size`"),
    ],
)
def test_what_is_no_linear_function_is_refused(forward, cause):
    with pytest.raises(js.InputError, match=cause):
        js.linear_camera(forward, GRID)


def test_a_function_of_one_size_sees_the_middle_of_a_scene_only_if_it_is_told_to():
    def fixed(cube):
        return (cube * MASK[:32, :32, None]).sum(axis=2)

    scene = js.Cube(random(40, 36, BANDS), GRID)
    with pytest.raises(js.InputError, match=r"\(40, 36, 16\).*`size`"):
        imaging.capture(js.linear_camera(fixed, GRID), scene, KEY)
    system = js.System(js.linear_camera(fixed, GRID, size=(32, 32)), lambda readings: readings)
    np.testing.assert_allclose(system.simulate(scene, KEY), fixed(scene.values[4:36, 2:34]), 1e-5)


def test_readings_that_leave_the_size_open_are_refused():
    camera = js.linear_camera(lambda x: x[::4, ::4], GRID)
    with pytest.raises(js.InputError, match=r"size \(30, 32\).*\(32, 32\)"):
        imaging.capture(camera, js.Cube(random(30, 32, BANDS), GRID), KEY)


def test_a_function_whose_global_has_changed_makes_another_camera():
    gain = [1.0]

    def forward(cube):
        return gain[0] * cube

    assert js.linear_camera(forward, GRID).operator(np.ones((64, 64, BANDS), "f4")).max() == 1
    gain[0] = 2.0
    assert js.linear_camera(forward, GRID).operator(np.ones((64, 64, BANDS), "f4")).max() == 2


def test_the_iteration_reaches_the_dense_formula():
    """The prior is flat within the bins that the iteration uses, and has three bands."""
    side, noise, matrix = 32, 0.05, random(3, 3) - 0.3
    matrix, counts = matrix @ matrix.T, (RING_SHARES > 0).sum(axis=(1, 2))
    power = 1 / (1 + np.arange(len(counts))) ** 2
    prior = GaussianPrior(np.ones(3), (power * counts / 64**2)[:, None, None] * matrix)
    by_frequency = np.einsum("r,rab->ab", power, RING_SHARES > 0)[:33, :33]
    by_bin = scipy.ndimage.uniform_filter(by_frequency, 2)[1:, 1:]
    cosines = np.kron(*[scipy.fft.dct(np.eye(side), norm="ortho", axis=0)] * 2)
    covariance = np.kron(cosines.T * by_bin.ravel() @ cosines, matrix)
    sensing = np.random.default_rng(2).standard_normal((400, 3 * side**2)) / 10

    camera = js.linear_camera(
        lambda x: np.float32(sensing) @ x.ravel(), [500, 550, 600], noise=noise, size=(side, side)
    )
    readings = sensing @ covariance @ np.random.default_rng(3).standard_normal(len(covariance))
    among = sensing @ covariance @ sensing.T + noise**2 * np.eye(400)
    expected = covariance @ sensing.T @ np.linalg.solve(among, readings)
    estimate = js.System(camera, reconstruct.build_wiener(prior, camera)).recover(readings)
    assert np.linalg.norm(estimate.values.ravel() - expected) < 0.01 * np.linalg.norm(expected)


@pytest.mark.parametrize("noise", [0.0, 0.005, js.Noise(0.002, 0.001)])
def test_a_mosaic_as_a_function_does_as_well_as_the_fast_wiener(gaussian_prior, scenes, noise):
    mosaic = js.build_camera(FILTERS, TILE, noise=noise)
    function = js.linear_camera(lambda x: mosaic.operator(x), GRID, noise=noise)
    systems = {
        name: js.fit_reconstructor(camera, method="wiener", prior=gaussian_prior)
        for name, camera in {"fast": mosaic, "function": function}.items()
    }
    table = js.evaluate(systems, [scenes[0].load().crop(slice(120), slice(100))])
    assert table["function"]["psnr"] == pytest.approx(table["fast"]["psnr"], abs=0.3)


def test_a_scene_of_several_blocks_has_no_seam(gaussian_prior, scenes):
    mosaic = js.build_camera(FILTERS, TILE, noise=0.005)
    function = js.linear_camera(lambda x: mosaic.operator(x), GRID, noise=0.005)
    truth = np.concatenate([(strip := scenes[0].load().values[:192, :32]), strip[::-1]])
    readings = mosaic.operator(jnp.asarray(truth))
    fast, blocks = (
        metrics.rmse(reconstruct.build_wiener(gaussian_prior, c)(readings)[184:200], truth[184:200])
        for c in (mosaic, function)
    )
    assert blocks < 1.15 * fast


def test_a_random_mosaic_is_served_in_parts_as_it_is_whole(gaussian_prior, scenes):
    tile = np.random.default_rng(0).integers(4, size=(40, 40))
    system = js.fit_reconstructor(js.build_camera(FILTERS, tile, noise=0.005), prior=gaussian_prior)
    truth = np.tile(scenes[0].load().values[:200, :40], (3, 1, 1))
    frame = np.asarray(system.simulate(js.Cube(truth, GRID), KEY))
    parts = np.concatenate(list(reconstruct.recover_strips(*system, frame, side=64)))
    whole = float(metrics.psnr(system.recover(frame).values, truth))
    assert metrics.psnr(parts, truth) == pytest.approx(whole, abs=0.1)
    assert whole > 27


@pytest.mark.parametrize("size", [(9, 7), (140, 12)])
@pytest.mark.parametrize("shape", [(3, 5), (3, 5, BANDS), (11, 11, 1)])
def test_any_psf_is_scipys_convolution(shape, size):
    psf, scene = random(*shape), random(*size, BANDS)
    psfs = np.broadcast_to(np.atleast_3d(psf / psf.sum(axis=(0, 1))), (*shape[:2], BANDS))
    margins = [(side // 2,) * 2 for side in shape[:2]]
    inside = tuple(slice(side // 2, -(side // 2)) for side in shape[:2])
    planes = (np.pad(scene[..., n], margins, "symmetric") for n in range(BANDS))
    blurred = [scipy.ndimage.convolve(x, psfs[..., n])[inside] for n, x in enumerate(planes)]
    expected = np.dstack(blurred) @ js.build_camera(FILTERS).responses.T

    def read(blur):
        return js.build_camera(FILTERS, blur=blur).operator(jnp.asarray(scene))

    for readings in read(psf), jax.jit(read)(psf):
        np.testing.assert_allclose(readings, expected, atol=2e-5)


def test_only_a_lens_that_needs_it_leaves_the_fast_route(gaussian_prior):
    def route(blur):
        camera = js.build_camera(FILTERS, TILE, blur=blur, crosstalk=0.1)
        return type(reconstruct.build_wiener(gaussian_prior, camera))

    assert route(np.ones((3, 3))) is route(np.full(BANDS, 1.0)) is reconstruct.Wiener
    assert route(np.eye(3)) is route(np.linspace(0, 2, BANDS)) is reconstruct.IterativeWiener
    with pytest.raises(js.InputError, match="last axis must be that of the 16 bands"):
        route([1.0, 2.0, 3.0])


@pytest.mark.parametrize("method", ["network", "mixture", "sparse"])
@pytest.mark.parametrize("camera", [CASSI, js.build_camera(FILTERS, TILE, blur=np.eye(3))])
def test_a_method_that_would_ignore_the_camera_refuses_it(camera, method):
    with pytest.raises(js.InputError, match="cannot serve this camera, as it"):
        js.fit_reconstructor(camera, method=method)


def test_a_design_refuses_an_asymmetric_lens():
    with pytest.raises(js.InputError, match="`blur`.*flipped"):
        js.design_camera("generic", blur=np.eye(3), thorough=False)


def test_a_fringed_lens_is_stored_and_serves_the_commands(tmp_path, gaussian_prior, crops):
    camera = js.build_camera(FILTERS, TILE, blur=np.linspace(0.3, 1.5, BANDS), noise=0.002)
    system = js.fit_reconstructor(camera, prior=gaussian_prior)
    np.save(tmp_path / "frame.npy", frame := np.asarray(system.simulate(crops[0], KEY)))
    js.save(system, tmp_path / "run")
    words = "reconstruct", tmp_path / "frame.npy", "--model", tmp_path / "run"
    assert main([*map(str, words), "--out", str(tmp_path / "cube.npy")]) == 0
    assert metrics.psnr(np.load(tmp_path / "cube.npy"), system.recover(frame).values) > 60


def test_the_gradient_through_the_iteration_is_the_finite_difference(gaussian_prior, crops):
    truth, towards = jnp.asarray(crops[0].values[:32, :32]), MASK - 0.5

    @jax.jit
    def error(step):
        mask = 0.5 + step * towards
        camera = js.linear_camera(lambda x: coded(mask, x), GRID, noise=0.01, size=(32, 32))
        estimate = reconstruct.build_wiener(gaussian_prior, camera)(camera.operator(truth))
        return jnp.mean((estimate - truth) ** 2)

    assert jax.grad(error)(0.5) == pytest.approx(float(error(0.55) - error(0.45)) / 0.1, rel=0.05)


def test_it_is_trained_reported_and_loaded_again(tmp_path, crops):
    scenes = js.load_scenes(crops)
    first = js.fit_reconstructor(CASSI, scenes)
    options = {"front": first, "steps": 6, "epochs": 1, "batch": 2, "patch": 16}
    mine = js.train(Mine(), CASSI, scenes, **options, out=tmp_path / "run")
    assert set(mine.scores) == {"result", "wiener"}
    assert "your cassi" in (tmp_path / "run/report.html").read_text()
    frame = np.asarray(first.simulate(crops[0], KEY))
    for like in CASSI, cassi:
        again = js.load(tmp_path / "run", like=[Mine(), like])
        np.testing.assert_array_equal(again.recover(frame).values, mine.recover(frame).values)
    with pytest.raises(js.InputError, match="your own cassi"):
        js.load(tmp_path / "run", like=Mine())
    other = js.linear_camera(lambda x: coded(1 - MASK, x), GRID)
    with pytest.raises(js.InputError, match="reads otherwise"):
        js.load(tmp_path / "run", like=[Mine(), other])
    with pytest.raises(js.InputError, match="`out`|overwrite"):
        js.train(Mine(), other, scenes, **options, out=tmp_path / "run")


def test_a_pytrees_mask_is_restored(tmp_path, gaussian_prior, crops):
    def camera_of(mask):
        return js.linear_camera(jax.tree_util.Partial(coded, mask), GRID, noise=0.002)

    system = js.fit_reconstructor(camera_of(MASK), prior=gaussian_prior)
    again = js.load(js.save(system, tmp_path), like=camera_of(np.ones_like(MASK)))
    np.testing.assert_array_equal(
        frame := again.simulate(crops[0], KEY), system.simulate(crops[0], KEY)
    )
    np.testing.assert_array_equal(again.recover(frame).values, system.recover(frame).values)
    assert json.loads((tmp_path / "camera.json").read_text())["function"][0] == "Partial"


@pytest.mark.slow
def test_a_mask_is_learned_with_a_network_and_kept(tmp_path, crops):
    def camera_of(logits):
        mask = jax.nn.sigmoid(logits)
        return js.linear_camera(lambda x: coded(mask, x), GRID, noise=0.002, size=(32, 32))

    start = 0.1 * (MASK[:32, :32] - 0.5)  # Nearly grey, so it codes next to nothing.
    options = {"front": "wiener", "steps": 20, "batch": 2, "epochs": 1, "learning_rate": 1e-5}
    learned = {"parameters": start, "camera_optimizer": optax.adam(0.3)}
    joint = js.train(Mine(), camera_of, crops, **options, **learned)
    fixed = js.fit_reconstructor(camera_of(start), crops)
    again = js.load(js.save(joint, tmp_path), like=[Mine(), camera_of])
    table = js.evaluate({"fixed": fixed, "joint": joint, "again": again}, "synthetic")
    assert table["joint"]["psnr"] > table["fixed"]["psnr"] + 1
    assert table["again"]["psnr"] == pytest.approx(table["joint"]["psnr"], abs=0.01)


def test_a_module_may_make_the_scenes_size_from_the_readings(crops):
    class Enlarging(Mine):
        def __call__(self, x):
            return super().__call__(x.repeat(2, axis=1).repeat(2, axis=2))

    camera = js.linear_camera(lambda x: x[::2, ::2], GRID)
    with pytest.raises(js.InputError, match=r"must make \(16, 32, 32, 16\).*`front`"):
        js.train(Mine(), camera, crops)
    mine = js.train(Enlarging(), camera, crops, steps=2, epochs=1, batch=2)
    assert mine.recover(random(5, 7, BANDS)).shape == (10, 14, BANDS)


def test_reused_estimates_depend_on_the_step_alone_and_fit_their_truth(crops):
    first = js.fit_reconstructor(CASSI, crops)
    options = {"front": first, "steps": 2, "epochs": 1, "batch": 4, "patch": 24}
    trainer = js.train(Mine(), CASSI, crops, **options).trainer
    plan = dataclasses.replace(trainer.plan, steps=4)
    in_turn, resumed = (trainer.data.estimate_sampler(plan) for _ in range(2))
    *_, batch = map(in_turn, range(0, 41, 10))
    np.testing.assert_array_equal(batch.readings, resumed(40).readings)
    assert metrics.rmse(batch.readings, batch.spectra) < 0.5 * batch.spectra.std()
