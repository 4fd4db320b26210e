"""Cubes and curves, which carry their wavelengths, and resampling between grids."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, cast, get_args

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxspec.arrays import (
    AnyArray,
    Numbers,
    as_floats,
    as_mask,
    assign,
    brief,
    product,
    pytree,
    static,
)
from jaxspec.errors import blame, require

Grid = tuple[float, ...]
"""Band centres in nm, ascending."""

Quantity = Literal["reflectance", "relative", "radiance", "unknown"]
"""A relative cube is reflectance but for the light, the exposure and any vignetting."""

MOST_FRACTION = 1.2
"""Noise may take a measured reflectance or transmittance past 1, but only percent pass this."""

_SHORTEST = 50.0  # In nm. Smaller numbers are micrometres, unless they count the bands.


def as_grid(wavelengths: Numbers) -> Grid:
    """Make a grid of band centres, which must be in nm and ascend."""
    listed = list(wavelengths) if isinstance(wavelengths, Iterator) else wavelengths
    centres = np.asarray(as_floats(np.asarray(listed), "wavelengths"), float).squeeze().round(6)
    require(
        centres.ndim == 1 and len(centres) > 1 and np.all(np.diff(centres) > 0),
        "`wavelengths` must be two or more values in ascending order",
    )
    require(
        np.isfinite(centres).all() and (centres[0] >= _SHORTEST or not np.any(centres % 1)),
        f"`wavelengths` must be in nm, but run from {centres[0]:g} to {centres[-1]:g}",
    )
    return tuple(centres.tolist())


def as_quantity(name: str, argument: str = "quantity") -> Quantity:
    """Refuse a name that is not one of `Quantity`'s."""
    known = get_args(Quantity)
    require(name in known, f"`{argument}` {name!r}: choose from {', '.join(known)}")
    return cast(Quantity, name)


def as_list(given: Any) -> list[Any]:
    """List the items of a collection. A name, a path or anything else stands for itself."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return list(given) if several else [given]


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


def check_bands(values: AnyArray, wavelengths: Grid) -> None:
    """Refuse values whose last axis is not that of these bands."""
    require(
        values.shape[-1:] == (len(wavelengths),),
        f"values of shape {values.shape} do not have {len(wavelengths)} bands, one for each "
        "wavelength; put the bands last",
    )


def _resample(values: AnyArray, source: Grid, target: Grid) -> AnyArray:
    if source == target:
        return values
    return product(values, resampling_matrix(source, target).T.astype(values.dtype))


class Georeference(NamedTuple):
    """An image's place on the earth, as GDAL describes it.

    Attributes:
        crs: The coordinate reference system, as WKT. It is empty if it is not known.
        transform: The affine map (a, b, c, d, e, f) from a pixel's top left corner to
            ``x = a * column + b * row + c`` and ``y = d * column + e * row + f``.
    """

    crs: str
    transform: tuple[float, ...]

    def crop(self, rows: range, cols: range) -> "Georeference":
        """Give the place of these rows and columns, which keeps each pixel's centre."""
        top, left = (span.start + (1 - span.step) / 2 for span in (rows, cols))
        return self.binned(top, left, rows.step, cols.step)

    def binned(self, top: float, left: float, rows: int, cols: int) -> "Georeference":
        """Give the place of blocks of so many rows and columns, which start at this corner."""
        moved = np.reshape(self.transform, (2, 3)) @ [[cols, 0, left], [0, rows, top], [0, 0, 1]]
        return Georeference(self.crs, tuple(moved.ravel().tolist()))


def resampled_widths(fwhm: Grid | None, source: Grid, target: Grid) -> Grid | None:
    """Estimate the widths of bands after resampling, which makes none narrower than its step."""
    if fwhm is None or source == target:
        return fwhm
    widths = np.maximum(np.interp(target, source, fwhm), np.diff(band_edges(target)))
    return tuple(widths.round(6).tolist())


