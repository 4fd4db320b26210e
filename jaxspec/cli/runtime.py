"""Settings for the whole process, which a command may choose but a library must not.

JAX's go through the environment, so they are made before it is imported and the user's own win.
"""

import contextlib
import ctypes
import gc
import os
import platform
import stat
from pathlib import Path

from jaxspec.io.places import cache_folder

_WIDE_VECTORS = "--xla_cpu_prefer_vector_width=512"  # XLA stops at 256 bits on any CPU.
_SLOW_PASSES = "loop_unrolling", "slp_vectorizer"
_CACHE_BYTES = 2**30
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.


def use_wide_vectors() -> None:
    """Let XLA use a CPU's 512-bit registers."""
    _add_xla_flag(_WIDE_VECTORS)


def compile_quickly() -> None:
    """Skip the passes that take over a third of XLA's compile time on a CPU, and gain little here.

    XLA ignores these names on other devices, and in a version that lacks the passes.
    """
    skipped = ",".join(f"xla_cpu_disable_{name}" for name in _SLOW_PASSES)
    _add_xla_flag(f"--xla_backend_extra_options={skipped}")


def _add_xla_flag(flag: str) -> None:
    """Add a flag, unless the user has set it, or has named a file of flags."""
    given, name = os.environ.get("XLA_FLAGS", "").strip(), flag.partition("=")[0]
    if name not in given and given[:1] in ("", "-"):
        os.environ["XLA_FLAGS"] = f"{flag} {given}".strip()


def use_one_blas_thread() -> None:
    """Keep OpenBLAS's idle threads from spinning on the cores. Its products here are small."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def collect_garbage_rarely() -> None:
    """Space out Python's full collections, each of which visits every object of JAX and SciPy."""
    gc.set_threshold(*gc.get_threshold()[:2], 200)


def keep_freed_memory() -> None:
    """Have glibc keep the memory that is freed, for the next allocation.

    On a CPU, XLA allocates its workspace for each call, and the system must clear every page. That
    takes a quarter of a large network's step. The price is slower compilation, as its threads then
    share one heap.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1)):
            ctypes.CDLL(None).mallopt(option, value)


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
