"""The Python API, on users' own scenes, priors, modules, losses, objectives and reconstructors."""

import dataclasses
import itertools
import json

import chex
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import optax
import pytest
from flax import nnx

import jaxspec as js
from jaxspec.design.enumeration import exhaustive_search
from jaxspec.reconstruct import Linear, build_wiener
from tests.commands import read, refused, run

KEY, TILE = jax.random.key(0), [[0, 1], [2, 3]]
SMALL = {"steps": 45, "epochs": 2, "batch": 4, "patch": 16}
QUICK = {"search": js.GeneticSearch(50, 1, 1), "thorough": False}


class Normed(nnx.Module):
    def __init__(self, rngs, width=8):
        self.conv = nnx.Conv(16, width, (3, 3), rngs=rngs)
        self.norm = nnx.BatchNorm(width, momentum=0.8, rngs=rngs)
        self.dropout = nnx.Dropout(0.2, rngs=rngs)
        self.head = nnx.Linear(width, 16, rngs=rngs)

    def __call__(self, x):
        return x + 0.05 * self.head(self.dropout(nnx.relu(self.norm(self.conv(x)))))


@pytest.fixture(scope="module")
def arrays(cubes):
    return [np.load(path) for path in sorted(cubes.glob("*.npy"))]


@pytest.fixture(scope="module")
def split(arrays, grid):
    return js.load_scenes(arrays, grid)


@pytest.fixture(scope="module")
def camera(grid):
    return js.build_camera(js.band_passes([440, 510, 580, 650], 80, grid), TILE, noise=0.005)


@pytest.fixture(scope="module")
def wiener(camera, split):
    return js.fit_reconstructor(camera, split, method="wiener")


@pytest.fixture(scope="module")
def trained(camera, split, wiener):
    module = Normed(nnx.Rngs(0))
    before = jax.tree.map(np.array, nnx.state(module, nnx.Any(nnx.Param, nnx.BatchStat)))
    decayed = optax.adamw(1e-2, mask=lambda weights: {n: "kernel" in n for n in weights})
    own = {"optimizer": decayed, "loss": lambda x, truth: jnp.abs(x - truth).mean()}
    result = js.train(module, camera, split, front=wiener, **SMALL, **own)
    chex.assert_trees_all_equal(before, nnx.state(module, nnx.Any(nnx.Param, nnx.BatchStat)))
    return result


def test_batch_norm_learns_its_statistics_and_dropout_stops_with_training(trained, wiener, split):
    assert np.mean(trained.history.loss[-10:]) < 0.9 * np.mean(trained.history.loss[:3])
    assert [row["step"] for row in trained.history.validation] == [23, 45]
    module, frame = trained.module, wiener.simulate(split.test[0].load(), KEY)
    assert np.abs(module.norm.mean[...]).max() > 0.01
    assert module.dropout.deterministic
    expected = module(wiener.recover(frame).values[None])[0]
    np.testing.assert_allclose(trained.recover(frame).values[:, :88], expected[:, :88], atol=1e-5)


def test_evaluate_gives_the_literal_psnr_and_leaves_out_what_was_fitted_on(wiener, split):
    noiseless = dataclasses.replace(wiener.camera, noise=js.Noise())
    system, truth = dataclasses.replace(wiener, camera=noiseless), split.test[0].load()
    table = js.evaluate({"mine": system}, [*split.train, *split.test])
    errors = (
        np.float64(system.recover(system.simulate(truth, KEY)).values).clip(0, 1) - truth.values
    )
    assert table["mine"]["psnr"] == pytest.approx(-10 * np.log10(np.mean(errors**2)), abs=1e-3)
    assert table["mine"].fitted_on == ("scene_0", "scene_1", "scene_2")
    assert f"{table['mine']['psnr']:.2f}" in str(table)
    with pytest.raises(js.InputError, match="fitted on every one"):
        js.evaluate(wiener, split.train)["system"]["psnr"]


