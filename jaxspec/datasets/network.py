"""The packaged network, and the cameras and scenes that it may be used with."""

import functools
from collections.abc import Sequence
from pathlib import Path

from jaxspec.datasets.scenes import names_of
from jaxspec.evaluation.identity import KnownScenes
from jaxspec.imaging import Camera
from jaxspec.io import hdf5
from jaxspec.priors import GaussianPrior, NetworkPrior
from jaxspec.reconstruct.coverage import outside_training
from jaxspec.scene import Scene

PACKAGED = Path(__file__).with_name("network.h5")


@functools.cache
def packaged_network() -> NetworkPrior:
    """Load the network that ships with jaxspec. configs/network.py rebuilds it."""
    return hdf5.load(PACKAGED, (NetworkPrior, GaussianPrior))


def why_unusable(network: NetworkPrior, camera: Camera, test: Sequence[Scene]) -> str | None:
    """Say why a network cannot serve this camera, or be measured on these scenes, if it cannot."""
    known = KnownScenes((network.fitted_on | network.validated_on).values(), {})
    if seen := [scene for scene in test if scene in known]:
        return f"it was made with the test scenes {names_of(seen)}"
    return outside_training(camera, network.wavelengths)


def new_to(network: NetworkPrior, scenes: Sequence[Scene]) -> tuple[Scene, ...]:
    """Keep the scenes that a network's weights were not fitted on, which alone can validate it."""
    known = KnownScenes(network.fitted_on.values(), {})
    return tuple(scene for scene in scenes if scene not in known)
