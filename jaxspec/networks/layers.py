"""The layers that the published networks share."""

from flax import nnx

# PyTorch's default, from which the basis paper trained them.
INITIAL = nnx.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


def pointwise(inputs: int, outputs: int, rngs: nnx.Rngs, bias: bool = True) -> nnx.Linear:
    """A 1x1 convolution."""
    return nnx.Linear(inputs, outputs, use_bias=bias, kernel_init=INITIAL, rngs=rngs)


def conv3(inputs: int, outputs: int, rngs: nnx.Rngs, bias: bool = True) -> nnx.Conv:
    """A 3x3 convolution with zero padding."""
    return nnx.Conv(inputs, outputs, (3, 3), use_bias=bias, kernel_init=INITIAL, rngs=rngs)
