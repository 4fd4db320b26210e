"""Finding the cube among a file's named arrays, with its wavelengths, mask and packing."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.errors import require
from jaxspec.io import ondisk
from jaxspec.io.cubes.contents import Contents
from jaxspec.io.cubes.published import as_published
from jaxspec.io.cubes.variables import Variable, Variables, leaf, matching, open_variables
from jaxspec.io.limits import MAX_BANDS
from jaxspec.io.options import CubeSettings
from jaxspec.io.wavelengths import bands_in_nm
from jaxspec.prose import listed

# Each of these is a regular expression for a name in lower case.
_WAVELENGTHS = r"wave_?l|^waves?$|lambda|^bands?$|^wls?($|_)|^wvls?$|cent(re|er)s|^nm$"
_GOOD_BANDS = r"^(bbl|good_wavelengths)$"
_PREVIEW = r"rgb|preview|thumb"
_MASK = r"mask|^valid$"
_MARKS_BAD = (
    r"bad|satur|invalid|cloud|ignore|dead|exclu|no_?data|shadow|glint|glare|specular|error|"
    r"missing|flag|outlier|hot|background|quality"
)

_FILLS = ("_fillvalue", "missing_value", "data_ignore_value")
_PACKING = ("scale_factor", "add_offset", "valid_min", "valid_max", "valid_range", *_FILLS)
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
    group = name.lower().removesuffix(leaf(name))
    beside = {
        other: variable
        for other, variable in variables.items()
        if other != name and other.lower().removeprefix(group) == leaf(other)
    }
    # What an attribute can state, an array beside the cube can state too.
    stated = {
        leaf(other): variable.load()
        for other, variable in beside.items()
        if leaf(other) in (*_PACKING, "affine_transform", "sequence")
    } | {key.lower(): value for key, value in cube.attributes.items()}
    stated |= {ours: stated[theirs] for theirs, ours in _SYNONYMS.items() if theirs in stated}
    units = str(stated.get("units", "")).strip().lower()
    wavelengths, fwhm = (None, None) if settings.file_wavelengths else _bands(variables, cube)
    contents = Contents(
        f"{kind}, variable {name}",
        ondisk.Transposed(cube.open(), cube.kept_axes),
        axes="hwb" if name in folded else _axes(cube),
        usual_axes="hwb" if matlab else None,
        wavelengths=wavelengths,
        fwhm=fwhm,
        quantity="radiance" if re.search(r"\bsr\b", units) else "unknown",
        mask=_mask(variables, beside, name, settings),
        good_bands=_first_list(variables, _GOOD_BANDS, 1) != 0,
    ).with_notes(stated)
    contents = _unpacked(contents, stated, divides="Scale_Factor" in cube.attributes)
    if units in ("%", "percent"):
        contents = contents._replace(scale=100 * (contents.scale or 1))
    return as_published(contents, path, name, variables) if matlab else contents


def _unpacked(contents: Contents, stated: dict[str, Any], divides: bool) -> Contents:
    """Apply the CF conventions, by which a value is ``scale_factor * stored + add_offset``.

    NEON spells its factor Scale_Factor, and `divides` by it.
    """
    require(
        str(stated.get("_unsigned")).lower() != "true" or contents.array.dtype.kind != "i",
        "its '_Unsigned' attribute is not read; save it with an unsigned type",
    )
    numbers = {key: np.ravel(stated[key]).astype(float) for key in _PACKING if key in stated}
    low, high = numbers.get("valid_min", [-np.inf])[0], numbers.get("valid_max", [np.inf])[0]
    low, high = numbers.get("valid_range", (low, high))
    contents = contents._replace(
        offsets=numbers.get("add_offset", 0.0),
        no_data=tuple(float(mark) for key in _FILLS for mark in numbers.get(key, ())),
        valid_range=(float(low), float(high)) if np.isfinite([low, high]).any() else None,
    )
    if (factors := numbers.get("scale_factor")) is None:
        return contents
    require(np.all(factors > 0), "its 'scale_factor' is not above zero")
    if factors.max() > 1:
        if divides:
            return contents.with_gains(1 / factors)
        contents = contents._replace(
            scale_advice="its scale_factor multiplies, as CF has it; if it is a divisor, give "
            f"`scale` {factors.max():g}"
        )
    return contents.with_gains(factors)


def _first_list(variables: Variables, pattern: str, default: Any = None) -> Any:
    """Read the first variable that has such a name, as a flat array."""
    lists = (variable.load().ravel() for variable in matching(variables, pattern).values())
    return next(lists, default)


def _listing(variables: Variables) -> str:
    return listed([f"{name} {variables[name].shape}" for name in variables], 8) or "no arrays"


def _folded_matrices(variables: Variables) -> Variables:
    """Fold each matrix of bands x pixels into a cube, column by column as MATLAB does."""
    scalars = {name.lower(): variables[name] for name in variables if not variables[name].rank}
    keys = next((pair for pair in _IMAGE_SIZES if set(pair) <= set(scalars)), None)
    if keys is None:
        return {}
    height, width = (int(scalars[key].load().item()) for key in keys)
    pixels = height * width

    def folded(matrix: Variable) -> Variable:
        def opened() -> np.ndarray:
            values = matrix.load() if matrix.shape[0] == pixels else matrix.load().T
            return values.reshape(width, height, -1).swapaxes(0, 1)

        bands = math.prod(matrix.shape) // pixels
        return Variable((height, width, bands), opened, matrix.attributes)

    return {
        name: folded(variable)
        for name, variable in variables.items()
        if len(variable.shape) == variable.rank == 2 and pixels in variable.shape
    }


def _deepest(cubes: Variables) -> str | None:
    """Name the cube with the most bands. Unmixing benchmarks keep abundances beside the scene."""
    bands = {name: cube.shape[2] for name, cube in cubes.items()}
    names = [name for name in bands if bands[name] == max(bands.values())]
    return names[0] if len(names) == 1 else None


def _cube_name(variables: Variables, wanted: str | None) -> str:
    cubes = {name: variable for name, variable in variables.items() if variable.rank == 3}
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
    previews = [name for name in matching(cubes, _PREVIEW) if min(cubes[name].shape) <= 4]
    others = {*previews, *matching(cubes, _MASK)}
    cubes = {name: cubes[name] for name in cubes if name not in others} or cubes
    require(len(cubes) == 1, f"holds several cubes; choose with `variable` from {_listing(cubes)}")
    return next(iter(cubes))


def _axes(cube: Variable) -> str | None:
    """Read the order of the axes from our own attribute, or from netCDF's dimensions."""
    if sorted(stated := str(cube.attributes.get("axes"))) == ["b", "h", "w"]:
        return stated
    names = [leaf(cube.dimensions[axis]) for axis in cube.kept_axes if cube.dimensions]
    spatial = [name for name in names if not re.search(_WAVELENGTHS, name)]
    if len(spatial) != 2:
        return None
    letters = iter("wh" if spatial[0] in ("x", "lon", "longitude") else "hw")
    return "".join(next(letters) if name in spatial else "b" for name in names)


