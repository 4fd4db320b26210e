"""The user's own function or object as a reconstructor, and what a run folder keeps of it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxspec.arrays import AnyArray, pytree, static
from jaxspec.errors import InputError, require
from jaxspec.networks.architecture import OwnModule
from jaxspec.reconstruct.base import UNKNOWN_REACH, Footprint, Reconstructor
from jaxspec.reconstruct.network import Network


@pytree
class OwnFunction:
    """Any callable from linear readings (H, W, readings a pixel) to values (H, W, bands).

    It is not compiled, so it may use NumPy. A large frame reaches it in parts that are blended,
    unless it has a `footprint` of its own. `System` and `recover` wrap a callable in it.

    Attributes:
        name: The callable's name, by which a run folder knows it.
        call: The callable. It is not stored.
        arrays: In a run folder, the arrays among its leaves, by their place.
    """

    name: str = static()
    call: Callable | None = dataclasses.field(
        default=None, metadata={"static": True, "stored": False}
    )
    arrays: dict[str, AnyArray | np.generic] = dataclasses.field(default_factory=dict)

    def __call__(self, readings: jax.Array) -> jax.Array:
        assert self.call
        estimate = self.call(readings)
        return jnp.asarray(getattr(estimate, "values", estimate))

    @property
    def footprint(self) -> Footprint:
        """How a frame may be cut into parts for it."""
        return getattr(self.call, "footprint", Footprint(reach=UNKNOWN_REACH, local=False))


def as_reconstructor(method: Callable) -> Reconstructor:
    """Wrap a callable, unless it is a pytree of arrays with a `footprint` already."""
    require(callable(method), f"a reconstructor must be callable, and {_name(method)} is not")
    compiles = not any(map(callable, jax.tree.leaves(method)))
    if compiles and hasattr(type(method), "footprint"):
        return method  # type: ignore[return-value]
    return OwnFunction(_name(method), method)


def has_own_code(reconstructors: Any) -> bool:
    """Check whether a pytree of reconstructors holds any of the user's code.

    That code is called on the caller's own thread, as it may not be safe on others.
    """

    def is_own(node: Any) -> bool:
        wrapped = isinstance(getattr(node, "architecture", node), OwnFunction | OwnModule)
        return wrapped or (callable(node) and not type(node).__module__.startswith("jaxspec."))

    return any(map(is_own, jax.tree.leaves(reconstructors, is_leaf=is_own)))


def storable(reconstructor: Any, built_in: Sequence[type]) -> Any:
    """Replace whatever is the user's code by its name and its arrays."""
    if isinstance(reconstructor, Network) and reconstructor.front is not None:
        return dataclasses.replace(reconstructor, front=storable(reconstructor.front, built_in))
    method = reconstructor.call if isinstance(reconstructor, OwnFunction) else reconstructor
    if type(method) in built_in:
        return method
    return OwnFunction(_name(method), arrays=_arrays(method))


def restored(stored: Any, like: Sequence[Any]) -> Reconstructor:
    """Undo `storable`, taking the user's code from the objects of the same names in `like`."""
    if isinstance(stored, OwnFunction):
        method = _find(stored.name, like)
        _require_fit(stored.name, stored.arrays, _arrays(method))
        leaves, tree = jax.tree.flatten(method)
        for place, array in stored.arrays.items():
            leaves[int(place)] = array.astype(leaves[int(place)].dtype)
        return as_reconstructor(jax.tree.unflatten(tree, leaves))
    if not isinstance(stored, Network):
        return stored
    network = dataclasses.replace(stored, front=stored.front and restored(stored.front, like))
    if not isinstance(module := network.architecture, OwnModule):
        return network
    fresh = Network.of(_find(module.name, like), network.bands, network.stage)
    _require_fit(module.name, network.weights | network.state, fresh.weights | fresh.state)
    return dataclasses.replace(network, architecture=fresh.architecture)


def _arrays(method: Any) -> dict[str, Any]:
    """Give the arrays among an object's leaves, by their place."""
    return {str(n): leaf for n, leaf in enumerate(jax.tree.leaves(method)) if _is_kept(leaf)}


def _is_kept(leaf: Any) -> bool:
    """Check for an array of numbers. A random key is none, and changes no estimate."""
    return isinstance(leaf, AnyArray | np.generic) and isinstance(leaf.dtype, np.dtype)


def _name(method: Any) -> str:
    return getattr(method, "__name__", type(method).__name__)


def _find(name: str, like: Sequence[Any]) -> Any:
    for candidate in like:
        if _name(candidate) == name:
            return candidate
    raise InputError(
        f"was made with your own {name}, and a run folder holds no code; in Python give one as "
        "like=, and to a command give `config`, a recipe whose get_objects() returns it"
    )


def _require_fit(name: str, stored: dict[str, Any], fresh: dict[str, Any]) -> None:
    old, new = (
        {key: x.shape for key, x in arrays.items() if _is_kept(x)} for arrays in (stored, fresh)
    )
    for key in sorted(old.keys() | new.keys()):
        require(
            old.get(key) == new.get(key),
            f"its {name} has {key} of shape {old.get(key)}, but the one given has {new.get(key)}; "
            "build it as it was when it was saved",
        )
