"""Fitting a system to the light at hand, and to its white and dark frames."""

import dataclasses
from collections.abc import Callable

import numpy as np

from jaxspec.calibration.flat_field import FlatField, White
from jaxspec.calibration.light import check_white, estimate_light
from jaxspec.errors import blame, require
from jaxspec.imaging import Camera, Encoding, Noise
from jaxspec.imaging.mosaic import tiled
from jaxspec.priors import GaussianPrior
from jaxspec.reconstruct import System
from jaxspec.reconstruct.missing import predictor
from jaxspec.reconstruct.references import References, cell_responses
from jaxspec.reconstruct.relighting import Relighting, under_light
from jaxspec.reconstruct.system import resting_on
from jaxspec.spectra import Curves

_SAME_LIGHT = 1.25  # The most that channels' whites may differ from a fixed model's, as a ratio.
_TYPICAL_REFLECTANCE = 0.25


def adapt(
    system: System,
    references: References,
    relighting: Relighting | None,
    flat: FlatField | None,
    light: np.ndarray | None,
    target: np.ndarray,
    prior: Callable[[], GaussianPrior],
) -> System:
    """Fit a system to a light and to white and dark frames.

    Spectra are on the bands of `relighting`, or without one, on the system's.

    Args:
        system: As it is stored.
        references: How its frames are read.
        relighting: If its reconstructor can be built again. Otherwise the light must be its own.
        flat: From the white and dark frames, if there are any.
        light: Unless given, it is estimated from the white frame, or else is the stored system's.
        target: The white target's reflectance.
        prior: Gives the prior by which dead pixels are filled in. It is called if there are any.
    """
    white = flat.white if flat else None
    camera, gain, misfit = system.camera, references.gain, False
    if relighting:
        if flat and white:
            with blame("`white`"):
                misfit = check_white(relighting, white.levels, flat.phase is not None)
            light = _light_in(white, relighting, target) if light is None else light
        camera = under_light(relighting.camera, relighting.light if light is None else light)
    if white:
        camera = _matched(camera, white, target, fixed=not relighting)
    whites = cell_responses(camera) @ target
    if flat and white:
        wanted = tiled(np.float32(whites * camera.used_cells), flat.dark.shape, flat.phase)
        usable = ~(flat.defects | white.unlit)
        gain = np.divide(wanted, white.signal, np.zeros_like(wanted), where=usable)
        if relighting:
            camera = _flat_fielded(camera, gain, whites.mean(), white.frames)

    measured = {"whites": whites, "gain": gain, "misfit": misfit}
    if relighting and light is not None:
        system = dataclasses.replace(relighting.system(camera, system.origin), task=system.task)
        measured["light"] = Curves(light / light.max(), camera.wavelengths, "light")
    if flat:
        measured["dark"] = flat.dark
        if white and white.unlit.any():
            measured["lit"] = ~resting_on(white.unlit, system.reconstructor)
        if flat.defects.any():
            measured["defects"] = flat.defects
            measured["fill"] = predictor(prior(), camera, flat.defects, flat.phase or (0, 0))
    quantity = "reflectance" if white or references.ratio else system.camera.target
    return dataclasses.replace(
        system,
        camera=dataclasses.replace(system.camera, target=quantity),
        references=dataclasses.replace(references, **measured),
    )


def _light_in(white: White, relighting: Relighting, target: np.ndarray) -> np.ndarray:
    """Estimate the white frame's light, as a smooth change of the one that the run is made for."""
    camera = under_light(relighting.camera, relighting.light)
    responses = cell_responses(camera) * target * camera.used_cells[..., None]
    change = estimate_light(responses, white.levels, camera.wavelengths, camera.shots)
    return relighting.light * change.power


def _matched(camera: Camera, white: White, target: np.ndarray, fixed: bool) -> Camera:
    """Scale each channel to read what it did of the target, unless its reconstructor is fixed."""
    channels = camera.operator.curve_map(*camera.tile_shape).ravel()
    measured, expected = (
        np.bincount(channels, cells.ravel(), len(camera.responses)).clip(1e-9)
        for cells in (white.levels, cell_responses(camera) @ target)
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


def _flat_fielded(camera: Camera, gain: np.ndarray, level: float, white_frames: int) -> Camera:
    """Give a camera the noise of its corrected readings, which have no codes and no ceiling.

    It grows with the gain, and takes in the noise of the white frames, which read `level`.
    """
    gains, before = gain[gain > 0], camera.reading_noise
    read, shot = before.read * np.sqrt(np.mean(gains**2)), before.shot * gains.mean()
    of_white = _TYPICAL_REFLECTANCE * (shot + read**2 / level) / white_frames
    noise = Noise(float(read), float(shot + of_white))
    return dataclasses.replace(camera, noise=noise, encoding=Encoding(), clips=False)
