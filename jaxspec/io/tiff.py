"""The main image or stack of a TIFF file."""

import contextlib
import io
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

from jaxspec.errors import require
from jaxspec.io import ondisk
from jaxspec.io.limits import check_claim

SUFFIXES = (".tif", ".tiff")

_KINDS = tifffile.PHOTOMETRIC
_AS_STORED = _KINDS.MINISBLACK, _KINDS.MINISWHITE, _KINDS.RGB, _KINDS.CFA, _KINDS.LINEAR_RAW
_JPEG = 6, 7
_BUFFER = 2**25  # Bytes of compressed data that are read at a time.


@contextlib.contextmanager
def open_tiff(source: Path | io.BytesIO) -> Iterator[tifffile.TiffFile]:
    """Open a TIFF file, and refuse a damaged one.

    tifffile only logs the pages that it cannot find, and would return the rest as the whole.
    """

    def refuse(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            faults.append(record)
        return False

    faults: list[logging.LogRecord] = []
    tifffile.logger().addFilter(refuse)
    try:
        with tifffile.TiffFile(source) as file:
            require(len(file.pages) and not faults, "is cut short or damaged; copy it again")
            yield file
    finally:
        tifffile.logger().removeFilter(refuse)


def packed_range(page: tifffile.TiffPage) -> float | None:
    """Return the largest code, if the file packs 10, 12 or 14 bits and so states it."""
    return 2.0**page.bitspersample - 1 if page.bitspersample % 8 else None


def no_data(page: tifffile.TiffPage) -> float | None:
    """Read the value that GDAL marks gaps with, if there is one."""
    return float(stated) if (stated := page.tags.valueof("GDAL_NODATA")) else None


def tiff_array(file: tifffile.TiffFile, most_axes: int = 3) -> tuple[ondisk.Sliceable, bool]:
    """Return the main image or stack, and whether its first axis counts pages or planes."""
    series, size = file.series[0], file.filehandle.size
    # Pages that were written one by one each count as a series.
    alike = [each for each in file.series if each.shape == series.shape]
    pages, first = [page for each in alike for page in each.pages], series.keyframe
    for page in pages:
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)) if page else []
        require(page and max(ends, default=0) <= size, "is cut short; copy it again")
    shape = (len(alike), *series.shape) if alike[1:] else series.shape
    check_claim(
        shape, series.dtype.itemsize, size, first.compression != 1 or bool(packed_range(first))
    )
    axes = [axis for axis, side in enumerate(shape) if side > 1 or len(shape) <= 3]
    require(
        2 <= len(axes) <= most_axes and series.dtype.kind in "biuf",
        f"holds {series.dtype} values of shape {shape}, not an image or a stack of bands",
    )
    as_rgb = first.photometric == _KINDS.YCBCR and first.compression in _JPEG
    require(
        first.photometric in _AS_STORED or as_rgb,
        "is a TIFF of neither RGB nor grey; export it as one",
    )
    inverted = first.photometric == _KINDS.MINISWHITE and series.dtype.kind == "u"
    if file.filehandle.is_file and series.dataoffset and not (alike[1:] or inverted):
        dtype = series.dtype.newbyteorder(file.byteorder)
        array = ondisk.DiskArray(Path(file.filehandle.path), shape, dtype, series.dataoffset)
    else:
        array = ondisk.DiskArray(_unpack(pages, inverted).file, shape, series.dtype)
    planes_first = len(axes) > 2 and (bool(alike[1:]) or not series.axes.startswith("Y"))
    return ondisk.Transposed(array, axes), planes_first


def _unpack(pages: list, inverted: bool) -> ondisk.DiskArray:
    """Decode a strip or a tile at a time, into (pages, planes, depth, height, width, samples)."""
    first = pages[0].keyframe
    array = ondisk.scratch_array((len(pages), *first.shaped), first.dtype)
    for number, page in enumerate(pages):
        for values, corner, shape in page.segments(buffersize=_BUFFER):
            if values is None:  # GDAL leaves out the tiles that hold no data.
                values = np.full(shape, first.nodata, first.dtype)
            starts, values = (number, *corner), values[None, None]
            # The last tiles reach past the image.
            room = np.subtract(array.shape, starts)
            values = values[tuple(map(slice, room))]
            box = tuple(map(slice, starts, np.add(starts, values.shape)))
            array[box] = (2**first.bitspersample - 1) - values if inverted else values
    return array
