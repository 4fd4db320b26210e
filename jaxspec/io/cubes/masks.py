"""Which of a cube's pixels are known: by its own mask, by the one beside it, and by `mask`."""

import functools
from pathlib import Path

import numpy as np

from jaxspec.errors import require
from jaxspec.io import npy, pictures
from jaxspec.io.files import reading
from jaxspec.io.options import CubeSettings

MASK_SUFFIX = ".mask.png"


def mask_beside(path: Path) -> Path:
    """Name the file in which a format with no room for a mask keeps it."""
    return path.with_name(path.name + MASK_SUFFIX)


def combine_masks(
    own: np.ndarray | None, path: Path, size: tuple[int, ...], settings: CubeSettings
) -> np.ndarray | None:
    """Mark the pixels that every mask says are known.

    `own` has the order of the cube's `size` already.
    """
    masks = {} if own is None else {"its mask": own != 0}
    if mask_beside(path).exists() and not settings.ignores_masks:
        masks[mask_beside(path).name] = _read_mask(mask_beside(path))
    if file := settings.mask_file:
        masks[f"`mask` {file}"] = _read_mask(file) != settings.inverts_mask
    for name, mask in masks.items():
        require(
            mask.shape == size,
            f"{name} has shape {mask.shape}, not {size}; give another `mask`, or `mask` none",
        )
    return functools.reduce(np.logical_and, masks.values()) if masks else None


def in_cube_order(
    mask: np.ndarray | None, shape: tuple[int, ...], order: list[int]
) -> np.ndarray | None:
    """Turn a mask that is stored as its cube of this `shape` is, to (height, width)."""
    if mask is None:
        return None
    if mask.shape == shape:
        return mask.transpose(order).all(axis=2)
    mask = mask.squeeze() if mask.ndim > 2 else mask
    return mask.T if order[0] > order[1] else mask


def _read_mask(path: Path) -> np.ndarray:
    """Read a mask, which is False where the image is black or transparent."""
    with reading(path):
        require(path.suffix.lower() not in (".jpg", ".jpeg"), "JPEG blurs a mask; save it as PNG")
        if path.suffix.lower() == ".npy":
            return npy.read_array(path) != 0
        picture = pictures.decode(path.read_bytes())
    if picture.alpha:
        return picture.values[..., :-1].any(axis=2) & (picture.values[..., -1] > 0)
    return picture.values.any(axis=2)
