"""Batches of patches. A batch is a function of the seed and the step, and of nothing else."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from jaxspec.devices import by_rows
from jaxspec.imaging.function import Size
from jaxspec.training.options import AugmentSettings
from jaxspec.training.scenes import Sample, Stored


@dataclasses.dataclass(frozen=True)
class Sampler:
    """Cuts each step's batch from stored scenes, which take turns.

    Attributes:
        scenes: The measured scenes.
        synthetic: The painted ones.
        size: How many patches a batch has.
        patch: Their side in pixels, or their height and width.
        augment: Says whether to flip them, and what share of them is synthetic.
        seed: The seed of the scenes' order, and of the patches' places and flips.
        dimming: A gain on the synthetic scenes, lest they rule the loss beside dark ones.
        tries: How many places are tried for each patch. That with the most detail is taken.
        period: A patch starts on a multiple of so many rows and columns.
    """

    scenes: Sequence[Stored]
    synthetic: Sequence[Stored]
    size: int
    patch: int | Size
    augment: AugmentSettings
    seed: int
    dimming: float = 1.0
    tries: int = 1
    period: Size = 1, 1

    def __call__(self, step: int, rows: Sequence[int] = ()) -> Sample:
        """Cut randomly placed and flipped patches, or only these `rows` of the batch.

        Rows past the batch's size are masked, and so is what lies past the edge of a small scene.
        """
        random = np.random.default_rng([self.seed, step])
        mixed_in = self._synthetic_before(step + 1) - self._synthetic_before(step)
        sources = [self.synthetic[n] for n in random.choice(len(self.synthetic), mixed_in).tolist()]
        sources += self._in_turn(step * self.size - self._synthetic_before(step), mixed_in)
        room = np.maximum(np.array([source.shape[:2] for source in sources]) - self.patch, 0)
        places = random.integers(room[:, None] // self.period + 1, size=(self.size, self.tries, 2))
        corners = (places * self.period).tolist()
        flips = (1 - 2 * self.augment.flips * random.integers(2, size=(self.size, 2))).tolist()

        rows, first = rows or range(self.size), self.scenes[0]
        shape = len(rows), *np.broadcast_to(self.patch, 2)
        # Each part is filled in place, as a slice of one array would be copied for the device.
        pixel = Sample.of(np.zeros(first.shape[2], np.float32), first.bands)
        batch = Sample(*(np.zeros(shape + part.shape, part.dtype) for part in pixel))
        for slot, row in enumerate(rows):
            if row >= self.size:
                continue
            scene, tried, (down, across) = sources[row], corners[row], flips[row]
            corner = _busiest(scene, tried, int(shape[1])) if self.tries > 1 else tried[0]
            planes = scene.read(corner[0], corner[1], self.patch)[::down, ::across]
            if row < mixed_in:
                planes[..., :-1] *= self.dimming
            for whole, part in zip(batch, Sample.of(planes, first.bands), strict=True):
                whole[slot, : len(planes), : planes.shape[1]] = part
        return batch

    def _synthetic_before(self, step: int) -> int:
        """Count the synthetic patches before a step, so that even a batch of one gets its share."""
        return int(step * self.size * self.augment.synthetic) if self.synthetic else 0

    def _in_turn(self, drawn: int, mixed_in: int) -> list[Stored]:
        """Take the next scenes of an endless list, in which each pass is shuffled anew."""
        count = len(self.scenes)
        passes = range(drawn // count, (drawn + self.size) // count + 1)
        order = np.ravel(
            [np.random.default_rng([self.seed, n, 1]).permutation(count) for n in passes]
        )
        return [self.scenes[n] for n in order[drawn % count :][: self.size - mixed_in]]


def _busiest(scene: Stored, corners: list[list[int]], side: int) -> list[int]:
    """Choose the square in which the middle band changes most from pixel to pixel."""
    image = scene.planes()[..., scene.bands // 2]
    changes = (np.diff(image[top : top + side, left : left + side]) for top, left in corners)
    return corners[np.argmax([np.vdot(change, change) for change in changes])]


def sharded_batch(sampler: Any, step: int, mesh: Mesh) -> Sample:
    """Cut a sampler's batch, with an equal part on each device. A process reads only its own."""
    share = -(-sampler.size // mesh.size)
    is_local = np.repeat([device in mesh.local_devices for device in mesh.devices], share)
    local = sampler(step, np.flatnonzero(is_local).tolist())
    return jax.make_array_from_process_local_data(by_rows(mesh), local)
