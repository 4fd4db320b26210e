"""Progress and notices. They go to standard error, so that results can be piped."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from typing import Any

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
from rich.text import Text

from jaxspec.errors import printable
from jaxspec.prose import duration

_LONG_ENOUGH_TO_TIME, _LONG = 15, 60  # Seconds.
WIDE = 160
"""The width of results that do not go to a terminal."""

_MUCH_DISK = 5e8  # Bytes.


class PlainConsole(Console):
    """A console on which no text is markup or a control code, as names come from users' files."""

    def render_str(self, text: str, **options: Any) -> Text:
        """Render a string as plain text."""
        options.update(markup=False, highlight=False, emoji=False)
        return super().render_str(printable(text), **options)


_console = PlainConsole(stderr=True)
said_once: set[str] = set()


def output() -> PlainConsole:
    """Open a console on standard output, for results."""
    console = PlainConsole(force_jupyter=False)
    # Any narrower, and tables would split numbers across lines.
    console.width = max(console.width, 80) if console.is_terminal else WIDE
    return console


def silence() -> None:
    """Stop all progress and notices."""
    _console.quiet = True


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Stop progress and notices within a block."""
    before = _console.quiet
    silence()
    try:
        yield
    finally:
        _console.quiet = before


def say(message: str) -> None:
    """Print a notice."""
    _console.print(message, style="dim", soft_wrap=True)


def say_once(message: str) -> None:
    """Say something of a file that may be read many times."""
    if message not in said_once:
        said_once.add(message)
        say(message)


def say_disk_use(what: str, size: float) -> None:
    """Say how many bytes something will take, if they are many."""
    if size > _MUCH_DISK:
        say(f"{what} will take about {size / 1e9:,.1f} GB of disk.")


class Bar:
    """The progress of one piece of work. If it is long, it says so early, also in a log."""

    def __init__(self, shown: Progress, description: str, total: float | None, done: int) -> None:
        self._shown, self._description, self._total = shown, description, total
        self._done: float = done
        self._row = shown.add_task(printable(description), total=total, completed=done)
        self._first: tuple[float, float] | None = None
        self._told = not total

    def advance(self, amount: float = 1) -> None:
        """Count this much more as done."""
        self._done += amount
        self._shown.update(self._row, completed=self._done)
        # The first part also compiles, so the pace is taken from its end.
        self._first = since, before = self._first or (time.monotonic(), self._done)
        if not self._told and (seconds := time.monotonic() - since) > _LONG_ENOUGH_TO_TIME:
            left = seconds * ((self._total or 0) - self._done) / max(self._done - before, 1e-9)
            if left > _LONG:
                self._told = True
                say(f"{self._description} will take about {duration(left)} more.")

    def finish(self) -> None:
        """Fill the bar."""
        self._shown.update(self._row, total=1, completed=1)


@contextlib.contextmanager
def progress(
    description: str, total: float | None = None, done: int = 0, shown: bool = True
) -> Iterator[Bar]:
    """Show a bar with the time left on a terminal, and one line in a log."""
    if shown and not _console.is_terminal:
        say(f"{description}...")
    label = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), label, BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=_console, disable=not (shown and _console.is_terminal)) as rows:
        yield (bar := Bar(rows, description, total, done))
        bar.finish()


def track[T](
    items: Iterable[T], description: str, total: int | None = None, shown: bool = True
) -> Iterator[T]:
    """Yield items behind a progress bar."""
    if total is None and isinstance(items, list | tuple | range):
        total = len(items)
    with progress(description, total, shown=shown) as bar:
        for item in items:
            yield item
            bar.advance()
