"""Settings for the whole process, which a command may choose but a library must not.

They go through the environment, so they are made before JAX is imported and the user's own win.
"""

import os
import stat
from pathlib import Path

from jaxspec.io.places import cache_folder

_WIDE_VECTORS = "--xla_cpu_prefer_vector_width=512"  # XLA stops at 256 bits on any CPU.
_CACHE_BYTES = 2**31


def prepare() -> None:
    os.environ["XLA_FLAGS"] = f"{_WIDE_VECTORS} {os.environ.get('XLA_FLAGS', '')}".strip()
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and _is_private(cache_folder() / "compiled"):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(cache_folder() / "compiled")
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_CACHE_BYTES))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def _is_private(folder: Path) -> bool:
    """Make it if need be. Whoever can write compiled code there can run it as this user."""
    try:
        folder.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return False
    shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return os.name != "posix" or (status.st_uid == os.getuid() and not shared)
