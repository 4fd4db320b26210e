"""A camera's files, read as what a model's camera would have stored."""

import dataclasses
from pathlib import Path

import imagecodecs
import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera, Encoding
from jaxspec.imaging.camera import check_shape
from jaxspec.io import npy, pictures, raw
from jaxspec.io.cubes.contents import full_scale
from jaxspec.io.files import reading
from jaxspec.io.limits import OUTLIER
from jaxspec.io.pictures import Picture
from jaxspec.reconstruct.windows import tile_shape
from jaxspec.settings import FrameSettings

SUFFIXES = (".npy", *pictures.SUFFIXES, *raw.SUFFIXES)


@dataclasses.dataclass(frozen=True)
class Frame:
    values: np.ndarray
    """As stored: (height, width) for a mosaic, else (height, width, channels)."""
    encoding: Encoding
    """With its levels in the unit of those values."""
    phase: tuple[int, int] = (0, 0)
    mask: np.ndarray | None = None
    """False where it is transparent."""


def read_frame(path: Path, camera: Camera, settings: FrameSettings) -> Frame:
    with reading(path):
        suffix = path.suffix.lower()
        if suffix in raw.SUFFIXES:
            values, black, white, phase = raw.read(path, camera, settings.phase)
            frame = Frame(values, Encoding(black=black, white=white), phase)
        elif suffix == ".npy":
            values = npy.map_array(path)
            require(
                values.dtype.kind == "f" or settings.white_level or (camera.encoding.bits or 0) > 8,
                f"holds {values.dtype}, whose full scale is unknown; give --white-level, or save "
                "floats from 0 to 1",
            )
            counts = values.dtype.kind != "f" or (settings.white_level or 1) > OUTLIER
            top = _largest_code(values, camera, settings) if counts else 1.0
            frame = Frame(values, _in_codes(camera.encoding, camera.encoding.transfer, top))
        else:
            frame = _from_picture(pictures.decode(path.read_bytes()), path.name, camera, settings)
        check_shape(camera, frame.values.shape)
        return _with_settings(frame, camera, settings)


def _from_picture(picture: Picture, name: str, camera: Camera, settings: FrameSettings) -> Frame:
    mosaic, mask = camera.tile is not None, None
    # Turning a mosaic would move its filters.
    values = (picture if mosaic else picture.upright()).values
    if picture.alpha and values.shape[2] != (1 if mosaic else len(camera.responses)):
        values, opaque = values[..., :-1], values[..., -1] > 0
        mask = None if opaque.all() else opaque
    if mosaic and np.all(values[..., 1:] == values[..., :1]):
        values = values[..., 0]
    check_shape(camera, values.shape)

    transfer: pictures.Transfer
    if picture.profile and camera.encoding.transfer == "srgb" and not settings.encoding:
        values, transfer = _to_srgb(values, picture.profile), "srgb"
    else:
        transfer = settings.encoding or _transfer(picture, name, camera)
    top = _largest_code(values, camera, settings)
    return Frame(values, _in_codes(camera.encoding, transfer, top), mask=mask)


def _in_codes(model: Encoding, transfer: pictures.Transfer, top: float) -> Encoding:
    return Encoding(transfer, black=top * model.black, white=top * model.white)


def _transfer(picture: Picture, name: str, camera: Camera) -> pictures.Transfer:
    """What the file declares; or else the model's own, unless the file may well be a photo."""
    own = camera.encoding.transfer
    if own == "srgb":
        require(picture.values.dtype.kind != "f", "holds floats; give --encoding linear or srgb")
        return picture.transfer or own
    ways = (
        "but this model takes its own camera's linear readings. For an ordinary photo use --model "
        "srgb; for that camera's file, give --encoding linear or --encoding srgb"
    )
    if picture.transfer != "linear" and camera.tile is None:
        require(not (picture.transfer or picture.profile), f"is a colour-managed photo, {ways}")
        official = camera.name.startswith("ntire") and name.upper().startswith("ARAD_")
        require(
            picture.values.dtype != np.uint8 or official, f"has 8 bits, as sRGB photos do, {ways}"
        )
    return own


def _to_srgb(values: np.ndarray, profile: bytes) -> np.ndarray:
    """Phones save Display P3, and many cameras Adobe RGB."""
    srgb = imagecodecs.cms_profile("srgb")
    try:
        return imagecodecs.cms_transform(
            np.ascontiguousarray(values),
            profile,
            srgb,
            colorspace="rgb",
            outcolorspace="rgb",
            intent=1,
        )
    except (imagecodecs.CmsError, ValueError) as error:
        raise InputError("its colour profile cannot be used; give --encoding srgb") from error


def _largest_code(values: np.ndarray, camera: Camera, settings: FrameSettings) -> float:
    bits = camera.encoding.bits or 0
    if values.dtype.kind in "iu" and values.itemsize > 1 and 8 < bits <= 16:
        # Some cameras fill a 16-bit word from its top, which leaves the low bits empty.
        spare = 2 ** (16 - bits) if values.dtype == np.uint16 else 1
        shifted = np.ptp(values[::7]) > 0 and not np.any(values & (spare - 1))
        return (2.0**bits - 1) * (spare if shifted else 1)
    if settings.white_level or values.dtype.kind == "f":
        return settings.white_level or 1.0
    # A colour image uses its type's range, unless it looks like well exposed 12 bits.
    dim_colour = (
        values.dtype == np.uint16 and values.ndim == 3 and not 2**10 <= values.max() < 2**12
    )
    top = 65535.0 if dim_colour else full_scale(values)
    if top is None:
        raise InputError(
            f"its {values.dtype} values reach only {values.max()}, so their full scale is unclear; "
            "give --white-level, such as 4095 for 12 bits or 65535 for 16"
        )
    return top


def _with_settings(frame: Frame, camera: Camera, settings: FrameSettings) -> Frame:
    own = frame.encoding
    black = own.black if settings.black_level is None else settings.black_level
    white = settings.white_level or own.white
    require(black < white, f"--black-level {black:g} is not below the white level, {white:g}")
    low, high = float(frame.values.min()), float(frame.values.max())
    require(np.isfinite([low, high]).all(), "holds NaN or infinity; replace those values")
    allowed = (white - black) * (OUTLIER if frame.values.dtype.kind == "f" else 1.5)
    require(
        -OUTLIER * white <= low and high - black <= allowed,
        f"values run from {low:g} to {high:g} but full scale is {white:g}; give --white-level, and "
        "replace any no-data values",
    )
    phase, (rows, cols) = settings.phase or frame.phase, tile_shape(camera)
    require(
        0 <= phase[0] < rows and 0 <= phase[1] < cols,
        f"--phase {phase[0]} {phase[1]}: the model's tile has {rows} rows and {cols} columns, "
        "counted from 0",
    )
    encoding = Encoding(settings.encoding or own.transfer, black=black, white=white)
    return dataclasses.replace(frame, encoding=encoding, phase=phase)
