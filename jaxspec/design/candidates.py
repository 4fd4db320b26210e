"""What a channel may be made of: a catalogue's filters and stacks, less those ruled out."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxspec.catalogue import Catalogue
from jaxspec.design.constraints import Constraints, cheapest
from jaxspec.design.naming import find_all, find_channel, find_prices, is_stack, left_out
from jaxspec.design.patterns import binary_tree, row_order
from jaxspec.design.setup import Setup
from jaxspec.errors import InputError, require
from jaxspec.imaging.exposure import MOST_LEAKAGE
from jaxspec.prose import listed
from jaxspec.specification import Requirements
from jaxspec.spectra import Curves

NO_FILTER = "No filter"
MOST_CANDIDATES = 100_000
SHUT = 0.01
"""The peak below which a filter is no candidate. Digitised plots have that much noise."""

_SINGULAR = {"are": "is", "have": "has", "pass": "passes", "get": "gets"}


@dataclasses.dataclass(frozen=True)
class Candidates:
    """The filters and stacks that a search chooses among."""

    filters: Curves
    """Single filters come before stacks."""
    parts: list[tuple[str, ...]]
    leaks: np.ndarray
    """The highest transmittance outside the grid that the catalogue's data allow."""
    leakage: np.ndarray | None
    prices: dict[str, float]
    """Of the parts that have one."""
    constraints: Constraints
    notes: list[str]
    """What the user should hear of filters and prices that play no part."""

    @property
    def singles(self) -> int:
        """How many are single filters."""
        return sum(len(parts) == 1 for parts in self.parts)


def find_candidates(
    catalogue: Catalogue,
    setup: Setup,
    rules: Requirements,
    tile: tuple[int, int] | None,
    count: int,
) -> Candidates:
    """List what may fill the `count` channels of a tile. Rules that nothing meets are refused."""
    names, grid = catalogue.filters.names, catalogue.filters.wavelengths
    require(not catalogue.lamps or rules.stack == 1, "`stack` does not apply to `lights`")
    parts = _stacks(len(names), rules.stack)
    if setup.is_rig and not catalogue.lamps:
        parts = np.vstack([[-1, -1], parts])
    # The index -1, for no second filter, reads the last entry of each of these.
    values = np.vstack([catalogue.filters.values, np.ones(len(grid))])[parts].prod(axis=1)
    prices, unknown = find_prices(rules.prices or {}, catalogue)
    require(
        prices or (rules.budget is None and rules.prices is None),
        "no filter has a price; give `prices`, a table with a column of names or catalogue numbers "
        "and one headed Price",
    )
    made_of = [tuple(names[n] for n in pair if n >= 0) or (NO_FILTER,) for pair in parts]
    labels = [" + ".join(stack) for stack in made_of]
    costs = np.array([*(prices.get(name, np.nan) for name in names), 0])[parts].sum(axis=1)
    leaking = setup.leakage(catalogue.measured, parts, grid)
    gains, channels = setup.gains(grid), setup.channels(grid)

    def is_plain(wanted: str) -> bool:
        return labels[0] == NO_FILTER and wanted.strip().lower() in ("none", NO_FILTER.lower())

    def place(argument: str, wanted: str) -> int:
        if is_plain(wanted):
            return 0
        places = np.flatnonzero((parts == find_channel(argument, wanted, catalogue)).all(axis=1))
        require(len(places), f"`{argument}` {wanted}: is a stack; add `stack` 2")
        return int(places[0])

    banned = np.zeros(len(parts), bool)
    for wanted in rules.ban:
        if any(left_out(part, catalogue) for part in (wanted, *wanted.split(" + "))):
            continue
        if is_plain(wanted) or is_stack(wanted, catalogue):
            banned[place("ban", wanted)] = True
        else:
            banned |= np.isin(parts, find_all("ban", wanted, catalogue)).any(axis=1)
    exposure = setup.exposure or 0
    white = np.einsum("fb,lb,cb->flc", values, gains, channels, optimize=True)
    throughput = (white.sum(axis=2) / (gains @ channels.sum(axis=0))).min(axis=1)
    required = list(dict.fromkeys(place("require", wanted) for wanted in rules.require))
    # At a fixed signal-to-noise ratio, nothing else would keep the objective from choosing these.
    shut = (values * gains.any(axis=0) * channels.max(axis=0) / channels.max()).max(axis=1) < SHUT
    shut[required] = False
    reasons = {
        "are banned": banned,
        f"are shut, passing under {SHUT:.0%} in every band": shut,
        "pass less than `min_throughput`": throughput < rules.min_throughput,
        "would saturate at this exposure": white.max(axis=(1, 2)) * exposure > 1 + 1e-6,
        "have no price": np.isnan(costs) & (rules.budget is not None),
    }
    if leaking is not None:
        cause = f"get over {MOST_LEAKAGE:.0%} of their signal from outside these wavelengths"
        reasons[f"{cause}, behind these fixed filters"] = leaking > MOST_LEAKAGE
    kept, ruled_out = _survivors(count, reasons, required, labels)
    uncovered = listed(list(catalogue.left_out))
    notes = [
        unknown and f"{len(unknown)} of the prices name no filter, such as {listed(unknown[:3])}.",
        ruled_out and f"{len(kept):,} candidates are left. Of the others, {ruled_out}.",
        uncovered and f"Left out, as they do not cover these wavelengths: {uncovered}.",
    ]

    constraints = Constraints(
        required=np.searchsorted(kept, required) if required else None,
        pattern=_pattern(rules.pattern, tile, count),
    )
    if rules.budget is not None:
        constraints = dataclasses.replace(
            constraints, prices=costs[kept], budget=np.asarray(float(rules.budget))
        )
        least = costs[kept][cheapest(constraints, count)].sum()
        require(
            least <= rules.budget + 1e-9,
            f"`budget` {rules.budget:g}: the cheapest {count} filters that the other "
            f"constraints allow cost {least:g}",
        )
    return Candidates(
        filters=Curves(values[kept], grid, tuple(labels[n] for n in kept)),
        parts=[made_of[n] for n in kept],
        leaks=np.pad(catalogue.leaks, (0, 1), constant_values=1)[parts[kept]].prod(axis=1),
        leakage=None if leaking is None else leaking[kept],
        prices=prices and prices | {NO_FILTER: 0.0},
        constraints=constraints,
        notes=[str(note) for note in notes if note],
    )


