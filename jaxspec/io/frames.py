"""One of a camera's files, read as what a model's camera would have stored."""

import contextlib
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxspec.console import say_once
from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera, Encoding
from jaxspec.imaging.camera import check_shape
from jaxspec.imaging.frame import Frame, check_phase, frame_of, full_scale, with_levels
from jaxspec.io import dumps, gdal, npy, pictures, profiles, raw
from jaxspec.io.files import reading
from jaxspec.io.pictures import Picture
from jaxspec.levels import FrameSettings
from jaxspec.prose import listed

_SUFFIXES = (".npy", *pictures.SUFFIXES, *raw.SUFFIXES)
_UNREAD = (".bmp", ".gif", ".heic", ".heif", ".webp", ".avif", ".exr", ".pgm", ".ppm")


def frame_files(path: Path) -> list[Path]:
    """List the file itself, or those in the folder that are named as frames are."""
    if not path.is_dir():
        return [path]
    dumped = filter(dumps.is_frame, pictures.files_in(path, dumps.SUFFIXES))
    files = sorted([*pictures.files_in(path, _SUFFIXES), *dumped])
    if folders := [folder.name for folder in sorted(path.glob("[!.]*/"))]:
        say_once(f"Left out of {path}, as subfolders are not read: {listed(folders)}")
    require(files, f"{path}: holds no PNG, JPEG, TIFF, RAW, one-band ENVI or .npy files")
    if others := [file.name for file in pictures.files_in(path, _UNREAD)]:
        say_once(f"Left out, as their format is not read: {listed(others)}")
    return files


def numbered_files(path: Path) -> list[Path]:
    """List the `frame_files` with shot 2 before shot 10."""
    return sorted(
        frame_files(path),
        key=lambda file: [part.zfill(20) for part in re.split(r"(\d+)", file.name.lower())],
    )


def sort_frames(**roles: Sequence[Path]) -> dict[str, list[Path]]:
    """List the frames of each role, such as `inputs` or `white`. They may share files and folders.

    A file that is named counts before one that is only in a folder, and then for the last role. One
    that is named as an input or as a flat field is that in any case. A role that is given must be
    left with some frames.
    """
    claims = [
        (file == path, rank, role, file)
        for rank, (role, paths) in enumerate(roles.items())
        for path in paths
        for file in numbered_files(path)
    ]
    shared = "inputs", "flat"
    ranked = sorted(claims, key=lambda claim: (claim[0], claim[2] not in shared, claim[1]))
    strongest = {file.resolve(): (named, role) for named, _, role, file in ranked}
    frames: dict[str, list[Path]] = {role: [] for role in roles}
    for named, _, role, file in claims:
        if strongest[file.resolve()] == (named, role) or (named and role in shared):
            frames[role].append(file)
    for role, paths in roles.items():
        besides = " and ".join(f"`{other}`" for other in roles if other != role and roles[other])
        name = "there are no frames" if role == "inputs" else f"`{role}`: holds no frames"
        require(
            frames[role] or not paths, f"{name} besides {besides.replace('`inputs`', 'the scenes')}"
        )
    require(roles.get("inputs", True), "name at least one image, frame or folder, before any flag")
    return frames


def planes_in(path: Path) -> int | None:
    """Count the channels of one image. It is None for a RAW file, or one that cannot be read."""
    with contextlib.suppress(InputError), reading(path):
        if npy.is_named(path):
            return (*npy.open_array(path).shape, 1)[2]
        if not raw.is_named(path):
            return 1 if dumps.is_named(path) else pictures.read_picture(path).colours.shape[2]
    return None


def read_frame(path: Path, camera: Camera, settings: FrameSettings) -> Frame:
    """Read an image, a mosaic frame or a RAW file for this camera."""
    check_phase(camera, settings)
    with reading(path):
        if raw.is_named(path):
            return raw.read_frame(path, camera, settings)
        if npy.is_named(path):
            return frame_of(npy.read_array(path), camera, settings)
        picture = (
            dumps.read_dump(path, camera) if dumps.is_named(path) else pictures.read_picture(path)
        )
        return from_picture(picture, path, camera, settings)


def from_picture(picture: Picture, path: Path, camera: Camera, settings: FrameSettings) -> Frame:
    """Take an image that was decoded from this file as a camera's frame."""
    mosaic, mask = camera.tile is not None, None
    # Turning a mosaic would move its filters.
    whole = picture.values if mosaic else picture.upright()
    rows, cols = camera.active(whole.shape)
    values = whole[rows, cols]
    if picture.alpha and values.shape[2] != (1 if mosaic else len(camera.responses)):
        values, opaque = values[..., :-1], values[..., -1] > 0
        mask = None if opaque.all() else opaque
    for mark in picture.no_data:
        gaps = np.isclose(values, mark, 0, 0, equal_nan=True).all(axis=2)
        values = np.where(gaps[..., None], 0, values)
        mask = ~gaps if mask is None else mask & ~gaps
    if mosaic and Picture(values).is_grey:
        values = values[..., 0]
    check_shape(camera, values.shape)

    transfer = settings.encoding or _transfer(picture, path, camera)
    if settings.black_level is None:
        settings = dataclasses.replace(settings, black_level=picture.black_level)
    top = picture.largest_code or full_scale(values, camera, settings)
    frame = with_levels(values, transfer, top, camera, settings)
    if picture.space.profile and camera.encoding.transfer == "srgb" and not settings.encoding:
        values = profiles.to_srgb(values, frame.encoding, picture.space.profile)
        encoding = Encoding("srgb", white=float(np.iinfo(values.dtype).max))
        frame = dataclasses.replace(frame, values=values, encoding=encoding)
    place = gdal.tiff_georeference(path) if picture.is_geotiff else None
    place = place and place.crop(range(whole.shape[0])[rows], range(whole.shape[1])[cols])
    corner, exposure = (rows.start or 0, cols.start or 0), picture.exposure
    return dataclasses.replace(
        frame,
        mask=mask,
        georeference=place,
        corner=corner,
        exposure=np.array([exposure]) if exposure else None,
    )


def _transfer(picture: Picture, path: Path, camera: Camera) -> profiles.Transfer:
    """Choose the transfer function that the file declares, or else the model's.

    A file that may well be an ordinary photo is refused by a linear model.
    """
    (transfer, profile, unread), dtype = picture.space, picture.values.dtype
    if camera.encoding.transfer == "srgb":
        require(
            not unread,
            f"its {unread} names a colour space that is not read; export it as sRGB or with an "
            "ICC profile, or give `encoding` srgb if it is that",
        )
        require(dtype.kind != "f" or profile, "holds floats; give `encoding` linear or srgb")
        return transfer or "srgb"
    if transfer != "linear" and camera.tile is None:
        ways = (
            "but this model takes its own camera's linear readings. For an ordinary photo use "
            "`model` srgb; for that camera's file, give `encoding` linear or `encoding` srgb"
        )
        require(not (transfer or profile), f"is a colour-managed photo, {ways}")
        official = camera.name.startswith("ntire") and path.name.upper().startswith("ARAD_")
        require(dtype != np.uint8 or official, f"has 8 bits, as sRGB photos do, {ways}")
    return "linear"
