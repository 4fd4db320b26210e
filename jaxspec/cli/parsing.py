"""Flags into dataclasses, with mistakes reported in one line."""

import collections
import contextlib
import dataclasses
import io
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import tyro

from jaxspec.errors import InputError, require

_REFERENCES = "--white", "--dark"  # Lists for frames, so a user may well repeat them for a cube.
_TYPES = tyro.constructors.ConstructorRegistry()


@_TYPES.primitive_rule
def _as_first_type(field: tyro.constructors.PrimitiveTypeInfo) -> Any:
    """Read a field of the type ``T | Any`` as a T. Any other object can come only from Python."""
    if Any not in (kinds := get_args(field.type)):
        return None
    return tyro.constructors.PrimitiveConstructorSpec(
        nargs=1,
        metavar=kinds[0].__name__.upper(),
        instance_from_str=lambda words: kinds[0](*words),
        is_instance=lambda value: True,
        str_from_instance=lambda value: [str(value)],
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunOutput:
    """The flags of a command that writes a run folder."""

    out: Path | None = None
    """The run folder; runs/<name>-<hash of the settings> unless given."""
    overwrite: bool = False
    """Replace the run in that folder, once the new one has succeeded."""


def parse[T](form: type[T], command: str, arguments: Sequence[str], default: T | None = None) -> T:
    """Parse a command's words into `form`, a dataclass whose values may start from `default`."""
    arguments = _with_lists_joined(arguments, set(_list_flags(form)))
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            return tyro.cli(
                form,
                prog=f"jaxspec {command}",
                args=arguments,
                registry=_TYPES,
                default=default or tyro.MISSING_NONPROP,
                config=(tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone),
            )
    except SystemExit as stop:
        if not stop.code:
            raise
        if isinstance(stop.__context__, InputError):
            raise stop.__context__ from None
        raise InputError(f"{_unbox(complaint.getvalue())}; see jaxspec {command} --help") from None


def subcommand(command: str, arguments: Sequence[str], purposes: Mapping[str, Any]) -> str | None:
    """Give the word that a command starts with. If help is asked for, list them and give None."""
    word = arguments[0].lower() if arguments else "--help"
    if word in ("-h", "--help"):
        listing = "\n".join(f"  {name:<14}{purpose}" for name, purpose in purposes.items())
        print(f"usage: jaxspec {command} NAME [--help] ...\n\n{listing}")
        return None
    require(word in purposes, f"{command} {word}: start with one of {', '.join(purposes)}")
    return word


def _list_flags(form: type) -> Iterator[str]:
    """Name the flags of a dataclass, and of those within it, that take any number of values."""
    for name, kind in get_type_hints(form).items():
        if ... in get_args(kind) or get_origin(kind) is Sequence:
            yield f"--{name.replace('_', '-')}"
        elif isinstance(kind, type) and dataclasses.is_dataclass(kind):
            yield from _list_flags(kind)


def _with_lists_joined(arguments: Sequence[str], lists: set[str]) -> list[str]:
    """Give each list flag once, with all its values, as tyro would keep only the last ones."""
    words, others, joined = collections.deque(arguments), list[str](), dict[str, list[str]]()
    while words and words[0] != "--":
        flag, equals, value = (word := words.popleft()).partition("=")
        values = [value] if equals else list(itertools.takewhile(_is_value, words))
        if flag.startswith("--"):
            # An empty word is a shell's variable that was not set.
            require(all(values) and (values or flag not in lists), f"{flag}: give it a value")
        if flag in lists:
            joined.setdefault(flag, []).extend(values)
            for _ in () if equals else values:
                words.popleft()
        else:
            require(
                flag not in _REFERENCES or not was_typed(flag, others), f"{flag}: give one cube"
            )
            others.append(word)
    return [*others, *(word for flag in joined for word in (flag, *joined[flag])), *words]


def _is_value(word: str) -> bool:
    return not word.startswith("--") and word != "-h"


def was_typed(flag: str, arguments: Sequence[str]) -> bool:
    """Tell a flag that was given its default value from one that was left out."""
    return any(argument.partition("=")[0] == flag for argument in arguments)


def _unbox(panel: str) -> str:
    """Extract the words of tyro's error panel, without its frame, title and footer."""
    plain = re.sub(r"\x1b\[[0-9;]*m|[\u2500-\u257f]|-{4,}", " ", panel.partition("\n")[2])
    words = " ".join(plain.partition("For full helptext")[0].split())
    words = re.sub(r"^Error parsing settings\S*: ", "", words)
    return re.sub(r" Perhaps you meant: (\S+).*", r" (did you mean \1?)", words).rstrip(".")
