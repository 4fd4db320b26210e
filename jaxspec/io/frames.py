"""A camera's files, read as what a model's camera would have stored."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.console import say
from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera, Encoding
from jaxspec.imaging.camera import check_shape
from jaxspec.imaging.encoding import SATURATED
from jaxspec.io import gdal, npy, pictures, profiles, raw
from jaxspec.io.cubes.contents import largest_code
from jaxspec.io.cubes.masks import MASK_SUFFIX
from jaxspec.io.files import reading
from jaxspec.io.limits import OUTLIER
from jaxspec.io.options import FrameSettings
from jaxspec.io.pictures import Picture
from jaxspec.spectra import Georeference

SUFFIXES = (".npy", *pictures.SUFFIXES, *raw.SUFFIXES)
_UNREAD = (".bmp", ".gif", ".heic", ".heif", ".webp", ".avif", ".exr", ".pgm", ".ppm")


@dataclasses.dataclass(frozen=True)
class Frame:
    """What a camera stored, with how to decode it."""

    values: np.ndarray
    """As stored: (height, width) for a mosaic, else (height, width, channels)."""
    encoding: Encoding
    """With its levels in the unit of those values."""
    clipped: np.ndarray
    """True at each of those values that may have been more than the camera could store."""
    phase: tuple[int, int] | None = None
    """If the file or the user states it."""
    mask: np.ndarray | None = None
    """False where it is transparent, or holds its file's no-data value."""
    georeference: Georeference | None = None


def frame_files(path: Path) -> list[Path]:
    """List the file itself, or those in the folder that are named as frames are."""
    if not path.is_dir():
        return [path]
    found = [file for file in sorted(path.glob("[!.]*")) if not file.name.endswith(MASK_SUFFIX)]
    files = [file for file in found if file.suffix.lower() in SUFFIXES]
    require(files, f"{path}: holds no PNG, JPEG, TIFF, RAW or .npy files")
    if others := [file.name for file in found if file.suffix.lower() in _UNREAD]:
        say(f"Left out, as their format is not read: {', '.join(others)}")
    return files


def sort_frames(*roles: Sequence[Path]) -> list[list[Path]]:
    """List the frames of each role, such as scene, white and dark, which may share a folder.

    A file that is named for a role has that role alone. One that is only in a folder has the last
    role which names that folder.
    """
    named = {path.resolve() for paths in roles for path in paths}
    listed = [{path: sorted(frame_files(path), key=by_number) for path in paths} for paths in roles]
    last = {
        f.resolve(): n for n, role in enumerate(listed) for files in role.values() for f in files
    }
    return [
        [
            file
            for path in paths
            for file in listed[n][path]
            if file == path or (file.resolve() not in named and last[file.resolve()] == n)
        ]
        for n, paths in enumerate(roles)
    ]


def by_number(file: Path) -> list[str]:
    """Give a key that sorts shot 2 before shot 10."""
    return [part.zfill(20) for part in re.split(r"(\d+)", file.name.lower())]


def read_frame(path: Path, camera: Camera, settings: FrameSettings) -> Frame:
    """Read an image, a mosaic frame or a RAW file for this camera."""
    _check_phase(camera, settings)
    with reading(path):
        if path.suffix.lower() in raw.SUFFIXES:
            found = raw.read(path, camera, settings)
            check_shape(camera, found.values.shape)
            encoding = Encoding(black=found.black, white=found.white)
            _check_range(found.values, encoding)
            clipped = found.values >= found.black + SATURATED * (found.clip - found.black)
            return Frame(found.values, encoding, clipped, found.phase)
        if path.suffix.lower() == ".npy":
            return frame_of(npy.read_array(path), camera, settings)
        picture = pictures.decode(path.read_bytes())
        frame = from_picture(picture, path.name, camera, settings)
        if not (picture.is_geotiff and (place := gdal.tiff_georeference(path))):
            return frame
        (height, width, _), (rows, cols) = picture.values.shape, camera.active(picture.values.shape)
        return dataclasses.replace(
            frame, georeference=place.crop(range(height)[rows], range(width)[cols])
        )


def _check_phase(camera: Camera, settings: FrameSettings) -> None:
    rows, cols = camera.tile_shape
    if phase := settings.phase:
        require(
            rows * cols > 1 or not any(phase), "`phase` does not apply: this model has no mosaic"
        )
        require(
            0 <= phase[0] < rows and 0 <= phase[1] < cols,
            f"`phase` {phase[0]} {phase[1]}: the model's tile has {rows} rows and {cols} columns, "
            "counted from 0",
        )


def frame_of(array: Any, camera: Camera, settings: FrameSettings) -> Frame:
    """Take an array as a camera's frame: in its codes, or as floats with 1.0 as the largest."""
    _check_phase(camera, settings)
    check_shape(camera, (values := np.asarray(array)).shape)
    values = values[camera.active(values.shape)]
    require(
        values.dtype.kind == "f" or settings.white_level or (camera.encoding.bits or 0) > 8,
        f"holds {values.dtype}, whose full scale is unknown; give `white_level`, or save floats "
        "from 0 to 1",
    )
    counts = values.dtype.kind != "f" or (settings.white_level or 1) > OUTLIER
    top = _largest_code(values, camera, settings) if counts else 1.0
    return _frame(values, camera.encoding.transfer, top, camera, settings)


