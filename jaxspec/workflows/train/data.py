"""All that training needs of a camera and its scenes. Any number of networks can share it."""

import contextlib
import dataclasses
import functools
import io
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxspec.arrays import centred
from jaxspec.calibration.response import smooth_response
from jaxspec.console import say, say_disk_use, track
from jaxspec.datasets.cameras import STAND_IN
from jaxspec.datasets.scenes import Split
from jaxspec.errors import InputError, require
from jaxspec.evaluation.scoring import observe
from jaxspec.imaging import Camera, linearise
from jaxspec.imaging.function import Size
from jaxspec.io import cache
from jaxspec.io.camera import camera_to_json
from jaxspec.losses import wanted_by
from jaxspec.priors import GaussianPrior
from jaxspec.reconstruct import IterativeWiener, Reconstructor, System, Wiener, build_wiener
from jaxspec.reconstruct.windows import beyond_windows
from jaxspec.scene import Scene
from jaxspec.training import linear
from jaxspec.training.batches import Sampler
from jaxspec.training.estimates import EstimateSampler
from jaxspec.training.options import InputSettings
from jaxspec.training.plan import Plan
from jaxspec.training.scenes import Stored, planes_of
from jaxspec.training.validation import middle, split_off_strip, validate, validation_trials

ITERATED_SIDE = 128
"""Of the part of a scene that validates, for a camera whose Wiener estimate iterates."""

_SMOOTHING = 0.01  # Of an estimated response, beside the norm of the spectra.
_SYNTHETIC_RMS = 0.125  # About half that of synthetic scenes. Below it, they are dimmed to match.
_LARGEST_IN_MEMORY = 2**28  # Bytes, of all the scenes together.


class TrainingData:
    """Stores the scenes and fits the linear steps. It never reads a test scene.

    Args:
        camera: Its responses are estimated if it is a stand-in and the scenes have its photos.
        split: The scenes.
        front: What a network is to correct; for a mosaic, Wiener's estimate unless given.
        seed: The seed of the noise in the linear fits.
    """

    def __init__(
        self, camera: Camera, split: Split, front: Reconstructor | None = None, seed: int = 0
    ) -> None:
        self.camera, self.split, self.seed = camera, split, seed
        has_photos = bool(photo_digests(split.own, camera))
        self.recorded = bool(has_photos or camera.pipeline or camera.encoding.jpeg)
        scenes, count = stored(split.own, camera, self.recorded), len(split.train)
        self.scenes: Sequence[Stored] = scenes[:count]
        self.regions: Sequence[Stored] = list(map(self._region, scenes[count:]))
        if not self.regions:
            parts = (split_off_strip(s, max(camera.tile_shape), self._size(s)) for s in scenes)
            self.scenes, self.regions = zip(*parts, strict=True)
        require(
            any(sample.spectra[sample.mask].any() for sample in map(Stored.whole, self.regions)),
            "the validation pixels are all black or masked; name other scenes with `validation`",
        )
        self.front = front or (None if is_image(camera) else build_wiener(self.prior, camera))
        fitted = [self._region(scene) if self._size(scene) else scene for scene in self.scenes]
        shown = track(fitted, "Fitting the linear steps")
        self.pixels = linear.gather(keys(seed)[0], camera, self.front, shown)
        if has_photos and camera.name == STAND_IN:
            # Eq. 11's own curves swing wildly with a JPEG's errors, and would simulate badly.
            responses = np.float32(smooth_response(self.pixels.pairs, _SMOOTHING, positive=False))
            self.camera = dataclasses.replace(camera, responses=responses, parts=())

    @functools.cached_property
    def prior(self) -> GaussianPrior:
        """The Gaussian prior of the training pixels."""
        scenes, split = track(self.scenes, "Fitting the prior"), self.split
        painted = (Stored.of(scene.load()) for scene in split.synthetic)
        return linear.fit_prior(scenes, painted, split.wavelengths, share=split.synthetic_share)

    def baselines(self, inputs: InputSettings) -> dict[str, Reconstructor]:
        """Fit the linear methods. They choose nothing, so they get the validation pixels too."""
        key, earlier = keys(self.seed)[3], self.pixels.products
        pixels = linear.gather(key, self.camera, self.front, self.regions, earlier)
        name = "wiener" if isinstance(self.front, Wiener | IterativeWiener) else "front"
        front = {name: self.front} if self.front else {}
        return front | linear.baselines(inputs, self.camera, pixels)

    def reuses_estimates(self, plan: Plan) -> bool:
        """Check for a front that iterates, whose estimates are all that a step needs of it."""
        needs = set(wanted_by(plan.update.loss, "loss")) & {"readings", "operator", "model"}
        return isinstance(self.front, IterativeWiener) and not (needs or plan.update.camera_of)

    def estimate_sampler(self, plan: Plan) -> EstimateSampler:
        """Make the source of batches that hold the front's estimates."""
        assert self.front
        crops = self._sampler(plan, 1, self._size(self.scenes[0], plan.patch) or plan.patch)
        return EstimateSampler(crops, self.camera.unlabelled(), self.front, plan)

    def sampler(self, plan: Plan) -> Sampler:
        """Make the source of a run's batches."""
        patch = min(plan.patch, max(max(scene.shape[:2]) for scene in self.scenes))
        if patch < plan.patch:
            say(f"No scene is wider than {patch} pixels, so patches are cut to that.")
        size = size_seen(self.camera, (patch, patch))
        if self.camera.function and size != (patch, patch):
            say(
                f"The camera takes no patches of {patch} pixels, so they are {size[0]} x {size[1]}."
            )
        return self._sampler(plan, plan.batch, size)

    def _sampler(self, plan: Plan, batch: int, size: Size | int) -> Sampler:
        augment = plan.update.augment
        is_stretched = self.camera.pipeline and self.camera.pipeline.stretch
        dimming = 1.0 if is_stretched else min(self.pixels.typical / _SYNTHETIC_RMS, 1)
        is_mixed = augment.synthetic and self.split.synthetic
        synthetic = stored(self.split.synthetic, self.camera, self.recorded) if is_mixed else ()
        return Sampler(self.scenes, synthetic, batch, size, augment, plan.seed, dimming)

    def validate(self, system: System, plan: Plan) -> dict[str, float]:
        """Score a system on the pixels that are kept out of training."""
        outcomes = validation_trials(self.regions, self.camera.wavelengths, system)
        return validate(outcomes, plan.update.loss, system)

    def _size(self, scene: Stored, least: int = 0) -> Size | None:
        """Give the part of a scene that is enough, if a whole one would be iterated on."""
        rows, cols = (min(side, max(ITERATED_SIDE, least)) for side in scene.shape[:2])
        return size_seen(self.camera, (rows, cols)) if beyond_windows(self.camera) else None

    def _region(self, scene: Stored) -> Stored:
        if not (size := self._size(scene)):
            return middle(scene)
        top, left = (rows.start for rows in map(centred, scene.shape, size))
        return Stored(scene.read(top, left, size).view, scene.bands)


