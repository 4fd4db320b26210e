"""From a real camera's frame to the readings that its reconstructor was built for."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from jaxspec.calibration.references import check_dark_serves
from jaxspec.errors import require
from jaxspec.imaging import Camera, Encoding
from jaxspec.imaging.frame import Frame
from jaxspec.imaging.mosaic import tiled
from jaxspec.levels import FrameSettings
from jaxspec.spectra import Curves


class FlatField(NamedTuple):
    """Each reading's dark level and response. Arrays are (height, width, readings a pixel).

    Attributes:
        dark: What it reads with no light.
        defects: True where it is dead or hot.
        shading: What it reads of an even field, over its cell's mean; 0 where that is unlit.
        white: What each cell reads of white where that is 1: (rows, cols, readings a pixel).
        frames: How many frames the shading is the mean of.
        phase: The tile's cell at the top left pixel, if it is stated.
        codes: The levels of the frames, if they are 16-bit codes.
        exposure: That of the white frames, if their files state it.
        dark_exposure: That of the dark frames, likewise.
    """

    dark: np.ndarray
    defects: np.ndarray
    shading: np.ndarray | None = None
    white: np.ndarray | None = None
    frames: float = np.inf
    phase: tuple[int, int] | None = None
    codes: Encoding | None = None
    exposure: np.ndarray | None = None
    dark_exposure: np.ndarray | None = None

    def above_dark[A: (np.ndarray, jax.Array)](self, readings: A, frame: Frame) -> A:
        """Take the dark off a frame's readings, and bring them to the white's exposure."""
        dark, codes, own = self.dark, self.codes, frame.encoding
        require(
            readings.shape == dark.shape,
            "is {} x {}, but its reference frames are {} x {}".format(
                *readings.shape[:2], *dark.shape
            ),
        )
        if codes and frame.values.dtype == np.uint16 and codes.white != own.white:
            require(
                self.white is None and 2 * own.white > codes.white,
                f"seems to have a full scale of {own.white:g}, but its references one of "
                f"{codes.white:g}; give `white_level`, and check that `dark` shows no light",
            )
            dark = rescaled(dark, codes, own)  # It is too dim to show how 16 bits are filled.
        readings -= dark
        if self.exposure is not None and frame.exposure is not None:
            longer = frame.exposure / self.exposure
            if self.dark_exposure is not None and self.white is not None:
                share = frame.exposure / self.dark_exposure
                check_dark_serves(dark[::7, ::7], share, self.white * longer, "dark")
            readings /= np.float32(longer)
        return readings


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Correction:
    """What takes a real camera's readings to those of the camera that a system is built for.

    Attributes:
        sensor: The camera that stores the frames.
        whites: What each cell of the tile reads of the white target, once it is corrected.
        has_white: Whether the corrected readings are relative to a white target.
        gain: What each reading is multiplied by, once its dark level is taken off.
        misfit: The typical error of a cell's white, as a share, if it is clearly off.
        field: From the reference frames, if there are any.
    """

    sensor: Camera
    whites: np.ndarray
    has_white: bool
    gain: np.ndarray
    misfit: float
    field: FlatField | None

    @functools.cached_property
    def defects(self) -> np.ndarray | None:
        """True at dead and hot pixels, if there are any."""
        return self.field.defects if self.field and self.field.defects.any() else None

    @functools.cached_property
    def unlit(self) -> np.ndarray | None:
        """True at the pixels where the even field is too dim to be of use, if there are any."""
        shading = self.field.shading if self.field else None
        return None if shading is None or shading.all() else ~shading.all(axis=2)


@dataclasses.dataclass(frozen=True, repr=False)
class References:
    """How a real camera's frames are read and corrected. `jaxspec.flat_field` makes them.

    Attributes:
        settings: What the frames leave open.
        holds: Whether they are raw, or (raw - dark) / (white - dark) already, if that is stated.
        keep_order: Whether a rig's shots are taken as they come.
        fit: Whether to estimate how the camera differs from its curves.
        align: Whether to align shots that have moved.
        light: What the system is built for, in any unit, if that is not its run's own light.
        correction: From white, flat and dark frames.
        for_frame: If each frame holds its own white panel, it gives the system for one.
    """

    settings: FrameSettings = FrameSettings()
    holds: Literal["raw", "ratio"] | None = None
    keep_order: bool = False
    fit: bool = True
    align: bool = True
    light: Curves | None = None
    correction: Correction | None = None
    for_frame: Callable[[Frame], Any] | None = None

    @property
    def matter(self) -> bool:
        """Whether a frame means something else without them."""
        return bool(self.correction or self.for_frame) or self.settings != FrameSettings()

    def correct[A: (np.ndarray, jax.Array)](self, readings: A, frame: Frame) -> A:
        """Flat-field a frame's linear readings. NumPy's are changed in place."""
        if not (correction := self.correction):
            return readings
        if self.holds == "ratio":  # It is 1 wherever a reading equals the white one.
            readings *= tiled(np.float32(correction.whites), readings.shape, frame.phase)
            return readings
        if correction.field:
            readings = correction.field.above_dark(readings, frame)
        readings *= correction.gain
        return readings


def rescaled(readings: np.ndarray, taken: Encoding, true: Encoding) -> np.ndarray:
    """Decode linear codes again, which were decoded with the wrong levels."""
    codes = taken.black + readings * (taken.white - taken.black)
    return np.float32((codes - true.black) / (true.white - true.black))
