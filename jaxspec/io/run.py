"""What a run folder holds, and reading and writing those files."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxspec.console import say_once
from jaxspec.errors import InputError, blame, require
from jaxspec.imaging import Camera, Encoding, Noise, Operator, Spread
from jaxspec.imaging.function import LinearFunction
from jaxspec.imaging.mosaic import ActiveArea
from jaxspec.inputs import InputStage
from jaxspec.io import hdf5
from jaxspec.io.camera import camera_from_json, camera_to_json, check_camera
from jaxspec.io.digests import code_digest, file_digest, library_versions
from jaxspec.io.files import file_label, write_json
from jaxspec.networks.architecture import Architecture, OwnModule
from jaxspec.priors import DictionaryPrior, GaussianPrior, MixturePrior, NetworkPrior
from jaxspec.reconstruct import (
    PPID,
    Demosaiced,
    IterativeWiener,
    Linear,
    Mixture,
    Network,
    Origin,
    Pretrained,
    RootPolynomial,
    Sparse,
    System,
    Wiener,
)
from jaxspec.reconstruct.own import (
    OwnFunction,
    Sketch,
    has_own_code,
    restored,
    restored_function,
    storable,
    storable_function,
)
from jaxspec.reconstruct.probe import Probed, with_probe
from jaxspec.reconstruct.relighting import KeptPriors, Relighting
from jaxspec.reconstruct.windows import Span
from jaxspec.spectra import as_list

FORMAT = 1
RECORD, CAMERA, METRICS, REPORT = "run.json", "camera.json", "metrics.json", "report.html"
MODEL, LOG, CHECKPOINTS, PAIRS = "reconstructor.h5", "log.jsonl", "checkpoints", "pairs"
ORDER, LIGHTS, PHOTO_SUFFIX = "order.csv", "lights", ".photo.npy"
NETWORK, RELIGHTING, TASK = "network.h5", "relighting.h5", "task.h5"
FUNCTION = "function.h5"
STUDY, STUDY_TABLE, STUDY_FIGURE = "study.json", "study.csv", "study.png"
SUMMARY = "summary.txt"
"""What the run's command printed."""
MANIFEST = ".jaxspec.files"
"""JSON: the hashes that each of the run's files may have, by its path in the folder."""
UNFINISHED = "unfinished"
"""The subfolder in which a run is made."""

RECONSTRUCTORS = (
    Demosaiced,
    IterativeWiener,
    Linear,
    Mixture,
    Network,
    PPID,
    Pretrained,
    RootPolynomial,
    Sparse,
    Wiener,
)
_PARTS = Architecture, InputStage, Noise, Operator, OwnFunction, OwnModule, Probed, Span, Spread
STORED_TYPES = (*RECONSTRUCTORS, *_PARTS, LinearFunction, Sketch)

_PRIORS = DictionaryPrior, GaussianPrior, KeptPriors, MixturePrior, NetworkPrior
_RELIGHTING_TYPES = Relighting, ActiveArea, Camera, Encoding, Noise, Spread, *_PRIORS

_RECORD_TYPES = {"command": str, "settings": dict, "data": dict}
_PACKAGED = Path(__file__).parents[1] / "models"


@dataclasses.dataclass(frozen=True)
class Run:
    """What a run folder says, without its reconstructor."""

    record: dict[str, Any]
    """The content of run.json."""
    camera: Camera
    metrics: dict[str, Any]


def new_record(command: str, settings: Mapping[str, Any], data: dict[str, Any]) -> dict[str, Any]:
    """Make the content of run.json. `data` holds the hashes of what the run reads."""
    record = {
        "format": FORMAT,
        "command": command,
        "settings": settings,
        "seed": settings["seed"],
        "data": data,
        "code": code_digest(),
        "versions": library_versions(),
    }
    return json.loads(json.dumps(record))


def write_system(folder: Path, system: System) -> None:
    """Write camera.json and reconstructor.h5, and function.h5 if the camera is a function."""
    check_camera(system.camera)
    write_json(folder / CAMERA, camera_to_json(system.camera))
    if system.camera.function:
        hdf5.save(folder / FUNCTION, storable_function(system.camera.function))
    stored = storable(system.reconstructor, RECONSTRUCTORS)
    if has_own_code(stored):
        stored = with_probe(stored, system.camera, system.reconstructor)
        if not isinstance(stored, Probed):
            say_once("Your code gave no repeatable cube of a small frame, so load cannot check it.")
    hdf5.save(folder / MODEL, stored)


def lights(record: dict[str, Any]) -> list[str]:
    """Name the lights that a run was made for, if it is a design or a calibration."""
    stated = record["settings"].get("illuminant") or []
    return list(map(file_label, as_list(stated)))


def light_folder(folder: Path, number: int) -> Path:
    """Name the folder that holds a design's camera and reconstructor for one of its lights."""
    return folder / LIGHTS / str(number) if number else folder


def pair_files(scene: str) -> tuple[str, str]:
    """Name the files in which `calibrate pairs` keeps a scene's cube and its registered photo."""
    stem = f"{PAIRS}/{scene.replace('/', '_')}"
    return f"{stem}.h5", f"{stem}{PHOTO_SUFFIX}"


def find_model(name: str | Path) -> Path:
    """Find the run folder at this path, or else the packaged one of this name."""
    packaged = {folder.name: folder for folder in _PACKAGED.glob("*/")}
    path = Path(name)
    return path if (path / RECORD).exists() else packaged.get(str(name).lower(), path)


