"""Claiming a run folder, so that a run is made once, by one process, and destroys nothing."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock

from jaxspec import cluster
from jaxspec.console import say
from jaxspec.digests import fingerprint
from jaxspec.errors import InputError, require
from jaxspec.io import ownership
from jaxspec.io.files import clear_stale_files, write_json
from jaxspec.io.run import CHECKPOINTS, PAIRS, RECORD, UNFINISHED, read_record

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

    `make` writes any files into a subfolder. What that holds when it has succeeded is the run, and
    replaces an older run's files. If it stops after a checkpoint, it finds that subfolder again
    when the same run is repeated. Other files stay, and one that is in the way is refused.

    Of several processes, all but the leader leave the folder alone, and call `assist` instead.
    """
    digest = fingerprint(_identity(record))
    folder = out or Path("runs") / f"{name}-{digest[:8]}"
    staging = None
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
                    others = _prepare(folder, record, overwrite)
                    staging = folder / UNFINISHED
        finally:
            if not (begun := cluster.from_leader(staging is not None)):
                cluster.leave()
        if staging:
            try:
                make(staging)
                _publish(folder, others)
            finally:
                if not _has_checkpoint(staging):
                    _discard(staging)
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


def _differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    keys = [key for key, value in _identity(new).items() if _identity(old).get(key) != value]
    # Other code may keep other keys, which the user did not change.
    return ["the code that made it"] if "code" in keys else keys


def _require_same(folder: Path, what: str, old: dict[str, Any], new: dict[str, Any]) -> None:
    differences = _differences(old, new)
    require(
        not differences,
        f"`out` {folder}: holds {what} that differs in {', '.join(differences[:3])}; name another "
        "folder, or add `overwrite` to replace it",
    )


def _wanted(folder: Path, record: dict[str, Any], overwrite: bool) -> bool:
    """Check whether the run has yet to be made here, and refuse a folder that it must not enter."""
    require(folder.is_dir() or not folder.exists(), f"`out` {folder}: is a file; name a folder")
    # The lock file stays, and so marks a folder whose record is damaged or was never published.
    is_marked = (folder / _LOCK).exists()
    if not (folder / RECORD).exists():
        require(
            is_marked or not any(folder.glob("*")),
            f"`out` {folder}: holds other files and is not a run folder; name a new or empty one",
        )
        return True
    if overwrite and is_marked:
        return True
    finished = read_record(folder)
    if overwrite:
        return True
    _require_same(folder, "a run", finished, record)
    say("This run is already finished, and is not repeated unless it is overwritten.")
    return False


@contextlib.contextmanager
def _claim(folder: Path) -> Iterator[None]:
    """Lock the folder. If it is left empty, it is left as it was found."""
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
            if not any(folder.glob("[!.]*")):
                with contextlib.suppress(OSError):
                    (folder / _LOCK).unlink()
                    if created:
                        folder.rmdir()


def _prepare(folder: Path, record: dict[str, Any], overwrite: bool) -> set[str]:
    """Make the staging folder ready, and list the files in it that are no run's."""
    staging = folder / UNFINISHED
    _require_inputs_stay(folder, record)
    _clear_replaced(folder)  # The last run may have been killed as it published.
    for parent in {path.parent for path in staging.rglob(".*")}:
        clear_stale_files(parent)
    others = set(ownership.files_in(staging)) - set(ownership.recognised_files(staging))
    in_the_way = [
        *sorted(set(ownership.usual_files(folder, record)) - set(ownership.written_files(folder))),
        *(f"{UNFINISHED}/{n}" for n in ownership.usual_files(staging, record) if n in others),
        *[UNFINISHED] * (staging.is_symlink() or staging.is_file()),
    ]
    for name in in_the_way:
        raise InputError(
            f"{folder / name}: is in the way, and no run wrote it as it is; move it, or use `out`"
        )
    if not (_has_checkpoint(staging) and _resumes(folder, record, overwrite)):
        _discard(staging)
        write_json(staging / RECORD, record)
    return others


