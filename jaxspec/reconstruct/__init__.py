"""Reconstructors: pytrees of fitted arrays that, called on readings, return a cube's values."""

from typing import Protocol, runtime_checkable

import jax
import jax.numpy as jnp
from jaxtyping import Float

from jaxspec.arrays import AnyArray
from jaxspec.errors import require
from jaxspec.imaging import Camera, Encoding, decode
from jaxspec.reconstruct.linear import Linear
from jaxspec.reconstruct.mixture import Mixture, build_mixture
from jaxspec.reconstruct.sparse import Sparse, build_sparse
from jaxspec.reconstruct.wiener import Wiener, build_wiener
from jaxspec.spectra import Cube

__all__ = [
    "Linear",
    "Mixture",
    "Reconstructor",
    "Sparse",
    "Wiener",
    "build_mixture",
    "build_sparse",
    "build_wiener",
    "recover",
]


@runtime_checkable
class Reconstructor(Protocol):
    def __call__(self, readings: jax.Array) -> jax.Array:
        """From linear readings (H, W, readings a pixel) to a cube's values (H, W, bands)."""
        ...


def recover(camera: Camera, reconstructor: Reconstructor, stored: Float[AnyArray, "..."]) -> Cube:
    """The cube behind what a camera stored. It is not clipped."""
    if camera.tile is None:
        channels = len(camera.responses)
        require(
            stored.ndim == 3 and stored.shape[2] == channels,
            f"this camera takes images of shape (height, width, {channels}), not {stored.shape}",
        )
    else:
        require(
            stored.ndim == 2,
            f"this camera takes mosaic frames of shape (height, width), not {stored.shape}",
        )
    values = _apply(reconstructor, camera.encoding, stored)
    return Cube(values, camera.wavelengths, camera.target)


@jax.jit
def _apply(reconstructor: Reconstructor, encoding: Encoding, stored: jax.Array) -> jax.Array:
    return reconstructor(jnp.atleast_3d(decode(encoding, stored)))
