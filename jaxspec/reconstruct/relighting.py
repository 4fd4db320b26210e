"""What it takes to build a camera's reconstructor again, for another light."""

import dataclasses
from typing import Any

import numpy as np

from jaxspec.imaging import Camera
from jaxspec.priors import GaussianPrior
from jaxspec.priors.source import PriorSource
from jaxspec.reconstruct.base import Reconstructor
from jaxspec.reconstruct.frame_prior import FramePrior
from jaxspec.reconstruct.methods import WIENER, Method, as_method, first_serving
from jaxspec.reconstruct.mixture import Mixture
from jaxspec.reconstruct.system import Origin, System
from jaxspec.reconstruct.wiener import Wiener, build_kernel


@dataclasses.dataclass(frozen=True)
class KeptPriors:
    """The priors that one method needs, as a `PriorSource` that can be stored.

    This type's name and fields, like those of `Relighting`, are part of relighting.h5.

    Attributes:
        stationary: The Gaussian prior.
        own: The mixture, the network or the dictionary, if the method takes one.
    """

    stationary: GaussianPrior
    own: Any = None

    @classmethod
    def of(cls, priors: PriorSource, method: Method, camera: Camera) -> "KeptPriors":
        """Take from a source what a method asks of it for this camera."""
        gaussian, prior = priors.gaussian(), method.prior(priors, camera)
        return cls(gaussian, None if prior is gaussian else prior)

    def gaussian(self) -> GaussianPrior:
        """Give the stationary Gaussian prior."""
        return self.stationary

    def mixture(self, *_: Any) -> Any:
        """Give the method's own prior."""
        return self.own

    network = dictionary = mixture


@dataclasses.dataclass(frozen=True)
class Relighting:
    """A camera without its light, and the priors of its reconstructor.

    Attributes:
        camera: On all the bands that it sees, which may be more than are wanted. If it is `lit`,
            its light is unknown and cannot be taken out.
        light: The one that its run was made for, in each of those bands.
        wanted: The start and stop of the bands that are put out.
        method: A name in `names.METHODS`.
        priors: On the camera's bands.
        filter_sets: If its calibration file offers several, the camera behind each, as responses
            on `filter_grid`.
        filter_set: The one that it has.
        filter_grid: Band centres in nm.
        shifted: If it has interference filters, its responses with those moved by each of
            `frame_prior.SHIFTS`.
        corner_shift: The further shift in the frame's corners, in nm.
    """

    camera: Camera
    light: np.ndarray
    wanted: tuple[int, int]
    method: str
    priors: KeptPriors
    filter_sets: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    filter_set: str = ""
    filter_grid: tuple[float, ...] = ()
    shifted: np.ndarray | None = None
    corner_shift: float = 0.0

    def frame_prior(self, camera: Camera, is_real: bool) -> FramePrior:
        """Say what is expected of the frames of this camera under some light."""
        others = {name: each for name, each in self.filter_sets.items() if name != self.filter_set}
        shifted = None if self.shifted is None else self.shifted * self.light_in(camera)
        return FramePrior(
            camera, self.priors.gaussian(), shifted, others, self.wanted, is_real, self.corner_shift
        )

    def light_in(self, camera: Camera) -> np.ndarray:
        """Recover the light that this camera was put under."""
        lit, unlit = (np.abs(each.responses).sum(axis=0) for each in (camera, self.camera))
        return np.asarray(lit / unlit.clip(1e-12), float)

    def system(self, camera: Camera, origin: Origin = Origin()) -> System:
        """Build the system for this camera under some light, which puts out the wanted bands."""
        # Wiener is the one other method whose prior is kept.
        method = first_serving([as_method(self.method), WIENER], self.priors, camera)
        bands, reconstructor = slice(*self.wanted), method(self.priors, camera)
        if len(camera.wavelengths[bands]) < len(camera.wavelengths):
            reconstructor = _cropped(reconstructor, self.priors.gaussian(), camera, bands)
        return System(folded(camera, bands), reconstructor, origin)


def under_light(camera: Camera, light: np.ndarray) -> Camera:
    """Put a camera under a light, at the exposure that keeps each shot's largest white response."""
    unlit = np.asarray(camera.responses, float).reshape(camera.shots, -1, len(light))
    gains = unlit.sum(axis=2).max(axis=1) / (unlit @ light).max(axis=1)
    responses = np.concatenate(unlit * light * gains[:, None, None])
    lit = camera.lit or bool(np.ptp(light))
    return dataclasses.replace(camera, responses=responses.astype(np.float32), lit=lit)


def folded(camera: Camera, bands: slice) -> Camera:
    """Keep some bands, for scenes whose spectra stay level beyond them."""
    responses = np.asarray(camera.responses)
    kept = responses[:, bands].copy()
    kept[:, 0] += responses[:, : bands.start].sum(axis=1)
    kept[:, -1] += responses[:, bands.stop :].sum(axis=1)
    return dataclasses.replace(camera, responses=kept, wavelengths=camera.wavelengths[bands])


def _cropped(whole: Any, prior: GaussianPrior, camera: Camera, bands: slice) -> Reconstructor:
    """Keep some of a reconstructor's bands.

    Its stated variance shrinks as Wiener's does, since the outer bands are the least known.
    """
    wiener = build_kernel(prior, camera, bands)
    if isinstance(whole, Wiener):
        return wiener
    share = np.float32(wiener.errors.mean() / build_kernel(prior, camera).errors.mean())
    # A mixture's typical error enters its variance by its root, and the network's by its square.
    typical = whole.typical_error * share ** (2 if isinstance(whole, Mixture) else 0.5)
    return dataclasses.replace(whole, spectra=whole.spectra[:, bands], typical_error=typical)
