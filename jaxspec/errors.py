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
