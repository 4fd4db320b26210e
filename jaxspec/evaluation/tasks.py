"""Scoring a task on a library's spectra, which each camera records as the patches of a chart."""

import dataclasses
from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np

from jaxspec.digests import array_digest
from jaxspec.errors import require
from jaxspec.evaluation.scoring import trials
from jaxspec.library import Library
from jaxspec.reconstruct import System
from jaxspec.scene import Scene
from jaxspec.spectra import Cube
from jaxspec.tasks import Readout
from jaxspec.tasks.learned import Classifier, Learned

PATCH, MOST_SPECTRA = 16, 2048
"""A patch's side in pixels, of which the middle half is read; and the most that are recorded."""

_ACROSS = 16  # Patches along a chart's side.
_MOST_POINTS = 300


class TaskScores(TypedDict):
    """How a design and its baselines answer their task.

    Attributes:
        name: The task's.
        measure: What its error is.
        error: The design's.
        baselines: Each baseline's error.
        sensitivity: How much the task reads of each band.
        ignores_brightness: Whether a learned read-out does.
        spectra: How many held-out spectra it was measured on, if not on scenes.
        samples: How many samples they are of.
        library: Where they come from.
        points: For some of the cameras, as in `SpectraScore`.
        accuracy: For classes, the share of right answers.
        classes: Their names.
        confusion: As in `SpectraScore`.
    """

    name: str
    measure: str
    error: float
    baselines: dict[str, float]
    sensitivity: list[float]
    ignores_brightness: NotRequired[bool]
    spectra: NotRequired[int]
    samples: NotRequired[int]
    library: NotRequired[str]
    points: NotRequired[dict[str, list[list[float]]]]
    accuracy: NotRequired[float]
    classes: NotRequired[Sequence[str]]
    confusion: NotRequired[list[list[float]] | None]


@dataclasses.dataclass(frozen=True)
class SpectraScore:
    """How a system answers a task on held-out spectra.

    Attributes:
        error: In the task's own unit, over every pixel that is read.
        spectra: How many had an answer.
        points: For a figure, some true answers, and the estimate at one pixel of each.
        confusion: For classes, the spectra of each (rows) that were taken for each (columns). One
            whose pixels disagree is shared out.
    """

    error: float
    spectra: int
    points: list[list[float]]
    confusion: list[list[float]] | None


def library_behind(scenes: Sequence[Scene]) -> Library | None:
    """Give the spectra that these scenes were painted from, if they are a library's."""
    if not (parts := {id(scene.library): scene.library for scene in scenes if scene.library}):
        return None
    library = Library.joined(list(parts.values()))
    return library.take(np.random.default_rng(0).permutation(len(library.samples))[:MOST_SPECTRA])


def spectra_for(task: Readout | None, scenes: Sequence[Scene]) -> Library | None:
    """Give the spectra that a task is measured on in place of these scenes, if it is."""
    return library_behind(scenes) if task and task.layers else None


def with_task(system: System, task: Readout | None, training: Sequence[Scene]) -> System:
    """Give a system its read-out. A learned one is fitted on what it makes of training spectra."""
    if isinstance(task, Learned) and (library := library_behind(training)):
        library = library.resample(system.camera.wavelengths)
        task = task.refit(recovered(system, library), library)
    return dataclasses.replace(system, task=task)


def recovered(system: System, library: Library) -> Cube:
    """Record and recover each spectrum. The cube has a row of pixels for each."""
    spectra, grid = np.asarray(library.spectra.values, np.float32), library.spectra.wavelengths
    patches = np.resize(spectra, (-(-len(spectra) // _ACROSS**2), _ACROSS, _ACROSS, len(grid)))

    def chart(colours: np.ndarray) -> Scene:
        cube = Cube(colours.repeat(PATCH, axis=0).repeat(PATCH, axis=1), grid, library.quantity)
        return Scene("chart", array_digest([colours]), lambda: cube)

    middle, recorded = slice(PATCH // 4, -PATCH // 4), []
    for trial in trials({"": system}, map(chart, patches)):
        cut = np.reshape(trial.estimate.values, (_ACROSS, PATCH, _ACROSS, PATCH, -1))
        recorded.append(cut[:, middle, :, middle].swapaxes(1, 2).reshape(_ACROSS**2, -1, len(grid)))
    require(len(recorded) == len(patches), "`library`: its spectra are black")
    # A small library fills a chart several times over, beside other neighbours each time.
    pixels = np.concatenate(recorded)
    repeats = np.split(
        pixels[: len(pixels) - len(pixels) % len(spectra)], len(pixels) // len(spectra)
    )
    return Cube(np.concatenate(repeats, axis=1), grid, library.quantity)


def score_on_spectra(system: System, library: Library) -> SpectraScore:
    """Measure a system's own read-out on these spectra."""
    task, seen = system.task, recovered(system, library)
    truth = np.asarray(task.truth(library))
    known = ~np.isnan(truth[:, 0, 0])
    truth, seen = truth[known], dataclasses.replace(seen, values=seen.values[known])
    answers, confusion = np.asarray(task(seen)), None
    if isinstance(task, Classifier):
        classes = np.arange(len(task.classes))
        confusion = ((truth[:, 0] == classes).T @ (answers == classes).mean(axis=1)).tolist()
    points = np.stack([truth[:, 0], answers[:, 0]]).reshape(2, -1)[:, :_MOST_POINTS]
    return SpectraScore(task.error(seen, truth), len(truth), points.tolist(), confusion)
