"""Refusing a frame that a system would misread."""

from collections.abc import Callable, Sequence

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera
from jaxspec.imaging.frame import Frame
from jaxspec.imaging.mosaic import tiled
from jaxspec.reconstruct.mixture import Mixture
from jaxspec.reconstruct.phase import better_phases, better_swap, lead_with_gains
from jaxspec.reconstruct.references import cell_responses
from jaxspec.reconstruct.system import System

_CLEAR_LEAD = 3.0  # In nats a window.
_SAME_WHITES = 1.03  # Channels that differ less on white read the same, raw or as a ratio.

type Models = Callable[..., Mixture]
"""Gives the mixture that judges a camera's frames, or with `first_shot`, those of that shot."""


def check_frame(
    system: System,
    stored: Frame,
    frame: Frame,
    models: Models,
    may_be_ratio: bool,
    keep_order: bool,
) -> None:
    """Refuse a frame that seems to be a ratio, to be shifted, or to have its shots out of order.

    Args:
        system: From `flat_field`.
        stored: The frame as it was read.
        frame: The same after its correction.
        models: Gives the mixtures that judge it.
        may_be_ratio: Whether it is open if the frame was divided by a white frame already.
        keep_order: Whether a rig's shots are to be taken as they come.
    """
    camera, sensor, values = system.camera, system.sensor, np.atleast_3d(frame.values)
    if may_be_ratio:
        _check_raw(sensor, stored, models)
    if frame.phase is None and sensor.tile_shape != (1, 1):
        judged, first_shot = camera, values[..., 0]
        if system.references and system.references.corrects:
            # As the sensor would have read the scene under its own light.
            gains = cell_responses(sensor).sum(axis=-1) / system.references.whites.clip(1e-6)
            judged, first_shot = (
                sensor,
                first_shot * tiled(np.float32(gains[..., 0]), values.shape, None),
            )
        refuse_phases(better_phases(models(judged, first_shot=True), first_shot, frame.encoding))
    if sensor.shots > 1 and not keep_order:
        swap = better_swap(models(camera), _from_first_cell(frame, camera), frame.encoding)
        if swap:
            raise InputError(
                f"fits the rig far better with shots {swap[0] + 1} and {swap[1] + 1} swapped; give "
                "them in the order of the report, or add `keep_order` if they are"
            )


def refuse_phases(better: Sequence[tuple[int, ...]]) -> None:
    """Refuse a frame if there are phases that fit it far better. The best comes first."""
    ways = " or ".join(f"`phase` {row} {col}" for row, col in better[:3])
    require(
        not better,
        f"fits the model far better with the tile shifted, as after a crop; give {ways}, or "
        "`phase` 0 0 if it does start on the first cell",
    )


def _check_raw(camera: Camera, frame: Frame, models: Models) -> None:
    """Refuse a frame of floats that may have been divided by a white frame already.

    Floats that are no codes of the camera must show that they are raw. Without stated codes,
    they are taken as raw unless they show otherwise.
    """
    whites, bits = cell_responses(camera).sum(axis=-1).clip(1e-6), camera.encoding.bits or 0
    if frame.values.dtype.kind != "f" or whites.max() < _SAME_WHITES * whites.min():
        return
    sample = np.float64(frame.values[::7, ::7])
    full_scales = {1, 2**bits - 1, 2**bits, 2**16 - 1} - {0}
    if any(np.allclose(top * sample, np.rint(top * sample), 0, 0.01) for top in full_scales):
        return
    lead = lead_with_gains(models(camera), _from_first_cell(frame, camera), frame.encoding, whites)
    require(
        lead < (-_CLEAR_LEAD if bits else _CLEAR_LEAD),
        "holds floats that may be divided by a white frame already; give `holds` ratio if they are "
        "(raw - dark) / (white - dark), or `holds` raw if they are the sensor's readings",
    )


def _from_first_cell(frame: Frame, camera: Camera) -> np.ndarray:
    top, left = np.negative(frame.phase or (0, 0)) % camera.tile_shape
    return np.atleast_3d(frame.values[top:, left:])
