"""One type, and one forward model, for RGB cameras, filter wheels and filter arrays."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, einsum, pytree, static
from jaxspec.errors import require
from jaxspec.imaging.encoding import Encoding, encode
from jaxspec.imaging.exposure import MAX_EXPOSURE, auto_exposure, channel_responses
from jaxspec.imaging.mosaic import apply_tile
from jaxspec.imaging.noise import Noise, add_noise
from jaxspec.spectra import Cube, Curves, Grid, Quantity, describe

NOISELESS, FLOATS = Noise(), Encoding()


@pytree
class Camera:
    responses: Float[AnyArray, "channels bands"]
    """Exposure included: a noiseless reading is ``responses[channel] @ spectrum``."""
    wavelengths: Grid = static()
    names: tuple[str, ...] = static()
    tile: Int[AnyArray, "rows cols"] | None = None
    """The channel at each cell, or None if every pixel has every channel."""
    noise: Noise = NOISELESS
    encoding: Encoding = FLOATS
    exposure: ArrayLike = 1.0
    """As a multiple of the exposure of clear glass."""
    parts: tuple[tuple[str, ...], ...] = static(default=())
    """What each channel is made of."""
    target: Quantity = static(default="reflectance")
    """What the responses apply to. For reflectance they include the illuminant."""


def build_camera(
    filters: Curves,
    tile: Int[AnyArray, "rows cols"] | None = None,
    *,
    illuminant: Float[AnyArray, " bands"] | None = None,
    sensor: ArrayLike = 1.0,
    max_exposure: ArrayLike = MAX_EXPOSURE,
    noise: Noise = NOISELESS,
    encoding: Encoding = FLOATS,
    target: Quantity = "reflectance",
) -> Camera:
    """Put filters on a sensor and expose it. The illuminant and sensor are flat unless given."""
    require(
        illuminant is None or target != "radiance",
        "radiance already includes its illuminant; leave the illuminant out",
    )
    responses = channel_responses(filters.values, 1.0 if illuminant is None else illuminant, sensor)
    exposure = auto_exposure(responses.sum(axis=-1), max_exposure)
    return Camera(
        responses=exposure * responses,
        wavelengths=filters.wavelengths,
        names=filters.names,
        tile=tile,
        noise=noise,
        encoding=encoding,
        exposure=exposure,
        parts=tuple((name,) for name in filters.names),
        target=target,
    )


def sense(
    responses: Float[AnyArray, "channels bands"],
    tile: Int[AnyArray, "rows cols"] | None,
    values: Float[AnyArray, "height width bands"],
) -> Float[Array, "height width ..."]:
    """Noiseless linear readings: Eq. 1 of the filter paper, Eq. 2 of the basis paper."""
    image = einsum("hwb,cb->hwc", values, responses)
    return image if tile is None else apply_tile(image, tile)


def capture(camera: Camera, cube: Cube, key: Array) -> Float[Array, "height width ..."]:
    """What the camera stores: a frame (H, W) if it has a tile, else an image (H, W, channels)."""
    require(
        cube.wavelengths == camera.wavelengths,
        f"the cube has {describe(cube.wavelengths)} but the camera has "
        f"{describe(camera.wavelengths)}; resample the cube",
    )
    require(
        {cube.quantity, camera.target} != {"reflectance", "radiance"},
        f"the cube holds {cube.quantity} but the camera was built for {camera.target}",
    )
    values = jnp.asarray(cube.values)
    return _capture(camera.responses, camera.tile, camera.noise, camera.encoding, values, key)


@jax.jit  # Takes no names, so cameras of one shape share one compilation.
def _capture(
    responses: Array, tile: Array | None, noise: Noise, encoding: Encoding, cube: Array, key: Array
) -> Array:
    return encode(encoding, add_noise(key, noise, sense(responses, tile, cube)))
