"""ENVI: a text header beside a file of raw values."""

import contextlib
import gzip
import re
from pathlib import Path
from typing import IO

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.io import gdal, ondisk
from jaxspec.io.cubes.contents import Contents
from jaxspec.io.envi import Header, data_of
from jaxspec.io.limits import check_claim
from jaxspec.io.wavelengths import bands_in_nm, named_wavelengths

_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_AXES = {"BSQ": "bhw", "BIL": "hbw", "BIP": "hwb"}
_SIDES = "lines", "samples", "bands"
_NO_SPECTRA = re.compile("classif|tiff|meta|hdf")
# Some instruments state it in a comment, or within the description.
_EXPOSURE_TIME = re.compile(
    r"(?im)^[\s;]*(?:tint|(?:integration|exposure) time|exposure|shutter) *(?:\(\w+\))? *= *"
    r"(\d*\.?\d+(?:e[-+]?\d+)?)(?: */ *([1-9]\d*))?"
)
_SAMPLE = 100_000  # Values that are looked at for their byte order.


def describes_cube(header: Header) -> bool:
    """Check that a header is of spectra at pixels, and not a library or a map of classes."""
    return not (header.is_library or _NO_SPECTRA.search(header.file_type))


def open_envi(header: Header, path: Path) -> Contents:
    """Open a cube; or a spectral library, as a cube one pixel wide with a row for each spectrum.

    `path` is that of the header or of the values.
    """
    data = data_of(path)
    fields = header.fields
    require(
        not _NO_SPECTRA.search(header.file_type),
        f"its 'file type' is {fields.get('file type')}, not raw spectra; name the file that has "
        "them",
    )
    require(
        not fields.get("read procedures"),
        "its 'read procedures' need ENVI itself; save it from there as ENVI Standard",
    )
    for key in (*_SIDES, "data type", "interleave"):
        require(fields.get(key), f"its header has no '{key}'; add that line")
    interleave = fields["interleave"].upper()
    require(interleave in _AXES, f"its interleave is {interleave}, not BSQ, BIL or BIP")
    # A library's samples are its bands.
    meanings, axes = ("hbw", "hwb") if header.is_library else ("hwb", _AXES[interleave])
    sides = dict(zip(meanings, map(header.integer, _SIDES), strict=True))
    array = _values(header, data, tuple(sides[axis] for axis in axes))

    count = sides["b"]
    [scale] = header.numbers("reflectance scale factor", default=[None])
    require(scale is None or scale > 0, "its header's reflectance scale factor is not above zero")
    to_reflectance = bool(fields.get("data reflectance gain values"))
    prefix = "data reflectance" if to_reflectance else "data"
    gains = header.numbers(f"{prefix} gain values", count, 1.0)
    wavelengths, fwhm = _bands(header, count)
    time = _EXPOSURE_TIME.search(header.text)
    contents = Contents(
        f"ENVI {interleave}",
        array,
        axes,
        wavelengths=wavelengths,
        fwhm=fwhm,
        gains=gains,
        offsets=header.numbers(f"{prefix} offset values", count, 0.0),
        scale=scale,
        quantity="reflectance" if scale or to_reflectance else "unknown",
        no_data=tuple(map(float, header.numbers("data ignore value", default=()))),
        good_bands=header.numbers("bbl", count, 1) != 0,
        exposure=float(time[1]) / float(time[2] or 1) or None if time else None,
        sensor_gain=fields.get("gain"),
        georeference=gdal.envi_georeference(header),
    ).with_notes(fields)
    return contents.with_gains(gains) if to_reflectance and not scale else contents


def _values(header: Header, data: Path, shape: tuple[int, ...]) -> ondisk.DiskArray:
    code = _TYPES.get(header.integer("data type"))
    require(code, f"its data type {header.fields['data type']} is not one of real numbers")
    dtype = np.dtype(f"{'>' if header.integer('byte order') else '<'}{code}")
    # A major frame is a step along the first axis, and a minor one a step along the second.
    major, minor = _padding(header, "major frame offsets"), _padding(header, "minor frame offsets")
    row = shape[2] * dtype.itemsize + sum(minor)
    plane = shape[1] * row + sum(major)
    size = shape[0] * plane
    offset = header.integer("header offset")
    held = data.stat().st_size - offset
    compressed = header.integer("file compression") != 0
    check_claim(shape, dtype.itemsize, held, compressed)
    require(
        compressed or -major[1] <= held - size < plane,
        f"{data.name} holds {held:,} bytes, but the header describes {size:,}; mend its lines, "
        "samples, bands, data type or frame offsets",
    )
    file: Path | IO[bytes] = data
    if compressed:
        with gzip.open(data) as stream:
            file = ondisk.unpack(stream, offset + size)
    start = offset + major[0] + minor[0]
    array = ondisk.DiskArray(file, shape, dtype, start, (plane, row, dtype.itemsize))
    require(
        "byte order" in header.fields or not _seems_swapped(array),
        "its header has no byte order, and the data seem big-endian; add 'byte order = 1'",
    )
    return array


def _padding(header: Header, key: str) -> list[int]:
    """Read the bytes to skip before and after each frame."""
    padding = list(map(int, header.numbers(key, 2, (0, 0))))
    require(min(padding) >= 0, f"its header's '{key}' are below zero")
    return padding


def _bands(header: Header, count: int) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Read the bands' centres and widths, in nm."""
    centres, widths = header.numbers("wavelength", count), None
    if centres is None:  # GDAL keeps them as names.
        names = header.names("band names")
        return named_wavelengths(names) if len(names) == count else None, None
    with contextlib.suppress(InputError):  # Some instruments give one width, or none, in the field.
        widths = header.numbers("fwhm", count)
    return bands_in_nm(centres, widths, header.fields.get("wavelength units", ""))


def _seems_swapped(array: ondisk.DiskArray) -> bool:
    """Check for the wrong byte order, in which neighbouring values are noise and not alike."""
    middle, rows = array.shape[0] // 2, _SAMPLE // array.shape[2] + 1
    sample = array[middle : middle + rows // array.shape[1] + 1, :rows]
    codes = sample.ravel().view(f"<u{sample.itemsize}")
    little, big = np.abs(np.diff(np.array([codes, codes.byteswap()], float))).sum(axis=1)
    return bool(big < little / 2)
