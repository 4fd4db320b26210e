"""From files of a camera's frames to files of cubes, streaming to disk."""

import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.console import progress, say_disk_use
from jaxspec.errors import require
from jaxspec.imaging.frame import Frame
from jaxspec.io import npy, run
from jaxspec.io.batch import Job
from jaxspec.io.cubes import write
from jaxspec.io.cubes.series import CubeBatch, plan_cubes
from jaxspec.io.frames import sort_frames
from jaxspec.io.maps import Legend, map_files, map_writer
from jaxspec.io.npy import write_array
from jaxspec.io.shots import open_scenes, scene_files
from jaxspec.recipes import own_code
from jaxspec.reconstruct import System
from jaxspec.reconstruct.estimate import Estimate
from jaxspec.reconstruct.uncertainty import states_uncertainty
from jaxspec.settings.frames import ReconstructSettings
from jaxspec.spectra import Cube, describe
from jaxspec.workflows.flat_field import flat_field
from jaxspec.workflows.storage import load

_WORTH_A_BAR = 4_000_000  # Pixels.
_ODD_WHITE = 0.1  # A misfit.
_FITTED_SIZES = 2  # Upright and on its side. Frames of further sizes share one compilation.


def load_system(model: str, config: str | None = None, illuminant: str | None = None) -> System:
    """Load what `--model` names, with the user's own code from the recipe that `--config` names."""
    return load(model, own_code(config), illuminant)


def reconstruct_files(settings: ReconstructSettings) -> list[Path]:
    """Write the cube of each frame in some files, as ``flat_field(...).recover`` gives it."""
    references = sort_frames(
        inputs=settings.inputs,
        white=settings.white,
        flat=settings.target.flat,
        dark=settings.dark,
        white_dark=settings.target.white_dark,
    )
    inputs = references.pop("inputs")
    folder = run.find_model(settings.model)
    system = _open(settings, run.read_record(folder), references)
    stored = system.references.settings  # Ratios are not stored as their references are.
    jobs = plan_cubes(scene_files(inputs, system.sensor, stored), settings.out, settings.format)

    def beside(cube: Path) -> list[Path]:
        uncertainty = [write.uncertainty_beside(cube)] if settings.uncertainty else []
        maps = [*map_files(cube), *write.written_files(write.map_beside(cube))]
        return [*(maps if _has_map(system) else ()), *uncertainty]

    shared = [*itertools.chain(*references.values()), folder / run.MODEL, folder / run.RELIGHTING]
    batch, sizes = CubeBatch(jobs, settings, shared, beside), dict[tuple[int, ...], int]()

    def make(job: Job) -> str:
        recording, size, clipped = open_scenes(job.sources, system.sensor, stored), (0, 0), 0
        found = ""

        def write_frame(frame: Frame, staged: Path, number: int | None) -> None:
            nonlocal size, clipped, found
            estimate = system.estimate(frame)
            size, clipped = estimate.mask.shape, clipped + estimate.clipped
            found = _findings(estimate) or found
            if not sizes:  # It is the first.
                values = estimate.mask.size * len(system.camera.wavelengths)
                say_disk_use("The cubes", 4 * values * len(recording) * len(jobs))
            fitted = sizes.setdefault(size, len(sizes)) < _FITTED_SIZES
            write_estimate(system, estimate, staged, number, settings.uncertainty, fitted)

        cubes = batch.write_frames(job, recording, write_frame)
        if not cubes:
            return "done already"
        return _summary(system, job.sources, cubes, size, clipped, found)

    return batch.run(make)


def write_estimate(
    system: System,
    estimate: Estimate,
    target: Path,
    number: int | None,
    uncertainty: bool,
    fitted: bool,
) -> None:
    """Write a frame's cube, with its task's map beside it.

    Args:
        system: Gives the bands and the task.
        estimate: From its `estimate`.
        target: A path from `replacing`.
        number: The frame's, if it is one of a sequence.
        uncertainty: Whether to write that too.
        fitted: Whether to compile for this frame's size.
    """
    frame, mask = estimate.frame, estimate.mask
    grid, quantity, task = system.camera.wavelengths, system.quantity, system.task
    layout = write.Layout(mask, grid, quantity, None, frame.georeference, number)
    with (
        write.cube_writer(target, layout) as put,
        contextlib.ExitStack() as maps,
        progress(target.name, len(mask), shown=mask.size > _WORTH_A_BAR) as bar,
    ):
        top, answered = 0, mask.copy()
        for strip in map(np.asarray, estimate.strips(fitted)):
            require(np.isfinite(strip.sum()), "its estimate is not finite; is the model damaged?")
            put(top, strip)
            if _has_map(system):
                answers = task.answers(Cube(strip, grid, quantity, mask[top : top + len(strip)]))
                if not top:  # Only its answers show how many layers a user's own task has.
                    legend = _legend(task, target, answers.shape[-1])
                    append = maps.enter_context(map_writer(target, legend, mask.shape))
                    copy = maps.enter_context(_map_copy(target, legend, answered, frame))
                append(answers)
                answered[top : top + len(strip)] = ~np.isnan(answers[..., 0])
                copy(top, np.asarray(answers))
            top += len(strip)
            bar.advance(len(strip))
            del strip  # Or it would stay in memory while the next is made.
    if uncertainty:
        write_array(write.uncertainty_beside(target), estimate.uncertainty(fitted))


