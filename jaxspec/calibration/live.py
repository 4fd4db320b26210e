"""A system that is set up for the light at hand, and takes raw frames one by one."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array

from jaxspec.calibration import checks
from jaxspec.calibration.flat_field import FlatField, readings_of
from jaxspec.calibration.light import cell_responses, estimate_light, used_cells
from jaxspec.datasets.lights import extended
from jaxspec.errors import blame, require
from jaxspec.evaluation.validation import find_priors
from jaxspec.imaging import Camera, Encoding
from jaxspec.io.frames import Frame, frame_of
from jaxspec.io.options import FrameSettings
from jaxspec.reconstruct import Reconstructor, System, Uncertainty, recover_strips
from jaxspec.reconstruct.missing import predictor
from jaxspec.reconstruct.relighting import Relighting, under
from jaxspec.spectra import Cube, Curves

type Holds = Literal["raw", "ratio"]

_FARTHEST = 32  # Pixels. A deep network reads further, but a reading's weight is slight by then.
_FITTED_SIZES = 2  # Upright and on its side. Frames of further sizes share one compilation.
_SAME_LIGHT = 1.25  # The most that channels' whites may differ from a fixed model's, as a ratio.


class Prepared(NamedTuple):
    """A frame that is ready for a reconstructor.

    Attributes:
        camera: Says how to decode the values.
        values: As stored, or after flat-fielding.
        phase: The tile's cell at the top left pixel.
        mask: False where the cube will not be known.
        clipped: How many pixels are masked because they rest on clipped readings.
        fitted: Whether it is worth compiling for a frame of this size.
    """

    camera: Camera
    values: np.ndarray
    phase: tuple[int, int]
    mask: np.ndarray
    clipped: int
    fitted: bool

    def strips(self, reconstructor: Reconstructor) -> Iterator[np.ndarray]:
        """Reconstruct it, as strips of rows from the top."""
        return recover_strips(
            self.camera, reconstructor, self.values, self.phase, fitted=self.fitted
        )


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class LiveSystem:
    """Turns a real camera's frames into cubes. `jaxspec.flat_field` makes one.

    Attributes:
        system: The camera after flat-fielding, and its reconstructor.
        sensor: The camera whose files are read.
        settings: How they are read.
        holds: Whether they are raw or are ratios, if the user said.
        real: Whether frames of floats could be ratios, as a simulation's are not.
        phase: That of the white and dark frames, if their files or the user state it.
        light: What it is built for, in any unit, if that is not its run's own.
        flat: What the white and dark frames showed.
        gain: What each reading is multiplied by, once its dark level is taken off.
        whites: What each cell then reads of the white target.
        fill: Predicts the readings of dead and hot pixels from the others.
        misfit: Whether no smooth light explains the white frame.
        keep_order: Whether a rig's shots are taken as they come, without a check.
    """

    system: System
    sensor: Camera
    settings: FrameSettings = FrameSettings()
    holds: Holds | None = None
    real: bool = False
    phase: tuple[int, int] | None = None
    light: Curves | None = None
    flat: FlatField | None = None
    gain: np.ndarray | float = 1.0
    whites: np.ndarray | None = None
    fill: csr_array | None = None
    misfit: bool = False
    keep_order: bool = False
    _sizes: dict[tuple[int, ...], int] = dataclasses.field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"LiveSystem({self.system!r})"

    @functools.cached_property
    def reconstructor(self) -> Any:
        """The system's, with its arrays moved to the device once for all frames."""
        return jax.device_put(self.system.reconstructor)

    @property
    def stores(self) -> Camera:
        """The camera as whose files frames are read: ratios have no codes and no black level."""
        ratio = self.holds == "ratio"
        return dataclasses.replace(self.sensor, encoding=Encoding()) if ratio else self.sensor

    def recover(self, frame: np.ndarray) -> Cube:
        """Estimate the cube of one frame, in the camera's codes or as floats from 0 to 1.

        It is compiled for the first frame alone. Pixels that rest on clipped readings are masked.
        """
        read, camera = frame_of(frame, self.stores, self.settings), self.system.camera
        self.check(read, first=read.values.shape not in self._sizes)
        ready = self.prepare(read)
        values = np.concatenate(list(ready.strips(self.reconstructor)))
        mask = None if ready.mask.all() else ready.mask
        return Cube(values, camera.wavelengths, camera.target, mask)

    def uncertainty(self, ready: Prepared) -> np.ndarray:
        """Give each pixel's expected RMS error, and NaN where its cube is masked."""
        strips = ready.strips(Uncertainty(self.reconstructor))
        return np.where(ready.mask, np.concatenate(list(strips))[..., 0], np.nan)

    def check(self, frame: Frame, first: bool = True) -> None:
        """Refuse a frame that seems to be a ratio, out of order, or if the `first`, shifted."""
        if self.real and not self.holds:
            checks.check_raw(self.sensor, frame)
        if first and not frame.phase and self.sensor.tile is not None:
            self._check_phase(frame)
        if self.sensor.shots > 1 and not self.keep_order:
            camera, values, (row, col), *_ = self.prepare(frame)
            rows, cols = camera.tile_shape
            aligned = values[-row % rows :, -col % cols :]
            checks.check_order(self.system.camera, aligned, camera.encoding)

    def _check_phase(self, frame: Frame) -> None:
        if self.whites is None or not (self.flat or self.holds == "ratio"):
            checks.check_phase(self.system.camera, frame)
        else:
            # As the sensor would have read the scene under its own light.
            values, own = self.prepare(frame).values, cell_responses(self.sensor).sum(axis=-1)
            gains = _tiled(own / self.whites.clip(1e-6), values.shape, (0, 0))
            values = values * gains.reshape(values.shape)
            frame = dataclasses.replace(frame, values=values, encoding=Encoding())
            checks.check_phase(self.sensor, frame)

    def prepare(self, frame: Frame) -> Prepared:
        """Flat-field a frame, fill in its dead and hot pixels, and find its mask."""
        phase, spoiled = frame.phase or (0, 0), np.atleast_3d(frame.clipped)
        known = np.ones(spoiled.shape[:2], bool) if frame.mask is None else frame.mask
        camera, values = dataclasses.replace(self.sensor, encoding=frame.encoding), frame.values
        if self.holds == "ratio":  # It is 1 wherever a reading equals the white one.
            spoiled = spoiled & np.atleast_3d(values == values.max())
        if self.sensor.unused:
            spoiled = spoiled & (_tiled(used_cells(self.sensor), spoiled.shape, phase) > 0)
        reach = self.system.reconstructor.footprint.reach
        if flat := self.flat:
            require(
                spoiled.shape == flat.dark.shape,
                "is {} x {}, but `white` or `dark` is {} x {}".format(
                    *spoiled.shape[:2], *flat.dark.shape[:2]
                ),
            )
            spoiled, known = spoiled & ~flat.defects, known & self._lit
        if flat or self.holds == "ratio":
            values = self._corrected(readings_of(self.sensor, frame), phase)
            camera = dataclasses.replace(camera, encoding=Encoding(), pipeline=None)
            values = values if camera.planes else values[..., 0]
        lost = _resting_on(spoiled & known[..., None], reach) & known
        fitted = self._sizes.setdefault(values.shape, len(self._sizes)) < _FITTED_SIZES
        return Prepared(camera, values, phase, known & ~lost, int(np.count_nonzero(lost)), fitted)

    @functools.cached_property
    def _lit(self) -> np.ndarray:
        assert self.flat
        return ~_resting_on(self.flat.unlit, self.system.reconstructor.footprint.reach)

    def _corrected(self, readings: np.ndarray, phase: tuple[int, int]) -> np.ndarray:
        if self.holds == "ratio":
            readings *= _tiled(np.asarray(self.whites), readings.shape, phase)
        elif self.flat:
            readings -= self.flat.dark
            readings *= self.gain
        if self.flat and self.fill is not None:
            readings[self.flat.defects] = self.fill @ readings.ravel()
        return readings


