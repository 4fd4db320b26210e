"""Claiming a run folder, so that a run is made once, by one process, and destroys nothing."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock

from jaxspec import cluster
from jaxspec.console import say
from jaxspec.digests import fingerprint
from jaxspec.errors import InputError, require
from jaxspec.io import ownership
from jaxspec.io.files import clear_stale_files, write_json
from jaxspec.io.run import (
    CHECKPOINT_PARTS,
    CHECKPOINTS,
    PAIRS,
    RECORD,
    UNFINISHED,
    outputs,
    read_record,
)

_LOCK = ".jaxspec.lock"
_REPLACED = ".jaxspec.replaced"  # Holds an older run's files until the new ones are in place.
_PATHS = {"scenes", "camera", "filters", "files", "photos", "cubes", "library"}
_PATHS |= {"behind", "lights", "task"}


def produce(
    name: str,
    record: dict[str, Any],
    make: Callable[[Path], None],
    out: Path | None = None,
    overwrite: bool = False,
    assist: Callable[[], object] = lambda: None,
) -> Path:
    """Return the folder that holds this run, calling `make` unless it is finished already.

    `make` writes into a subfolder, whose files replace those of an older run only once it has
    succeeded. If it stops after a checkpoint, it finds that subfolder again when the same run is
    repeated. Other files are left alone, and one that has a name which the run needs is refused.

    Of several processes, all but the leader leave the folder alone, and call `assist` instead.
    """
    digest = fingerprint(_identity(record))
    folder, staging = out or Path("runs") / f"{name}-{digest[:8]}", None
    digests = cluster.from_all(*bytes.fromhex(digest))
    require(
        (digests == digests[0]).all(),
        "the processes differ in settings or data; give all one command and the same files",
    )
    with contextlib.ExitStack() as claim:
        try:
            if cluster.leads() and _wanted(folder, record, overwrite):
                claim.enter_context(_claim(folder))
                # Another run may have finished between the first look and the lock.
                if _wanted(folder, record, overwrite):
                    _prepare(folder, record, overwrite)
                    staging = folder / UNFINISHED
        finally:
            if not (begun := cluster.from_leader(staging is not None)):
                cluster.leave()
        if staging:
            make(staging)
            _publish(folder, record)
        elif begun:
            assist()
    return folder


def _identity(record: dict[str, Any]) -> dict[str, Any]:
    """Give what makes two runs the same. Inputs count by content, and not by their paths."""
    identity = {"command": record.get("command"), "code": record.get("code")}
    for name, value in record.get("settings", {}).items():
        if isinstance(value, dict) and name != "files":
            identity |= {f"{name}.{field}": inner for field, inner in value.items()}
        elif name not in _PATHS:
            identity[name] = value
    data = record.get("data", {})
    # Sketches follow from the rest, but for their last digit, which may vary with the machine.
    return identity | {f"{name} data": data[name] for name in data if name != "sketches"}


def _require_same(folder: Path, what: str, old: dict[str, Any], new: dict[str, Any]) -> None:
    differences = [key for key, value in _identity(new).items() if _identity(old).get(key) != value]
    if "code" in differences:  # Other code may keep other keys, which the user did not change.
        differences = ["the code that made it"]
    require(
        not differences,
        f"`out` {folder}: holds {what} that differs in {', '.join(differences[:3])}; name another "
        "folder, or add `overwrite` to replace it",
    )


def _wanted(folder: Path, record: dict[str, Any], overwrite: bool) -> bool:
    """Check whether the run has yet to be made here, and refuse a folder that it must not enter."""
    require(folder.is_dir() or not folder.exists(), f"`out` {folder}: is a file; name a folder")
    # The lock file stays, and so marks a folder whose record is damaged or was never published.
    ours = (folder / _LOCK).exists()
    if not (folder / RECORD).exists():
        require(
            ours or not any(folder.glob("*")),
            f"`out` {folder}: holds other files and is not a run folder; name a new or empty one",
        )
        return True
    if overwrite and ours:
        return True
    finished = read_record(folder)
    if overwrite:
        return True
    _require_same(folder, "a run", finished, record)
    say("This run is already finished, and is not repeated unless it is overwritten.")
    return False


@contextlib.contextmanager
def _claim(folder: Path) -> Iterator[None]:
    """Lock the folder. At the end, clear away what the run left that is of no further use."""
    created = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{folder}: another run is writing here; wait, or use `out`") from None
    with lock:
        try:
            yield
        finally:
            if not _resumable(folder / UNFINISHED):
                _discard(folder / UNFINISHED)
            if not any(folder.glob("[!.]*")):
                with contextlib.suppress(OSError):
                    (folder / _LOCK).unlink()
                    if created:
                        folder.rmdir()


def _begun(staging: Path) -> dict[str, Any] | None:
    """Read the record of the run that was begun in this subfolder, if a run made it."""
    with contextlib.suppress(InputError):
        return None if staging.is_symlink() else read_record(staging)
    return None


def _resumable(staging: Path) -> bool:
    record = _begun(staging)
    return bool(record and any(map(Path.exists, _checkpoints(staging, record))))


def _steps(staging: Path, record: dict[str, Any]) -> list[Path]:
    keeps_steps = record["command"].startswith(("train", "pretrain", "study"))
    return ownership.checkpoint_steps(staging / CHECKPOINTS) if keeps_steps else []


def _checkpoints(staging: Path, record: dict[str, Any]) -> list[Path]:
    """List what a run may have written of its steps, so that a user's file among them stays."""
    return [
        path
        for step in _steps(staging, record)
        for path in (
            [step / part for part in CHECKPOINT_PARTS] if step.name.isdecimal() else [step]
        )
    ]


