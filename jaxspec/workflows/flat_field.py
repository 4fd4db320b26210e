"""Opening a run for the light at hand, with the white and dark frames that were taken in it."""

import dataclasses
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np

from jaxspec.calibration.adaptation import adapt
from jaxspec.calibration.flat_field import FlatField, average, measure
from jaxspec.console import say
from jaxspec.datasets.lights import extended, load_light
from jaxspec.datasets.priors import packaged_priors
from jaxspec.datasets.tables import TableReader
from jaxspec.defaults import DEFAULT_NOISE
from jaxspec.errors import InputError, blame, require, updated, within
from jaxspec.imaging import Camera, Encoding, Noise
from jaxspec.imaging.frame import Frame, frame_of
from jaxspec.io import run
from jaxspec.io.cache import cached
from jaxspec.io.camera import camera_to_json
from jaxspec.io.frames import sort_frames
from jaxspec.io.shots import all_frames
from jaxspec.levels import FrameSettings
from jaxspec.priors import GaussianPrior
from jaxspec.reconstruct import Mixture, System, build_mixture
from jaxspec.reconstruct.checks import check_frame
from jaxspec.reconstruct.references import References
from jaxspec.reconstruct.relighting import Relighting
from jaxspec.spectra import MOST_FRACTION, VISIBLE, Curves, Grid, as_grid, covers
from jaxspec.workflows.evaluate import as_system
from jaxspec.workflows.fitting import find_priors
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
        white_reflectance: The target's: a number from 0 to 1, text such as "95%", a table, or a
            curve.
        holds: "ratio" if the frames to come are (raw - dark) / (white - dark) already, or "raw".
        keep_order: Take a rig's shots as they come, even if another order fits far better.
        like: Your own module or function in the run folder, as for `load`.
        **options: How frames are stored: `encoding`, `black_level`, `white_level` and `phase`.

    Returns:
        A `System` that also checks each frame, and refuses one that it would misread.
    """
    require(holds in (None, "raw", "ratio"), f"`holds` {holds}: give raw or ratio")
    settings, tables = updated(FrameSettings(), **options), TableReader()
    ratio, has_frames = holds == "ratio", not (white is dark is None)
    system, relighting, light, command = _open(model, like, illuminant, has_frames, tables)
    sensor = system.camera
    grid = (relighting.camera if relighting else sensor).wavelengths
    target = _reflectance(white_reflectance, grid, sensor.wavelengths, tables)
    require(
        white is not None or ratio or np.all(target == 1),
        "`white_reflectance` does not apply without `white`",
    )
    tables.finish()

    flat = measure_references(sensor, white, dark, settings) if has_frames else None
    is_real = command == "calibrate" or white is not None or bool(sensor.active_area)
    check = functools.partial(
        check_frame, models=judging_model, may_be_ratio=is_real and not holds, keep_order=keep_order
    )
    if ratio:  # Ratios have no codes. Beside raw references, the levels that were given are theirs.
        sensor = dataclasses.replace(sensor, encoding=Encoding())
        settings = FrameSettings(phase=settings.phase) if flat else settings
    references = References(sensor, settings, check, ratio)
    if flat is light is None and not ratio:
        return dataclasses.replace(system, references=references)

    def prior() -> GaussianPrior:
        return (relighting.priors if relighting else find_priors(None, grid)).gaussian()

    adapted = adapt(system, references, relighting, flat, light, target, prior)
    if type(adapted.reconstructor) is not type(system.reconstructor):
        say("These frames are noisier than the network was trained for, so Wiener is used.")
    return adapted


@functools.lru_cache(maxsize=4)
def judging_model(camera: Camera, first_shot: bool = False) -> Mixture:
    """Build the packaged mixture for this camera. On a wider grid, its spectra are stretched."""
    camera = camera.shot(0) if first_shot and camera.shots > 1 else camera

    def build() -> Mixture:
        grid = camera.wavelengths
        if not covers(VISIBLE, grid):
            grid = as_grid(np.linspace(VISIBLE[0], VISIBLE[-1], len(grid)))
        noise = Noise(max(np.asarray(camera.noise.read).item(), DEFAULT_NOISE), camera.noise.shot)
        return build_mixture(
            packaged_priors(grid).mixture, dataclasses.replace(camera, noise=noise)
        )

    return cached(["phase", camera_to_json(camera)], run.STORED_TYPES, build)


def _open(
    model: Any, like: Any, illuminant: Any, has_frames: bool, tables: TableReader
) -> tuple[System, Relighting | None, np.ndarray | None, str | None]:
    """Find a model's system, what builds it again, the light for that, and its command."""
    if isinstance(model, str | Path):
        folder = run.find_model(model)
        record = run.read_record(folder)
        is_name = illuminant and not (isinstance(illuminant, Curves) or Path(illuminant).is_file())
        is_stored = is_name and run.has_light(record, str(illuminant))
        rebuilt = has_frames or (illuminant and not is_stored)
        relighting, command = run.read_relighting(folder) if rebuilt else None, record["command"]
        system = load(
            folder, like, str(illuminant) if illuminant and (is_stored or not relighting) else None
        )
        if relighting and is_stored:
            return system, relighting, _built_in_light(relighting, system.camera), command
    else:
        system = as_system(model)
        relighting, command = getattr(model, "relighting", None), getattr(model, "command", None)
        require(relighting or not illuminant, "`illuminant`: this system has its light built in")
    light = None
    if relighting and illuminant:
        require(not relighting.camera.lit, "`illuminant`: this camera's own light is built in")
        curve, grid = load_light(illuminant, tables), relighting.camera.wavelengths
        light = extended("illuminant", curve, grid, system.camera.wavelengths)
    return system, relighting, light, command


