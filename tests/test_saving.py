"""What is saved gives the same cubes when it is loaded, or is refused."""

import dataclasses
import functools
import shutil

import jax
import numpy as np
import pytest
from flax import nnx

import jaxspec as js
from jaxspec.io.run import RELIGHTING
from tests.commands import CASES, read, refused, run

CAMERA = js.build_camera(js.band_passes([450, 550, 650], 90), noise=0.005)
FRAME = np.random.default_rng(0).uniform(0.1, 0.5, (16, 16, 3))


class Scaled(nnx.Module):
    def __init__(self, scale, seed=0):
        self.linear, self.scale = nnx.Linear(3, 31, rngs=nnx.Rngs(seed)), scale

    def __call__(self, x):
        return self.scale * self.linear(x)


def call(module, readings):
    return module(readings)


@pytest.mark.parametrize(
    "hide", [lambda m: lambda x: m(x), lambda m: functools.partial(call, m), lambda m: m.__call__]
)
def test_a_function_that_hides_a_module_is_not_saved(hide, tmp_path):
    with pytest.raises(js.InputError, match="weights cannot be saved"):
        js.save(js.System(CAMERA, hide(Scaled(1.0))), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_function_is_loaded_only_with_the_constants_that_it_had(tmp_path):
    def made(gain):
        return lambda readings: np.asarray(readings) @ np.full((3, 31), gain)

    js.save(js.System(CAMERA, made(0.3)), tmp_path)
    assert js.load(tmp_path, like=made(0.3)).recover(FRAME).values.shape == (16, 16, 31)
    with pytest.raises(js.InputError, match="makes other cubes"):
        js.load(tmp_path, like=made(0.301))


@pytest.fixture(scope="module")
def trained():
    cubes = [np.random.default_rng(n).random((32, 32, 31)) for n in range(2)]
    augment = js.settings.AugmentSettings(synthetic=0)
    return js.train(
        Scaled(0.5), CAMERA, cubes, steps=6, epochs=3, batch=2, patch=8, augment=augment
    )


def test_a_module_is_loaded_only_with_the_constants_that_it_had(trained, tmp_path):
    js.save(trained, tmp_path)
    again = js.load(tmp_path, like=Scaled(0.5, seed=1))
    np.testing.assert_array_equal(again.recover(FRAME).values, trained.recover(FRAME).values)
    with pytest.raises(js.InputError, match="makes other cubes"):
        js.load(tmp_path, like=Scaled(0.6))


def test_a_training_with_no_test_scenes_prints_and_stores_its_settings(trained, tmp_path):
    assert "Trained for 6 steps" in str(trained)
    stored = read(js.save(trained, tmp_path), "run")["settings"]["training"]
    assert [stored[key] for key in ("epochs", "steps_per_epoch", "batch", "patch")] == [3, 2, 2, 8]


def test_a_camera_with_its_own_code_is_not_saved(tmp_path):
    @jax.tree_util.register_dataclass
    @dataclasses.dataclass(frozen=True, eq=False)
    class Dim(js.Camera):
        @property
        def operator(self):
            return dataclasses.replace(super().operator, responses=self.responses / 2)

    with pytest.raises(js.InputError, match="cannot keep your Dim"):
        js.save(js.System(Dim(**vars(CAMERA)), lambda readings: readings), tmp_path)


def test_zeroed_bytes_anywhere_in_a_model_are_refused(tmp_path, capsys):
    curves = ["--curves", CASES / "frames/rgb.csv", "--tile", "none", "--reconstruct", "wiener"]
    run("calibrate", "curves", *curves, "--out", tmp_path / "run")
    np.save(frame := tmp_path / "frame.npy", FRAME)
    damaged, whole = (
        shutil.copytree(tmp_path / "run", tmp_path / "damaged"),
        (tmp_path / "run" / RELIGHTING).read_bytes(),
    )
    for start in np.linspace(0, len(whole) - 4096, 12).astype(int):
        (damaged / RELIGHTING).write_bytes(whole[:start] + bytes(4096) + whole[start + 4096 :])
        line = refused(capsys, "reconstruct", frame, "--model", damaged, "--illuminant", "a")
        assert "relighting.h5: damaged" in line


class Dropping(nnx.Module):
    def __init__(self, seed):
        self.linear = nnx.Linear(3, 31, param_dtype=jax.numpy.bfloat16, rngs=nnx.Rngs(seed))
        self.dropout = nnx.Dropout(0.1, deterministic=True, rngs=nnx.Rngs(seed))

    def __call__(self, x):
        return self.dropout(self.linear(x))


def test_a_module_with_random_keys_and_bfloat16_comes_back(tmp_path):
    system = js.System(CAMERA, Dropping(0))
    again = js.load(js.save(system, tmp_path), like=Dropping(1))
    np.testing.assert_array_equal(again.recover(FRAME).values, system.recover(FRAME).values)
