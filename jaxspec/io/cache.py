"""Results that can be made again, kept under a hash of their inputs until the code changes."""

import contextlib
import io
import zlib
from collections.abc import Buffer, Callable, Iterable
from pathlib import Path
from typing import Any

from jaxspec.console import say_once
from jaxspec.digests import fingerprint
from jaxspec.io import hdf5
from jaxspec.io.digests import code_digest, library_versions
from jaxspec.io.files import atomic
from jaxspec.io.places import cache_folder

_CHECKSUM_BYTES = 4
_CRC_OF_A_WHOLE_FILE = 0x2144DF1C  # That of any bytes which are followed by their own CRC-32.


def entry_path(kind: str, inputs: Any) -> Path:
    """Name the cache's file for these inputs, which JSON must be able to hold."""
    return cache_folder() / kind / fingerprint(inputs)


def _first_checksum() -> int:
    """Start each checksum from the code's hash, so that other code's entries fail it."""
    return int(fingerprint([code_digest(), library_versions()])[:8], 16)


def is_whole(path: Path) -> bool:
    """Check that an entry exists, was made by this code, and is undamaged."""
    checksum = _first_checksum()
    with contextlib.suppress(OSError), path.open("rb") as file:
        while block := file.read(2**22):
            checksum = zlib.crc32(block, checksum)
    return checksum == _CRC_OF_A_WHOLE_FILE


def write_entry(path: Path, *parts: Buffer) -> None:
    """Write an entry with its checksum at the end."""
    checksum = _first_checksum()
    with atomic(path) as partial, partial.open("wb") as file:
        for part in parts:
            file.write(part)
            checksum = zlib.crc32(part, checksum)
        file.write(checksum.to_bytes(_CHECKSUM_BYTES, "little"))


def cached[T](inputs: Any, types: Iterable[type], fit: Callable[[], T]) -> T:
    """Return the stored dataclass for these inputs, or else make it with `fit` and store it."""
    path = entry_path("fitted", inputs)
    with contextlib.suppress(OSError):
        if is_whole(path):
            return hdf5.load(io.BytesIO(path.read_bytes()[:-_CHECKSUM_BYTES]), types)
    model = fit()
    try:
        write_entry(path, hdf5.to_bytes(model))
    except OSError as error:
        say_once(f"Nothing is cached in {path.parent} ({error.strerror}); set JAXSPEC_CACHE.")
    return model
