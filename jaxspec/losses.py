"""Losses for training. A loss is any function, and is given the arguments that it names."""

import dataclasses
import difflib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxspec.arrays import AnyArray
from jaxspec.errors import require
from jaxspec.imaging import Operator
from jaxspec.metrics import MRAE_FLOOR
from jaxspec.names import LOSSES, look_up

type Loss = Callable[..., Array]
"""From some of `OFFERED` to a number. docs/library.md says what each is."""

OFFERED = "estimate", "truth", "mask", "readings", "operator", "model", "key"

_POSITIONAL_ONLY = inspect.Parameter.POSITIONAL_ONLY
_VARIADIC = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD


@dataclasses.dataclass(frozen=True)
class WeightedLoss:
    """A sum of built-in losses. It and its gradient are finite on black patches and empty masks.

    Attributes:
        terms: The weight and the name of each: "rmse", "l1" or "mrae".
        floor: The least denominator of the mean relative absolute error.
    """

    terms: tuple[tuple[float, str], ...] = ((1.0, "rmse"), (0.1, "mrae"))
    floor: float = MRAE_FLOOR

    def __call__(self, estimate: Array, truth: AnyArray, mask: AnyArray | None = None) -> Array:
        def term(name: str) -> Array:
            options = {"floor": self.floor} if name == "mrae" else {}
            return look_up(LOSSES, name, "loss")(estimate, truth, mask, **options)

        return jnp.stack([weight * term(name) for weight, name in self.terms]).sum()

    def __str__(self) -> str:
        return "+".join(f"{weight:g}*{name}".removeprefix("1*") for weight, name in self.terms)


def wanted_by(
    function: Callable, argument: str, on_offer: Sequence[str] = OFFERED
) -> dict[str, str]:
    """Say what each of a loss's or a metric's parameters is given, or refuse one that is unknown.

    One that names nothing but a `mask` may call the estimate and the truth what it likes, unless
    that looks like a slip for another name.
    """
    parameters = inspect.signature(function).parameters.values()
    wanted = {each.name: each.name for each in parameters if each.name in OFFERED}
    if wanted.keys() <= {"estimate", "truth", "mask"}:
        names = [
            each.name
            for each in parameters
            if each.kind <= each.POSITIONAL_OR_KEYWORD and each.default is each.empty
            if each.name in OFFERED or not difflib.get_close_matches(each.name, OFFERED[2:], 1, 0.8)
        ]
        missing = [name for name in OFFERED[:2] if name not in wanted]
        wanted |= dict(
            zip([name for name in names[:2] if name not in wanted], missing, strict=False)
        )
    for each in parameters:
        is_optional = each.default is not each.empty or each.kind in _VARIADIC
        require(
            wanted.get(each.name) in on_offer or is_optional,
            f"`{argument}`: takes {each.name}, but here it can be given only {', '.join(on_offer)}",
        )
    return {name: given for name, given in wanted.items() if given in on_offer}


def evaluated(function: Callable, argument: str, **offered: Any) -> Any:
    """Call a loss or a metric with those of these values that it names.

    One that takes no `mask` sees no error at the masked pixels.
    """
    wanted = wanted_by(function, argument, list(offered))
    if "mask" not in wanted and offered["mask"] is not None:
        known, estimate = offered["mask"][..., None], offered["estimate"]
        if "truth" in offered:
            offered["estimate"] = jnp.where(known, estimate, offered["truth"])
        else:
            expected = jax.lax.stop_gradient(offered["operator"](estimate))
            offered["readings"] = jnp.where(known, offered["readings"], expected)
    parameters = inspect.signature(function).parameters
    named = {name: offered[given] for name, given in wanted.items()}
    in_order = [named.pop(name) for name in wanted if parameters[name].kind == _POSITIONAL_ONLY]
    value = function(*in_order, **named) if wanted else function(*map(offered.get, OFFERED[:2]))
    require(value is not None, f"`{argument}`: returns nothing")
    require(
        not jnp.shape(value), f"`{argument}`: must return one number, not shape {jnp.shape(value)}"
    )
    return value


@dataclasses.dataclass(frozen=True)
class BatchOperator:
    """A camera's operator as a loss is given it. It takes a batch of cubes, or one alone."""

    operator: Operator

    def __call__(self, values: Array) -> Array:
        return jnp.vectorize(self.operator.__call__, signature="(h,w,b)->(y,x,r)")(values)

    def adjoint(self, readings: Array) -> Array:
        """Apply its transpose to a batch of readings, or to those of one cube."""
        return jnp.vectorize(self.operator.adjoint, signature="(y,x,r)->(h,w,b)")(readings)
