"""Settings for the whole process, which a command may choose but a library must not.

JAX's go through the environment, so they are made before it is imported and the user's own win.
"""

import contextlib
import os
import stat
from pathlib import Path

from jaxspec.io.places import cache_folder

_OPTIONS = "--xla_backend_extra_options"
_SLOW_PASSES = "loop_unrolling", "slp_vectorizer"
_CACHE_BYTES = 2**30


def compile_quickly() -> None:
    """Skip the passes that take over a third of XLA's compile time on a CPU, and gain little here.

    XLA ignores these names on other devices, and in a version that lacks the passes.
    """
    skipped = ",".join(f"xla_cpu_disable_{name}" for name in _SLOW_PASSES)
    given = os.environ.get("XLA_FLAGS", "").strip()
    if _OPTIONS not in given and given[:1] in ("", "-"):  # Anything else names a file of flags.
        os.environ["XLA_FLAGS"] = f"{_OPTIONS}={skipped} {given}".strip()


def use_one_blas_thread() -> None:
    """Keep OpenBLAS's idle threads from spinning on the cores. Its products here are small."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def keep_compiled_code() -> None:
    """Have JAX keep what it compiles in the cache, if that is private to this user."""
    folder = cache_folder() / "compiled"
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and _is_private(folder):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        _prune(folder)


def _prune(folder: Path) -> None:
    """Keep the newest entries. JAX's own limit would look at every one for each that it adds."""
    with contextlib.suppress(OSError):  # Another command may be pruning too.
        entries, total = sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime), 0
        for entry in entries:
            if (total := total + entry.stat().st_size) > _CACHE_BYTES:
                Path(entry).unlink()


def _is_private(folder: Path) -> bool:
    """Make it if need be. Whoever can write compiled code there can run it as this user."""
    try:
        folder.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return False
    shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return os.name != "posix" or (status.st_uid == os.getuid() and not shared)
