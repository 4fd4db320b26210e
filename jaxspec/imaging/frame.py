"""What a real camera stored: its codes, their levels, and which of them were clipped."""

import dataclasses
import math
from typing import Any, Literal

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.imaging.camera import Camera, check_shape, linearise
from jaxspec.imaging.encoding import SATURATED, Encoding
from jaxspec.levels import OUTLIER, FrameSettings, largest_code, plateau
from jaxspec.spectra import Georeference


@dataclasses.dataclass(frozen=True)
class Frame:
    """What a camera stored, with how to decode it.

    Attributes:
        values: As stored: (height, width) for a mosaic, else (height, width, channels).
        encoding: How to decode them, with its levels in the unit of those values.
        clipped: True at each value that may have been more than the camera could store.
        phase: The tile's cell at the top left pixel, if the file or the user states it.
        mask: False where it is transparent, or holds its file's no-data value.
        georeference: Its place on the earth, if it has one.
        corner: The row and column of its top left pixel in its file, which may hold more.
        exposure: Its time multiplied by its gain, for each shot, if its files state them.
    """

    values: np.ndarray
    encoding: Encoding
    clipped: np.ndarray
    phase: tuple[int, int] | None = None
    mask: np.ndarray | None = None
    georeference: Georeference | None = None
    corner: tuple[int, int] = (0, 0)
    exposure: np.ndarray | None = None

    def readings(self, camera: Camera) -> np.ndarray:
        """Decode it into linear readings (height, width, readings a pixel), as a copy."""
        stored, levels = self.values.astype(np.float32, order="C"), self.encoding
        if levels.transfer == "linear" and not camera.pipeline:  # In place, with no compiling.
            stored -= levels.black
            stored /= levels.white - levels.black
            return np.atleast_3d(stored)
        return np.array(linearise(dataclasses.replace(camera, encoding=levels, stray=None), stored))


def frame_of(array: Any, camera: Camera, settings: FrameSettings) -> Frame:
    """Take an array as a camera's frame: in its codes, or as floats with 1.0 as the largest."""
    check_phase(camera, settings)
    check_shape(camera, (values := np.asarray(array)).shape)
    rows, cols = camera.active(values.shape)
    values = values[rows, cols]
    # Bytes for a linear colour camera are more often an ordinary photo, which is sRGB.
    takes_bytes = camera.encoding.transfer == "srgb" or camera.tile is not None
    fewest_bits = 8 if takes_bytes and values.dtype == np.uint8 else 9
    require(values.dtype.kind in "iuf", f"holds {values.dtype}, not a camera's readings")
    require(
        values.dtype.kind == "f"
        or settings.white_level
        or (camera.encoding.bits or 0) >= fewest_bits,
        f"holds {values.dtype}, whose full scale is unknown; give `white_level`, or save floats "
        "from 0 to 1",
    )
    counts = values.dtype.kind != "f" or (settings.white_level or 1) > OUTLIER
    top = full_scale(values, camera, settings) if counts else 1.0
    frame = with_levels(values, camera.encoding.transfer, top, camera, settings)
    return dataclasses.replace(frame, corner=(rows.start or 0, cols.start or 0))


def check_phase(camera: Camera, settings: FrameSettings) -> None:
    """Refuse a stated phase that is no cell of the camera's tile."""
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


def full_scale(values: np.ndarray, camera: Camera, settings: FrameSettings) -> float:
    """Find the largest code that this camera could have stored in such values."""
    bits = camera.encoding.bits or 0
    if values.dtype.kind in "iu" and values.itemsize > 1 and 8 < bits <= 16:
        # Some cameras fill a 16-bit word from its top, which leaves the low bits empty.
        spare = 2 ** (16 - bits) if values.dtype == np.uint16 else 1
        shifted = np.ptp(values[::7]) > 0 and not np.any(values & (spare - 1))
        top = (2.0**bits - 1) * (spare if shifted else 1)
        require(
            settings.white_level or values.max() <= top,
            f"reaches {values.max()}, but full scale is {top:g} at this model's {bits} bits; "
            "give `white_level`, such as 4095 for 12 bits",
        )
        return max(top, settings.white_level or 0)
    if values.dtype == np.uint8 and values.ndim == 2 and values.shape[1] > 1 and 8 < bits < 16:
        high, low = sorted(values[:, start::2].max() for start in (0, 1))
        require(
            high >= 2 ** (bits - 8) or low < 4 * high,
            f"seems to hold the two bytes of each {bits}-bit code side by side; save it as uint16",
        )
    if settings.white_level or values.dtype.kind == "f":
        return settings.white_level or 1.0
    if (largest := largest_code(values)) is None:
        reached = values.max(where=values < 2**16 - 1, initial=0)
        raise InputError(
            f"its {values.dtype} values reach only {reached}, so their full scale is unclear; give "
            "`white_level`, such as 4095 for 12 bits or 65535 for 16"
        )
    return largest


def with_levels(
    values: np.ndarray,
    transfer: Literal["linear", "srgb"],
    top: float,
    camera: Camera,
    settings: FrameSettings,
) -> Frame:
    """Make a frame. Its levels are those in `settings`, or else the model's share of `top`."""
    check_shape(camera, values.shape)
    black = top * camera.encoding.black if settings.black_level is None else settings.black_level
    white = settings.white_level or top * camera.encoding.white
    require(black < white, f"`black_level` {black:g} is not below the white level, {white:g}")
    encoding = Encoding(settings.encoding or transfer, black=black, white=white)
    check_range(values, encoding)
    limit, is_float = black + SATURATED * (white - black), values.dtype.kind == "f"
    if not is_float and values.itemsize > 1 and encoding.transfer == "linear" and np.ptp(values):
        # A camera that subtracts its black level clips below the white level.
        limit = min(limit, plateau(values, black, white))
    clipped = values >= (limit if is_float else math.ceil(limit))
    if is_float and not camera.encoding.bits:
        # Floats may pass full scale unharmed. Clipped ones are told by being equal.
        plateaus = (clipped & (values == level) for level in (white, values.max()))
        clipped = np.any([equal & (equal.sum() > 1) for equal in plateaus], axis=0)
    return Frame(values, encoding, clipped, settings.phase)


def check_range(values: np.ndarray, levels: Encoding) -> None:
    """Refuse values that are not finite, or that lie far outside their levels."""
    low, high = float(values.min()), float(values.max())
    require(np.isfinite([low, high]).all(), "holds NaN or infinity; replace those values")
    allowed = (levels.white - levels.black) * (OUTLIER if values.dtype.kind == "f" else 1.5)
    require(
        -OUTLIER * levels.white <= low and high - levels.black <= allowed,
        f"values run from {low:g} to {high:g} but full scale is {levels.white:g}; give "
        "`white_level`, and replace any no-data values",
    )
