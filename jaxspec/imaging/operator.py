"""The linear measurement operator, from which simulation, estimators and objectives all derive."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, is_symbolic, namespace, product, pytree
from jaxspec.imaging.function import LinearFunction, Size
from jaxspec.imaging.mosaic import Tile, check_tile, tiled
from jaxspec.imaging.spread import SHARP, Spread


@pytree
class Operator:
    """From a scene to noiseless linear readings: ``y = X M H R x``.

    R applies each channel's response, H is the lens, M keeps the channel that the tile puts at
    each pixel, and X is crosstalk. With only R and M it is Eq. 1 of Wu et al. (2019), and with only
    R it is Eq. 2 of Xu et al. (2023). In the general case it is any linear `function`.

    Attributes:
        responses: What each channel reads of a unit in each band. A leading axis holds several
            shots through the same mosaic.
        tile: The channel at each cell, or None if every pixel has every channel.
        spread: The lens and the crosstalk.
        function: If given, it makes the readings, and `responses` only describe it.

    Example:
        >>> operator = imaging.Operator(np.eye(2), np.array([[0, 1]]))
        >>> readings = operator(np.ones((1, 2, 2)) * [0.25, 0.5])
        >>> print(readings[0, :, 0], operator.adjoint(readings)[0, 0])
        [0.25 0.5 ] [0.25 0.  ]
    """

    responses: Float[AnyArray, "*shots channels bands"]
    tile: Tile | None = None
    spread: Spread = SHARP
    function: LinearFunction | None = None

    @property
    def tile_shape(self) -> tuple[int, int]:
        """The period of its filters, which is 1 x 1 without a mosaic."""
        rows, cols = (1, 1) if self.tile is None else self.tile.shape
        return rows, cols

    @property
    def optics(self) -> Spread:
        """`spread`, in its simplest form for this camera."""
        return self.spread.on(self.tile is not None)

    @property
    def depth(self) -> int:
        """How many readings each pixel has."""
        return self.curve_map(1, 1).size

    @property
    def curves(self) -> Float[AnyArray, "curves bands"]:
        """The responses of all the shots, as one list."""
        return self.responses.reshape(-1, self.responses.shape[-1])

    def curve_map(
        self, height: int, width: int, corner: tuple[int, int] = (0, 0)
    ) -> Int[AnyArray, "height width readings"]:
        """Give the row of `curves` behind each reading of a rectangle that starts at `corner`."""
        count, channels = len(self.curves), self.responses.shape[-2]
        if self.tile is None:
            xp = jnp if is_symbolic(height, width) else np
            return xp.broadcast_to(np.arange(count), (height, width, count))
        check_tile(self.tile, channels)
        return tiled(self.tile, (height, width), corner)[..., None] + np.arange(0, count, channels)

    def photosites(self, height: int, width: int, top: int = 0, left: int = 0) -> AnyArray:
        """Give the `curve_map` of all the photosites that a rectangle's readings draw on."""
        edge = self.optics.margin
        return self.curve_map(height + 2 * edge, width + 2 * edge, (top - edge, left - edge))

    def cell_responses(self) -> Float[AnyArray, "rows cols readings bands"]:
        """Give what each reading of a tile takes from each band of an even scene.

        The lens changes nothing there, but crosstalk mixes in the neighbours' responses.
        """
        return self.optics.mix(self.curves[self.photosites(*self.tile_shape)])

    def scene_size(self, shape: tuple[int, ...]) -> Size:
        """Give the height and width of the scene behind readings of this shape."""
        return self.function.scene_size(shape) if self.function else (shape[0], shape[1])

    def __call__(
        self, values: Float[AnyArray, "height width *batch bands"]
    ) -> Float[AnyArray, "rows cols *batch readings"]:
        """Read a scene. If all its arrays are NumPy's, so is the result, in their precision."""
        if self.function:
            return jnp.atleast_3d(self.function(values))
        if self.optics.is_symmetric:  # It blurs all bands alike, and there are fewer channels.
            light = self.optics.at_photosites(product(values, self.curves.T))
        else:
            light = product(self.optics.at_photosites(values), self.curves.T)
        if self.tile is not None:
            kept = self.photosites(*values.shape[:2])
            kept = kept.reshape(*light.shape[:2], *[1] * (light.ndim - 3), -1)
            light = namespace(light, kept).take_along_axis(light, kept, axis=-1)
        return self.optics.mix(light)

    def adjoint(
        self, readings: Float[AnyArray, "rows cols readings"]
    ) -> Float[Array, "height width bands"]:
        """Apply the transpose, for which ``vdot(op(x), y) == vdot(x, op.adjoint(y))``."""
        readings = jnp.asarray(readings)
        black = jnp.zeros((*self.scene_size(readings.shape), self.curves.shape[1]), readings.dtype)
        return jax.vjp(self.__call__, black)[1](readings)[0]
