"""What is known of a camera before its chart is read."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxspec.console import say
from jaxspec.datasets.tables import TableReader
from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera
from jaxspec.io import run
from jaxspec.io.photos import unknown_camera
from jaxspec.settings.calibrate import ChartSettings
from jaxspec.settings.common import parse_wavelengths
from jaxspec.spectra import Grid, as_list
from jaxspec.workflows.calibrate.result import priors_for
from jaxspec.workflows.priors import ScenePriors
from jaxspec.workflows.storage import load


class KnownCamera(NamedTuple):
    """What a run knows of its camera, or else what its frames' files show.

    Attributes:
        unlit: The camera without its light, on all the bands that it sees.
        light: The one that the run is made for, in each of those.
        illuminant: Its name.
        wanted: The bands that are put out.
        shifted: Its responses at each shift, if the run keeps them.
        priors: The run's own, unless others were asked for.
        kept_method: The name of its reconstructor, if that is to stay.
        task: Its read-out, if it has one.
    """

    unlit: Camera
    light: np.ndarray
    illuminant: str | None
    wanted: Grid
    shifted: np.ndarray | None
    priors: ScenePriors
    kept_method: str | None
    task: Any


def unknown(photos: Sequence[Path], settings: ChartSettings, tables: TableReader) -> KnownCamera:
    """Start from a camera with no curves. Unless its light is named, they will include that."""
    grid = parse_wavelengths(settings.wavelengths)
    camera = unknown_camera(photos, settings.frames, grid, settings.tile)
    priors = priors_for(settings.scenes, settings, tables, bool(settings.wavelengths), grid, grid)
    is_lit = (settings.illuminant or "flat").lower() == "flat"
    camera = dataclasses.replace(camera, lit=is_lit, target=priors.split.target)
    return KnownCamera(camera, np.ones(len(grid)), None, grid, None, priors, None, None)


def open_known(settings: ChartSettings, tables: TableReader) -> KnownCamera:
    """Open the run that `camera` names."""
    for flag in ("tile", "wavelengths"):
        require(not getattr(settings, flag), f"`{flag}` does not apply: `camera` gives it")
    folder = run.find_model(str(settings.camera))
    system, relighting, record = load(folder), run.read_relighting(folder), run.read_record(folder)
    require(not system.camera.pipeline, "`camera`: its frames are processed, so give none")
    unlit, wanted = relighting.camera if relighting else system.camera, system.camera.wavelengths
    grid, is_given = unlit.wavelengths, settings.scenes or settings.library
    light = relighting.light if relighting else np.ones(len(grid))
    if is_given:
        priors = priors_for(settings.scenes, settings, tables, True, wanted, grid)
    else:
        # A learned read-out is fitted again, on the library that it came from.
        library = tuple(as_list(record["settings"].get("library") or ()))
        try:
            options = dataclasses.replace(settings, library=library)
            split = priors_for(None, options, tables, True, wanted, grid).split
        except InputError as error:
            say(f"The run's library is not used, so give it as --library: {error}")
            split = priors_for(None, settings, tables, True, wanted, grid).split
        priors = ScenePriors(split, relighting.priors if relighting else None)
    method = relighting.method if relighting and not is_given else None
    shifted, lights = relighting.shifted if relighting else None, run.lights(record)
    name = lights[0] if lights else None
    return KnownCamera(unlit, light, name, wanted, shifted, priors, method, system.task)
