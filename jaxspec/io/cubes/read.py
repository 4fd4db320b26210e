"""From what a file stores to a cube: choose bands, mask, scale and resample."""

import itertools
from pathlib import Path

import numpy as np

from jaxspec.console import say
from jaxspec.errors import InputError, require
from jaxspec.io.cubes.contents import Contents
from jaxspec.io.cubes.opening import NPY, open_cube
from jaxspec.io.files import reading
from jaxspec.io.limits import OUTLIER, STRIP_VALUES
from jaxspec.settings import CubeSettings
from jaxspec.spectra import VISIBLE, Cube, Grid, as_grid, resampling_matrix

_DEAD_BAND = 0.01  # If the white reference is dark in more of a band, the fault is the band's.


def read_cube(
    path: Path,
    settings: CubeSettings = CubeSettings(),
    grid: Grid | None = None,
    *,
    assume_grid: bool = False,
    any_scale: bool = False,
) -> Cube:
    """Read a cube, and resample it if a `grid` is given.

    A file with no wavelengths is taken to be on that grid only with `assume_grid`, or if it is a
    .npy file, which has no room for them. With `any_scale`, values of unknown scale stay as stored.
    """
    is_npy = path.suffix.lower() == ".npy"
    contents = open_cube(path, settings, (grid or VISIBLE) if assume_grid or is_npy else None)
    with reading(path):
        bands, own = _usable_bands(contents)
        matrix = resampling_matrix(own, grid) if grid and grid != own else None
        if grid and matrix is not None:
            _check_gaps(own, grid)
            used = matrix.any(axis=0)
            bands, matrix = bands[used], matrix[:, used].T.astype(np.float32)
        dark, span = _levels(contents, settings, bands)
        values, mask = _convert(contents, bands, dark, span, matrix)
        known = settings.white or settings.scale or contents.scale
        if settings.white:
            require(
                np.mean(values > 2) < 0.25,
                "much of it is over twice as bright as --white; check that file",
            )
        elif not any_scale:
            _check_scale(contents, values, mask, bool(known))
    return Cube(values, grid or own, contents.quantity, None if mask.all() else mask)


def _usable_bands(contents: Contents) -> tuple[np.ndarray, Grid]:
    """The indices of the bands that are not marked as bad, by ascending wavelength."""
    if contents.wavelengths is None:
        hint = ", and put the bands last" if contents.format == NPY else ""
        raise InputError(
            f"has {contents.array.shape[2]} bands and no wavelengths; give --file-wavelengths, as "
            f"FIRST:LAST:STEP in nm or a list{hint}"
        )
    bands = np.argsort(contents.wavelengths)
    if contents.good_bands is not None:
        bands = bands[contents.good_bands[bands]]
    require(
        np.all(np.diff(contents.wavelengths[bands]) > 0),
        "two of its bands have the same wavelength; give --file-wavelengths",
    )
    return bands, as_grid(contents.wavelengths[bands])


def _check_gaps(own: Grid, grid: Grid) -> None:
    """Between two bands, values are interpolated, but not across a run of missing ones."""
    widest = max(3.5 * float(np.median(np.diff(own))), 2 * float(np.diff(grid).max()))
    for low, high in itertools.pairwise(own):
        require(
            high - low <= widest or not any(low < centre < high for centre in grid),
            f"has no usable bands between {low:g} and {high:g} nm; choose other --wavelengths",
        )


def _calibrated(contents: Contents, stored: np.ndarray, bands: np.ndarray) -> np.ndarray:
    gains, offsets = (
        np.broadcast_to(np.float32(each), contents.array.shape[2])[bands]
        for each in (contents.gains, contents.offsets)
    )
    with np.errstate(over="ignore", invalid="ignore"):
        return stored.astype(np.float32) * gains + offsets


