"""The plain route for a mosaic: interpolate each channel, then treat the result as an image."""

from jaxspec.arrays import pytree, static
from jaxspec.imaging import Camera
from jaxspec.imaging.mosaic import Tile, demosaic_shots
from jaxspec.priors import GaussianPrior
from jaxspec.reconstruct.base import Footprint, Readings, Reconstructor, Values
from jaxspec.reconstruct.linear import pixel_estimator


@pytree
class Demosaiced:
    """Weighted bilinear demosaicing, and a reconstructor of images: ``then(demosaic(readings))``.

    Attributes:
        tile: The channel at each cell.
        channels: How many channels there are, in all the shots.
        then: From the channels at each pixel to its spectrum.
    """

    tile: Tile
    channels: int = static()
    then: Reconstructor

    def __call__(self, readings: Readings) -> Values:
        return self.then(demosaic_shots(readings, self.tile, self.channels))

    @property
    def footprint(self) -> Footprint:
        """How a frame may be cut into parts for it."""
        rows, cols = self.tile.shape
        return Footprint((rows, cols), max(rows, cols) - 1).then(self.then.footprint)


def after_demosaicing(camera: Camera, then: Reconstructor) -> Reconstructor:
    """Make a reconstructor of images serve this camera, which may have a mosaic."""
    return then if camera.tile is None else Demosaiced(camera.tile, len(camera), then)


def build_bilinear(prior: GaussianPrior, camera: Camera) -> Reconstructor:
    """Interpolate each channel, and then estimate each pixel's spectrum from its channels alone.

    The estimate is ``imaging.demosaic(frame) @ wiener_matrix``.

    Args:
        prior: Gives the second moment of the spectra.
        camera: Gives the responses and the noise.

    Returns:
        A `Demosaiced`, or a `Linear` for a camera with no mosaic.

    Example:
        >>> cube = js.load_scenes("synthetic").test[0].load()
        >>> camera = js.build_camera(js.band_passes([450, 550, 650], 90), [[0, 1], [1, 2]])
        >>> prior = priors.fit_gaussian(priors.spread_patches(cube.values, (64, 64), 8))
        >>> frame = imaging.capture(camera, cube, jax.random.key(0))
        >>> estimate = reconstruct.recover(camera, reconstruct.build_bilinear(prior, camera), frame)
        >>> print(f"{metrics.psnr(estimate.values, cube.values):.1f} dB")
        32.5 dB
    """
    return after_demosaicing(camera, pixel_estimator(prior.signal, camera))
