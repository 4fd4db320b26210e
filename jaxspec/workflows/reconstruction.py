"""From a camera's file to a cube's, streaming to disk."""

import dataclasses
from pathlib import Path

import numpy as np

from jaxspec.console import progress, say
from jaxspec.errors import blame, require
from jaxspec.io import frames
from jaxspec.io.cubes import cube_writer
from jaxspec.io.npy import write_array
from jaxspec.io.run import find_model, read_camera, read_reconstructor
from jaxspec.reconstruct import Mixture, System, Uncertainty, Wiener, recover_strips
from jaxspec.settings import FrameSettings

_UNREAD = (".bmp", ".gif", ".heic", ".heif", ".webp", ".avif", ".exr", ".pgm", ".ppm")
_WORTH_A_BAR = 2_000_000  # Pixels.


def load_system(model: str, uncertainty: bool = False) -> System:
    folder = find_model(model)
    system = System(read_camera(folder), read_reconstructor(folder))
    require(
        not uncertainty or isinstance(system.reconstructor, Wiener | Mixture),
        f"--uncertainty: only Wiener and mixture models have one, and {model} is neither",
    )
    return system


def frame_files(path: Path) -> list[Path]:
    """The file itself, or those in the folder that are named as frames are."""
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.glob("[!.]*")) if file.suffix.lower() in frames.SUFFIXES]
    require(files, f"{path}: holds no PNG, JPEG, TIFF, RAW or .npy files")
    if others := [
        file.name for file in sorted(path.glob("[!.]*")) if file.suffix.lower() in _UNREAD
    ]:
        say(f"Left out, as their format is not read: {', '.join(others)}")
    return files


def reconstruct_file(
    system: System,
    source: Path,
    target: Path,
    settings: FrameSettings,
    uncertainty: Path | None = None,
) -> tuple[int, int]:
    """Returns the frame's height and width."""
    frame = frames.read_frame(source, system.camera, settings)
    camera, model = (
        dataclasses.replace(system.camera, encoding=frame.encoding),
        system.reconstructor,
    )
    size, top = frame.values.shape[:2], 0
    with (
        cube_writer(target, size, camera.wavelengths, camera.target, frame.mask) as put,
        progress(source.name, size[0], shown=size[0] * size[1] > _WORTH_A_BAR) as (bar, task),
        blame(source),
    ):
        for strip in recover_strips(camera, model, frame.values, frame.phase):
            require(np.isfinite(strip.sum()), "its estimate is not finite; is the model damaged?")
            put(top, strip)
            top += len(strip)
            bar.update(task, completed=top)
            del strip  # Or it would stay in memory while the next is made.
        if uncertainty and isinstance(model, Wiener | Mixture):
            strips = recover_strips(camera, Uncertainty(model), frame.values, frame.phase)
            write_array(uncertainty, np.concatenate(list(strips))[..., 0])
    return size
