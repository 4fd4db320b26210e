"""Setting a system up for the light at hand, and for its white and dark frames."""

import dataclasses
from typing import Any

import numpy as np

from jaxspec.calibration import checks
from jaxspec.calibration.flat_field import FlatField
from jaxspec.calibration.light import cell_responses, estimate_light
from jaxspec.datasets.lights import extended
from jaxspec.errors import blame, require
from jaxspec.imaging import Camera, Encoding
from jaxspec.imaging.mosaic import tiled
from jaxspec.reconstruct import System
from jaxspec.reconstruct.missing import predictor
from jaxspec.reconstruct.references import References
from jaxspec.reconstruct.relighting import Relighting, under
from jaxspec.reconstruct.system import resting_on
from jaxspec.spectra import Curves
from jaxspec.workflows.fitting import find_priors

_SAME_LIGHT = 1.25  # The most that channels' whites may differ from a fixed model's, as a ratio.


def set_up(
    system: System,
    start: References,
    relighting: Relighting | None,
    flat: FlatField | None,
    light: np.ndarray | None,
    target: Curves | float,
) -> System:
    """Fit a system to a light and to white and dark frames.

    Args:
        system: As it is stored.
        start: How its frames are read.
        relighting: If its reconstructor can be built again. Otherwise the light must be its own.
        flat: From the white and dark frames, if there are any.
        light: In each of the bands of `relighting`. Unless given, it is estimated from the white
            frame, or else is the stored system's.
        target: The white target's reflectance.
    """
    levels, phase = (flat.levels, flat.phase) if flat else (None, None)
    camera = relighting.camera if relighting else system.camera
    grid = camera.wavelengths
    white, misfit = np.full(len(grid), 1.0 if isinstance(target, Curves) else target), False
    if isinstance(target, Curves):
        white = extended("white_reflectance", target, grid, system.camera.wavelengths)
    if relighting and levels is not None:
        with blame("`white`"):
            misfit = checks.check_white(relighting, levels, phase is not None)
        if light is None:
            seen = cell_responses(under(camera, relighting.light)) * white
            seen *= camera.used_cells[..., None]
            light = relighting.light * estimate_light(seen, levels, grid, camera.shots).power
    if relighting:
        camera = under(camera, relighting.light if light is None else light)
    if levels is not None:
        camera = _matched(camera, levels, white, fixed=not relighting)
    whites, gain = cell_responses(camera) @ white, start.gain
    if flat and flat.white is not None:
        good, wanted = (
            ~(flat.defects | flat.unlit),
            tiled(np.float32(whites), flat.dark.shape, phase),
        )
        good &= tiled(camera.used_cells, good.shape, phase)
        gain = np.divide(wanted, flat.white, np.zeros_like(wanted), where=good)
        camera = _flat_fielded(camera, flat, gain, whites) if relighting else camera
    if relighting and light is not None:
        system = dataclasses.replace(relighting.system(camera, system.origin), task=system.task)
    if levels is not None or start.ratio:
        reflecting = dataclasses.replace(system.camera, target="reflectance")
        system = dataclasses.replace(system, camera=reflecting)
    found: dict[str, Any] = {"whites": whites, "misfit": misfit}
    if light is not None:
        found["light"] = Curves(light / light.max(), grid, "light")
    if flat:
        lit = ~resting_on(flat.unlit, system.reconstructor.footprint.reach)
        found |= {"dark": flat.dark, "gain": gain, "lit": None if lit.all() else lit}
    if flat and flat.defects.any():
        prior = (relighting.priors if relighting else find_priors(None, grid)).gaussian()
        fill = predictor(prior, camera, flat.defects, phase or (0, 0))
        found |= {"defects": flat.defects, "fill": fill}
    return dataclasses.replace(system, references=dataclasses.replace(start, **found))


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
