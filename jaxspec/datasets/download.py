"""Published files: found in the data folder, or downloaded into it, and always checksummed."""

import dataclasses
import socket
import ssl
import time
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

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


def pinned(listing: str, folder: str, url: str, starts: str | tuple[str, ...] = "") -> list[Source]:
    """List a data set's files, from the names and hashes in `listing`.sha256 in this package.

    Args:
        listing: The list's name.
        folder: Where the files go within the data folder.
        url: The address of the folder that has them.
        starts: Only the files whose names start so are wanted.
    """
    lines = Path(__file__).with_name(f"{listing}.sha256").read_text().splitlines()
    return [
        Source(f"{folder}/{name}", f"{url}/{quote(name)}", sha256)
        for name, sha256 in map(str.split, lines)
        if name.startswith(starts)
    ]


def fetch(name: str, sources: Sequence[Source], instead: str) -> list[Path]:
    """Find or download the files of one data set.

    `instead` names the built-in choice, for when that fails.
    """
    paths = {source: data_folder() / source.path for source in sources}
    missing = [source for source, path in paths.items() if not path.exists()]
    for source, path in paths.items():
        require(
            source in missing or file_digest(path) == source.sha256,
            f"{path}: differs from the published file; delete it to download it again",
        )
    if missing:
        with progress(f"Downloading {name}", len(missing)) as bar, requests.Session() as session:
            for done, source in enumerate(missing, 1):
                try:
                    _download(session, source, paths[source], bar)
                except OSError as error:  # Those of requests are among them.
                    rest = len(missing) - done
                    more = f", likewise the {rest} other files beside it" if rest else ""
                    raise InputError(
                        f"cannot download {name} ({_cause(error)}). Try again, and it goes on from "
                        f"there; or save {source.url} as {paths[source]}{more}; or {instead}"
                    ) from error
    return list(paths.values())


def _download(session: requests.Session, source: Source, path: Path, bar: Bar) -> None:
    """Download a file, going on after each cut, and from what an earlier command received."""
    partial = path.with_name(f".{path.name}.download")
    path.parent.mkdir(parents=True, exist_ok=True)
    shown, waits, restarted = 0.0, iter(_WAITS), False
    with locked(path.with_name(f".{path.name}.lock")):
        while not path.exists():
            try:
                for share in _receive(session, source.url, partial):
                    if share > shown:
                        bar.advance(share - shown)
                        shown, waits = share, iter(_WAITS)
            except requests.RequestException as error:
                if not _may_pass(error) or (wait := next(waits, None)) is None:
                    raise
                asked = getattr(error.response, "headers", {}).get("Retry-After", "")
                time.sleep(min(int(asked), _LONGEST_WAIT) if asked.isdecimal() else wait)
                continue
            if file_digest(partial) == source.sha256:
                partial.replace(path)
            else:
                partial.unlink()
                if restarted:
                    raise OSError("the checksum is wrong")
                restarted = True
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
        resumes = response.status_code == HTTPStatus.PARTIAL_CONTENT
        with partial.open("ab" if resumes else "wb") as file:
            size = file.tell() + float(response.headers.get("Content-Length", "inf"))
            for block in response.iter_content(_BLOCK):
                file.write(block)
                yield min(file.tell() / size, 1)


def _may_pass(error: requests.RequestException) -> bool:
    """Check whether another try could succeed."""
    if error.response is not None:
        return error.response.status_code in _BUSY
    return not any(isinstance(cause, _LASTING) for cause in _chain(error))


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """List an error, and each that led to it."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _cause(error: OSError) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code} {response.reason}"
    *_, first = _chain(error)
    kind = next((words for kind, words in _CAUSES.items() if isinstance(error, kind)), "")
    return f"{kind}{getattr(first, 'strerror', None) or first}"
