"""Files of named arrays: MATLAB v5 and v7.3, HDF5 and .npz. Also the data sets kept in them."""

import contextlib
import dataclasses
import functools
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

import h5py
import numpy as np
import scipy.io

from jaxspec.errors import require
from jaxspec.io import npy
from jaxspec.io.cubes.contents import Contents
from jaxspec.io.files import read_text
from jaxspec.io.limits import MAX_BANDS, OUTLIER, check_claim
from jaxspec.io.wavelengths import to_nm
from jaxspec.settings import CubeSettings
from jaxspec.spectra import Quantity

SUFFIXES = (".mat", ".h5", ".hdf5", ".hdf", ".he5", ".npz")

_WAVELENGTHS = re.compile(r"wave_?l|^waves?$|lambda|^bands?$|^wls?($|_)|^wvls?$|cent(re|er)s|^nm$")
_PREVIEW = re.compile(r"rgb|preview|thumb")
_MASK = re.compile(r"mask|^valid$")
_MARKS_BAD = re.compile(r"bad|satur|invalid|cloud|ignore|dead|exclu|nodata")
_HARVARD_BANDS = np.arange(420.0, 721, 10)
_ICVL_SCALE = 4095.0


@dataclasses.dataclass(frozen=True)
class _Variable:
    shape: tuple[int, ...]
    load: Callable[[], np.ndarray]
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def sides(self) -> tuple[int, ...]:
        """Without the axes of length 1, unless they are some of a cube's three."""
        return self.shape if len(self.shape) == 3 else tuple(n for n in self.shape if n != 1)


type _Variables = dict[str, _Variable]


def open_named(path: Path, settings: CubeSettings) -> Contents:
    matlab, size = path.suffix.lower() == ".mat", path.stat().st_size
    opened: contextlib.AbstractContextManager[_Variables]
    if h5py.is_hdf5(path):
        kind, opened = "MATLAB v7.3" if matlab else "HDF5", _hdf5(path, size, matlab)
    elif path.suffix.lower() == ".npz":
        kind, opened = "NumPy .npz", _npz(path)
    else:
        require(matlab, "not an HDF5 file, or cut short")
        kind, opened = "MATLAB v5", contextlib.nullcontext(_matlab(path, size))
    with opened as variables:
        name = _cube_name(variables, settings.variable)
        cube = variables[name]
        notes = {key.lower(): value for key, value in cube.notes.items()}
        # The CF conventions multiply by a small factor, and NEON divides by a large one.
        factor = float(notes.get("scale_factor") or 0)
        scale = max(factor, 1 / factor) if factor else None
        fill = notes.get("_fillvalue", notes.get("data_ignore_value"))
        quantity = str(notes.get("quantity"))
        contents = Contents(
            f"{kind}, variable {name}",
            cube.load().reshape(cube.sides),
            axes=notes.get("axes") if sorted(str(notes.get("axes"))) == ["b", "h", "w"] else None,
            usual_axes="hwb" if matlab else None,
            wavelengths=None if settings.file_wavelengths else _wavelengths(variables, cube),
            quantity=next((known for known in get_args(Quantity) if known == quantity), "unknown"),
            mask=_mask(variables, name, settings.mask),
            scale=scale,
            offsets=float(notes.get("add_offset", 0)) * (scale or 1),
            no_data=None if fill is None else float(fill),
        )
        return _as_published(contents, path, name, variables) if matlab else contents


def _as_published(contents: Contents, path: Path, name: str, variables: _Variables) -> Contents:
    """Add what the data sets' files leave to their documentation."""
    radiance = dataclasses.replace(contents, quantity="radiance")
    if name == "cube" and "norm_factor" in variables:  # NTIRE
        return radiance
    twelve_bits = contents.array.itemsize > 1 and OUTLIER < contents.array.max() < _ICVL_SCALE + 2
    if name == "rad" and "7.3" in contents.format and twelve_bits:  # ICVL
        return dataclasses.replace(radiance, scale=_ICVL_SCALE)
    harvard = name == "ref" and "lbl" in variables and contents.array.shape[2] == 31
    if not harvard or contents.wavelengths is not None:
        return contents
    sensitivity = np.ones(31)
    if (calibration := path.with_name("calib.txt")).exists():
        sensitivity = np.array(read_text(calibration).replace(",", " ").split(), float)
        require(
            sensitivity.shape == (31,) and np.all(sensitivity > 0),
            "the calib.txt beside it must hold 31 sensitivities above zero",
        )
    return dataclasses.replace(radiance, wavelengths=_HARVARD_BANDS, gains=1 / sensitivity)


def _leaf(name: str) -> str:
    return re.split(r"[/.]", name)[-1].lower()


def _listing(variables: _Variables) -> str:
    shapes = [f"{name} {each.shape}" for name, each in variables.items()]
    return ", ".join(shapes[:8]) + " and more" * (len(shapes) > 8) or "no arrays"


