"""Counts, lists and times as messages and reports word them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 filter" and "1,200 filters"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Sequence[str], most: int = 20) -> str:
    """Join the first few items with commas, and count the rest."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def duration(seconds: float) -> str:
    """Say roughly how long so many seconds are."""
    units = {"years": 31_557_600, "days": 86_400, "hours": 3600, "minutes": 60}
    name, length = next((unit for unit in units.items() if seconds >= 2 * unit[1]), ("s", 1))
    return f"{max(seconds / length, 1):,.0f} {name}" if seconds < 1e14 else "millions of years"


def spelled_tile(shape: Sequence[int] | None) -> str:
    """Write a tile's shape as its flag takes it: "2x2", or "none" for no tile."""
    return "x".join(map(str, shape or ())) or "none"
