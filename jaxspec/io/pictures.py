"""PNG, JPEG and TIFF files: their stored values, and what they declare about them."""

import contextlib
import dataclasses
import io
import logging
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin

from jaxspec.errors import InputError, require
from jaxspec.io.limits import MAX_PIXELS, check_claim

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")

type Transfer = Literal["linear", "srgb"]

_EXIF_SRGB = 1


@dataclasses.dataclass(frozen=True)
class Picture:
    values: np.ndarray
    """(height, width, channels), as stored."""
    alpha: bool = False
    """Whether the last channel is said to be opacity."""
    orientation: int = 1
    """EXIF's code for how to turn it."""
    transfer: Transfer | None = None
    profile: bytes | None = None
    """An ICC profile."""

    def upright(self) -> "Picture":
        turn = self.orientation if self.orientation in range(1, 9) else 1
        values = self.values.swapaxes(0, 1) if turn > 4 else self.values
        down, across = (-1 if turn in turns else 1 for turns in ((3, 4, 7, 8), (2, 3, 6, 7)))
        return dataclasses.replace(self, values=values[::down, ::across], orientation=1)


def decode(content: bytes) -> Picture:
    """By the content, as files are often misnamed."""
    if imagecodecs.png_check(content):
        return _png(content)
    if content.startswith(b"\xff\xd8"):
        return _jpeg(content)
    if content.startswith((b"II", b"MM")):
        return _tiff(content)
    raise InputError("not a PNG, JPEG or TIFF file; export it as one of those")


def _check_size(height: int, width: int, held: int) -> None:
    require(
        height * width <= MAX_PIXELS,
        f"its header claims {height} x {width} pixels, and the limit is {MAX_PIXELS:,}; crop it",
    )
    check_claim((height, width), 1, held, compressed=True)


def _png(content: bytes) -> Picture:
    width, height = struct.unpack(">II", content[16:24])
    _check_size(height, width, len(content))
    # Pillow reads the chunks, but not the pixels: it would drop 16-bit colour to 8 bits.
    file = PngImagePlugin.PngImageFile(io.BytesIO(content))
    info = file.info
    file.verify()
    values = np.atleast_3d(imagecodecs.png_decode(content))
    gamma = 1 / 2.2 if "srgb" in info else info.get("gamma")
    transfer: Transfer | None = None if gamma is None else "linear" if gamma > 0.95 else "srgb"
    exif = Image.Exif()
    exif.load(info.get("exif", b""))
    orientation = exif.get(ExifTags.Base.Orientation, 1)
    return Picture(
        values, values.shape[2] in (2, 4), orientation, transfer, info.get("icc_profile")
    )


def _jpeg(content: bytes) -> Picture:
    file = JpegImagePlugin.JpegImageFile(io.BytesIO(content))
    _check_size(file.height, file.width, len(content))
    require(file.mode != "CMYK", "is a CMYK JPEG; export it as RGB")
    exif = file.getexif()
    space = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.ColorSpace)
    return Picture(
        np.atleast_3d(np.asarray(file)),
        orientation=exif.get(ExifTags.Base.Orientation, 1),
        transfer="srgb" if space == _EXIF_SRGB else None,
        profile=file.info.get("icc_profile"),
    )


@contextlib.contextmanager
def open_tiff(source: Path | io.BytesIO) -> Iterator[tifffile.TiffFile]:
    """tifffile only logs the pages that it cannot find, and would return the rest as the whole."""

    def refuse(record: logging.LogRecord) -> bool:
        faults.extend([record] * (record.levelno >= logging.ERROR))
        return False

    faults: list[logging.LogRecord] = []
    tifffile.logger().addFilter(refuse)
    try:
        with tifffile.TiffFile(source) as file:
            require(len(file.pages) and not faults, "is cut short or damaged; copy it again")
            yield file
    finally:
        tifffile.logger().removeFilter(refuse)


def _tiff(content: bytes) -> Picture:
    with open_tiff(io.BytesIO(content)) as file:
        page, (values, planes_first) = file.pages.first, tiff_array(file)
        if page.extrasamples == (tifffile.EXTRASAMPLE.ASSOCALPHA,) and not planes_first:
            opacity = values[..., -1:] / (
                np.iinfo(values.dtype).max if values.dtype.kind == "u" else 1
            )
            require(np.isin(opacity, (0, 1)).all(), "has premultiplied alpha; flatten it first")
        return Picture(
            np.moveaxis(values, 0, -1) if planes_first else np.atleast_3d(values),
            alpha=any(page.extrasamples),
            orientation=int(page.tags.valueof("Orientation", 1)),
            profile=page.iccprofile,
        )


def tiff_array(file: tifffile.TiffFile) -> tuple[np.ndarray, bool]:
    """The main image or stack, and whether its first axis counts pages or planes."""
    series, size = file.series[0], file.filehandle.size
    alike = [each for each in file.series if each.shape == series.shape]
    pages = [page for each in alike for page in each.pages]
    for page in pages:
        ends = (
            map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
            if page
            else [size + 1]
        )
        require(max(ends, default=0) <= size, "is cut short; copy it again")
    packed = series.keyframe.compression != 1 or series.keyframe.bitspersample % 8 != 0
    check_claim((len(alike), *series.shape), series.dtype.itemsize, size, packed)
    # Pages that were written one by one each count as a series.
    values = np.stack([each.asarray() for each in alike]) if alike[1:] else series.asarray()
    require(
        values.ndim in (2, 3) and values.dtype.kind in "iuf",
        f"holds {values.dtype} values of shape {values.shape}, not an image or a stack of bands",
    )
    page, kinds = series.keyframe, tifffile.PHOTOMETRIC
    as_rgb = page.photometric == kinds.YCBCR and page.compression in (6, 7)  # JPEG converts it.
    plain = kinds.MINISBLACK, kinds.MINISWHITE, kinds.RGB, kinds.CFA, kinds.LINEAR_RAW
    require(
        page.photometric in plain or as_rgb, "is a TIFF of neither RGB nor grey; export it as one"
    )
    if page.photometric == kinds.MINISWHITE and values.dtype.kind == "u":
        values = (2**page.bitspersample - 1) - values
    return values, values.ndim == 3 and (bool(alike[1:]) or not series.axes.startswith("Y"))
