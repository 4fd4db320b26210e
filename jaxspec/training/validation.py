"""The pixels that are kept out of training, and scoring a network on them."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxspec import metrics
from jaxspec.arrays import centred
from jaxspec.evaluation.scoring import RECORDED, Trial, readings_of, trials
from jaxspec.imaging import Camera, Encoding
from jaxspec.imaging.function import Size
from jaxspec.losses import Loss
from jaxspec.reconstruct import System
from jaxspec.scene import LARGEST_SIDE, Photo, Scene
from jaxspec.spectra import Cube, Grid
from jaxspec.training.scenes import Sample, Stored
from jaxspec.training.step import batch_loss

_STRIP = 8  # One row in so many is kept for validation, when no whole scene can be spared.


def middle(scene: Stored, height: int = LARGEST_SIDE, width: int = LARGEST_SIDE) -> Stored:
    """Crop a scene to at most this size."""
    box = centred(scene.shape[0], height), centred(scene.shape[1], width)
    return Stored(lambda: scene.planes()[box], scene.bands)


def split_off_strip(scene: Stored, least: int, size: Size | None = None) -> tuple[Stored, Stored]:
    """Divide a scene into a part to train on, and a strip of `least` rows or more to validate.

    With a `size`, the second part is so much of the scene's middle, masked around the strip.
    """
    height = min(max(scene.shape[0] // _STRIP, least), LARGEST_SIDE)
    rest = dataclasses.replace(scene, reserved=centred(scene.shape[0], height))
    if not size:
        return rest, middle(scene, height)
    planes = middle(scene, *size).read()
    rows = np.arange(scene.shape[0])
    planes[~np.isin(rows[centred(len(rows), size[0])], rows[rest.reserved]), :, -1] = 0
    return rest, Stored(planes.view, scene.bands)


def validation_trials(regions: Sequence[Stored], grid: Grid, system: System) -> Iterator[Trial]:
    """Run a system on regions that have these wavelengths, with the same noise each time."""
    camera = system.camera
    if regions[0].shape[2] > len(grid) + 1:  # They hold readings, which are linear already.
        camera = dataclasses.replace(camera, encoding=Encoding(), pipeline=None, name=RECORDED)

    def as_scene(number: int, region: Stored) -> Scene:
        spectra, readings, mask = region.whole() if camera.function else region.whole().padded()
        cube = Cube(spectra, grid, mask=mask).resample(camera.wavelengths)
        photos = (Photo(RECORDED, str, lambda: np.asarray(readings)),) if readings.size else ()
        return Scene("validation", f"{number:07x}", lambda: cube, photos)

    scenes = (as_scene(*numbered) for numbered in enumerate(regions))
    return trials({"": System(camera, system.reconstructor)}, scenes)


def validate(outcomes: Iterable[Trial], loss: Loss, system: System) -> dict[str, float]:
    """Average the loss, PSNR and MRAE over a system's trials."""

    def scores(trial: Trial) -> dict[str, float]:
        camera = system.camera
        scene = Sample(trial.truth.values, readings_of(trial, camera), trial.truth.known)
        batch, estimate = jax.tree.map(lambda x: x[None], (scene, trial.estimate.values))
        return jax.tree.map(float, _scores(camera, system.reconstructor, batch, loss, estimate))

    return metrics.mean_scores(map(scores, outcomes))


def validate_on_frames(batches: Iterable[Sample], loss: Loss, system: System) -> dict[str, float]:
    """Average the loss over batches that have no truth."""
    scores = (_scores(system.camera, system.reconstructor, batch, loss) for batch in batches)
    return metrics.mean_scores(jax.tree.map(float, row) for row in scores)


@jax.jit(static_argnames="loss")
def _scores(
    camera: Camera, network: Any, batch: Sample, loss: Loss, estimate: Any = None
) -> dict[str, jax.Array]:
    estimate = network.batched(batch.readings)[0] if estimate is None else estimate
    scores = {"loss": batch_loss(loss, estimate, batch, camera, network.batched, jax.random.key(0))}
    if batch.has_truth:
        scores["psnr"] = metrics.psnr(estimate.clip(0, 1), batch.spectra, batch.mask)
        scores["mrae"] = metrics.mrae(estimate.clip(0, 1), batch.spectra, batch.mask)
    return scores
