"""Calibrating a camera, or refining a known one, from its frames of a colour chart."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxspec.basis import Pairs
from jaxspec.calibration.chart import Chart, find_chart, measure_blur, measure_noise
from jaxspec.calibration.curves import CurveFit, choose_prior, shifted_curves
from jaxspec.calibration.light import estimate_light
from jaxspec.calibration.measured import Measured, Patches, held_out_spectra, with_chart
from jaxspec.calibration.references import stated_for
from jaxspec.datasets import standards
from jaxspec.datasets.lights import extended, load_light
from jaxspec.datasets.tables import TableReader, stack
from jaxspec.errors import blame, require
from jaxspec.imaging import Camera, Noise, Spread
from jaxspec.io.frames import sort_frames
from jaxspec.io.references import read_references
from jaxspec.io.shots import all_frames
from jaxspec.reconstruct.alignment import motion_of
from jaxspec.reconstruct.frame_prior import SHIFTS
from jaxspec.reconstruct.methods import WIENER, as_method, first_serving
from jaxspec.reconstruct.relighting import under_light
from jaxspec.settings.calibrate import ChartSettings
from jaxspec.spectra import Cube, Grid, covers
from jaxspec.tasks.colour import Colour, has_colour
from jaxspec.workflows.calibrate.known import KnownCamera, open_known, unknown
from jaxspec.workflows.calibrate.result import CalibrationResult
from jaxspec.workflows.priors import ScenePriors
from jaxspec.workflows.tasks import as_task

_MOST_PATCHES = 1000
_WORST_ERROR = 0.15  # In predicting held-out readings.
_AS_GOOD = 1.1, 0.0005  # An error is no worse within this factor of another, plus this.
_CLOSER = 1.5  # Curves that predict readings so many times better are no worse.
_FEW_CHANNELS = 3  # With more at every pixel, the curves' doubt counts for more than any network.


@dataclasses.dataclass(frozen=True)
class ChartFacts:
    """What metrics.json says of a chart. A field is None where it does not apply.

    Attributes:
        measured: The errors of the held-out patches' spectra.
        held_out_error: The RMS error in predicting their readings, as a share.
        patches: How many were used.
        overexposed: How many were left out.
        gains: Each channel's, over that of the known camera.
        shifts: How far each lies from that camera's, in nm.
        blur: The lens's standard deviation, in pixels.
        corner_shift: The further shift in the frame's corners, in nm.
    """

    measured: Measured
    held_out_error: float
    patches: int
    overexposed: int
    gains: list[float] | None = None
    shifts: list[float] | None = None
    blur: float | None = None
    corner_shift: float | None = None


class ChartEvidence(NamedTuple):
    """What a report shows of a chart: its frames, and spectra in a row for each patch."""

    charts: list[Chart]
    numbers: np.ndarray
    truth: Cube
    before: Cube
    after: Cube


def calibrate_chart(settings: ChartSettings) -> CalibrationResult:
    """Fit a camera's curves to a chart. Its reconstructor is fitted when first used."""
    tables = TableReader(settings.tables, settings.unit)
    files = sort_frames(
        inputs=list(map(Path, settings.photo)),
        white=settings.white,
        flat=settings.target.flat,
        dark=settings.dark,
        white_dark=settings.target.white_dark,
    )
    photos = files.pop("inputs")
    is_known = bool(settings.camera)
    start = open_known(settings, tables) if is_known else unknown(photos, settings, tables)
    camera, light, wanted, priors = start.unlit, start.light, start.wanted, start.priors
    grid = camera.wavelengths
    if settings.illuminant:
        require(not (is_known and camera.lit), "`illuminant`: this camera's own light is built in")
        light = extended("illuminant", load_light(settings.illuminant, tables), grid, wanted)
    reflectances = _reflectances(settings, tables, grid, wanted)
    task = as_task(settings.task, wanted, tables) if settings.task else start.task
    tables.finish()

    brightness = reflectances @ (light * (np.sum(camera.responses, axis=0) if is_known else 1))
    charts = _charts(photos, files, camera, brightness.reshape(-1, settings.columns), settings)
    by_frame = _at_one_exposure([_patches(chart, camera, reflectances) for chart in charts], light)
    patches = Patches(*map(np.concatenate, zip(*by_frame, strict=True)))
    shifted, light = None, light / light.max()
    if is_known:
        light, shifted = _as_exposed(start, light, patches, not (settings.illuminant or camera.lit))

    pairs, scenes = Pairs(patches.reflectances * light, patches.readings), priors.gaussian()
    curves = choose_prior(
        pairs, grid, np.outer(light, light) * np.asarray(scenes.signal.moment), shifted
    )
    positive = not is_known and camera.encoding.transfer == "linear"
    fit = curves.fit(pairs, positive)
    require(
        fit.held_out_error < _WORST_ERROR,
        f"{settings.photo[0]}: no response predicts its patches (the error is "
        f"{fit.held_out_error:.0%}); check `corners`, `columns` and `encoding`",
    )
    # A known camera's prior may be of quite other materials, on which the chart would say nothing.
    mixes = is_known or not (settings.scenes or settings.library or len(camera) <= _FEW_CHANNELS)
    nominal = None if shifted is None else shifted[SHIFTS == 0][0]
    spectra = held_out_spectra(patches, light, curves, scenes, positive, mixes, nominal)
    cubes = [Cube(each[:, None], grid) for each in (patches.reflectances, *spectra)]
    evidence = ChartEvidence(charts, patches.numbers, *(cube.resample(wanted) for cube in cubes))
    measured, count = _measured(evidence), len(patches.numbers)
    if nominal is not None:
        missed = pairs.readings - pairs.spectra @ nominal.T
        share = float(np.linalg.norm(missed) / np.linalg.norm(pairs.readings))
        measured = dataclasses.replace(measured, readings_before=share)
        # With few channels, the spectra's error is mostly what none sees, and so says little.
        require(
            _CLOSER * fit.held_out_error < share
            or measured.after <= _AS_GOOD[0] * measured.before + _AS_GOOD[1],
            f"{settings.photo[0]}: would make the camera worse, with an RMSE of "
            f"{measured.after:.4f} against {measured.before:.4f}; check `corners`, `reflectances`, "
            "and for uneven light",
        )

    facts = ChartFacts(measured, fit.held_out_error, count, len(charts) * len(reflectances) - count)
    scale = _kept_by_a_light(fit.responses, light, camera.shots)
    camera = dataclasses.replace(
        camera,
        responses=(fit.responses * scale).astype("f4"),
        stray=fit.stray.astype("f4"),
        doubt=fit.doubt.astype("f4"),
        noise=measure_noise(charts[0]) if settings.noise is None else Noise(settings.noise),
    )
    method, at_each_shift = settings.reconstruct, None
    if shifted is not None:
        facts = dataclasses.replace(
            facts,
            gains=(fit.gains / np.median(fit.gains)).round(3).tolist(),
            shifts=fit.shifts.round(1).tolist(),
            blur=measure_blur(charts[0]),
            corner_shift=_corner_shift(charts, by_frame, fit, shifted, light),
        )
        if facts.blur is not None:
            camera = dataclasses.replace(
                camera, spread=Spread.of(facts.blur, camera.spread.crosstalk or 0)
            )
        if start.shifted is not None or facts.corner_shift:
            moved = shifted[(np.arange(len(SHIFTS)) + curves.shift).clip(0, len(SHIFTS) - 1)]
            at_each_shift = ((fit.responses + moved - moved[SHIFTS == 0]) * scale).astype("f4")
        if method == "best" and start.kept_method:  # Wiener stands in if it no longer serves.
            offered = [as_method(start.kept_method), WIENER]
            method = first_serving(offered, priors, under_light(camera, light)).name
    elif mixes:
        priors = ScenePriors(priors.split, with_chart(scenes, patches.reflectances))
    if method == "best" and camera.tile is None and len(camera) > _FEW_CHANNELS:
        method = "wiener"
    return CalibrationResult(
        camera,
        light,
        settings.illuminant or start.illuminant,
        wanted,
        priors,
        facts,
        method,
        settings.seed,
        task=task,
        chart=evidence,
        shifted=at_each_shift,
        corner_shift=facts.corner_shift or 0.0,
    )


