"""Any architecture as two pure functions of a flat dictionary of weights."""

import functools

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxspec.arrays import AnyArray
from jaxspec.networks.architecture import Architecture
from jaxspec.networks.compact import Compact
from jaxspec.networks.hscnn_d import HSCNND
from jaxspec.networks.hscnn_r import HSCNNR
from jaxspec.networks.mst import MST
from jaxspec.networks.shapes import Images
from jaxspec.networks.zyynet import ZYYNet

_MODULES = {"compact": Compact, "hscnn-r": HSCNNR, "zyynet": ZYYNet, "mst++": MST}


def build(architecture: Architecture, inputs: int, bands: int, key: Array) -> nnx.Module:
    sizes, rngs = (inputs, bands, *architecture.size(bands)), nnx.Rngs(key)
    if architecture.name == "hscnn-d":
        return HSCNND(*sizes, architecture.stacks, architecture.bias, rngs)
    return _MODULES[architecture.name](*sizes, rngs)


def initial_weights(
    architecture: Architecture, inputs: int, bands: int, key: Array
) -> dict[str, Array]:
    return _by_name(nnx.state(build(architecture, inputs, bands, key)))


def apply(
    architecture: Architecture, bands: int, weights: dict[str, AnyArray], images: Images
) -> Images:
    graph, shapes = _outline(architecture, images.shape[-1], bands)
    leaves = (jnp.asarray(weights[name], architecture.precision) for name in _by_name(shapes))
    module = nnx.merge(graph, jax.tree.unflatten(jax.tree.structure(shapes), leaves))
    return module(images.astype(architecture.precision)).astype(images.dtype)


@functools.cache
def _outline(architecture: Architecture, inputs: int, bands: int) -> tuple[nnx.GraphDef, nnx.State]:
    return nnx.split(nnx.eval_shape(lambda: build(architecture, inputs, bands, jax.random.key(0))))


def _by_name(state: nnx.State) -> dict:
    return {
        jax.tree_util.keystr(path[:-1], simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(state)
    }
