"""The compact network, HSCNN-D and MST++ from 8-bit CIE 1964 images, trained for equal time.

python -m benchmarks.networks --minutes 3
"""

import functools
from typing import Any

import tyro

import jaxspec as js
from jaxspec.report.tables import score_table

# Ours has the default settings. The others' rates are their authors', on patches that suit a CPU.
RECIPES: dict[str, dict[str, Any]] = {
    "compact": {"batch": 64, "patch": 8, "learning_rate": 3e-3},
    "hscnn-d": {"batch": 4, "patch": 12, "learning_rate": 2e-4},
    "mst++": {"batch": 4, "patch": 16, "learning_rate": 4e-4},
}
TRIAL_STEPS = 30


def main(minutes: float = 3, networks: tuple[str, ...] = tuple(RECIPES)) -> None:
    """Each has its published size. A short trial finds how many steps fit, compilation apart."""
    scenes, camera, systems = js.load_scenes("cave"), js.load_camera("cie1964"), {}
    for name in networks:
        train = functools.partial(js.train, name, camera, scenes, epochs=1, **RECIPES[name])
        trial = train(steps=TRIAL_STEPS).history
        steps = round(TRIAL_STEPS * 60 * minutes / trial.seconds)
        result = train(steps=steps)
        systems[f"{name}, {steps:,} steps in {result.history.seconds:.0f} s"] = result.system
    table = js.evaluate(systems, scenes.test)
    print(score_table(f"{len(scenes.test)} test scenes", {name: table[name] for name in systems}))


if __name__ == "__main__":
    tyro.cli(main)
