"""Batches of patches. A batch is a function of the seed and the step, and of nothing else."""

import dataclasses
from collections.abc import Sequence

import jax
import numpy as np
from jax.sharding import Mesh

from jaxspec.devices import by_rows
from jaxspec.training.options import AugmentSettings
from jaxspec.training.store import Sample, Stored


@dataclasses.dataclass(frozen=True)
class Sampler:
    """Cuts each step's batch of `size` patches, `patch` pixels a side, from stored scenes."""

    scenes: Sequence[Stored]
    synthetic: Sequence[Stored]
    size: int
    patch: int
    augment: AugmentSettings
    seed: int
    dimming: float = 1.0
    """Of the synthetic scenes, lest they rule the loss beside dark ones."""

    def __call__(self, step: int, rows: Sequence[int] | None = None) -> Sample:
        """Cut randomly placed and flipped patches, or only these `rows` of the batch.

        Rows past the batch's size are masked, and so is what lies past the edge of a small scene.
        """
        random = np.random.default_rng([self.seed, step])
        mixed_in = self._synthetic_before(step + 1) - self._synthetic_before(step)
        sources = [self.synthetic[int(n)] for n in random.choice(len(self.synthetic), mixed_in)]
        sources += self._own_scenes(step * self.size - self._synthetic_before(step), mixed_in)
        room = np.maximum(np.array([source.size for source in sources]) - self.patch, 0)
        corners = random.integers(room + 1).tolist()
        flips = (1 - 2 * self.augment.flips * random.integers(2, size=(self.size, 2))).tolist()

        first, rows = self.scenes[0], range(self.size) if rows is None else rows
        shape, readings = (
            (len(rows), self.patch, self.patch),
            first.planes.shape[-1] - first.bands - 1,
        )
        # Each is filled in place, as a slice of one array would be copied again for the device.
        spectra, read = (np.zeros((*shape, depth), np.float32) for depth in (first.bands, readings))
        batch = Sample(spectra, read, np.zeros(shape, bool))
        for slot, row in enumerate(rows):
            if row >= self.size:
                continue
            (top, left), (down, across) = corners[row], flips[row]
            planes = sources[row].read(top, left, self.patch)[::down, ::across]
            if row < mixed_in:
                planes[..., :-1] *= self.dimming
            for whole, part in zip(batch, Sample.of(planes, first.bands), strict=True):
                whole[slot, : planes.shape[0], : planes.shape[1]] = part
        return batch

    def _synthetic_before(self, step: int) -> int:
        """Count the synthetic patches before a step, so that even a batch of one gets its share."""
        return int(step * self.size * self.augment.synthetic) if self.synthetic else 0

    def _own_scenes(self, drawn: int, mixed_in: int) -> list[Stored]:
        """Take the next scenes of an endless list, in which each pass is shuffled anew."""
        turns = [divmod(drawn + n, len(self.scenes)) for n in range(self.size - mixed_in)]
        orders = {
            n: np.random.default_rng([self.seed, n, 1]).permutation(len(self.scenes))
            for n in dict(turns)
        }
        return [self.scenes[int(orders[n][place])] for n, place in turns]


def sharded_batch(sampler: Sampler, step: int, mesh: Mesh) -> Sample:
    """Cut a step's batch, with an equal part on each device.

    A process reads only the patches for its own.
    """
    each, local = -(-sampler.size // mesh.size), mesh.local_devices
    places = [n for n, device in enumerate(mesh.devices) if device in local]
    own = sampler(step, [place * each + row for place in places for row in range(each)])
    return jax.make_array_from_process_local_data(by_rows(mesh), own)
