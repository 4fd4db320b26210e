"""Fitting a system to the light at hand, and to its white, flat and dark frames."""

import dataclasses

import numpy as np

from jaxspec.calibration.light import check_one_exposure, estimate_light
from jaxspec.errors import blame, require
from jaxspec.imaging import Camera, Encoding, Noise
from jaxspec.imaging.mosaic import tiled
from jaxspec.reconstruct import System, build_tile_means
from jaxspec.reconstruct.alignment import may_move
from jaxspec.reconstruct.cell_means import CellMeans
from jaxspec.reconstruct.diagnosis import Doubts, check_frame
from jaxspec.reconstruct.frame_prior import FramePrior, cell_responses
from jaxspec.reconstruct.misfit import fit_misfit
from jaxspec.reconstruct.references import Correction, FlatField, References
from jaxspec.reconstruct.relighting import Relighting, folded, under_light
from jaxspec.spectra import Curves

_SAME_LIGHT = 1.25  # The most that channels' whites may differ from a fixed model's, as a ratio.
_TYPICAL_REFLECTANCE = 0.25


def adapt(
    system: System,
    relighting: Relighting | None,
    field: FlatField | None,
    light: np.ndarray | None,
    target: np.ndarray,
    exposures: tuple[np.ndarray, np.ndarray] | None,
    by_tile: bool,
) -> System:
    """Fit a system to a light and to reference frames. Spectra are on the bands of its prior.

    Args:
        system: As it is stored, with its prior and with how its frames are read.
        relighting: If its reconstructor can be built again. Otherwise the light must be its own.
        field: From the reference frames, if there are any.
        light: Unless given, it is estimated from the white, or else is the stored system's.
        target: The white target's reflectance.
        exposures: Those of the scenes and of the white, for each reading of a pixel.
        by_tile: Whether one spectrum a tile is wanted.
    """
    prior = system.prior
    references, sensor, white = system.references, system.camera, field.white if field else None
    assert prior
    if relighting and light is not None:
        prior = relighting.frame_prior(under_light(relighting.camera, light), prior.is_real)
    camera, misfit, longer = prior.camera, 0.0, _relative_exposures(sensor, exposures)

    if field and white is not None:
        white = white * (exposures[0] / exposures[1] if exposures else 1)
        with blame("`white`"):
            if not exposures and may_move(camera) and camera.shots == 1:
                unlit = relighting.camera if relighting else camera
                check_one_exposure(white[0, 0], target, camera, unlit)
            misfit = _checked_misfit(prior, white / longer, field.phase, references)
        if relighting and light is None:
            light = relighting.light * _change_of_light(camera, white / longer, target)
            camera = under_light(relighting.camera, light)
        camera = _matched(camera, white if relighting else white / longer, target, not relighting)
        whites = _whites(camera, target)
        gain = _gain(whites * camera.used_cells / white.clip(1e-9), field)
        if relighting:
            camera = _flat_fielded(camera, gain, whites.mean(), field.frames)
        # The white has taken out the gains that would show a shift of the filters.
        prior = dataclasses.replace(prior, camera=camera, shifted=None, is_real=True)
    else:
        gain = _gain(np.ones(camera.used_cells.shape) / longer, field)

    if light is not None:
        power = Curves(light / light.max(), camera.wavelengths, "light")
        references = dataclasses.replace(references, light=power)
    if (is_ratio := references.holds == "ratio") or field or exposures:
        # Ratios have no codes.
        sensor = dataclasses.replace(sensor, encoding=Encoding()) if is_ratio else sensor
        whites, has_white = _whites(camera, target), is_ratio or white is not None
        correction = Correction(sensor, whites, has_white, gain, misfit, field)
        references = dataclasses.replace(references, correction=correction)
    if by_tile:
        bands = slice(*prior.wanted)
        built = System(folded(camera, bands), build_tile_means(prior.scenes, camera, bands))
    else:
        built = relighting.system(camera) if relighting and light is not None else system
    return System(built.camera, built.reconstructor, system.origin, system.task, references, prior)


def _relative_exposures(camera: Camera, exposures: tuple[np.ndarray, ...] | None) -> np.ndarray:
    """Compare each reading's exposure with that which the model gives it, up to one factor."""
    depth = camera.operator.depth
    if not exposures:
        return np.ones(depth)
    nominal = np.ravel(camera.exposure)
    longer = exposures[0] / nominal.repeat(depth // len(nominal))
    return longer / np.exp(np.log(longer).mean())


def _gain(by_cell: np.ndarray, field: FlatField | None) -> np.ndarray:
    """Spread each cell's gain over the frame, and take out any shading."""
    if not field:
        return np.float32(by_cell[0, 0])
    gain = np.ascontiguousarray(tiled(np.float32(by_cell), field.dark.shape, field.phase))
    if field.shading is None:
        return gain
    return np.divide(gain, field.shading, np.zeros_like(gain), where=field.shading > 0)


def _checked_misfit(
    prior: FramePrior, white: np.ndarray, phase: tuple[int, int] | None, references: References
) -> float:
    """Judge the white as a frame of one colour, and give the typical error of its cells."""
    means = CellMeans(white[None, None], np.inf)
    may_be_another = references.fit and prior.camera.tile is not None
    doubts = Doubts(phase is None, not references.keep_order, None, may_be_another)
    check_frame(prior, means, (0, 0), doubts)
    misfit = fit_misfit(prior, means, (0, 0))
    return misfit.size if misfit else 0.0


def _change_of_light(camera: Camera, white: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Estimate the white's light, as a smooth multiple of the one that the camera is under."""
    responses = cell_responses(camera) * target * camera.used_cells[..., None]
    return estimate_light(responses, white, camera.wavelengths, camera.shots)


def _matched(camera: Camera, white: np.ndarray, target: np.ndarray, fixed: bool) -> Camera:
    """Scale each channel to read what it did of the target, unless its reconstructor is fixed."""
    channels = camera.operator.curve_map(*camera.tile_shape).ravel()
    measured, expected = (
        np.bincount(channels, cells.ravel(), len(camera.responses)).clip(1e-9)
        for cells in (white, _whites(camera, target))
    )
    scales = np.where(camera.used, measured / expected, np.median(measured / expected))
    if fixed:
        require(
            scales[channels].max() <= _SAME_LIGHT * scales[channels].min(),
            "`white`: shows another light than this model was made for, and the model cannot be "
            "built again; calibrate its camera anew, or train it for this light",
        )
        return camera
    responses = (camera.responses * scales[:, None]).astype("f4")
    stray = None if camera.stray is None else (camera.stray * scales).astype("f4")
    return dataclasses.replace(camera, responses=responses, stray=stray)


def _whites(camera: Camera, target: np.ndarray) -> np.ndarray:
    """Give what each cell reads of the white target."""
    return cell_responses(camera) @ target + camera.stray_light(camera.tile_shape)


def _flat_fielded(camera: Camera, gain: np.ndarray, level: float, white_frames: float) -> Camera:
    """Give a camera the noise of its corrected readings, which have no codes and no ceiling.

    It grows with the gain, and takes in the noise of the white frames, which read `level`.
    """
    gains, before = gain[gain > 0], camera.reading_noise
    read, shot = before.read * np.sqrt(np.mean(gains**2)), before.shot * gains.mean()
    of_white = _TYPICAL_REFLECTANCE * (shot + read**2 / level) / white_frames
    noise = Noise(float(read), float(shot + of_white))
    return dataclasses.replace(camera, noise=noise, encoding=Encoding(), clips=False)
