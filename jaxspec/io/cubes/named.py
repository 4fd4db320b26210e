"""Finding the cube among a file's named arrays, with its wavelengths, mask and packing."""

import dataclasses
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.errors import require
from jaxspec.io import ondisk
from jaxspec.io.cubes.contents import Contents, stated_place, stated_quantity
from jaxspec.io.cubes.published import as_published
from jaxspec.io.cubes.variables import Variable, Variables, leaf, open_variables
from jaxspec.io.limits import MAX_BANDS
from jaxspec.io.options import CubeSettings
from jaxspec.io.wavelengths import to_nm, widths_in_nm
from jaxspec.prose import listed

_WAVELENGTHS = re.compile(r"wave_?l|^waves?$|lambda|^bands?$|^wls?($|_)|^wvls?$|cent(re|er)s|^nm$")
_GOOD_BANDS = ("bbl", "good_wavelengths")
_PREVIEW = re.compile(r"rgb|preview|thumb")
_MASK = re.compile(r"mask|^valid$")
_MARKS_BAD = re.compile(
    r"bad|satur|invalid|cloud|ignore|dead|exclu|no_?data|shadow|glint|glare|specular|error|"
    r"missing|flag|outlier|hot|background|quality"
)
_FILLS = ("_fillvalue", "missing_value", "data_ignore_value")
_PACKING = ("scale_factor", "add_offset", "valid_min", "valid_max", "valid_range", *_FILLS)
_BESIDE = (*_PACKING, "affine_transform", "sequence")
_SYNONYMS = {"slope": "scale_factor", "intercept": "add_offset"}
_IMAGE_SIZES = (("nrow", "ncol"), ("lines", "cols"))


def open_named(path: Path, settings: CubeSettings) -> Contents:
    """Open the cube in a MATLAB, HDF5, netCDF-4 or .npz file."""
    kind, variables = open_variables(path)
    matlab = kind.startswith("MATLAB")
    folded = _folded_matrices(variables) if matlab else {}
    variables |= folded
    name = _cube_name(variables, settings.variable or _deepest(folded))
    cube = variables[name]
    packing = {key: variables[n].load() for key in _BESIDE for n in _beside(variables, name, key)}
    stated = {key.lower(): value for key, value in (packing | cube.attributes).items()}
    stated |= {ours: stated[theirs] for theirs, ours in _SYNONYMS.items() if theirs in stated}
    units = str(stated.get("units", "")).strip().lower()
    stated = {"quantity": "radiance"} | stated if re.search(r"\bsr\b", units) else stated
    good = [each for other, each in variables.items() if leaf(other).lower() in _GOOD_BANDS]
    wavelengths, fwhm = (None, None) if settings.file_wavelengths else _bands(variables, cube)
    contents = Contents(
        f"{kind}, variable {name}",
        ondisk.Transposed(cube.open(), cube.kept_axes),
        axes="hwb" if name in folded else _axes(cube),
        usual_axes="hwb" if matlab else None,
        wavelengths=wavelengths,
        fwhm=fwhm,
        georeference=stated_place(stated.get("crs"), stated.get("affine_transform")),
        in_sequence="sequence" in stated,
        quantity=stated_quantity(stated.get("quantity")),
        mask=_mask(variables, name, settings),
        good_bands=good[0].load().ravel() != 0 if good else None,
    )
    contents = _unpacked(contents, stated, divides="Scale_Factor" in cube.attributes)
    if units in ("%", "percent"):
        contents = dataclasses.replace(contents, scale=100 * (contents.scale or 1))
    return as_published(contents, path, name, variables) if matlab else contents


def _unpacked(contents: Contents, stated: dict[str, Any], divides: bool) -> Contents:
    """Apply the CF conventions, by which a value is ``scale_factor * stored + add_offset``.

    NEON spells its factor Scale_Factor, and `divides` by it.
    """
    numbers = {key: np.ravel(stated[key]).astype(float) for key in _PACKING if key in stated}
    require(
        str(stated.get("_unsigned")).lower() != "true" or contents.array.dtype.kind != "i",
        "its '_Unsigned' attribute is not read; save it with an unsigned type",
    )
    factors, offsets = numbers.get("scale_factor", np.ones(1)), numbers.get("add_offset", 0.0)
    require(np.all(factors > 0), "its 'scale_factor' is not above zero")
    factor = float(factors.max())
    scale = factor if divides and factor > 1 else 1 / factor
    low, high = numbers.get("valid_min", [-np.inf])[0], numbers.get("valid_max", [np.inf])[0]
    low, high = numbers.get("valid_range", (low, high))
    doubt = (
        f"its scale_factor multiplies, as CF has it; if it is a divisor, give `scale` {factor:g}"
    )
    return dataclasses.replace(
        contents,
        scale=scale if "scale_factor" in numbers else None,
        doubt=doubt if scale < 1 else "",
        gains=factors / factor,
        offsets=offsets * scale,
        no_data=tuple(mark for key in _FILLS for mark in numbers.get(key, np.empty(0)).tolist()),
        valid_range=(float(low), float(high)) if np.isfinite([low, high]).any() else None,
    )


def _beside(variables: Variables, name: str, wanted: str) -> list[str]:
    """List the variables called `wanted`, in any letter case, in this one's group or at the top."""
    group = name.removesuffix(leaf(name)).lower()
    return [other for other in variables if other.lower() in (group + wanted, wanted)]


