"""A rig's shots of one scene, from one file or from a file each, as one frame."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from jaxspec.errors import require
from jaxspec.imaging import Camera, Encoding, decode
from jaxspec.imaging.frame import Frame
from jaxspec.io import npy
from jaxspec.io.files import reading
from jaxspec.io.frames import by_number, frame_files
from jaxspec.io.sequences import Recording, open_recording
from jaxspec.levels import FrameSettings


@dataclasses.dataclass(frozen=True)
class Shots:
    """Files whose frames, taken so many at a time, are the scenes of a rig."""

    recordings: Sequence[Recording]
    count: int

    def __len__(self) -> int:
        return sum(map(len, self.recordings)) // self.count

    def __iter__(self) -> Iterator[Frame]:
        return map(_stacked, itertools.batched(itertools.chain(*self.recordings), self.count))


def scene_files(
    paths: Sequence[Path], camera: Camera, settings: FrameSettings
) -> list[tuple[Path, ...]]:
    """Group files, and those in folders, by the cube or the sequence of cubes that they make."""
    if camera.shots == 1:
        return [(file,) for path in paths for file in frame_files(path)]
    files = [file for path in paths for file in sorted(frame_files(path), key=by_number)]
    groups, waiting = [], list[Path]()
    for file in files:
        waiting.append(file)
        whole = _holds_all(file, camera) or len(open_recording(file, camera.shot(0), settings)) > 1
        if len(waiting) == (1 if whole else camera.shots):
            groups.append(tuple(waiting))
            waiting.clear()
    require(
        not waiting,
        f"{', '.join(map(str, waiting[:4]))}: this rig takes {camera.shots} shots of each scene; "
        "give a file for each, in the order of the report",
    )
    return groups


def open_scenes(
    files: Sequence[Path], camera: Camera, settings: FrameSettings
) -> Recording | Shots:
    """Open one group of `scene_files`, as a sequence of this camera's frames."""
    if camera.shots == 1:
        return open_recording(files[0], camera, settings)
    if _holds_all(files[0], camera):
        return Recording(files[0], camera, settings)
    recordings = [open_recording(file, camera.shot(0), settings) for file in files]
    require(
        not (count := sum(map(len, recordings))) % camera.shots,
        f"{files[0]}: holds {count} frames, but this rig takes {camera.shots} shots of each scene",
    )
    return Shots(recordings, camera.shots)


def all_frames(paths: Sequence[Path], camera: Camera, settings: FrameSettings) -> Iterator[Frame]:
    """Read every frame of these files or folders, one at a time."""
    for files in scene_files(paths, camera, settings):
        yield from open_scenes(files, camera, settings)


def _holds_all(file: Path, camera: Camera) -> bool:
    """Check for an array (height, width, shots), as `simulate` writes."""
    with reading(file):
        return file.suffix.lower() == ".npy" and npy.open_array(file).shape[2:] == (camera.shots,)


def _stacked(shots: Sequence[Frame]) -> Frame:
    require(len({each.values.shape for each in shots}) == 1, "its shots differ in size")
    require(len({each.phase for each in shots}) == 1, "its shots differ in their colour pattern")
    values, encoding = [each.values for each in shots], shots[0].encoding
    if len({each.encoding for each in shots}) > 1:
        values = [np.asarray(decode(each.encoding, np.float32(each.values))) for each in shots]
        encoding = Encoding()
    masks = [each.mask for each in shots if each.mask is not None]
    clipped, mask = np.dstack([each.clipped for each in shots]), np.all(masks, axis=0)
    return Frame(
        np.dstack(values),
        encoding,
        clipped,
        shots[0].phase,
        mask if masks else None,
        shots[0].georeference,
    )
