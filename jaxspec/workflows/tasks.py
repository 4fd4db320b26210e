"""From what a user gives as a task to the object."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.datasets.tables import TableReader, stack
from jaxspec.errors import InputError, blame, require
from jaxspec.names import INDICES
from jaxspec.spectra import Grid
from jaxspec.tasks.base import Task
from jaxspec.tasks.colour import Colour
from jaxspec.tasks.formulas import Function, Index, Linear
from jaxspec.tasks.learned import Classify, Predict
from jaxspec.tasks.unmixing import Unmix

_NM = r"\s*(\d+(?:\.\d+)?)\s*(?:nm)?\s*"


def as_task(given: Any, grid: Grid, tables: TableReader | None = None) -> Task | None:
    """Take a task, its name, a matrix or a function of the spectrum. The cube itself is None."""
    if given is None or isinstance(given, Task):
        return given
    if isinstance(given, str):
        return _named(given, grid, tables or TableReader())
    if callable(given):
        return Function(given)
    rows = np.atleast_2d(np.asarray(given, np.float32))
    require(rows.ndim == 2, f"`task`: a matrix is (outputs, bands), not of shape {rows.shape}")
    return Linear(rows)


def _named(text: str, grid: Grid, tables: TableReader) -> Task | None:
    kind, _, detail = (part.strip() for part in text.partition(":"))
    match kind.lower(), bool(detail):
        case "cube", False:
            return None
        case "colour" | "color", False:
            return Colour()
        case name, False if name in INDICES:
            return Index(*INDICES[name], name)
        case "index", True if match := re.fullmatch(f"{_NM},{_NM}", detail, re.IGNORECASE):
            return Index(float(match[1]), float(match[2]))
        case "unmix", True:
            curves = tables.curves(path := Path(detail).expanduser())
            with blame(path):
                return Unmix(stack(curves, grid), path.resolve().stem)
        case "predict", True:
            return Predict(detail)
        case "classify", True:
            return Classify(detail)
    raise InputError(
        f"`task` {text}: write colour, {', '.join(INDICES)}, index:NM,NM, unmix:FILE, "
        "predict:COLUMN or classify:COLUMN"
    )
