"""How a design and its baselines answer the task that it was made for."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxspec.design.problem import Problem
from jaxspec.errors import require
from jaxspec.evaluation.tasks import score_on_spectra, spectra_for
from jaxspec.reconstruct import System
from jaxspec.tasks import Index, Readout
from jaxspec.tasks.learned import Classifier, Learned
from jaxspec.workflows.evaluate import Evaluation

PLOTTED = "result", "cube", "bayer", "spectrometer"

_BLIND = 0.005  # Of the largest response.


def check_answerable(problem: Problem) -> None:
    """Refuse a task that no candidate can see or no held-out spectrum can test, before a search."""
    if isinstance(index := problem.task, Index):
        channels = problem.acquisition.channels(problem.grid).max(axis=0)
        seen = (
            np.max(problem.candidates.filters.values, axis=0) * problem.gains.max(axis=0) * channels
        )
        for nm in (index.first, index.second):
            require(
                np.interp(nm, problem.grid, seen) > _BLIND * seen.max(),
                f"`task` {index.name}: with this camera and light, no candidate sees {nm:g} nm, so "
                "the index would be a guess; give parts that reach it",
            )
    if (task := problem.task) and (held := spectra_for(task, problem.priors.split.test)):
        require(
            not np.isnan(np.asarray(task.truth(held))).all(),
            f"`task` {task.name}: no held-out sample has an answer that the others can teach. Each "
            "class needs two samples or more; a column headed sample says which spectra are one",
        )


def task_facts(
    problem: Problem, task: Readout, systems: Mapping[str, System], evaluation: Evaluation
) -> dict[str, Any]:
    """Give the entry `task` of metrics.json. The first of `systems` is the design's own."""
    own, *others = systems
    facts: dict[str, Any] = {"name": task.name, "measure": task.measure}
    if held := spectra_for(task, problem.priors.split.test):
        scores = {name: score_on_spectra(system, held) for name, system in systems.items()}
        errors = {name: score.error for name, score in scores.items()}
        facts |= {"spectra": scores[own].spectra, "samples": len(set(held.samples))}
        facts["library"] = held.source
        if isinstance(task, Classifier):
            facts |= {"accuracy": 1 - errors[own], "classes": task.classes}
            facts["confusion"] = scores[own].confusion
        else:
            facts["points"] = {name: scores[name].points for name in PLOTTED if name in scores}
    else:
        require("task" in evaluation[own], f"`task` {task.name}: the test scenes are too dark")
        errors = {name: evaluation[name]["task"] for name in systems}
    if isinstance(task, Learned):
        facts["ignores_brightness"] = task.ignores_brightness
    return facts | {
        "error": errors[own],
        "baselines": {name: errors[name] for name in others},
        "sensitivity": np.linalg.norm(problem.importance, axis=0).tolist(),
    }
