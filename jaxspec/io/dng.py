"""A DNG file's gain maps, which take out its lens's shading. LibRaw leaves them alone."""

import struct
from pathlib import Path

import numpy as np
import tifffile
from scipy.ndimage import map_coordinates

_GAIN_MAP = 9
_OPCODE = struct.Struct(">4I")  # Its number, version, flags and length.
_MAP = struct.Struct(">10I4dI")


def shading_gains(path: Path, shape: tuple[int, ...]) -> np.ndarray | None:
    """Give the factor for each pixel of a mosaic's visible area, if the file has gain maps."""
    if path.suffix.lower() != ".dng" or len(shape) != 2:
        return None
    with tifffile.TiffFile(path) as file:
        pages = [file.pages.first, *(file.pages.first.pages or ())]
        opcodes = b"".join(page.tags.valueof("OpcodeList2", b"")[4:] for page in pages)
    gains, start = None, 0
    while start < len(opcodes):
        number, _, _, length = _OPCODE.unpack_from(opcodes, start)
        body, start = opcodes[start + _OPCODE.size :], start + _OPCODE.size + length
        if number != _GAIN_MAP:
            continue
        top, left, bottom, right, _, _, down, across, *grid, planes = _MAP.unpack_from(body)
        points, spacing, origin = grid[:2], grid[2:4], grid[4:]
        values = np.frombuffer(body, ">f4", points[0] * points[1] * planes, _MAP.size)
        area = np.s_[top:bottom:down, left:right:across]
        places = [
            ((np.arange(side)[part] + 0.5) / side - first) / (step or 1)
            for side, part, first, step in zip(shape, area, origin, spacing, strict=True)
        ]
        gains = np.ones(shape, np.float32) if gains is None else gains
        table = np.float32(values[::planes]).reshape(points)
        gains[area] *= map_coordinates(
            table, np.meshgrid(*places, indexing="ij"), order=1, mode="nearest"
        )
    return gains
