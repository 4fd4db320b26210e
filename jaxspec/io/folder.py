"""Claiming a run folder, so that a run is made once, by one process, and destroys nothing."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock

from jaxspec import cluster
from jaxspec.console import say
from jaxspec.errors import InputError, require
from jaxspec.io.files import fingerprint, write_json
from jaxspec.io.run import CHECKPOINTS, CONTENTS, RECORD, UNFINISHED, contents, read_record

_LOCK = ".jaxspec.lock"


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
    repeated. Other files in the folder are left alone.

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
                claimed = claim.enter_context(_claim(folder))
                # Another run may have finished between the first look and the lock.
                if _wanted(folder, record, overwrite):
                    _prepare(claimed, record, overwrite)
                    staging = claimed
        finally:
            if not (begun := cluster.from_leader(staging is not None)):
                cluster.leave()
        if staging:
            make(staging)
            _publish(staging, folder, contents(record))
        elif begun:
            assist()
    return folder


def _identity(record: dict[str, Any]) -> dict[str, Any]:
    """What makes two runs the same. Inputs count by content, however their paths are spelled."""
    identity = {"command": record.get("command")}
    for name, value in record.get("settings", {}).items():
        if isinstance(value, dict) and name != "files":
            identity |= {f"{name}.{field}": inner for field, inner in value.items()}
        elif name not in ("scenes", "camera", "filters", "files", "photos", "cubes"):
            identity[name] = value
    return identity | {f"{name} data": hashes for name, hashes in record.get("data", {}).items()}


def _require_same(folder: Path, what: str, old: dict[str, Any], new: dict[str, Any]) -> None:
    differences = [key for key, value in _identity(new).items() if _identity(old).get(key) != value]
    require(
        not differences,
        f"--out {folder}: holds {what} that differs in {', '.join(differences[:3])}; name another "
        "folder, or add --overwrite to replace it",
    )


def _wanted(folder: Path, record: dict[str, Any], overwrite: bool) -> bool:
    """Whether the run has yet to be made here. Refuses a folder that it must not go into."""
    require(folder.is_dir() or not folder.exists(), f"--out {folder}: is a file; name a folder")
    # The lock file stays, and so marks a folder whose record is damaged or was never published.
    ours = (folder / _LOCK).exists()
    if not (folder / RECORD).exists():
        require(
            ours or not any(folder.glob("*")),
            f"--out {folder}: holds other files and is not a run folder; name a new or empty one",
        )
        return True
    if overwrite and ours:
        return True
    finished = read_record(folder)
    if overwrite:
        return True
    _require_same(folder, "a run", finished, record)
    say("This run is already finished; --overwrite repeats it.")
    return False


@contextlib.contextmanager
def _claim(folder: Path) -> Iterator[Path]:
    created = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    staging = folder / UNFINISHED
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{folder}: another run is writing here; wait, or use --out") from None
    with lock:
        try:
            yield staging
        finally:
            if not _resumable(staging):
                shutil.rmtree(staging, ignore_errors=True)
            if not any((folder / name).exists() for name in (*CONTENTS, UNFINISHED)):
                with contextlib.suppress(OSError):
                    (folder / _LOCK).unlink()
                    if created:
                        folder.rmdir()


def _resumable(staging: Path) -> bool:
    return (staging / RECORD).exists() and any((staging / CHECKPOINTS).glob("*"))


def _prepare(staging: Path, record: dict[str, Any], overwrite: bool) -> None:
    """Keep what this same run left unfinished. Another run's work goes only with `overwrite`."""
    if _resumable(staging):
        try:
            begun = read_record(staging)
            _require_same(staging.parent, "an unfinished run", begun, record)
            if begun["versions"] != record["versions"]:
                say("This run began under other versions, so it may not match an unbroken one.")
            return
        except InputError:
            if not overwrite:
                raise
    shutil.rmtree(staging, ignore_errors=True)
    write_json(staging / RECORD, record)


def _publish(staging: Path, folder: Path, new: tuple[str, ...]) -> None:
    """The record leaves first and arrives last, so a folder that has one is whole."""
    old = new
    with contextlib.suppress(InputError):
        old = tuple(dict.fromkeys(contents(read_record(folder)) + new))
    moves = [(folder / name, staging / f"old-{name}") for name in old]
    moves += [(staging / name, folder / name) for name in reversed(new)]
    with contextlib.ExitStack() as undo:
        for source, target in moves:
            if source.exists():
                source.replace(target)
                undo.callback(target.replace, source)
        undo.pop_all()
