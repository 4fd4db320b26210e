"""All that training needs of a camera and its scenes. Any number of networks can share it."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import jax
import numpy as np

from jaxspec.calibration.response import smooth_response
from jaxspec.console import say, track
from jaxspec.datasets.cameras import STAND_IN
from jaxspec.datasets.scenes import Split
from jaxspec.errors import require
from jaxspec.evaluation.scoring import observe
from jaxspec.imaging import Camera, linearise
from jaxspec.io.camera import camera_to_json
from jaxspec.priors import GaussianPrior
from jaxspec.priors.pooling import gaussian_of, pool
from jaxspec.reconstruct import Reconstructor, Wiener, build_wiener
from jaxspec.reconstruct.windows import too_large
from jaxspec.scene import Scene
from jaxspec.spectra import Cube
from jaxspec.training import linear
from jaxspec.training.batches import Sampler
from jaxspec.training.options import InputSettings
from jaxspec.training.plan import Plan
from jaxspec.training.store import Sample, Stored, store
from jaxspec.training.validation import Region, divide

_SMOOTHING = 0.01  # Of an estimated response, beside the norm of the spectra.
_SYNTHETIC_RMS = 0.125  # About half that of synthetic scenes. Below it, they are dimmed to match.


class TrainingData:
    """Stores the scenes and fits the linear steps. It never reads a test scene.

    Args:
        camera: Its responses are estimated if it is a stand-in and the scenes have its photos.
        split: The scenes.
        front: What a network is to correct; for a mosaic, Wiener's estimate unless given.
        seed: Of the noise in the linear fits.
    """

    def __init__(
        self, camera: Camera, split: Split, front: Reconstructor | None = None, seed: int = 0
    ) -> None:
        require(front or not too_large(camera), f"`camera`: {too_large(camera)}")
        self.camera, self.split, self.seed = camera, split, seed
        self.photos = photo_digests(split.own, camera)
        self.recorded = bool(self.photos or camera.pipeline or camera.encoding.jpeg)
        own, count = stored(split.own, camera, self.recorded, self.photos), len(split.train)
        self.scenes, self.regions = divide(own[:count], own[count:], max(camera.tile_shape))
        require(
            any(sample.spectra[sample.mask].any() for sample in map(Region.read, self.regions)),
            "the validation pixels are all black or masked; name other scenes with `validation`",
        )
        self.front = front or (None if camera.tile is None else build_wiener(self.prior, camera))
        samples = (s.whole().bucketed() for s in track(self.scenes, "Fitting the linear steps"))
        self.pixels = linear.gather(keys(seed)[0], camera, self.front, samples)
        if self.photos and camera.name == STAND_IN:
            # Eq. 11's own curves swing wildly with a JPEG's errors, and would simulate badly.
            responses = np.float32(smooth_response(self.pixels.pairs, _SMOOTHING, positive=False))
            self.camera = dataclasses.replace(camera, responses=responses, parts=())

    @functools.cached_property
    def prior(self) -> GaussianPrior:
        """The Gaussian prior of the training pixels."""
        samples = map(Stored.whole, track(self.scenes, "Fitting the prior"))
        own = (gaussian_of(Cube(s.spectra, self.camera.wavelengths, mask=s.mask)) for s in samples)
        painted = (gaussian_of(scene.load()) for scene in self.split.synthetic)
        return pool(own, painted, self.split.synthetic_share).prior

    def baselines(self, inputs: InputSettings) -> dict[str, Reconstructor]:
        """Fit the linear methods. They choose nothing, so they get the validation pixels too."""
        held = (region.read() for region in self.regions)
        pixels = linear.gather(keys(self.seed)[3], self.camera, self.front, held, self.pixels)
        name = "wiener" if isinstance(self.front, Wiener) else "front"
        front = {name: self.front} if self.front else {}
        return front | linear.baselines(inputs, self.camera, pixels)

    def sampler(self, plan: Plan) -> Sampler:
        """Make the source of a run's batches."""
        patch = min(plan.patch, max(max(scene.size) for scene in self.scenes))
        if patch < plan.patch:
            say(f"No scene is wider than {patch} pixels, so patches are cut to that.")
        patch, augment = max(patch, *self.camera.tile_shape), plan.update.augment
        stretched = self.camera.pipeline and self.camera.pipeline.stretch
        dimming = 1.0 if stretched else min(self.pixels.typical / _SYNTHETIC_RMS, 1)
        mixed_in = self.split.synthetic if augment.synthetic else ()
        synthetic = stored(mixed_in, self.camera, self.recorded, {})
        return Sampler(self.scenes, synthetic, plan.batch, patch, augment, plan.seed, dimming)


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


def stored(
    scenes: Sequence[Scene], camera: Camera, recorded: bool, photos: Mapping[str, str]
) -> list[Stored]:
    """Cache scenes. If `recorded`, each one's readings are fixed: its photo, or one simulation."""

    def read(scene: Scene) -> Sample:
        cube = scene.load()
        require(
            not (camera.lit and cube.quantity == "radiance"),
            f"{scene.name}: holds radiance, but this camera's responses include an illuminant",
        )
        readings = np.zeros((*cube.values.shape[:2], 0), np.float32)
        if recorded:
            readings = np.asarray(linearise(camera, observe(camera, scene, cube, seed=0)))
        mask = np.ones(cube.values.shape[:2], bool) if cube.mask is None else cube.mask
        return Sample(cube.values, readings, mask)

    how = camera_to_json(camera) if recorded else [camera.wavelengths, camera.lit]
    return store(scenes, len(camera.wavelengths), lambda s: [how, photos.get(s.name)], read)
