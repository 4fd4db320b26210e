"""The arrays in a MATLAB, HDF5, netCDF-4 or .npz file, by name and not yet read."""

import functools
import re
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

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


class Variable(NamedTuple):
    """An array that has not been read yet.

    Attributes:
        shape: As its format's users see it.
        open: Gives its values, which may stay on disk.
        attributes: Those of the array, of its group and of its file.
        dimensions: The name of the variable that runs along each axis, as netCDF has them.
    """

    shape: tuple[int, ...]
    open: Callable[[], ondisk.Sliceable]
    attributes: dict[str, Any]
    dimensions: tuple[str, ...] = ()

    @property
    def kept_axes(self) -> list[int]:
        """Those that are longer than 1, unless it has a cube's three."""
        return [axis for axis, side in enumerate(self.shape) if side != 1 or len(self.shape) == 3]

    @property
    def rank(self) -> int:
        """The number of its axes, without those that only pad it."""
        return len(self.kept_axes)

    def load(self) -> np.ndarray:
        """Read all of it."""
        check_fits(self.shape)
        return self.open()[()]


type Variables = dict[str, Variable]


def has_variables(path: Path) -> bool:
    """Check whether a file is of a format with named arrays."""
    return path.suffix.lower() in SUFFIXES


def leaf(name: str) -> str:
    """Return the last part of a path through groups or structs, in lower case."""
    return re.split(r"[/.]", name.lower())[-1]


def matching(variables: Variables, pattern: str) -> Variables:
    """Keep the variables in whose `leaf` a regular expression is found."""
    return {name: variables[name] for name in variables if re.search(pattern, leaf(name))}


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
    """List a MATLAB v5 file's arrays. Its texts serve as the attributes of each."""
    variables: Variables = {}
    texts: dict[str, str] = {}

    def add(name: str, value: Any) -> None:
        if type(value) is not np.ndarray:  # Such as a string, a table or a sparse matrix.
            return
        if value.size == 1:
            for field in value.dtype.names or ():
                add(f"{name}.{field}", value[field].item())
            if value.dtype.kind == "U":
                texts[name] = value.item()
        if value.dtype.kind in "biuf" and value.size:
            variables[name] = Variable(value.shape, value.view, texts)

    with warnings.catch_warnings(action="ignore"):  # They are about the objects that are skipped.
        for name, value in scipy.io.loadmat(path).items():
            add(name, value)
    return variables


def _hdf5(path: Path, reverse: bool) -> Variables:
    """List an HDF5 file's arrays.

    MATLAB writes its axes in `reverse`. The file stays open as long as a dataset is in use.
    """

    def opened(dataset: h5py.Dataset) -> ondisk.Sliceable:
        check_claim(
            dataset.shape, dataset.dtype.itemsize, path.stat().st_size, bool(dataset.chunks)
        )
        array = _for_strips(dataset)
        return ondisk.with_axes_reversed(array) if reverse else array

    def visit(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "biuf" and item.size:
            attributes = {**item.file.attrs, **item.parent.attrs, **item.attrs}
            variables[name] = Variable(
                item.shape[::-1] if reverse else item.shape,
                functools.partial(opened, item),
                {key: _plain(value) for key, value in attributes.items()},
                tuple(axis[0].name if len(axis) else "" for axis in item.dims),
            )

    variables: Variables = {}
    h5py.File(path, "r", locking=False, rdcc_nbytes=_CHUNK_CACHE).visititems(visit)
    return variables


def _plain(attribute: Any) -> Any:
    """Unwrap an array of one value, and decode text."""
    value = np.ravel(attribute)[0] if np.size(attribute) == 1 else attribute
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _for_strips(dataset: h5py.Dataset) -> ondisk.Sliceable:
    """Unpack it once, if one strip could span more compressed chunks than their cache holds."""
    if not dataset.compression:
        return dataset
    if np.divide(dataset.chunks, dataset.shape).max() * dataset.nbytes <= _CHUNK_CACHE:
        return dataset
    copy = ondisk.scratch_array(dataset.shape, dataset.dtype)
    for box in dataset.iter_chunks():
        copy[box] = dataset[box]
    return copy


def _npz(path: Path) -> Variables:
    def opened(member: zipfile.ZipInfo, header: npy.Header) -> ondisk.Sliceable:
        with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
            return header.values_in(ondisk.unpack(stream, member.file_size))

    variables = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                if header := npy.read_header(stream, member.file_size):
                    values = functools.partial(opened, member, header)
                    name = member.filename.removesuffix(".npy")
                    variables[name] = Variable(header.shape, values, {})
    return variables
