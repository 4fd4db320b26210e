"""The plain route for a mosaic: interpolate each channel, then treat the result as an image."""

from jax import Array
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, pytree, static
from jaxspec.imaging import Camera
from jaxspec.imaging.mosaic import demosaic_shots
from jaxspec.priors import GaussianPrior
from jaxspec.reconstruct.base import Footprint, Reconstructor
from jaxspec.reconstruct.linear import pixel_estimator


@pytree
class Demosaiced:
    """Weighted bilinear demosaicing, and `then` a reconstructor of images."""

    tile: Int[AnyArray, "rows cols"]
    channels: int = static()
    then: Reconstructor

    def __call__(self, readings: Float[Array, "h w shots"]) -> Float[Array, "h w bands"]:
        return self.then(demosaic_shots(readings, self.tile, self.channels))

    @property
    def footprint(self) -> Footprint:
        """How a frame may be cut into parts for it."""
        rows, cols = self.tile.shape
        return Footprint((rows, cols), max(rows, cols) - 1).then(self.then.footprint)


def after_demosaicing(camera: Camera, then: Reconstructor) -> Reconstructor:
    """Make a reconstructor of images serve this camera, which may have a mosaic."""
    return then if camera.tile is None else Demosaiced(camera.tile, len(camera.responses), then)


def build_bilinear(prior: GaussianPrior, camera: Camera) -> Reconstructor:
    """Interpolate each channel, and then estimate each pixel's spectrum from its channels alone."""
    return after_demosaicing(camera, pixel_estimator(prior.signal, camera))
