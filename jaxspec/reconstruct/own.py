"""The user's own function or object as a reconstructor, and what a run folder keeps of it."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxspec.arrays import AnyArray, pytree, static
from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera
from jaxspec.imaging.function import LinearFunction, name_of
from jaxspec.networks.architecture import OwnModule
from jaxspec.reconstruct.base import UNKNOWN_REACH, Footprint, Reconstructor
from jaxspec.reconstruct.iterative import IterativeWiener
from jaxspec.reconstruct.network import Network
from jaxspec.reconstruct.pretrained import Pretrained

_ROUNDING = 1e-4  # The share by which two sketches of one function may differ.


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


@dataclasses.dataclass(frozen=True)
class Sketch:
    """What a run folder keeps of a `LinearFunction`'s code.

    Attributes:
        arrays: The arrays among its leaves, by their place.
        projections: Its `sketch`, by which `load` checks the code that it is given.
    """

    arrays: dict[str, AnyArray | np.generic]
    projections: np.ndarray


def as_reconstructor(method: Callable) -> Reconstructor:
    """Wrap a callable, unless it is a pytree of arrays with a `footprint` already."""
    require(callable(method), f"a reconstructor must be callable, and {name_of(method)} is not")
    compiles = not any(map(callable, jax.tree.leaves(method)))
    if compiles and hasattr(type(method), "footprint"):
        return method  # type: ignore[return-value]
    return OwnFunction(name_of(method), method)


def has_own_code(reconstructors: Any) -> bool:
    """Check whether a pytree of reconstructors holds any of the user's code.

    That code is called on the caller's own thread, as it may not be safe on others.
    """

    def is_own(node: Any) -> bool:
        wrapped = isinstance(getattr(node, "architecture", node), OwnFunction | OwnModule)
        return wrapped or (callable(node) and not _is_built_in(node))

    return any(map(is_own, jax.tree.leaves(reconstructors, is_leaf=is_own)))


def count_weights(reconstructor: Any) -> int:
    """Count a network's weights and its front's, or the numbers in the user's own pytree."""
    if isinstance(reconstructor, Network | Pretrained):
        front = getattr(reconstructor, "front", None)
        return sum(map(np.size, reconstructor.weights.values())) + count_weights(front)
    own = reconstructor.call if isinstance(reconstructor, OwnFunction) else reconstructor
    return 0 if _is_built_in(own) else sum(map(np.size, _arrays(own).values()))


def _is_built_in(node: Any) -> bool:
    return type(node).__module__.startswith("jaxspec.")


def storable(reconstructor: Any, built_in: Sequence[type]) -> Any:
    """Replace whatever is the user's code by its name and its arrays."""
    if isinstance(reconstructor, Network) and reconstructor.front is not None:
        return dataclasses.replace(reconstructor, front=storable(reconstructor.front, built_in))
    if isinstance(reconstructor, IterativeWiener) and (function := reconstructor.operator.function):
        return _with_function(reconstructor, storable_function(function))
    method = reconstructor.call if isinstance(reconstructor, OwnFunction) else reconstructor
    if type(method) in built_in:
        return method
    return OwnFunction(name_of(method), arrays=_arrays(method))


def restored(stored: Any, like: Sequence[Any]) -> Reconstructor:
    """Undo `storable`, taking the user's code from the objects of the same names in `like`."""
    if isinstance(stored, OwnFunction):
        return as_reconstructor(_with_arrays(stored.name, _find(stored.name, like), stored.arrays))
    if isinstance(stored, IterativeWiener) and (function := stored.operator.function):
        return _with_function(stored, restored_function(function, like))
    if not isinstance(stored, Network):
        return stored
    network = dataclasses.replace(stored, front=stored.front and restored(stored.front, like))
    if not isinstance(module := network.architecture, OwnModule):
        return network
    fresh = Network.of(_find(module.name, like), network.bands, network.stage)
    _require_fit(module.name, network.weights | network.state, fresh.weights | fresh.state)
    return dataclasses.replace(network, architecture=fresh.architecture)


def storable_function(function: LinearFunction) -> LinearFunction:
    """Replace a camera's function by its arrays and its sketch. Parameters go by their paths."""
    parameters = function.parameters
    if not isinstance(parameters, AnyArray | None):
        name = functools.partial(jax.tree_util.keystr, simple=True, separator=".")
        parameters = {name(path): leaf for path, leaf in jax.tree.leaves_with_path(parameters)}
    call = Sketch(_arrays(function.call), function.sketch())
    return dataclasses.replace(function, call=call, parameters=parameters)


def restored_function(stored: LinearFunction, like: Sequence[Any]) -> LinearFunction:
    """Undo `storable_function`, by a camera in `like`, or else by the function of its name."""
    offered = [each.function for each in like if isinstance(each, Camera) and each.function]
    for code in (each for each in like if name_of(each) == stored.name):
        if stored.parameters is None:
            offered.append(LinearFunction.of(code, stored.bands, stored.size))
        else:
            offered.append(code(stored.parameters).function)
    require(offered, _lacking(stored.name))
    for function in offered:
        with contextlib.suppress(InputError):
            call = _with_arrays(stored.name, function.call, stored.call.arrays)
            function = dataclasses.replace(stored, call=call)
            if agree(function.sketch(), stored.call.projections, _ROUNDING):
                return function
    raise InputError(
        f"the camera that was given reads otherwise than the {stored.name} that was saved; build "
        "it with the mask and the constants that it had then"
    )


def agree(first: np.ndarray, second: np.ndarray, tolerance: float) -> bool:
    """Check whether two arrays differ by no more than this share of the second's norm."""
    limit = tolerance * np.linalg.norm(second)
    return first.shape == second.shape and bool(np.linalg.norm(first - second) <= limit)


def _with_function(wiener: IterativeWiener, function: LinearFunction) -> IterativeWiener:
    operator = dataclasses.replace(wiener.operator, function=function)
    return dataclasses.replace(wiener, operator=operator)


def _with_arrays(name: str, code: Any, arrays: dict[str, Any]) -> Any:
    """Put stored arrays into a copy of the user's pytree."""
    _require_fit(name, arrays, _arrays(code))
    leaves, tree = jax.tree.flatten(code)
    for place, array in arrays.items():
        leaves[int(place)] = array.astype(leaves[int(place)].dtype)
    return jax.tree.unflatten(tree, leaves)


def _arrays(method: Any) -> dict[str, Any]:
    """Give the arrays among an object's leaves, by their place."""
    return {str(n): leaf for n, leaf in enumerate(jax.tree.leaves(method)) if _is_kept(leaf)}


def _is_kept(leaf: Any) -> bool:
    """Check for an array of numbers. A random key is none, and changes no estimate."""
    return isinstance(leaf, AnyArray | np.generic) and isinstance(leaf.dtype, np.dtype)


def _find(name: str, like: Sequence[Any]) -> Any:
    for candidate in like:
        if name_of(candidate) == name:
            return candidate
    raise InputError(_lacking(name))


def _lacking(name: str) -> str:
    return (
        f"was made with your own {name}, and a run folder holds no code; in Python give one of "
        "that name as like=, and to a command give `config`, a recipe whose get_objects() has it"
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
