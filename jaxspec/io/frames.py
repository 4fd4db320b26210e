"""A camera's files, read as what a model's camera would have stored."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxspec.console import say
from jaxspec.errors import require
from jaxspec.imaging import Camera, Encoding
from jaxspec.imaging.camera import check_shape
from jaxspec.imaging.encoding import SATURATED
from jaxspec.imaging.frame import Frame, check_phase, check_range, frame_of, full_scale, with_levels
from jaxspec.io import gdal, npy, pictures, profiles, raw
from jaxspec.io.cubes.masks import MASK_SUFFIX
from jaxspec.io.files import reading
from jaxspec.io.pictures import Picture
from jaxspec.levels import FrameSettings

SUFFIXES = (".npy", *pictures.SUFFIXES, *raw.SUFFIXES)
_UNREAD = (".bmp", ".gif", ".heic", ".heif", ".webp", ".avif", ".exr", ".pgm", ".ppm")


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


def sort_frames(
    scenes: Sequence[Path], white: Sequence[Path], dark: Sequence[Path]
) -> tuple[list[Path], list[Path], list[Path]]:
    """List the frames of the scenes, the white and the dark, which may share files and folders.

    A file that is named counts before one that is only in a folder; and then the dark before the
    white, and the white before the scenes. A scene that is named gets its cube in any case.
    """
    claims = [
        (file.resolve(), (file == path, role), file)
        for role, paths in enumerate((scenes, white, dark))
        for path in paths
        for file in sorted(frame_files(path), key=by_number)
    ]
    strongest = {place: claim for place, claim, _ in sorted(claims)}
    frames: tuple[list[Path], list[Path], list[Path]] = [], [], []
    for place, (named, role), file in claims:
        if strongest[place] == (named, role) or (named and not role):
            frames[role].append(file)
    return frames


def by_number(file: Path) -> list[str]:
    """Give a key that sorts shot 2 before shot 10."""
    return [part.zfill(20) for part in re.split(r"(\d+)", file.name.lower())]


def read_frame(path: Path, camera: Camera, settings: FrameSettings) -> Frame:
    """Read an image, a mosaic frame or a RAW file for this camera."""
    check_phase(camera, settings)
    with reading(path):
        if path.suffix.lower() in raw.SUFFIXES:
            found = raw.read(path, camera, settings)
            check_shape(camera, found.values.shape)
            encoding = Encoding(black=found.black, white=found.white)
            check_range(found.values, encoding)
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


def from_picture(picture: Picture, name: str, camera: Camera, settings: FrameSettings) -> Frame:
    """Take a decoded image, from a file of this name, as a camera's frame."""
    check_phase(camera, settings)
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
    top = picture.largest_code or full_scale(values, camera, settings)
    frame = dataclasses.replace(with_levels(values, transfer, top, camera, settings), mask=mask)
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
