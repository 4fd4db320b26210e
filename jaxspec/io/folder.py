"""Claiming a run folder, so that a run is made once, by one process, and destroys nothing."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock

from jaxspec.console import say
from jaxspec.errors import InputError, require
from jaxspec.io.files import fingerprint
from jaxspec.io.run import CONTENTS, RECORD, read_record

_LOCK, _STAGING = ".jaxspec.lock", ".jaxspec.partial"


def produce(
    name: str,
    record: dict[str, Any],
    make: Callable[[Path], None],
    out: Path | None = None,
    overwrite: bool = False,
) -> Path:
    """Return the folder that holds this run, calling `make` unless it is finished already.

    `make` writes into a staging folder, whose files replace those of an older run only once it
    has succeeded. Other files in the folder are left alone.
    """
    folder = out or Path("runs") / f"{name}-{fingerprint(_identity(record))[:8]}"
    if _wanted(folder, record, overwrite):
        with _claim(folder) as staging:
            # Another process may have finished between the first look and the lock.
            if _wanted(folder, record, overwrite):
                make(staging)
                _publish(staging, folder)
    return folder


def _identity(record: dict[str, Any]) -> dict[str, Any]:
    """What makes two runs the same. Inputs count by content, however their paths are spelled."""
    data = {f"{name} data": hashes for name, hashes in record.get("data", {}).items()}
    settings = {
        k: v for k, v in record.get("settings", {}).items() if k not in ("scenes", "camera")
    }
    return {"command": record.get("command"), **settings, **data}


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
    old, new = _identity(finished), _identity(record)
    differences = [key for key in new if old.get(key) != new[key]]
    require(
        not differences,
        f"--out {folder}: holds a run that differs in {', '.join(differences[:3])}; name another "
        "folder, or add --overwrite to replace it",
    )
    say("This run is already finished; --overwrite repeats it.")
    return False


@contextlib.contextmanager
def _claim(folder: Path) -> Iterator[Path]:
    created = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    staging = folder / _STAGING
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{folder}: another run is writing here; wait, or use --out") from None
    with lock:
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            if not any((folder / name).exists() for name in CONTENTS):
                with contextlib.suppress(OSError):
                    (folder / _LOCK).unlink()
                    if created:
                        folder.rmdir()


def _publish(staging: Path, folder: Path) -> None:
    """The record leaves first and arrives last, so a folder that has one is whole."""
    moves = [(folder / name, staging / f"old-{name}") for name in CONTENTS]
    moves += [(staging / name, folder / name) for name in reversed(CONTENTS)]
    with contextlib.ExitStack() as undo:
        for source, target in moves:
            if source.exists():
                source.replace(target)
                undo.callback(target.replace, source)
        undo.pop_all()
