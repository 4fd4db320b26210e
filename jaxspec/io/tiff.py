"""The main image or stack of a TIFF file."""

import contextlib
import io
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from jaxspec.errors import require
from jaxspec.io import ondisk
from jaxspec.io.limits import check_claim

SUFFIXES = (".tif", ".tiff")
SIGNATURES = (b"II", b"MM")

_KINDS = tifffile.PHOTOMETRIC
_AS_STORED = _KINDS.MINISBLACK, _KINDS.MINISWHITE, _KINDS.RGB, _KINDS.CFA, _KINDS.LINEAR_RAW
_JPEG = 6, 7
_BUFFER = 2**25  # Bytes of compressed data that are read at a time.


def is_named(path: Path) -> bool:
    """Check whether a file is named as a TIFF is."""
    return path.suffix.lower() in SUFFIXES


@contextlib.contextmanager
def open_tiff(source: Path | io.BytesIO) -> Iterator[tifffile.TiffFile]:
    """Open a TIFF file, and refuse a damaged one.

    tifffile only logs the pages that it cannot find, and would return the rest as the whole.
    """
    records: list[logging.LogRecord] = []
    collect: Any = records.append  # As a filter it returns None, so nothing is printed.
    tifffile.logger().addFilter(collect)
    try:
        with tifffile.TiffFile(source) as file:
            require(
                len(file.pages) and all(record.levelno < logging.ERROR for record in records),
                "is cut short or damaged; copy it again",
            )
            yield file
    finally:
        tifffile.logger().removeFilter(collect)


def packed_range(page: tifffile.TiffPage) -> float | None:
    """Return the largest code, if the file packs 10, 12 or 14 bits and so states it."""
    return 2.0**page.bitspersample - 1 if page.bitspersample % 8 else None


def tiff_array(file: tifffile.TiffFile, most_axes: int = 3) -> tuple[ondisk.Sliceable, bool]:
    """Return the main image or stack, and whether its first axis counts pages or planes."""
    series, size = file.series[0], file.filehandle.size
    first, dtype = series.keyframe, series.dtype
    # Pages that were written one by one each count as a series.
    alike = [other for other in file.series if other.shape == series.shape]
    appended = len(alike) > 1
    pages = [page for other in alike for page in other.pages]
    require(
        all(
            page and np.all(np.add(page.dataoffsets, page.databytecounts) <= size) for page in pages
        ),
        "is cut short; copy it again",
    )
    shape = (len(alike), *series.shape) if appended else series.shape
    check_claim(shape, dtype.itemsize, size, first.compression != 1 or bool(packed_range(first)))
    axes = [axis for axis, side in enumerate(shape) if side > 1 or len(shape) <= 3]
    require(
        2 <= len(axes) <= most_axes and dtype.kind in "biuf",
        f"holds {dtype} values of shape {shape}, not an image or a stack of bands",
    )
    decodes_to_rgb = first.photometric == _KINDS.YCBCR and first.compression in _JPEG
    require(
        decodes_to_rgb or first.photometric in _AS_STORED,
        "is a TIFF of neither RGB nor grey; export it as one",
    )
    inverted = first.photometric == _KINDS.MINISWHITE and dtype.kind == "u"
    if file.filehandle.is_file and series.dataoffset and not (appended or inverted):
        array: ondisk.Sliceable = ondisk.DiskArray(
            Path(file.filehandle.path), shape, dtype.newbyteorder(file.byteorder), series.dataoffset
        )
    else:
        array = _unpack(pages, inverted).reshape(shape)
    planes_first = len(axes) > 2 and (appended or not series.axes.startswith("Y"))
    return ondisk.Transposed(array, axes), planes_first


def _unpack(pages: list, inverted: bool) -> np.ndarray | ondisk.DiskArray:
    """Decode a strip or a tile at a time, into (pages, planes, depth, height, width, samples)."""
    first = pages[0].keyframe
    array = ondisk.scratch_array((len(pages), *first.shaped), first.dtype)
    for number, page in enumerate(pages):
        for values, corner, shape in page.segments(buffersize=_BUFFER):
            if values is None:  # GDAL leaves out the tiles that hold no data.
                values = np.full(shape, first.nodata, first.dtype)
            starts = number, *corner
            # The last tiles reach past the image.
            values = values[None, None][tuple(map(slice, np.subtract(array.shape, starts)))]
            box = tuple(map(slice, starts, np.add(starts, values.shape)))
            array[box] = (2**first.bitspersample - 1) - values if inverted else values
    return array
