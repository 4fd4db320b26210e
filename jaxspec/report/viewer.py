"""A page for looking at one cube, with the cube inside it."""

import base64
import dataclasses
import math
from typing import Any

import imagecodecs
import matplotlib as mpl
import numpy as np

from jaxspec.datasets.standards import is_visible
from jaxspec.io.cubes import CubeReader
from jaxspec.io.maps import Legend
from jaxspec.report.colour import picture
from jaxspec.report.page import render
from jaxspec.spectra import Cube, describe

MOST_VALUES = 2**25
"""In a page, which is then about 90 MB. A larger cube is thinned to every so many pixels."""

_MASKED = 2**16 - 1
_SAMPLE = 50_000  # Pixels that the brightness is judged by.


def render_viewer(
    name: str, source: CubeReader, task: tuple[Legend, np.ndarray] | None = None
) -> str:
    """Make the page for looking at a cube, and at the map of its task if it has one."""
    height, width = source.size
    step = math.ceil(math.sqrt(height * width * len(source.wavelengths) / MOST_VALUES))
    colours, codes, facts = _packed(source.cube(step, any_scale=True))
    return render(
        "viewer.html",
        name=name,
        size=f"{height} high, {width} wide, {describe(source.wavelengths)}",
        visible=is_visible(source.wavelengths),
        picture=base64.b64encode(colours).decode(),
        codes=base64.b64encode(codes.data).decode(),
        cube=facts | {"step": step},
        task=_task(task[0], task[1][::step, ::step])
        if task and task[1].shape[:2] == source.size
        else None,
    )


def _task(legend: Legend, values: np.ndarray) -> dict[str, Any]:
    """Give a map's values, and the colour scale of each layer. Classes have a colour each."""
    values, count = np.ascontiguousarray(values, "<f4"), len(legend.classes)
    known = values[~np.isnan(values[..., 0])]
    limits = (
        np.percentile(known, [1, 99], axis=0).T.tolist()
        if len(known)
        else [[0, 1]] * values.shape[2]
    )
    scale = mpl.colormaps["viridis" if not count else "tab10" if count <= 10 else "turbo"]
    colours = scale(np.arange(count) if 0 < count <= 10 else np.linspace(0, 1, count or 64))
    return dataclasses.asdict(legend) | {
        "limits": limits,
        "colours": np.rint(255 * colours[:, :3]).astype(int).tolist(),
        "values": base64.b64encode(values.data).decode(),
    }


def _packed(cube: Cube) -> tuple[bytes, np.ndarray, dict[str, Any]]:
    """Return a cube's picture, its values in 16 bits, and what the page needs to unpack those."""
    values = np.asarray(cube.values)
    known = np.ones(values.shape[:2], bool) if cube.mask is None else np.asarray(cube.mask)
    shown = known if known.any() else ~known
    # Each band spreads its own range over the codes.
    low = values.min(axis=(0, 1), where=shown[..., None], initial=np.inf)
    high = values.max(axis=(0, 1), where=shown[..., None], initial=-np.inf)
    unit = np.maximum(high - low, 1e-30) / (_MASKED - 1)
    codes = np.full(values.shape, _MASKED, "<u2")
    for line, spectra, kept in zip(codes, values, known, strict=True):
        line[kept] = np.rint((spectra[kept] - low) / unit).clip(0, _MASKED - 1)
    rows, cols = (each[:: len(each) // _SAMPLE + 1] for each in shown.nonzero())
    facts = {
        "height": values.shape[0],
        "width": values.shape[1],
        "wavelengths": cube.wavelengths,
        "low": low.tolist(),
        "unit": unit.tolist(),
        "masked": _MASKED,
        "bright": max(float(np.percentile(values[rows, cols], 99.5)), 1e-12),
        "quantity": "value" if cube.quantity == "unknown" else cube.quantity,
    }
    colours = imagecodecs.png_encode(np.rint(255 * picture(cube)).astype(np.uint8))
    return bytes(colours), codes, facts