def _map_copy(cube: Path, legend: Legend, known: np.ndarray, frame: Frame) -> Any:
    """Open the map in its cube's format, unless that is .npy, which it has in any case."""
    if npy.is_named(cube):
        return contextlib.nullcontext(lambda *_: None)
    layout = write.map_layout(known, legend.layers, legend.classes, frame.georeference)
    return write.cube_writer(write.map_beside(cube), layout)


def _has_map(system: System) -> bool:
    return bool(system.task and system.task.layers)


def _legend(task: Any, cube: Path, count: int) -> Legend:
    numbered = tuple(f"{task.name} {n}" for n in range(count))
    layers = task.layers if len(task.layers) == count else numbered
    return Legend(task.name, cube.name, layers, getattr(task, "classes", ()))


def _open(
    settings: ReconstructSettings,
    record: dict[str, Any],
    frames: dict[str, list[Path]],
) -> System:
    """Set the model up for the light, and print what was assumed and what was found."""
    lights, white = run.lights(record), frames["white"] or settings.target.panel
    require(
        settings.illuminant or white or len(lights) < 2,
        f"{settings.model} is designed for several lights; say which the frames were taken under, "
        f"with `illuminant` {' or '.join(lights)}, or give `white`",
    )
    taken: dict[str, Any] = vars(settings.target) | {role: frames[role] or None for role in frames}
    system = flat_field(
        settings.model,
        **taken,
        illuminant=settings.illuminant,
        holds=settings.holds,
        keep_order=settings.keep_order,
        no_fit=settings.no_fit,
        no_align=settings.no_align,
        resolution=settings.resolution,
        like=own_code(settings.config),
        **vars(settings.frames),
    )
    require(
        not settings.uncertainty or states_uncertainty(system.reconstructor),
        f"`uncertainty`: {settings.model} states none; the network, mixture and Wiener do",
    )
    sensor, references = system.sensor, system.references
    correction = references.correction
    if record["data"].get("task") and not system.task:
        print("No map is written: its task is your own code, which --config supplies.")
    if sensor.shots > 1 and sensor.parts:
        order = (sensor.shot(number).parts[0][0] for number in range(sensor.shots))
        print(f"Each scene's shots are read as: {', '.join(order)}.")
    if sensor.shots > 1 and not (white or settings.target.exposure):
        print("With no --white or --exposure, each shot must have the report's exposure.")
    if references.light and white and not settings.illuminant:
        print("The light is estimated from --white.")
    if correction and correction.misfit > _ODD_WHITE:
        print(
            f"--white has a misfit of {correction.misfit:.0%}. Unless the lamp has narrow lines, "
            "which --illuminant can name, check that the model is this camera's."
        )
    if correction and correction.defects is not None:
        print(f"{correction.defects.sum()} dead or hot pixels are left out.")
    if correction and correction.unlit is not None:
        print("Parts of the even field are unlit, and the cubes are masked there.")
    knows_black = frames["dark"] or settings.frames.black_level is not None or sensor.encoding.black
    if white and not (knows_black or references.holds == "ratio"):
        print("With no --dark or --black-level, black is taken to read 0, or what a file states.")
    if system.quantity == "relative":
        print(
            "With no --white or --panel, the cubes are relative: they hold the exposure, any "
            "vignetting, and any light but the model's or --illuminant."
        )
    return system


def _summary(
    system: System,
    shots: Sequence[Path],
    cubes: list[Path],
    size: Sequence[int],
    clipped: int,
    found: str,
) -> str:
    """Say what was written for one input."""
    text = f"{' x '.join(map(str, size))}, {describe(system.camera.wavelengths)}"
    if len(cubes) > 1:
        text = f"{len(cubes):,} cubes, {cubes[0].name} to {cubes[-1].name}, of {text}"
    if len(shots) > 1:
        text += f", from {', '.join(file.name for file in shots)}"
    if _has_map(system):
        text += f"; its map is {write.map_beside(cubes[0]).name}"
    text += found
    if clipped:
        text += f"; {clipped:,} pixels are masked, as saturated (clipped) readings spoil them"
    return text


def _findings(estimate: Estimate) -> str:
    """Say what a frame showed of its camera."""
    text = ""
    if motion := estimate.motion:
        text += f"; {motion.describe()}"
    if misfit := estimate.misfit:
        shift = f", and filters {misfit.shift:+} nm off" if misfit.shift else ""
        text += f"; fitted a misfit of {misfit.size:.1%}{shift}"
    return text
