"""Naming things by their content: files, and the package's own code."""

import functools
import hashlib
import importlib.metadata
import re
from pathlib import Path

from jaxspec.digests import fingerprint

_PACKAGE = Path(__file__).parents[1]
_SHAPES_RESULTS = (".py", ".h5", ".html", ".jinja", ".txt", ".js")
# Parsing the package would take half a second of every command.
_PROSE = re.compile(r'''^ *"""(?s:.*?)"""$|^ *#.*| +# [^"\n]*$''', re.MULTILINE)
_LIBRARIES = ("jaxspec-imaging", "jax", "numpy", "flax", "optax", "scipy", "colour-science")


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def code_digest() -> str:
    """Hash this package's code, templates and packaged models, less its comments and docstrings."""

    def digest(file: Path) -> str:
        if file.suffix != ".py":
            return file_digest(file)
        return fingerprint(list(filter(None, _PROSE.sub("", file.read_text("utf-8")).splitlines())))

    files = (file for file in _PACKAGE.rglob("[!.]*") if file.suffix in _SHAPES_RESULTS)
    return fingerprint({file.relative_to(_PACKAGE).as_posix(): digest(file) for file in files})


@functools.cache
def library_versions() -> dict[str, str]:
    """Give the version of each library that can change a result."""
    return {name: importlib.metadata.version(name) for name in _LIBRARIES}
