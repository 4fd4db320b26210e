"""What a search returns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxspec.design import Designs
from jaxspec.design.search import best_distinct

KEPT = 16


class Ranked(NamedTuple):
    """Designs and their errors. From `rank`, their filters differ and the best is first."""

    designs: Designs
    errors: np.ndarray


class SearchResult(NamedTuple):
    ranked: Ranked
    facts: dict[str, Any]
    """The `search` of metrics.json."""


def rank(parts: Sequence[Ranked]) -> Ranked:
    designs, errors = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
    best = best_distinct(designs, errors, KEPT)
    return Ranked(designs[best], errors[best])
