"""Fitted models in HDF5: a group for each dataclass, datasets for arrays, JSON for the rest."""

import dataclasses
import io
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from jaxspec.arrays import AnyArray
from jaxspec.io.files import atomic


def save(path: Path, model: Any) -> None:
    """Write a dataclass of arrays, whole or not at all."""
    with atomic(path) as partial:
        partial.write_bytes(to_bytes(model))


def to_bytes(model: Any) -> bytes:
    """Make the file in memory, as HDF5's own writes crash the process when a disk is full."""
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        _write(file, model)
    return content.getvalue()


def load(path: Path | io.BytesIO, types: Iterable[type]) -> Any:
    """Read what `save` wrote.

    Only the dataclasses in `types` are built, so a file cannot run code.
    """
    with h5py.File(path, "r") as file:
        return _read(file, {kind.__name__: kind for kind in types})


def _write(group: h5py.Group, model: Any) -> None:
    if not isinstance(model, dict):
        group.attrs["type"] = type(model).__name__
        stored = (f.name for f in dataclasses.fields(model) if f.metadata.get("stored", True))
        model = {name: getattr(model, name) for name in stored}
    for name, value in model.items():
        if dataclasses.is_dataclass(value) or _holds_arrays(value):
            _write(group.create_group(name), value)
        elif isinstance(value, AnyArray | np.generic):
            # HDF5 has no bfloat16, which float32 holds exactly.
            array = np.asarray(value, np.float32 if value.dtype.kind == "V" else None)
            group.create_dataset(name, data=array, fletcher32=bool(value.ndim))
        else:
            group.attrs[name] = json.dumps(value)


def _holds_arrays(value: Any) -> bool:
    return isinstance(value, dict) and any(
        isinstance(x, AnyArray | np.generic) for x in value.values()
    )


def _read(group: h5py.Group, types: dict[str, type]) -> Any:
    fields = {name: frozen(json.loads(v)) for name, v in group.attrs.items() if name != "type"}
    for name, item in group.items():
        fields[name] = _read(item, types) if isinstance(item, h5py.Group) else item[()]
    return types[group.attrs["type"]](**fields) if "type" in group.attrs else fields


def frozen(value: Any) -> Any:
    """Turn JSON's nested lists into tuples, as static fields must be hashable."""
    return tuple(map(frozen, value)) if isinstance(value, list) else value
