"""Plots for notebooks. Each draws on matplotlib axes, new unless given, and returns them."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from jaxspec.errors import require
from jaxspec.imaging import Camera
from jaxspec.report import drawing
from jaxspec.report.colour import picture
from jaxspec.report.maps import error_maps
from jaxspec.spectra import Cube, Curves


def _on(axes: Axes | None) -> Axes:
    return axes or plt.subplots(layout="constrained")[1]


def cube(scene: Cube, axes: Axes | None = None) -> Axes:
    """Show a cube in sRGB, or in false colour outside the visible. Masked pixels are grey."""
    (axes := _on(axes)).imshow(picture(scene))
    axes.set_axis_off()
    return axes


def curves(shown: Curves | Camera, axes: Axes | None = None) -> Axes:
    """Draw named curves, or a camera's responses, each in the colour that it passes."""
    label = "Response" if isinstance(shown, Camera) else "Transmittance"
    drawing.draw_curves(axes := _on(axes), shown, label)
    if len(shown.names) <= 16:
        axes.legend(frameon=False)
    return axes


def tile(camera: Camera, axes: Axes | None = None) -> Axes:
    """Show a camera's tile, with each cell's channel number in its colour."""
    require(camera.tile is not None, "this camera has every channel at every pixel, and no tile")
    drawing.draw_tile(axes := _on(axes), camera)
    for (row, col), channel in np.ndenumerate(np.asarray(camera.tile)):
        axes.text(col, row, str(channel), color="white", weight="bold", ha="center", va="center")
    return axes


def spectra(
    cubes: Cube | Mapping[str, Cube], pixels: Sequence[Sequence[int]], axes: Axes | None = None
) -> Axes:
    """Draw the spectra at these (row, column) pixels: a colour a pixel, and a line style a cube."""
    axes, named = _on(axes), cubes if isinstance(cubes, Mapping) else {"": cubes}
    for number, (name, shown) in enumerate(named.items()):
        for place, (row, col) in enumerate(pixels):
            style, label = drawing.LINES[number % 4], f"{name} ({row}, {col})".strip()
            axes.plot(shown.wavelengths, shown.values[row, col], style, c=f"C{place}", label=label)
    axes.set(xlabel="Wavelength (nm)", ylabel="Fraction of full scale")
    axes.legend(frameon=False)
    return axes


def error_map(estimate: Cube, truth: Cube, axes: Axes | None = None) -> Axes:
    """Show each pixel's RMS error over bands, with the estimate clipped to [0, 1]."""
    error = error_maps(estimate, truth, max(truth.values.shape) + 1).rmse
    drawing.draw_errors([axes := _on(axes)], {"": error}, "RMSE over bands")
    return axes
