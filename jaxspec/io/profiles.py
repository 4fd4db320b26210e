"""Colour spaces as ICC profiles: those that EXIF and PNG name without one, and their conversion."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from jaxspec.errors import InputError
from jaxspec.imaging import Encoding

type Transfer = Literal["linear", "srgb"]

_EXIF_SRGB, _EXIF_ADOBE, _EXIF_UNCALIBRATED = 1, 2, 0xFFFF
_SRGB_CHROMATICITIES = 0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06  # White, red, green, blue.
_SRGB_GAMMA = 1 / 2.2
_CICP_SRGB = b"\x01\x0d"


class ColourSpace(NamedTuple):
    """What a file declares of its colours.

    Attributes:
        transfer: The transfer function, if it names one.
        profile: An ICC profile, embedded or implied.
        unread: The field that names some other colour space, if there is one.
    """

    transfer: Transfer | None = None
    profile: bytes | None = None
    unread: str = ""


def from_exif(exif: Image.Exif) -> ColourSpace:
    """Read the colour space that EXIF names. Cameras mark Adobe RGB by the index R03."""
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    space = tags.get(ExifTags.Base.ColorSpace)
    index = ExifTags.IFD.Interop in tags and exif.get_ifd(ExifTags.IFD.Interop).get(1)
    if space == _EXIF_ADOBE or index == "R03":
        return ColourSpace(profile=imagecodecs.cms_profile("adobergb"))
    if space == _EXIF_UNCALIBRATED:
        return ColourSpace(unread="EXIF ColorSpace")
    return ColourSpace("srgb" if space == _EXIF_SRGB else None)


def from_png(chunks: Mapping[Any, Any], cicp: bytes) -> ColourSpace:
    """Read the colour space that a PNG's chunks name, in their order of precedence."""
    if cicp and cicp != _CICP_SRGB:
        return ColourSpace(unread="cICP chunk")
    if cicp or "srgb" in chunks:
        return ColourSpace("srgb")
    gamma = chunks.get("gamma") or _SRGB_GAMMA
    points = chunks.get("chromaticity", _SRGB_CHROMATICITIES)
    transfer: Transfer | None = None
    if chunks.get("gamma"):
        transfer = "linear" if gamma > 0.95 else "srgb"
    usual_gamma = np.isclose(gamma, (_SRGB_GAMMA, 1), atol=0.01).any()
    if usual_gamma and np.allclose(points, _SRGB_CHROMATICITIES, atol=0.005):
        return ColourSpace(transfer)
    profile = imagecodecs.cms_profile(
        "rgb", whitepoint=points[:2], primaries=points[2:], gamma=1 / gamma
    )
    return ColourSpace(transfer, profile)


def to_srgb(values: np.ndarray, levels: Encoding, profile: bytes) -> np.ndarray:
    """Convert an image with these black and white levels to sRGB codes of 8 or 16 bits."""
    if values.dtype.kind != "u" or (levels.black, levels.white) != (0, np.iinfo(values.dtype).max):
        fractions = (values.astype(np.float32) - levels.black) / (levels.white - levels.black)
        values = np.rint(65535 * fractions.clip(0, 1)).astype(np.uint16)
    srgb, values = imagecodecs.cms_profile("srgb"), np.ascontiguousarray(values)
    try:
        return imagecodecs.cms_transform(
            values, profile, srgb, intent=1, colorspace="rgb", outcolorspace="rgb"
        )
    except (imagecodecs.CmsError, ValueError) as error:
        raise InputError("its colour profile cannot be used; give `encoding` srgb") from error