def _reflectances(
    settings: ChartSettings, tables: TableReader, grid: Grid, wanted: Grid
) -> np.ndarray:
    """Read the patches' spectra. They must cover the wanted bands, and stay level beyond."""
    with blame("`reflectances`"):
        if settings.reflectances:
            table = tables.curves(settings.reflectances)
            is_wide = all(covers(tuple(curve.wavelengths), grid) for curve in table)
            spectra = stack(table, grid if is_wide else wanted)
        else:
            spectra = standards.colour_checker()
            require(covers(spectra.wavelengths, wanted), "give the chart's table for these bands")
        rows = [
            extended("reflectances", spectra.take([n]), grid, wanted) for n in range(len(spectra))
        ]
    columns = settings.columns
    require(
        len(rows) % columns == 0 and 2 * columns <= len(rows) <= _MOST_PATCHES,
        f"`columns` {columns}: {len(rows)} patches do not fill two or more such rows",
    )
    return np.array(rows, float)


def _charts(
    photos: list[Path],
    references: dict[str, list[Path]],
    camera: Camera,
    brightness: np.ndarray,
    settings: ChartSettings,
) -> list[Chart]:
    """Find the chart in each frame, once its dark, its shading and any motion are taken out."""
    frames = list(all_frames(photos, camera, settings.frames))
    given: dict[str, Any] = {role: files for role, files in references.items() if files}
    field = read_references(camera, settings.frames, panel=settings.target.panel, **given)
    tile, exposure = camera.tile_shape, settings.target.exposure
    times = stated_for(camera, exposure, settings.target.white_exposure or exposure)
    corners = np.reshape(settings.corners, (-1, 4, 2)).astype(float)
    require(
        len(corners) in (0, 1, len(frames)),
        f"`corners`: give eight numbers, or eight for each of the {len(frames)} frames",
    )
    charts = []
    for number, frame in enumerate(frames):
        readings, missing = frame.readings(camera), np.atleast_3d(frame.clipped)
        if field:
            readings, missing = field.above_dark(readings, frame), missing | field.defects
            readings /= 1 if field.shading is None else field.shading.clip(1e-6)
        if times:
            readings /= np.float32(times[0] / times[0].max())
        if not settings.no_align and (motion := motion_of(readings, camera)):
            readings, missing = motion.undo(readings), motion.undo_mask(missing)
        top, left = (np.negative(frame.phase or (0, 0)) % tile).tolist()
        origin = np.add(frame.corner, (top, left))[::-1]
        own = corners[number % len(corners)] - origin if len(corners) else None
        with blame(settings.photo[0] if len(frames) == 1 else f"chart frame {number + 1}"):
            charts.append(
                find_chart(np.where(missing, np.nan, readings)[top:, left:], tile, brightness, own)
            )
    return charts


