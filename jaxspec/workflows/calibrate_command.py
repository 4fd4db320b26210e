"""`calibrate`: from a real camera's curves, chart or registered pairs to a run folder."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.calibration.chart import fit_chart
from jaxspec.calibration.curves import USUAL_NOISE
from jaxspec.calibration.pairs import calibrate_pairs, match_photos
from jaxspec.calibration.registration import require_extra
from jaxspec.datasets import standards
from jaxspec.datasets.library_files import read_library
from jaxspec.datasets.lights import load_light, sampled
from jaxspec.datasets.scenes import find_scenes
from jaxspec.datasets.tables import TableReader, stack
from jaxspec.digests import fingerprint
from jaxspec.errors import blame, require, within
from jaxspec.evaluation.identity import sketches
from jaxspec.imaging import Encoding, Noise
from jaxspec.io.camera import camera_to_json
from jaxspec.io.digests import file_digest
from jaxspec.io.folder import produce
from jaxspec.io.frames import frame_files
from jaxspec.io.photos import read_photo
from jaxspec.io.run import new_record
from jaxspec.scene import digests, keys
from jaxspec.settings import (
    DEFAULT_WAVELENGTHS,
    ChartSettings,
    CurveSettings,
    DesignSettings,
    PairSettings,
    parse_wavelengths,
)
from jaxspec.settings.calibrate import KnownCameraSettings
from jaxspec.settings.common import parse_tile
from jaxspec.spectra import Curves, Grid
from jaxspec.workflows.calibrate import KnownCamera, find_sensor
from jaxspec.workflows.fit_prior import find_priors
from jaxspec.workflows.priors import ScenePriors


def run_known_camera(
    settings: ChartSettings | CurveSettings, out: Path | None = None, overwrite: bool = False
) -> Path:
    """Fit a reconstructor for the camera, and measure it by simulation."""
    tables = TableReader(settings.tables, settings.unit)
    light = load_light(settings.illuminant or "flat", tables)
    if isinstance(settings, ChartSettings):
        known = _from_chart(settings, light, tables)
    else:
        known = _from_curves(settings, light, tables)
    tables.finish()
    camera = [camera_to_json(known.camera), known.light.tolist(), known.found]
    data = {"camera": fingerprint(camera), "fitted": known.priors.fitted_on}
    record = new_record("calibrate", dataclasses.asdict(settings), data | known.priors.split.record)

    def make(folder: Path) -> None:
        known.fit(settings.reconstruct, settings.seed).write(folder, record)

    return produce("camera", record, make, out, overwrite)


def run_pairs(settings: PairSettings, out: Path | None = None, overwrite: bool = False) -> Path:
    """Register photos to a spectrometer's cubes, and keep the pairs for training."""
    require_extra()
    grid = parse_wavelengths(settings.wavelengths or DEFAULT_WAVELENGTHS)
    require(Path(settings.photos).exists(), f"--photos {settings.photos}: no such file or folder")
    require(Path(settings.cubes).exists(), f"--cubes {settings.cubes}: no such file or folder")
    scenes = find_scenes(settings.cubes, grid, settings.files, settings.wavelengths is not None)
    photos = match_photos(scenes, frame_files(Path(settings.photos)))
    data = {
        "fitted": digests(photos),
        "reading": fingerprint(keys(photos)),
        "sketches": sketches(photos),
        "photos": {scene.name: file_digest(photo) for scene, photo in photos.items()},
    }
    record = new_record("calibrate", dataclasses.asdict(settings), data)

    def make(folder: Path) -> None:
        name = f"rig-{fingerprint(data)[:8]}"
        result = calibrate_pairs(photos, grid, settings.frames, name, folder, settings.seed)
        result.write(folder, record)

    return produce("rig", record, make, out, overwrite)


def _priors(
    settings: KnownCameraSettings, tables: TableReader, wanted: Grid, grid: Grid
) -> ScenePriors:
    shared = {key: getattr(settings, key) for key in ("scenes", "synthetic_share", "files")}
    library = read_library(settings.library, wanted, tables, grid) if settings.library else None
    own = DesignSettings(wavelengths=settings.wavelengths, **shared)
    return find_priors(own, library=library, grid=grid)


def _from_curves(settings: CurveSettings, light: Curves | None, tables: TableReader) -> KnownCamera:
    tile_of = functools.partial(parse_tile, settings.tile) if settings.tile else None
    sensor = find_sensor(
        settings.curves, tile_of, tables, settings.fixed, settings.filter_set, settings.sensor
    )
    bits, well = settings.bits or sensor.encoding.bits, settings.full_well
    top, black, white = 2 ** (bits or 1) - 1, settings.black_level, settings.white_level
    require(
        bits or not (black or white), "--black-level and --white-level are codes; give --bits too"
    )
    within("white-level", white, 1, top)
    within("black-level", black, 0, (white or top) - 1)
    read = sensor.noise.read if settings.noise is None else settings.noise
    options: dict[str, Any] = {
        "noise": Noise(read, 1 / well if well else sensor.noise.shot),
        "encoding": Encoding("linear", bits, black / top, (white or top) / top),
        "blur": settings.blur,
        "crosstalk": settings.crosstalk,
    }
    with blame(f"--curves {settings.curves}"):
        grid = (
            parse_wavelengths(settings.wavelengths) if settings.wavelengths else sensor.usual_grid()
        )
        sensor.camera(grid)  # A mistake in the curves is caught before any scene is read.
    priors_on = functools.partial(_priors, settings, tables, grid)
    return KnownCamera.from_sensor(sensor, grid, light, priors_on, settings.reconstruct, **options)


def _from_chart(settings: ChartSettings, light: Curves | None, tables: TableReader) -> KnownCamera:
    grid = parse_wavelengths(settings.wavelengths or DEFAULT_WAVELENGTHS)
    with blame("--reflectances"):
        table = settings.reflectances and tables.curves(settings.reflectances)
        patches = stack(table, grid) if table else standards.colour_checker().resample(grid)
    count, lit = len(patches.names), sampled("illuminant", light, grid)
    lit = lit / lit.max()
    require(
        count % settings.columns == 0 and 2 * settings.columns <= count <= 1000,
        f"--columns {settings.columns}: {count} patches do not fill two or more such rows",
    )
    image, camera = read_photo(Path(settings.photo), settings.frames, grid)
    spectra = np.reshape(patches.values * lit, (-1, settings.columns, len(grid)))
    corners = np.reshape(settings.corners, (4, 2)).astype(float) if settings.corners else None
    with blame(settings.photo):
        responses, fit = fit_chart(image, spectra, corners, camera.encoding.transfer == "linear")
    # Putting a camera under a light keeps its largest white response.
    unlit = responses * (responses @ lit).max() / responses.sum(axis=1).max()
    noise = USUAL_NOISE if settings.noise is None else Noise(settings.noise)
    priors = _priors(settings, tables, grid, grid)
    own = {"noise": noise, "lit": light is None, "target": priors.split.target}
    camera = dataclasses.replace(camera, responses=np.float32(unlit), **own)  # type: ignore[arg-type]
    return KnownCamera(camera, lit, grid, priors, fit._asdict())