def set_up(
    start: LiveSystem,
    relighting: Relighting | None,
    flat: FlatField | None,
    light: np.ndarray | None,
    target: Curves | float,
) -> LiveSystem:
    """Fit a system to a light and to white and dark frames.

    Args:
        start: The system as it is stored, and how its frames are read.
        relighting: If its reconstructor can be built again. Otherwise the light must be its own.
        flat: From the white and dark frames, if there are any.
        light: In each of the bands of `relighting`. Unless given, it is estimated from the white
            frame, or else is the stored system's.
        target: The white target's reflectance.
    """
    system, phase = start.system, start.phase or (0, 0)
    levels = flat.levels if flat else None
    camera = relighting.camera if relighting else system.camera
    grid = camera.wavelengths
    white, misfit = np.full(len(grid), 1.0 if isinstance(target, Curves) else target), False
    if isinstance(target, Curves):
        white = extended("white_reflectance", target, grid, system.camera.wavelengths)
    if relighting and levels is not None:
        with blame("`white`"):
            misfit = checks.check_white(relighting, levels, start.phase is not None)
        if light is None:
            seen = cell_responses(under(camera, relighting.light)) * white
            seen *= used_cells(camera)[..., None]
            light = relighting.light * estimate_light(seen, levels, grid, camera.shots).power
    if relighting:
        camera = under(camera, relighting.light if light is None else light)
    if levels is not None:
        camera = _matched(camera, levels, white, fixed=not relighting)
    whites, gain = cell_responses(camera) @ white, start.gain
    if flat and flat.white is not None:
        good, wanted = ~(flat.defects | flat.unlit), _tiled(whites, flat.dark.shape, phase)
        good &= _tiled(used_cells(camera), good.shape, phase) > 0
        gain = np.divide(wanted, flat.white, np.zeros_like(wanted), where=good)
        camera = _flat_fielded(camera, flat, gain, whites) if relighting else camera
    if relighting and light is not None:
        system = dataclasses.replace(relighting.system(camera, system.origin), task=system.task)
    if levels is not None or start.holds == "ratio":
        reflecting = dataclasses.replace(system.camera, target="reflectance")
        system = dataclasses.replace(system, camera=reflecting)
    fill = None
    if flat and flat.defects.any():
        prior = (relighting.priors if relighting else find_priors(None, grid)).gaussian()
        fill = predictor(prior, camera, flat.defects, phase)
    named = None if light is None else Curves(light[None] / light.max(), grid, ("light",))
    found = {"light": named, "flat": flat, "gain": gain, "whites": whites, "fill": fill}
    return dataclasses.replace(start, system=system, misfit=misfit, **found)


