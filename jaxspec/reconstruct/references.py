"""From a real camera's frame to the readings that its reconstructor was built for."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxspec.arrays import in_float64
from jaxspec.errors import require
from jaxspec.imaging import Camera, Encoding
from jaxspec.imaging.frame import Frame
from jaxspec.imaging.mosaic import tiled
from jaxspec.levels import FrameSettings
from jaxspec.spectra import Curves


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class References:
    """How a real camera's frames are read and corrected. `jaxspec.flat_field` measures them.

    Arrays are (height, width, readings a pixel), unless they say otherwise.

    Attributes:
        sensor: The camera that stores the frames.
        settings: What the frames leave open.
        check: Refuses a frame that the system would misread. It is given the system, and the frame
            before and after correction.
        ratio: Whether the frames are (raw - dark) / (white - dark) already.
        whites: What each cell of the tile reads of the white target, once it is corrected.
        dark: What each reading is with no light, if there were white or dark frames.
        gain: What each is multiplied by, once that is taken off.
        defects: True at dead and hot pixels.
        fill: The sparse matrix that predicts those from all the readings.
        lit: (height, width). False where an estimate would rest on pixels that white did not light.
        light: What the system is built for, in any unit, if that is not its run's own light.
        misfit: Whether no smooth light explains the white frame.
    """

    sensor: Camera
    settings: FrameSettings = FrameSettings()
    check: Callable[[Any, Frame, Frame], None] | None = None
    ratio: bool = False
    whites: Any = None
    dark: np.ndarray | None = None
    gain: np.ndarray | float = 1.0
    defects: np.ndarray | None = None
    fill: Any = None
    lit: np.ndarray | None = None
    light: Curves | None = None
    misfit: bool = False

    @property
    def corrects(self) -> bool:
        """Whether it changes a frame's readings."""
        return self.ratio or self.dark is not None

    @property
    def matter(self) -> bool:
        """Whether a frame means something else without them."""
        return self.corrects or self.settings != FrameSettings()

    def correct(self, frame: Frame) -> Frame:
        """Flat-field a frame, and fill in its dead and hot pixels."""
        if not self.corrects:
            return frame
        readings, clipped = frame.readings(self.sensor), np.atleast_3d(frame.clipped)
        if self.dark is not None:
            require(
                readings.shape == self.dark.shape,
                "is {} x {}, but `white` or `dark` is {} x {}".format(
                    *readings.shape[:2], *self.dark.shape
                ),
            )
        if self.ratio:  # It is 1 wherever a reading equals the white one.
            clipped = clipped & np.atleast_3d(frame.values == frame.values.max())
            readings *= tiled(np.float32(self.whites), readings.shape, frame.phase)
        else:
            readings -= self.dark
            readings *= self.gain
        if self.defects is not None:
            readings[self.defects] = self.fill @ readings.ravel()
            clipped = clipped & ~self.defects
        masks = [mask for mask in (frame.mask, self.lit) if mask is not None]
        return dataclasses.replace(
            frame,
            values=readings.reshape(frame.values.shape),
            encoding=Encoding(),
            clipped=clipped,
            mask=np.all(masks, axis=0) if masks else None,
        )


def cell_responses(camera: Camera) -> Float[np.ndarray, "rows cols readings bands"]:
    """Give the operator's `cell_responses`, on the host and in float64."""
    return np.asarray(in_float64(camera.operator).cell_responses())
