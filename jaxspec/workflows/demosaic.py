"""Every channel at every pixel, from a mosaic frame and the size of its tile alone."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.arrays import AnyArray
from jaxspec.calibration.flat_field import planes
from jaxspec.datasets.network import packaged_network
from jaxspec.defaults import DEFAULT_NOISE, MAX_TILE_SIDE
from jaxspec.errors import require
from jaxspec.imaging import Camera, Encoding, Noise
from jaxspec.imaging.frame import Frame, frame_of
from jaxspec.imaging.mosaic import tiled
from jaxspec.io.batch import Job
from jaxspec.io.cubes import write
from jaxspec.io.cubes.series import CubeBatch, plan_cubes
from jaxspec.io.frames import sort_frames
from jaxspec.io.references import read_references
from jaxspec.io.shots import open_scenes
from jaxspec.levels import FrameSettings
from jaxspec.reconstruct import fit_demosaicer, recover_strips
from jaxspec.settings.common import parse_shape
from jaxspec.settings.frames import DemosaicSettings

_ANY_SCALE = 2.0**32  # A white level that no frame reaches, and by which floats divide exactly.


def demosaic(
    frame: Any,
    tile: Sequence[int],
    white: Any = None,
    dark: Any = None,
    *,
    black_level: float | None = None,
    white_level: float | None = None,
) -> np.ndarray:
    """Estimate every channel at every pixel of a mosaic frame, with no calibration.

    Args:
        frame: Linear raw values (height, width), in any unit.
        tile: The mosaic's rows and columns, each from 1 to 8.
        white: Raw frames of an even white target, by which the frame is divided: an array, a stack
            of them, a file, a folder, or a list of those.
        dark: The same with no light, which is subtracted.
        black_level: The stored value for no light, if there is no `dark`.
        white_level: The stored value for full scale, if `white` or `dark` leave it open.

    Returns:
        A float32 array (height, width, cells), with the cells in row order from the frame's top
        left. It is in the frame's unit, or with `white` a ratio, which is NaN where that is unlit.
    """
    mosaic = _Mosaic(tile, white, dark, black_level, white_level)
    mask, strips = mosaic.estimate(frame_of(frame, mosaic.sensor, mosaic.settings))
    channels = np.concatenate(list(strips))
    channels[~mask] = np.nan
    return channels


def demosaic_files(settings: DemosaicSettings) -> list[Path]:
    """Write the channels of each frame in some files, as `demosaic` gives them."""
    inputs, white, dark = sort_frames(
        inputs=settings.inputs, white=settings.white, dark=settings.dark
    ).values()
    jobs = plan_cubes([[file] for file in inputs], settings.out, settings.format)
    levels = settings.black_level, settings.white_level
    mosaic = _Mosaic(parse_shape(settings.tile), white or None, dark or None, *levels)
    batch, cells = CubeBatch(jobs, settings, [*white, *dark]), len(mosaic.sensor)

    def make(job: Job) -> str:
        size = ""

        def write_frame(frame: Frame, staged: Path, number: int | None) -> None:
            nonlocal size
            (mask, strips), top = mosaic.estimate(frame), 0
            size = f"{' x '.join(map(str, mask.shape))}, {cells} channels"
            names = tuple(f"channel {cell}" for cell in range(cells))
            layout = write.Layout(mask, (), "unknown", None, frame.georeference, number, names)
            with write.cube_writer(staged, layout) as put:
                for strip in strips:
                    put(top, np.asarray(strip))
                    top += len(strip)

        recording = open_scenes(job.sources, mosaic.sensor, mosaic.settings)
        count = len(batch.write_frames(job, recording, write_frame))
        return f"{count:,} numbered files, each {size}" if count > 1 else size or "done already"

    return batch.run(make)


class _Mosaic:
    """A sensor of which only the tile's size is known, with any white and dark frames."""

    def __init__(
        self,
        tile: Sequence[int],
        white: Any,
        dark: Any,
        black_level: float | None,
        white_level: float | None,
    ) -> None:
        require(
            np.shape(tile) == (2,)
            and set(tile) <= set(range(1, MAX_TILE_SIDE + 1))
            and max(tile) > 1,
            f"`tile`: give rows and columns from 1 to {MAX_TILE_SIDE}, with two cells or more",
        )
        # Each cell is a channel of its own. Their wavelengths are unknown, and play no part.
        cells = np.arange(math.prod(tile))
        self.sensor = Camera(
            np.eye(len(cells)),
            tuple((400.0 + cells).tolist()),
            tuple(map(str, cells)),
            cells.reshape(tile),
            Noise(DEFAULT_NOISE),
            Encoding(bits=8),
        )
        if white is dark is None:
            white_level = white_level or _ANY_SCALE
        self.settings = FrameSettings(None, black_level, white_level)
        self.flat = read_references(self.sensor, self.settings, white, dark, is_even=True)

    def estimate(self, frame: Frame) -> tuple[np.ndarray, Iterator[AnyArray]]:
        """Correct a frame, and give the mask of its known pixels and its channels in strips."""
        (rows, cols), flat, shape = self.sensor.tile_shape, self.flat, frame.values.shape
        require(shape[0] >= 2 * rows and shape[1] >= 2 * cols, "is smaller than two tiles a side")
        readings = frame.readings(self.sensor)[..., 0]
        known = np.ones(shape, bool) if frame.mask is None else frame.mask
        if flat:
            readings = flat.above_dark(readings[..., None], frame)[..., 0]
        if flat and flat.white is not None and flat.shading is not None:
            known = known & (flat.shading[..., 0] > 0)
            white = tiled(np.float32(flat.white), shape) * flat.shading
            readings = known * readings / white[..., 0].clip(1e-6)
        else:
            readings *= frame.encoding.white - frame.encoding.black
        if flat and flat.defects.any():  # Dead and hot pixels take their cell's local median.
            for pixels, plane, near in planes(self.sensor, readings[..., None]):
                np.copyto(plane, near, where=flat.defects[pixels])
        # Readings that share the frame's peak were clipped, whatever its full scale is.
        at_peak = frame.values == frame.values.max()
        usable = known & ~(at_peak & (at_peak.sum() > 1))
        demosaicer = fit_demosaicer(packaged_network(), readings, (rows, cols), usable)
        linear = dataclasses.replace(self.sensor, encoding=Encoding())
        return known, recover_strips(linear, demosaicer, readings, fitted=True)
