"""A task's read-out in a run folder."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxspec.io import hdf5
from jaxspec.io.run import TASK, read_part, read_record
from jaxspec.spectra import Grid
from jaxspec.tasks.base import OnBands, Readout
from jaxspec.tasks.colour import Colour
from jaxspec.tasks.familiar import Familiar
from jaxspec.tasks.formulas import Function, Index, Linear, Weights
from jaxspec.tasks.learned import Classifier, Regression
from jaxspec.tasks.ridge import Features, Ridge
from jaxspec.tasks.unmixing import Abundances

_READOUTS = Abundances, Classifier, Colour, Index, Linear, Regression, Weights


@dataclasses.dataclass(frozen=True)
class OwnTask:
    """Stands for the user's own code, of which a run keeps only the name."""

    name: str


def write_task(folder: Path, task: Readout | None) -> None:
    """Write task.h5, if there is a task."""
    if task:
        hdf5.save(folder / TASK, task if type(task) in _READOUTS else OwnTask(task.name))


def read_task(folder: Path, grid: Grid, like: Sequence[Any] = ()) -> Readout | None:
    """Read the task of a run on this grid. The user's own is taken from `like`, or is None."""
    if not read_record(folder)["data"].get("task"):
        return None
    stored = read_part(folder, TASK, (*_READOUTS, Familiar, Features, OwnTask, Ridge))
    if isinstance(stored, OwnTask):
        offered = (x if isinstance(x, Readout) else Function(x) for x in like if callable(x))
        stored = next((task for task in offered if task.name == stored.name), None)
    return stored.on(grid) if isinstance(stored, OnBands) else stored
