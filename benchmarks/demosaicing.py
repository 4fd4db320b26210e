"""The usual protocol of demosaicing papers: 16 of CAVE's bands on a 4x4 tile, with no noise.

python -m benchmarks.demosaicing            # add --tune to run the mosaic recipe too
"""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tifffile
import tyro
from scipy.ndimage import gaussian_filter

import jaxspec as js
from jaxspec import metrics
from jaxspec.arrays import AnyArray
from jaxspec.datasets.scenes import Split
from jaxspec.evaluation.scoring import trials
from jaxspec.imaging.mosaic import channel_map
from jaxspec.io.places import data_folder
from jaxspec.networks.shapes import unfold
from jaxspec.recipes import Recipe, load_recipe
from jaxspec.report.tables import score_table
from jaxspec.scene import Scene
from jaxspec.spectra import VISIBLE
from jaxspec.workflows.fitting import middle
from jaxspec.workflows.train.command import train_arguments

BANDS, SIDE = VISIBLE[::2], 256
RULES = dataclasses.replace(metrics.PROTOCOLS["default"], border=16)
REAL_FRAMES = (
    "real/imec4x4/4_baichideng2_11.tif",
    "samples/frames/room_scene_colorchecker_testborad_prefix_6.tif",
    "real/photonfocus/frame_02245_vis.tif",
)
REAL_COLUMNS = {"test": np.r_[512:1536], "validation": np.r_[1536:2048, :512]}
CAMERA = js.Camera(
    np.eye(len(BANDS), dtype=np.float32),
    BANDS,
    tuple(f"{centre:g} nm" for centre in BANDS),
    tile=np.arange(len(BANDS)).reshape(4, 4),
)


def every_other_band(scenes: Split) -> Split:
    """The bands are picked, where resampling would average them."""

    def picked(scene: Scene) -> Scene:
        def load() -> js.Cube:
            return js.Cube(np.ascontiguousarray(scene.load().values[..., ::2]), BANDS)

        return dataclasses.replace(scene, load=load, reading="every other band")

    roles = ("train", "test", "synthetic")
    parts = {role: tuple(map(picked, getattr(scenes, role))) for role in roles}
    return dataclasses.replace(scenes, wavelengths=BANDS, **parts)  # type: ignore[arg-type]


def uncalibrated(truth: AnyArray) -> dict[str, float]:
    """Score `demosaic` on the mosaic of a scene's 16 channels."""
    frame = np.asarray(CAMERA.operator(truth))[..., 0]
    return jax.tree.map(float, metrics.score(js.demosaic(frame, (4, 4)), truth, protocol=RULES))


def real_scene(path: Path, columns: Any) -> np.ndarray:
    """Make a scene of some of a real 4x4 frame's columns, with one pixel for each of its tiles."""
    frame = np.float32(tifffile.imread(path))
    if frame.ndim == 3:  # Photonfocus keeps a plane for each cell.
        frame = np.asarray(unfold(frame[None], (4, 4)))[0, ..., 0]
    frame = np.float32(frame[:, columns] / 255)
    cells = channel_map(np.arange(16).reshape(4, 4), *frame.shape)[..., None] == np.arange(16)
    total, weight = (
        gaussian_filter(x, (1.8, 1.8, 0)) for x in (cells * frame[..., None], 1.0 * cells)
    )
    return np.float32(total / weight)[2::4, 2::4]


def main(tune: bool = False) -> None:
    """Score the central 256 x 256 pixels of each test scene, less 16 a side."""
    scenes = every_other_band(js.load_scenes("cave"))
    methods = "bilinear", "ppid", "wiener", "mixture", "network"
    systems = {name: js.fit_reconstructor(CAMERA, scenes, name) for name in methods}
    if tune:
        recipe = Recipe(load_recipe("mosaic"), {"camera": CAMERA, "scenes": scenes}, None)
        named = train_arguments(recipe.settings, recipe)
        del named["record"]  # No run is stored.
        systems["network, tuned"] = js.train(**named).system
    scores: dict[str, list] = {name: [] for name in systems}
    for name, *_, truth, estimate in trials(systems, (middle(s, SIDE) for s in scenes.test)):
        scores[name].append(metrics.score(estimate.values, truth.values, protocol=RULES))
    scores["no calibration"] = [uncalibrated(middle(s, SIDE).load().values) for s in scenes.test]
    means = {name: metrics.mean_scores(rows) for name, rows in scores.items()}
    print(score_table(f"{len(scenes.test)} test scenes", means))
    paths = list(filter(Path.exists, (data_folder() / name for name in REAL_FRAMES)))
    for role, columns in REAL_COLUMNS.items():
        real = {path.stem: uncalibrated(real_scene(path, columns)) for path in paths}
        print(score_table(f"Real frames, no calibration: {role}", real))


if __name__ == "__main__":
    tyro.cli(main)
