"""Which files in a run folder a run wrote. No others are ever replaced or removed."""

import fnmatch
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxspec.errors import InputError
from jaxspec.io import run
from jaxspec.io.digests import file_digest
from jaxspec.io.files import write_json

type Manifest = dict[str, list[str]]
"""The hashes that each file may have, by its path within the folder."""

_WRITTEN_EVEN_IF_DAMAGED = (run.RECORD, run.CAMERA, run.METRICS, run.MODEL)
_EDITABLE = (run.REPORT, run.ORDER, run.LOG, run.STUDY_TABLE)
_WRITING_SECONDS = 3.0  # Within these a run, or a copy of it, writes its last files.
_LIGHTS = (f"{run.LIGHTS}/*/{name}" for name in (run.CAMERA, run.MODEL))
_STEPS = "/last/*", "/best/*", "/_CHECKPOINT_METADATA", "/commit_success.txt", ".orbax-*"
_TRAINING = run.LOG, *(f"{run.CHECKPOINTS}/[0-9]*{part}" for part in _STEPS)
# Where no manifest tells, a file of any other name is kept, as the user's.
_KNOWN_NAMES = {
    "design": (run.RELIGHTING, run.TASK, run.ORDER, *_LIGHTS),
    "calibrate": (run.RELIGHTING,),
    "save": (run.TASK, run.FUNCTION),
    "train": (run.FUNCTION, *_TRAINING),
    "pretrain": (run.NETWORK, *_TRAINING),
    "study": (
        run.STUDY,
        run.STUDY_TABLE,
        run.STUDY_FIGURE,
        f"{run.CHECKPOINTS}/{'[0-9a-f]' * 16}*",
    ),
}


def files_in(folder: Path) -> list[str]:
    """List the files and links in a folder and its subfolders."""
    paths = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def describe(folder: Path, names: Iterable[str]) -> Manifest:
    """Hash the files of these names."""
    return {name: [file_digest(folder / name)] for name in names}


def write_manifest(folder: Path, old: Manifest, new: Manifest) -> None:
    """Record the files of a run, with those of the run that it is replacing."""
    hashes = {name: old.get(name, []) + new.get(name, []) for name in sorted(old | new)}
    write_json(folder / run.MANIFEST, hashes)


def usual_files(folder: Path, record: dict[str, Any]) -> list[str]:
    """List the files here that have a name which such a run gives a file or a subfolder."""
    pairs = [name for scene in record["data"].get("photos", ()) for name in run.pair_files(scene)]
    further = _KNOWN_NAMES.get(record["command"].partition(" ")[0], ())
    patterns = *_WRITTEN_EVEN_IF_DAMAGED, run.REPORT, run.SUMMARY, *further
    names = {*pairs, *(name.partition("/")[0] for name in (*pairs, *patterns))}
    return [
        name
        for name in files_in(folder)
        if name in names or any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
    ]


def recognised_files(folder: Path) -> list[str]:
    """Tell a run's files by their names, where it has no manifest: it is unfinished, or a copy."""
    try:
        return usual_files(folder, run.read_record(folder))
    except InputError:
        return []


def written_files(folder: Path) -> Manifest:
    """List the files of the finished run here, less those that someone has changed since."""
    manifest = run.read_manifest(folder)
    if manifest is None:
        times = {name: (folder / name).stat().st_mtime for name in recognised_files(folder)}
        finished = max(times.get(name, 0) for name in (*_WRITTEN_EVEN_IF_DAMAGED, run.STUDY))
        edited = {name for name in _EDITABLE if times.get(name, 0) > finished + _WRITING_SECONDS}
        manifest = describe(folder, times.keys() - edited)
    return {
        name: hashes
        for name, hashes in manifest.items()
        if _is_inside(folder.resolve(), name)
        and (name in _WRITTEN_EVEN_IF_DAMAGED or file_digest(folder / name) in hashes)
    }


def _is_inside(folder: Path, name: str) -> bool:
    """Check that this is a plain file, reached by no link and no way out of the folder."""
    path = folder / name
    return path.is_file() and path.resolve() == path and path.is_relative_to(folder)
