"""What is done to a frame before it is reconstructed: correcting, mending, checking, fitting."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxspec.arrays import AnyArray
from jaxspec.imaging import Camera, Encoding
from jaxspec.imaging.frame import Frame
from jaxspec.imaging.mosaic import tiled
from jaxspec.reconstruct.alignment import Motion, motion_of
from jaxspec.reconstruct.cell_means import cell_means, scaled_by
from jaxspec.reconstruct.diagnosis import Chance, Doubts, check_frame
from jaxspec.reconstruct.frame_prior import FramePrior
from jaxspec.reconstruct.misfit import Misfit, fit_misfit
from jaxspec.reconstruct.missing import mend, widened
from jaxspec.reconstruct.references import References
from jaxspec.reconstruct.tile_means import TileMeans
from jaxspec.reconstruct.tiling import recover_strips
from jaxspec.reconstruct.uncertainty import Uncertainty

_WIDEST_MARGIN = 7  # Pixels. Farther from a spoiled reading, an estimate has its usual error.
_OVER_WHITE = 2  # A scene's misfit may be this many times that of its white.
_FOR_COLOURS = {"spacing": 1, "most": 14, "width": 1}
_FOR_GAINS = {"spacing": 12, "most": 32}


class Estimate(NamedTuple):
    """A frame's cube before it is computed, so that a large one can be written as it is made.

    Attributes:
        camera: Says how the frame's values are encoded.
        reconstructor: What reconstructs them.
        frame: After any correction.
        mask: False where the cube is not known.
        clipped: How many of its pixels are masked because of clipped readings.
        misfit: How the camera differs from its curves, if the frame shows that it does.
        motion: How its shots had moved, if they had.
    """

    camera: Camera
    reconstructor: Any
    frame: Frame
    mask: np.ndarray
    clipped: int
    misfit: Misfit | None
    motion: Motion | None

    def strips(self, fitted: bool = True) -> Iterator[AnyArray]:
        """Yield the cube's values in strips of rows. `fitted` is as for `recover_strips`."""
        if isinstance(self.reconstructor, TileMeans):
            return iter([self.reconstructor(np.atleast_3d(self.frame.values))])
        return self._strips(self.reconstructor, fitted)

    def uncertainty(self, fitted: bool = True) -> np.ndarray:
        """Give each pixel's expected RMS error, and NaN where the cube is masked."""
        added = self.misfit.error(np.atleast_3d(self.frame.values)) if self.misfit else 0
        if isinstance(self.reconstructor, TileMeans):
            stated = np.sqrt(self.reconstructor.error)
            added = _by_tile(added, self.camera.tile_shape)[:, 0, :, 0] if self.misfit else 0
        else:
            strips = self._strips(Uncertainty(self.reconstructor), fitted)
            stated = np.concatenate(list(strips))[..., 0]
        return np.where(self.mask, np.hypot(stated, added), np.float32(np.nan))

    def _strips(self, reconstructor: Any, fitted: bool) -> Iterator[AnyArray]:
        # Parts change the cube of a method that is not local, so it is always cut in one way.
        fitted = fitted or not reconstructor.footprint.local
        values, phase = self.frame.values, self.frame.phase or (0, 0)
        return recover_strips(self.camera, reconstructor, values, phase, fitted=fitted)