def is_image(camera: Camera) -> bool:
    """Check whether a camera reads every channel at every pixel of the scene."""
    return camera.tile is camera.function is None


def size_seen(camera: Camera, wanted: Size) -> Size:
    """Give this size if the camera can read such a scene, and else one that it can."""
    if not (function := camera.function):
        rows, cols = (max(side, *camera.tile_shape) for side in wanted)
        return rows, cols
    with contextlib.suppress(InputError):
        if function.scene_size(function.output_shape(wanted)) == wanted:
            return wanted
    return function.size


def keys(seed: int) -> jax.Array:
    """Split a seed for the training pixels, the weights, the batches and the validation pixels."""
    return jax.random.split(jax.random.key(seed), 4)


def photo_digests(scenes: Sequence[Scene], camera: Camera) -> dict[str, str]:
    """Hash the camera's real photos of these scenes. Either all have one, or none does."""
    photos = {scene.name: scene.photo(camera.name) for scene in scenes}
    missing = [name for name, photo in photos.items() if not photo]
    require(
        len(missing) in (0, len(photos)),
        f"`scenes`: {len(missing)} have no photo, such as {', '.join(missing[:3])}; add the "
        "photos, or remove those scenes",
    )
    return {name: photo.digest() for name, photo in photos.items() if photo}


def stored(scenes: Sequence[Scene], camera: Camera, recorded: bool) -> list[Stored]:
    """Copy each scene into the cache, unless it is there and whole. A small set is also read.

    If `recorded`, each scene's readings are fixed with it: its photo, or one simulation.
    """
    how = camera_to_json(camera) if recorded else [camera.wavelengths, camera.lit]
    files: list[Stored] = []
    for scene in track(scenes, "Storing the scenes"):
        photo = scene.photo(camera.name)
        path = cache.entry_path("scenes", [scene.key, how, photo and photo.digest()])
        if not cache.is_whole(path):
            np.save(content := io.BytesIO(), _planes(scene, camera, recorded))
            try:
                cache.write_entry(path, content.getbuffer())
            except OSError as error:
                raise InputError(
                    f"{path.parent}: the training scenes cannot be stored there "
                    f"({error.strerror}); make room, or set JAXSPEC_CACHE to another folder"
                ) from error
            del content
        if not files:
            say_disk_use(f"The scenes in {path.parent}", len(scenes) * path.stat().st_size)
        # It is mapped anew for each read, as a map holds a file open and its pages in memory.
        array = np.load(path, mmap_mode="r")
        planes = functools.partial[Any](np.memmap, str(path), "f4", "r", array.offset, array.shape)
        files.append(Stored(planes, len(camera.wavelengths)))
    if sum(4 * math.prod(file.shape) for file in files) > _LARGEST_IN_MEMORY:
        return files
    return [Stored(file.read().view, file.bands) for file in files]


def _planes(scene: Scene, camera: Camera, recorded: bool) -> np.ndarray:
    cube = scene.load()
    require(
        not (camera.lit and cube.quantity == "radiance"),
        f"{scene.name}: holds radiance, but this camera's responses include an illuminant",
    )
    readings = [linearise(camera, observe(camera, scene, cube, seed=0))] if recorded else []
    return planes_of(cube, *readings)
