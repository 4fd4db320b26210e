"""A page for looking at one cube, with the cube inside it."""

import base64
import math
from typing import Any

import imagecodecs
import matplotlib as mpl
import numpy as np

from jaxspec.datasets.standards import is_visible
from jaxspec.io.cubes.read import CubeReader
from jaxspec.io.maps import Legend
from jaxspec.report.colour import picture
from jaxspec.report.page import render
from jaxspec.spectra import Cube, describe

MOST_VALUES = 2**25
"""In a page, which is then about 90 MB. A larger cube is thinned to every so many pixels."""

_MASKED = 2**16 - 1
_SHADES = 64  # In the scale of a map of values.
_SAMPLE = 50_000  # Pixels that the brightness is judged by.


def render_viewer(name: str, source: CubeReader, task: tuple[Legend, np.ndarray] | None) -> str:
    """Make the page for looking at a cube, and at the map of its task if it has one."""
    height, width = size = source.contents.size
    step = math.ceil(math.sqrt(height * width * len(source.wavelengths) / MOST_VALUES))
    cube = source.cube(step, any_scale=True)
    colours = imagecodecs.png_encode(np.rint(255 * picture(cube)).astype(np.uint8))
    codes, facts = _packed(cube)
    del cube  # The page is several times the size of the codes.
    return render(
        "viewer.html",
        name=name,
        size=f"{height} high, {width} wide, {describe(source.wavelengths)}",
        visible=is_visible(source.wavelengths),
        picture=_base64(colours),
        codes=_base64(codes),
        cube=facts | {"step": step},
        task=_task(*task, step) if task and task[1].shape[:2] == size else None,
    )


def _base64(content: Any) -> str:
    return base64.b64encode(content).decode()


def _task(legend: Legend, layers: np.ndarray, step: int) -> dict[str, Any]:
    """Give a map's values, and the colour scale of each layer. Classes have a colour each."""
    values = np.ascontiguousarray(layers[::step, ::step], "<f4")
    known = values[~np.isnan(values[..., 0])]
    limits = (
        np.percentile(known, [1, 99], axis=0).T.tolist()
        if len(known)
        else [[0, 1]] * known.shape[1]
    )
    classes, palette = len(legend.classes), mpl.colormaps["tab10"]
    if not 0 < classes <= palette.N:
        palette = mpl.colormaps["turbo" if classes else "viridis"].resampled(classes or _SHADES)
    colours = palette(np.arange(classes or _SHADES), bytes=True)[:, :3]
    return vars(legend) | {"limits": limits, "colours": colours.tolist(), "values": _base64(values)}


def _packed(cube: Cube) -> tuple[np.ndarray, dict[str, Any]]:
    """Return a cube's values in 16 bits, and what the page needs to unpack and show those."""
    values = np.asarray(cube.values)
    known = cube.known
    # Each band spreads its own range over the codes.
    low = values.min(axis=(0, 1), where=known[..., None], initial=np.inf)
    high = values.max(axis=(0, 1), where=known[..., None], initial=-np.inf)
    unit = np.maximum(high - low, 1e-30) / (_MASKED - 1)
    codes = np.full(values.shape, _MASKED, "<u2")
    for line, spectra, kept in zip(codes, values, known, strict=True):
        line[kept] = np.rint((spectra[kept] - low) / unit).clip(0, _MASKED - 1)
    rows, cols = np.argwhere(known)[:: known.sum() // _SAMPLE + 1].T
    return codes, {
        "height": values.shape[0],
        "width": values.shape[1],
        "wavelengths": cube.wavelengths,
        "low": low.tolist(),
        "unit": unit.tolist(),
        "masked": _MASKED,
        "bright": max(float(np.percentile(values[rows, cols], 99.5)), 1e-12),
        "quantity": "value" if cube.quantity == "unknown" else cube.quantity,
    }
