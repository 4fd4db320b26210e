"""The pixels that are kept out of training, and scoring a network on them."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import jax
import numpy as np

from jaxspec import metrics
from jaxspec.evaluation.scoring import Trial, trials
from jaxspec.imaging import Encoding
from jaxspec.losses import Loss, masked
from jaxspec.reconstruct import System
from jaxspec.scene import LARGEST_SIDE, Photo, Scene, centred
from jaxspec.spectra import Cube, Grid
from jaxspec.training.scenes import Stored

_STRIP = 8  # One row in so many is kept for validation, when no whole scene can be spared.
_RECORDED = "recorded"


def middle(scene: Stored, height: int = LARGEST_SIDE, width: int = LARGEST_SIDE) -> Stored:
    """Crop a scene to at most this size."""
    box = centred(scene.shape[0], height), centred(scene.shape[1], width)
    return Stored(lambda: scene.planes()[box], scene.bands)


def split_off_strip(scene: Stored, least: int) -> tuple[Stored, Stored]:
    """Divide a scene into a part to train on, and a strip of `least` rows or more to validate."""
    height = min(max(scene.shape[0] // _STRIP, least), LARGEST_SIDE)
    rest = dataclasses.replace(scene, reserved=centred(scene.shape[0], height))
    return rest, middle(scene, height)


def validation_trials(regions: Sequence[Stored], grid: Grid, system: System) -> Iterator[Trial]:
    """Run a system on regions that have these wavelengths, with the same noise each time."""
    camera = system.camera
    if regions[0].shape[2] > len(grid) + 1:  # They hold readings, which are linear already.
        camera = dataclasses.replace(camera, encoding=Encoding(), pipeline=None, name=_RECORDED)

    def as_scene(number: int, region: Stored) -> Scene:
        spectra, readings, mask = region.whole().padded()
        cube = Cube(spectra, grid, mask=mask).resample(camera.wavelengths)
        photos = (Photo(_RECORDED, str, lambda: np.asarray(readings)),) if readings.size else ()
        return Scene("validation", f"{number:07x}", lambda: cube, photos)

    scenes = (as_scene(*numbered) for numbered in enumerate(regions))
    return trials({"": System(camera, system.reconstructor)}, scenes)


def validate(outcomes: Iterable[Trial], loss: Loss) -> dict[str, float]:
    """Average the loss, PSNR and MRAE over trials."""
    scores = (_scores(trial.estimate.values, trial.truth, loss) for trial in outcomes)
    return metrics.mean_scores(jax.tree.map(float, row) for row in scores)


@jax.jit(static_argnames="loss")
def _scores(estimate: jax.Array, truth: Cube, loss: Loss) -> dict[str, jax.Array]:
    assert truth.mask is not None
    return {
        "loss": masked(loss, estimate[None], truth.values[None], truth.mask[None]),
        "psnr": metrics.psnr(estimate.clip(0, 1), truth.values, truth.mask),
        "mrae": metrics.mrae(estimate.clip(0, 1), truth.values, truth.mask),
    }
