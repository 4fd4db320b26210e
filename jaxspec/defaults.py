"""Defaults and limits that the settings share with the library, and can read without JAX."""

DEFAULT_NOISE = 0.005
"""The standard deviation of read noise where none is known, as a fraction of full scale."""

MAX_TILE_SIDE = 8
MAX_CHANNELS = MAX_TILE_SIDE**2
MANY_CELLS = 25
"""A tile with more is so slow to score that it is searched more sparingly."""


def usual_population(tile: tuple[int, int] | None) -> int:
    """Give the genetic search's size. A design's cost grows as the cube of its tile's cells."""
    return round(5000 * min(MANY_CELLS / (tile[0] * tile[1]), 1) ** 3) if tile else 5000
