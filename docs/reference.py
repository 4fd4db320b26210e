"""Write api.md from the docstrings.

python docs/reference.py
"""

import ast
import dataclasses
import inspect
import itertools
import re
from pathlib import Path
from typing import Any

import jaxspec as js

PAGE = Path(__file__).with_name("api.md")

_OPENING = """# API reference

Every name that `import jaxspec as js` offers. `python docs/reference.py` makes this page from the
docstrings. [In research code](library.md) shows them at work.
"""


def render() -> str:
    """Make the page."""
    named = {name: getattr(js, name) for name in js.__all__}
    for module in (js.tasks, js.plot):
        public = (name for name in vars(module) if not name.startswith("_"))
        for name in getattr(module, "__all__", public):
            if getattr(each := getattr(module, name), "__module__", "").startswith(module.__name__):
                named[f"{module.__name__.removeprefix('jaxspec.')}.{name}"] = each
    listed = sorted(
        (n for n in named if inspect.isclass(named[n]) or inspect.isfunction(named[n])), key=_order
    )
    return "\n".join([_OPENING, *(_entry(name, named[name]) for name in listed)])


def _order(name: str) -> tuple[bool, str]:
    return "." in name, name.lower()


def _entry(name: str, thing: Any) -> str:
    text = f"## {name}\n\n"
    if inspect.isfunction(thing) or dataclasses.is_dataclass(thing):
        text += f"`js.{name}{_signature(thing)}`\n\n"
    text += _markdown(inspect.getdoc(thing) or "") + "\n"
    members = _field_notes(thing) if dataclasses.is_dataclass(thing) else []
    members += [
        f"- `.{key}{_signature(each) if callable(each) else ''}`: {each.__doc__.splitlines()[0]}\n"
        for key, each in (vars(thing) if inspect.isclass(thing) else {}).items()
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
    """Turn the sections of arguments and attributes into lists."""
    text = re.sub(r"^(Args|Attributes):\n", "", docstring, flags=re.MULTILINE)
    text = re.sub(r"^    ([*\w]+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"\n {8}", "\n  ", text)


if __name__ == "__main__":
    PAGE.write_text(render())
