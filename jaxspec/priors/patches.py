"""Cutting patches from a scene."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import distance_transform_edt, minimum_filter

from jaxspec.arrays import AnyArray

_PLASTIC = 1.324717957244746  # Steps by its inverse powers fill a square without clumps.


def spread_patches(
    values: Float[AnyArray, "height width bands"],
    shape: tuple[int, int],
    count: int,
    start: int = 0,
    mask: Bool[AnyArray, "height width"] | None = None,
) -> Float[AnyArray, "count rows cols bands"]:
    """Cut patches that are spread evenly over a scene.

    Patch n lies at the fractions ``(n / p, n / p^2) mod 1`` of the scene, for the plastic number p.
    A scene smaller than the patch is mirrored to fill it. A patch that would hold a masked pixel
    moves to a place where it does not. If there is none, masked pixels copy the nearest other.

    Args:
        values: A cube's values.
        shape: A patch's rows and columns.
        count: How many patches.
        start: How many of the sequence to skip, so that a later call gives new ones.
        mask: False at the pixels to avoid.

    Returns:
        The patches, (count, rows, cols, bands).

    Example:
        >>> priors.spread_patches(np.zeros((100, 80, 31)), (8, 8), 5).shape
        (5, 8, 8, 31)
    """
    unit = np.outer(np.arange(start + 1, start + count + 1), [1 / _PLASTIC, _PLASTIC**-2]) % 1
    rows, cols = (
        np.pad(np.arange(length), (0, max(side - length, 0)), mode="symmetric")
        for length, side in zip(values.shape, shape, strict=False)
    )
    places = np.array([len(rows), len(cols)]) - shape + 1
    corners = (unit * places).astype(int)
    if mask is not None and not mask.all():
        origin = [-(side // 2) for side in shape]
        clear = minimum_filter(mask[rows][:, cols], shape, origin=origin)[: places[0], : places[1]]
        if clear.any():
            free = np.argwhere(clear)
            moved = free[(unit.sum(axis=1) * _PLASTIC % 1 * len(free)).astype(int)]
            corners = np.where(clear[*corners.T][:, None], corners, moved)
        else:
            values = values[*distance_transform_edt(~mask, None, False, return_indices=True)]
    down = rows[corners[:, :1] + np.arange(shape[0])]
    across = cols[corners[:, 1:] + np.arange(shape[1])]
    return values[down[:, :, None], across[:, None, :]]
