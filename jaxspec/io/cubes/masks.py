"""Which of a cube's pixels are known: by its file's mask, by the one beside it, and by `mask`."""

from pathlib import Path

import numpy as np

from jaxspec.errors import require
from jaxspec.io import npy
from jaxspec.io.cubes.contents import Contents
from jaxspec.io.files import reading
from jaxspec.io.options import CubeSettings
from jaxspec.io.pictures import MASK_SUFFIX, read_picture


def mask_beside(path: Path) -> Path:
    """Name the file in which a format with no room for a mask keeps it."""
    return path.with_name(path.name + MASK_SUFFIX)


def known_pixels(
    contents: Contents, order: list[int], beside: Path, settings: CubeSettings
) -> np.ndarray:
    """Mark the pixels (height, width) that every mask says are known.

    Args:
        contents: The cube, with its axes and its mask as they are stored.
        order: Which of those axes are the height, the width and the bands.
        beside: The mask's file that may lie beside the cube.
        settings: They may name a further mask.
    """
    shape, stored, masks = contents.array.shape, contents.mask, {}
    if np.shape(stored) == shape:
        masks["its mask"] = stored.transpose(order).all(axis=2)
    elif stored is not None:
        plane = (stored.squeeze() if stored.ndim > 2 else stored) != 0
        masks["its mask"] = plane.T if order[0] > order[1] else plane
    if beside.exists() and not settings.ignores_masks:
        masks[beside.name] = _read_mask(beside)
    if file := settings.mask_file:
        masks[f"`mask` {file}"] = _read_mask(file) != settings.inverts_mask
    known = np.broadcast_to(True, (shape[order[0]], shape[order[1]]))
    for name, mask in masks.items():
        require(
            mask.shape == known.shape,
            f"{name} has shape {mask.shape}, not {known.shape}; give another `mask`, or "
            "`mask` none",
        )
        known = known & mask
    return known


def _read_mask(path: Path) -> np.ndarray:
    """Read a mask, which is False where the image is black or transparent."""
    with reading(path):
        require(path.suffix.lower() not in (".jpg", ".jpeg"), "JPEG blurs a mask; save it as PNG")
        if npy.is_named(path):
            return npy.read_array(path) != 0
        picture = read_picture(path)
    known = picture.colours.any(axis=2)
    return known & (picture.values[..., -1] > 0) if picture.alpha else known
