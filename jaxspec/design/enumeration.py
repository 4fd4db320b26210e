"""Scoring every design, up to the objective's symmetries. They are listed as they are needed."""

import dataclasses
import itertools
import math
import time

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jaxtyping import Int
from scipy.special import stirling2

from jaxspec.design.constraints import Constraints, required_filters
from jaxspec.design.objective import score, shard
from jaxspec.design.problem import Problem
from jaxspec.design.space import KEPT, Designs, Ranked, rank
from jaxspec.design.strategies import SearchHistory, SearchResult, Track, untracked
from jaxspec.errors import require
from jaxspec.prose import duration

_LONGEST = 3600  # In seconds.
_MOST_PATTERNS = 2_000_000  # Before symmetry.
_BATCH_ENTRIES = 2**21


def exhaustive_search(problem: Problem, seed: int = 0, track: Track = untracked) -> SearchResult:
    """Score every design up to symmetry, which proves the optimum. It is refused past an hour.

    Args:
        problem: What to search.
        seed: That of the random designs on which it times itself.
        track: Shows the progress.
    """
    objective, count = shard(problem.objective), problem.count
    rules = problem.candidates.constraints
    symmetries = problem.model.symmetries() if problem.tile else None
    patterns = 1 if symmetries is None else count_patterns(count, problem.cells, rules)
    choices = count_choices(objective.catalogue, count, rules)
    about = choices * math.ceil(patterns / (1 if symmetries is None else len(symmetries)))

    size = _BATCH_ENTRIES // problem.cells**2 * jax.device_count()
    trial = np.asarray(problem.random_designs(size, seed).tiles)
    for _ in track(range(2), "Compiling the search"):  # The second call is timed.
        started = time.perf_counter()
        jax.block_until_ready(score(objective, trial))
    # Every process must come to the same decision.
    pace = float(process_allgather(time.perf_counter() - started).max()) / size
    too_many = f"`search` exhaustive: about {about:.2g} designs, which"
    way_out = "use `search` genetic, a `pattern`, or fewer filters"
    require(about * pace <= _LONGEST, f"{too_many} would take {duration(about * pace)}; {way_out}")
    require(patterns <= _MOST_PATTERNS, f"{too_many} have too many patterns to list; {way_out}")

    listed = enumerate_designs(objective.catalogue, count, symmetries, rules)
    expected = duration(len(listed) * pace)
    doing = f"Scoring all {len(listed):,} designs up to symmetry, in about {expected}"
    best, started = Ranked(listed[np.arange(0)], np.empty(0, np.float32)), time.perf_counter()
    for first in track(range(0, len(listed), size), doing):
        designs = listed[np.arange(first, first + size).clip(max=len(listed) - 1)]
        tiles = np.take_along_axis(designs.filters, np.asarray(designs.pattern), 1)
        errors = np.asarray(score(objective, tiles))
        contenders = errors <= (best.errors[-1] if len(best.errors) == KEPT else np.inf)
        best = rank([best, Ranked(designs[contenders], errors[contenders])])
    return SearchResult(best, SearchHistory(len(listed), time.perf_counter() - started, True))


def count_patterns(count: int, cells: int, constraints: Constraints) -> int:
    """Count the ways to place so many given filters."""
    splits = 1 if constraints.pattern is not None else stirling2(cells, count, exact=True)
    return math.factorial(count) * int(splits)


def count_choices(catalogue: int, count: int, constraints: Constraints) -> int:
    """Count the sets of `count` filters that include the required ones."""
    required = len(required_filters(constraints))
    return math.comb(catalogue - required, count - required)


@dataclasses.dataclass(frozen=True)
class Enumeration:
    """Each choice of filters with each pattern. Those over a budget are listed too."""

    required: np.ndarray
    optional: np.ndarray
    patterns: np.ndarray

    @property
    def _free(self) -> int:
        return int(self.patterns.max()) + 1 - len(self.required)

    def __len__(self) -> int:
        return math.comb(len(self.optional), self._free) * len(self.patterns)

    def __getitem__(self, indices: Int[np.ndarray, " n"]) -> Designs:
        ranks, which = np.divmod(indices, len(self.patterns))
        slots = [np.full(len(indices), wanted) for wanted in self.required]
        for size in range(self._free, 0, -1):  # The combinatorial number system.
            totals = [min(math.comb(n, size), 2**62) for n in range(len(self.optional))]
            place = np.searchsorted(totals, ranks, side="right") - 1
            ranks = ranks - np.take(totals, place)
            slots.append(self.optional[place])
        return Designs(np.int32(np.stack(slots, axis=1)), np.int32(self.patterns[which]))


def enumerate_designs(
    catalogue: int, count: int, symmetries: np.ndarray | None, constraints: Constraints
) -> Enumeration:
    """List every design up to symmetry.

    `symmetries` are a model's, or None for a wheel, on which order does not matter.
    """
    required = required_filters(constraints)
    optional = np.setdiff1d(np.arange(catalogue), required)
    if symmetries is None:
        return Enumeration(required, optional, np.arange(count)[None])
    if constraints.pattern is None:
        patterns = _all_patterns(count, symmetries.shape[1])
    else:
        relabellings = np.array(list(itertools.permutations(range(count))), np.int8)
        patterns = relabellings[:, np.asarray(constraints.pattern)]
    return Enumeration(required, optional, _least_of_each_orbit(patterns, symmetries))


def _all_patterns(count: int, cells: int) -> np.ndarray:
    patterns, used = np.zeros((1, 0), np.int8), np.zeros(1, int)
    for left in reversed(range(cells)):
        grown = (used[:, None] | (1 << np.arange(count))).ravel()
        kept = np.flatnonzero(count - np.bitwise_count(grown).astype(int) <= left)
        rows, slots = np.divmod(kept, count)
        patterns, used = np.column_stack([patterns[rows], np.int8(slots)]), grown[kept]
    return patterns


def _least_of_each_orbit(patterns: np.ndarray, symmetries: np.ndarray) -> np.ndarray:
    def keys(rows: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(rows + 1).view(f"S{rows.shape[1]}").ravel()

    listed = np.sort(keys(patterns))
    for symmetry in symmetries:
        images = keys(patterns[:, symmetry])
        # A fixed pattern's image may not be allowed, and so cannot stand in for it.
        allowed = listed[np.searchsorted(listed, images).clip(max=len(listed) - 1)] == images
        patterns = patterns[~(allowed & (images < keys(patterns)))]
    return patterns