@pytree
class Cube:
    """A spectral image, with 1.0 as full scale.

    Attributes:
        values: (height, width, bands). Lists and integers become floats, and are not scaled.
        wavelengths: The centre of each band in nm, ascending.
        quantity: "reflectance", "radiance" or "unknown".
        mask: False or zero at the pixels whose spectra are not known, which are neither fitted on
            nor scored.
        fwhm: The full width of each band at half its peak, in nm, if that is known.
        georeference: Its place on the earth, if it has one.
    """

    values: Float[AnyArray, "height width bands"]
    wavelengths: Grid = static()
    quantity: Quantity = static()
    mask: Bool[AnyArray, "height width"] | None
    fwhm: tuple[float, ...] | None = static()
    georeference: Georeference | None = static()

    def __init__(
        self,
        values: Numbers,
        wavelengths: Numbers,
        quantity: str = "unknown",
        mask: Numbers | None = None,
        fwhm: Numbers | None = None,
        georeference: Georeference | None = None,
    ) -> None:
        values, grid = as_floats(values, "values"), as_grid(wavelengths)
        require(values.ndim >= 3, f"a cube has height, width and bands, not shape {values.shape}")
        check_bands(values, grid)
        if mask is not None:
            mask = as_mask(mask)
            require(
                mask.shape[-2:] == values.shape[-3:-1],
                f"a mask of shape {mask.shape} does not fit values of shape {values.shape}",
            )
        if fwhm is not None:
            fwhm = tuple(np.ravel(as_floats(fwhm, "fwhm")).tolist())
            require(len(fwhm) == len(grid), "`fwhm`: give a width for each band")
        assign(self, values=values, wavelengths=grid, quantity=as_quantity(quantity), mask=mask)
        assign(self, fwhm=fwhm, georeference=georeference)

    def __repr__(self) -> str:
        return f"Cube({brief(self.values)}; {describe(self.wavelengths)}; {self.quantity})"

    @property
    def shape(self) -> tuple[int, ...]:
        """Its height, width and number of bands."""
        return self.values.shape

    def resample(self, grid: Numbers) -> "Cube":
        """Average or interpolate to other band centres in nm, as `resampling_matrix` does."""
        grid = as_grid(grid)
        values = _resample(self.values, self.wavelengths, grid)
        fwhm = resampled_widths(self.fwhm, self.wavelengths, grid)
        return dataclasses.replace(self, values=values, wavelengths=grid, fwhm=fwhm)

    @property
    def known(self) -> np.ndarray:
        """Its mask as a NumPy array, which is all True if it has none."""
        return np.ones(self.shape[:2], bool) if self.mask is None else np.asarray(self.mask)

    def crop(self, rows: slice, cols: slice) -> "Cube":
        """Keep these rows and columns."""
        height, width = self.values.shape[:2]
        place = self.georeference and self.georeference.crop(
            range(height)[rows], range(width)[cols]
        )
        cropped = jax.tree.map(lambda plane: plane[rows, cols], self)
        return dataclasses.replace(cropped, georeference=place)


class NamedRows:
    """A matrix whose rows have names: `len` counts them, and ``rows["name"]`` gives one."""

    names: tuple[str, ...]
    _ROWS: str  # The name of the field that holds the matrix.

    @property
    def shape(self) -> tuple[int, ...]:
        """How many curves and bands it has."""
        return getattr(self, self._ROWS).shape

    def __len__(self) -> int:
        return self.shape[-2]

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __getitem__(self, name: object) -> AnyArray:
        if name not in self.names:
            raise KeyError(name)
        return getattr(self, self._ROWS)[..., self.names.index(name), :]


@pytree
class Curves(NamedRows):
    """Named spectra: a catalogue's transmittances (0 to 1), sensitivities or illuminants.

    `len(curves)` counts them, and ``curves["name"]`` gives the values of one.

    Attributes:
        values: A row for each curve. Lists and integers become floats, and are not scaled.
        wavelengths: Those of the columns in nm, ascending.
        names: One for each curve.
    """

    values: Float[AnyArray, "curves bands"]
    wavelengths: Grid = static()
    names: tuple[str, ...] = static()
    _ROWS = "values"

    def __init__(self, values: Numbers, wavelengths: Numbers, names: Iterable[Any]) -> None:
        values, grid = as_floats(values, "values"), as_grid(wavelengths)
        values = values[None] if values.ndim == 1 else values
        check_bands(values, grid)
        names = tuple(map(str, as_list(names)))
        require(values.shape[-2] == len(names), "each curve needs one name and one row of values")
        assign(self, values=values, wavelengths=grid, names=names)

    def __repr__(self) -> str:
        return f"Curves({brief(self.names)}; {describe(self.wavelengths)})"

    def resample(self, grid: Numbers) -> "Curves":
        """Average or interpolate to other band centres in nm, as `resampling_matrix` does."""
        grid = as_grid(grid)
        return Curves(_resample(self.values, self.wavelengths, grid), grid, self.names)

    def take(self, indices: Sequence[int] | AnyArray) -> "Curves":
        """Select curves by their places."""
        rows = np.asarray(indices)
        return Curves(self.values[rows], self.wavelengths, [self.names[row] for row in rows])


def sampled(argument: str, curve: Curves | None, grid: Grid) -> np.ndarray:
    """Resample a light, a sensor or a fixed filter, less any noise below zero. None is flat."""
    if curve is None:
        return np.ones(len(grid))
    with blame(f"`{argument}` {curve.names[0]}"):
        values = values_on(curve, grid).clip(0)
        require(values.any(), "is zero at these wavelengths")
    return values
