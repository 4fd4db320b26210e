"""The mean spectra of regions of a cube's file, and how they differ."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxspec.errors import require
from jaxspec.io.cubes.read import CubeReader
from jaxspec.spectra import Cube
from jaxspec.tasks.colour import Colour, has_colour

MOST_REGIONS = 100


def measure_regions(reader: CubeReader, corners: Sequence[int]) -> dict[str, Any]:
    """Give each region's mean and standard deviation in each band, less its masked pixels.

    Args:
        reader: The open cube.
        corners: X0, Y0, X1 and Y1 of each region in turn.

    Returns:
        The `regions`, their bands, and the `differences` between each pair of them.
    """
    require(
        len(corners) % 4 == 0 and len(corners) <= 4 * MOST_REGIONS,
        f"`region`: give X0 Y0 X1 Y1 for each, and at most {MOST_REGIONS} of them",
    )
    boxes, (height, width) = list(itertools.batched(corners, 4)), reader.contents.size
    for left, top, right, bottom in boxes:
        require(
            0 <= left < right <= width and 0 <= top < bottom <= height,
            f"`region` {left} {top} {right} {bottom}: give X0 Y0 X1 Y1, with x from 0 to {width} "
            f"and y from 0 to {height}",
        )
    # Each region's count, sum and sum of squares.
    sums = np.zeros((len(boxes), 3, len(reader.wavelengths)))
    for rows, values, known in reader.strips(any_scale=True):
        for total, (left, top, right, bottom) in zip(sums, boxes, strict=True):
            box = np.s_[max(top - rows.start, 0) : max(bottom - rows.start, 0), left:right]
            pixels = np.float64(values[box][known[box]])
            total += [np.sum(pixels**power, axis=0) for power in range(3)]
    require(sums[:, 0].all(), f"`region` {sums[:, 0, 0].argmin() + 1}: all its pixels are masked")
    means = sums[:, 1] / sums[:, 0]
    spreads = np.sqrt((sums[:, 2] / sums[:, 0] - means**2).clip(0))

    def difference(first: int, second: int) -> dict[str, Any]:
        pair = means[[first, second]]
        cosine = pair[0] @ pair[1] / np.linalg.norm(pair, axis=1).prod().clip(1e-30)
        cubes = [
            Cube(each[None, None], reader.wavelengths, reader.contents.quantity) for each in pair
        ]
        is_colour = has_colour(reader.wavelengths) and reader.is_scaled
        return {
            "regions": [first + 1, second + 1],
            "angle": float(np.degrees(np.arccos(cosine.clip(-1, 1)))),
            "delta_e": Colour().error(*cubes) if is_colour else None,
        }

    return {
        "region_wavelengths": reader.wavelengths,
        "regions": [
            {"box": box, "pixels": int(count), "mean": mean.tolist(), "spread": spread.tolist()}
            for box, count, mean, spread in zip(boxes, sums[:, 0, 0], means, spreads, strict=True)
        ],
        "differences": [difference(*pair) for pair in itertools.combinations(range(len(boxes)), 2)],
    }
