"""What a user can say of files that do not say it themselves."""

import dataclasses
import math
from typing import Annotated, Literal

import tyro

from jaxspec.errors import require

Unit = Literal["fraction", "percent", "od", "relative"]


@dataclasses.dataclass(frozen=True)
class CubeSettings:
    """How to read cubes. Each flag is needed only if a file leaves it open."""

    file_wavelengths: str | None = None
    """The file's own bands in nm: FIRST:LAST:STEP, a list with commas, or a text file of them."""
    variable: str | None = None
    """The array to read from a .mat, HDF5 or .npz file."""
    axes: Literal["hwb", "bhw", "hbw", "whb", "bwh", "wbh"] | None = None
    """The order of its height, width and bands; for a .mat file, as MATLAB shows it."""
    scale: float | None = None
    """The stored value that stands for 1.0, such as 4095 or 100."""
    white: str | None = None
    """A cube of a white reference, which turns counts into reflectance."""
    dark: str | None = None
    """A cube taken with no light, which is subtracted."""
    mask: str | None = None
    """The array that is zero at pixels to leave out; not:NAME for the reverse; or none."""
    no_data: str | None = None
    """A value that marks pixels as not to be used, such as -9999 or nan."""
    quantity: Literal["reflectance", "radiance"] | None = None
    """What the values are."""

    def __post_init__(self) -> None:
        require(self.scale is None or 0 < self.scale < math.inf, "--scale: must be above zero")
        require(not (self.scale and self.white), "--scale and --white both set the scale; give one")
        try:
            float(self.no_data or 0)
        except ValueError:
            require(False, f"--no-data {self.no_data}: give a number, or nan")


@dataclasses.dataclass(frozen=True)
class FrameSettings:
    """How to read images and frames. Each flag is needed only if a file leaves it open."""

    encoding: Literal["linear", "srgb"] | None = None
    """The transfer function of the stored values."""
    black_level: float | None = None
    """The stored value for no light."""
    white_level: float | None = None
    """The stored value for full scale, such as 4095 for 12 bits in a 16-bit file."""
    phase: tuple[int, int] | None = None
    """The row and column, from 0, of the tile's cell that lies at the frame's top left pixel."""

    def __post_init__(self) -> None:
        levels = self.black_level or 0, self.white_level or 0
        require(all(map(math.isfinite, levels)), "--black-level and --white-level must be finite")


CubeFlags = Annotated[CubeSettings, tyro.conf.arg(name="")]
FrameFlags = Annotated[FrameSettings, tyro.conf.arg(name="")]
"""As fields of a command, these give flags with no prefix."""
