"""ENVI: a text header beside a file of raw values."""

import contextlib
import gzip
import re
from pathlib import Path

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.io import gdal, ondisk
from jaxspec.io.cubes.contents import Contents, Exposure, stated_quantity
from jaxspec.io.envi import Header
from jaxspec.io.limits import check_claim
from jaxspec.io.wavelengths import named_wavelengths, to_nm, widths_in_nm

_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_AXES = {"bsq": "bhw", "bil": "hbw", "bip": "hwb"}
_NO_SPECTRA = re.compile("classif|tiff|meta|hdf")
# Some instruments state it in a comment, or within the description.
_EXPOSURE_TIME = re.compile(
    r"^[\s;]*(?:tint|(?:integration|exposure) time|exposure|shutter) *(?:\(\w+\))? *= *"
    r"(\d*\.?\d+(?:e[-+]?\d+)?)",
    re.IGNORECASE | re.MULTILINE,
)
_SAMPLE = 100_000  # Values that are looked at for their byte order.


def describes_cube(header: Header) -> bool:
    """Check that a header is of spectra at pixels, and not a library or a map of classes."""
    return not (header.is_library or _NO_SPECTRA.search(header.file_type))


def open_envi(header: Header, data: Path) -> Contents:
    """Open a cube; or a spectral library, as a cube one pixel wide with a row for each spectrum."""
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
    for key in ("lines", "samples", "bands", "data type", "interleave"):
        require(fields.get(key), f"its header has no '{key}'; add that line")
    axes = _AXES.get(fields["interleave"].lower(), "")
    require(axes, f"its interleave is {fields['interleave']}, not bsq, bil or bip")
    sides = (int(header.number(key) or 0) for key in ("lines", "samples", "bands"))
    sizes = dict(zip("hbw" if header.is_library else "hwb", sides, strict=True))
    axes, bands = "hwb" if header.is_library else axes, sizes["b"]
    array = _values(header, data, tuple(sizes[axis] for axis in axes))

    gains, offsets = (header.numbers(f"data {kind} values", bands) for kind in ("gain", "offset"))
    if (to_reflectance := header.numbers("data reflectance gain values", bands)) is not None:
        gains, offsets = to_reflectance, header.numbers("data reflectance offset values", bands)
    scale, good = header.number("reflectance scale factor"), header.numbers("bbl", bands)
    require(scale is None or scale > 0, "its header's reflectance scale factor is not above zero")
    implied = "reflectance" if scale or to_reflectance is not None else ""
    ignored = header.number("data ignore value")
    wavelengths, fwhm = _bands(header, bands)
    contents = Contents(
        f"ENVI {fields['interleave'].upper()}",
        array,
        axes,
        wavelengths=wavelengths,
        scale=scale,
        quantity=stated_quantity(fields.get("quantity", implied)),
        no_data=() if ignored is None else (ignored,),
        gains=1.0 if gains is None else gains,
        offsets=0.0 if offsets is None else offsets,
        good_bands=None if good is None else good != 0,
        exposure=_exposure(header),
        fwhm=fwhm,
        georeference=gdal.envi_georeference(header),
        in_sequence="sequence" in fields,
    )
    if to_reflectance is None or scale:
        return contents
    return contents.with_gains(to_reflectance, contents.offsets)


def _values(header: Header, data: Path, shape: tuple[int, ...]) -> ondisk.DiskArray:
    code = _TYPES.get(int(header.number("data type") or 0))
    require(code, f"its data type {header.fields['data type']} is not one of real numbers")
    dtype = np.dtype(f"{'>' if header.number('byte order') else '<'}{code}")
    # A major frame is a step along the first axis, and a minor one a step along the second.
    major, minor = (_padding(header, f"{kind} frame offsets") for kind in ("major", "minor"))
    row = shape[2] * dtype.itemsize + sum(minor)
    plane, offset = shape[1] * row + sum(major), int(header.number("header offset") or 0)
    held, size = data.stat().st_size - offset, shape[0] * plane
    compressed = bool(header.number("file compression"))
    check_claim(shape, dtype.itemsize, held, compressed)
    require(
        compressed or -major[1] <= held - size < plane,
        f"{data.name} holds {held:,} bytes, but the header describes {size:,}; mend its lines, "
        "samples, bands, data type or frame offsets",
    )
    start, strides = offset + major[0] + minor[0], (plane, row, dtype.itemsize)
    array = ondisk.DiskArray(data, shape, dtype, start, strides)
    if compressed:
        with gzip.open(data) as stream:
            array = ondisk.DiskArray(
                ondisk.unpack(stream, offset + size), shape, dtype, start, strides
            )
    require(
        "byte order" in header.fields or not _seems_swapped(array),
        "its header has no byte order, and the data seem big-endian; add 'byte order = 1'",
    )
    return array


def _padding(header: Header, key: str) -> list[int]:
    """Read the bytes to skip before and after each frame."""
    found = header.numbers(key, 2)
    require(found is None or found.min() >= 0, f"its header's '{key}' are below zero")
    return [0, 0] if found is None else found.astype(int).tolist()


def _bands(header: Header, bands: int) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Read the bands' centres and widths, in nm."""
    listed, names = header.numbers("wavelength", bands), header.names("band names")
    if listed is None:  # GDAL keeps them as names.
        return named_wavelengths(names) if len(names) == bands else None, None
    nm, widths = to_nm(listed, header.fields.get("wavelength units", "")), None
    with contextlib.suppress(InputError):  # Some instruments give one width, or none, in the field.
        widths = header.numbers("fwhm", bands)
    return nm, widths_in_nm(widths, listed, nm)


def _exposure(header: Header) -> Exposure:
    time = _EXPOSURE_TIME.search(header.text)
    return Exposure(float(time[1]) if time else None, header.fields.get("gain"))


def _seems_swapped(array: ondisk.DiskArray) -> bool:
    """Check for the wrong byte order, in which neighbouring values are noise and not alike."""
    middle, rows = array.shape[0] // 2, _SAMPLE // array.shape[2] + 1
    sample = array[middle : middle + rows // array.shape[1] + 1, :rows, :]
    codes = sample.ravel().view(f"<u{sample.itemsize}")
    little, big = (np.abs(np.diff(each.astype(float))).sum() for each in (codes, codes.byteswap()))
    return bool(big < little / 2)
