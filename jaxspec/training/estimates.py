"""Batches for a front that iterates, which would take far longer than the step that it feeds."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import jax
import numpy as np

from jaxspec.imaging import Camera
from jaxspec.reconstruct import Reconstructor
from jaxspec.training.augment import relight
from jaxspec.training.batches import Sampler
from jaxspec.training.options import UNCHANGED, AugmentSettings
from jaxspec.training.plan import Plan
from jaxspec.training.scenes import Sample, Stored

_REUSE = 8  # How often a pixel of an estimate is trained on, on average.
_TRIES = 3  # Places for each crop, as a flat one would waste its solve.
_MOST_HELD, _MOST_BYTES = 64, 2**30


class EstimateSampler:
    """Cuts patches from the front's estimates of larger crops, which serve several steps each.

    A patch has that estimate in place of its readings. A step draws on a window of an endless list
    of crops, so its batch is still a function of the seed and the step alone.

    Args:
        crops: Cuts the crops, one a step, at a size that the camera takes.
        camera: It is simulated on each.
        front: Estimates each.
        plan: The size of the batches, and how many there are.
    """

    def __init__(self, crops: Sampler, camera: Camera, front: Reconstructor, plan: Plan) -> None:
        rows, cols = np.broadcast_to(crops.patch, 2).tolist()
        patch = min(plan.patch, rows), min(plan.patch, cols)
        self.size, self._patches = (
            plan.batch,
            Sampler((), (), plan.batch, patch, UNCHANGED, plan.seed),
        )
        crops = dataclasses.replace(crops, tries=_TRIES)
        self._per_step = plan.batch * math.prod(patch) / (rows * cols * _REUSE)
        fitting = _MOST_BYTES // (8 * rows * cols * len(camera.wavelengths)) + 1
        self._held = min(_MOST_HELD, fitting, math.ceil(plan.steps * self._per_step * _REUSE / 2))

        @functools.lru_cache(self._held)
        def estimated(number: int) -> Stored:
            key = jax.random.fold_in(jax.random.key(plan.seed), number)
            parts = _estimated(key, camera, front, crops(number), crops.augment)
            return Stored(np.dstack([part[0] for part in parts]).view, len(camera.wavelengths))

        self._estimated = estimated

    def __call__(self, step: int, rows: Sequence[int] = ()) -> Sample:
        """Cut a step's patches, or only these `rows` of its batch."""
        first = int(step * self._per_step)
        window = list(map(self._estimated, range(first, first + self._held)))
        return dataclasses.replace(self._patches, scenes=window)(step, rows)


@jax.jit(static_argnames="augment")
def _estimated(
    key: jax.Array, camera: Camera, front: Reconstructor, crop: Sample, augment: AugmentSettings
) -> Sample:
    lit = relight(key, camera, crop, augment)
    return lit._replace(readings=front(lit.readings[0])[None])
