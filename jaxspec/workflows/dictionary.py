"""Learning Wu et al.'s dictionary from scenes."""

import dataclasses
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxspec.console import track
from jaxspec.datasets.options import DictionarySettings
from jaxspec.errors import require
from jaxspec.io.cache import cached
from jaxspec.priors import DictionaryPrior, frequent_supports, spread_patches
from jaxspec.scene import Scene, keys
from jaxspec.sparse import ksvd, omp, select_by_volume
from jaxspec.spectra import Grid

TWIN = 0.999  # Flat patches of two similar colours are closer than K-SVD's usual 0.99.
_GROUP, _KEPT = 256, 128  # Volume maximisation keeps this many patches of each group.
_GROUPS_A_ROUND = 160  # Candidates are cut in rounds, so that memory holds only one round's.


def patch_shape(tile: tuple[int, int] | None) -> tuple[int, int]:
    """Choose patches of whole tiles and at least 8 pixels.

    The paper has 8x8 for 2x2 and 9x9 for 3x3.
    """
    rows, cols = (side * math.ceil(8 / side) for side in tile or (1, 1))
    return rows, cols


def fit_dictionary(
    scenes: Sequence[Scene],
    grid: Grid,
    shape: tuple[int, int],
    settings: DictionarySettings,
    by_volume: bool = True,
    seed: int = 0,
) -> DictionaryPrior:
    """Learn a dictionary of patches by K-SVD, or find it in the cache.

    Args:
        scenes: To cut patches from.
        grid: Their band centres, in nm.
        shape: A patch's rows and columns.
        settings: The dictionary's size.
        by_volume: Choose patches by volume maximisation, and not at random.
        seed: The seed of the patches and the first atoms.
    """

    def fit() -> DictionaryPrior:
        patches = jnp.asarray(_training_patches(scenes, shape, settings.patches, by_volume, seed))
        require(patches.any(), "`scenes`: the training scenes are entirely black")
        rounds = track(range(settings.iterations), "Learning the dictionary")
        key = jax.random.key(seed)
        dictionary = ksvd(key, patches, settings.atoms, settings.sparsity, rounds, TWIN)
        atoms = np.asarray(dictionary).reshape(*shape, len(grid), -1)
        return frequent_supports(atoms, *omp(dictionary, patches, settings.sparsity))

    inputs = [
        "dictionary",
        grid,
        shape,
        dataclasses.asdict(settings),
        keys(scenes),
        by_volume,
        seed,
    ]
    return cached(inputs, [DictionaryPrior], fit)


def _training_patches(
    scenes: Sequence[Scene], shape: tuple[int, int], count: int, by_volume: bool, seed: int
) -> np.ndarray:
    """Choose flattened patches, by volume or at random, from groups that mix all the scenes."""
    random = np.random.default_rng(seed)
    groups = math.ceil(count / _KEPT)
    chosen = []
    for first in track(range(0, groups, _GROUPS_A_ROUND), "Selecting patches"):
        size = min(_GROUPS_A_ROUND, groups - first) * _GROUP
        each = math.ceil(size / len(scenes))
        pool = np.concatenate(
            [
                spread_patches(cube.values, shape, each, first * _GROUP, cube.mask)
                for cube in (scene.load() for scene in scenes)
            ]
        )
        for members in random.permutation(len(pool))[:size].reshape(-1, _GROUP):
            group = pool[members].reshape(_GROUP, -1)
            kept = select_by_volume(group, _KEPT) if by_volume else np.arange(_KEPT)
            chosen.append(group[np.asarray(kept)])
    return np.concatenate(chosen)[:count]
