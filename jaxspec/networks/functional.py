"""Any Flax module as a pure function of flat dictionaries of arrays."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxspec.arrays import AnyArray
from jaxspec.networks.architecture import Architecture
from jaxspec.networks.shapes import Images

type Arrays = dict[str, AnyArray]
"""By their path in the module, as in ``layers.0.kernel``."""

_KINDS = nnx.Param, nnx.RngState, ...


@dataclasses.dataclass(frozen=True)
class GraphDefinition:
    """A module without its arrays. It can be hashed, so that `jit` can specialise on it.

    Attributes:
        graph: The module's structure.
        tree: The structure of its arrays.
        leaves: The name, shape and type of each array.
        streams: The names of those that belong to its random streams.
        period: The module's `period`, if it has one: the pixels after which its pooling repeats.
        reach: Its `reach`, if it has one: how many pixels away an input can change an output.
    """

    graph: nnx.GraphDef
    trees: tuple[Any, ...]
    leaves: tuple[tuple[tuple[str, jax.ShapeDtypeStruct], ...], ...]
    period: int
    reach: int | None

    @classmethod
    def of(cls, module: nnx.Module) -> "GraphDefinition":
        """Describe a module."""
        graph, *states = nnx.split(module, *_KINDS)
        leaves = tuple(
            tuple((name, jax.ShapeDtypeStruct(x.shape, x.dtype)) for name, x in _by_name(s).items())
            for s in states
        )
        period, reach = getattr(module, "period", 1), getattr(module, "reach", None)
        return cls(graph, tuple(map(jax.tree.structure, states)), leaves, period, reach)

    def module(self, weights: Arrays, state: Arrays, key: Array | None = None) -> Any:
        """Rebuild the module: for training, with its random streams seeded, if there is a `key`."""
        seed = jax.random.key(0) if key is None else key

        def stream(number: int, like: jax.ShapeDtypeStruct) -> Array:
            if jnp.issubdtype(like.dtype, jax.dtypes.prng_key):
                return jax.random.split(jax.random.fold_in(seed, number), like.shape)
            return jnp.zeros(like.shape, like.dtype)

        arrays = (
            # Some stored kernels have their taps along one axis.
            [jnp.reshape(weights[name], like.shape) for name, like in self.leaves[0]],
            [stream(number, like) for number, (_, like) in enumerate(self.leaves[1])],
            [jnp.asarray(state[name]) for name, _ in self.leaves[2]],
        )
        module = nnx.merge(self.graph, *map(jax.tree.unflatten, self.trees, arrays))
        module.eval() if key is None else module.train()
        return module


def arrays_of(module: nnx.Module) -> tuple[Arrays, Arrays]:
    """Return a module's weights, and its state but for the random streams."""
    weights, _, state = map(_by_name, nnx.state(module, *_KINDS))
    return weights, state


def initial_weights(architecture: Architecture, inputs: int, bands: int, key: Array) -> Arrays:
    """Draw the starting weights of a built-in network, from `inputs` channels to `bands`."""
    return arrays_of(architecture.build(inputs, bands, nnx.Rngs(key)))[0]


def run(
    outline: GraphDefinition,
    weights: Arrays,
    state: Arrays,
    images: Images,
    precision: str,
    key: Array | None = None,
) -> tuple[Images, Arrays]:
    """Run a module, in training mode if there is a `key`. Returns its output and its new state."""
    cast: Arrays = {name: jnp.asarray(weight, precision) for name, weight in weights.items()}
    module = outline.module(cast, state, key)
    return module(images.astype(precision)).astype(images.dtype), arrays_of(module)[1]


@functools.cache
def definition_of(architecture: Architecture, inputs: int, bands: int) -> GraphDefinition:
    """Describe a built-in network without making its weights."""
    return GraphDefinition.of(
        nnx.eval_shape(lambda: architecture.build(inputs, bands, nnx.Rngs(0)))
    )


def _by_name(state: nnx.State) -> dict[str, Any]:
    def name(path: tuple) -> str:
        keys = (key for key in path if not isinstance(key, jax.tree_util.GetAttrKey))
        return jax.tree_util.keystr(tuple(keys), simple=True, separator=".")

    return {name(path): leaf for path, leaf in jax.tree.leaves_with_path(state)}