def _levels(
    contents: Contents, settings: CubeSettings, bands: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What to subtract, and then to divide by. Both broadcast against the cube."""
    dark, white = (
        _reference(Path(name), contents, settings, bands) if name else None
        for name in (settings.dark, settings.white)
    )
    dark = np.zeros((1, 1, 1), np.float32) if dark is None else dark
    if white is None:
        return dark, np.full((1, 1, 1), settings.scale or contents.scale or 1, np.float32)
    span = white - dark
    weak = np.mean(span <= 0, axis=(0, 1)) > _DEAD_BAND
    require(weak.mean() < 0.5, "--white is no brighter than --dark; are they swapped?")
    if weak.any():
        listed = np.asarray(contents.wavelengths)[bands[weak]]
        say(
            f"In {weak.sum()} bands between {listed[0]:g} and {listed[-1]:g} nm the white "
            "reference is at times no brighter than the dark one. Those values are set to 0."
        )
    return dark, np.where(weak & (span <= 0), np.inf, span)


def _reference(path: Path, of: Contents, settings: CubeSettings, bands: np.ndarray) -> np.ndarray:
    """Pixel for pixel; or averaged over a line scanner's lines; or else as one spectrum."""
    layout = CubeSettings(variable=settings.variable, axes=settings.axes, mask="none")
    (height, width, depth), own = of.array.shape, np.asarray(of.wavelengths)
    reference = open_cube(path, layout, tuple(own))
    require(
        reference.array.shape[2] == depth
        and np.allclose(np.asarray(reference.wavelengths), own, atol=0.5),
        f"the reference {path} has other bands",
    )
    stored = reference.array[..., bands]
    values = _calibrated(reference, stored, bands)
    require(np.isfinite(values).all(), f"the reference {path} holds NaN or infinity")
    scaled = stored.dtype.kind == "f" and values.max() <= OUTLIER
    if of.scale and (reference.scale or scaled):  # Into the cube's own unit.
        values *= of.scale / (reference.scale or 1)
    known = ~no_data(reference, stored)
    averaged = (
        () if values.shape[:2] == (height, width) else (0,) if values.shape[1] == width else (0, 1)
    )
    total, count = (
        np.sum(each, averaged, float, keepdims=True) for each in (values * known, known)
    )
    return (total / np.maximum(count, 1)).astype(np.float32)


def _convert(
    contents: Contents,
    bands: np.ndarray,
    dark: np.ndarray,
    span: np.ndarray,
    matrix: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Strip by strip, so that a file of many bands is never in memory as floats."""
    height, width, count = contents.array.shape
    values = np.empty(
        (height, width, len(bands) if matrix is None else matrix.shape[1]), np.float32
    )
    mask = np.ones((height, width), bool) if contents.mask is None else contents.mask.copy()
    dark, span = (np.broadcast_to(level, (height, *level.shape[1:])) for level in (dark, span))
    step = max(STRIP_VALUES // (width * count), 1)
    for rows in (slice(top, top + step) for top in range(0, height, step)):
        stored = np.asarray(contents.array[rows]).take(bands, axis=2)
        missing = no_data(contents, stored) | (span[rows] <= 0)
        mask[rows] &= ~missing.any(axis=2)
        with np.errstate(all="ignore"):
            strip = (_calibrated(contents, stored, bands) - dark[rows]) / span[rows]
        broken = ~np.isfinite(strip)
        require(
            not (broken.any(axis=2) & mask[rows]).any(),
            "holds NaN or infinity; replace them, or give --no-data nan to mask those pixels",
        )
        strip[missing | broken] = 0
        values[rows] = strip if matrix is None else strip @ matrix
    require(mask.any(), "every pixel of it is masked; check --no-data, or give --mask none")
    return values, mask


def no_data(contents: Contents, stored: np.ndarray) -> np.ndarray:
    if contents.no_data is None:
        return np.zeros(stored.shape, bool)
    if np.isnan(contents.no_data):
        return ~np.isfinite(stored)
    # A real spectrum can touch zero, so zero marks only a pixel that has nothing else.
    marked = stored == contents.no_data
    return marked if contents.no_data else marked & marked.all(axis=2, keepdims=True)


def _check_scale(contents: Contents, values: np.ndarray, mask: np.ndarray, known: bool) -> None:
    low, high = values.min(axis=2)[mask].min(), values.max(axis=2)[mask].max()
    ways = "give --scale, the value that stands for 1.0, or a --white reference"
    counts = contents.array.dtype.kind != "f" and np.all(contents.gains == 1)
    require(known or not counts, f"holds {contents.array.dtype.name} counts up to {high:g}; {ways}")
    require(low >= -OUTLIER, f"holds values down to {low:g}; if that marks a gap, give --no-data")
    require(high <= OUTLIER, f"holds values up to {high:g}, but full scale is 1.0; {ways}")
