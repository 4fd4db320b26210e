"""Recipes: Python files whose `get_config()` returns training settings."""

import runpy
from pathlib import Path

from jaxspec.errors import InputError, require
from jaxspec.settings import TrainSettings

# In a wheel the recipes are inside the package; in a checkout, beside it.
_FOLDERS = [parent / "configs" for parent in Path(__file__).parents[:2]]


def load_recipe(name: str) -> TrainSettings:
    """Run the file at this path, or the packaged recipe of this name."""
    folder = next(filter(Path.is_dir, _FOLDERS))
    packaged = {path.stem: path for path in sorted(folder.glob("*.py"))}
    path = Path(name) if Path(name).is_file() else packaged.get(name)
    if path is None:
        raise InputError(
            f"--config {name}: no such file; the named recipes are {', '.join(packaged)}"
        )
    try:
        settings = runpy.run_path(str(path)).get("get_config", lambda: None)()
    except Exception as error:  # The file is the user's own program, so it can raise anything.
        raise InputError(f"--config {name}: {type(error).__name__}: {error}") from error
    require(
        isinstance(settings, TrainSettings),
        f"--config {name}: must define get_config(), returning a jaxspec.settings.TrainSettings",
    )
    return settings
