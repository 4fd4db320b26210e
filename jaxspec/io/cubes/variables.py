"""The arrays in a MATLAB, HDF5, netCDF-4 or .npz file, by name and not yet read."""

import dataclasses
import functools
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io

from jaxspec.errors import require
from jaxspec.io import npy, ondisk
from jaxspec.io.limits import check_claim, check_fits

SUFFIXES = (".mat", ".h5", ".hdf5", ".hdf", ".he5", ".nc", ".nc4", ".npz")

_CHUNK_CACHE = 2**27  # Bytes.
_OLDER_FORMATS = {
    b"CDF": "is netCDF-3, and only netCDF-4 is read; convert it with `nccopy -k nc4`",
    b"\x0e\x03\x13": "is HDF4, and only HDF5 is read; convert it with h4toh5",
}


@dataclasses.dataclass(frozen=True)
class Variable:
    """A named array that has not been read yet."""

    shape: tuple[int, ...]
    open: Callable[[], ondisk.Sliceable]
    attributes: dict[str, Any] = dataclasses.field(default_factory=dict)
    dimensions: tuple[str, ...] = ()
    """The name of the variable that runs along each axis, as netCDF has them."""

    @property
    def kept_axes(self) -> list[int]:
        """Those that are longer than 1, unless it has a cube's three."""
        return [axis for axis, side in enumerate(self.shape) if side != 1 or len(self.shape) == 3]

    @property
    def sides(self) -> tuple[int, ...]:
        """Its shape, without the axes that only pad it."""
        return tuple(self.shape[axis] for axis in self.kept_axes)

    def load(self) -> np.ndarray:
        """Read all of it."""
        check_fits(self.shape)
        return ondisk.load(self.open())


type Variables = dict[str, Variable]


def leaf(name: str) -> str:
    """Return the last part of a path through groups or structs."""
    return re.split(r"[/.]", name)[-1]


def open_variables(path: Path) -> tuple[str, Variables]:
    """Return the format's name, and every array of real numbers."""
    suffix = path.suffix.lower()
    if h5py.is_hdf5(path):
        kind = "MATLAB v7.3" if suffix == ".mat" else "netCDF-4" if ".nc" in suffix else "HDF5"
        return kind, _hdf5(path, reverse=suffix == ".mat")
    if suffix == ".npz":
        return "NumPy .npz", _npz(path)
    with path.open("rb") as file:
        cause = _OLDER_FORMATS.get(file.read(3), "not an HDF5 file, or cut short")
    require(suffix == ".mat", cause)
    return "MATLAB v5", _matlab(path)


def _matlab(path: Path) -> Variables:
    def flatten(prefix: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
        if type(value) is not np.ndarray:  # Such as a string, a table or a sparse matrix.
            return
        if value.dtype.names and value.size == 1:
            for field in value.dtype.names:
                yield from flatten(f"{prefix}.{field}", value[field].item())
        elif value.dtype.kind in "biufU" and value.size:
            yield prefix, value

    with warnings.catch_warnings(action="ignore"):  # They are about the objects that are skipped.
        arrays = dict(pair for item in scipy.io.loadmat(path).items() for pair in flatten(*item))
    texts = {name: a.item() for name, a in arrays.items() if a.dtype.kind == "U" and a.size == 1}
    return {
        name: Variable(array.shape, array.view, texts)
        for name, array in arrays.items()
        if array.dtype.kind != "U"
    }


def _hdf5(path: Path, reverse: bool) -> Variables:
    """List an HDF5 file's arrays.

    MATLAB writes its axes in `reverse`. The file stays open as long as a dataset is in use.
    """

    def opened(dataset: h5py.Dataset) -> ondisk.Sliceable:
        size, itemsize = path.stat().st_size, dataset.dtype.itemsize
        check_claim(dataset.shape or (1,), itemsize, size, dataset.chunks is not None)
        array = _for_strips(dataset) if dataset.ndim else np.reshape(dataset[()], 1)
        return ondisk.Transposed(array, range(len(array.shape))[::-1]) if reverse else array

    def attributes(item: h5py.HLObject) -> dict[str, Any]:
        single = {k: np.ravel(v)[0] if np.size(v) == 1 else v for k, v in item.attrs.items()}
        return {
            k: v.decode(errors="replace") if isinstance(v, bytes) else v for k, v in single.items()
        }

    def visit(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "biuf" and item.size:
            variables[name] = Variable(
                (item.shape[::-1] if reverse else item.shape) or (1,),
                functools.partial(opened, item),
                attributes(item.file) | attributes(item.parent) | attributes(item),
                tuple(axis[0].name.lstrip("/") if len(axis) else "" for axis in item.dims),
            )

    variables: Variables = {}
    h5py.File(path, "r", locking=False, rdcc_nbytes=_CHUNK_CACHE).visititems(visit)
    return variables


def _for_strips(dataset: h5py.Dataset) -> ondisk.Sliceable:
    """Unpack it once, if one strip could span more compressed chunks than their cache holds."""
    if not dataset.compression:
        return dataset
    share = max(chunk / side for chunk, side in zip(dataset.chunks, dataset.shape, strict=True))
    if share * dataset.nbytes <= _CHUNK_CACHE:
        return dataset
    copy = ondisk.scratch_array(dataset.shape, dataset.dtype)
    for box in dataset.iter_chunks():
        copy[box] = dataset[box]
    return copy


def _npz(path: Path) -> Variables:
    variables = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as file:
                shape, _, dtype = npy.read_header(file, member.file_size)
            if dtype.kind in "biuf" and all(shape):
                opened = functools.partial(npy.open_member, path, member)
                variables[member.filename.removesuffix(".npy")] = Variable(shape, opened)
    return variables
