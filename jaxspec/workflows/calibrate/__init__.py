"""Calibrating a real camera: from its curves, a colour chart, or photos paired with cubes."""

from jaxspec.workflows.calibrate.curves import calibrate_camera

__all__ = ["calibrate_camera"]
