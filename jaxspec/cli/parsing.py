"""Flags into dataclasses, with mistakes reported in one line."""

import contextlib
import dataclasses
import io
import re
from collections.abc import Sequence
from pathlib import Path

import tyro

from jaxspec.errors import InputError, require

_LISTS = "--white", "--dark", "--library", "--lights", "--fixed"


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunOutput:
    """The flags of a command that writes a run folder."""

    out: Path | None = None
    """The run folder; runs/<name>-<hash of the settings> unless given."""
    overwrite: bool = False
    """Replace the run in that folder, once the new one has succeeded."""


def parse[T](form: type[T], command: str, arguments: Sequence[str], default: T | None = None) -> T:
    """Parse a command's words into `form`, a dataclass whose values may start from `default`."""
    for flag in _LISTS:  # The last would silently replace the others.
        require(arguments.count(flag) < 2, f"{flag}: give it once, followed by all of its files")
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            return tyro.cli(
                form,
                prog=f"jaxspec {command}",
                args=arguments,
                default=default or tyro.MISSING_NONPROP,
                config=(tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone),
            )
    except SystemExit as stop:
        if not stop.code:
            raise
        if isinstance(stop.__context__, InputError):
            raise stop.__context__ from None
        raise InputError(f"{_unbox(complaint.getvalue())}; see jaxspec {command} --help") from None


def was_typed(flag: str, arguments: Sequence[str]) -> bool:
    """Tell a flag that was given its default value from one that was left out."""
    return any(argument.partition("=")[0] == flag for argument in arguments)


def _unbox(panel: str) -> str:
    """Extract the words of tyro's error panel, without its frame, title and footer."""
    plain = re.sub(r"\x1b\[[0-9;]*m|[\u2500-\u257f]|-{4,}", " ", panel.partition("\n")[2])
    words = " ".join(plain.partition("For full helptext")[0].split())
    words = re.sub(r"^Error parsing settings\S*: ", "", words)
    return re.sub(r" Perhaps you meant: (\S+).*", r" (did you mean \1?)", words).rstrip(".")
