"""Reading a colour chart's frame: its patches, their noise, and the blur of their edges."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import optimize, special
from skimage.transform import ProjectiveTransform

from jaxspec.calibration.registration import SQUARE
from jaxspec.errors import require
from jaxspec.imaging import Noise

_MIDDLE = np.linspace(-0.2, 0.2, 15)  # Of a patch's pitch, which keeps clear of its borders.
_SINGULAR = 1e12  # The condition number of a homography that flattens the chart.
_MOST_MISSING = 0.25  # Of a patch's readings, in any cell.
_LEAST_NOISE = 0.001  # Of full scale.
_EDGES, _EDGE_PIXELS = 16, 3000  # The most that are fitted, and the most pixels for each.
_SHARP = 0.45  # In pixels. A pixel's own width blurs a slanted edge nearly as much.


class Chart(NamedTuple):
    """A chart in a frame. `find_chart` makes one.

    Attributes:
        readings: The frame's: linear, from the tile's first cell, and NaN where they are missing.
        to_frame: From a patch's column and row to the frame's x and y.
        samples: The readings of tiles in the middle of each patch, row by row.
        columns: How many patches a row has.
    """

    readings: Float[np.ndarray, "height width depth"]
    to_frame: ProjectiveTransform
    samples: Float[np.ndarray, "patches samples rows cols depth"]
    columns: int

    @property
    def means(self) -> Float[np.ndarray, "patches rows cols depth"]:
        """The mean of the middle half of each cell's samples; NaN if too many are missing."""
        count, ordered = self.samples.shape[1], np.sort(self.samples, axis=1)
        # NaN sorts last, as a clipped reading should.
        return ordered[:, int(_MOST_MISSING * count) : -int(_MOST_MISSING * count)].mean(axis=1)

    @property
    def places(self) -> Float[np.ndarray, "patches 2"]:
        """Each patch's column and row."""
        return np.float64(np.divmod(range(len(self.samples)), self.columns)[::-1]).T

    @property
    def outlines(self) -> Float[np.ndarray, "patches 4 2"]:
        """The x and y of the corners of what is sampled in each patch."""
        corners = self.places[:, None] + (2 * SQUARE - 1) * _MIDDLE[-1]
        return self.to_frame(corners.reshape(-1, 2)).reshape(-1, 4, 2)


def find_chart(
    readings: Float[np.ndarray, "height width depth"],
    tile: tuple[int, int],
    brightness: Float[np.ndarray, "down across"],
    corners: Float[np.ndarray, "4 2"] | None = None,
) -> Chart:
    """Sample a chart's patches.

    `corners` are the (x, y) of the four corner patches' centres, in any order; without them the
    chart is taken to fill the frame. Of the ways that it could lie, the one kept is that whose
    patches follow `brightness` best.
    """
    rows, cols = brightness.shape
    size = np.array(readings.shape[1::-1])
    if corners is None:
        on_chart, in_frame = SQUARE * [cols, rows] - 0.5, SQUARE * size - 0.5
    else:
        require(np.all((corners >= 0) & (corners < size)), "`corners`: one lies outside the photo")
        across, down = (corners - corners.mean(axis=0)).T
        on_chart = SQUARE * [cols - 1, rows - 1]
        in_frame = corners[np.arctan2(down, across).argsort()]
    centres = np.dstack(np.meshgrid(range(cols), range(rows))).reshape(-1, 1, 2)
    places = np.concatenate(centres + np.dstack(np.meshgrid(_MIDDLE, _MIDDLE)).reshape(-1, 2))

    def read(order: np.ndarray) -> Chart:
        to_frame = ProjectiveTransform.from_estimate(on_chart, order)
        require(
            to_frame and np.linalg.cond(to_frame) < _SINGULAR,
            "`corners`: three of them are in line",
        )
        tiles = (np.rint(to_frame(places)).astype(int) // tile[::-1]).clip(
            0, size // tile[::-1] - 1
        )
        x, y = (
            first[:, None] + np.arange(n)
            for first, n in zip((tiles * tile[::-1]).T, tile[::-1], strict=True)
        )
        samples = readings[y[:, :, None], x[:, None]]
        return Chart(readings, to_frame, samples.reshape(rows * cols, -1, *samples.shape[1:]), cols)

    def likeness(chart: Chart) -> float:
        seen = np.nan_to_num(chart.means, nan=1).mean(axis=(1, 2, 3))
        seen -= seen.mean()
        return float(seen @ brightness.ravel() / max(np.linalg.norm(seen), 1e-12))

    ways = (np.roll(side, turn, axis=0) for side in (in_frame, in_frame[::-1]) for turn in range(4))
    return max(map(read, ways), key=likeness)


