"""Reading and writing files with errors that name them, and naming things by their content."""

import contextlib
import errno
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import charset_normalizer

from jaxspec.errors import InputError, require
from jaxspec.io.limits import MAX_TABLE_BYTES


@contextlib.contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Whatever goes wrong in parsing a user's file becomes one line that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # Each format's library raises its own kinds on a damaged file.
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0] or repr(error)
        if isinstance(error, PermissionError | FileNotFoundError | IsADirectoryError):
            raise InputError(f"{path}: {cause}") from error
        raise InputError(
            f"{path}: damaged or cut short ({cause}); copy or save it again"
        ) from error


def read_text(path: Path) -> str:
    require(
        path.stat().st_size <= MAX_TABLE_BYTES,
        f"is larger than the {MAX_TABLE_BYTES:,} bytes allowed",
    )
    return str(charset_normalizer.from_path(path).best() or "").replace("\r\n", "\n")


@contextlib.contextmanager
def atomic(path: Path, suffix: str | None = None) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` if the block succeeds.

    Its name is unique, unless a `suffix` is given to make it from.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}{suffix}" if suffix else f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, partial, str(partial)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def reserve(path: Path, size: int) -> None:
    """Fail now, and not at the end, if a file of this size cannot be written. It is left empty."""
    size += 2**16  # For headers.
    if shutil.disk_usage(path.parent).free < size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with path.open("wb") as file:
        file.truncate(size)
        file.truncate(0)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def fingerprint(content: Any) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