def read_record(folder: Path) -> dict[str, Any]:
    """Read run.json, and refuse a folder that is no run of a known format."""
    require(
        (folder / RECORD).exists() or not (folder / UNFINISHED / MODEL).exists(),
        f"{folder}: its training has not finished; repeat its command to go on, or name "
        f"{folder / UNFINISHED} for the best weights so far",
    )
    require(
        (folder / RECORD).is_file(),
        f"{folder}: not a run folder, as it has no {RECORD}; `jaxspec design` and "
        "`jaxspec train` make one, and srgb names the packaged one",
    )
    with _reading(folder / RECORD) as path:
        record = json.loads(path.read_bytes())
        version = record["format"]
        for key, kind in _RECORD_TYPES.items():
            require(version != FORMAT or isinstance(record[key], kind), f"its {key} is not valid")
    require(version == FORMAT, f"{folder}: has format {version}; upgrade jaxspec to read it")
    return record


def read_camera(folder: Path, light: int = 0, like: Sequence[Any] = ()) -> Camera:
    """Read a run's camera, under one of its lights. `like` holds its function, if it is one."""
    command = read_record(folder)["command"]
    require(not command.startswith("study"), f"{folder}: is a study, which keeps no model")
    require(command != "pretrain", f"{folder}: holds a network, but no camera for it")
    with _reading(light_folder(folder, light) / CAMERA) as path:
        camera = camera_from_json(content := json.loads(path.read_bytes()))
    if "function" not in content:
        return camera
    stored = read_part(folder, FUNCTION, STORED_TYPES)
    with blame(folder):
        return dataclasses.replace(camera, function=restored_function(stored, like))


def read_run(folder: Path) -> Run:
    """Read a run's record, camera and metrics."""
    camera = read_camera(folder)
    with _reading(folder / METRICS) as path:
        metrics = json.loads(path.read_bytes())
    return Run(read_record(folder), camera, metrics)


def read_system(folder: Path, light: int = 0, like: Sequence[Any] = ()) -> System:
    """Read a run's system for one of its lights. `like` holds the user's own code in it."""
    camera, record = read_camera(folder, light, like), read_record(folder)
    stored = read_part(folder, light_folder(Path(), light) / MODEL, STORED_TYPES)
    with blame(folder):
        if isinstance(stored, Probed):
            reconstructor = restored(stored.reconstructor, like)
            stored.check(camera, reconstructor)
        else:
            reconstructor = restored(stored, like)
    fitted, test, sketches = (record["data"].get(key, {}) for key in ("fitted", "test", "sketches"))
    protocol = record["settings"].get("protocol", "default")
    return System(camera, reconstructor, Origin(fitted, test, sketches, record["seed"], protocol))


def read_relighting(folder: Path) -> Relighting | None:
    """Read what builds a run's reconstructor for another light, if the run keeps that."""
    is_kept = (folder / RELIGHTING).exists() and RELIGHTING in (
        read_manifest(folder) or [RELIGHTING]
    )
    return read_part(folder, RELIGHTING, _RELIGHTING_TYPES) if is_kept else None


def read_manifest(folder: Path) -> dict[str, list[str]] | None:
    """Read the hashes that each of a run's files may have, if it has a list of them."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / MANIFEST).read_bytes()))
    return None


def read_part(folder: Path, name: str | Path, types: Sequence[type]) -> Any:
    """Read one of a run's HDF5 files, which may hold only these types."""
    with _reading(folder / name) as path:
        # HDF5 takes most zeroed bytes for values.
        require(_is_intact(folder, name), "it is not as the run wrote it")
        return hdf5.load(path, types)


def read_summary(folder: Path) -> str | None:
    """Read what a run's command printed, unless that file has since been changed or removed."""
    path = folder / SUMMARY
    return path.read_text("utf-8") if path.is_file() and _is_intact(folder, SUMMARY) else None


def has_light(record: dict[str, Any], illuminant: str) -> bool:
    """Check whether a run was made for the light of this name."""
    return file_label(illuminant).lower() in map(str.lower, lights(record))


def find_light(folder: Path, illuminant: str | None) -> int:
    """Return a light's place among those that a run was made for. None is the first."""
    if illuminant is None:
        return 0
    record = read_record(folder)
    names = lights(record)
    made_for = f"is made for {', '.join(names)}" if names else "has its light built in"
    require(has_light(record, illuminant), f"`illuminant` {illuminant}: {folder} {made_for}")
    number = [name.lower() for name in names].index(file_label(illuminant).lower())
    require(
        light_folder(folder, number).is_dir(),
        f"`illuminant` {illuminant}: {folder} stores only {names[0]}; repeat its design with "
        "`overwrite` to store every light",
    )
    return number


def _is_intact(folder: Path, name: str | Path) -> bool:
    """Check that a file is as the run wrote it, if the run's list of hashes has it."""
    hashes = (read_manifest(folder) or {}).get(Path(name).as_posix())
    return not hashes or file_digest(folder / name) in hashes


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[Path]:
    require(path.exists(), f"{path}: missing; copy the whole run folder")
    try:
        yield path
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        cause = f"no {error} in it" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise InputError(
            f"{path}: damaged ({cause}); restore it, or repeat the run with `overwrite`"
        ) from error