def _discard(staging: Path, record: dict[str, Any] | None = None) -> None:
    """Delete what an unfinished run was to write. Its record goes last, as it says what that is."""
    if not (record := record or _begun(staging)):
        return
    steps = _checkpoints(staging, record)
    paths = [*steps, *(staging / name for name in reversed(outputs(record)))]
    for path in paths:
        clear_stale_files(path.parent)
        if not path.is_dir():
            path.unlink(missing_ok=True)
        elif path in steps:
            shutil.rmtree(path)
    ownership.remove_empty_folders(staging.parent, paths)


def _prepare(folder: Path, record: dict[str, Any], overwrite: bool) -> None:
    """Keep what this same run left unfinished. Another run's work goes only with `overwrite`."""
    staging, names, own = folder / UNFINISHED, outputs(record), ownership.own_files(folder)
    _remove_vacated_folders(folder)  # The last run may have been killed as it published.
    ownership.require_room(folder, names, own)
    _require_inputs_stay(folder, record, own)
    if (begun := _begun(staging)) and _resumable(staging):
        try:
            _require_same(folder, "an unfinished run", begun, record)
            if begun["versions"] != record["versions"]:
                say("This run began under other versions, so it may not match an unbroken one.")
            return
        except InputError:
            if not overwrite:
                raise
    _discard(staging)
    needed = [*names, *(f"{CHECKPOINTS}/{step.name}" for step in _steps(staging, record))]
    ownership.require_room(folder, [f"{UNFINISHED}/{name}" for name in needed], {})
    write_json(staging / RECORD, record)


def _require_inputs_stay(folder: Path, record: dict[str, Any], own: ownership.Manifest) -> None:
    """Refuse to replace an older run whose registered pairs are the scenes that this one reads."""
    pairs = [folder.resolve() / name for name in own if name.startswith(f"{PAIRS}/")]
    for flag in ("scenes", "cubes", "photos"):
        if source := record["settings"].get(flag):
            require(
                not any(path.is_relative_to(Path(source).resolve()) for path in pairs),
                f"`out` {folder}: holds the pairs that `{flag}` reads; name another folder",
            )


def _publish(folder: Path, record: dict[str, Any]) -> None:
    """Move a finished run into place.

    The record leaves first and arrives last, so a folder that has one is whole.
    """
    staging, replaced = folder / UNFINISHED, folder / _REPLACED
    old, new = ownership.own_files(folder), ownership.describe(staging, outputs(record))
    ownership.require_room(folder, new, old)  # The run may have taken days since the first look.
    ownership.write_manifest(folder, old, new)
    moves = [(folder / name, replaced / name) for name in sorted(old, key=RECORD.__ne__)]
    moves += [(staging / name, folder / name) for name in sorted(new, key=RECORD.__eq__)]
    with contextlib.ExitStack() as undo:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()
    ownership.write_manifest(folder, new)
    _remove_vacated_folders(folder)
    shutil.rmtree(replaced, ignore_errors=True)
    _discard(staging, record)


def _remove_vacated_folders(folder: Path) -> None:
    moved = (path.relative_to(folder / _REPLACED) for path in (folder / _REPLACED).rglob("*"))
    ownership.remove_empty_folders(folder, (folder / name for name in moved))