def measure_noise(chart: Chart) -> Noise:
    """Fit read and shot noise to how the readings vary within each patch."""
    means = chart.means
    known = np.isfinite(means)
    # Differences between neighbours leave out any slope of the light.
    steps = np.diff(chart.samples[:, :: len(_MIDDLE) // 4], axis=1)
    variances = np.mean(np.nan_to_num(steps) ** 2, axis=1)[known] / 2
    terms = np.c_[np.ones(known.sum()), means[known].clip(0)]
    weights = 1 / (variances + np.median(variances) + 1e-12)
    read, shot = optimize.nnls(terms * weights[:, None], variances * weights)[0]
    return Noise(max(float(np.sqrt(read)), _LEAST_NOISE), float(shot))


def measure_blur(chart: Chart) -> float | None:
    """Fit a Gaussian's width in pixels to the strongest edges between patches, if any serve.

    An edge goes from one patch to any border between them, and on to the next patch.
    """
    means, places, (rows, cols) = chart.means, chart.places, chart.samples.shape[2:4]
    lefts = np.flatnonzero(places[:, 0] < chart.columns - 1)
    lefts = lefts[np.isfinite(means[lefts] + means[lefts + 1]).all(axis=(1, 2, 3))]
    contrast = abs(means[lefts] - means[lefts + 1]).mean(axis=(1, 2, 3))

    def width(left: int) -> float:
        start, end = chart.to_frame(places[[left, left + 1]])
        pitch = np.linalg.norm(end - start)
        box = chart.to_frame(places[left] + SQUARE * [1, 0.5] - [0, 0.25])
        low, high = box.min(axis=0).astype(int).clip(0), box.max(axis=0).astype(int)
        pixels = np.argwhere(np.isfinite(chart.readings[low[1] : high[1], low[0] : high[0]]).all(2))
        pixels += low[::-1]
        along, off = (chart.to_frame.inverse(pixels[:, ::-1]) - places[left]).T
        inside = np.flatnonzero(abs(off) < 0.25)
        inside = np.random.default_rng(0).permutation(inside)[:_EDGE_PIXELS]
        y, x = pixels[inside].T
        first, second = means[left, y % rows, x % cols], means[left + 1, y % rows, x % cols]
        typical = np.nanmean(means, axis=0)[y % rows, x % cols]

        def missed(edge: np.ndarray) -> np.ndarray:
            middle, border, blur, level, slant = edge
            past = (pitch * (along[inside] - 0.5 + slant * off[inside]) - middle)[:, None]
            left_behind, entered = (special.ndtr((past + n * border) / blur) for n in (1, -1))
            expected = first * (1 - left_behind) + second * entered
            return np.ravel(
                expected + level * typical * (left_behind - entered) - chart.readings[y, x]
            )

        limits = [-pitch / 4, 0, 0.1, 0, -0.2], [pitch / 4, pitch / 3, pitch / 4, 10, 0.2]
        starts = ([0, share * pitch, min(1, pitch / 5), 0.3, 0] for share in (0.001, 0.1))
        fits = (
            optimize.least_squares(missed, start, bounds=limits, max_nfev=40) for start in starts
        )
        return float(min(fits, key=lambda fit: fit.cost).x[2])

    pitch = np.linalg.norm(np.subtract(*chart.to_frame(places[:2])))
    if pitch < 4 * max(rows, cols, 2) or not len(lefts):
        return None
    blur = float(
        np.median([width(left) for left in lefts[np.argsort(-contrast)[:_EDGES]].tolist()])
    )
    return round(blur, 2) if blur > _SHARP else 0.0