def _stacks(filters: int, stack: int) -> np.ndarray:
    total = filters + (stack - 1) * filters * (filters + 1) // 2
    require(
        total <= MOST_CANDIDATES,
        f"`filters` and `stack` give {total:,} candidates, and the limit is {MOST_CANDIDATES:,}",
    )
    singles = np.column_stack([np.arange(filters), np.full(filters, -1)])
    return np.vstack([singles, np.column_stack(np.triu_indices(filters * (stack - 1)))])


def _survivors(
    count: int,
    reasons: dict[str, np.ndarray],
    required: list[int],
    names: Sequence[str],
) -> tuple[np.ndarray, str]:
    """Index the candidates that no reason rules out, and say how many each does."""
    require(
        len(required) <= count,
        f"`require` names {len(required)} filters, but `count` is {count}",
    )
    for reason, out in reasons.items():
        for index in required:
            require(not out[index], f"`require` {names[index]}: is among the filters that {reason}")
    kept = np.flatnonzero(~np.any(list(reasons.values()), axis=0))
    counts = {reason: int(out.sum()) for reason, out in reasons.items() if out.any()}
    ruled_out = "; ".join(f"{n:,} {_singular(why) if n == 1 else why}" for why, n in counts.items())
    why = f" left, as {ruled_out}" if ruled_out else ""
    require(len(kept) >= count, f"`count` {count}: the catalogue has only {len(kept)} filters{why}")
    return kept, ruled_out


def _singular(reason: str) -> str:
    verb, rest = reason.split(" ", 1)
    return f"{_SINGULAR.get(verb, verb)} {rest}"


def _pattern(pattern: Any, tile: tuple[int, int] | None, count: int) -> np.ndarray | None:
    if pattern is None or tile is None:
        require(pattern is None, "`pattern`: a filter wheel has none")
        return None
    if isinstance(pattern, str):
        named = {"rows": row_order, "binary-tree": binary_tree}
        require(pattern in named, f"`pattern` {pattern}: give binary-tree, rows or a layout")
        if (pattern := named[pattern](count, tile)) is None:
            raise InputError(
                f"`pattern` binary-tree: one of {count} filters does not repeat on "
                f"{tile[0]}x{tile[1]}; use 2x2, 4x4 or 8x8"
            )
    slots = set(np.ravel(pattern))
    require(
        np.shape(pattern) == tile and slots == set(range(count)),
        f"`pattern`: has shape {np.shape(pattern)} and {len(slots)} slots; with this `tile` and "
        f"`count` it must have shape {tile}, and use each slot from 0 to {count - 1}",
    )
    return np.ravel(pattern)
