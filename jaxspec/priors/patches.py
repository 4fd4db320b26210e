"""Cutting patches from a scene."""

import numpy as np
from jaxtyping import Float

from jaxspec.arrays import AnyArray

_PLASTIC = 1.324717957244746  # Steps by its inverse powers fill a square without clumps.


def spread_patches(
    values: Float[AnyArray, "height width bands"],
    shape: tuple[int, int],
    count: int,
    start: int = 0,
) -> Float[AnyArray, "count rows cols bands"]:
    """Patches spread evenly over a scene: items `start` onwards of one fixed sequence.

    A scene smaller than the patch is mirrored to fill it.
    """
    unit = np.outer(np.arange(start + 1, start + count + 1), [1 / _PLASTIC, _PLASTIC**-2]) % 1
    covered = []
    for axis, side in enumerate(shape):
        length = values.shape[axis]
        pixels = np.pad(np.arange(length), (0, max(side - length, 0)), mode="symmetric")
        corners = (unit[:, axis] * (len(pixels) - side + 1)).astype(int)
        covered.append(pixels[corners[:, None] + np.arange(side)])
    return values[covered[0][:, :, None], covered[1][:, None, :]]
