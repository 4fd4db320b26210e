"""Photos from a camera that is not known yet."""

import dataclasses
from pathlib import Path

import numpy as np

from jaxspec.defaults import MAX_CHANNELS
from jaxspec.errors import require
from jaxspec.imaging import Camera, Encoding, decode
from jaxspec.io import npy, pictures, raw
from jaxspec.io.files import reading
from jaxspec.io.frames import read_frame
from jaxspec.levels import FrameSettings
from jaxspec.spectra import Grid


def read_photo(path: Path, settings: FrameSettings, grid: Grid) -> tuple[np.ndarray, Camera]:
    """Return its linear readings, and a camera that stores such files, with responses of zero.

    A reading that was clipped is 1.0 at least, wherever the sensor's own limit lies.
    """
    channels, bits, transfer = 3, None, settings.encoding
    with reading(path):
        if npy.is_named(path):
            channels = np.atleast_3d(npy.read_array(path)).shape[2]
        elif not raw.is_named(path):
            picture = pictures.read_picture(path)
            channels, dtype = picture.colours.shape[2], picture.values.dtype
            bits = 8 * dtype.itemsize if dtype in (np.uint8, np.uint16) else None
            bits = int(picture.largest_code).bit_length() if picture.largest_code else bits
            transfer = transfer or ("srgb" if picture.space.profile else picture.space.transfer)
            require(
                transfer or bits != 8,
                "does not say how it is encoded; give `encoding` srgb for an ordinary photo, or "
                "`encoding` linear",
            )
        require(
            2 <= channels <= MAX_CHANNELS,
            f"has {channels} channels, not 2 to {MAX_CHANNELS}; for a mosaic's frames, use "
            "`jaxspec calibrate curves`",
        )
    names = ("R", "G", "B") if channels == 3 else tuple(f"Channel {n}" for n in range(channels))
    nominal = Encoding(transfer or "linear", bits)
    camera = Camera(np.zeros((channels, len(grid)), np.float32), grid, names, encoding=nominal)
    frame = read_frame(path, camera, settings)
    if bits:  # Keep the levels, so that the camera's later files need no flags.
        top = 2**bits - 1
        levels = Encoding(
            nominal.transfer, bits, frame.encoding.black / top, frame.encoding.white / top
        )
        camera = dataclasses.replace(camera, encoding=levels)
    readings = np.asarray(decode(frame.encoding, frame.values.astype(np.float32)))
    return np.where(frame.clipped, np.maximum(readings, 1), readings), camera
