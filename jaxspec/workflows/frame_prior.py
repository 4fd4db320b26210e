"""Readying a system for real frames."""

import dataclasses

import numpy as np

from jaxspec.datasets.priors import packaged_priors
from jaxspec.imaging import Spread
from jaxspec.reconstruct import System
from jaxspec.reconstruct.alignment import may_move
from jaxspec.reconstruct.frame_prior import FramePrior
from jaxspec.reconstruct.relighting import Relighting, under_light
from jaxspec.reconstruct.windows import without_channels
from jaxspec.spectra import VISIBLE, as_grid, covers


def with_frame_prior(system: System, relighting: Relighting | None, command: str | None) -> System:
    """Add what is expected of a system's frames, unless there is nothing to judge them by.

    Args:
        system: As it is stored.
        relighting: The camera on all the bands that it sees, and its prior, if they are kept.
        command: The one that made the system.
    """
    camera = system.camera
    is_real = command == "calibrate" or bool(camera.active_area)
    is_photo = camera.tile is None and not (may_move(camera) or is_real)
    if camera.pipeline or is_photo or without_channels(camera):
        return system
    return dataclasses.replace(system, prior=frame_prior(system, relighting, is_real))


def frame_prior(system: System, relighting: Relighting | None, is_real: bool) -> FramePrior:
    """Take a system's own prior, or the packaged one, which is stretched over a wider grid."""
    camera, grid = system.camera, system.camera.wavelengths
    if relighting:
        if grid != relighting.camera.wavelengths:
            camera = under_light(relighting.camera, relighting.light)
        return relighting.frame_prior(camera, is_real)
    if not camera.spread.is_symmetric:  # Frames are judged by means, which no lens changes.
        camera = dataclasses.replace(camera, spread=Spread(crosstalk=camera.spread.crosstalk))
    if not covers(VISIBLE, grid):
        grid = as_grid(np.linspace(VISIBLE[0], VISIBLE[-1], len(grid)))
    return FramePrior(camera, packaged_priors(grid).gaussian, is_real=is_real)
