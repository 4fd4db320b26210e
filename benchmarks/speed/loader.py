"""How many batches a second the training loader makes, at the size of the `ntire2022` recipe."""

import time

from benchmarks.speed.inputs import Inputs
from jaxspec import devices
from jaxspec.datasets.cameras import load_camera
from jaxspec.datasets.scenes import split_scenes
from jaxspec.recipes import load_recipe
from jaxspec.spectra import VISIBLE
from jaxspec.threads import ahead, workers
from jaxspec.training.batches import Sampler, sharded_batch
from jaxspec.workflows.train import data

_STEPS = 60


def measure(inputs: Inputs) -> list[list[str]]:
    recipe, mesh = load_recipe("ntire2022"), devices.batch_mesh()
    scenes = split_scenes(inputs.scenes, VISIBLE).train[:10]  # Too many to be kept in memory.
    stored = data.stored(scenes, load_camera("cie1964", VISIBLE), recorded=True)
    sampler = Sampler(stored, (), recipe.training.batch, recipe.training.patch, recipe.augment, 0)
    rows = []
    for threads in sorted({1, workers()}):
        started = time.perf_counter()
        count = sum(
            1 for _ in ahead(lambda n: sharded_batch(sampler, n, mesh), range(_STEPS), threads)
        )
        rows.append([str(threads), f"{count / (time.perf_counter() - started):.0f}"])
    return rows
