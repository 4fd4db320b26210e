"""Standard patterns, as each cell's slot."""

import numpy as np
from jaxtyping import Int


def row_order(count: int, shape: tuple[int, int]) -> Int[np.ndarray, "rows cols"]:
    """Fill a tile with `count` slots in turn, row by row."""
    return np.arange(shape[0] * shape[1]).reshape(shape) % count


def binary_tree(count: int, shape: tuple[int, int]) -> Int[np.ndarray, "rows cols"] | None:
    """Make Miao and Qi's pattern, or None if it does not repeat on this tile.

    The lattice is halved again and again, as a chequerboard and by rows in turn.
    """
    rows, cols = np.indices((2 * shape[0], 2 * shape[1]))
    leaves = [(np.ones(rows.shape, bool), 0)]
    while len(leaves) < count:
        place = min(reversed(range(len(leaves))), key=lambda n: leaves[n][1])
        cells, depth = leaves[place]
        down, across = rows >> depth // 2, cols >> depth // 2
        first = (down if depth % 2 else down + across) % 2 == 0
        leaves[place : place + 1] = [(cells & first, depth + 1), (cells & ~first, depth + 1)]
    slots = np.argmax([cells for cells, _ in leaves], axis=0)
    tile = slots[: shape[0], : shape[1]]
    whole = np.array_equal(np.tile(tile, (2, 2)), slots) and len(np.unique(tile)) == count
    return tile if whole else None
