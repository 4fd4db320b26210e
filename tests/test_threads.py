"""Nothing hangs. A deadlock in XLA ignores every signal, so each case is a process of its own."""

import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxspec as js
from tests.commands import CASES, read

LIMIT = 240  # Seconds, for work that takes a tenth of that.
OPTICS = ["--blur", "1.5", "--crosstalk", "0.05"]


def python(*arguments):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, timeout=LIMIT
    )
    assert done.returncode == 0, done.stderr.decode()


def jaxspec(*arguments):
    python("-m", "jaxspec", *arguments)


def test_the_operator_has_no_fft():
    camera = js.build_camera(js.band_passes([450, 550], 80), [[0, 1]], blur=1.5, crosstalk=0.05)
    assert "fft" not in str(jax.make_jaxpr(camera.operator)(np.ones((16, 16, 31))))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("designed", "calibrated"),
    [
        (["--tile", "2x2"], ["--tile", "RGGB"]),
        (["--tile", "none"], ["--tile", "none"]),
        (["--behind", "camera", "--count", "2"], ["--tile", "RGGB"]),
    ],
    ids=["mosaic", "wheel", "rig"],
)
def test_every_command_ends_with_blur_and_crosstalk(designed, calibrated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    curves = ["--curves", CASES / "frames/rgb.csv", *calibrated]
    jaxspec("calibrate", "curves", *curves, *OPTICS, "--out", "camera")
    jaxspec("design", "--quick", "--population", "200", *designed, *OPTICS, "--out", "design")
    jaxspec("evaluate", "--model", "camera", "design", "--scenes", "synthetic", "--unseen")

    scene = np.tile(js.load_scenes("synthetic").test[0].load().values, (3, 3, 1))  # Several parts.
    np.save("scene.npy", scene)
    jaxspec("simulate", "scene.npy", "--model", "design", "--out", "frame.npy")
    jaxspec("reconstruct", "frame.npy", "--model", "design", "--out", "cube.npy")
    psnr = -10 * np.log10(np.mean((np.load("cube.npy") - scene) ** 2))
    assert psnr > read(tmp_path / "design", "metrics")["test"]["psnr"] - 3


THREE_THREADS = """
from concurrent.futures import ThreadPoolExecutor
import jax, numpy as np, jaxspec as js

filters, cube = js.band_passes([450, 520, 590, 660], 80), js.load_scenes("synthetic").test[0].load()
camera = js.build_camera(filters, [[0, 1], [2, 3]], blur=1.5, crosstalk=0.05, noise=0.005)
for method in ("network", "ppid"):
    system = js.fit_reconstructor(camera, method=method)
    job = lambda _: np.asarray(system.recover(system.simulate(cube, jax.random.key(0))).values)
    with ThreadPoolExecutor(3) as threads:
        first, *others = threads.map(job, range(24))
    assert all(np.array_equal(first, other) for other in others)
"""

OWN_FFTS = """
import jax.numpy as jnp, jaxspec as js
from flax import nnx

class Fourier(nnx.Module):
    def __init__(self):
        self.gain = nnx.Param(jnp.ones(31))

    def __call__(self, x):
        return jnp.fft.ifft2(self.gain * jnp.fft.fft2(jnp.tanh(x), axes=(1, 2)), axes=(1, 2)).real

camera = js.build_camera(js.band_passes([450, 520, 590, 660], 80), [[0, 1], [2, 3]], noise=0.005)
scenes = js.load_scenes("synthetic")
loss = lambda estimate, truth: jnp.abs(jnp.fft.fft2(estimate - truth, axes=(1, 2))).mean()
mine = js.train(Fourier(), camera, scenes, front="wiener", loss=loss, steps=10)
js.evaluate({"a": mine, "b": mine, "c": mine}, scenes.train)
"""


@pytest.mark.slow
@pytest.mark.parametrize("program", [THREE_THREADS, OWN_FFTS], ids=["threads", "own FFTs"])
def test_a_program_ends(program):
    python("-c", program)


def test_a_vast_tile_is_iterated_on_and_refused_by_the_methods_that_would_fill_the_memory():
    tile = np.random.default_rng(0).integers(4, size=(128, 128))
    camera = js.build_camera(js.band_passes([450, 520, 590, 660], 80), tile)
    assert isinstance(js.fit_reconstructor(camera).reconstructor, js.reconstruct.IterativeWiener)
    for method in "mixture", "sparse", "bilinear":
        with pytest.raises(js.InputError, match="the tile is 128 x 128"):
            js.fit_reconstructor(camera, method=method)
