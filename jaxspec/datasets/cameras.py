"""Cameras by name. Each stores an 8-bit image."""

import dataclasses
import difflib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from jaxspec.datasets import published, standards
from jaxspec.datasets.tables import TableReader, per_watt, stack
from jaxspec.defaults import MAX_CHANNELS
from jaxspec.errors import InputError, blame, require
from jaxspec.imaging import Camera, Encoding, Noise, Pipeline, build_camera
from jaxspec.spectra import VISIBLE, Curves, Grid, Quantity, as_grid, band_edges

STAND_IN = "ntire-real"
"""The camera whose real curves are not published, and are estimated from its photos."""

_INSTEAD = "use `camera` nikon5100, which is built in"
_EIGHT_BITS = Encoding(bits=8)
_TRUNCATED = Encoding(bits=8, black=-0.5 / 255, white=254.5 / 255)
_NTIRE2022_GAINS = np.array([[2.2934], [1], [1.6231]])
_NTIRE2022_ELECTRONS = 750
_NTIRE2022_BAND = 10  # In nm: the width of the bands that its readings are sums over.


def load_camera(
    name: str, wavelengths: Iterable[float] = VISIBLE, target: Quantity = "reflectance"
) -> Camera:
    """Make a known camera, which stores 8-bit images.

    Args:
        name: "cie1964", "srgb", "nikon5100", "gaussian:N", "camspec:MODEL", "rawtoaces:MODEL",
            "ntire-clean", "ntire-real" or "ntire2022".
        wavelengths: Band centres in nm.
        target: What the scenes hold. For reflectance, "srgb" and "gaussian:N" include D65; the
            others' light is flat.
    """
    grid = as_grid(wavelengths)
    family, _, detail = name.lower().partition(":")
    if family == "gaussian":
        camera = _gaussian(detail, grid, target)
    elif family in _DATABASES:
        camera = _from_database(_DATABASES[family](_INSTEAD), name.partition(":")[2], grid)
    elif name.lower() == "srgb":
        camera = _srgb(grid, target)
    else:
        choices = ", ".join([*_CAMERAS, "srgb", "gaussian:N", *(f"{d}:MODEL" for d in _DATABASES)])
        require(name.lower() in _CAMERAS, f"no such camera or run folder; choose from {choices}")
        camera = _CAMERAS[name.lower()](grid)
    return dataclasses.replace(camera, target=target)


def camera_from_table(path: Path, grid: Grid, tables: TableReader, target: Quantity) -> Camera:
    """Make an 8-bit camera whose channels are a table's curves, in any unit."""
    curves = list(map(per_watt, tables.curves(path, "relative")))
    with blame(path):
        require(len(curves) <= MAX_CHANNELS, f"a camera has at most {MAX_CHANNELS} channels")
        channels = stack(curves, grid)
        require(channels.values.max() > 0, "this camera is blind at these wavelengths")
    return build_camera(channels, max_exposure=np.inf, encoding=_EIGHT_BITS, target=target)


def _made_by(maker: str, responses: np.ndarray, grid: Grid, names: Sequence[str]) -> Camera:
    parts = tuple((f"{maker} {name}",) for name in names)
    return Camera(np.float32(responses), grid, tuple(names), encoding=_EIGHT_BITS, parts=parts)


def _at_centres(curves: Curves, grid: Grid) -> np.ndarray:
    """Sample curves at the bands' centres, as the CIE and NTIRE do, and do not average them."""
    return np.array([np.interp(grid, curves.wavelengths, row, 0, 0) for row in curves.values])


def _cie1964(grid: Grid) -> Camera:
    """Make the CIE's observer, with a gain for each channel so that all read 1.0 on white."""
    responses = _at_centres(standards.cie1964(), grid)
    white = responses.sum(axis=1, keepdims=True)
    require(white.all(), "a channel of this camera is blind at these wavelengths")
    return _made_by("CIE 1964", responses / white, grid, "XYZ")


