"""The one exception for mistakes that a user can mend."""

import contextlib
from collections.abc import Iterator


class InputError(ValueError):
    """Its message is one line: the file or flag, the cause and the way out."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


@contextlib.contextmanager
def blame(source: object) -> Iterator[None]:
    """Name the file or flag behind an error from code that sees only arrays."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def within(flag: str, value: float | None, low: float, high: float) -> None:
    require(
        value is None or low <= value <= high,
        f"--{flag} {value}: must be from {low:,} to {high:,}",
    )


def one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).split("\n"))
