"""Reading and writing files, whole or not at all, with errors that name them."""

import contextlib
import errno
import functools
import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import chardet
import filelock

from jaxspec.errors import InputError, is_out_of_memory, require
from jaxspec.io.limits import MAX_TABLE_BYTES

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]
_PARTIAL = f".{'[0-9a-f]' * 32}.partial"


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
    found = chardet.detect(data, max_bytes=MAX_TABLE_BYTES, include_encodings=_ENCODINGS)
    return data.decode(found["encoding"] or "cp1252", "replace")


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` if the block succeeds.

    The temporary file has a lock beside it, so that it can be told from that of a killed command.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    clear_stale_files(path.parent)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with _claimed(partial):
            yield partial
            partial.replace(path)
    except OSError as error:
        if error.errno and str(error.filename or partial).startswith(str(partial)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise


@contextlib.contextmanager
def _claimed(partial: Path) -> Iterator[None]:
    """Hold a temporary file's lock, and delete both at the end."""
    lock = partial.with_suffix(".partial-lock")
    held = filelock.FileLock(lock).acquire(blocking=False)
    try:
        with held:
            yield
    finally:
        partial.unlink(missing_ok=True)
        lock.unlink(missing_ok=True)


def clear_stale_files(folder: Path) -> None:
    """Delete the temporary files that killed commands left in a folder."""
    _clear_once(folder.absolute(), int(time.monotonic()))


@functools.lru_cache(maxsize=16)
def _clear_once(folder: Path, second: int) -> None:
    """Clear a folder at most once a second, or a batch would list it for each of its files."""
    for file in folder.glob(f"{_PARTIAL}*"):
        with contextlib.suppress(OSError), _claimed(file.with_suffix(".partial")):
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