def _built_in_light(relighting: Relighting, stored: Camera) -> np.ndarray:
    """Recover the light that is built into a run's camera, as its table may be gone."""
    if stored.wavelengths != relighting.camera.wavelengths or relighting.camera.lit:
        return relighting.light
    lit, unlit = (np.abs(camera.responses).sum(axis=0) for camera in (stored, relighting.camera))
    return np.asarray(lit / unlit.clip(1e-12), float)


def _reflectance(given: Any, grid: Grid, wanted: Grid, tables: TableReader) -> np.ndarray:
    """Give the white target's reflectance in each band of `grid`."""
    if isinstance(given, str) and (match := re.fullmatch(r"(\d*\.?\d+) ?(%?)", given)):
        given = float(match[1]) / (100 if match[2] else 1)
    if isinstance(given, str | Path):
        given = tables.named(str(given), reflectance=True)
    elif isinstance(given, Curves):
        require(given.values.max() <= MOST_FRACTION, "`white_reflectance`: give 0 to 1")
    else:
        within("white_reflectance", given, 0.01, 1.1)
        return np.full(len(grid), given, float)
    return extended("white_reflectance", given, grid, wanted)


def measure_references(camera: Camera, white: Any, dark: Any, settings: FrameSettings) -> FlatField:
    """Measure the white and dark frames, at the phase that they or the user state."""
    white_files, dark_files = _files(white), _files(dark)
    if white_files is not None and dark_files is not None:
        _, white_files, dark = sort_frames((), white_files, dark_files)
        require(white_files or white is None, "`white`: holds no frames besides those of `dark`")
        white = white_files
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
    return measure(camera, whites, darks)


def _files(source: Any) -> list[Path] | None:
    """List the paths that a source of frames consists of. It is None if it holds arrays."""
    parts = source if isinstance(source, list | tuple) else [source]
    if all(isinstance(part, str | Path | None) for part in parts):
        return [Path(part) for part in parts if part]
    return None


def _frames(source: Any, camera: Camera, settings: FrameSettings) -> Iterator[Frame]:
    if (files := _files(source)) is not None:
        yield from all_frames(files, camera, settings)
    elif hasattr(source, "shape") and len(source.shape) <= (3 if camera.planes else 2):
        yield frame_of(source, camera, settings)
    else:
        for part in source:
            yield from _frames(part, camera, settings)
