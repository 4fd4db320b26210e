"""The pixels that are kept out of training, and scoring a network on them."""

import dataclasses
from collections.abc import Sequence

import jax
import numpy as np

from jaxspec import metrics
from jaxspec.arrays import AnyArray
from jaxspec.evaluation.scoring import trials
from jaxspec.imaging import Encoding
from jaxspec.losses import Loss, masked
from jaxspec.reconstruct import System
from jaxspec.scene import Photo, Scene
from jaxspec.spectra import Cube, Grid
from jaxspec.training.store import Sample, Stored
from jaxspec.workflows.fitting import LARGEST_SIDE

_STRIP = 8  # One row in so many is kept for validation, when no whole scene can be spared.
_RECORDED = "recorded"


@dataclasses.dataclass(frozen=True)
class Region:
    """A rectangle of a stored scene."""

    scene: Stored
    rows: slice
    cols: slice

    def read(self) -> Sample:
        """Read it, mirrored out to a round size."""
        return Sample.of(self.scene.planes[self.rows, self.cols, :], self.scene.bands).bucketed()

    def as_scene(self, number: int, grid: Grid) -> Scene:
        """Present it for scoring. Its `number` seeds its noise, which is the same each time."""
        spectra, readings, mask = self.read()
        photos = (Photo(_RECORDED, str, lambda: np.asarray(readings)),) if readings.size else ()
        return Scene("validation", f"{number:07x}", lambda: Cube(spectra, grid, mask=mask), photos)


def divide(
    train: Sequence[Stored], held: Sequence[Stored], least: int
) -> tuple[list[Stored], list[Region]]:
    """Give the scenes to train on, and regions of at least `least` pixels a side to validate on.

    Those are the middles of the `held` scenes, or without any a strip of each training scene.
    """

    def middle(length: int, wanted: int) -> slice:
        size = min(max(wanted, least), LARGEST_SIDE, length)
        return slice((length - size) // 2, (length + size) // 2)

    if held:
        return list(train), [Region(s, *(middle(side, side) for side in s.size)) for s in held]
    regions = [
        Region(s, middle(s.size[0], s.size[0] // _STRIP), middle(s.size[1], s.size[1]))
        for s in train
    ]
    return [dataclasses.replace(r.scene, reserved=r.rows) for r in regions], regions


def validate(regions: Sequence[Region], system: System, loss: Loss) -> dict[str, float]:
    """Average the loss, PSNR and MRAE over the regions."""
    camera = system.camera
    if regions[0].scene.is_recorded:  # Its readings are linear already.
        camera = dataclasses.replace(camera, encoding=Encoding(), pipeline=None, name=_RECORDED)
    scenes = (region.as_scene(n, camera.wavelengths) for n, region in enumerate(regions))
    return metrics.mean_scores(
        jax.tree.map(float, _scores(estimate.values, truth.values, truth.mask, loss))
        for *_, truth, estimate in trials({"": System(camera, system.reconstructor)}, scenes)
    )


@jax.jit(static_argnames="loss")
def _scores(
    estimate: jax.Array, truth: AnyArray, mask: AnyArray, loss: Loss
) -> dict[str, jax.Array]:
    return {
        "loss": masked(loss, estimate[None], truth[None], mask[None]),
        "psnr": metrics.psnr(estimate.clip(0, 1), truth, mask),
        "mrae": metrics.mrae(estimate.clip(0, 1), truth, mask),
    }
