"""How far off an estimate is expected to be."""

from jax import Array
from jaxtyping import Float

from jaxspec.arrays import pytree, safe_sqrt
from jaxspec.reconstruct.base import Footprint, Readings
from jaxspec.reconstruct.mixture import Mixture
from jaxspec.reconstruct.pretrained import Pretrained
from jaxspec.reconstruct.tile_means import TileMeans
from jaxspec.reconstruct.wiener import Wiener


@pytree
class Uncertainty:
    """Each pixel's RMS error over bands, as its model expects it: ``sqrt(model.variance(y))``.

    It is a reconstructor with one band, so it runs in parts as any other does.

    Attributes:
        model: A reconstructor that states its variance.
    """

    model: Wiener | Mixture | Pretrained

    def __call__(self, readings: Readings) -> Float[Array, "h w 1"]:
        return safe_sqrt(self.model.variance(readings))[..., None]

    @property
    def footprint(self) -> Footprint:
        """How a frame may be cut into parts for it."""
        return self.model.footprint


def states_uncertainty(reconstructor: object) -> bool:
    """Check whether a reconstructor says how far off it expects to be."""
    untuned = isinstance(reconstructor, Pretrained) and reconstructor.typical_error is not None
    return untuned or isinstance(reconstructor, Wiener | Mixture | TileMeans)