def test_an_own_module_is_stored_without_its_code(trained, split, tmp_path, capsys):
    js.save(trained, str(folder := tmp_path / "run"))
    js.save(trained, folder)  # The same again changes nothing.
    again = js.load(str(folder), like=Normed(nnx.Rngs(1)))
    table = js.evaluate({"before": trained, "after": again}, split)
    assert table["after"]["psnr"] == table["before"]["psnr"]
    assert table["after"]["psnr"] == pytest.approx(read(folder, "metrics")["test"]["psnr"])
    assert "Normed" in (folder / "report.html").read_text()
    assert js.evaluate(again, split.train[:1])["system"].fitted_on
    with pytest.raises(js.InputError, match=r"conv\.bias of shape \(8,\), but .* \(4,\)"):
        js.load(folder, like=Normed(nnx.Rngs(0), width=4))
    assert "give --config" in refused(
        capsys, "evaluate", "--model", folder, "--scenes", "synthetic"
    )


def grey(readings):
    return np.repeat(np.asarray(readings), 16, axis=-1)


def test_a_plain_function_is_a_reconstructor(camera, wiener, split, tmp_path):
    js.save(js.System(camera, grey), tmp_path / "run")
    systems = {"grey": (camera, grey), "<b>": js.load(tmp_path / "run", like=grey), "own": wiener}
    table = js.evaluate(systems, split.test)
    assert table["grey"]["psnr"] == table["<b>"]["psnr"] < table["own"]["psnr"] - 3
    table.write_report(str(tmp_path / "page.html"))
    assert "<b>" not in (tmp_path / "page.html").read_text() + table._repr_html_()
    with pytest.raises(js.InputError, match="overwrite"):
        js.save(wiener, tmp_path / "run")
    with pytest.raises(js.InputError, match="put the bands last"):
        js.evaluate((camera, lambda readings: readings[..., 0]), split.test)


def test_an_own_pytree_keeps_its_arrays(camera, tmp_path):
    def scaled(gains, readings):
        return readings * gains

    js.save(js.System(camera, jax.tree_util.Partial(scaled, np.arange(16.0))), tmp_path)
    again = js.load(tmp_path, like=jax.tree_util.Partial(scaled, np.zeros(16)))
    np.testing.assert_array_equal(again.recover(np.ones((2, 2))).values[0, 0], np.arange(16))


def test_an_own_objective_prior_and_method_design_a_camera(catalogue, split, gaussian_prior):
    few, used = catalogue.take(range(62, 92, 4)), []

    def dimmest(responses, variance):
        return 1 / responses.sum(axis=-1).min()

    def method(priors, camera):
        used.append(priors.gaussian())
        return Linear(np.linalg.pinv(camera.responses).T)

    own = {"objective": dimmest, "prior": gaussian_prior, "method": method}
    found = js.design_camera(few, split, None, 2, search=exhaustive_search, thorough=False, **own)
    brightest = np.argsort(few.values.sum(axis=1))[-2:]
    assert found.filters.values.sum() == pytest.approx(few.values[brightest].sum())
    assert used[0] is gaussian_prior
    assert "your own objective, dimmest" in str(found)


def test_python_takes_the_files_and_layouts_that_the_flags_do(tmp_path):
    (tmp_path / "qe.csv").write_text("nm,QE\n400,0.5\n550,0.6\n700,0.4")
    (tmp_path / "prices.csv").write_text("Name,Price\n*,2")
    rules = js.Requirements(pattern="Bayer", prices=tmp_path / "prices.csv")
    sensing = {"sensor": tmp_path / "qe.csv", "full_well": 10_000, "read_noise": 5}
    found = js.design_camera(
        "narrow", count=3, requirements=rules, method="wiener", **sensing, **QUICK
    )
    assert found.camera.tile[0, 1] == found.camera.tile[1, 0]
    assert (found.camera.noise.read, found.camera.noise.shot) == pytest.approx((5e-4, 1e-4))
    assert [part.price for channel in found.order for part in channel.parts] == [2, 2, 2]


