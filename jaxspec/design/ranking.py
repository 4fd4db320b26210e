"""What a search returns."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxspec.design.search import best_distinct
from jaxspec.design.space import Designs

KEPT = 16


class Ranked(NamedTuple):
    """Designs and their errors. From `rank`, their filters differ and the best is first."""

    designs: Designs
    errors: np.ndarray


@dataclasses.dataclass(frozen=True)
class SearchHistory:
    """The work of a search. Its errors are estimated RMSEs.

    Attributes:
        candidates: How many designs were scored, repeats included.
        seconds: Without compilation.
        proved: Whether every design was scored.
        best: The best error so far, at each generation.
        median: That generation's median.
        polish: The best error at each step of the last local search.
        seeds: The error at the end of each start.
        unstacked_rmse: The best error without stacks, if they were allowed.
    """

    candidates: int
    seconds: float = 0.0
    proved: bool = False
    best: Sequence[float] = ()
    median: Sequence[float] = ()
    polish: Sequence[float] = ()
    seeds: Sequence[float] = ()
    unstacked_rmse: float | None = None


class SearchResult(NamedTuple):
    """The best few designs, and how they were found."""

    ranked: Ranked
    history: SearchHistory


def root(error: Any) -> float:
    """Turn a mean squared error into an RMSE. A user's objective that is below zero stays so."""
    return math.copysign(abs(float(error)) ** 0.5, float(error))


def rank(parts: Sequence[Ranked]) -> Ranked:
    """Keep the best design for each of the best few sets of filters."""
    designs, errors = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
    best = best_distinct(designs, errors, KEPT)
    return Ranked(designs[best], errors[best])
