"""What turning files of frames into cubes, and cubes into frames, depends on."""

import dataclasses
from pathlib import Path
from typing import Literal

import tyro

from jaxspec.io.options import CubeSettings, TableSettings, WhiteSettings
from jaxspec.levels import FrameSettings
from jaxspec.settings.common import CubeFlags, FrameFlags, TableFlags, WhiteFlags


@dataclasses.dataclass(frozen=True)
class ReconstructSettings:
    """Recover cubes from what a run's camera recorded, and the maps of its task if it has one."""

    inputs: tyro.conf.Positional[tuple[Path, ...]]
    """Images or mosaic frames, or folders of them: PNG, JPEG, TIFF, camera RAW, one-band ENVI, a
    headerless .raw of the sensor's size, or float .npy with 1.0 as full scale. A multi-page TIFF or
    a (time, height, width) array gives a cube a frame. A rig's shots of each scene follow one
    another, in the order of its report."""
    model: str
    """A run folder, or srgb for the packaged model of ordinary photos."""
    frames: FrameFlags = FrameSettings()
    out: Path = Path("reconstructed")
    """A folder, or for one input a file: .npy, .hdr (ENVI), .mat, .h5 or .tif."""
    format: Literal["npy", "hdr", "mat", "h5", "tif"] | None = None
    """The format of the cubes that go into a folder; npy unless given."""
    config: str | None = None
    """The recipe that made a run with your own network or function, whose code it supplies."""
    illuminant: str | None = None
    """The light that the frames were taken under: one that the run is made for, daylight, a
    blackbody such as 3200K, a CIE name, or a table. Unless given, it is estimated from --white."""
    white: tuple[Path, ...] = ()
    """Raw frames of a white target. They are averaged, and take out the exposure and the light, and
    if it fills the view, vignetting and pixel gains."""
    dark: tuple[Path, ...] = ()
    """Raw frames with no light, at the scenes' exposure. They are averaged and subtracted."""
    target: WhiteFlags = WhiteSettings()
    holds: Literal["raw", "ratio"] | None = None
    """ratio if the inputs are (raw - dark) / (white - dark) already. Floats that leave it open are
    asked about."""
    keep_order: bool = False
    """Take a rig's shots as they come, even if another order fits far better."""
    no_fit: bool = False
    """Take the camera's curves as exact: fit no gains, and refuse no frame for its misfit."""
    no_align: bool = False
    """Leave the shots of a wheel or a rig as they are, even if they have moved."""
    resolution: Literal["pixel", "tile"] = "pixel"
    """tile gives one spectrum for each tile of a mosaic, which is fast enough for video."""
    uncertainty: bool = False
    """Also write each pixel's expected RMS error, as NAME.uncertainty.npy. Trained and sparse
    models state none."""
    overwrite: bool = False
    """Replace results that exist. Inputs are never replaced."""


@dataclasses.dataclass(frozen=True)
class DemosaicSettings:
    """Estimate every channel at every pixel of mosaic frames, with no calibration."""

    inputs: tyro.conf.Positional[tuple[Path, ...]]
    """Linear raw frames, or folders of them: PNG, TIFF, one-band ENVI or .npy. A multi-page TIFF or
    a (time, height, width) array gives a file for each frame."""
    tile: str
    """The mosaic's ROWSxCOLUMNS, such as 4x4. A plane is written for each cell, in row order from
    the frame's top left."""
    out: Path = Path("demosaiced")
    """A folder, or for one input a file: .npy, .hdr (ENVI), .mat, .h5 or .tif."""
    format: Literal["npy", "hdr", "mat", "h5", "tif"] | None = None
    """The format of the files that go into a folder; npy unless given."""
    white: tuple[Path, ...] = ()
    """Raw frames of a white target that fills the view, at the same exposure. The result is then a
    ratio to their mean, and otherwise in the frame's own unit."""
    dark: tuple[Path, ...] = ()
    """Raw frames with no light, at the same exposure. They are averaged and subtracted."""
    black_level: float | None = None
    """The stored value for no light, if there are no dark frames."""
    white_level: float | None = None
    """The stored value for full scale, if white or dark frames leave it open."""
    overwrite: bool = False
    """Replace results that exist. Inputs are never replaced."""


@dataclasses.dataclass(frozen=True)
class SimulateSettings:
    """Record cubes as a camera would, with its noise and encoding."""

    cubes: tyro.conf.Positional[tuple[Path, ...]]
    """In any form that `jaxspec inspect` reads."""
    out: Path
    """A .npy file, or a folder. Values are floats, with 1.0 as the largest code."""
    files: CubeFlags = CubeSettings()
    tables: TableFlags = TableSettings()
    model: str | None = None
    """The run folder whose camera to use."""
    camera: str | None = None
    """Or a camera: cie1964, srgb, nikon5100, gaussian:N, camspec:MODEL, rawtoaces:MODEL,
    ntire-clean, ntire-real, or a table of curves."""
    illuminant: str | None = None
    """One of the lights that --model is designed for; its first unless given."""
    wavelengths: str | None = None
    """FIRST:LAST:STEP in nm; that of the run, or else 400:700:10, unless given."""
    config: str | None = None
    """The recipe that supplies the function of a run's camera, if it is your own."""
    seed: int = 0
    """The seed of the noise."""
    overwrite: bool = False
    """Replace results that exist. Inputs are never replaced."""
