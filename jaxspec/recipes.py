"""Recipes: Python files whose `get_config()` returns the settings of `train` or `design`.

A recipe may also have `get_objects()`, which returns the user's own network, loss and so on.
"""

import ast
import hashlib
import inspect
import runpy
import sys
import sysconfig
from pathlib import Path
from typing import Any, NamedTuple

from jaxspec.errors import InputError, require
from jaxspec.settings import DesignSettings, PretrainSettings, TrainSettings

# In a wheel the recipes are inside the package; in a checkout, beside it.
_FOLDERS = [parent / "configs" for parent in Path(__file__).parents[:2]]
_INSTALLED = [
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")),
    Path(__file__).parent,
    *_FOLDERS,
]


class Recipe(NamedTuple):
    """What a recipe's file gave."""

    settings: Any
    objects: dict[str, Any]
    """By the name of the argument of `jaxspec.train` or `jaxspec.design_camera` that each is."""
    code: str | None
    """A hash of the user's own code in it, which may change a result where no setting shows."""

    def digest(self) -> list[str] | None:
        """Hash its code, and the arrays in its objects, which may have come from files."""
        import jax

        from jaxspec.digests import array_digest

        return [self.code, array_digest(jax.tree.leaves(self.objects))] if self.code else None


NO_RECIPE = Recipe(None, {}, None)


def load_recipe(name: str) -> TrainSettings:
    """Return the settings of the file at this path, or of the packaged recipe of this name."""
    return run_recipe(name).settings


def run_recipe(name: str) -> Recipe:
    """Run the file at this path, or the packaged recipe of this name."""
    folder = next(filter(Path.is_dir, _FOLDERS))
    packaged = {path.stem: path for path in sorted(folder.glob("*.py"))}
    path = Path(name) if Path(name).is_file() else packaged.get(name)
    if path is None:
        raise InputError(
            f"--config {name}: no such file; the named recipes are {', '.join(packaged)}"
        )
    try:
        before = set(sys.modules)
        names = runpy.run_path(str(path))
        settings = names.get("get_config", lambda: None)()
        objects = dict(names.get("get_objects", dict)())
    except Exception as error:  # The file is the user's own program, so it can raise anything.
        raise InputError(f"--config {name}: {type(error).__name__}: {error}") from error
    require(
        isinstance(settings, TrainSettings | DesignSettings | PretrainSettings),
        f"--config {name}: must define get_config(), returning a TrainSettings or DesignSettings "
        "from jaxspec.settings",
    )
    modules = [
        *map(inspect.getmodule, names.values()),
        *map(sys.modules.get, set(sys.modules) - before),
    ]
    return Recipe(
        settings,
        objects,
        _own_code([path, *(getattr(module, "__file__", None) for module in modules)]),
    )


def _own_code(files: list[Any]) -> str | None:
    """Hash the Python files that are not installed ones, without their comments and layout."""
    sources = {Path(file).resolve() for file in files if str(file).endswith(".py")}
    own = [
        file for file in sources if not any(file.is_relative_to(f.resolve()) for f in _INSTALLED)
    ]
    trees = sorted(ast.dump(ast.parse(file.read_bytes())) for file in own)
    return hashlib.sha256("".join(trees).encode()).hexdigest() if trees else None


def own_code(config: str | None) -> list[Any]:
    """List the objects of the recipe that `--config` names, among which is the user's own code."""
    return list(run_recipe(config).objects.values()) if config else []
