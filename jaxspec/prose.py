"""Counts and lists as messages and reports word them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 filter" and "1,200 filters"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Sequence[str], most: int = 20) -> str:
    """Join the first few items with commas, and count the rest."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more
