"""The one exception for mistakes that a user can mend."""

import contextlib
import dataclasses
import errno
import re
from collections.abc import Iterator
from typing import Any


class InputError(ValueError):
    """Its message is one line: the file or argument, the cause and the way out.

    It names arguments in backticks, which the command line turns into flags.
    """


def require(condition: object, message: str) -> None:
    """Raise an `InputError` unless the condition holds."""
    if not condition:
        raise InputError(message)


@contextlib.contextmanager
def blame(source: object) -> Iterator[None]:
    """Name the file or argument behind an error from code that sees only arrays."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def within(argument: str, value: float | None, low: float, high: float) -> None:
    """Refuse a value outside a range, which includes its ends."""
    require(
        value is None or low <= value <= high,
        f"`{argument.replace('-', '_')}` {value}: must be from {low:,} to {high:,}",
    )


def is_out_of_memory(error: BaseException) -> bool:
    """Recognise Python's, the system's and XLA's ways of saying so."""
    by_system = isinstance(error, OSError) and error.errno == errno.ENOMEM
    return isinstance(error, MemoryError) or by_system or "RESOURCE_EXHAUSTED" in str(error)


def one_line(error: Exception) -> str:
    """Word an error for the command line, where each argument that it names is a flag."""
    text = " ".join(str(error).split("\n"))
    text = re.sub(r"`([a-z][a-z_.]*)`", lambda name: f"--{name[1].replace('_', '-')}", text)
    if is_out_of_memory(error):
        text = f"out of memory ({text or 'no size given'}); use smaller inputs, or more memory"
    elif isinstance(error, OSError) and error.filename:
        text = f"{error.filename}: {error.strerror}"
    return printable(text)


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey, as a name in a file may hold any."""
    controls = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
    return re.sub(controls, lambda found: ascii(found[0])[1:-1], text)


def updated[T](settings: T, **options: Any) -> T:
    """Change a dataclass's fields, which a function took as its own further arguments."""
    known = [field.name for field in dataclasses.fields(settings)]  # type: ignore[arg-type]
    for name in options:
        require(
            name in known, f"`{name}`: no such argument; the further ones are {', '.join(known)}"
        )
    return dataclasses.replace(settings, **options) if options else settings  # type: ignore[type-var]


@contextlib.contextmanager
def renaming(**names: str) -> Iterator[None]:
    """Have an error name arguments as the caller knows them, such as ``method="reconstruct"``."""
    try:
        yield
    except InputError as error:
        error.args = (
            re.sub(r"`(\w+)`", lambda name: f"`{names.get(name[1], name[1])}`", str(error)),
        )
        raise
