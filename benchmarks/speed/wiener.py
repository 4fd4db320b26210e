"""A 12-megapixel frame to a file, against its multiplications alone plus writing that file."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import jax
import numpy as np

from benchmarks.speed.inputs import Inputs
from benchmarks.speed.measure import Row, differ_by, race, warm_up
from jaxspec.arrays import AnyArray, matmul
from jaxspec.reconstruct import recover_strips
from jaxspec.reconstruct.wiener import build_kernel

SIZE = 3000, 4000
_SQUARE, _STRIP = 2048, 250


def to_file(strips: Iterable[AnyArray], path: Path) -> None:
    """Over the last one: the time that a system takes to find room for a file varies fivefold."""
    path.touch()
    with path.open("r+b") as file:
        file.writelines(np.ascontiguousarray(strip).data for strip in strips)


def measure(inputs: Inputs, side: int) -> list[Row]:
    camera, frame = inputs.camera(side), np.random.default_rng(0).random(SIZE, np.float32)
    wiener = build_kernel(inputs.gaussian, camera)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cube")
        cost, _ = warm_up(lambda: to_file(recover_strips(camera, wiener, frame), path))

        top, left = 250 * side, 700 * side
        window = frame[top + wiener.rows.window[0] :, left + wiener.cols.window[0] :]
        kernel = np.asarray(wiener.kernel, float)[:, :, 0]
        expected = np.tensordot(window[: len(kernel), : len(kernel)], kernel)
        tile = (
            np.memmap(path, np.float32, "r").reshape(*SIZE, -1)[top:, left:][:side, :side].flatten()
        )

        square = jax.device_put(np.ones((_SQUARE, _SQUARE), np.float32))
        strip = np.ones((_STRIP, SIZE[1], len(camera.wavelengths)), np.float32)

        matmul(square, square).block_until_ready()
        ours, product, writing = race(
            lambda: to_file(recover_strips(camera, wiener, frame), path),
            lambda: matmul(square, square),
            lambda: to_file([strip] * (SIZE[0] // _STRIP), path),
        )
    floor = product * frame.size / side**2 * kernel.size / _SQUARE**3 + writing
    name, check = f"Wiener, {side}x{side}, 12 megapixels", differ_by(tile, expected, 1e-4)
    return [Row(name, "products and writing", ours, floor, cost, check)]
