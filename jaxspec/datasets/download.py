"""Published files: found in the data folder, or downloaded into it, and always checksummed."""

import dataclasses
import socket
import ssl
import time
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from pathlib import Path

import requests

from jaxspec.console import Bar, progress
from jaxspec.errors import InputError, require
from jaxspec.io.digests import file_digest
from jaxspec.io.files import locked
from jaxspec.io.places import data_folder

GITHUB = "https://raw.githubusercontent.com"

_WAITS = 0.5, 1, 2, 4, 8  # Seconds before each further try, while no more of a file arrives.
_LONGEST_WAIT, _PATIENCE = 120, 30  # Seconds: that a server may ask for, and may stay silent for.
_BLOCK = 2**14  # Bytes. A cut loses the last block.
_BUSY = 408, 429, 500, 502, 503, 504
_LASTING = ssl.SSLCertVerificationError, socket.gaierror, ConnectionRefusedError
_CAUSES = {
    requests.exceptions.ProxyError: "the proxy failed: ",
    requests.exceptions.SSLError: "TLS failed: ",
    requests.exceptions.ChunkedEncodingError: "the connection was cut: ",
    requests.ConnectionError: "no connection: ",
    requests.Timeout: "no answer: ",
}


@dataclasses.dataclass(frozen=True)
class Source:
    """A published file: its place in the data folder, its address and its SHA-256."""

    path: str
    """Within the data folder."""
    url: str
    sha256: str


def pinned(listing: str) -> list[list[str]]:
    """Read the name and SHA-256 of each file of a data set, from its list in this package."""
    return [line.split() for line in Path(__file__).with_name(listing).read_text().splitlines()]


def fetch(name: str, sources: Sequence[Source], instead: str) -> list[Path]:
    """Find or download the files of one data set.

    `instead` names the built-in choice, for when that fails.
    """
    paths = [data_folder() / source.path for source in sources]
    missing = []
    for source, path in zip(sources, paths, strict=True):
        if path.exists():
            require(
                file_digest(path) == source.sha256,
                f"{path}: differs from the published file; delete it to download it again",
            )
        else:
            missing.append((source, path))
    if not missing:
        return paths

    with progress(f"Downloading {name}", len(missing)) as bar, requests.Session() as session:
        for done, (source, path) in enumerate(missing):
            try:
                _download(session, source, path, bar)
            except OSError as error:  # Those of requests are among them.
                rest = len(missing) - done - 1
                more = f", likewise the {rest} other files beside it" if rest else ""
                raise InputError(
                    f"cannot download {name} ({_cause(error)}). Try again, and it goes on from "
                    f"there; or save {source.url} as {path}{more}; or {instead}"
                ) from error
    return paths


class _ChecksumError(OSError):
    """What arrived is not the published file."""


def _download(session: requests.Session, source: Source, path: Path, bar: Bar) -> None:
    """Download a file, going on after each cut, and from what an earlier command received."""
    partial, shown = path.with_name(f".{path.name}.download"), 0.0
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path.with_name(f".{path.name}.lock")):
        waits, restarted = iter(_WAITS), False
        while not path.exists():
            try:
                for share in _receive(session, source.url, partial):
                    if share > shown:
                        bar.advance(share - shown)
                        shown, waits = share, iter(_WAITS)
                if file_digest(partial) != source.sha256:
                    partial.unlink()
                    raise _ChecksumError
                partial.replace(path)
            except _ChecksumError:
                if restarted:
                    raise
                restarted = True
            except requests.RequestException as error:
                if not _may_pass(error) or (wait := next(waits, None)) is None:
                    raise
                asked = getattr(error.response, "headers", {}).get("Retry-After", "")
                time.sleep(min(int(asked), _LONGEST_WAIT) if asked.isdecimal() else wait)
    bar.advance(1 - shown)


def _receive(session: requests.Session, url: str, partial: Path) -> Iterator[float]:
    """Add what a file still lacks, and yield the share of it that is there, if that is known."""
    held = partial.stat().st_size if partial.exists() else 0
    # A range counts compressed bytes, so none are asked for.
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
    with session.get(url, headers=headers, stream=True, timeout=_PATIENCE) as response:
        if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and held:
            return
        response.raise_for_status()
        with partial.open(
            "ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb"
        ) as file:
            size = file.tell() + float(response.headers.get("Content-Length", "inf"))
            for block in response.iter_content(_BLOCK):
                file.write(block)
                yield min(file.tell() / size, 1)


def _may_pass(error: requests.RequestException) -> bool:
    """Check whether another try could succeed."""
    if error.response is not None:
        return error.response.status_code in _BUSY
    return not any(isinstance(each, _LASTING) for each in _chain(error))


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """List an error, and each that led to it."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _cause(error: OSError) -> str:
    if isinstance(error, _ChecksumError):
        return "the checksum is wrong"
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code} {response.reason}"
    *_, first = _chain(error)
    kind = next((words for kind, words in _CAUSES.items() if isinstance(error, kind)), "")
    return f"{kind}{getattr(first, 'strerror', None) or first}"
