"""Training on a camera's own frames, with no cubes."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.datasets.scenes import Split
from jaxspec.errors import blame, require
from jaxspec.imaging import Camera, linearise
from jaxspec.io import npy
from jaxspec.io.files import reading
from jaxspec.io.frames import frame_files
from jaxspec.io.references import frames_in
from jaxspec.levels import FrameSettings
from jaxspec.reconstruct import Reconstructor, System
from jaxspec.spectra import as_list
from jaxspec.training.batches import Sampler
from jaxspec.training.options import UNCHANGED
from jaxspec.training.plan import Plan
from jaxspec.training.scenes import Stored
from jaxspec.training.validation import validate_on_frames
from jaxspec.workflows.train.data import TrainingData

_VALIDATED_BATCHES, _FEWEST_TO_HOLD_OUT = 4, 10


class FrameData(TrainingData):
    """Patches of frames. The scenes serve only to scale a built-in network's input.

    Args:
        frames: From `read_frames`. Of ten or more, every fifth validates. Fewer are all trained
            on, and validate too.
        camera: The camera that took them.
        split: Synthetic scenes.
        front: What a network is to correct.
        seed: The seed of the noise in the linear fits.
    """

    def __init__(
        self,
        frames: Sequence[Stored],
        camera: Camera,
        split: Split,
        front: Reconstructor | None,
        seed: int,
    ) -> None:
        super().__init__(camera, split, front, seed)
        self.regions = ()  # No truth is known of this camera's scenes.
        self.held_out = frames[3::5] if len(frames) >= _FEWEST_TO_HOLD_OUT else ()
        self.frames = [frame for frame in frames if frame not in self.held_out]

    def sampler(self, plan: Plan) -> Sampler:
        """Cut patches that start on the tile's first cell. A function's frames cannot be cut."""
        smallest = np.min([frame.shape[:2] for frame in (*self.frames, *self.held_out)], axis=0)
        tile = self.camera.tile_shape
        size = smallest if self.camera.function else np.maximum(plan.patch, tile).clip(1, smallest)
        patch = int(size[0]), int(size[1])
        return Sampler(self.frames, (), plan.batch, patch, UNCHANGED, plan.seed, period=tile)

    def reuses_estimates(self, plan: Plan) -> bool:
        """Say no, as a loss with no truth needs the readings."""
        return False

    def validate(self, system: System, plan: Plan) -> dict[str, float]:
        """Compute the loss on the same few batches each time."""
        frames = self.held_out or self.frames
        sampler = dataclasses.replace(self.sampler(plan), scenes=frames, seed=plan.seed + 1)
        return validate_on_frames(map(sampler, range(_VALIDATED_BATCHES)), plan.update.loss, system)


def read_frames(source: Any, camera: Camera) -> list[Stored]:
    """Decode frames into linear readings, which are masked where any was clipped."""
    with blame("`frames`"):
        require(not isinstance(source, list) or source, "there are none")
        planes = _of_function(source, camera) if camera.function else _of_sensor(source, camera)
        return [Stored(np.dstack(each).astype(np.float32).view, 0) for each in planes]


def _of_sensor(source: Any, camera: Camera) -> Any:
    for frame in frames_in(source, camera, FrameSettings()):
        readings = frame.readings(camera)
        require(
            frame.values.shape[1:] != (len(camera.wavelengths),),
            "holds cubes; give those as `scenes`",
        )
        readings -= camera.stray_light(readings.shape, frame.phase or (0, 0))
        clipped = np.atleast_3d(frame.clipped).any(axis=2)
        top, left = np.mod(np.negative(frame.phase or (0, 0)), camera.tile_shape)
        known = ~clipped if frame.mask is None else frame.mask & ~clipped
        yield readings[top:, left:], known[top:, left:]


def _loaded(file: Path) -> np.ndarray:
    with reading(file):
        return np.load(file)


def _of_function(source: Any, camera: Camera) -> Any:
    assert camera.function
    axes = len(camera.function.output_shape(camera.function.size))
    frames = [source] if getattr(source, "ndim", None) == axes else as_list(source)
    if all(isinstance(each, str | Path) for each in frames):
        files = [file for path in frames for file in frame_files(Path(path))]
        require(all(map(npy.is_named, files)), "a function's frames must be arrays or .npy files")
        frames = list(map(_loaded, files))
    require(len(set(map(np.shape, frames))) < 2, "a function's frames must all have one shape")
    for frame in frames:
        readings = np.asarray(linearise(camera, np.asarray(frame, np.float32)))
        require(np.isfinite(readings).all(), "holds NaN or infinity; replace those values")
        yield readings, np.ones(readings.shape[:2])
