"""PNG, JPEG and TIFF files: their stored values, and what they declare about them."""

import io
import re
import struct
import zipfile
from collections.abc import Container
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin

from jaxspec.errors import require
from jaxspec.io import profiles, tiff
from jaxspec.io.limits import MAX_PIXELS, check_claim, check_fits
from jaxspec.io.profiles import ColourSpace

SUFFIXES = (".png", ".jpg", ".jpeg", *tiff.SUFFIXES)
MASK_SUFFIX = ".mask.png"
"""What a cube's name gains, for the picture of its mask."""

_CENTRAL_WAVELENGTH = re.compile(
    r"CentralWavelength(?:>|=\")(\d+\.?\d*)"
)  # In a drone camera's XMP.

type File = Path | zipfile.Path


class Picture(NamedTuple):
    """A decoded image, with what its file says of it.

    Attributes:
        values: (height, width, channels), as stored.
        alpha: Whether the last channel is said to be opacity.
        orientation: EXIF's code for how to turn it.
        space: What it declares of its colours.
        largest_code: The largest code, if the file states one that is not its type's.
        no_data: The value that marks a gap, if there is one.
        is_geotiff: Whether it states a place on the earth.
        exposure: Its time multiplied by its gain, if it states a time.
        black_level: The code for no light, if it states one.
        wavelength: The centre of its band in nm, if it states one.
    """

    values: np.ndarray
    alpha: bool = False
    orientation: int = 1
    space: ColourSpace = ColourSpace()
    largest_code: float | None = None
    no_data: tuple[float, ...] = ()
    is_geotiff: bool = False
    exposure: float | None = None
    black_level: float | None = None
    wavelength: float | None = None

    @property
    def colours(self) -> np.ndarray:
        """Its values without their opacity."""
        return self.values[..., :-1] if self.alpha else self.values

    @property
    def is_grey(self) -> bool:
        """Whether all its colours are equal at each pixel."""
        return bool(np.all(self.colours[..., 1:] == self.colours[..., :1]))

    def upright(self) -> np.ndarray:
        """Return its values, turned as EXIF states."""
        turn = self.orientation
        values = self.values.swapaxes(0, 1) if 5 <= turn <= 8 else self.values
        return values[:: -1 if turn in (3, 4, 7, 8) else 1, :: -1 if turn in (2, 3, 6, 7) else 1]


def files_in(folder: Path, suffixes: Container[str]) -> list[Path]:
    """List a folder's files that have one of these suffixes, less hidden ones and cubes' masks."""
    return [
        file
        for file in sorted(folder.glob("[!.]*"))
        if file.suffix.lower() in suffixes and not file.name.endswith(MASK_SUFFIX)
    ]


def read_picture(file: File) -> Picture:
    """Decode an image, whose format is told by its content, as files are often misnamed."""
    content = file.read_bytes()
    if imagecodecs.png_check(content):
        return _png(content)
    if content.startswith(b"\xff\xd8"):
        return _jpeg(content)
    require(
        content.startswith(tiff.SIGNATURES),
        "not a PNG, JPEG or TIFF file; export it as one of those",
    )
    return _tiff(content)


def _check_size(width: int, height: int, held: int) -> None:
    require(
        height * width <= MAX_PIXELS,
        f"its header claims {height} x {width} pixels, and the limit is {MAX_PIXELS:,}; crop it",
    )
    check_claim((height, width), 1, held, compressed=True)


def _png(content: bytes) -> Picture:
    width, height = struct.unpack(">II", content[16:24])
    _check_size(width, height, len(content))
    # Pillow reads the chunks, but not the pixels: it would drop 16-bit colour to 8 bits.
    file = PngImagePlugin.PngImageFile(io.BytesIO(content))
    file.verify()
    values = np.atleast_3d(imagecodecs.png_decode(content))
    exif = Image.Exif()
    exif.load(file.info.get("exif", b""))
    cicp = content.partition(b"IDAT")[0].partition(b"\0\0\0\4cICP")[2][:2]
    space = profiles.from_png(file.info, cicp)
    return _picture(values, values.shape[2] in (2, 4), exif, file.info.get("icc_profile"), space)


def _jpeg(content: bytes) -> Picture:
    file = JpegImagePlugin.JpegImageFile(io.BytesIO(content))
    _check_size(*file.size, len(content))
    require(file.mode != "CMYK", "is a CMYK JPEG; export it as RGB")
    return _picture(
        np.atleast_3d(np.asarray(file)), False, file.getexif(), file.info.get("icc_profile")
    )


def _tiff(content: bytes) -> Picture:
    with tiff.open_tiff(io.BytesIO(content)) as file:
        check_fits(file.series[0].shape)
        page = file.pages.first
        array, planes_first = tiff.tiff_array(file)
        values = np.moveaxis(array[()], 0, -1) if planes_first else np.atleast_3d(array[()])
        if page.extrasamples == (tifffile.EXTRASAMPLE.ASSOCALPHA,) and not planes_first:
            full = np.iinfo(values.dtype).max if values.dtype.kind == "u" else 1
            require(
                np.isin(values[..., -1], (0, full)).all(),
                "has premultiplied alpha; flatten it first",
            )
        exif = Image.Exif()
        if not file.is_bigtiff:  # Pillow reads the EXIF of a classic TIFF alone.
            exif.load_from_fp(io.BytesIO(content))
        no_data = page.tags.valueof("GDAL_NODATA")
        return _picture(values, any(page.extrasamples), exif, page.iccprofile)._replace(
            largest_code=tiff.packed_range(page),
            no_data=(float(no_data),) if no_data else (),
            is_geotiff=page.is_geotiff,
        )


def _picture(
    values: np.ndarray,
    alpha: bool,
    exif: Image.Exif,
    profile: bytes | None,
    space: ColourSpace = ColourSpace(),
) -> Picture:
    """Make a picture. Its colour space is its embedded `profile`, or else `space`, or EXIF's."""
    space = ColourSpace(profile=profile) if profile else space
    orientation = int(exif.get(ExifTags.Base.Orientation, 1))
    tags, names = dict(exif) | exif.get_ifd(ExifTags.IFD.Exif), ExifTags.Base
    speeds = tags.get(names.ISOSpeed) or tags.get(names.ISOSpeedRatings)
    black = tags.get(names.BlackLevel)
    band = _CENTRAL_WAVELENGTH.search(str(tags.get(names.XMLPacket, "")))
    return Picture(
        values,
        alpha,
        orientation,
        space if any(space) else profiles.from_exif(exif),
        exposure=exposure_of(tags.get(names.ExposureTime), speeds, tags.get(names.FNumber)),
        black_level=None if black is None else float(np.mean(black, dtype=float)),
        wavelength=float(band[1]) if band else None,
    )


def exposure_of(time: Any, speed: Any, f_number: Any) -> float | None:
    """Combine a time, an ISO speed and an aperture. The last two may be unknown, as 0 or None."""
    time, speed, f_number = (
        np.nan_to_num(float(np.ravel(x or 0)[0])) for x in (time, speed, f_number)
    )
    return float(time * (speed or 100) / 100 / (f_number or 1) ** 2) or None
