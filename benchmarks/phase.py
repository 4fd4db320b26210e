"""How often `reconstruct` notices a shifted tile, and how often it doubts a right one.

python -m benchmarks.phase runs/gels runs/more --scenes cave
"""

import numpy as np
import tyro

import jaxspec as js
from jaxspec.datasets.scenes import find_scenes
from jaxspec.evaluation.scoring import noise_key
from jaxspec.imaging.frame import frame_of
from jaxspec.levels import FrameSettings
from jaxspec.report.table import Table
from jaxspec.report.terminal import print_table


def is_refused(system: js.System, frame: np.ndarray) -> bool:
    try:
        system.estimate(frame_of(frame, system.sensor, FrameSettings()))
    except js.InputError:
        return True
    return False


def main(runs: tyro.conf.Positional[tuple[str, ...]], scenes: str = "cave") -> None:
    """Crop each scene's frame to start on every cell of each run's tile in turn."""
    rows = []
    for run in runs:
        system, doubted, noticed = js.load(run), list[bool](), list[bool]()
        tile = np.asarray(system.camera.tile)
        for scene in find_scenes(scenes, system.camera.wavelengths):
            frame = np.asarray(system.simulate(scene.load(), noise_key(0, scene.digest)))
            for row, col in np.ndindex(tile.shape):
                is_right = np.array_equal(np.roll(tile, (-row, -col), (0, 1)), tile)
                (doubted if is_right else noticed).append(is_refused(system, frame[row:, col:]))
        rows.append([run, *(f"{sum(each)} of {len(each)}" for each in (noticed, doubted))])
    print_table(Table(["Run", "Wrong phases noticed", "Right ones doubted"], rows))


if __name__ == "__main__":
    tyro.cli(main)
