"""A small residual CNN that trains on a CPU in minutes."""

from flax import nnx
from jax.nn import relu

from jaxspec.networks.layers import Conv3, Pointwise
from jaxspec.networks.shapes import Images


class Compact(nnx.Module):
    """Predicts a correction to a linear estimate, and starts by predicting none."""

    def __init__(self, inputs: int, bands: int, width: int, depth: int, rngs: nnx.Rngs) -> None:
        gentle = nnx.initializers.variance_scaling(0.25, "fan_in", "normal")
        self.stem = Pointwise(inputs, width, rngs, initial=nnx.initializers.lecun_normal())
        self.layers = nnx.List([Conv3(width, width, rngs, initial=gentle) for _ in range(depth)])
        self.head = Pointwise(width, bands, rngs, initial=nnx.initializers.zeros)

    def __call__(self, images: Images) -> Images:
        features = self.stem(images)
        for layer in self.layers:
            features += layer(relu(features))
        return self.head(relu(features))
