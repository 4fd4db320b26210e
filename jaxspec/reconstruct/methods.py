"""The methods that need no training: which cameras each serves, and how it is built."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from jaxspec.errors import require
from jaxspec.imaging import Camera
from jaxspec.imaging.function import name_of
from jaxspec.names import METHODS, look_up
from jaxspec.priors.source import PriorSource
from jaxspec.reconstruct.bilinear import build_bilinear
from jaxspec.reconstruct.coverage import outside_training
from jaxspec.reconstruct.mixture import build_mixture
from jaxspec.reconstruct.ppid import build_ppid, outside_ppid
from jaxspec.reconstruct.pretrained import build_pretrained
from jaxspec.reconstruct.sparse import build_sparse
from jaxspec.reconstruct.wiener import build_wiener
from jaxspec.reconstruct.windows import beyond_windows, without_channels


@dataclasses.dataclass(frozen=True)
class Method:
    """A way to fit a reconstructor for a camera, from priors.

    Attributes:
        name: What flags and reports call it.
        build: Makes the reconstructor from its prior and the camera.
        prior: Takes that prior from a source of priors, for a camera.
        limit: Given the source and a camera that it cannot serve, it names the limit.
        crops: Whether it can estimate more bands than it puts out.
        is_own: Whether it is the user's own function.
    """

    name: str
    build: Callable[[Any, Camera], Any]
    prior: Callable[[PriorSource, Camera], Any] = lambda priors, _: priors.gaussian()
    limit: Callable[[PriorSource, Camera], str | None] = lambda _, camera: beyond_windows(camera)
    crops: bool = False
    is_own: bool = False

    def __call__(self, priors: PriorSource, camera: Camera) -> Any:
        """Fit its reconstructor, or refuse a camera that it cannot serve."""
        first_serving([self], priors, camera)
        return self.build(self.prior(priors, camera), camera)


WIENER = Method("wiener", build_wiener, limit=lambda *_: None, crops=True)
MIXTURE = Method("mixture", build_mixture, lambda priors, _: priors.mixture(), crops=True)
NETWORK = Method(
    "network",
    build_pretrained,
    lambda priors, _: priors.network(),
    lambda priors, camera: outside_training(camera, priors.network().wavelengths),
    crops=True,
)
SPARSE = Method("sparse", build_sparse, lambda priors, camera: priors.dictionary(camera.tile_shape))
BILINEAR = Method("bilinear", build_bilinear, limit=lambda _, camera: without_channels(camera))
PPID = Method(
    "ppid", build_ppid, limit=lambda _, camera: without_channels(camera) or outside_ppid(camera)
)

type MethodLike = str | Callable[[PriorSource, Camera], Any]
"""A method, its name, or any function from priors and a camera to a reconstructor."""


def as_method(given: MethodLike) -> Method:
    """Look a name up, or wrap the user's own function, which is tried on any camera."""
    if isinstance(given, str):
        return look_up(METHODS, given, "method")
    if isinstance(given, Method):
        return given
    return Method(name_of(given), given, lambda priors, _: priors, lambda *_: None, is_own=True)


def first_serving(methods: Sequence[Method], priors: PriorSource, camera: Camera) -> Method:
    """Choose the first of these methods that serves a camera, or refuse the camera."""
    method = next((method for method in methods if not method.limit(priors, camera)), methods[-1])
    limit = method.limit(priors, camera)
    require(not limit, f"`method` {method.name}: cannot serve this camera, as {limit}")
    return method
