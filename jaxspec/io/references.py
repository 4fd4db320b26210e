"""White, flat and dark frames, from files or from arrays."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from jaxspec.calibration.flat_field import Average, average, measure
from jaxspec.errors import InputError, blame, require
from jaxspec.imaging import Camera
from jaxspec.imaging.frame import Frame, frame_of
from jaxspec.io.frames import sort_frames
from jaxspec.io.shots import all_frames
from jaxspec.levels import FrameSettings
from jaxspec.reconstruct.references import FlatField, rescaled


def read_references(
    camera: Camera,
    settings: FrameSettings,
    white: Any = None,
    dark: Any = None,
    flat: Any = None,
    white_dark: Any = None,
    panel: Sequence[int] | None = None,
    is_even: bool = False,
) -> FlatField | None:
    """Average each kind of frames, and `measure` them. It is None if there are none.

    Each is an array, a stack of them, a file, a folder, or a list of those.
    """
    sources = {"white": white, "flat": flat, "dark": dark, "white_dark": white_dark}
    sources = {name: source for name, source in sources.items() if source is not None}
    if not sources:
        return None
    sources |= sort_frames(**{name: files for name in sources if (files := _files(sources[name]))})

    def measured(of_darks: FrameSettings) -> FlatField:
        means = dict[str, Average]()
        for name, source in sources.items():
            with blame(f"`{name}`"):
                stored = of_darks if "dark" in name else settings
                means[name] = mean = average(camera, frames_in(source, camera, stored))
            require(mean.codes or stored is settings, "it holds no 16-bit codes")
            # A dark is too dim to show how 16 bits are filled, so it takes a bright frame's scale.
            if "dark" in name and mean.codes and (codes := next(iter(means.values())).codes):
                means[name] = mean._replace(readings=rescaled(mean.readings, mean.codes, codes))
        return measure(camera, panel=panel, is_even=is_even, **means)

    try:
        return measured(settings)
    except InputError:
        if not settings.white_level and sources.keys() & {"dark", "white_dark"}:
            # A mean of darks may be stored at the top of 16 bits, with no empty bits to show that.
            with contextlib.suppress(InputError):
                return measured(dataclasses.replace(settings, white_level=2**16 - 1))
        raise


def _files(source: Any) -> list[Path] | None:
    """List the paths that a source of frames consists of. It is None if it holds arrays."""
    parts = source if isinstance(source, list | tuple) else [source]
    return list(map(Path, parts)) if all(isinstance(part, str | Path) for part in parts) else None


def frames_in(source: Any, camera: Camera, settings: FrameSettings) -> Iterator[Frame]:
    """Read the frames of an array, a stack of them, a file, a folder, or a list of those."""
    if (files := _files(source)) is not None:
        yield from all_frames(files, camera, settings)
    elif hasattr(source, "shape") and len(source.shape) <= (3 if camera.planes else 2):
        yield frame_of(source, camera, settings)
    else:
        require(isinstance(source, Iterable), "give frames: arrays, files or folders")
        for part in source:
            yield from frames_in(part, camera, settings)
