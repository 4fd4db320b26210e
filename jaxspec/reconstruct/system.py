"""A camera with its reconstructor."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp

from jaxspec.arrays import pytree, static
from jaxspec.imaging import Camera, capture
from jaxspec.reconstruct.own import as_reconstructor
from jaxspec.reconstruct.pretrained import Pretrained
from jaxspec.reconstruct.tiling import recover
from jaxspec.spectra import Cube


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Origin:
    """The scenes behind a system, so that it is never tested on those that it was fitted on.

    Attributes:
        fitted: The digest of each scene that shaped it, by name.
        test: Those of the scenes that were held out.
        sketches: By digest, the summaries by which copies of those scenes are known.
        seed: The seed of the noise with which it is measured.
        protocol: The name of the rules by which it is scored.
    """

    fitted: Mapping[str, str] = dataclasses.field(default_factory=dict)
    test: Mapping[str, str] = dataclasses.field(default_factory=dict)
    sketches: Mapping[str, str] = dataclasses.field(default_factory=dict)
    seed: int = 0
    protocol: str = "default"

    def including(self, fitted: Mapping[str, str]) -> "Origin":
        """Add the scenes behind one of a system's parts, by name."""
        new = {
            f"earlier: {name}" if name in self.fitted else name: digest
            for name, digest in fitted.items()
            if digest not in self.fitted.values()
        }
        return dataclasses.replace(self, fitted={**self.fitted, **new}) if new else self


@pytree
class System:
    """A camera with its reconstructor. It unpacks as that pair.

    Attributes:
        camera: What records the scene.
        reconstructor: Any function from linear readings (H, W, readings a pixel) to a cube's
            values (H, W, bands). A mosaic has one reading a pixel for each shot.
        origin: The scenes that it was fitted on.
        task: If it was designed for one, the `tasks.Readout` that takes its cubes to maps.
    """

    camera: Camera
    reconstructor: Any
    origin: Origin = static(default=Origin())
    task: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "reconstructor", as_reconstructor(self.reconstructor))
        if isinstance(self.reconstructor, Pretrained):
            origin = self.origin.including(dict(self.reconstructor.scenes))
            object.__setattr__(self, "origin", origin)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.camera, self.reconstructor))

    def __repr__(self) -> str:
        return f"System({', '.join(self.camera.names)}; {type(self.reconstructor).__name__})"

    def simulate(self, cube: Cube, key: jax.Array) -> jax.Array:
        """Record a scene as `imaging.capture` does, with noise drawn from `key`."""
        return capture(self.camera, cube, key)

    def recover(self, stored: Any) -> Cube:
        """Estimate the cube behind a frame (H, W) or image, with 1.0 as the largest code."""
        return recover(self.camera, self.reconstructor, jnp.asarray(stored))
