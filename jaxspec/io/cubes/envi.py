"""ENVI: a text header beside a file of raw values."""

import re
from pathlib import Path

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.io.cubes.contents import Contents
from jaxspec.io.files import read_text
from jaxspec.io.limits import check_claim
from jaxspec.io.wavelengths import to_nm
from jaxspec.spectra import Quantity

DATA_SUFFIXES = (".img", ".raw", ".dat", ".bil", ".bip", ".bsq", ".bin", ".cube", "")

_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_AXES = {"bsq": "bhw", "bil": "hbw", "bip": "hwb"}
_FIELD = re.compile(r"^[ \t]*([^=\n;{}]+?)[ \t]*=[ \t]*(?:\s*\{([^}]*)\}|(.*))", re.MULTILINE)


def _beside(path: Path, names: list[str]) -> list[Path]:
    """The files of these names in either letter case, each once."""
    spellings = (path.with_name(spelling) for name in names for spelling in _cases(name))
    return list({file.stat().st_ino: file for file in spellings if file.is_file()}.values())


def _cases(name: str) -> list[str]:
    return [name, Path(name).stem + Path(name).suffix.upper()]


def header_of(path: Path) -> Path | None:
    """The header that is, or that goes with, this file."""
    if path.suffix.lower() == ".hdr":
        return path
    return next(iter(_beside(path, [f"{path.name}.hdr", f"{path.stem}.hdr"])), None)


def data_of(path: Path) -> Path:
    if path.suffix.lower() != ".hdr":
        return path
    found = _beside(path, [path.stem + suffix for suffix in DATA_SUFFIXES])
    require(found, f"its data file is missing; put {path.stem}.raw or {path.stem}.img beside it")
    require(
        len(found) == 1,
        f"could describe {' or '.join(file.name for file in found)}; name that file in its place",
    )
    return found[0]


def open_envi(header: Path, data: Path) -> Contents:
    text = read_text(header)
    require(text.lstrip().upper().startswith("ENVI"), "not an ENVI header, which starts with ENVI")
    fields = {
        " ".join(key.lower().split()): (braced or plain).strip()
        for key, braced, plain in _FIELD.findall(text)
    }

    def numbers(key: str, count: int) -> np.ndarray | None:
        if not fields.get(key):
            return None
        try:
            values = np.array(fields[key].replace(",", " ").split(), float)
        except ValueError:
            raise InputError(f"its header's `{key}` is not numbers, or is cut short") from None
        require(len(values) == count, f"its header's `{key}` has {len(values)} values, not {count}")
        return values

    def number(key: str) -> float | None:
        return None if (values := numbers(key, 1)) is None else float(values[0])

    for key in ("lines", "samples", "bands", "data type", "interleave"):
        require(fields.get(key), f"its header has no `{key}`; add that line")
    axes, code = _AXES.get(fields["interleave"].lower(), ""), _TYPES.get(int(fields["data type"]))
    require(axes, f"its interleave is {fields['interleave']}, not bsq, bil or bip")
    require(code, f"its data type {fields['data type']} is not one of real numbers")
    sizes = dict(
        zip("hwb", (int(fields[key]) for key in ("lines", "samples", "bands")), strict=True)
    )
    shape, offset = tuple(sizes[axis] for axis in axes), int(number("header offset") or 0)
    dtype = np.dtype(f"{'>' if number('byte order') else '<'}{code}")
    held = data.stat().st_size - offset
    check_claim(shape, dtype.itemsize, held)
    array = np.memmap(data, dtype, "r", offset, shape)
    require(
        held - array.nbytes < max(array[0].nbytes, 1),
        f"{data.name} holds {held:,} bytes, but the header describes only {array.nbytes:,}; mend "
        "its lines, samples, bands or data type",
    )
    require(
        "byte order" in fields or not _seems_swapped(array),
        "its header has no byte order, and the data seem big-endian; add `byte order = 1`",
    )

    wavelengths, good = numbers("wavelength", sizes["b"]), numbers("bbl", sizes["b"])
    gains, offsets = (numbers(f"data {kind} values", sizes["b"]) for kind in ("gain", "offset"))
    if (to_reflectance := numbers("data reflectance gain values", sizes["b"])) is not None:
        gains, offsets = to_reflectance, numbers("data reflectance offset values", sizes["b"])
    scale, units = number("reflectance scale factor"), fields.get("wavelength units", "")
    require(scale is None or scale > 0, "its header's reflectance scale factor is not above zero")
    stated: dict[str, Quantity] = {"reflectance": "reflectance", "radiance": "radiance"}
    return Contents(
        f"ENVI {fields['interleave'].upper()}",
        array,
        axes,
        wavelengths=None if wavelengths is None else to_nm(wavelengths, units),
        scale=scale,
        quantity=stated.get(fields.get("quantity", "reflectance" if scale else ""), "unknown"),
        no_data=number("data ignore value"),
        gains=1.0 if gains is None else gains,
        offsets=0.0 if offsets is None else offsets,
        good_bands=None if good is None else good != 0,
    )


def _seems_swapped(array: np.ndarray) -> bool:
    """Neighbouring values are alike, but with their bytes reversed they are noise."""
    sample = array.reshape(-1)[array.size // 2 :][:100_000].view(f"<u{array.itemsize}")
    little, big = (
        np.abs(np.diff(each.astype(float))).sum() for each in (sample, sample.byteswap())
    )
    return bool(big < little / 2)
