"""Plots for notebooks and papers. Wherever a cube is taken, so is a scene or an array.

Those that take matplotlib axes make new ones unless they are given, and return them.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxspec.errors import require
from jaxspec.imaging import Camera
from jaxspec.report import drawing, maps
from jaxspec.report.colour import picture
from jaxspec.scene import Scene
from jaxspec.spectra import VISIBLE, Cube, Curves, Grid


def _on(axes: Axes | None) -> Axes:
    return axes or plt.subplots(layout="constrained")[1]


def _cubes(*given: Any) -> list[Cube]:
    """Load scenes, and give arrays the wavelengths of any cube beside them, or else 400-700 nm."""
    loaded = [each.load() if isinstance(each, Scene) else each for each in given]
    stated: list[Grid] = [each.wavelengths for each in loaded if isinstance(each, Cube)]

    def from_array(values: Any) -> Cube:
        require(
            np.ndim(values) == 3,
            f"give a cube (height, width, bands), not shape {np.shape(values)}",
        )
        return Cube(
            values,
            stated[0] if stated else np.linspace(VISIBLE[0], VISIBLE[-1], np.shape(values)[2]),
        )

    return [each if isinstance(each, Cube) else from_array(each) for each in loaded]


def cube(scene: Any, axes: Axes | None = None) -> Axes:
    """Show a cube in sRGB, or in false colour outside the visible. Masked pixels are grey."""
    (axes := _on(axes)).imshow(picture(*_cubes(scene)))
    axes.set_axis_off()
    return axes


def curves(shown: Curves | Camera, axes: Axes | None = None) -> Axes:
    """Draw named curves, or a camera's responses, each in the colour that it passes."""
    label = "Response" if isinstance(shown, Camera) else "Transmittance"
    drawing.draw_curves(axes := _on(axes), shown, label)
    if len(shown.names) <= 16:
        drawing.legend_beside(axes)
    return axes


def tile(camera: Camera, axes: Axes | None = None) -> Axes:
    """Show a camera's tile, with each cell's channel number in its colour."""
    require(camera.tile is not None, "this camera has no tile")
    is_legible = max(camera.tile_shape) <= 16
    drawing.draw_tile(axes := _on(axes), camera)
    for (row, col), channel in np.ndenumerate(np.asarray(camera.tile if is_legible else [])):
        axes.text(col, row, str(channel), color="white", weight="bold", ha="center", va="center")
    return axes


def spectra(cubes: Any, pixels: Sequence[Sequence[int]], axes: Axes | None = None) -> Axes:
    """Draw the spectra at these (row, column) pixels, with a line style for each cube."""
    axes, named = _on(axes), cubes if isinstance(cubes, Mapping) else {"": cubes}
    require(np.shape(pixels)[1:] == (2,), "`pixels`: give a list of (row, column) pairs")
    for number, (name, shown) in enumerate(zip(named, _cubes(*named.values()), strict=True)):
        for place, (row, col) in enumerate(pixels):
            require(
                max(row - shown.shape[0], col - shown.shape[1]) < 0,
                f"`pixels`: ({row}, {col}) is outside the cube",
            )
            line, marker = drawing.LINES[number % 4], ("", ".", "x")[number // 4 % 3]
            colour = f"C{place if len(pixels) > 1 else number}"
            label = drawing.wrapped(f"{name} ({row}, {col})".strip())
            axes.plot(
                shown.wavelengths,
                shown.values[row, col],
                ls=line,
                marker=marker,
                c=colour,
                label=label,
            )
    axes.set(xlabel="Wavelength (nm)", ylabel="Fraction of full scale")
    drawing.legend_beside(axes)
    return axes


def error_map(estimate: Any, truth: Any, axes: Axes | None = None) -> Axes:
    """Show each pixel's RMS error over bands, with the estimate clipped to [0, 1]."""
    drawing.draw_errors([axes := _on(axes)], _errors({"": estimate}, truth)[1], "RMSE over bands")
    return axes


def error_maps(estimates: Mapping[str, Any], truth: Any) -> Figure:
    """Show a scene beside each named estimate's `error_map`, all on one scale. Gives the figure."""
    truth, errors = _errors(estimates, truth)
    height = 2.2 * np.clip(truth.shape[0] / truth.shape[1], 0.4, 2) + 0.5
    size = 2.2 * (1 + len(errors)) + 0.9, height
    figure, (view, *panels) = plt.subplots(1, 1 + len(errors), figsize=size, layout="compressed")
    cube(truth, view).set_title("Scene")
    drawing.draw_errors(panels, errors, "RMSE over bands")
    return figure


def _errors(estimates: Mapping[str, Any], truth: Any) -> tuple[Cube, dict[str, Any]]:
    require(isinstance(estimates, Mapping) and estimates, "`estimates`: give a dictionary by name")
    truth, *cubes = _cubes(truth, *estimates.values())
    for each in cubes:
        require(each.shape == truth.shape, f"an estimate has shape {each.shape}, not {truth.shape}")
    errors = (maps.error_maps(each, truth, max(truth.shape) + 1).rmse for each in cubes)
    return truth, dict(zip(estimates, errors, strict=True))
