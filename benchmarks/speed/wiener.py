"""A 12-megapixel frame to a file, against its multiplications alone plus writing that file."""

import tempfile
from pathlib import Path

import jax
import numpy as np

from benchmarks.speed.inputs import Inputs
from benchmarks.speed.measure import Row, differ_by, race, warm_up
from jaxspec.arrays import matmul
from jaxspec.io.cubes import cube_writer
from jaxspec.reconstruct import System, build_wiener, recover_strips

SIZE = 3000, 4000
_SQUARE, _STRIP = 2048, 250


def to_file(system: System, frame: np.ndarray, path: Path) -> None:
    path.unlink(missing_ok=True)
    with cube_writer(path, frame.shape, system.camera.wavelengths) as put:
        top = 0
        for strip in recover_strips(*system, frame):
            put(top, strip)
            top += len(strip)
            del strip


def measure(inputs: Inputs, side: int) -> list[Row]:
    camera, frame = inputs.camera(side), np.random.default_rng(0).random(SIZE, np.float32)
    wiener = build_wiener(inputs.gaussian, camera)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cube.npy")
        cost, _ = warm_up(lambda: to_file(System(camera, wiener), frame, path))

        top, left = 250 * side, 700 * side
        window = frame[top + wiener.rows.window[0] :, left + wiener.cols.window[0] :]
        kernel = np.asarray(wiener.kernel, float)[:, :, 0]
        expected = np.tensordot(window[: len(kernel), : len(kernel)], kernel)
        tile = np.load(path, "r")[top : top + side, left : left + side].flatten()

        square = jax.device_put(np.ones((_SQUARE, _SQUARE), np.float32))
        strip = np.ones((_STRIP, SIZE[1], len(camera.wavelengths)), np.float32)

        def write() -> None:
            path.unlink()
            with path.open("wb") as file:
                file.writelines([strip.data] * (SIZE[0] // _STRIP))

        matmul(square, square).block_until_ready()
        ours, product, writing = race(
            lambda: to_file(System(camera, wiener), frame, path),
            lambda: matmul(square, square),
            write,
        )
    floor = product * frame.size / side**2 * kernel.size / _SQUARE**3 + writing
    name, check = f"Wiener, {side}x{side}, 12 megapixels", differ_by(tile, expected, 1e-4)
    return [Row(name, "products and writing", ours, floor, 1 / 1.5, cost, check)]
