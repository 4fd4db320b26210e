"""PNG, JPEG and TIFF files: their stored values, and what they declare about them."""

import dataclasses
import io
import struct
from typing import Any, Literal

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin

from jaxspec.errors import InputError, require
from jaxspec.io import ondisk, profiles, tiff
from jaxspec.io.limits import MAX_PIXELS, check_claim, check_fits

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")

type Transfer = Literal["linear", "srgb"]


@dataclasses.dataclass(frozen=True)
class Picture:
    """A decoded image, with what its file says of it."""

    values: np.ndarray
    """(height, width, channels), as stored."""
    alpha: bool = False
    """Whether the last channel is said to be opacity."""
    orientation: int = 1
    """EXIF's code for how to turn it."""
    transfer: Transfer | None = None
    profile: bytes | None = None
    """An ICC profile, embedded or implied."""
    unread_space: str = ""
    """The field that names some other colour space, if there is one."""
    largest_code: float | None = None
    """If the file states one that is not its type's."""
    no_data: float | None = None
    is_geotiff: bool = False

    def upright(self) -> "Picture":
        """Apply the rotation that EXIF states."""
        turn = self.orientation if self.orientation in range(1, 9) else 1
        values = self.values.swapaxes(0, 1) if turn > 4 else self.values
        down, across = (-1 if turn in turns else 1 for turns in ((3, 4, 7, 8), (2, 3, 6, 7)))
        return dataclasses.replace(self, values=values[::down, ::across], orientation=1)


def decode(content: bytes) -> Picture:
    """Decode an image, whose format is told by its content, as files are often misnamed."""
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
    exif = Image.Exif()
    exif.load(info.get("exif", b""))
    _, marked, rest = content.partition(b"IDAT")[0].partition(b"\0\0\0\4cICP")
    space = profiles.from_png(info, rest[:4] if marked else None) or profiles.from_exif(exif)
    return _picture(values, values.shape[2] in (2, 4), exif, info.get("icc_profile"), space)


def _jpeg(content: bytes) -> Picture:
    file = JpegImagePlugin.JpegImageFile(io.BytesIO(content))
    _check_size(file.height, file.width, len(content))
    require(file.mode != "CMYK", "is a CMYK JPEG; export it as RGB")
    values, exif = np.atleast_3d(np.asarray(file)), file.getexif()
    return _picture(values, False, exif, file.info.get("icc_profile"), profiles.from_exif(exif))


def _tiff(content: bytes) -> Picture:
    with tiff.open_tiff(io.BytesIO(content)) as file:
        check_fits(file.series[0].shape)
        page, (array, planes_first) = file.pages.first, tiff.tiff_array(file)
        values = ondisk.load(array)
        if page.extrasamples == (tifffile.EXTRASAMPLE.ASSOCALPHA,) and not planes_first:
            opacity = values[..., -1:] / (
                np.iinfo(values.dtype).max if values.dtype.kind == "u" else 1
            )
            require(np.isin(opacity, (0, 1)).all(), "has premultiplied alpha; flatten it first")
        values = np.moveaxis(values, 0, -1) if planes_first else np.atleast_3d(values)
        exif = Image.Exif()
        if not file.is_bigtiff:  # Pillow reads the EXIF of a classic TIFF alone.
            exif.load_from_fp(io.BytesIO(content))
        picture = _picture(
            values, any(page.extrasamples), exif, page.iccprofile, profiles.from_exif(exif)
        )
        return dataclasses.replace(
            picture,
            largest_code=tiff.packed_range(page),
            no_data=tiff.no_data(page),
            is_geotiff=page.is_geotiff,
        )


def _picture(
    values: np.ndarray, alpha: bool, exif: Image.Exif, profile: bytes | None, space: dict[str, Any]
) -> Picture:
    """Make a picture. An embedded profile overrules whatever else names a colour space."""
    orientation = int(exif.get(ExifTags.Base.Orientation, 1))
    return Picture(values, alpha, orientation, **{"profile": profile} if profile else space)
