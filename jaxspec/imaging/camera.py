"""One type, and one forward model, for RGB cameras, filter arrays and any other linear camera."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Bool, Float

from jaxspec.arrays import (
    AnyArray,
    Numbers,
    as_floats,
    assign,
    brief,
    centred,
    is_symbolic,
    namespace,
    pytree,
    static,
)
from jaxspec.errors import require
from jaxspec.imaging.encoding import Encoding, compress, decode, encode
from jaxspec.imaging.exposure import MAX_EXPOSURE, auto_exposure, channel_responses, responsivity
from jaxspec.imaging.function import LinearFunction, Size
from jaxspec.imaging.isp import Pipeline, run_isp
from jaxspec.imaging.mosaic import ActiveArea, Tile, as_tile, check_tile, tiled
from jaxspec.imaging.noise import Noise, add_noise, as_noise
from jaxspec.imaging.operator import Operator
from jaxspec.imaging.spread import SHARP, Spread
from jaxspec.spectra import (
    Cube,
    Curves,
    Grid,
    NamedRows,
    Quantity,
    as_grid,
    as_quantity,
    check_bands,
    describe,
)

NOISELESS, FLOATS = Noise(), Encoding()
UNUSED_VARIANCE = 1e3


@pytree
class Camera(NamedRows):
    """An RGB camera, a filter wheel, a multispectral filter array or any other linear camera.

    `build_camera` and `linear_camera` make one. `len(camera)` counts its channels, and
    ``camera["name"]`` gives the response of one.

    Attributes:
        responses: (channels, bands), exposure included: a noiseless reading is
            ``responses[channel] @ spectrum``.
        wavelengths: The centre of each band in nm, ascending.
        names: One for each channel.
        tile: The channel at each cell, or None if every pixel has every channel.
        noise: The sensor's noise, in units of full scale.
        encoding: How its readings are stored.
        exposure: Its exposure, as a multiple of that of clear glass. A rig has one for each shot.
        parts: The names of what each channel is made of.
        target: The quantity that the cubes recovered from it hold.
        lit: Whether the responses include an illuminant that is not flat, and so cannot see
            radiance.
        pipeline: What it does before it stores an image, if it demosaics or scales. It then has no
            `tile` of its own.
        name: Its name in a data set. Where a scene comes with a photo from the camera of this name,
            that photo is used in place of a simulation.
        spread: Its lens and crosstalk.
        clips: Whether readings stop at full scale even if they are stored as floats.
        active_area: The part of a real sensor that has filters, to which whole frames are cropped.
        shots: How many frames a rig takes of a scene. Its channels are listed shot by shot, and its
            tile names those of one shot.
        unused: The channels of a shot whose readings are ignored, such as those that its maker
            rejected.
        stray: What each channel reads of a black scene, if a chart showed stray light.
        doubt: If its curves were fitted, the covariance of the errors that they leave in its
            readings, over the readings' mean square. Wiener counts that as noise.
        function: The linear function that makes its readings, if it is the user's own. Its
            `responses` are then its mean readings of an even scene.
    """

    responses: Float[AnyArray, "channels bands"]
    wavelengths: Grid = static()
    names: tuple[str, ...] = static()
    tile: Tile | None = None
    noise: Noise = NOISELESS
    encoding: Encoding = FLOATS
    exposure: ArrayLike = 1.0
    parts: tuple[tuple[str, ...], ...] = static(default=())
    target: Quantity = static(default="reflectance")
    lit: bool = static(default=False)
    pipeline: Pipeline | None = None
    name: str = static(default="")
    spread: Spread = SHARP
    clips: bool = static(default=True)
    active_area: ActiveArea | None = None
    shots: int = static(default=1)
    unused: tuple[int, ...] = static(default=())
    stray: Float[AnyArray, " channels"] | None = None
    doubt: Float[AnyArray, "channels channels"] | None = None
    function: LinearFunction | None = None
    _ROWS = "responses"

    def __post_init__(self) -> None:
        assign(
            self,
            responses=as_floats(self.responses, "responses"),
            wavelengths=as_grid(self.wavelengths),
            names=tuple(self.names),
            tile=None if self.tile is None else as_tile(self.tile),
            noise=as_noise(self.noise),
            target=as_quantity(self.target, "target"),
        )
        check_bands(self.responses, self.wavelengths)
        check_tile(self.tile, len(self) // self.shots)

    def __repr__(self) -> str:
        tile = "no mosaic" if self.tile is None else "{}x{} tile".format(*self.tile_shape)
        tile = "a linear function" if self.function else tile
        return f"Camera({brief(self.names)}; {tile}; {describe(self.wavelengths)})"

    @property
    def operator(self) -> Operator:
        """The linear map from a scene to its noiseless readings."""
        responses = self.responses
        if self.shots > 1 and self.tile is not None:
            responses = responses.reshape(self.shots, -1, responses.shape[-1])
        return Operator(responses, self.tile, self.spread, self.function)

    @property
    def reading_noise(self) -> Noise:
        """The noise of its decoded readings: the sensor's, and that of rounding them to codes."""
        return self.noise.plus(self.encoding.rounding_variance)

    @property
    def used(self) -> Bool[np.ndarray, " channels"]:
        """False for each channel whose readings are ignored."""
        return ~np.isin(np.arange(len(self)) % (len(self) // self.shots), self.unused)

    @property
    def used_cells(self) -> Bool[np.ndarray, "rows cols readings"]:
        """The same for each reading of its tile."""
        return self.used[np.asarray(self.operator.curve_map(*self.tile_shape))]

    def variance(self, levels: AnyArray, channels: AnyArray) -> AnyArray:
        """Give the variance that estimators assume of these channels' readings at these levels.

        An unused channel is taken to be so noisy that it gets no weight.
        """
        ignored = namespace(channels).asarray(~self.used)[channels]
        return self.reading_noise.variance(levels) + UNUSED_VARIANCE * ignored

    @property
    def planes(self) -> int | None:
        """The length of the last axis of what it stores, or None for one mosaic frame (H, W)."""
        return len(self) if self.tile is None else self.shots if self.shots > 1 else None

    def shot(self, number: int) -> "Camera":
        """Give the camera that takes one of a rig's shots, counted from 0."""
        count = len(self) // self.shots
        channels = slice(number * count, (number + 1) * count)
        return dataclasses.replace(
            self,
            responses=self.responses[channels],
            names=self.names[channels],
            parts=self.parts[channels],
            tile=np.zeros((1, 1), int) if self.tile is None and count == 1 else self.tile,
            exposure=np.broadcast_to(self.exposure, self.shots)[number],
            shots=1,
            stray=None,
            doubt=None,
        )

    @property
    def tile_shape(self) -> tuple[int, int]:
        """The period of its filters, which is 1 x 1 without a mosaic."""
        return self.operator.tile_shape

    def stray_light(self, shape: tuple[int, ...], phase: tuple[int, int] = (0, 0)) -> Any:
        """Give what stray light adds to each reading of a frame of this shape."""
        if self.stray is None:
            return 0
        cells = self.operator.curve_map(*self.tile_shape)
        by_cell = namespace(self.stray, cells).asarray(self.stray)[cells]
        return by_cell if self.tile is None else tiled(by_cell, shape, phase)

    def active(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        """Give the rows and columns that have filters, of a frame of this shape."""
        return self.active_area.box(shape) if self.active_area else (slice(None), slice(None))

    def view(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        """Give the rows and columns that it records, of a scene of this shape."""
        if self.function and self.function.crops:
            rows, cols = map(centred, shape, self.function.size)
            return rows, cols
        return self.active(shape)

    def unlabelled(self) -> "Camera":
        """Drop the names, so that cameras of one shape share their compiled code."""
        return dataclasses.replace(self, names=(), parts=(), name="")


def build_camera(
    filters: Curves,
    tile: Numbers | None = None,
    *,
    illuminant: Curves | Numbers | None = None,
    sensor: Curves | Numbers | None = None,
    blur: Numbers = 0.0,
    crosstalk: ArrayLike = 0.0,
    max_exposure: ArrayLike = MAX_EXPOSURE,
    noise: Noise | ArrayLike = NOISELESS,
    encoding: Encoding = FLOATS,
    target: Quantity = "reflectance",
) -> Camera:
    """Put filters on a sensor, and expose it so that its most sensitive channel reads 1 on white.

    Its responses are ``auto_exposure * channel_responses``. It works under `jit`, `vmap` and
    `grad`, so the filters may be learned.

    Args:
        filters: Each channel's transmittance, from 0 to 1.
        tile: Rows of indices into `filters`; None if every pixel has every channel.
        illuminant: The light's power in each band, in any unit; flat unless given.
        sensor: Its quantum efficiency in each band, in any unit, which meets the light's photons.
            Unless given, it responds alike to equal power in every band.
        blur: The lens: a Gaussian's standard deviation in pixels, or a PSF, which is its image of a
            point. For one in each band, add a last axis. Of the untrained methods, only Wiener
            serves such a lens, an asymmetric one, or a PSF that is being traced.
        crosstalk: The share of a reading that comes from its four neighbours.
        max_exposure: The longest exposure, as a multiple of that of clear glass.
        noise: A `Noise`, or the standard deviation of read noise as a fraction of full scale.
        encoding: How readings are stored.
        target: What the scenes hold. Radiance takes no illuminant.

    Returns:
        The camera, on the filters' wavelengths.

    Example:
        >>> filters = js.Curves([[0.5, 0.5], [0.0, 0.5]], [500, 600], ["grey", "red"])
        >>> camera = imaging.build_camera(filters, [[0, 1]], noise=0.01)
        >>> camera
        Camera(('grey', 'red'); 1x2 tile; 2 bands, 500-600 nm)
        >>> print(camera.exposure, camera["red"])
        2.0 [0.  0.5]
    """
    require(
        illuminant is None or target != "radiance",
        "radiance already includes its illuminant; leave the illuminant out",
    )
    grid = filters.wavelengths
    light = 1.0 if illuminant is None else _by_band(illuminant, grid, "illuminant")
    response = 1.0 if sensor is None else responsivity(_by_band(sensor, grid, "sensor"), grid)
    spread = Spread.of(blur, crosstalk)
    require(
        spread.lens.shape[2:] in ((), (1,), (len(grid),)),
        f"`blur`: has shape {np.shape(blur)}; its last axis must be that of the {len(grid)} bands",
    )
    responses, exposure = _exposed(filters.values, light, response, max_exposure)
    return Camera(
        responses=responses,
        wavelengths=grid,
        names=filters.names,
        tile=None if tile is None else as_tile(tile),
        noise=as_noise(noise),
        encoding=encoding,
        exposure=exposure,
        parts=tuple((name,) for name in filters.names),
        target=target,
        lit=illuminant is not None,
        spread=spread,
    )


def linear_camera(
    forward: Callable[[Array], Array],
    wavelengths: Numbers,
    *,
    noise: Noise | ArrayLike = NOISELESS,
    size: Size | None = None,
    encoding: Encoding = FLOATS,
    target: Quantity = "reflectance",
) -> Camera:
    """Make a camera of any linear function of a cube, such as a coded aperture.

    Its adjoint is derived. It works under `jit` and `grad`, so what the function uses may be
    learned. Its readings are neither scaled nor clipped, unless its `encoding` has bits.

    Args:
        forward: A JAX function from values (H, W, bands) to an array of readings, which may have
            any shape of up to three axes. One that is not linear is refused.
        wavelengths: The centre of each band, in nm.
        noise: A `Noise`, or the standard deviation of read noise, in the unit of the readings.
        size: The height and width that it sees, in the middle of any larger scene. Give it if the
            function takes no other size, or if the shape of its readings does not show the size.
        encoding: How readings are stored.
        target: What the scenes hold.

    Returns:
        The camera.

    Example:
        >>> camera = imaging.linear_camera(lambda cube: cube[::2, ::2].mean(axis=-1), [500, 600])
        >>> camera.operator.adjoint(np.ones((1, 2, 1)))[0, :, 0].tolist()
        [0.5, 0.0, 0.5, 0.0]
    """
    grid = as_grid(wavelengths)
    require(size is None or np.shape(size) == (2,), "`size`: give a height and a width")
    function = LinearFunction.of(forward, len(grid), size and (int(size[0]), int(size[1])))
    function.check_linear()
    responses = function.mean_responses()
    numbered = tuple(f"{function.name} {n}" for n in range(len(responses)))
    return Camera(
        responses=responses,
        wavelengths=grid,
        names=numbered if len(numbered) > 1 else (function.name,),
        noise=as_noise(noise),
        encoding=encoding,
        target=target,
        clips=False,
        function=function,
    )


def _by_band(given: Curves | Numbers, grid: Grid, argument: str) -> AnyArray:
    values = as_floats(
        given.resample(grid).values if isinstance(given, Curves) else given, argument
    )
    require(
        values.size in (1, len(grid)),
        f"`{argument}`: has shape {values.shape}; give one value for each of {len(grid)} bands",
    )
    return values.ravel()


@jax.jit
def _exposed(filters: Array, light: Any, sensor: Any, most: Array) -> tuple[AnyArray, Array]:
    responses = channel_responses(filters, jnp.asarray(light), jnp.asarray(sensor))
    exposure = auto_exposure(responses.sum(axis=-1), most)
    return exposure * responses, exposure


def capture(camera: Camera, cube: Cube, key: Array) -> Float[Array, "height width ..."]:
    """Simulate what a camera stores of a scene: ``encode(min(operator(cube) + noise, 1))``.

    Args:
        camera: A camera on the cube's wavelengths.
        cube: The scene, with 1.0 as full scale.
        key: The random key of the noise.

    Returns:
        A frame (H, W) if the camera has a tile, a rig's frames (H, W, shots), or else an image
        (H, W, channels), with 1.0 as the largest code. A function's readings keep their shape.

    Example:
        >>> filters = js.Curves([[0.5, 0.5], [0.0, 0.5]], [500, 600], ["grey", "red"])
        >>> white = js.Cube(np.ones((1, 4, 2)), [500, 600])
        >>> print(imaging.capture(js.build_camera(filters, [[0, 1]]), white, jax.random.key(0)))
        [[1.  0.5 1.  0.5]]
    """
    require(
        cube.wavelengths == camera.wavelengths,
        f"the cube has {describe(cube.wavelengths)} but the camera has "
        f"{describe(camera.wavelengths)}; resample the cube",
    )
    require(
        not (camera.lit and cube.quantity == "radiance"),
        "the cube holds radiance, but this camera's responses include an illuminant",
    )
    stored = _capture(camera.unlabelled(), jnp.asarray(cube.values), key)
    return compress(stored, camera.encoding.jpeg) if camera.encoding.jpeg else stored


@jax.jit
def _capture(camera: Camera, values: Array, key: Array) -> Array:
    noise, isp = camera.noise, camera.pipeline
    if camera.function:
        clean = camera.function(values)
        require(
            camera.function.scene_size(clean.shape) == values.shape[:2],
            f"its readings of a scene of size {values.shape[:2]} have the shape of those of size "
            f"{camera.function.scene_size(clean.shape)}; give linear_camera the scenes' `size`",
        )
    else:
        clean = jnp.asarray(camera.operator(values)) + camera.stray_light(values.shape)
        clean = clean if camera.planes else clean[..., 0]
    noisy = run_isp(isp, noise, clean, key) if isp else add_noise(key, noise, clean)
    clipped = camera.clips and not camera.encoding.bits  # Codes have a ceiling of their own.
    return encode(camera.encoding, jnp.minimum(noisy, 1) if clipped else noisy)


def check_shape(camera: Camera, shape: tuple[int, ...]) -> None:
    """Refuse what this camera cannot have stored."""
    if camera.function:
        camera.function.scene_size(shape)
    elif planes := camera.planes:
        what = f"{planes} shots" if camera.shots > 1 else f"images of {planes} channels"
        require(
            len(shape) == 3 and shape[2] == planes,
            f"this camera takes {what}, (height, width, {planes}), not of shape {shape}",
        )
    else:
        require(
            len(shape) == 2,
            f"this camera takes mosaic frames, (height, width), not of shape {shape}",
        )
    require(
        is_symbolic(*shape) or all(map(int.__ge__, shape, camera.tile_shape)),
        "the frame is smaller than the camera's tile",
    )


def linearise(camera: Camera, stored: Float[AnyArray, "..."]) -> Float[Array, "height width _"]:
    """Decode what a camera stored into the linear readings that reconstructors take.

    Args:
        camera: Says how the values are encoded.
        stored: A frame (H, W) or an image (H, W, channels), with 1.0 as the largest code.

    Returns:
        ``decode(stored)`` less any stray light, as (H, W, readings a pixel). A mosaic has one
        reading for each shot.

    Example:
        >>> levels = imaging.Encoding(black=0.5)
        >>> camera = js.build_camera(js.band_passes([550], 80), [[0]], encoding=levels)
        >>> print(imaging.linearise(camera, np.array([[0.75]])))
        [[[0.5]]]
    """
    check_shape(camera, stored.shape)
    readings = _linearise(camera.encoding, camera.pipeline, stored)
    return readings if camera.stray is None else readings - camera.stray_light(stored.shape)


@jax.jit
def _linearise(encoding: Encoding, pipeline: Pipeline | None, stored: Array) -> Array:
    readings = jnp.atleast_3d(decode(encoding, stored))
    if pipeline and pipeline.stretch:
        return (readings - readings.min()) / jnp.maximum(jnp.ptp(readings), 1e-6)
    return readings
