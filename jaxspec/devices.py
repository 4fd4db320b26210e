"""Fitting work to the devices: how much to give each at once, and sharing it among them."""

import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import AxisType, Mesh, NamedSharding

from jaxspec.arrays import AnyArray, chunks

_AXIS = "batch"
_WHOLE, _BY_ROWS = jax.P(), jax.P(_AXIS)
_SHARE = 32  # One chunk may fill this part of a device's memory, as sizes are only estimates.
_UNSTATED_MEMORY = 2**34  # Some allocators keep no statistics.
_LARGEST_CHUNK = 2**16  # It fills any accelerator, and more would only be padding.


def device_memory() -> int | None:
    """Give an accelerator's memory in bytes, or None for a CPU."""
    device = jax.local_devices()[0]
    stated = (device.memory_stats() or {}).get("bytes_limit", _UNSTATED_MEMORY)
    return None if device.platform == "cpu" else stated


def has_float64() -> bool:
    """Check whether the device computes in float64, as CPUs and GPUs do and TPUs do not."""
    return jax.default_backend() in ("cpu", "gpu")


def chunk_size(in_cache: int, bytes_each: int) -> int:
    """Choose how many items to work on at once: `in_cache` on a CPU, and else as many as fit."""
    if (memory := device_memory()) is None:
        return in_cache
    return min(2 ** int(math.log2(max(memory / _SHARE / bytes_each, 1))), _LARGEST_CHUNK)


def batch_mesh(devices: Sequence[jax.Device] | None = None) -> Mesh:
    """Make a mesh of one axis, from these devices or else from all those of every process."""
    return Mesh(devices or jax.devices(), (_AXIS,), axis_types=(AxisType.Auto,))


def by_rows(mesh: Mesh) -> NamedSharding:
    """Make the sharding in which each device holds a part of the first axis."""
    return NamedSharding(mesh, _BY_ROWS)


def replicate[T](tree: T, mesh: Mesh) -> T:
    """Put a new copy on each device. Every process must give the same values."""
    everywhere = NamedSharding(mesh, _WHOLE)

    def place(leaf: AnyArray) -> Array:
        return jax.make_array_from_process_local_data(everywhere, np.array(leaf))

    return jax.tree.map(place, tree)


def keep_whole[T](tree: T, mesh: Mesh | None) -> T:
    """Under `jit`, have every device hold all of these results."""
    if mesh is None:
        return tree
    return jax.lax.with_sharding_constraint(tree, NamedSharding(mesh, _WHOLE))


def local_copy[T](tree: T) -> T:
    """Copy replicated arrays, for work that this process does alone."""
    return jax.tree.map(lambda leaf: jnp.array(np.asarray(leaf)), tree)


def map_rows[T](
    function: Callable[[T, Array], Array], shared: T, rows: AnyArray, mesh: Mesh | None
) -> Array:
    """Call ``function(shared, rows)``.

    Each device does its part, and then holds the whole result.
    """
    if mesh is None or mesh.size == 1:
        return function(shared, jnp.asarray(rows))

    @jax.shard_map(mesh=mesh, in_specs=(_WHOLE, _BY_ROWS), out_specs=_WHOLE, check_vma=False)
    def on_each_device(shared: T, part: Array) -> Array:
        return jax.lax.all_gather(function(shared, part), _AXIS, tiled=True)

    return on_each_device(shared, jax.lax.collapse(chunks(rows, mesh.size), 0, 2))[: len(rows)]
