"""A small residual CNN that trains on a CPU in minutes."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from jaxtyping import Float

_DARK = 0.05  # Below about this brightness, a pixel's colour is mostly noise.


class Compact(nnx.Module):
    """Predicts a correction to a linear estimate, and starts by predicting none.

    It sees each pixel's colour apart from its brightness, and its output scales with brightness,
    so what it learns about a surface in the light holds in the shade. It sees the pixel itself
    too, because reflectance is bounded: a bright, vivid colour has few possible spectra.
    """

    def __init__(self, inputs: int, bands: int, width: int, depth: int, *, rngs: nnx.Rngs) -> None:
        self.stem = nnx.Conv(2 * inputs, width, (1, 1), rngs=rngs)
        self.layers = nnx.Dict(
            {f"conv{n}": nnx.Conv(width, width, (3, 3), rngs=rngs) for n in range(depth)}
        )
        self.head = nnx.Conv(width, bands, (1, 1), kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(
        self, image: Float[Array, "*batch h w inputs"]
    ) -> Float[Array, "*batch h w bands"]:
        brightness = jnp.sqrt(jnp.sum(image**2, axis=-1, keepdims=True) + _DARK**2)
        features = self.stem(jnp.concatenate([4 * image / brightness, image], axis=-1))
        for n in range(len(self.layers)):
            features += self.layers[f"conv{n}"](jax.nn.relu(features))
        return self.head(jax.nn.relu(features)) * brightness / 16
