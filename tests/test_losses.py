"""Losses that name what they need, and training on frames alone."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tifffile
from flax import nnx

import jaxspec as js
from jaxspec.imaging import Encoding
from jaxspec.losses import evaluated
from jaxspec.spectra import even_grid
from jaxspec.workflows.train import job

GRID = even_grid(400.0, 700.0, 20.0)
FILTERS = js.band_passes([450, 520, 590, 660], 80, wavelengths=GRID)
CAMERA = js.build_camera(FILTERS, [[0, 1], [3, 2]], encoding=Encoding(bits=12))
BRIEF = {"steps": 4, "epochs": 2, "batch": 2, "patch": 8}


class Mine(nnx.Module):
    def __init__(self, inputs=1, outputs=16):
        self.conv = nnx.Conv(inputs, outputs, (3, 3), rngs=nnx.Rngs(0))

    def __call__(self, x):
        return self.conv(x)


def consistent(estimate, readings, operator):
    return jnp.mean((operator(estimate) - readings) ** 2)


@pytest.mark.parametrize(
    "loss",
    [
        lambda truth, estimate: (estimate - 2 * truth).sum(),
        lambda a, b, /: (a - 2 * b).sum(),
        lambda estimate, target, scale=2: (estimate - scale * target).sum(),
        lambda *, key, estimate, truth: (estimate - key * truth).sum(),
        lambda estimate, scale=1, *, truth: (estimate - 2 * scale * truth).sum(),
        lambda *pair: (pair[0] - 2 * pair[1]).sum(),
    ],
)
def test_a_loss_is_given_what_it_names_and_sees_no_error_where_it_is_masked(loss):
    offered = {"estimate": jnp.array([[7.0], [100]]), "truth": jnp.array([[1.0], [0]]), "key": 2}
    assert evaluated(loss, "loss", **offered, mask=jnp.array([True, False])) == 5


def test_each_argument_is_what_its_name_says(scenes):
    seen = []

    def loss(estimate, truth, mask, readings, operator, model, key):
        errors = [
            abs(operator(truth).clip(0, 1) - readings).max(),
            abs(operator(truth[0]) - operator(truth)[0]).max(),
            abs(model(readings) - estimate).max(),
            abs(model(readings[0]) - estimate[0]).max(),
            abs(
                jnp.vdot(operator.adjoint(readings), truth) / jnp.vdot(readings, operator(truth))
                - 1
            ),
        ]
        jax.debug.callback(lambda *row: seen.append(row), jnp.array(errors), jax.random.bits(key))
        return jnp.mean((estimate - truth) ** 2, where=mask[..., None])

    js.train(Mine(), CAMERA, [scenes[0].load().crop(slice(64), slice(64))], loss=loss, **BRIEF)
    errors, draws = zip(*seen, strict=True)
    assert np.max(errors) < 1e-3
    assert len(set(map(int, draws))) == 4 + 1  # Each step's, and that of every validation.


@pytest.mark.parametrize(
    ("network", "options", "cause"),
    [
        (Mine(), {"loss": lambda estimate, reading, operator: 0}, "takes reading, but"),
        (Mine(), {"loss": lambda estimate, reading: 0}, "takes reading, but"),
        (Mine(), {"loss": lambda estimate, mask: estimate[mask].sum()}, "`loss`: fails on"),
        (
            Mine(),
            {"scenes": None, "frames": np.ones((1, 8, 8, 16)) / 2, "loss": consistent},
            "holds cubes",
        ),
        (Mine(), {"loss": lambda estimate, truth: estimate - truth}, "one number"),
        (Mine(), {"loss": lambda estimate, truth: None}, "returns nothing"),
        ("compact", {"loss": lambda estimate, truth: (estimate @ truth).sum()}, "`loss`: fails on"),
        (Mine(), {"loss": lambda estimate: (estimate * np.ones((32, 32, 1))).sum()}, "128, 128"),
        (Mine(outputs=3), {}, "a channel for each band"),
        (Mine(inputs=3), {}, r"`network`: fails on images of shape \(16, 32, 32, 1\)"),
        (Mine(), {"frames": np.zeros((8, 8))}, "either `scenes` or `frames`"),
        (Mine(), {"scenes": None, "frames": np.zeros((8, 8))}, "needs no truth"),
        (Mine(), {"scenes": None, "frames": [], "loss": consistent}, "`frames`: there are none"),
    ],
)
def test_a_mistake_is_reported_before_any_scene_is_read(network, options, cause, monkeypatch):
    monkeypatch.delattr(job, "training_scenes")
    with pytest.raises(js.InputError, match=cause):
        js.train(network, CAMERA, **{"scenes": "synthetic"} | options)


def test_patches_of_frames_keep_the_tile_and_hide_what_was_clipped(tmp_path):
    frame = np.tile(np.uint16([[1000, 2000], [3000, 500]]), (9, 7))
    frame[8:10, 6:8] = 4095
    tifffile.imwrite(tmp_path / "frame.tif", frame)
    seen, lines = [], []

    def loss(estimate, readings, operator, mask):
        jax.debug.callback(lambda *row: seen.append(row), readings[..., 0], mask)
        return consistent(estimate, readings, operator)

    mine = js.train(Mine(), CAMERA, frames=tmp_path, loss=loss, callback=lines.append, **BRIEF)
    readings, masks = map(np.concatenate, zip(*seen, strict=True))
    np.testing.assert_allclose(
        np.where(masks, readings * 4095, frame[:8, :8]) / frame[:8, :8], 1, 1e-5
    )
    np.testing.assert_array_equal(masks, readings < 1)
    assert not masks.all()
    assert lines == mine.history.log
    assert "a loss of" in str(mine)


def test_a_run_on_frames_learns_is_stored_and_knows_its_frames(tmp_path, scenes):
    system = js.fit_reconstructor(CAMERA, method="bilinear")
    frames = np.stack([system.simulate(scene.load(), jax.random.key(0)) for scene in scenes])
    options = BRIEF | {"steps": 60, "loss": consistent, "learning_rate": 0.01, "out": tmp_path}
    mine = js.train(Mine(), CAMERA, frames=frames, **options)
    readings = frames[0][..., None]
    estimates = Mine()(readings), mine.recover(frames[0]).values
    before, after = (consistent(each, readings, CAMERA.operator) for each in estimates)
    assert after < before / 2  # One convolution does not know the tile, so it cannot fit well.
    again = js.load(tmp_path, like=Mine())
    np.testing.assert_array_equal(again.recover(frames[0]).values, mine.recover(frames[0]).values)
    with pytest.raises(js.InputError, match="overwrite"):
        js.train(Mine(), CAMERA, frames=frames / 2, **options)


def test_a_functions_frames_are_used_whole(tmp_path):
    camera = js.linear_camera(lambda x: jnp.pad(x.sum(axis=2), [(0, 0), (0, 3)]), GRID)
    sizes = set()

    def loss(estimate, readings, operator):
        sizes.add((estimate.shape[1:3], readings.shape[1:3]))
        return consistent(estimate, readings, operator)

    np.save(tmp_path / "frame.npy", np.random.default_rng(0).random((20, 27)))
    js.train(Mine(16), camera, frames=tmp_path, front="wiener", loss=loss, **BRIEF)
    assert ((20, 24), (20, 27)) in sizes