def prepare(
    stored: Frame,
    sensor: Camera,
    reconstructor: Any,
    references: References,
    prior: FramePrior | None,
) -> Estimate:
    """Correct a frame, fill in its missing readings, check it, and fit the camera's gains to it.

    Without a prior, the camera is believed, and every clipped reading spoils its neighbours.
    """
    correction, phase, tile = references.correction, stored.phase or (0, 0), sensor.tile_shape
    frame, camera = stored, dataclasses.replace(sensor, encoding=stored.encoding)
    if prior or correction:
        readings = references.correct(stored.readings(sensor), stored)
        values = readings.reshape(stored.values.shape)
        frame = dataclasses.replace(stored, values=values, encoding=Encoding())
        camera = dataclasses.replace(sensor, encoding=Encoding(), pipeline=None, stray=None)
        if (seeing := prior.camera if prior else sensor).stray is not None:
            readings -= seeing.stray_light(readings.shape, phase)

    margin = min(reconstructor.footprint.reach, 2 * max(tile) + 1, _WIDEST_MARGIN)
    unknown = np.zeros(stored.values.shape[:2], bool) if stored.mask is None else ~stored.mask
    if correction and correction.unlit is not None:
        unknown |= widened(correction.unlit, margin)
    dead, clipped = correction.defects if correction else None, np.atleast_3d(stored.clipped)
    if clipped.any():
        clipped = clipped & ~unknown[..., None]
        if sensor.unused:
            clipped &= tiled(sensor.used_cells, clipped.shape, phase)
        if dead is not None:
            clipped &= ~dead
        if references.holds == "ratio":  # A ratio may well pass 1, so only a plateau counts.
            clipped &= np.atleast_3d(stored.values == stored.values.max())
    lost = spoiling = clipped.any(axis=2)
    if prior and (dead is not None or spoiling.any()):
        lost, spoiling = mend(prior, readings, clipped, dead, phase)
    spoiled = (lost | widened(spoiling, margin)) & ~unknown

    misfit = motion = None
    if prior and references.align and (motion := motion_of(readings, sensor)):
        readings = motion.undo(readings)
        unknown, spoiled = (
            motion.undo_mask(np.broadcast_to(each[..., None], readings.shape)).any(axis=2)
            for each in (unknown, spoiled)
        )
        spoiled &= ~unknown
    if prior:
        whole: AnyArray = readings
        if isinstance(reconstructor, TileMeans):  # Video is worth compiling for.
            whole = jax.device_put(readings)
        left_out = _any_in_tile(unknown | spoiling, tile)
        colours = cell_means(whole, left_out, tile, **_FOR_COLOURS)
        has_white = correction and correction.field and correction.field.white is not None
        doubts = Doubts(
            phase=stored.phase is None,
            order=not references.keep_order,
            ratio=_chance_of_a_ratio(stored, sensor, references) if prior.is_real else None,
            camera=references.fit and sensor.tile is not None and not has_white,
        )
        check_frame(prior, colours, phase, doubts)
        # A white has measured the gains, so a far larger misfit is the scene's own colour.
        most = _OVER_WHITE * correction.misfit if correction and has_white else np.inf
        if references.fit and max(tile) > 1 and most:
            misfit = fit_misfit(prior, cell_means(whole, left_out, tile, **_FOR_GAINS), phase)
            misfit = misfit if misfit and misfit.size <= most else None
        values = np.asarray(scaled_by(whole, misfit.gains) if misfit else whole)
        frame = dataclasses.replace(frame, values=values.reshape(stored.values.shape))
    if isinstance(reconstructor, TileMeans):
        top, left = (np.negative(phase) % tile).tolist()
        place = frame.georeference and frame.georeference.binned(top, left, *tile)
        frame = dataclasses.replace(frame, values=frame.values[top:, left:], georeference=place)
        unknown, spoiled = (_any_in_tile(each[top:, left:], tile) for each in (unknown, spoiled))
    mask = ~(unknown | spoiled)
    return Estimate(
        camera, reconstructor, frame, mask, int(np.count_nonzero(spoiled)), misfit, motion
    )


def _chance_of_a_ratio(stored: Frame, sensor: Camera, references: References) -> Chance | None:
    """Say how likely a real frame is to be divided by white already, unless that is settled."""
    bits = sensor.encoding.bits or 0
    # A chart of floats was whatever the frames are, raw or not.
    if references.holds == "ratio" or (sensor.doubt is not None and not bits):
        return None
    if references.holds or _holds_codes(stored.values, bits):
        return "unlikely" if references.fit else None
    return "likely" if bits else "possible"


def _holds_codes(values: np.ndarray, bits: int) -> bool:
    """Check for integers, or for floats that are whole codes over some usual full scale."""
    sample, full_scales = values[::7, ::7], {1, 2**bits - 1, 2**bits, 2**16 - 1} - {0}
    scaled = (top * np.float64(sample) for top in full_scales)
    return values.dtype.kind != "f" or any(np.allclose(x, np.rint(x), 0, 0.01) for x in scaled)


def _by_tile(plane: Any, tile: tuple[int, int]) -> np.ndarray:
    """View the whole tiles of a plane as (down, rows, across, cols)."""
    down, across = np.floor_divide(plane.shape, tile)
    return plane[: down * tile[0], : across * tile[1]].reshape(down, tile[0], across, tile[1])


def _any_in_tile(marked: np.ndarray, tile: tuple[int, int]) -> np.ndarray:
    """Mark each whole tile that has a marked pixel."""
    if not marked.any():
        return np.zeros(np.floor_divide(marked.shape, tile), bool)
    rows = _by_tile(marked, tile).any(axis=1)
    return np.any([rows[..., col] for col in range(tile[1])], axis=0)  # Short last axes are slow.
