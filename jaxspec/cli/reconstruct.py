"""`jaxspec reconstruct`."""

import contextlib
import dataclasses
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import tyro

from jaxspec.cli.outputs import Batch, output_paths
from jaxspec.cli.parsing import parse
from jaxspec.errors import InputError, blame, require
from jaxspec.settings import FrameFlags

if TYPE_CHECKING:
    from jaxspec.reconstruct import System


_FITTED_SIZES = 2  # Upright and on its side. Frames of further sizes share one compilation.


@dataclasses.dataclass(frozen=True)
class Reconstruct:
    """Recover cubes from what a run's camera recorded, and the maps of its task if it has one."""

    inputs: tyro.conf.Positional[tuple[Path, ...]]
    """Images or mosaic frames, or folders of them: PNG, JPEG, TIFF, camera RAW, or float .npy with
    1.0 as full scale. A multi-page TIFF or a (time, height, width) array gives a cube a frame.
    A rig's shots of each scene follow one another, in the order of its report."""
    model: str
    """A run folder, or srgb for the packaged model of ordinary photos."""
    frames: FrameFlags
    out: Path = Path("reconstructed")
    """A folder, or for one input a file: .npy, .hdr (ENVI), .mat, .h5 or .tif."""
    format: Literal["npy", "hdr", "mat", "h5", "tif"] | None = None
    """The format of the cubes that go into a folder; npy unless given."""
    config: str | None = None
    """The recipe that made a run with your own network or function, whose code it supplies."""
    illuminant: str | None = None
    """The light that the frames were taken under: one that the run is made for, daylight, a
    blackbody such as 3200K, a CIE name, or a table. Unless given, it is estimated from --white."""
    white: tuple[Path, ...] = ()
    """Raw frames of a white target that fills the view, at the same exposure. They are averaged,
    and take out vignetting, pixel gains, the exposure and the light."""
    dark: tuple[Path, ...] = ()
    """Raw frames with no light, at the same exposure. They are averaged and subtracted."""
    white_reflectance: str = "1"
    """The white target's reflectance: a number such as 0.95, or a table."""
    holds: Literal["raw", "ratio"] | None = None
    """ratio if the inputs are (raw - dark) / (white - dark) already. Floats that leave it open are
    asked about."""
    keep_order: bool = False
    """Take a rig's shots as they come, even if another order fits far better."""
    uncertainty: bool = False
    """Also write each pixel's expected RMS error, as NAME.uncertainty.npy. Trained and sparse
    models state none."""
    overwrite: bool = False
    """Replace results that exist. Inputs are never replaced."""


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    flags = parse(Reconstruct, "reconstruct", arguments)
    require(flags.inputs, "name at least one image, frame or folder, before --white and --dark")
    from jaxspec.console import progress, say_disk_use
    from jaxspec.io.cubes import write
    from jaxspec.io.cubes.series import EarlierCubes, frame_cubes
    from jaxspec.io.frames import sort_frames
    from jaxspec.io.maps import map_files
    from jaxspec.io.run import MODEL, RELIGHTING, find_model
    from jaxspec.io.shots import open_scenes, scene_files
    from jaxspec.workflows.reconstruction import has_map, write_estimate

    inputs, white, dark = sort_frames(flags.inputs, flags.white, flags.dark)
    require(inputs, "there are no frames besides --white and --dark")
    require(white or not flags.white, "--white: holds no frames besides the scenes and --dark")
    require(dark or not flags.dark, "--dark: holds no frames besides the scenes and --white")
    system, folder = _open(flags, white, dark), find_model(flags.model)
    settings = system.references.settings if system.references else flags.frames
    groups = {files[0]: files for files in scene_files(inputs, system.sensor, settings)}
    outputs = output_paths(list(groups), flags.out, write.WRITABLE, f".{flags.format or 'npy'}")
    require(
        not flags.format
        or write.WRITABLE[outputs[0].suffix.lower()] is write.WRITABLE[f".{flags.format}"],
        f"--format {flags.format} does not apply: --out {flags.out} names another format",
    )
    taken, camera, sizes = set(outputs), system.camera, dict[tuple[int, ...], int]()
    shared = [*white, *dark, folder / MODEL, folder / RELIGHTING]
    batch, earlier = Batch(outputs[0].parent, flags, inputs, shared), EarlierCubes(outputs)

    def touched(cube: Path) -> list[Path]:
        maps = map_files(cube) if has_map(system) else ()
        uncertainty = [write.uncertainty_beside(cube)] if flags.uncertainty else []
        return [*write.files_of(cube), *maps, *uncertainty]

    def job(source: Path, target: Path) -> str:
        sources, clipped, size = groups[source], 0, None
        recording = open_scenes(sources, system.sensor, settings)
        cubes = frame_cubes(target, count := len(recording))
        require(
            count == 1 or taken.isdisjoint(cubes),
            f"{source}: another input has the name of a frame of it",
        )
        left = {cube for cube in cubes if not batch.is_done(write.written_files(cube)[-1], sources)}
        batch.check(file for cube in cubes if cube in left for file in touched(cube))
        with progress(source.name, count, count - len(left), shown=count > 1) as bar:
            for number, (frame, cube) in enumerate(
                zip(recording if left else (), cubes, strict=False)
            ):
                if cube not in left:
                    continue
                if not number and target is outputs[0]:
                    values = math.prod(frame.values.shape[:2]) * len(camera.wavelengths)
                    say_disk_use("The cubes", 4 * values * count * len(groups))
                shots = ", ".join(map(str, sources))
                with blame(shots):
                    estimate = system.estimate(frame)
                clipped, size = clipped + estimate.clipped, estimate.mask.shape
                fitted = sizes.setdefault(size, len(sizes)) < _FITTED_SIZES
                with write.replacing(cube, batch.check) as staged, blame(shots):
                    place = number if count > 1 else None
                    write_estimate(estimate, staged, place, flags.uncertainty, fitted)
                    batch.record(write.written_files(staged)[-1], sources)
                bar.advance()
        for cube in earlier.besides(target, cubes) if flags.overwrite else ():
            with contextlib.suppress(InputError), write.replacing(cube, batch.check):
                pass  # Nothing takes its place, and an input stays.
        return _summary(system, sources, cubes, size, clipped) if size else "done already"

    batch.run(job, list(groups), outputs)


