"""How often `reconstruct` notices a shifted tile, and how often it doubts a right one.

python -m benchmarks.phase runs/gels runs/more --scenes cave
"""

import numpy as np
import tyro

from jaxspec.datasets.scenes import find_scenes
from jaxspec.evaluation.scoring import noise_key
from jaxspec.imaging import capture
from jaxspec.reconstruct.phase import better_phases
from jaxspec.report.table import Table
from jaxspec.report.terminal import print_table
from jaxspec.workflows.flat_field import judging_model
from jaxspec.workflows.reconstruction import load_system


def main(runs: tyro.conf.Positional[tuple[str, ...]], scenes: str = "cave") -> None:
    """Crop each scene's frame to start on every cell of each run's tile in turn."""
    rows = []
    for run in runs:
        camera, doubted, noticed = load_system(run).camera, [], []
        tile = np.asarray(camera.tile)
        for scene in find_scenes(scenes, camera.wavelengths):
            frame = np.asarray(capture(camera, scene.load(), noise_key(0, scene.digest)))
            for row, col in np.ndindex(tile.shape):
                found = better_phases(judging_model(camera), frame[row:, col:], camera.encoding)
                if np.array_equal(np.roll(tile, (-row, -col), (0, 1)), tile):
                    doubted.append(bool(found))
                else:
                    noticed.append(bool(found))
        rows.append([run, *(f"{sum(each)} of {len(each)}" for each in (noticed, doubted))])
    print_table(Table(["Run", "Wrong phases noticed", "Right ones doubted"], rows))


if __name__ == "__main__":
    tyro.cli(main)
