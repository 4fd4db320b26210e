"""Camera RAW files, through LibRaw."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera
from jaxspec.imaging.mosaic import channel_map

SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw")


def _rawpy() -> Any:
    try:
        import rawpy
    except ImportError:
        raise InputError('camera RAW needs an extra: in a clone, pip install ".[raw]"') from None
    return rawpy


def describe(path: Path) -> tuple[np.ndarray, dict[str, Any]]:
    """The sensor's frame, and what the file states of it."""
    with path.open("rb") as file, _rawpy().imread(file) as raw:
        pattern = (
            "none"
            if raw.raw_pattern is None
            else "/".join(map("".join, _colours(raw, len(raw.raw_pattern))))
        )
        levels = {"black": max(raw.black_level_per_channel), "white": raw.white_level}
        return raw.raw_image_visible.copy(), {"encoding": "linear", "pattern": pattern, **levels}


def _colours(raw: Any, side: int) -> np.ndarray:
    return np.array(list(raw.color_desc.decode()))[raw.raw_colors_visible[:side, :side]]


def read(
    path: Path, camera: Camera, phase: tuple[int, int] | None = None
) -> tuple[np.ndarray, float, float, tuple[int, int]]:
    """Linear values with their black level, white level and phase.

    A mosaic camera gets the sensor's frame, `srgb` a white-balanced picture in its primaries, and
    any other the sensor's own three channels.
    """
    rawpy = _rawpy()
    with path.open("rb") as file, rawpy.imread(file) as raw:
        if camera.tile is not None:
            require(raw.raw_image.ndim == 2, "is demosaiced already, and this model takes a mosaic")
            # Each colour may have its own black level; the largest is made to serve for all.
            blacks = np.array(raw.black_level_per_channel, np.int32)
            values = raw.raw_image_visible + (blacks.max() - blacks)[raw.raw_colors_visible]
            return values, float(blacks.max()), float(raw.white_level), phase or _phase(raw, camera)
        colour: dict[str, Any] = (
            {"use_camera_wb": True, "output_color": rawpy.ColorSpace.sRGB}
            if camera.encoding.transfer == "srgb"
            else {"user_wb": [1, 1, 1, 1], "output_color": rawpy.ColorSpace.raw}
        )
        linear = {"gamma": (1, 1), "no_auto_bright": True, "adjust_maximum_thr": 0}
        return raw.postprocess(output_bps=16, **linear, **colour), 0.0, 65535.0, (0, 0)


def _phase(raw: Any, camera: Camera) -> tuple[int, int]:
    """Where the file's colour pattern fits the model's tile, if its channels are R, G and B."""
    tile = np.asarray(camera.tile)
    letters = np.array([name.strip()[:1].upper() for name in camera.names])
    if set(letters) != set("RGB"):
        return 0, 0
    seen = _colours(raw, 24)
    for row, col in np.ndindex(tile.shape):
        if np.all(letters[channel_map(np.roll(tile, (-row, -col), (0, 1)), *seen.shape)] == seen):
            return row, col
    raise InputError("its colour pattern is not the model's tile at any phase; check the model")