def _patches(chart: Chart, camera: Camera, reflectances: np.ndarray) -> Patches:
    """Average each channel's cells, and leave out the patches that are overexposed."""
    cells = np.eye(len(camera))[np.ravel(camera.operator.curve_map(*camera.tile_shape))]
    means = np.where(camera.used_cells, chart.means, np.nan_to_num(chart.means))
    readings = means.reshape(len(means), -1) @ (cells / cells.sum(axis=0).clip(1))
    usable = np.flatnonzero(np.isfinite(readings).all(axis=1))
    require(
        len(usable) >= max(len(means) / 2, 6), "too many of the chart's patches are overexposed"
    )
    require(readings[usable].max() > 0, "the chart's patches are black; check `corners`")
    return Patches(reflectances[usable], readings[usable], usable)


def _at_one_exposure(by_frame: list[Patches], light: np.ndarray) -> list[Patches]:
    """Bring each frame's patches to the exposure of the first's."""
    levels = [each.readings.mean() / np.mean(each.reflectances @ light) for each in by_frame]
    return [
        each._replace(readings=each.readings * levels[0] / level)
        for each, level in zip(by_frame, levels, strict=True)
    ]


def _as_exposed(
    known: KnownCamera, light: np.ndarray, patches: Patches, estimates: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Give the chart's light, and the known responses at each shift, at the chart's exposure."""
    camera, typical = known.unlit, patches.reflectances.mean(axis=0)
    responses, shots = np.asarray(camera.responses, float), camera.shots
    read = patches.readings.mean(axis=0).reshape(shots, -1)
    if estimates:
        taken = (responses * camera.used[:, None] * light * typical).reshape(*read.shape, -1)
        light = light * estimate_light(taken.swapaxes(0, 1), read.T, camera.wavelengths, shots)
    light = light / light.max()
    exposures = read.sum(axis=1) / (responses @ (light * typical)).reshape(shots, -1).sum(axis=1)
    shifted = (
        shifted_curves(responses, camera.wavelengths) if known.shifted is None else known.shifted
    )
    return light, shifted * exposures.repeat(len(camera) // shots)[:, None]


def _kept_by_a_light(responses: np.ndarray, light: np.ndarray, shots: int) -> np.ndarray:
    """Give the factors for curves that `under_light` is to leave at their own exposure."""
    lit, unlit = (
        np.reshape(each, (shots, -1)).max(axis=1)
        for each in (responses @ light, responses.sum(axis=1))
    )
    return (lit / unlit).repeat(len(responses) // shots)[:, None]


def _measured(evidence: ChartEvidence) -> Measured:
    truth, estimates = evidence.truth, (evidence.before, evidence.after)
    errors = [float(np.sqrt(np.mean((each.values - truth.values) ** 2))) for each in estimates]
    if has_colour(truth.wavelengths):
        errors += [Colour().error(each, truth) for each in estimates]
    return Measured(*errors)


def _corner_shift(
    charts: list[Chart],
    by_frame: list[Patches],
    fit: CurveFit,
    shifted: np.ndarray,
    light: np.ndarray,
) -> float | None:
    """Fit how the shift grows with the square of the distance from the frame's middle.

    It takes charts whose distances differ clearly.
    """
    size = np.array(charts[0].readings.shape[1::-1])
    squares = [
        np.sum((2 * chart.outlines.mean(axis=(0, 1)) - size) ** 2) / (size @ size)
        for chart in charts
    ]
    if np.ptp(squares) < 0.2:
        return None
    at = np.abs(SHIFTS - np.median(fit.shifts)).argmin()
    slopes, shifts = np.gradient(shifted, SHIFTS, axis=0)[at] * fit.gains[:, None], []
    for spectra, readings in ((each.reflectances * light, each.readings) for each in by_frame):
        expected = spectra @ fit.responses.T
        terms = np.c_[np.ravel(spectra @ slopes.T), expected.ravel()]
        shifts.append(np.linalg.lstsq(terms, np.ravel(readings - fit.stray - expected))[0][0])
    return round(float(np.polyfit(squares, shifts, 1)[0]), 1)
