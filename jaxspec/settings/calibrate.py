"""What a calibration depends on."""

import dataclasses
from pathlib import Path
from typing import Annotated

import tyro

from jaxspec.errors import require, within
from jaxspec.io.options import CubeSettings, TableSettings, Unit, WhiteSettings
from jaxspec.levels import FrameSettings
from jaxspec.settings.common import (
    CubeFlags,
    FrameFlags,
    TableFlags,
    WhiteFlags,
    check_seed,
    parse_wavelengths,
)
from jaxspec.settings.design import MethodName


@dataclasses.dataclass(frozen=True, kw_only=True)
class CalibrationSettings:
    """The flags that every way of calibrating has."""

    wavelengths: str | None = None
    """The bands to recover, as FIRST:LAST:STEP in nm. Unless given, 400:700:10, or for
    curves that see another range, that range."""
    seed: int = 0
    """The seed of the simulated noise."""

    def __post_init__(self) -> None:
        parse_wavelengths(self.wavelengths)
        check_seed(self.seed)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PairSettings(CalibrationSettings):
    """The flags of `calibrate pairs`."""

    photos: str
    """A photo or a folder of them, all at one exposure and white balance."""
    cubes: str
    """A spectrometer's cube of the same flat scene, or a folder of cubes named as the photos."""
    files: CubeFlags = CubeSettings()
    frames: FrameFlags = FrameSettings()


@dataclasses.dataclass(frozen=True, kw_only=True)
class InputOptions:
    """What paints a prior's scenes, and how the files of a calibration are read."""

    library: tuple[str, ...] = ()
    """Tables of reflectances or ENVI spectral libraries, to paint the scenes from. Beside --scenes,
    they paint the synthetic ones."""
    synthetic_share: float | None = None
    """The weight of painted scenes beside --scenes in the prior, from 0 to 1. Unless given, it is
    chosen by validation."""
    unit: Unit | None = None
    """The unit of the curves in tables, if they leave it open."""
    tables: TableFlags = TableSettings()
    files: CubeFlags = CubeSettings()


@dataclasses.dataclass(frozen=True, kw_only=True)
class KnownCameraSettings(InputOptions, CalibrationSettings):
    """The flags that `calibrate chart` and `calibrate curves` share."""

    illuminant: str | None = None
    """The light: daylight, a blackbody such as 3200K, a CIE name such as d65, a, fl11 or led-b3, or
    a table of its spectrum."""
    noise: float | None = None
    """Standard deviation of read noise, as a fraction of full scale. Unless given, that of a
    calibration file's sensor or that which a chart shows, or else 0.005."""
    scenes: str | None = None
    """Scenes to fit the prior on and to test on. Without it, the packaged prior is used."""
    reconstruct: MethodName = "best"
    """The reconstructor. best tries network, mixture and wiener on validation scenes."""
    task: str | None = None
    """A map to write beside each cube, as for `jaxspec map`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        within("noise", self.noise, 0, 1)


@dataclasses.dataclass(frozen=True)
class SceneFiles(CubeSettings):
    """How to read the cubes of --scenes. Each flag is needed only if a file leaves it open."""

    white: tyro.conf.Suppress[str | None] = None
    dark: tyro.conf.Suppress[str | None] = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class ChartSettings(KnownCameraSettings):
    """The flags of `calibrate chart`."""

    photo: tuple[str, ...]
    """Frames of a colour chart, or a folder of them. A wheel or a rig has a file for each shot."""
    camera: str | None = None
    """The run of a design or of `calibrate curves`, whose curves are to be checked and refined."""
    tile: str | None = None
    """Without --camera, a mosaic's size, such as 4x4, or its rows of channels, such as RGGB."""
    corners: tuple[float, ...] = ()
    """X Y of the centre of each corner patch, in pixels from the top left, in any order: once, or
    for each frame in turn. Without them, the frames must be cropped to the chart."""
    reflectances: str | None = None
    """A table of the patches' spectra, row by row. Unless given, the 24-patch ColorChecker's."""
    columns: int = 6
    """How many patches each row of the chart has."""
    frames: FrameFlags = FrameSettings()
    white: tuple[Path, ...] = ()
    """Frames of a white target in the chart's place, which take out vignetting and uneven light."""
    dark: tuple[Path, ...] = ()
    """Frames with no light, at the chart's exposure."""
    target: WhiteFlags = WhiteSettings()
    no_align: bool = False
    """Leave the shots of a wheel or a rig as they are, even if they have moved."""
    files: Annotated[SceneFiles, tyro.conf.arg(name="")] = SceneFiles()

    def __post_init__(self) -> None:
        super().__post_init__()
        require(len(self.corners) % 8 == 0, "--corners: give eight numbers, X Y for each of four")
        within("columns", self.columns, 2, 100)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CurveSettings(KnownCameraSettings):
    """The flags of `calibrate curves`, which are the arguments of `calibrate_camera`."""

    curves: str
    """An imec calibration file (.xml), a table of the channels' curves, or a folder of tables."""
    tile: str | None = None
    """Its rows, parted by slashes, of channel names or of numbers from 0: "R G/G B" or "0 1/2 3".
    Or none, if every pixel has every channel. A calibration file gives its own."""
    fixed: tuple[str, ...] = ()
    """Tables of further filters in front of the sensor, such as a band-pass or cut filter."""
    filter_set: str | None = None
    """If a calibration file offers several sets of filters, the camera's, by name; or none. Unless
    given, it is the first, or none if --fixed is a band-pass or edge filter."""
    sensor: str | None = None
    """If the curves are of the filters alone, a table of the sensor's quantum efficiency, or of its
    responsivity if it is headed so or in A/W."""
    blur: float = 0.0
    """The lens's Gaussian blur, as a standard deviation in pixels."""
    crosstalk: float = 0.0
    """The share of each reading that comes from its four neighbouring pixels."""
    full_well: float | None = None
    """Electrons at full scale, which adds shot noise. A calibration file may give its own."""
    bits: int | None = None
    """The bit depth of its frames, such as 12."""
    black_level: float = 0.0
    """The code for no light."""
    white_level: float | None = None
    """The code for full scale, if it is not the largest."""
