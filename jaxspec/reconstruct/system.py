"""A camera with its reconstructor."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxspec.arrays import assign, is_traced, pytree, static
from jaxspec.errors import require, updated
from jaxspec.imaging import Camera, Encoding, capture, linearise
from jaxspec.imaging.frame import Frame, frame_of
from jaxspec.levels import FrameSettings
from jaxspec.prose import counted
from jaxspec.reconstruct.estimate import Estimate, prepare
from jaxspec.reconstruct.frame_prior import FramePrior
from jaxspec.reconstruct.own import as_reconstructor
from jaxspec.reconstruct.pretrained import Pretrained
from jaxspec.reconstruct.references import References
from jaxspec.reconstruct.tile_means import TileMeans
from jaxspec.reconstruct.tiling import recover
from jaxspec.spectra import Cube, Quantity, describe


@dataclasses.dataclass(frozen=True, repr=False)
class Origin:
    """The scenes behind a system, so that it is never tested on those that it was fitted on.

    Attributes:
        fitted: The digest of each scene that shaped it, by name.
        test: Those of the scenes that were held out.
        sketches: By digest, the summaries by which copies of those scenes are known.
        seed: The seed of the noise with which it is measured.
        protocol: The name of the rules by which it is scored.

    Example:
        >>> "beads" in js.load("srgb").origin.fitted
        True
    """

    fitted: Mapping[str, str] = dataclasses.field(default_factory=dict)
    test: Mapping[str, str] = dataclasses.field(default_factory=dict)
    sketches: Mapping[str, str] = dataclasses.field(default_factory=dict)
    seed: int = 0
    protocol: str = "default"

    def __hash__(self) -> int:
        return hash((self.seed, self.protocol, frozenset(self.fitted.items())))

    def including(self, fitted: Mapping[str, str]) -> "Origin":
        """Add the scenes behind one of a system's parts.

        Args:
            fitted: The digest of each, by name.

        Returns:
            The origin with those that it lacked.

        Example:
            >>> reconstruct.Origin({"beads": "1f"}).including({"toys": "2e", "copy": "1f"}).fitted
            {'beads': '1f', 'toys': '2e'}
        """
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
        references: How its frames are read, and what white and dark frames showed.
        prior: What its frames are expected to be like. `load` and `flat_field` give it one.
            Without it, the camera's curves are taken as exact.

    Example:
        >>> camera = js.build_camera(js.band_passes([450, 550, 650], 80))
        >>> js.System(camera, reconstruct.Linear(np.ones((3, 31))))
        System(3 channels; 31 bands, 400-700 nm; Linear)
    """

    camera: Camera
    reconstructor: Any
    origin: Origin = static(default=Origin())
    task: Any = None
    references: References = static(default=References())
    prior: FramePrior | None = None

    def __post_init__(self) -> None:
        assign(self, reconstructor=as_reconstructor(self.reconstructor))
        if isinstance(self.reconstructor, Pretrained):
            assign(self, origin=self.origin.including(dict(self.reconstructor.scenes)))

    def __iter__(self) -> Iterator[Any]:
        return iter((self.camera, self.reconstructor))

    def __repr__(self) -> str:
        channels = counted(len(self.camera.names), "channel")
        bands = describe(self.camera.wavelengths)
        return f"System({channels}; {bands}; {type(self.reconstructor).__name__})"

    def simulate(self, cube: Cube, key: jax.Array) -> jax.Array:
        """Record a scene as `imaging.capture` does.

        Args:
            cube: The scene. Of one that fills a whole sensor, the active area is recorded.
            key: The key from which the noise is drawn.

        Returns:
            What the camera stores, with 1.0 as the largest code.

        Example:
            >>> grey = js.Cube(np.full((8, 8, 31), 0.5), js.VISIBLE)
            >>> js.load("srgb").simulate(grey, jax.random.key(0)).shape
            (8, 8, 3)
        """
        require(not self.references.correction, "a system with references takes real frames")
        require(isinstance(cube, Cube), "`cube`: give Cube(values, wavelengths), not values alone")
        return capture(self.camera, cube.crop(*self.camera.view(cube.shape)), key)

    def recover(self, stored: Any, **options: Any) -> Cube:
        """Estimate the cube behind a frame (H, W) or an image (H, W, channels).

        A whole sensor's frame is cropped to its active area, and any references are applied. With
        a `prior`, dead and clipped readings are filled in, a frame that would be misread is
        refused, and the camera's gains are fitted. Pixels that are spoiled are masked. A large
        frame is reconstructed in parts.

        Under `jit`, `vmap` and `grad` it is one piece, from codes to the cube. It then fills in,
        checks, fits and masks nothing. So it is for any camera from `linear_camera`.

        Args:
            stored: The camera's integer codes, or floats with 1.0 as the largest code.
            **options: How it is stored: `encoding`, `black_level`, `white_level` and `phase`.

        Returns:
            The cube, whose values are JAX's if `stored` is, and else NumPy's.

        Example:
            >>> photo = np.full((8, 8, 3), 120, np.uint8)
            >>> js.load("srgb").recover(photo).values.shape
            (8, 8, 31)
        """
        settings = updated(self.references.settings, **options)
        if is_traced((self, stored)):
            return self._traced(jnp.asarray(stored), settings)
        if self.camera.function:  # Its readings have no full scale, and need not lie at pixels.
            require(np.isfinite(stored).all(), "holds NaN or infinity; replace those values")
            cube = self._traced(jnp.asarray(stored), settings)
            return cube if isinstance(stored, jax.Array) else jax.tree.map(np.array, cube)
        estimate = self.estimate(frame_of(stored, self.sensor, settings))
        first, *others = estimate.strips()
        values = np.concatenate([first, *others]) if others else first
        if is_traced(values) or isinstance(stored, jax.Array):
            values = jnp.asarray(values)
        elif not others:
            values = np.array(values)  # A view of JAX's memory could not be written to.
        mask = None if estimate.mask.all() else estimate.mask
        return Cube(values, self.camera.wavelengths, self.quantity, mask)

    @property
    def sensor(self) -> Camera:
        """The camera that stores its frames. Without references, that is `camera` itself."""
        return self.references.correction.sensor if self.references.correction else self.camera

    @property
    def quantity(self) -> Quantity:
        """What its cubes hold. Without a white reference, a real camera's are only relative."""
        references, target = self.references, self.camera.target
        if references.for_frame or (references.correction and references.correction.has_white):
            return "reflectance"
        is_relative = self.prior and self.prior.is_real and target == "reflectance"
        return "relative" if is_relative else target

    def estimate(self, frame: Frame) -> Estimate:
        """Correct, check and fit a frame and find its mask, which is all but reconstructing it.

        Args:
            frame: As `imaging.frame.frame_of` makes it for `sensor`.

        Returns:
            What gives the cube in strips, and its uncertainty.

        Example:
            >>> from jaxspec.imaging.frame import frame_of
            >>> from jaxspec.levels import FrameSettings
            >>> system, blown = js.load("srgb"), np.full((8, 8, 3), 255, np.uint8)
            >>> system.estimate(frame_of(blown, system.sensor, FrameSettings())).clipped
            64
        """
        system = self.references.for_frame(frame) if self.references.for_frame else self
        return prepare(frame, system.sensor, system.reconstructor, system.references, system.prior)

    def _traced(self, stored: jax.Array, settings: FrameSettings) -> Cube:
        sensor, is_float = self.sensor, jnp.issubdtype(stored.dtype, jnp.floating)
        field = self.references.correction and self.references.correction.field
        codes = field.codes if field and stored.dtype == jnp.uint16 else None
        when = "for a linear function" if sensor.function else "under a JAX transformation"
        require(
            not (self.references.for_frame or settings.phase)
            and (codes or settings == FrameSettings()),
            f"{when}, it takes no levels or phase, and no panel in the frame",
        )
        require(
            is_float or codes or sensor.encoding.bits,
            f"{when}, it takes floats, unless the camera states its bits",
        )
        stored = stored[sensor.active(stored.shape)] if sensor.active_area else stored
        if codes:  # Frames are stored as their references are.
            stored, sensor = stored.astype(jnp.float32), dataclasses.replace(sensor, encoding=codes)
        elif not is_float:
            stored = stored / (2 ** (sensor.encoding.bits or 0) - 1)
        if self.references.correction:
            frame = Frame(np.zeros(0), sensor.encoding, np.zeros(0))
            readings = self.references.correct(
                linearise(dataclasses.replace(sensor, stray=None), stored), frame
            )
            stored = readings.reshape(stored.shape)
            sensor = dataclasses.replace(self.camera, encoding=Encoding(), pipeline=None)
        if isinstance(self.reconstructor, TileMeans):
            values = self.reconstructor(linearise(sensor, stored))
        else:
            values = recover(sensor, self.reconstructor, stored).values
        return Cube(values, self.camera.wavelengths, self.quantity)
