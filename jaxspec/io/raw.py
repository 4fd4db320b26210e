"""Camera RAW files, through LibRaw."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera
from jaxspec.imaging.mosaic import channel_map
from jaxspec.levels import FrameSettings, plateau

SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw")

_DEVELOPED = 65535.0


class Raw(NamedTuple):
    """Linear values, with their levels in the same unit."""

    values: np.ndarray
    black: float
    white: float
    clip: float
    """Where the sensor stops responding."""
    phase: tuple[int, int] | None = None


def _rawpy() -> Any:
    try:
        import rawpy
    except ImportError:
        raise InputError('camera RAW needs an extra: in a clone, pip install ".[raw]"') from None
    return rawpy


def describe(path: Path) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the sensor's frame, and what the file states of it."""
    with path.open("rb") as file, _rawpy().imread(file) as raw:
        rows = _colours(raw, len(raw.raw_pattern)) if _has_pattern(raw) else ["none"]
        values, (black, white, clip) = _levelled(raw, FrameSettings())
        stated = {"encoding": "linear", "pattern": "/".join(map("".join, rows))}
        levels = {"black": black, "white": white, "saturated": int(np.sum(values >= clip))}
        return raw.raw_image_visible.copy(), stated | levels


def read(path: Path, camera: Camera, settings: FrameSettings) -> Raw:
    """Read it for this camera. The levels in `settings` replace the file's own.

    A mosaic camera gets the sensor's frame, `srgb` a white-balanced picture in its primaries, and
    any other the sensor's own three channels.
    """
    require(settings.encoding != "srgb", "is a RAW file, which is linear; leave out `encoding`")
    rawpy = _rawpy()
    with path.open("rb") as file, rawpy.imread(file) as raw:
        values, (black, white, clip) = _levelled(raw, settings)
        if camera.tile is not None:
            require(values.ndim == 2, "is demosaiced already, and this model takes a mosaic")
            return Raw(values, black, white, clip, settings.phase or _phase(raw, camera))
        require(
            raw.num_colors > 1, "is from a monochrome sensor, and this model takes colour images"
        )
        # LibRaw scales by the file's own levels, so the black and the clip are moved onto those.
        if (black, clip) != (own := (max(raw.black_level_per_channel), raw.white_level)):
            moved = np.interp(values, (black, clip), own) - _shortfalls(raw)
            raw.raw_image_visible[:] = np.rint(moved).clip(0)
        colour: dict[str, Any] = (
            {"use_camera_wb": True, "output_color": rawpy.ColorSpace.sRGB}
            if camera.encoding.transfer == "srgb"
            else {"user_wb": [1, 1, 1, 1], "output_color": rawpy.ColorSpace.raw}
        )
        linear = {"gamma": (1, 1), "no_auto_bright": True, "adjust_maximum_thr": 0}
        image = raw.postprocess(output_bps=16, **linear, **colour)
    return Raw(image, 0.0, _DEVELOPED * (white - black) / (clip - black), _DEVELOPED)


def _has_pattern(raw: Any) -> bool:
    return raw.num_colors > 1 and raw.raw_pattern is not None


def _shortfalls(raw: Any) -> np.ndarray:
    """Give what to add to each colour, so that the largest of their black levels serves all."""
    blacks = np.array(raw.black_level_per_channel, np.int32)
    return (blacks.max() - blacks)[raw.raw_colors_visible if _has_pattern(raw) else [0]]


def _levelled(raw: Any, settings: FrameSettings) -> tuple[np.ndarray, tuple[float, float, float]]:
    """Return the values with one black level; and that, the white level and the clip."""
    values, stated = raw.raw_image_visible + _shortfalls(raw), max(raw.black_level_per_channel)
    black = float(stated if settings.black_level is None else settings.black_level)
    white = float(settings.white_level or raw.white_level)
    require(black < white, f"`black_level` {black:g} is not below the white level, {white:g}")
    side = len(raw.raw_pattern) if _has_pattern(raw) else 1
    cells = (values[row::side, col::side] for row, col in np.ndindex(side, side))
    return values, (black, white, min(plateau(cell, black, white) for cell in cells))


def _colours(raw: Any, side: int) -> np.ndarray:
    return np.array(list(raw.color_desc.decode()))[raw.raw_colors_visible[:side, :side]]


def _phase(raw: Any, camera: Camera) -> tuple[int, int] | None:
    """Find where the file's colour pattern fits the model's tile, if both are of R, G and B."""
    tile = np.asarray(camera.tile)
    letters = np.array([name.strip()[:1].upper() for name in camera.names])
    if set(letters) != set("RGB") or not _has_pattern(raw):
        return None
    seen = _colours(raw, 24)
    for row, col in np.ndindex(tile.shape):
        if np.all(letters[channel_map(np.roll(tile, (-row, -col), (0, 1)), *seen.shape)] == seen):
            return row, col
    raise InputError("its colour pattern is not the model's tile at any phase; check the model")
