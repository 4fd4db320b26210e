"""Files that hold many frames, of which one at a time is read."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxspec.errors import blame
from jaxspec.imaging import Camera
from jaxspec.imaging.frame import Frame, frame_of
from jaxspec.io import npy, ondisk, tiff
from jaxspec.io.cubes.opening import wavelengths_beside
from jaxspec.io.files import reading
from jaxspec.io.frames import from_picture, read_frame
from jaxspec.io.limits import check_fits
from jaxspec.io.pictures import Picture
from jaxspec.levels import FrameSettings

_TALLEST = 2  # A frame's height over its width. A shorter last axis holds colours or bands.


@dataclasses.dataclass(frozen=True)
class Recording:
    """A camera's file, as a sequence of one frame or more.

    Attributes:
        path: The file.
        camera: Whose frames it holds.
        settings: How to read them.
        stack: If it has an axis of time, its values with that axis first.
        largest_code: If it is a TIFF that states one.
    """

    path: Path
    camera: Camera
    settings: FrameSettings
    stack: ondisk.Sliceable | None = None
    largest_code: float | None = None

    def __len__(self) -> int:
        return self.stack.shape[0] if self.stack else 1

    def __iter__(self) -> Iterator[Frame]:
        if not self.stack:
            yield read_frame(self.path, self.camera, self.settings)
            return
        for n in range(len(self)):
            with reading(self.path), blame(f"frame {n}"):
                [values] = self.stack[
                    (slice(n, n + 1), *[slice(None)] * (len(self.stack.shape) - 1))
                ]
                if self.path.suffix.lower() == ".npy":
                    frame = frame_of(values, self.camera, self.settings)
                else:
                    picture = Picture(np.atleast_3d(values), largest_code=self.largest_code)
                    frame = from_picture(picture, self.path.name, self.camera, self.settings)
            yield frame


def open_recording(path: Path, camera: Camera, settings: FrameSettings) -> Recording:
    """Open a file. A multi-page TIFF or an array with one axis more than a frame is a sequence."""
    single, axes = Recording(path, camera, settings), 4 if camera.planes else 3
    stack, largest = None, None
    with reading(path):
        if path.suffix.lower() == ".npy" and not wavelengths_beside(path).exists():
            stack = npy.open_array(path)
        elif _is_tiff(path):
            with tiff.open_tiff(path) as file:
                first, largest = file.pages.first, tiff.packed_range(file.pages.first)
                if len(file.pages) > 1 or file.is_imagej or (file.is_shaped and first.ndim == 3):
                    array, pages_first = tiff.tiff_array(file, most_axes=axes)
                    stack = array if pages_first else None
        if not stack or len(stack.shape) != axes or stack.shape[1] > _TALLEST * stack.shape[2]:
            return single
        check_fits(stack.shape[1:])
    return dataclasses.replace(single, stack=stack, largest_code=largest)


def _is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() in tiff.SUFFIXES and file.read(2) in (b"II", b"MM")
