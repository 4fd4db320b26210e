"""Scenes that are already in memory."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxspec.arrays import as_floats
from jaxspec.digests import array_digest
from jaxspec.errors import blame, require
from jaxspec.evaluation.identity import sketch
from jaxspec.scene import Scene, check_scene
from jaxspec.spectra import Cube, Grid


def in_memory(items: Any, grid: Grid) -> tuple[Scene, ...]:
    """Make scenes on a grid of `Cube`s, arrays or `Scene`s: of one, of a list, or by name."""
    if isinstance(items, Cube | Scene) or getattr(items, "ndim", None) == 3:
        items = [items]
    if not isinstance(items, Mapping):
        items = {f"scene_{number}": item for number, item in enumerate(items)}
    scenes = tuple(_as_scene(str(name), item, grid) for name, item in items.items())
    require(scenes, "`scenes`: there are none")
    require(
        len({scene.name for scene in scenes}) == len(scenes), "`scenes`: two have the same name"
    )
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
        given = jax.device_get(item) if isinstance(item, Cube) else Cube(values, grid)
        cube = Cube(values, given.wavelengths, given.quantity, given.mask).resample(grid)
        check_scene(cube, "divide the scenes by their peak")
    digest = array_digest([cube.values, cube.mask])
    return Scene(
        name, digest, lambda: cube, reading=cube.quantity, sketch=sketch(cube), wavelengths=grid
    )