def _listing(variables: Variables) -> str:
    shapes = [f"{name} {each.shape}" for name, each in variables.items()]
    return listed(shapes, 8) or "no arrays"


def _folded_matrices(variables: Variables) -> Variables:
    """Fold each matrix of bands x pixels into a cube, column by column as MATLAB does."""
    single = {n.lower(): each for n, each in variables.items() if math.prod(each.shape) == 1}
    keys = next((pair for pair in _IMAGE_SIZES if set(pair) <= set(single)), None)
    if keys is None:
        return {}
    height, width = (int(single[key].load().item()) for key in keys)

    def folded(matrix: Variable) -> Variable:
        def opened() -> np.ndarray:
            values = matrix.load() if matrix.shape[0] == height * width else matrix.load().T
            return values.reshape(width, height, -1).swapaxes(0, 1)

        bands = math.prod(matrix.shape) // (height * width)
        return Variable((height, width, bands), opened, matrix.attributes)

    return {
        name: folded(each)
        for name, each in variables.items()
        if len(each.shape) == len(each.sides) == 2 and height * width in each.shape
    }


def _deepest(cubes: Variables) -> str | None:
    """Name the cube with the most bands. Unmixing benchmarks keep abundances beside the scene."""
    most = max((each.shape[2] for each in cubes.values()), default=0)
    names = [name for name, each in cubes.items() if each.shape[2] == most]
    return names[0] if len(names) == 1 else None


def _cube_name(variables: Variables, wanted: str | None) -> str:
    cubes = {name: each for name, each in variables.items() if len(each.sides) == 3}
    require(
        cubes,
        "holds no array with three axes, and no MATLAB matrix of bands x pixels with nRow and "
        f"nCol; it has {_listing(variables)}",
    )
    if wanted:
        wanted = wanted.lstrip("/")
        require(
            wanted in cubes, f"has no cube named {wanted}; give `variable` one of {_listing(cubes)}"
        )
        return wanted
    leaves = {name: leaf(name).lower() for name in cubes}
    cubes = {
        name: each
        for name, each in cubes.items()
        if not (
            _MASK.search(leaves[name]) or (_PREVIEW.search(leaves[name]) and min(each.shape) <= 4)
        )
    } or cubes
    require(len(cubes) == 1, f"holds several cubes; choose with `variable` from {_listing(cubes)}")
    return next(iter(cubes))


def _axes(cube: Variable) -> str | None:
    """Read the order of the axes from our own attribute, or from netCDF's dimensions."""
    if sorted(stated := str(cube.attributes.get("axes"))) == ["b", "h", "w"]:
        return stated
    names = [leaf(cube.dimensions[axis]).lower() for axis in cube.kept_axes if cube.dimensions]
    spatial = [name for name in names if not _WAVELENGTHS.search(name)]
    if len(spatial) != 2:
        return None
    letters = iter("wh" if spatial[0] in ("x", "lon", "longitude") else "hw")
    return "".join("b" if _WAVELENGTHS.search(name) else next(letters) for name in names)


def _bands(variables: Variables, cube: Variable) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Find the bands' centres and widths, in nm."""
    lists = {
        name: (each.load(), each.attributes.get("units", ""))
        for name, each in variables.items()
        if _WAVELENGTHS.search(leaf(name).lower())
        and len(each.sides) == 1
        and each.sides[0] <= MAX_BANDS
    } | {
        name: (values, cube.attributes.get("wavelength_units", ""))
        for name, values in cube.attributes.items()
        if _WAVELENGTHS.search(name.lower()) and np.asarray(values).dtype.kind in "iuf"
    }
    found = {
        name: to_nm(np.ravel(v), str(unit)) for name, (v, unit) in lists.items() if np.size(v) > 1
    }
    known = {name: values for name, values in found.items() if values is not None}
    known = {name: values for name, values in known.items() if len(values) in cube.sides} or known
    require(
        len({values.round(3).tobytes() for values in known.values()}) <= 1,
        f"holds different wavelengths in {' and '.join(known)}; give `file_wavelengths`",
    )
    widths = [each.load().ravel() for n, each in variables.items() if leaf(n).lower() == "fwhm"]
    for name, nm in known.items():
        return nm, widths_in_nm(next(iter(widths), None), np.ravel(lists[name][0]), nm)
    return None, None


def _mask(variables: Variables, cube: str, settings: CubeSettings) -> np.ndarray | None:
    if settings.ignores_masks:
        return None
    if name := settings.mask_variable:
        require(name in variables, f"has no {name} for `mask`; it has {_listing(variables)}")
        return (variables[name].load() != 0) != settings.inverts_mask
    names = [
        name
        for name, each in variables.items()
        if (_MASK.search(leaf(name).lower()) or (cube, name) == ("ref", "lbl"))
        and name in _beside(variables, cube, leaf(name).lower())
        and name != cube
        and len(each.sides) > 1
    ]
    plain = len(names) < 2 and not any(
        _MARKS_BAD.search(name.lower()) or "flag_meanings" in variables[name].attributes
        for name in names
    )
    require(
        plain or settings.mask_file,
        f"holds {', '.join(names)}; give `mask` NAME for one that is zero at bad pixels, `mask` "
        "not:NAME for one that is zero at good ones, or `mask` none",
    )
    return variables[names[0]].load() if names and plain else None