def _cube_name(variables: _Variables, wanted: str | None) -> str:
    cubes = {name: each for name, each in variables.items() if len(each.sides) == 3}
    require(cubes, f"holds no array with three axes; it has {_listing(variables)}")
    if wanted:
        wanted = wanted.lstrip("/")
        require(
            wanted in cubes, f"has no cube named {wanted}; give --variable one of {_listing(cubes)}"
        )
        return wanted
    cubes = {
        name: each
        for name, each in cubes.items()
        if not (
            _MASK.search(_leaf(name)) or (_PREVIEW.search(_leaf(name)) and min(each.shape) <= 4)
        )
    } or cubes
    require(len(cubes) == 1, f"holds several cubes; choose with --variable from {_listing(cubes)}")
    return next(iter(cubes))


def _wavelengths(variables: _Variables, cube: _Variable) -> np.ndarray | None:
    lists = {
        name: (each.load(), each.notes.get("units", ""))
        for name, each in variables.items()
        if _WAVELENGTHS.search(_leaf(name)) and np.prod(each.shape) == max(each.shape) <= MAX_BANDS
    } | {
        name: (note, cube.notes.get("wavelength_units", ""))
        for name, note in cube.notes.items()
        if _WAVELENGTHS.search(name.lower()) and np.asarray(note).dtype.kind in "iuf"
    }
    found = {
        name: to_nm(np.ravel(v), str(unit)) for name, (v, unit) in lists.items() if np.size(v) > 1
    }
    known = {name: values for name, values in found.items() if values is not None}
    known = {name: values for name, values in known.items() if len(values) in cube.sides} or known
    require(
        len({values.round(3).tobytes() for values in known.values()}) <= 1,
        f"holds different wavelengths in {' and '.join(known)}; give --file-wavelengths",
    )
    return next(iter(known.values()), None)


def _mask(variables: _Variables, cube: str, wanted: str | None) -> np.ndarray | None:
    if wanted and wanted.lower() == "none":
        return None
    if wanted:
        name = wanted.removeprefix("not:")
        require(name in variables, f"has no {name} for --mask; it has {_listing(variables)}")
        return (variables[name].load() != 0) == (name == wanted)
    group = cube.removesuffix(re.split(r"[/.]", cube)[-1])
    names = [
        name
        for name, each in variables.items()
        if (_MASK.search(_leaf(name)) or (cube, name) == ("ref", "lbl"))
        and name.lower() in (group.lower() + _leaf(name), _leaf(name))
        and name != cube
        and len(each.sides) > 1
    ]
    require(
        len(names) < 2 and not any(_MARKS_BAD.search(name.lower()) for name in names),
        f"holds {', '.join(names)}; give --mask NAME for one that is zero at bad pixels, --mask "
        "not:NAME for one that is zero at good ones, or --mask none",
    )
    return variables[names[0]].load() if names else None


def _matlab(path: Path, size: int) -> _Variables:
    for _, shape, kind in scipy.io.whosmat(path):
        if min(shape) > 0 and kind != "sparse":
            check_claim(shape, 1, size, compressed=True)

    def flatten(prefix: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
        if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
            for field in value.dtype.names:
                yield from flatten(f"{prefix}.{field}", value[field].item())
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biufU" and value.size:
            yield prefix, value

    arrays = dict(pair for item in scipy.io.loadmat(path).items() for pair in flatten(*item))
    notes = {
        name: array.item()
        for name, array in arrays.items()
        if array.dtype.kind == "U" and array.size == 1
    }
    return {
        name: _Variable(array.shape, array.view, notes)
        for name, array in arrays.items()
        if array.dtype.kind != "U"
    }


@contextlib.contextmanager
def _hdf5(path: Path, size: int, matlab: bool) -> Iterator[_Variables]:
    """MATLAB writes its axes in reverse."""

    def load(dataset: h5py.Dataset) -> np.ndarray:
        check_claim(dataset.shape, dataset.dtype.itemsize, size, dataset.chunks is not None)
        return dataset[()].T if matlab else dataset[()]

    def notes(item: h5py.HLObject) -> dict[str, Any]:
        single = {k: np.ravel(v)[0] if np.size(v) == 1 else v for k, v in item.attrs.items()}
        return {
            k: v.decode(errors="replace") if isinstance(v, bytes) else v for k, v in single.items()
        }

    def visit(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "biuf" and item.size:
            shape = item.shape[::-1] if matlab else item.shape
            own = notes(item.file) | notes(item.parent) | notes(item)
            variables[name] = _Variable(shape or (1,), functools.partial(load, item), own)

    variables: _Variables = {}
    with h5py.File(path, "r", locking=False) as file:
        file.visititems(visit)
        yield variables


@contextlib.contextmanager
def _npz(path: Path) -> Iterator[_Variables]:
    variables = {}
    with zipfile.ZipFile(path) as archive, np.load(path) as arrays:
        for member in archive.infolist():
            with archive.open(member) as file:
                shape, dtype = npy.read_header(file, member.file_size)
            if dtype.kind in "biuf" and shape:
                name = member.filename.removesuffix(".npy")
                variables[name] = _Variable(shape, functools.partial(arrays.__getitem__, name))
        yield variables
