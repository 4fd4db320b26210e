"""From a camera's frame to a cube's file, streaming to disk."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxspec.console import progress
from jaxspec.errors import require
from jaxspec.io.cubes.write import Layout, cube_writer, uncertainty_beside
from jaxspec.io.maps import Legend, map_writer
from jaxspec.io.npy import write_array
from jaxspec.recipes import run_recipe
from jaxspec.reconstruct import System
from jaxspec.reconstruct.system import Estimate
from jaxspec.spectra import Cube
from jaxspec.workflows.storage import load

_WORTH_A_BAR = 4_000_000  # Pixels.


def own_code(config: str | None) -> list[Any]:
    """List the objects of the recipe that `--config` names, among which is the user's own code."""
    return list(run_recipe(config).objects.values()) if config else []


def load_system(model: str, config: str | None = None, illuminant: str | None = None) -> System:
    """Load what `--model` names, with the user's own code from the recipe that `--config` names."""
    return load(model, own_code(config), illuminant)


def write_estimate(
    estimate: Estimate, target: Path, number: int | None, uncertainty: bool, fitted: bool
) -> None:
    """Write a frame's cube, with its task's map beside it.

    Args:
        estimate: From `System.estimate`.
        target: A path from `replacing`.
        number: The frame's, if it is one of a sequence.
        uncertainty: Whether to write that too.
        fitted: Whether to compile for this frame's size.
    """
    (system, frame, mask, _), top = estimate, 0
    camera = system.camera
    layout = Layout(mask, camera.wavelengths, camera.target, None, frame.georeference, number)
    with (
        cube_writer(target, layout) as put,
        _task_map(system, mask, target) as put_map,
        progress(target.name, len(mask), shown=mask.size > _WORTH_A_BAR) as bar,
    ):
        for strip in map(np.asarray, estimate.strips(fitted)):
            require(np.isfinite(strip.sum()), "its estimate is not finite; is the model damaged?")
            put(top, strip)
            put_map(top, strip)
            top += len(strip)
            bar.advance(len(strip))
            del strip  # Or it would stay in memory while the next is made.
    if uncertainty:
        write_array(uncertainty_beside(target), estimate.uncertainty(fitted))


def has_map(system: System) -> bool:
    """Check whether a system's cubes get a map beside them."""
    return bool(system.task and system.task.layers)


@contextlib.contextmanager
def _task_map(
    system: System, mask: np.ndarray, target: Path
) -> Iterator[Callable[[int, np.ndarray], None]]:
    """Yield what takes a cube's strips, and writes the map of each."""
    if not has_map(system):
        yield lambda top, strip: None
        return
    task, grid, quantity = system.task, system.camera.wavelengths, system.camera.target
    *_, count = jax.eval_shape(task, Cube(np.zeros((1, 1, len(grid)), "f4"), grid, quantity)).shape
    numbered = tuple(f"{task.name} {n}" for n in range(count))
    layers = task.layers if len(task.layers) == count else numbered
    legend = Legend(task.name, target.name, layers, getattr(task, "classes", ()))
    with map_writer(target, legend, mask.shape) as append:

        def put(top: int, strip: np.ndarray) -> None:
            rows = slice(top, top + len(strip))
            append(task.answers(Cube(strip, grid, quantity, mask[rows])))

        yield put
