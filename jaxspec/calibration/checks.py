"""Asking about frames that a camera's model would misread."""

import dataclasses
import functools
import math

import numpy as np

from jaxspec.calibration.light import cell_responses, estimate_light
from jaxspec.datasets.priors import packaged_priors
from jaxspec.defaults import DEFAULT_NOISE
from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera, Encoding, Noise
from jaxspec.imaging.frame import Frame
from jaxspec.imaging.mosaic import tiled
from jaxspec.io.cache import cached
from jaxspec.io.camera import camera_to_json
from jaxspec.io.run import STORED_TYPES
from jaxspec.reconstruct import Mixture, System, build_mixture
from jaxspec.reconstruct.phase import better_phases, better_swap, lead_with_gains
from jaxspec.reconstruct.relighting import Relighting
from jaxspec.spectra import VISIBLE, as_grid, covers

_POOR_FIT, _FAR_BETTER = 3.0, 4.0  # A light's cost, and how many times lower another's must be.
_CLEAR_LEAD = 3.0  # In nats a window.
_SAME_WHITES = 1.03  # Channels that differ less on white read the same, raw or as a ratio.


@functools.lru_cache(maxsize=4)
def phase_model(camera: Camera, first_shot: bool = False) -> Mixture:
    """Build the packaged mixture for this camera. On a wider grid, its spectra are stretched."""
    camera = camera.shot(0) if first_shot and camera.shots > 1 else camera

    def build() -> Mixture:
        own = camera.wavelengths
        grid = (
            own if covers(VISIBLE, own) else as_grid(np.linspace(VISIBLE[0], VISIBLE[-1], len(own)))
        )
        noise = Noise(max(np.asarray(camera.noise.read).item(), DEFAULT_NOISE), camera.noise.shot)
        return build_mixture(
            packaged_priors(grid).mixture, dataclasses.replace(camera, noise=noise)
        )

    return cached(["phase", camera_to_json(camera)], STORED_TYPES, build)


def check_frame(
    system: System, stored: Frame, frame: Frame, may_be_ratio: bool, keep_order: bool
) -> None:
    """Refuse a frame that seems to be a ratio, to be shifted, or to have its shots out of order."""
    references, sensor = system.references, system.sensor
    assert references
    if may_be_ratio:
        _check_raw(sensor, stored)
    doubts_phase = frame.phase is None and math.prod(sensor.tile_shape) > 1
    camera, values = system.camera, np.atleast_3d(frame.values)
    if doubts_phase and references.corrects and references.whites is not None:
        # As the sensor would have read the scene under its own light.
        gains = cell_responses(sensor).sum(axis=-1) / references.whites.clip(1e-6)
        _check_phase(sensor, values * tiled(np.float32(gains), values.shape, None), frame.encoding)
    elif doubts_phase:
        _check_phase(camera, values, frame.encoding)
    if sensor.shots > 1 and not keep_order:
        top, left = np.negative(frame.phase or (0, 0)) % camera.tile_shape
        if swap := better_swap(phase_model(camera), values[top:, left:], frame.encoding):
            raise InputError(
                f"fits the rig far better with shots {swap[0] + 1} and {swap[1] + 1} swapped; give "
                "them in the order of the report, or add `keep_order` if they are"
            )


def _check_phase(camera: Camera, values: np.ndarray, encoding: Encoding) -> None:
    _refuse_phases(better_phases(phase_model(camera, first_shot=True), values[..., 0], encoding))


def check_white(relighting: Relighting, levels: np.ndarray, phase_is_stated: bool) -> bool:
    """Refuse a white frame that no light explains, if another phase or other filters would.

    Args:
        relighting: The camera.
        levels: The white frame's mean at each cell.
        phase_is_stated: If so, other phases are not tried.

    Returns:
        Whether it fits poorly all the same, as under a lamp with narrow lines.
    """
    camera = relighting.camera
    own = cell_responses(camera) * camera.used_cells[..., None]

    def cost_of(readings: np.ndarray) -> float:
        return estimate_light(own, readings, camera.wavelengths, camera.shots).cost

    if (cost := cost_of(levels)) < _POOR_FIT:
        return False
    phases = [] if phase_is_stated else list(np.ndindex(camera.tile_shape))[1:]
    shifted = {phase: cost_of(np.roll(levels, phase, (0, 1))) for phase in phases}
    better = [phase for phase in phases if _FAR_BETTER * shifted[phase] < cost]
    _refuse_phases(sorted(better, key=shifted.__getitem__))
    turned = [levels[::-1], levels[:, ::-1], levels[::-1, ::-1]]
    if len(levels) == levels.shape[1]:
        turned.append(levels.swapaxes(0, 1))
    rolled = (np.roll(each, by, (0, 1)) for each in turned for by in np.ndindex(camera.tile_shape))
    require(
        all(_FAR_BETTER * cost_of(each) >= cost for each in rolled),
        "fits the model far better flipped or turned; save all frames as the sensor reads them",
    )
    costs = {
        name: estimate_light(responses[camera.tile], levels[..., 0], relighting.filter_grid).cost
        for name, responses in relighting.filter_sets.items()
    }
    if costs and _FAR_BETTER * costs[best := min(costs, key=costs.__getitem__)] < cost:
        require(
            best == relighting.filter_set,
            f"fits the filters {best} far better than this model's, {relighting.filter_set}; "
            f"calibrate again with `filter_set` {best}",
        )
    return True


def _check_raw(camera: Camera, frame: Frame) -> None:
    """Refuse a frame of floats that may have been divided by a white frame already.

    Floats that are no codes of the camera must show that they are raw. Without stated codes,
    they are taken as raw unless they show otherwise.
    """
    whites, bits = cell_responses(camera).sum(axis=-1).clip(1e-6), camera.encoding.bits
    if frame.values.dtype.kind != "f" or whites.max() < _SAME_WHITES * whites.min():
        return
    sample = np.float64(frame.values[::7, ::7])
    units = 1, 2 ** (bits or 0) - 1, 2 ** (bits or 0), 2**16 - 1
    if any(unit and np.allclose(unit * sample, np.rint(unit * sample), 0, 0.01) for unit in units):
        return
    row, col = frame.phase or (0, 0)
    values = np.atleast_3d(frame.values[-row % len(whites) :, -col % whites.shape[1] :])
    lead = lead_with_gains(phase_model(camera), values, frame.encoding, whites)
    require(
        lead < (-_CLEAR_LEAD if bits else _CLEAR_LEAD),
        "holds floats that may be divided by a white frame already; give `holds` ratio if they are "
        "(raw - dark) / (white - dark), or `holds` raw if they are the sensor's readings",
    )


def _refuse_phases(better: list[tuple[int, ...]]) -> None:
    if better:
        ways = " or ".join(f"`phase` {row} {col}" for row, col in better[:3])
        raise InputError(
            f"fits the model far better with the tile shifted, as after a crop; give {ways}, or "
            "`phase` 0 0 if it does start on the first cell"
        )
