"""Scenes that are already in memory."""

from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np

from jaxspec.arrays import as_floats
from jaxspec.digests import array_digest
from jaxspec.errors import blame, require
from jaxspec.evaluation.identity import sketch
from jaxspec.scene import Scene, check_scene
from jaxspec.spectra import Cube, Grid


def in_memory(items: Iterable[Any] | Cube, grid: Grid) -> tuple[Scene, ...]:
    """Make scenes on a grid of `Cube`s, arrays or `Scene`s: in a list, or by name."""
    alone = isinstance(items, Cube | Scene) or getattr(items, "ndim", None) == 3
    listed: Any = [items] if alone else items
    if not isinstance(listed, Mapping):
        listed = {f"scene_{number}": item for number, item in enumerate(listed)}
    scenes = tuple(_as_scene(str(name), item, grid) for name, item in listed.items())
    require(scenes, "`scenes`: there are none")
    require(len({each.name for each in scenes}) == len(scenes), "`scenes`: two have the same name")
    return scenes


def _as_scene(name: str, item: Any, grid: Grid) -> Scene:
    if isinstance(item, Scene):
        return item.resample(grid)
    with blame(name):
        values = np.asarray(
            item.values if isinstance(item, Cube) else as_floats(item, "scenes"), np.float32
        )
        require(values.ndim == 3, f"has shape {values.shape}, not (height, width, bands)")
        require(np.isfinite(values).all(), "holds NaN or infinity; replace and mask those pixels")
        own = jax.device_get(item) if isinstance(item, Cube) else Cube(values, grid)
        cube = Cube(values, own.wavelengths, own.quantity, own.mask).resample(grid)
        check_scene(cube, "divide the scenes by their peak")
    digest = array_digest([cube.values, cube.mask])
    return Scene(
        name, digest, lambda: cube, reading=cube.quantity, sketch=sketch(cube), wavelengths=grid
    )
