"""Scoring every design, after saying how many there are and how long it will take."""

import math
import time

import jax
import numpy as np

from jaxspec import cluster
from jaxspec.console import duration, progress, say, track
from jaxspec.design import exhaustive
from jaxspec.design.objective import score, shard
from jaxspec.design.problem import Problem
from jaxspec.design.ranking import KEPT, Ranked, SearchHistory, SearchResult, rank
from jaxspec.errors import InputError

LONGEST_ENUMERATION = 3600
"""Seconds."""

_BATCH_ENTRIES = 2**21


def exhaustive_search(problem: Problem, seed: int = 0) -> SearchResult:
    """Score every design up to symmetry, which proves the optimum. It is refused past an hour.

    Args:
        problem: What to search.
        seed: Only of the designs that it times itself on.
    """
    objective, count = shard(problem.objective), problem.count
    rules = problem.candidates.constraints
    symmetries = problem.model.symmetries() if problem.tile else None
    patterns = 1 if symmetries is None else exhaustive.count_patterns(count, problem.cells, rules)
    choices = exhaustive.count_choices(objective.catalogue, count, rules)
    about = choices * math.ceil(patterns / (1 if symmetries is None else len(symmetries)))

    size = _BATCH_ENTRIES // problem.cells**2 * jax.device_count()
    with progress("Compiling the search"):
        trial = np.asarray(problem.random_designs(size, seed).tiles)
        jax.block_until_ready(score(objective, trial))
    started = time.perf_counter()
    jax.block_until_ready(score(objective, trial))
    pace = float(cluster.from_all(time.perf_counter() - started).max()) / size
    if about * pace > LONGEST_ENUMERATION or patterns > exhaustive.MOST_PATTERNS:
        cost = (
            f"would take {duration(about * pace)}"
            if about * pace > LONGEST_ENUMERATION
            else "have too many patterns to list"
        )
        raise InputError(
            f"`search` exhaustive: about {about:.2g} designs, which {cost}; use `search` genetic, "
            "a `pattern`, or fewer filters"
        )
    listed = exhaustive.enumerate_designs(objective.catalogue, count, symmetries, rules)
    expected = duration(len(listed) * pace)
    say(f"Scoring all {len(listed):,} designs up to symmetry, in about {expected}.")

    best: list[Ranked] = []
    started = time.perf_counter()
    for first in track(range(0, len(listed), size), "Enumerating"):
        designs = listed[np.arange(first, first + size).clip(max=len(listed) - 1)]
        errors = np.asarray(
            score(objective, np.take_along_axis(designs.filters, np.asarray(designs.pattern), 1))
        )
        contenders = errors <= (
            best[0].errors[-1] if best and len(best[0].errors) == KEPT else np.inf
        )
        best = [rank([*best, Ranked(designs[contenders], errors[contenders])])]
    return SearchResult(best[0], SearchHistory(len(listed), time.perf_counter() - started, True))
