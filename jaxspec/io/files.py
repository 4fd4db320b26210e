"""Reading and writing files, whole or not at all, with errors that name them."""

import contextlib
import errno
import functools
import json
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any

import chardet
import filelock

from jaxspec.errors import InputError, is_out_of_memory, require
from jaxspec.io.limits import MAX_TABLE_BYTES

DEEPEST = 3
"""The levels of folders, below the one that is named, in which scenes are looked for."""

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]
_PARTIAL = f".{'[0-9a-f]' * 32}.partial"
_FOLDER_LOCK, _MOVES = ".jaxspec.moving", ".moves"


@contextlib.contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn whatever goes wrong in parsing a user's file into one line that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # Each format's library raises its own kinds on a damaged file.
        if is_out_of_memory(error):
            raise MemoryError(f"while reading {path}") from error
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise InputError(f"{path}: {os.strerror(error.errno or 0)}") from error
        cause = str(error).partition("\n")[0] or repr(error)
        raise InputError(
            f"{path}: cannot be read ({cause}); if it is cut short, copy it again, or else save it "
            "in another format"
        ) from error


def read_text(path: Path) -> str:
    """Read UTF-8, UTF-16 or Western text. Other encodings keep their numbers, not their letters."""
    require(
        path.stat().st_size <= MAX_TABLE_BYTES,
        f"is larger than the {MAX_TABLE_BYTES:,} bytes allowed",
    )
    data = path.read_bytes()
    # A table has too few letters to choose among every encoding by.
    guess = chardet.detect(data, max_bytes=MAX_TABLE_BYTES, include_encodings=_ENCODINGS)
    return data.decode(guess["encoding"] or "cp1252", "replace")


@contextlib.contextmanager
def locked(path: Path, blocking: bool = True) -> Iterator[None]:
    """Hold a lock among processes, whose file is gone afterwards."""
    while True:
        with path.open("ab") as file, filelock.FileLock(path).acquire(blocking=blocking):
            # The last holder may have deleted the file that this one waited on.
            if os.fstat(file.fileno()).st_nlink:
                try:
                    yield
                finally:
                    with contextlib.suppress(OSError):  # Windows deletes no file that is open.
                        path.unlink()
                return


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` if the block succeeds."""
    with _temporary(path) as partial:
        yield partial
        partial.replace(path)


@contextlib.contextmanager
def together(
    path: Path,
    replaced: Callable[[], Iterable[Path]] = tuple,
    check: Callable[[list[Path]], object] = len,
) -> Iterator[Path]:
    """Yield a temporary folder, whose files appear beside `path` if the block succeeds.

    The moves are first written down, so that if this command is killed among them, the next one
    that writes into the folder finishes them.

    Args:
        path: The file that says that the others are whole. It leaves first and arrives last.
        replaced: Lists the files that are to go, also if no new file has their name.
        check: It may refuse the files that would be written or deleted. No other command moves
            files into this folder between its call and the moves.
    """
    with _temporary(path) as staging:
        staging.mkdir()
        yield staging
        with locked(path.with_name(_FOLDER_LOCK)):
            old, new = (
                sorted((file.name for file in files), key=path.name.__eq__)
                for files in (replaced(), staging.iterdir())
            )
            check([path.with_name(name) for name in old + new])
            (draft := staging / f"{_MOVES}.draft").write_text(json.dumps([old[::-1], new]))
            draft.replace(staging / _MOVES)
            _finish_moves(staging)


def _finish_moves(staging: Path) -> None:
    """Do what is left of the moves that a temporary folder lists, if it lists any."""
    if not (staging / _MOVES).exists():
        return
    old, new = (
        [Path(n).name for n in names] for names in json.loads((staging / _MOVES).read_text())
    )
    waiting = [name for name in new if (staging / name).exists()]
    for name in (name for name in old if name in waiting or name not in new):
        staging.with_name(name).unlink(missing_ok=True)
    for name in waiting:
        (staging / name).replace(staging.with_name(name))
    (staging / _MOVES).unlink()


@contextlib.contextmanager
def _temporary(path: Path) -> Iterator[Path]:
    """Yield an unused name beside a path. An error that is about it names that path instead."""
    path.parent.mkdir(parents=True, exist_ok=True)
    clear_stale_files(path.parent)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with _claimed(partial):
            yield partial
    except OSError as error:
        if error.errno and partial.name in str(error.filename or partial):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise


@contextlib.contextmanager
def _claimed(partial: Path, blocking: bool = True) -> Iterator[None]:
    """Lock a temporary file or folder, to tell it from a killed command's, and then delete it."""
    with locked(partial.with_suffix(".partial-lock"), blocking):
        try:
            yield
        finally:
            if partial.is_dir():
                _finish_moves(partial)
                shutil.rmtree(partial)
            partial.unlink(missing_ok=True)


def clear_stale_files(folder: Path) -> None:
    """Finish the moves of commands that were killed in a folder, and delete their other files."""
    _clear_once(folder.absolute(), int(time.monotonic()))


@functools.lru_cache(maxsize=16)
def _clear_once(folder: Path, second: int) -> None:
    """Clear a folder at most once a second, or a batch would list it for each of its files."""
    for file in folder.glob(f"{_PARTIAL}*"):
        with contextlib.suppress(OSError), _claimed(file.with_suffix(".partial"), blocking=False):
            pass  # A lock that is held raises a timeout, which is an OSError.


def reserve(path: Path, size: int) -> None:
    """Fail now, and not at the end, if a file of this size cannot be written. It is left empty."""
    size += 2**16  # For headers.
    if shutil.disk_usage(path.parent).free < size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with path.open("wb") as file:
        file.truncate(size)
        file.truncate(0)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, whole or not at all."""
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    """Write indented JSON, whole or not at all."""
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def files_below(folder: Path, pattern: str) -> list[Path]:
    """List what fits a pattern, in any letter case, in a folder and down to `DEEPEST` below it."""
    patterns = ("*/" * depth + pattern for depth in range(DEEPEST + 1))
    return [file for deep in patterns for file in folder.glob(deep, case_sensitive=False)]


def file_label(name: str | PurePath) -> str:
    """Drop a file's folder and suffix. The end of a name such as fl3.1 is no suffix."""
    path = PurePath(name)
    return path.stem if path.suffix[1:2].isalpha() else path.name
