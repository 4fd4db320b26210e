"""Where jaxspec keeps what it can make or fetch again. This module imports nothing heavy."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    chosen = os.environ.get("JAXSPEC_CACHE") or platformdirs.user_cache_dir("jaxspec")
    return Path(chosen).expanduser()


def data_folder() -> Path:
    return Path(os.environ.get("JAXSPEC_DATA") or cache_folder() / "data").expanduser()
