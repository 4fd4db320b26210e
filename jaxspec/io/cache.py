"""Fitted models, kept under a hash of everything that went into them."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

from jaxspec.console import say
from jaxspec.io import hdf5
from jaxspec.io.files import fingerprint
from jaxspec.io.places import cache_folder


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