def _srgb(grid: Grid, target: Quantity) -> Camera:
    require(standards.is_visible(grid), "sRGB needs wavelengths from 440 to 650 nm at least")
    camera = _made_by("sRGB", standards.srgb_responses(grid, target), grid, "RGB")
    return dataclasses.replace(camera, encoding=Encoding("srgb", bits=8), lit=target != "radiance")


def _nikon5100(grid: Grid) -> Camera:
    return build_camera(standards.nikon_5100().resample(grid), encoding=_EIGHT_BITS)


def _ntire_clean(grid: Grid) -> Camera:
    camera = _cie1964(grid)
    responses = camera.responses * np.float32(255 / 256)
    return dataclasses.replace(camera, responses=responses, encoding=_TRUNCATED, name="ntire-clean")


def _ntire_real(grid: Grid) -> Camera:
    """Make NTIRE 2020's real-world camera: 5000 electrons in a mean green pixel, read noise 100."""
    return dataclasses.replace(
        _nikon5100(grid),
        noise=Noise(read=100 / 5000, shot=1 / 5000),
        pipeline=Pipeline(((0, 1), (1, 2)), metered=1),
        encoding=dataclasses.replace(_TRUNCATED, jpeg=80),
        name="ntire-real",
    )


def _ntire2022(grid: Grid) -> Camera:
    """Make NTIRE 2022's camera.

    Its noise and JPEG quality are secret, so these are estimated from its published sample.
    """
    sampled = _at_centres(published.ntire2022_camera(), grid)
    responses = sampled * _NTIRE2022_GAINS * np.diff(band_edges(grid)) / _NTIRE2022_BAND
    white = float(responses.sum(axis=1).max())
    require(white > 0, "this camera is blind at these wavelengths")
    return dataclasses.replace(
        _made_by("NTIRE 2022", responses / white, grid, "RGB"),
        noise=Noise(shot=1 / (_NTIRE2022_ELECTRONS * white)),
        encoding=dataclasses.replace(_TRUNCATED, jpeg=70),
        pipeline=Pipeline(stretch=True, mean=0.18),
        name="ntire2022",
    )


def _gaussian(count: str, grid: Grid, target: Quantity) -> Camera:
    """Make a camera of Gaussian channels that share the range, and cross at half their peak."""
    require(
        count.isdecimal() and 1 <= int(count) <= MAX_CHANNELS,
        f"write gaussian:N, with N from 1 to {MAX_CHANNELS}",
    )
    low, *_, high = band_edges(grid).tolist()
    edges, width = np.linspace(low, high, int(count) + 1, retstep=True)
    centres = edges[:-1] + width / 2
    values = 0.5 ** ((2 * (np.array(grid) - centres[:, None]) / width) ** 2)
    filters = Curves(values, grid, tuple(f"{centre:.4g} nm" for centre in centres))
    light = None if target == "radiance" else standards.daylight(grid)
    return build_camera(filters, illuminant=light, max_exposure=np.inf, encoding=_EIGHT_BITS)


def _from_database(curves: Curves, model: str, grid: Grid) -> Camera:
    """Find a camera among curves that are named by model and channel, three for each."""
    models = [channel.removesuffix(" R") for channel in curves.names[::3]]
    for candidate, responses in zip(models, np.split(curves.values, len(models)), strict=True):
        if _letters(candidate) == _letters(model):
            channels = Curves(responses, curves.wavelengths, ("R", "G", "B"))
            return build_camera(channels.resample(grid), encoding=_EIGHT_BITS)
    nearest = ", ".join(difflib.get_close_matches(model, models, n=4, cutoff=0))
    raise InputError(f"no such model; the nearest are {nearest}")


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


_CAMERAS = {
    "cie1964": _cie1964,
    "nikon5100": _nikon5100,
    "ntire-clean": _ntire_clean,
    "ntire-real": _ntire_real,
    "ntire2022": _ntire2022,
}
_DATABASES = {"camspec": published.camspec, "rawtoaces": published.rawtoaces}
