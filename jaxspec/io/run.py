"""What a run folder holds, and reading and writing those files."""

import contextlib
import dataclasses
import importlib.metadata
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera
from jaxspec.io import hdf5
from jaxspec.io.camera import camera_from_json, camera_to_json
from jaxspec.io.files import write_json
from jaxspec.reconstruct import Linear, Mixture, Reconstructor, Sparse, Wiener
from jaxspec.reconstruct.windows import Span

FORMAT = 1
RECORD, CAMERA, METRICS, REPORT = "run.json", "camera.json", "metrics.json", "report.html"
MODEL, WEIGHTS = "reconstructor.h5", "reconstructor.orbax"
CONTENTS = (RECORD, CAMERA, METRICS, REPORT, MODEL, WEIGHTS)


@dataclasses.dataclass(frozen=True)
class Run:
    record: dict[str, Any]
    """The content of run.json."""
    camera: Camera
    metrics: dict[str, Any]


def new_record(command: str, settings: Any, data: dict[str, Any]) -> dict[str, Any]:
    """`settings` is a dataclass, and `data` holds the hashes of what the run reads."""
    record = {
        "format": FORMAT,
        "command": command,
        "settings": dataclasses.asdict(settings),
        "seed": settings.seed,
        "data": data,
        "versions": {
            package: importlib.metadata.version(package)
            for package in ("jaxspec-imaging", "jax", "numpy", "flax", "optax")
        },
    }
    return json.loads(json.dumps(record))


def write_run(folder: Path, run: Run, reconstructor: Any, report: str) -> None:
    write_json(folder / RECORD, run.record)
    write_json(folder / CAMERA, camera_to_json(run.camera))
    write_json(folder / METRICS, run.metrics)
    (folder / REPORT).write_text(report, encoding="utf-8")
    if type(reconstructor).__name__ == "Network":
        from jaxspec.io.checkpoint import save_weights  # Orbax takes a second to import.

        save_weights(folder / WEIGHTS, reconstructor.weights)
        reconstructor = dataclasses.replace(reconstructor, weights=None)
    hdf5.save(folder / MODEL, reconstructor)


def read_record(folder: Path) -> dict[str, Any]:
    require(
        (folder / RECORD).is_file(),
        f"{folder}: not a run folder, as it has no {RECORD}; `jaxspec design` and "
        "`jaxspec train` make one",
    )
    with _reading(folder / RECORD) as path:
        record = json.loads(path.read_bytes())
        version = record["format"]
    require(version == FORMAT, f"{folder}: has format {version}; upgrade jaxspec to read it")
    return record


def read_run(folder: Path) -> Run:
    record = read_record(folder)
    with _reading(folder / CAMERA) as path:
        camera = camera_from_json(json.loads(path.read_bytes()))
    with _reading(folder / METRICS) as path:
        return Run(record, camera, json.loads(path.read_bytes()))


def read_reconstructor(folder: Path) -> Reconstructor:
    with _reading(folder / MODEL) as path:
        if hdf5.stored_type(path) != "Network":
            return hdf5.load(path, (Linear, Wiener, Mixture, Sparse, Span))
        # Flax and Orbax take seconds to import, and only networks need them.
        from jaxspec.io.checkpoint import load_weights
        from jaxspec.reconstruct.network import Network

        network = hdf5.load(path, (Network,))
    with _reading(folder / WEIGHTS) as path:
        shapes = jax.eval_shape(network.initial_weights, jax.random.key(0))
        return dataclasses.replace(network, weights=load_weights(path, shapes))


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[Path]:
    require(path.exists(), f"{path}: missing; copy the whole run folder")
    try:
        yield path
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = f"no {error} in it" if isinstance(error, KeyError) else str(error).splitlines()[0]
        raise InputError(
            f"{path}: damaged ({cause}); restore it, or repeat the run with --overwrite"
        ) from error
