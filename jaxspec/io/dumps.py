"""Frames as cameras' own programs dump them: bare bytes, or one band with an ENVI header."""

import contextlib
import math
from pathlib import Path

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera
from jaxspec.io import envi
from jaxspec.io.cubes.envi import open_envi
from jaxspec.io.limits import check_fits
from jaxspec.io.pictures import Picture

SUFFIXES = ".raw", ".img", ".dat", ".bin"
"""Those of the files of values. A header may be named in their place."""


def is_named(path: Path) -> bool:
    """Check whether a file is named as a dump or its header is."""
    return path.suffix.lower() in (*SUFFIXES, ".hdr")


def is_frame(path: Path) -> bool:
    """Tell a frame in a folder from a cube, and from another program's .dat or .bin file."""
    with contextlib.suppress(InputError):  # A bad header must not stop the other frames.
        if header := envi.find_header(path):
            return header.fields.get("bands") == "1"
    return path.suffix.lower() == ".raw"


def read_dump(path: Path, camera: Camera) -> Picture:
    """Read one band of ENVI, or else bytes or little-endian words of this camera's size."""
    if header := envi.find_header(path):
        contents = open_envi(header, path)
        band_axis = str(contents.axes).index("b")
        bands = contents.array.shape[band_axis]
        require(bands == 1, f"is an ENVI cube of {bands} bands, and a frame has one")
        require(
            not contents.has_gains and not np.any(contents.offsets),
            "its header gives gains or offsets, so it holds no raw codes",
        )
        check_fits(contents.array.shape)
        values = np.moveaxis(contents.array[()], band_axis, -1)
        return Picture(values.astype(values.dtype.newbyteorder("=")), no_data=contents.no_data)
    size, area = path.stat().st_size, camera.active_area
    way_out = "put an ENVI header beside it, or export it as a TIFF"
    if not area:
        raise InputError(f"has no header, and the sensor's size is not known; {way_out}")
    for shape in (area.sensor_height, area.sensor_width, 1), (area.height, area.width, 1):
        if size in (pixels := math.prod(shape), 2 * pixels):
            return Picture(np.fromfile(path, f"<u{size // pixels}").reshape(shape))
    raise InputError(
        f"has no header, and its {size:,} bytes are not one frame of {area.sensor_height} x "
        f"{area.sensor_width} at 8 or 16 bits a pixel; {way_out}"
    )