def _has_checkpoint(staging: Path) -> bool:
    return any(name.startswith(CHECKPOINTS) for name in ownership.recognised_files(staging))


def _discard(staging: Path) -> None:
    """Delete an unfinished run's files. Its record goes last, as it tells them from others."""
    for name in sorted(ownership.recognised_files(staging), key=RECORD.__eq__):
        (staging / name).unlink()
    for subfolder, *_ in staging.walk(top_down=False):
        with contextlib.suppress(OSError):
            subfolder.rmdir()


def _resumes(folder: Path, record: dict[str, Any], overwrite: bool) -> bool:
    """Check whether the unfinished work is this run's. Another's goes only with `overwrite`."""
    begun = read_record(folder / UNFINISHED)
    if overwrite and _differences(begun, record):
        return False
    _require_same(folder, "an unfinished run", begun, record)
    if begun["versions"] != record["versions"]:
        say("This run began under other versions, so it may not match an unbroken one.")
    return True


def _require_inputs_stay(folder: Path, record: dict[str, Any]) -> None:
    """Refuse to replace an older run whose registered pairs are the scenes that this one reads."""
    names = ownership.written_files(folder)
    pairs = [folder.resolve() / name for name in names if name.startswith(f"{PAIRS}/")]
    for flag in ("scenes", "cubes", "photos"):
        if source := record["settings"].get(flag):
            require(
                not any(path.is_relative_to(Path(source).resolve()) for path in pairs),
                f"`out` {folder}: holds the pairs that `{flag}` reads; name another folder",
            )


def _publish(folder: Path, others: set[str]) -> None:
    """Move all that the staging folder holds into place, but for the `others` that were there.

    The record leaves first and arrives last, so a folder that has one is whole.
    """
    staging = folder / UNFINISHED
    old = ownership.written_files(folder)
    new = ownership.describe(staging, set(ownership.files_in(staging)) - others)
    in_the_way = {path for name in new for path in _in_the_way(folder, name)}
    # They came during the run, whose work is not thrown away for that.
    _set_aside(folder, sorted(in_the_way - old.keys()))
    ownership.write_manifest(folder, old, new)
    moves = [(folder / name, folder / _REPLACED / name) for name in sorted(old, key=RECORD.__ne__)]
    moves += [(staging / name, folder / name) for name in sorted(new, key=RECORD.__eq__)]
    with contextlib.ExitStack() as undo:
        for source, target in moves:
            _move(source, target)
            undo.callback(target.replace, source)
        undo.pop_all()
    ownership.write_manifest(folder, {}, new)
    _clear_replaced(folder)


def _in_the_way(folder: Path, name: str) -> list[str]:
    """Name what stands where this file must go, or where it needs a subfolder."""
    for parent in reversed(Path(name).parents[:-1]):
        if (folder / parent).is_symlink() or (folder / parent).is_file():
            return [parent.as_posix()]
    return [name] if os.path.lexists(folder / name) else []


def _set_aside(folder: Path, names: Iterable[str]) -> None:
    """Move files that no run recorded into a new subfolder, and say so."""
    numbered = (folder / f"kept-{number}" for number in itertools.count(1))
    kept = next(itertools.filterfalse(os.path.lexists, numbered))
    for name in names:
        _move(folder / name, kept / name)
        say(f"{folder / name} was in the way of this run, and is now {kept / name}.")


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _clear_replaced(folder: Path) -> None:
    """Delete an older run's files, and the subfolders that held them if nothing else is there."""
    names = ownership.files_in(folder / _REPLACED)
    parents = {parent for name in names for parent in Path(name).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        with contextlib.suppress(OSError):
            (folder / parent).rmdir()
    shutil.rmtree(folder / _REPLACED, ignore_errors=True)
