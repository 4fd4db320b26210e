"""Cubes and curves, which carry their wavelengths, and resampling between grids."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Literal

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxspec.arrays import AnyArray, product, pytree, static
from jaxspec.errors import require

Grid = tuple[float, ...]
"""Band centres in nm, ascending."""

Quantity = Literal["reflectance", "radiance", "unknown"]


def as_grid(wavelengths: Iterable[float]) -> Grid:
    """Make a grid of band centres in nm, which must ascend."""
    centres = tuple(round(float(wavelength), 6) for wavelength in wavelengths)
    require(
        len(centres) > 1 and np.all(np.diff(centres) > 0),
        "wavelengths must be two or more values in ascending order",
    )
    return centres


def even_grid(first: float, last: float, step: float) -> Grid:
    """Make band centres from `first` to `last` nm, both included."""
    return as_grid(np.linspace(first, last, round((last - first) / step) + 1))


VISIBLE = even_grid(400.0, 700.0, 10.0)


def band_edges(grid: Grid) -> Float[np.ndarray, " edges"]:
    """Find where one band ends and the next begins: half way between their centres."""
    centres = np.pad(grid, 1, mode="reflect", reflect_type="odd")
    return (centres[1:] + centres[:-1]) / 2


def describe(grid: Grid) -> str:
    """Say how many bands a grid has, and their range."""
    return f"{len(grid)} bands, {grid[0]:g}-{grid[-1]:g} nm"


def covers(source: Grid, target: Grid) -> bool:
    """Check whether every band of `target` reaches the range measured on `source`."""
    edges = band_edges(target)
    return bool(edges[1] >= source[0] and edges[-2] <= source[-1])


def resampling_matrix(source: Grid, target: Grid) -> Float[np.ndarray, "target source"]:
    """Build the linear map from spectra on `source` to spectra on `target`.

    Each band is the average over its width, or over the source's spacing if that is wider. That
    averages fine data, interpolates coarse data linearly and leaves an equal grid alone. A band
    must reach the measured range: nothing is extrapolated further than that.
    """
    centres, edges, source_edges = np.array(target), band_edges(target), band_edges(source)
    require(
        covers(source, target),
        f"data measured over {source[0]:g}-{source[-1]:g} nm cannot give bands at "
        f"{target[0]:g}-{target[-1]:g} nm; `wavelengths` must lie inside that range",
    )
    spacing = np.interp(centres, source, np.diff(source_edges))
    widening = np.maximum(spacing - np.diff(edges), 0) / 2
    starts = np.maximum((edges[:-1] - widening)[:, None], source_edges[:-1])
    ends = np.minimum((edges[1:] + widening)[:, None], source_edges[1:])
    overlap = np.maximum(ends - starts, 0)
    return overlap / overlap.sum(axis=1, keepdims=True)


def check_gaps(source: Grid, target: Grid) -> None:
    """Refuse a band that lies in a run of missing samples. Single gaps are interpolated."""
    steps, centres = np.diff(source), np.array(target)
    widest = max(3.5 * float(np.median(steps)), 2 * float(np.diff(centres).max()))
    for gap in np.flatnonzero(steps > widest):
        low, high = source[gap], source[gap + 1]
        require(
            not np.any((low < centres) & (centres < high)),
            f"has no usable bands between {low:g} and {high:g} nm; choose other `wavelengths`",
        )


def values_on(curve: "Curves", grid: Grid) -> Float[np.ndarray, " bands"]:
    """Resample one measured curve. A band beyond its range, or in a run of gaps, is refused."""
    values = np.asarray(curve.resample(grid).values[0])
    check_gaps(curve.wavelengths, grid)
    return values


def most_alike(wanted: AnyArray, offered: AnyArray) -> np.ndarray:
    """Index, for each wanted curve in turn, the most similar offered one that is left."""
    lengths, chosen = np.maximum(np.linalg.norm(offered, axis=1), 1e-30), list[int]()
    for likeness in np.asarray(wanted, float) @ np.asarray(offered).T / lengths:
        likeness[chosen] = -np.inf
        chosen.append(int(likeness.argmax()))
    return np.array(chosen)


def check_bands(values: object, wavelengths: Grid) -> None:
    """Refuse values with other bands. JAX also builds pytrees of placeholders, which pass."""
    if shape := getattr(values, "shape", ()):
        require(
            shape[-1] == len(wavelengths),
            f"values of shape {shape} have {shape[-1]} bands, but there are {len(wavelengths)} "
            "wavelengths; put the bands last",
        )


def _resample(values: AnyArray, source: Grid, target: Grid) -> AnyArray:
    if source == target:
        return values
    return product(values, resampling_matrix(source, target).T.astype(values.dtype))


@pytree
class Cube:
    """A spectral image, with 1.0 as full scale."""

    values: Float[AnyArray, "height width bands"]
    wavelengths: Grid = static()
    quantity: Quantity = static(default="unknown")
    mask: Bool[AnyArray, "height width"] | None = None
    """False where the spectrum is not known. Those pixels are neither fitted on nor scored."""

    def __post_init__(self) -> None:
        check_bands(self.values, self.wavelengths)
        size, masked = (getattr(each, "shape", ()) for each in (self.values, self.mask))
        require(
            not (size and masked) or masked[-2:] == size[-3:-1],
            f"a mask of shape {masked} does not fit values of shape {size}",
        )

    def resample(self, grid: Grid) -> "Cube":
        """Average or interpolate to other band centres in nm, as `resampling_matrix` does."""
        values = _resample(self.values, self.wavelengths, grid)
        return dataclasses.replace(self, values=values, wavelengths=grid)

    def crop(self, rows: slice, cols: slice) -> "Cube":
        """Keep these rows and columns."""
        return jax.tree.map(lambda plane: plane[rows, cols], self)


@pytree
class Curves:
    """Named spectra: a catalogue's transmittances (0 to 1), sensitivities or illuminants."""

    values: Float[AnyArray, "curves bands"]
    wavelengths: Grid = static()
    names: tuple[str, ...] = static()

    def __post_init__(self) -> None:
        check_bands(self.values, self.wavelengths)
        rows = getattr(self.values, "shape", ())[-2:-1]
        require(rows in ((), (len(self.names),)), "each curve needs one name and one row of values")

    def resample(self, grid: Grid) -> "Curves":
        """Average or interpolate to other band centres in nm, as `resampling_matrix` does."""
        return Curves(_resample(self.values, self.wavelengths, grid), grid, self.names)

    def take(self, indices: Sequence[int] | AnyArray) -> "Curves":
        """Select curves by their places."""
        rows = np.asarray(indices)
        names = tuple(self.names[row] for row in rows)
        return dataclasses.replace(self, values=self.values[rows], names=names)
