"""Write api.md from the docstrings.

python docs/reference.py
"""

import ast
import dataclasses
import inspect
import itertools
import re
import textwrap
from pathlib import Path
from typing import Any

import jaxspec as js

PAGE = Path(__file__).with_name("api.md")

_OPENING = """# API reference

Every name that `import jaxspec as js` offers: first the jobs and their types, and then the pure
functions of the numerical core, module by module. `python docs/reference.py` makes this page from
the docstrings. The tests run each example, with `np`, `jax`, `jnp`, `js` and these modules
imported. [In research code](library.md) shows them at work.
"""
_MODULES = (
    "tasks",
    "plot",
    "imaging",
    "basis",
    "priors",
    "sparse",
    "design",
    "reconstruct",
    "metrics",
)


def render() -> str:
    """Make the page."""
    contents = ", ".join(f"[`{name}`](#module-{name})" for name in _MODULES)
    parts = [_OPENING, f"Modules: {contents}.\n", *_entries(js, "")]
    for name in _MODULES:
        module = getattr(js, name)
        parts += [f"## Module {name}\n\n{module.__doc__.splitlines()[0]}\n"]
        parts += _entries(module, f"{name}.")
    return "\n".join(parts)


def _entries(module: Any, prefix: str) -> list[str]:
    """Describe a module's public classes and functions, but for those that `js` has itself."""
    defined = (n for n, x in vars(module).items() if getattr(x, "__module__", 0) == module.__name__)
    names = [n for n in getattr(module, "__all__", defined) if not n.startswith("_")]
    return [
        _entry(prefix + name, thing)
        for name in sorted(names, key=str.lower)
        if inspect.isclass(thing := getattr(module, name))
        or inspect.isfunction(inspect.unwrap(thing))
        if not (prefix and name in js.__all__ and getattr(js, name) is thing)
    ]


def _entry(name: str, thing: Any) -> str:
    text = f"{'###' if '.' in name else '##'} {name}\n\n"
    if not inspect.isclass(thing) or dataclasses.is_dataclass(thing):
        text += f"`js.{name}{_signature(thing)}`\n\n"
    text += _markdown(inspect.getdoc(thing) or "") + "\n"
    bases = [b for b in getattr(thing, "__mro__", ())[::-1] if b.__module__.startswith("jaxspec")]
    members = [
        note for base in filter(dataclasses.is_dataclass, bases) for note in _field_notes(base)
    ]
    members += [
        f"- `.{key}{_signature(each) if callable(each) else ''}`: {each.__doc__.splitlines()[0]}\n"
        for key, each in {key: each for base in bases for key, each in vars(base).items()}.items()
        if key[0] != "_"
        and (inspect.isfunction(each) or isinstance(each, property))
        and each.__doc__
    ]
    return text + "\n" * bool(members) + "".join(members)


def _field_notes(kind: Any) -> list[str]:
    """List the fields that have a docstring below them, which only the source keeps."""
    [definition] = ast.parse(inspect.getsource(kind)).body
    return [
        f"- `{ast.unparse(field.target)}`: {' '.join(ast.literal_eval(note.value).split())}\n"
        for field, note in itertools.pairwise(getattr(definition, "body", ()))
        if isinstance(field, ast.AnnAssign) and isinstance(note, ast.Expr)
    ]


def _signature(function: Any) -> str:
    """Leave out the annotations, and any default that is too long to read."""
    parameters = []
    for each in inspect.signature(function).parameters.values():
        short = each.default is each.empty or len(repr(each.default)) < 16
        default = each.default if short else ...
        if each.name != "self":
            parameters.append(each.replace(annotation=each.empty, default=default))
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def _markdown(docstring: str) -> str:
    """Turn the sections of arguments and attributes into lists, and the example into code."""
    text, _, example = docstring.partition("\n\nExample:\n")
    text = re.sub(r"^Returns:\n((?:    .*\n?)+)", _returns, text, flags=re.MULTILINE)
    text = re.sub(r"^(Args|Attributes):\n", "", text, flags=re.MULTILINE)
    text = re.sub(r"^    ([*\w]+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    text = re.sub(r"\n {8}", "\n  ", text)
    return text + f"\n\n```pycon\n{textwrap.dedent(example)}\n```" * bool(example)


def _returns(section: re.Match) -> str:
    return f"Returns: {textwrap.dedent(section[1])}"


if __name__ == "__main__":
    PAGE.write_text(render())