def from_picture(picture: Picture, name: str, camera: Camera, settings: FrameSettings) -> Frame:
    """Take a decoded image, from a file of this name, as a camera's frame."""
    _check_phase(camera, settings)
    mosaic, mask = camera.tile is not None, None
    # Turning a mosaic would move its filters.
    values = (picture if mosaic else picture.upright()).values
    values = values[camera.active(values.shape)]
    if picture.alpha and values.shape[2] != (1 if mosaic else len(camera.responses)):
        values, opaque = values[..., :-1], values[..., -1] > 0
        mask = None if opaque.all() else opaque
    if picture.no_data is not None:
        gaps = np.isclose(values, picture.no_data, 0, 0, equal_nan=True).all(axis=2)
        values, mask = np.where(gaps[..., None], 0, values), ~gaps if mask is None else mask & ~gaps
    if mosaic and np.all(values[..., 1:] == values[..., :1]):
        values = values[..., 0]
    check_shape(camera, values.shape)

    transfer = settings.encoding or _transfer(picture, name, camera)
    top = picture.largest_code or _largest_code(values, camera, settings)
    frame = dataclasses.replace(_frame(values, transfer, top, camera, settings), mask=mask)
    if settings.encoding or camera.encoding.transfer != "srgb" or not picture.profile:
        return frame
    converted = profiles.to_srgb(values, frame.encoding, picture.profile)
    encoding = Encoding("srgb", white=float(np.iinfo(converted.dtype).max))
    return dataclasses.replace(frame, values=converted, encoding=encoding)


def _transfer(picture: Picture, name: str, camera: Camera) -> pictures.Transfer:
    """Choose the transfer function that the file declares, or else the model's own.

    A file that may well be an ordinary photo is refused.
    """
    own = camera.encoding.transfer
    if own == "srgb":
        require(
            not picture.unread_space,
            f"its {picture.unread_space} names a colour space that is not read; export it as sRGB "
            "or with an ICC profile, or give `encoding` srgb if it is that",
        )
        floats = picture.values.dtype.kind == "f" and not picture.profile
        require(not floats, "holds floats; give `encoding` linear or srgb")
        return picture.transfer or own
    ways = (
        "but this model takes its own camera's linear readings. For an ordinary photo use `model` "
        "srgb; for that camera's file, give `encoding` linear or `encoding` srgb"
    )
    if picture.transfer != "linear" and camera.tile is None:
        require(not (picture.transfer or picture.profile), f"is a colour-managed photo, {ways}")
        official = camera.name.startswith("ntire") and name.upper().startswith("ARAD_")
        require(
            picture.values.dtype != np.uint8 or official, f"has 8 bits, as sRGB photos do, {ways}"
        )
    return own


def _largest_code(values: np.ndarray, camera: Camera, settings: FrameSettings) -> float:
    bits = camera.encoding.bits or 0
    if values.dtype.kind in "iu" and values.itemsize > 1 and 8 < bits <= 16:
        # Some cameras fill a 16-bit word from its top, which leaves the low bits empty.
        spare = 2 ** (16 - bits) if values.dtype == np.uint16 else 1
        shifted = np.ptp(values[::7]) > 0 and not np.any(values & (spare - 1))
        return (2.0**bits - 1) * (spare if shifted else 1)
    if settings.white_level or values.dtype.kind == "f":
        return settings.white_level or 1.0
    if (top := largest_code(values)) is None:
        reached = values.max(where=values < 2**16 - 1, initial=0)
        raise InputError(
            f"its {values.dtype} values reach only {reached}, so their full scale is unclear; give "
            "`white_level`, such as 4095 for 12 bits or 65535 for 16"
        )
    return top


def _frame(
    values: np.ndarray,
    transfer: pictures.Transfer,
    top: float,
    camera: Camera,
    settings: FrameSettings,
) -> Frame:
    """Settle its levels: those in `settings`, or else the model's, for this largest code."""
    check_shape(camera, values.shape)
    black = top * camera.encoding.black if settings.black_level is None else settings.black_level
    white = settings.white_level or top * camera.encoding.white
    require(black < white, f"`black_level` {black:g} is not below the white level, {white:g}")
    encoding = Encoding(settings.encoding or transfer, black=black, white=white)
    _check_range(values, encoding)
    clipped = values >= black + SATURATED * (white - black)
    if (
        values.dtype.kind != "f"
        and values.itemsize > 1
        and encoding.transfer == "linear"
        and np.ptp(values)
    ):
        # A camera that subtracts its black level clips below the white level.
        clipped |= values >= raw.plateau(values, black, white)
    if values.dtype.kind == "f" and not camera.encoding.bits:
        # Floats may pass full scale unharmed. Clipped ones are told by being equal.
        plateaus = (clipped & (values == level) for level in (white, values.max()))
        clipped = np.any([each & (each.sum() > 1) for each in plateaus], axis=0)
    return Frame(values, encoding, clipped, settings.phase)


def _check_range(values: np.ndarray, levels: Encoding) -> None:
    low, high = float(values.min()), float(values.max())
    require(np.isfinite([low, high]).all(), "holds NaN or infinity; replace those values")
    allowed = (levels.white - levels.black) * (OUTLIER if values.dtype.kind == "f" else 1.5)
    require(
        -OUTLIER * levels.white <= low and high - levels.black <= allowed,
        f"values run from {low:g} to {high:g} but full scale is {levels.white:g}; give "
        "`white_level`, and replace any no-data values",
    )