def test_a_saved_design_is_the_commands(cubes, grid, tmp_path):
    found = js.design_camera(
        "generic", js.load_scenes(cubes, grid), method="wiener", blur=1, **QUICK
    )
    js.save(found, tmp_path / "python")
    flags = ["--population", 50, "--generations", 1, "--reconstruct", "wiener", "--blur", 1]
    flags += ["--scenes", cubes, "--wavelengths", "400:700:20", "--quick"]
    run("design", *flags, "--out", tmp_path / "command")
    ours, theirs = (tmp_path / name for name in ("python", "command"))
    assert read(ours, "camera") == read(theirs, "camera")
    assert read(ours, "metrics")["baselines"] == read(theirs, "metrics")["baselines"]
    assert np.shape(read(ours, "camera")["psf"]) == (9, 9)
    assert read(ours, "metrics")["test"] == read(theirs, "metrics")["test"]
    chex.assert_trees_all_equal(js.load(ours).reconstructor, js.load(theirs).reconstructor)
    assert (ours / "order.csv").read_bytes() == (theirs / "order.csv").read_bytes()
    assert len(found.plot().axes) > 4


@pytest.mark.slow
def test_filters_that_are_learned_with_a_network_gain_and_are_named(split, grid, catalogue):
    def camera_of(centres):
        return js.build_camera(js.band_passes(centres, 70, grid), TILE, noise=0.005)

    start, sizes = [520, 540, 560, 580], SMALL | {"steps": 200}
    moving = {"parameters": start, "camera_optimizer": optax.adam(2.0)}
    learned = js.train("compact", camera_of, split, **sizes, **moving)
    fixed = js.train("compact", camera_of(start), split, **sizes)
    table = js.evaluate({"learned": learned, "fixed": fixed}, split)
    assert table["learned"]["psnr"] > table["fixed"]["psnr"] + 1
    chex.assert_trees_all_close(learned.camera.responses, camera_of(learned.parameters).responses)
    chex.assert_trees_all_close(
        learned.reconstructor.front, build_wiener(learned.data.prior, learned.camera)
    )
    nearest = learned.nearest_filters(catalogue).values
    np.testing.assert_allclose(nearest @ grid / nearest.sum(axis=1), learned.parameters, atol=20)


RECIPE = """
import numpy as np, optax
from flax import nnx
from jaxspec.settings import TrainingSettings, TrainSettings

class Mine(nnx.Module):
    def __init__(self): self.linear = nnx.Linear(3, 16, rngs=nnx.Rngs(0))
    def __call__(self, x): return self.linear(x)

def get_config():
    return TrainSettings(wavelengths="400:700:20", training=TrainingSettings(1, 100, 8))

def get_objects():
    scenes = [np.load(f"{folder}/{{name}}.npy") for name in ("a", "b", "c", "test")]
    loss = lambda estimate, truth: ((estimate - truth) ** 2).mean()
    return {{"network": Mine(), "optimizer": optax.adam(0.03), "loss": loss, "scenes": scenes}}
"""


