"""Published files: found in the data folder, or downloaded into it, and always checksummed."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import pooch

from jaxspec.console import Bar, progress
from jaxspec.errors import InputError, require
from jaxspec.io.digests import file_digest
from jaxspec.io.places import data_folder

GITHUB = "https://raw.githubusercontent.com"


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

    pooch.get_logger().setLevel(logging.WARNING)
    with progress(f"Downloading {name}", len(missing)) as bar:
        for done, (source, path) in enumerate(missing):
            downloader = pooch.HTTPDownloader(_Bytes(bar), chunk_size=2**16)
            try:
                pooch.retrieve(source.url, source.sha256, path.name, path.parent, None, downloader)
            except (OSError, ValueError) as error:
                rest = len(missing) - done - 1
                more = f", likewise the {rest} other files beside it" if rest else ""
                raise InputError(
                    f"cannot download {name} ({_cause(error)}): save {source.url} as {path}{more}; "
                    f"or {instead}"
                ) from error
    return paths


def _cause(error: Exception) -> str:
    if isinstance(error, ValueError):
        return "the checksum is wrong"
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    return getattr(error, "strerror", None) or "no connection"


@dataclasses.dataclass
class _Bytes:
    """The progress bar that pooch expects, as one file's share of ours."""

    bar: Bar
    total: int = 0
    share: float = 0.0

    def update(self, size: int) -> None:
        more = min(size / self.total if self.total else 0, 1 - self.share)
        self.share += more
        self.bar.advance(more)

    def reset(self) -> None:
        pass

    def close(self) -> None:
        self.bar.advance(1 - self.share)
