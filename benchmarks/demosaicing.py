"""The usual protocol of demosaicing papers: 16 of CAVE's bands on a 4x4 tile, with no noise.

python -m benchmarks.demosaicing            # add --tune to run the mosaic recipe too
"""

import dataclasses

import numpy as np
import tyro

import jaxspec as js
from jaxspec import metrics
from jaxspec.cli import runtime
from jaxspec.datasets.scenes import Split
from jaxspec.evaluation.scoring import trials
from jaxspec.recipes import Recipe, load_recipe
from jaxspec.report.tables import score_table
from jaxspec.scene import Scene
from jaxspec.spectra import VISIBLE
from jaxspec.workflows.fitting import middle
from jaxspec.workflows.train.command import train_arguments

BANDS, SIDE = VISIBLE[::2], 256
RULES = dataclasses.replace(metrics.PROTOCOLS["default"], border=16)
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
    means = {name: metrics.mean_scores(rows) for name, rows in scores.items()}
    print(score_table(f"{len(scenes.test)} test scenes", means))


if __name__ == "__main__":
    runtime.use_wide_vectors()
    runtime.keep_freed_memory()
    tyro.cli(main)
