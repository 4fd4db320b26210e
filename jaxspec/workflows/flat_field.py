"""Opening a run for the light at hand, with the white and dark frames that were taken in it."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from jaxspec.calibration.checks import check_frame
from jaxspec.calibration.flat_field import FlatField, average, measure
from jaxspec.calibration.live import set_up
from jaxspec.console import say
from jaxspec.datasets.lights import extended, load_light
from jaxspec.datasets.tables import TableReader
from jaxspec.errors import InputError, blame, require, updated, within
from jaxspec.imaging import Camera, Encoding
from jaxspec.imaging.frame import Frame, frame_of
from jaxspec.io import run
from jaxspec.io.frames import sort_frames
from jaxspec.io.shots import all_frames
from jaxspec.levels import FrameSettings
from jaxspec.reconstruct import System
from jaxspec.reconstruct.references import References
from jaxspec.reconstruct.relighting import Relighting
from jaxspec.spectra import MOST_FRACTION, Curves
from jaxspec.workflows.evaluate import as_system
from jaxspec.workflows.storage import load


def flat_field(
    model: Any,
    white: Any = None,
    dark: Any = None,
    *,
    illuminant: str | Path | Curves | None = None,
    white_reflectance: float | str | Path | Curves = 1.0,
    holds: Literal["raw", "ratio"] | None = None,
    keep_order: bool = False,
    like: Any = None,
    **options: Any,
) -> System:
    """Set a camera up for the light at hand. Its `.recover(frame)` then gives reflectance.

    The white frame takes out vignetting, pixel gains, the exposure and the light, for which the
    reconstructor is built again. Dead and hot pixels are left out of the estimate.

    Args:
        model: A run folder, or what `calibrate_camera` or `design_camera` returned. Any other
            system serves too, under the light that it was made for.
        white: Raw frames of a white target that fills the view, at the scenes' exposure, to be
            averaged, and of a rig one for each shot: an array, a stack of them, a file, a folder,
            or a list of those.
        dark: The same with no light.
        illuminant: The light, as `load_light` takes it. Unless given, it is estimated from
            `white`, or else is the model's own.
        white_reflectance: The target's: a number from 0 to 1, a table, or a curve.
        holds: "ratio" if the frames to come are (raw - dark) / (white - dark) already, or "raw".
        keep_order: Take a rig's shots as they come, even if another order fits far better.
        like: Your own module or function in the run folder, as for `load`.
        **options: How frames are stored: `encoding`, `black_level`, `white_level` and `phase`.
    """
    require(holds in (None, "raw", "ratio"), f"`holds` {holds}: give raw or ratio")
    settings, tables = updated(FrameSettings(), **options), TableReader()
    if isinstance(model, str | Path):
        folder = run.find_model(model)
        record, wanted = run.read_record(folder), white is not None or dark is not None
        is_file = isinstance(illuminant, Curves) or Path(illuminant or "").is_file()
        stored = bool(illuminant) and not is_file and run.has_light(record, str(illuminant))
        relighting = run.read_relighting(folder) if wanted or (illuminant and not stored) else None
        named = str(illuminant) if stored or (illuminant and not relighting) else None
        system, real = load(folder, like, named), record["command"] == "calibrate"
    else:
        system, relighting, named = as_system(model), getattr(model, "relighting", None), None
        real = getattr(model, "command", "") == "calibrate"
        require(relighting or not illuminant, "`illuminant`: this system has its light built in")
    light = None
    if relighting and named:
        light = _light_of(relighting, system.camera)
    elif relighting and illuminant:
        require(not relighting.camera.lit, "`illuminant`: this camera's own light is built in")
        curve, grid = load_light(illuminant, tables), relighting.camera.wavelengths
        light = extended("illuminant", curve, grid, system.camera.wavelengths)
    if isinstance(white_reflectance, str | Path):
        white_reflectance = tables.named(str(white_reflectance), reflectance=True)
    elif isinstance(white_reflectance, Curves):
        require(white_reflectance.values.max() <= MOST_FRACTION, "`white_reflectance`: give 0 to 1")
    else:
        within("white_reflectance", white_reflectance, 0.01, 1.1)
    require(
        white is not None or holds == "ratio" or white_reflectance == 1,
        "`white_reflectance` does not apply without `white`",
    )
    tables.finish()

    sensor, ratio = system.camera, holds == "ratio"
    may_be_ratio = not holds and (real or white is not None or bool(sensor.active_area))
    check = functools.partial(check_frame, may_be_ratio=may_be_ratio, keep_order=keep_order)
    flat = None if white is dark is None else _measured(sensor, white, dark, settings)
    if ratio:  # Ratios have no codes. Beside raw references, the levels that were given are theirs.
        sensor = dataclasses.replace(sensor, encoding=Encoding())
        settings = FrameSettings(phase=settings.phase) if flat else settings
    references = References(sensor, settings, check, ratio)
    if flat is light is None and not ratio:
        return dataclasses.replace(system, references=references)
    ready = set_up(system, references, relighting, flat, light, white_reflectance)
    if type(ready.reconstructor) is not type(system.reconstructor):
        say("These frames are noisier than the network was trained for, so Wiener is used.")
    return ready


def _light_of(relighting: Relighting, stored: Camera) -> np.ndarray:
    """Recover the light that is built into a run's camera, as its table may be gone."""
    if stored.wavelengths != relighting.camera.wavelengths or relighting.camera.lit:
        return relighting.light
    lit, unlit = (np.abs(each.responses).sum(axis=0) for each in (stored, relighting.camera))
    return np.asarray(lit / unlit.clip(1e-12), float)


def _measured(camera: Camera, white: Any, dark: Any, settings: FrameSettings) -> FlatField:
    """Measure the white and dark frames, at the phase that they or the user state."""
    if all(isinstance(each, str | Path | None) for each in (*_sources(white), *_sources(dark))):
        given = ([Path(each) for each in _sources(role) if each] for role in (white, dark))
        had_white, (_, white, dark) = white is not None, sort_frames((), *given)
        require(white or not had_white, "`white`: holds no frames besides those of `dark`")
    with blame("`white`"):
        whites = average(camera, _frames(white, camera, settings))
    with blame("`dark`"):
        try:
            darks = average(camera, _frames(dark, camera, settings))
        except InputError:
            if not whites or settings.white_level:
                raise
            # A dark frame's values are too low to show their own full scale.
            black, top = whites.encoding.black, whites.encoding.white
            levels = dataclasses.replace(settings, black_level=black, white_level=top)
            darks = average(camera, _frames(dark, camera, levels))
    if (either := whites or darks) is None:
        raise InputError("`white` and `dark`: there are no frames")
    return measure(camera, whites, darks, either.phase)


def _sources(given: Any) -> Sequence[Any]:
    return given if isinstance(given, list | tuple) else [given]


def _frames(sources: Any, camera: Camera, settings: FrameSettings) -> Iterator[Frame]:
    paths = _sources(sources)
    if all(isinstance(each, str | Path) for each in paths):
        yield from all_frames([Path(each) for each in paths], camera, settings)
    elif hasattr(sources, "shape") and len(sources.shape) <= (3 if camera.planes else 2):
        yield frame_of(sources, camera, settings)
    else:
        for source in () if sources is None else sources:
            yield from _frames(source, camera, settings)