def test_a_recipe_hands_its_objects_to_the_commands(cubes, tmp_path, capsys):
    (recipe := tmp_path / "mine.py").write_text(RECIPE.format(folder=cubes))
    run("train", "--config", recipe, "--out", folder := tmp_path / "run")
    assert "Mine, 64 parameters" in capsys.readouterr().out
    flags = ["--model", folder, "--config", recipe]
    run("evaluate", *flags, "--scenes", cubes, "--unseen", "--json")
    [result] = json.loads(capsys.readouterr().out).values()
    assert result["test"]["psnr"] == pytest.approx(
        read(folder, "metrics")["test"]["psnr"], abs=1e-3
    )
    assert result["test"]["psnr"] > 20
    np.save(tmp_path / "photo.npy", np.full((8, 8, 3), 0.5))
    run("reconstruct", tmp_path / "photo.npy", *flags, "--out", tmp_path / "cube.npy")
    assert np.load(tmp_path / "cube.npy").mean() == pytest.approx(0.5, abs=0.15)
    line = refused(capsys, "train", "--config", recipe, "--network.width", 4)
    assert "the recipe gives its own network" in line


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda c, s: js.train(Normed(nnx.Rngs(0)), c, s, front="best", steps=0), "`steps` 0"),
        (lambda c, s: js.train(nnx.Linear(1, 5, rngs=nnx.Rngs(0)), c, s, **SMALL), "for each band"),
        (lambda c, s: js.fit_reconstructor(c, js.load_scenes("synthetic")), "its wavelengths"),
        (
            lambda c, s: js.fit_reconstructor(c, s, "weiner"),
            "`method` weiner: choose from network, wiener",
        ),
        (lambda c, s: js.design_camera("generic", s, (2, 2), 5), "`count` 5"),
        (lambda c, s: js.design_camera(js.load_filters("generic"), s), "the same wavelengths"),
        (lambda c, s: js.load_scenes([np.full((20, 20, 31), 900)] * 3), "above full scale"),
        (lambda c, s: js.load_scenes([np.ones((31, 20, 20))] * 3), "put the bands last"),
    ],
)
def test_a_mistake_names_its_argument_and_no_flag(mistake, cause, camera, split):
    with pytest.raises(js.InputError, match=cause) as raised:
        mistake(camera, split)
    assert "--" not in str(raised.value)


def test_the_plots_show_their_data(camera, wiener, split):
    truth = split.test[0].load()
    estimate = wiener.recover(wiener.simulate(truth, KEY))
    errors = np.sqrt(np.mean((estimate.values.clip(0, 1) - truth.values) ** 2, axis=-1))
    np.testing.assert_allclose(
        js.plot.error_map(estimate, truth).images[0].get_array(), errors, 1e-4
    )
    np.testing.assert_allclose(js.plot.curves(camera).lines[2].get_ydata(), camera.responses[2])
    lines = js.plot.spectra({"true": truth, "ours": estimate}, [(3, 4)]).lines
    np.testing.assert_allclose(lines[1].get_ydata(), estimate.values[3, 4])
    assert js.plot.cube(truth).images[0].get_array().shape == (96, 91, 3)
    blue, _, _, red = np.concatenate(js.plot.tile(camera).images[0].get_array())
    assert (blue.argmax(), red.argmax()) == (2, 0)
    plt.close("all")


@pytest.mark.parametrize("offset", [-50, 0.0, 1])
def test_an_objective_may_be_below_zero(offset, tmp_path):
    filters = js.band_passes(np.linspace(420, 680, 9), 150)

    def minus_log_volume(responses, variance):
        rows = responses / jnp.linalg.norm(responses, axis=1, keepdims=True)
        return offset - jnp.linalg.slogdet(jnp.eye(3) + 10 * rows @ rows.T)[1]

    choices = list(itertools.combinations(range(9), 3))
    values = [float(minus_log_volume(filters.take(each).values, None)) for each in choices]
    options = {"method": "wiener", "search": js.GeneticSearch(50, 2), "thorough": offset == 0}
    found = js.design_camera(filters, None, None, 3, objective=minus_log_volume, **options)
    assert found.filters.names == filters.take(choices[np.argmin(values)]).names
    assert -(found.estimated_rmse**2) == pytest.approx(min(values), rel=1e-4)
    assert (js.save(found, tmp_path) / "report.html").exists()


def test_a_prior_is_not_taken_from_the_same_scenes_on_coarser_bands():
    camera = js.build_camera(js.band_passes([450, 520, 590, 660], 60), noise=0.002)
    coarse, fine = (
        js.load_scenes("synthetic", nm).train[:2] for nm in ([400, 550, 700], js.VISIBLE)
    )
    first, second = (js.fit_reconstructor(camera, each, "wiener") for each in (coarse, fine))
    assert not np.allclose(first.reconstructor.kernel, second.reconstructor.kernel, atol=0.02)
    assert first.origin.fitted == second.origin.fitted