def _summary(
    system: "System", shots: Sequence[Path], cubes: list[Path], size: Sequence[int], clipped: int
) -> str:
    """Say what was written for one input."""
    from jaxspec.io.maps import map_files
    from jaxspec.spectra import describe
    from jaxspec.workflows.reconstruction import has_map

    text = f"{' x '.join(map(str, size))}, {describe(system.camera.wavelengths)}"
    if len(cubes) > 1:
        text = f"{len(cubes):,} cubes, {cubes[0].name} to {cubes[-1].name}, of {text}"
    if len(shots) > 1:
        text += f", from {', '.join(file.name for file in shots)}"
    if has_map(system):
        text += f"; its map is {map_files(cubes[0])[0].name}"
    if clipped:
        text += f"; {clipped:,} pixels are masked, as they rest on saturated (clipped) readings"
    return text


def _open(flags: Reconstruct, white: list[Path], dark: list[Path]) -> "System":
    """Set the model up for the light, and say what was found."""
    from jaxspec.io.run import find_model, lights, read_record
    from jaxspec.reconstruct.uncertainty import states_uncertainty
    from jaxspec.workflows.flat_field import flat_field
    from jaxspec.workflows.reconstruction import own_code

    names = lights(record := read_record(find_model(flags.model)))
    require(
        flags.illuminant or flags.white or len(names) < 2,
        f"{flags.model} is designed for several lights; say which the frames were taken under, "
        f"with --illuminant {' or '.join(names)}, or give --white",
    )
    system = flat_field(
        flags.model,
        white or None,
        dark or None,
        illuminant=flags.illuminant,
        white_reflectance=_number_or_file(flags.white_reflectance),
        holds=flags.holds,
        keep_order=flags.keep_order,
        like=own_code(flags.config),
        **vars(flags.frames),
    )
    require(
        not flags.uncertainty or states_uncertainty(system.reconstructor),
        f"--uncertainty: {flags.model} states none; the network, mixture and Wiener do",
    )
    if record["data"].get("task") and not system.task:
        print("No map is written: its task is your own code, which --config supplies.")
    for note in _notes(flags, system, made_for_a_light=bool(names)):
        print(note)
    return system


def _notes(flags: Reconstruct, system: "System", made_for_a_light: bool) -> Iterator[str]:
    """Tell what was assumed of the frames, and what was found in the white and dark ones."""
    sensor, found = system.sensor, system.references
    assert found
    if sensor.shots > 1:
        shots = map(sensor.shot, range(sensor.shots))
        if order := [shot.parts[0][0] for shot in shots if shot.parts]:
            yield f"Each scene's shots are read as: {', '.join(order)}."
        if not flags.white:
            yield "With no --white, each shot must have had the exposure that the report gives."
    if found.light and not flags.illuminant:
        yield "The light is estimated from --white."
    if found.misfit:
        yield (
            "No smooth light explains --white. Unless it is a lamp with narrow lines, which "
            "--illuminant can name, check that the model is this camera's."
        )
    if found.defects is not None:
        yield f"{found.defects.sum()} dead or hot pixels are left out."
    if found.lit is not None:
        yield "Parts of --white are unlit, and the cubes are masked there."
    knows_black = (
        flags.dark or flags.frames.black_level is not None or sensor.encoding.black or found.ratio
    )
    if flags.white and not knows_black:
        yield "With no --dark or --black-level, black is taken to read 0."
    knows_light = flags.white or flags.illuminant or made_for_a_light or flags.holds == "ratio"
    if sensor.active_area and not knows_light:
        yield "With no --white, the cubes still hold the light, the exposure and any vignetting."


def _number_or_file(text: str) -> float | str:
    match = re.fullmatch(r"(\d*\.?\d+) ?(%?)", text)
    return float(match[1]) / (100 if match[2] else 1) if match else text
