"""Naming values by their content."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import numpy as np


def fingerprint(content: Any) -> str:
    """Return the SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def array_digest(arrays: Iterable[Any]) -> str:
    """Hash the shapes and values of arrays, and pass over anything else."""
    digest = hashlib.sha256()
    for array in (each for each in arrays if isinstance(getattr(each, "dtype", None), np.dtype)):
        digest.update(f"{array.shape} {array.dtype}".encode() + np.asarray(array).tobytes())
    return digest.hexdigest()
