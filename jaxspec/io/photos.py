"""Photos from a camera that is not known yet."""

import dataclasses
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxspec.defaults import MAX_CHANNELS
from jaxspec.errors import require
from jaxspec.imaging import Camera, Encoding
from jaxspec.io import dumps, npy, pictures, raw
from jaxspec.io.files import reading
from jaxspec.io.frames import planes_in, read_frame
from jaxspec.io.options import split_tile
from jaxspec.io.shots import all_frames
from jaxspec.levels import FrameSettings
from jaxspec.prose import counted
from jaxspec.spectra import Grid


def unknown_camera(
    files: Sequence[Path], settings: FrameSettings, grid: Grid, tile: str | None = None
) -> Camera:
    """Make a camera that stores such files, with responses of zero.

    With a `tile` they are a mosaic's frames. Otherwise grey files are the channels of one scene.
    """
    path, planes = files[0], planes_in(files[0]) or 3
    bits, transfer = None, settings.encoding
    cells, names = _cells(tile) if tile and tile.lower() != "none" else (None, ())
    with reading(path):
        if not (npy.is_named(path) or raw.is_named(path) or dumps.is_named(path)):
            picture = pictures.read_picture(path)
            dtype = picture.values.dtype
            bits = 8 * dtype.itemsize if dtype in (np.uint8, np.uint16) else None
            bits = int(picture.largest_code).bit_length() if picture.largest_code else bits
            transfer = transfer or ("srgb" if picture.space.profile else picture.space.transfer)
            require(
                transfer or bits != 8 or planes == 1,
                "does not say how it is encoded; give `encoding` srgb for an ordinary photo, or "
                "`encoding` linear",
            )
        count = len(names) or (len(files) if planes == 1 else planes)
        require(
            2 <= count <= MAX_CHANNELS,
            f"gives {counted(count, 'channel')}, not 2 to {MAX_CHANNELS}; give `tile` for a "
            "mosaic, or a file for each filter of a wheel",
        )
    is_colour = planes == 3 and cells is None
    names = names or (tuple("RGB") if is_colour else tuple(f"Channel {n}" for n in range(count)))
    nominal = Encoding(transfer or "linear", bits)
    camera = Camera(np.zeros((count, len(grid)), np.float32), grid, names, cells, encoding=nominal)
    if not bits:
        return camera
    # Keep the levels, so that the camera's later files need no flags.
    levels, top = next(all_frames(files, camera, settings)).encoding, 2**bits - 1
    kept = Encoding(nominal.transfer, bits, levels.black / top, levels.white / top)
    return dataclasses.replace(camera, encoding=kept)


def _cells(tile: str) -> tuple[np.ndarray, tuple[str, ...]]:
    """Parse a tile's size, whose cells are then all channels, or its rows of channels' names."""
    if size := re.fullmatch(r"([1-8])[xX]([1-8])", tile.strip()):
        cells = np.arange(int(size[1]) * int(size[2])).reshape(int(size[1]), -1)
        return cells, tuple(f"Channel {n}" for n in cells.ravel())
    rows = split_tile(tile, "`tile`")
    names = tuple(dict.fromkeys(itertools.chain(*rows)))
    return np.array([list(map(names.index, row)) for row in rows]), names


def read_photo(path: Path, settings: FrameSettings, grid: Grid) -> tuple[np.ndarray, Camera]:
    """Return its linear readings, and the `unknown_camera` that stores such files.

    A reading that was clipped is 1.0 at least, wherever the sensor's own limit lies.
    """
    frame = read_frame(path, camera := unknown_camera([path], settings, grid), settings)
    readings = frame.readings(camera)
    return np.where(frame.clipped, np.maximum(readings, 1), readings), camera
