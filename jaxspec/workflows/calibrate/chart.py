"""Calibrating a camera from its photo of a colour chart."""

import dataclasses
from pathlib import Path

import numpy as np

from jaxspec.calibration.chart import fit_chart
from jaxspec.datasets import standards
from jaxspec.datasets.lights import load_light
from jaxspec.datasets.tables import TableReader, stack
from jaxspec.defaults import DEFAULT_NOISE
from jaxspec.errors import blame, require
from jaxspec.imaging import Noise
from jaxspec.io.photos import read_photo
from jaxspec.settings.calibrate import ChartSettings
from jaxspec.settings.common import parse_wavelengths
from jaxspec.spectra import sampled
from jaxspec.workflows.calibrate.result import CalibrationResult, priors_for

_MOST_PATCHES = 1000


def calibrate_chart(settings: ChartSettings) -> CalibrationResult:
    """Estimate a camera's response from a chart. Its reconstructor is fitted when first used."""
    grid = parse_wavelengths(settings.wavelengths)
    tables, columns = TableReader(settings.tables, settings.unit), settings.columns
    light = load_light(settings.illuminant or "flat", tables)
    power = sampled("illuminant", light, grid)
    power = power / power.max()
    with blame("--reflectances"):
        table = settings.reflectances and tables.curves(settings.reflectances)
        patches = (
            stack(table, grid) if table else standards.colour_checker().resample(grid)
        ).values
    require(
        len(patches) % columns == 0 and 2 * columns <= len(patches) <= _MOST_PATCHES,
        f"`columns` {columns}: {len(patches)} patches do not fill two or more such rows",
    )
    photo, camera = read_photo(Path(settings.photo), settings.frames, grid)
    spectra = np.reshape(patches * power, (-1, columns, len(grid)))
    corners = np.reshape(settings.corners, (4, 2)).astype(float) if settings.corners else None
    with blame(settings.photo):
        responses, fit = fit_chart(photo, spectra, corners, camera.encoding.transfer == "linear")
    # Putting a camera under a light keeps its largest white response.
    responses = responses * (responses @ power).max() / responses.sum(axis=1).max()
    priors = priors_for(settings.scenes, settings, tables, bool(settings.wavelengths), grid, grid)
    tables.finish()
    camera = dataclasses.replace(
        camera,
        responses=responses.astype(np.float32),
        noise=Noise(DEFAULT_NOISE if settings.noise is None else settings.noise),
        lit=light is None,
        target=priors.split.target,
    )
    return CalibrationResult(
        camera, power, settings.illuminant, grid, priors, fit, settings.reconstruct, settings.seed
    )
