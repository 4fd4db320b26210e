"""A small residual CNN that trains on a CPU in minutes."""

import jax
from flax import nnx
from jax import Array
from jaxtyping import Float

_CORRECTION = 0.1  # The size of a typical correction, so that the head works near unit scale.


class Compact(nnx.Module):
    """Predicts a correction to a linear estimate, and starts by predicting none."""

    def __init__(self, inputs: int, bands: int, width: int, depth: int, *, rngs: nnx.Rngs) -> None:
        self.stem = nnx.Conv(inputs, width, (1, 1), rngs=rngs)
        self.layers = nnx.Dict(
            {f"conv{n}": nnx.Conv(width, width, (3, 3), rngs=rngs) for n in range(depth)}
        )
        self.head = nnx.Conv(width, bands, (1, 1), kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(
        self, image: Float[Array, "*batch h w inputs"]
    ) -> Float[Array, "*batch h w bands"]:
        features = self.stem(image)
        for n in range(len(self.layers)):
            features += self.layers[f"conv{n}"](jax.nn.relu(features))
        return _CORRECTION * self.head(jax.nn.relu(features))
