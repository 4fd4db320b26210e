"""Fitted models, kept under a hash of everything that went into them."""

import contextlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pooch

from jaxspec.console import say
from jaxspec.io import hdf5
from jaxspec.io.files import fingerprint


def cache_folder() -> Path:
    return Path(os.environ.get("JAXSPEC_CACHE") or pooch.os_cache("jaxspec")).expanduser()


def cached[T](inputs: Any, types: Iterable[type], fit: Callable[[], T]) -> T:
    """The stored model for these inputs. One that is missing or damaged is fitted again."""
    path = cache_folder() / "fitted" / f"{fingerprint(inputs)}.h5"
    with contextlib.suppress(OSError, KeyError):
        return hdf5.load(path, types)
    model = fit()
    try:
        hdf5.save(path, model)
    except OSError:
        say(f"Cannot write to {path.parent}; set JAXSPEC_CACHE to keep fitted priors.")
    return model
