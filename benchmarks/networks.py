"""The compact network, HSCNN-D and MST++ from 8-bit CIE 1964 images, trained for equal time.

python -m benchmarks.networks --minutes 3
"""

import dataclasses

import tyro

import jaxspec as js
from jaxspec.cli import runtime
from jaxspec.report.summary import score_table
from jaxspec.settings import AugmentSettings, TrainingSettings
from jaxspec.training.data import TrainingData
from jaxspec.workflows import train as trainer
from jaxspec.workflows.train_command import plan_of

# Ours has the default settings. The others' rates are their authors', on patches that suit a CPU.
RECIPES = {
    "compact": TrainingSettings(),
    "hscnn-d": TrainingSettings(batch=4, patch=12, learning_rate=2e-4),
    "mst++": TrainingSettings(batch=4, patch=16, learning_rate=4e-4),
}
TRIAL_STEPS = 30


def main(minutes: float = 3, networks: tuple[str, ...] = tuple(RECIPES)) -> None:
    """Each has its published size. A short trial finds how many steps fit, compilation apart."""
    scenes, systems = js.load_scenes("cave").with_validation(), {}
    data = TrainingData(js.load_camera("cie1964"), scenes)
    for name in networks:
        own = dataclasses.replace(RECIPES[name], epochs=1, steps_per_epoch=TRIAL_STEPS)
        trial = trainer.fit(data, name, plan_of(own, AugmentSettings(), 0)).history
        steps = round(TRIAL_STEPS * 60 * minutes / trial.seconds)
        own = dataclasses.replace(own, steps_per_epoch=steps)
        result = trainer.fit(data, name, plan_of(own, AugmentSettings(), 0))
        systems[f"{name}, {steps:,} steps in {result.history.seconds:.0f} s"] = result.system
    table = js.evaluate(systems, scenes.test)
    print(score_table(f"{len(scenes.test)} test scenes", {name: table[name] for name in systems}))


if __name__ == "__main__":
    runtime.use_wide_vectors()
    runtime.keep_freed_memory()
    tyro.cli(main)
