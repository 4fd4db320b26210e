"""Camera RAW files, through LibRaw."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera, Encoding
from jaxspec.imaging.camera import check_shape
from jaxspec.imaging.encoding import SATURATED
from jaxspec.imaging.frame import Frame, check_range
from jaxspec.imaging.mosaic import channel_map
from jaxspec.io import dng
from jaxspec.io.pictures import exposure_of
from jaxspec.levels import FrameSettings, plateau

SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw")

_DEVELOPED = 65535.0
_COMPARED = 24  # Pixels a side, which hold any colour pattern several times.


def is_named(path: Path) -> bool:
    """Check whether a file is named as a camera's RAW files are."""
    return path.suffix.lower() in SUFFIXES


def describe(path: Path) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the sensor's frame, and what the file states of it."""
    with _open(path) as raw:
        values, black, white, clip = _levelled(raw, FrameSettings())
        return raw.raw_image_visible.copy(), {
            "encoding": "linear",
            "pattern": "/".join(map("".join, _colours(raw, _period(raw))))
            if _period(raw)
            else "none",
            "black": black,
            "white": white,
            "saturated": int(np.sum(values >= clip)),
        }


def read_frame(path: Path, camera: Camera, settings: FrameSettings) -> Frame:
    """Read it for this camera. The levels in `settings` replace the file's own.

    A mosaic camera gets the sensor's frame, `srgb` a white-balanced picture in its primaries, and
    any other the sensor's own three channels.
    """
    require(settings.encoding != "srgb", "is a RAW file, which is linear; leave out `encoding`")
    with _open(path) as raw:
        values, black, white, clip = _levelled(raw, settings)
        clipped = values >= black + SATURATED * (clip - black)
        if (gains := dng.shading_gains(path, values.shape)) is not None:
            values = np.int32(np.rint(black + gains * (values - black)))
        other = raw.other
        exposure = exposure_of(other.shutter_speed, other.iso_speed, other.aperture)
        if camera.tile is None:
            values, phase = _developed(raw, values, (black, clip), camera), None
            black, white = 0.0, _DEVELOPED * (white - black) / (clip - black)
            clipped = values >= SATURATED * _DEVELOPED
        else:
            require(values.ndim == 2, "is demosaiced already, and this model takes a mosaic")
            phase = settings.phase or _phase(raw, camera)
    check_shape(camera, values.shape)
    encoding = Encoding(black=black, white=white)
    if gains is None:  # Gains take values far past the white level.
        check_range(values, encoding)
    times = None if exposure is None else np.array([exposure])
    return Frame(values, encoding, clipped, phase, exposure=times)


def _open(path: Path) -> Any:
    try:
        import rawpy
    except ImportError:
        raise InputError('camera RAW needs an extra: in a clone, pip install ".[raw]"') from None
    return rawpy.imread(io.BytesIO(path.read_bytes()))


def _developed(raw: Any, values: np.ndarray, levels: tuple[float, float], camera: Camera) -> Any:
    """Demosaic into linear codes of 16 bits, which span these `levels` of black and clipping."""
    from rawpy import ColorSpace

    require(raw.num_colors > 1, "is from a monochrome sensor, and this model takes colour images")
    # LibRaw scales by the levels that the file states, so the values are moved onto those.
    if levels != (stated := (max(raw.black_level_per_channel), raw.white_level)):
        values = np.rint(np.interp(values, levels, stated))
    raw.raw_image_visible[:] = (values - _shortfalls(raw)).clip(0, raw.white_level)
    colour: dict[str, Any] = (
        {"use_camera_wb": True, "output_color": ColorSpace.sRGB}
        if camera.encoding.transfer == "srgb"
        else {"user_wb": [1, 1, 1, 1], "output_color": ColorSpace.raw}
    )
    return raw.postprocess(
        output_bps=16, gamma=(1, 1), no_auto_bright=True, adjust_maximum_thr=0, **colour
    )


def _period(raw: Any) -> int:
    """Give the side of the sensor's colour pattern, or 0 if it has none."""
    return len(raw.raw_pattern) if raw.num_colors > 1 and raw.raw_pattern is not None else 0


def _shortfalls(raw: Any) -> np.ndarray:
    """Give what to add to each colour, so that the largest of their black levels serves all."""
    blacks = np.array(raw.black_level_per_channel, np.int32)
    return (blacks.max() - blacks)[raw.raw_colors_visible if _period(raw) else [0]]


def _levelled(raw: Any, settings: FrameSettings) -> tuple[np.ndarray, float, float, float]:
    """Return the values with one black level, that level, the white level, and where they clip."""
    values = raw.raw_image_visible + _shortfalls(raw)
    black = (
        max(raw.black_level_per_channel) if settings.black_level is None else settings.black_level
    )
    white = float(settings.white_level or raw.white_level)
    require(black < white, f"`black_level` {black:g} is not below the white level, {white:g}")
    side = _period(raw) or 1
    cells = (values[row::side, col::side] for row, col in np.ndindex(side, side))
    return values, float(black), white, min(plateau(cell, black, white) for cell in cells)


def _colours(raw: Any, side: int) -> np.ndarray:
    """Give the letter of each colour in the top left square of the sensor."""
    return np.array(list(raw.color_desc.decode()))[raw.raw_colors_visible[:side, :side]]


def _phase(raw: Any, camera: Camera) -> tuple[int, int] | None:
    """Find where the file's colour pattern fits the model's tile, if both are of R, G and B."""
    letters = np.array([name.strip()[:1].upper() for name in camera.names])
    if set(letters) != set("RGB") or not _period(raw):
        return None
    seen = _colours(raw, _COMPARED)
    for row, col in np.ndindex(camera.tile_shape):
        tile = np.roll(np.asarray(camera.tile), (-row, -col), (0, 1))
        if np.all(letters[channel_map(tile, *seen.shape)] == seen):
            return row, col
    raise InputError("its colour pattern is not the model's tile at any phase; check the model")
