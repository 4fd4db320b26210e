"""Saving systems and results as run folders, which the commands take as `--model`."""

import dataclasses
from pathlib import Path
from typing import Any

import jax

from jaxspec.digests import array_digest, fingerprint
from jaxspec.errors import require
from jaxspec.io.camera import camera_to_json, check_camera
from jaxspec.io.files import write_json
from jaxspec.io.folder import produce
from jaxspec.io.run import (
    METRICS,
    RECONSTRUCTORS,
    find_light,
    find_model,
    new_record,
    read_record,
    read_relighting,
    read_system,
    write_system,
)
from jaxspec.io.tasks import read_task, write_task
from jaxspec.reconstruct import System
from jaxspec.reconstruct.own import storable
from jaxspec.reconstruct.probe import check_no_hidden_module
from jaxspec.report.tables import RESULT
from jaxspec.workflows.evaluate import as_system
from jaxspec.workflows.frame_prior import with_frame_prior
from jaxspec.workflows.result import Result


def save(result: Any, path: str | Path, overwrite: bool = False) -> Path:
    """Write a run folder. A design or a trained network that has test scenes gets its report too.

    Of your own module or function, it keeps the name and the arrays, and never the code. It also
    keeps what they make of a small test frame, by which `load` checks the code that it is given.

    Args:
        result: A `System`, or what `design_camera` or `train` returned.
        path: The folder.
        overwrite: Replace a different run that is there. Your own files in it stay.
    """
    require(
        not (isinstance(result, System) and result.references.matter),
        "a run folder holds no white or dark frames, levels or phase; save the model that "
        "flat_field was given",
    )
    system = as_system(result)
    check_camera(system.camera)
    check_no_hidden_module(system.reconstructor)
    stored, origin = storable(system.reconstructor, RECONSTRUCTORS), system.origin
    data = {
        "camera": fingerprint(camera_to_json(system.camera)),
        "reconstructor": [getattr(stored, "name", ""), array_digest(jax.tree.leaves(stored))],
        **{key: dict(getattr(origin, key)) for key in ("fitted", "test", "sketches")},
    }
    if system.task:
        data["task"] = [system.task.name, array_digest(jax.tree.leaves(system.task))]
    settings = result.settings() if isinstance(result, Result) else {}
    settings |= {"seed": origin.seed, "protocol": origin.protocol}
    if isinstance(result, Result) and origin.test:
        record = new_record(
            result.command, settings, {"photos": result.evaluation[RESULT].photos} | data
        )
        return produce("", record, lambda f: result.write(f, record), Path(path), overwrite)

    def write(folder: Path) -> None:
        write_system(folder, system)
        write_task(folder, system.task)
        write_json(folder / METRICS, {"reconstructor": type(stored).__name__.lower()})

    # Only the first of a design's lights is kept.
    settings.pop("illuminant", None)
    return produce("", new_record("save", settings, data), write, Path(path), overwrite)


def load(path: str | Path, like: Any = None, illuminant: str | None = None) -> System:
    """Read the system in a run folder.

    Args:
        path: A run folder from `save` or from a command, or "srgb" for the packaged model.
        like: If it was made with your own module, function, task or `linear_camera`, one like it,
            or a list of them. Its stored arrays go into a copy.
        illuminant: One of the lights that a design was made for; its first unless given.
    """
    folder = find_model(path)
    given = like if isinstance(like, list | tuple) else [] if like is None else [like]
    system = read_system(folder, find_light(folder, illuminant), given)
    system = dataclasses.replace(system, task=read_task(folder, system.camera.wavelengths, given))
    return with_frame_prior(system, read_relighting(folder), read_record(folder)["command"])