def _bands(variables: Variables, cube: Variable) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Find the bands' centres and widths, in nm."""
    lists = {
        name: (variable.load(), variable.attributes.get("units", ""))
        for name, variable in matching(variables, _WAVELENGTHS).items()
        if variable.rank == 1 and max(variable.shape) <= MAX_BANDS
    } | {
        name: (values, cube.attributes.get("wavelength_units", ""))
        for name, values in cube.attributes.items()
        if re.search(_WAVELENGTHS, name.lower())
        and np.asarray(values).dtype.kind in "iuf"
        and np.size(values) > 1
    }
    widths = _first_list(variables, "^fwhm$")
    readable = {}
    for name, (centres, units) in lists.items():
        nm, fwhm = bands_in_nm(np.ravel(centres), widths, str(units))
        if nm is not None:
            readable[name] = nm, fwhm
    fitting = {name: bands for name, bands in readable.items() if len(bands[0]) in cube.shape}
    chosen = fitting or readable
    require(
        len({nm.tobytes() for nm, _ in chosen.values()}) <= 1,
        f"holds different wavelengths in {' and '.join(chosen)}; give `file_wavelengths`",
    )
    return next(iter(chosen.values()), (None, None))


def _mask(
    variables: Variables, beside: Variables, cube: str, settings: CubeSettings
) -> np.ndarray | None:
    """Read the array that `mask` names, or else the one beside the cube that is plainly a mask."""
    if settings.ignores_masks:
        return None
    if name := settings.mask_variable:
        require(name in variables, f"has no {name} for `mask`; it has {_listing(variables)}")
        return (variables[name].load() != 0) != settings.inverts_mask
    pattern = f"{_MASK}|^lbl$" if cube == "ref" else _MASK  # As Harvard's files name them.
    names = [name for name in matching(beside, pattern) if beside[name].rank > 1]
    plain = len(names) < 2 and not any(
        re.search(_MARKS_BAD, name.lower()) or "flag_meanings" in beside[name].attributes
        for name in names
    )
    require(
        plain or settings.mask_file,
        f"holds {', '.join(names)}; give `mask` NAME for one that is zero at bad pixels, `mask` "
        "not:NAME for one that is zero at good ones, or `mask` none",
    )
    return beside[names[0]].load() if names and plain else None
