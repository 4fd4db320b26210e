"""An ENVI header's fields, and which header goes with which file of values."""

import dataclasses
import glob
import re
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.io.files import read_text

_USUAL = (".img", ".raw", ".dat", ".bil", ".bip", ".bsq", ".bin", ".cube", ".sli", "")
_OTHER_FORMATS = re.compile(
    r"\.(hdr|png|jpe?g|tiff?|bmp|np[yz]|mat|h5|hdf5?|nc|csv|tsv|txt|xlsx|xml|json|html?|log|sta)"
)
_FIELD = re.compile(r"^[ \t]*([^=\n;{}]+?)[ \t]*=[ \t]*(?:\s*\{([^}]*)\}|(.*))", re.MULTILINE)


@dataclasses.dataclass(frozen=True)
class Header:
    """The content of a .hdr file."""

    fields: dict[str, str]
    """By name in lower case."""
    text: str
    """All of it, comments included."""

    @property
    def file_type(self) -> str:
        """In lower case."""
        return self.fields.get("file type", "").lower()

    @property
    def is_library(self) -> bool:
        """Whether it describes a spectral library."""
        return "library" in self.file_type

    def names(self, key: str) -> list[str]:
        """Read a field as a list of words."""
        return [name.strip() for name in self.fields[key].split(",")] if key in self.fields else []

    def numbers(self, key: str, count: int = 1, default: Any = None) -> Any:
        """Read a field as an array of so many numbers. If it is absent, return the `default`."""
        if not self.fields.get(key):
            return default
        try:
            values = np.array(self.fields[key].replace(",", " ").split(), float)
        except ValueError:
            raise InputError(f"its header's '{key}' is not numbers, or is cut short") from None
        require(len(values) == count, f"its header's '{key}' has {len(values)} values, not {count}")
        return values

    def integer(self, key: str) -> int:
        """Read a field as a whole number, which is 0 if it is absent."""
        return int(self.numbers(key, default=[0])[0])


def read_header(path: Path) -> Header:
    """Parse an ENVI header."""
    text = read_text(path)
    lines = [line for line in text.splitlines() if not line.lstrip().startswith(";")]
    uncommented = "\n".join(lines).lstrip()
    require(uncommented.upper().startswith("ENVI"), "not an ENVI header, which starts with ENVI")
    fields = {
        " ".join(key.lower().split()): (braced or plain).strip()
        for key, braced, plain in _FIELD.findall(uncommented)
    }
    return Header(fields, text)


def find_header(path: Path) -> Header | None:
    """Parse the `header_of` a file, if it has one."""
    header = header_of(path)
    return read_header(header) if header else None


def header_of(path: Path) -> Path | None:
    """Find the header that is, or that goes with, this file."""
    if path.suffix.lower() == ".hdr":
        return path
    if _OTHER_FORMATS.fullmatch(path.suffix.lower()) or not path.is_file():
        return None
    return next(iter(_beside(path, [f"{path.name}.hdr", f"{path.stem}.hdr"])), None)


def data_of(path: Path) -> Path:
    """Find the file of values that is, or that goes with, this file. It may have any suffix."""
    if path.suffix.lower() != ".hdr":
        return path
    if usual := usual_data(path):
        names = " or ".join(file.name for file in usual)
        require(len(usual) == 1, f"could describe {names}; name that file in its place")
        return usual[0]
    others = [
        file
        for file in path.parent.glob(f"{glob.escape(path.stem)}.*")
        if file.stem == path.stem and header_of(file) not in (None, file)
    ]
    require(others, f"its data file is missing; put {path.stem}.raw or {path.stem}.img beside it")
    return max(others, key=lambda file: file.stat().st_size)


def usual_data(header: Path) -> list[Path]:
    """List the files beside a header that are named as files of values usually are."""
    return _beside(header, [header.stem + suffix for suffix in _USUAL])


def _beside(path: Path, names: list[str]) -> list[Path]:
    """List the files of these names, with a suffix in either letter case, each once."""
    spellings = (
        path.with_name(spelling)
        for name in names
        for spelling in (name, Path(name).stem + Path(name).suffix.upper())
    )
    return list({file.stat().st_ino: file for file in spellings if file.is_file()}.values())