def _flat_fielded(camera: Camera, flat: FlatField, gain: np.ndarray, whites: np.ndarray) -> Camera:
    """Give a camera the noise of its corrected readings, which have no codes and no ceiling."""
    noise = flat.noise(camera.reading_noise, gain, float(whites.mean()))
    return dataclasses.replace(camera, noise=noise, encoding=Encoding(), clips=False)


def _matched(camera: Camera, levels: np.ndarray, white: np.ndarray, fixed: bool) -> Camera:
    """Scale each channel to read what it did of the target, unless its reconstructor is fixed."""
    channels = camera.operator.curve_map(*camera.tile_shape).ravel()
    measured, expected = (
        np.bincount(channels, each.ravel(), len(camera.responses)).clip(1e-9)
        for each in (levels, cell_responses(camera) @ white)
    )
    scales = np.where(camera.used, measured / expected, np.median(measured / expected))
    if fixed:
        require(
            scales[channels].max() <= _SAME_LIGHT * scales[channels].min(),
            "`white`: shows another light than this model was made for, and the model cannot be "
            "built again; calibrate its camera anew, or train it for this light",
        )
        return camera
    return dataclasses.replace(camera, responses=(camera.responses * scales[:, None]).astype("f4"))


def _tiled(cells: np.ndarray, shape: tuple[int, ...], phase: tuple[int, int]) -> np.ndarray:
    rows, cols = ((np.arange(shape[n]) + phase[n]) % cells.shape[n] for n in (0, 1))
    return cells.astype(np.float32)[rows][:, cols]


def _resting_on(readings: np.ndarray, reach: int) -> np.ndarray:
    """Mark the pixels whose estimates use any of these readings."""
    if not (pixels := readings.any(axis=2)).any():
        return pixels
    return ndimage.maximum_filter(pixels, 2 * min(reach, _FARTHEST) + 1)
