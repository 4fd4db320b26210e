"""A camera with its reconstructor."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import ndimage

from jaxspec.arrays import AnyArray, is_traced, pytree, static
from jaxspec.errors import require, updated
from jaxspec.imaging import Camera, capture
from jaxspec.imaging.frame import Frame, frame_of
from jaxspec.imaging.mosaic import tiled
from jaxspec.prose import counted
from jaxspec.reconstruct.own import as_reconstructor
from jaxspec.reconstruct.pretrained import Pretrained
from jaxspec.reconstruct.references import References
from jaxspec.reconstruct.tiling import recover, recover_strips
from jaxspec.reconstruct.uncertainty import Uncertainty
from jaxspec.spectra import Cube, describe

_FARTHEST = 32  # Pixels. A deep network reads further, but a reading's weight is slight by then.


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
        references: If `flat_field` made it, what its white and dark frames showed.

    Example:
        >>> camera = js.build_camera(js.band_passes([450, 550, 650], 80))
        >>> js.System(camera, reconstruct.Linear(np.ones((3, 31))))
        System(3 channels; 31 bands, 400-700 nm; Linear)
    """

    camera: Camera
    reconstructor: Any
    origin: Origin = static(default=Origin())
    task: Any = None
    references: References | None = static(default=None)

    def __post_init__(self) -> None:
        object.__setattr__(self, "reconstructor", as_reconstructor(self.reconstructor))
        if isinstance(self.reconstructor, Pretrained):
            origin = self.origin.including(dict(self.reconstructor.scenes))
            object.__setattr__(self, "origin", origin)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.camera, self.reconstructor))

    def __repr__(self) -> str:
        channels, bands = (
            counted(len(self.camera.names), "channel"),
            describe(self.camera.wavelengths),
        )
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
        require(
            not self._references.corrects, "a system with white or dark frames takes real frames"
        )
        require(isinstance(cube, Cube), "`cube`: give Cube(values, wavelengths), not values alone")
        return capture(self.camera, cube.crop(*self.camera.active(cube.values.shape)), key)

    def recover(self, stored: Any, **options: Any) -> Cube:
        """Estimate the cube behind a frame (H, W) or an image (H, W, channels).

        A whole sensor's frame is cropped to its active area, and any references are applied. A
        large frame is reconstructed in parts. Pixels that rest on clipped readings are masked.
        Under `jit`, `vmap` and `grad` it takes floats, in one piece, and masks nothing.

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
        if is_traced((self, stored)):
            stored = jnp.asarray(stored)
            require(
                jnp.issubdtype(stored.dtype, jnp.floating)
                and not (options or self._references.matter),
                "under a JAX transformation, it takes floats, and no references, levels or phase",
            )
            return recover(
                self.camera, self.reconstructor, stored[self.camera.active(stored.shape)]
            )
        settings = updated(self._references.settings, **options)
        estimate = self.estimate(frame_of(stored, self.sensor, settings))
        first, *others = estimate.strips()
        values = np.concatenate([first, *others]) if others else first
        if is_traced(values) or isinstance(stored, jax.Array):
            values = jnp.asarray(values)
        elif not others:
            values = np.array(values)  # A view of JAX's memory could not be written to.
        mask = None if estimate.mask.all() else estimate.mask
        return Cube(values, self.camera.wavelengths, self.camera.target, mask)

    @property
    def sensor(self) -> Camera:
        """The camera that stores its frames. Without references, that is `camera` itself."""
        return self._references.sensor

    def estimate(self, frame: Frame) -> "Estimate":
        """Check and correct a frame and find its mask, which is all but reconstructing it.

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
        references = self._references
        stored, frame = frame, references.correct(frame)
        if references.check:
            references.check(self, stored, frame)
        known = np.ones(frame.values.shape[:2], bool) if frame.mask is None else frame.mask
        clipped = np.atleast_3d(frame.clipped) & known[..., None]
        if self.camera.unused:
            clipped &= tiled(self.camera.used_cells, clipped.shape, frame.phase)
        spoiled = resting_on(clipped, self.reconstructor) & known
        return Estimate(self, frame, known & ~spoiled, int(np.count_nonzero(spoiled)))

    @property
    def _references(self) -> References:
        return self.references or References(self.camera)


class Estimate(NamedTuple):
    """A frame's cube before it is computed, so that a large one can be written as it is made.

    Attributes:
        system: What reconstructs it.
        frame: After any correction.
        mask: False where the cube is not known.
        clipped: How many pixels are masked because they rest on clipped readings.
    """

    system: System
    frame: Frame
    mask: np.ndarray
    clipped: int

    def strips(self, fitted: bool = True) -> Iterator[AnyArray]:
        """Yield the cube's values in strips of rows. `fitted` is as for `recover_strips`."""
        return self._strips(self.system.reconstructor, fitted)

    def uncertainty(self, fitted: bool = True) -> np.ndarray:
        """Give each pixel's expected RMS error, and NaN where the cube is masked."""
        strips = self._strips(Uncertainty(self.system.reconstructor), fitted)
        return np.where(self.mask, np.concatenate(list(strips))[..., 0], np.nan)

    def _strips(self, reconstructor: Any, fitted: bool) -> Iterator[AnyArray]:
        system, frame = self.system, self.frame
        # A frame that was corrected has been through the camera's pipeline already.
        pipeline = None if system._references.corrects else system.camera.pipeline
        camera = dataclasses.replace(system.camera, encoding=frame.encoding, pipeline=pipeline)
        # Parts change the cube of a method that is not local, so it is always cut in one way.
        fitted = fitted or not reconstructor.footprint.local
        return recover_strips(
            camera, reconstructor, frame.values, frame.phase or (0, 0), fitted=fitted
        )


def resting_on(readings: np.ndarray, reconstructor: Any) -> np.ndarray:
    """Mark the pixels whose estimates use any of the readings that are marked."""
    pixels, reach = readings.any(axis=2), min(reconstructor.footprint.reach, _FARTHEST)
    return ndimage.maximum_filter(pixels, 2 * reach + 1) if pixels.any() else pixels
