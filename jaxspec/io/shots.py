"""From files to a frame for each scene.

One file may hold a sequence of frames, and a rig's frame may take a shot from each of several
files. Either way, one frame at a time is read.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from jaxspec.errors import blame, require
from jaxspec.imaging import Camera, Encoding, decode
from jaxspec.imaging.frame import Frame, check_phase, frame_of
from jaxspec.io import npy, tiff
from jaxspec.io.files import reading
from jaxspec.io.frames import frame_files, from_picture, numbered_files, planes_in, read_frame
from jaxspec.io.limits import check_fits
from jaxspec.io.pictures import Picture
from jaxspec.levels import FrameSettings
from jaxspec.reconstruct.alignment import may_move

type Readers = Sequence[Callable[[], Frame]]
"""For each frame in turn, what reads it. So frames can be counted before any is read."""

_TALLEST = 2  # A frame's height over its width. A shorter last axis holds colours or bands.


def scene_files(
    paths: Sequence[Path], camera: Camera, settings: FrameSettings
) -> list[tuple[Path, ...]]:
    """Group files, and those in folders, by the cube or the sequence of cubes that they make."""
    camera = _as_taken(camera, frame_files(paths[0])[0])
    if camera.shots == 1:
        return [(file,) for path in paths for file in frame_files(path)]
    groups, waiting = [], list[Path]()
    for file in itertools.chain(*map(numbered_files, paths)):
        waiting.append(file)
        whole = _holds_all_shots(file, camera) or len(_readers(file, camera.shot(0), settings)) > 1
        if len(waiting) == (1 if whole else camera.shots):
            groups.append(tuple(waiting))
            waiting.clear()
    require(
        not waiting,
        f"{', '.join(map(str, waiting[:4]))}: this camera takes {camera.shots} shots of each "
        "scene; give a file for each, in the order of the report",
    )
    return groups


def open_scenes(files: Sequence[Path], camera: Camera, settings: FrameSettings) -> Readers:
    """Open one group of `scene_files`, as a sequence of this camera's frames."""
    camera = _as_taken(camera, files[0])
    if camera.shots == 1 or _holds_all_shots(files[0], camera):
        return _readers(files[0], camera, settings)
    shots = [read for file in files for read in _readers(file, camera.shot(0), settings)]
    require(
        len(shots) % camera.shots == 0,
        f"{files[0]}: holds {len(shots)} frames, but this rig takes {camera.shots} shots of each "
        "scene",
    )
    return [partial(_stacked, scene) for scene in itertools.batched(shots, camera.shots)]


def all_frames(paths: Sequence[Path], camera: Camera, settings: FrameSettings) -> Iterator[Frame]:
    """Read every frame of these files or folders, one at a time."""
    for files in scene_files(paths, camera, settings):
        for read in open_scenes(files, camera, settings):
            yield read()


def _as_taken(camera: Camera, file: Path) -> Camera:
    """Take a wheel as a rig with a shot for each filter, if this file is one grey image."""
    is_apart = camera.shots == 1 and may_move(camera) and planes_in(file) == 1
    return dataclasses.replace(camera, shots=len(camera)) if is_apart else camera


def _readers(path: Path, camera: Camera, settings: FrameSettings) -> Readers:
    """Open a file. A multi-page TIFF or an array with one axis more than a frame is a sequence."""
    check_phase(camera, settings)
    axes = 4 if camera.planes else 3
    stack, largest_code = None, None
    with reading(path), path.open("rb") as file:
        if npy.is_named(path) and not npy.notes_beside(path).exists():
            stack = npy.open_array(path)
        elif tiff.is_named(path) and file.read(2) in tiff.SIGNATURES:
            with tiff.open_tiff(path) as image:
                first = image.pages.first
                if len(image.pages) > 1 or image.is_imagej or (image.is_shaped and first.ndim == 3):
                    array, pages_first = tiff.tiff_array(image, most_axes=axes)
                    stack, largest_code = array if pages_first else None, tiff.packed_range(first)
        if not stack or len(stack.shape) != axes or stack.shape[1] > _TALLEST * stack.shape[2]:
            return [partial(read_frame, path, camera, settings)]
        check_fits(stack.shape[1:])

    def read(number: int) -> Frame:
        with reading(path), blame(f"frame {number}"):
            [values] = stack[np.s_[number : number + 1,]]
            if npy.is_named(path):
                return frame_of(values, camera, settings)
            picture = Picture(np.atleast_3d(values), largest_code=largest_code)
            return from_picture(picture, path, camera, settings)

    return [partial(read, number) for number in range(stack.shape[0])]


def _holds_all_shots(file: Path, camera: Camera) -> bool:
    """Check for an array (height, width, shots), as `simulate` writes."""
    with reading(file):
        return npy.is_named(file) and npy.open_array(file).shape[2:] == (camera.shots,)


def _stacked(readers: Readers) -> Frame:
    """Read a rig's shots of one scene, as one frame."""
    shots = [read() for read in readers]
    require(len({shot.values.shape for shot in shots}) == 1, "its shots differ in size")
    require(len({shot.phase for shot in shots}) == 1, "its shots differ in their colour pattern")
    values, encoding = [shot.values for shot in shots], shots[0].encoding
    if any(shot.encoding != encoding for shot in shots):
        values = [np.asarray(decode(shot.encoding, np.float32(shot.values))) for shot in shots]
        encoding = Encoding()
    masks = [shot.mask for shot in shots if shot.mask is not None]
    times = [shot.exposure for shot in shots if shot.exposure is not None]
    depth = np.atleast_3d(values[0]).shape[2]
    return dataclasses.replace(
        shots[0],
        exposure=np.repeat(times, depth) if len(times) == len(shots) else None,
        values=np.dstack(values),
        encoding=encoding,
        clipped=np.dstack([shot.clipped for shot in shots]),
        mask=np.all(masks, axis=0) if masks else None,
    )
