"""The one set of drawing functions, for reports, studies and `jaxspec.plot`."""

import textwrap
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from jaxspec.arrays import AnyArray
from jaxspec.imaging import Camera
from jaxspec.report.colour import channel_colours
from jaxspec.report.maps import ErrorMaps
from jaxspec.spectra import Curves

WIDTH = 9.0
LINES = "-", "--", ":", "-."
COLOURS = BLUE, ORANGE, *_ = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
GREY = "0.62"
BARE: dict[str, Any] = {"xticks": [], "yticks": [], "frame_on": False}

_STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # A name may hold dollar signs.
}


def styled() -> AbstractContextManager[None]:
    """Give the context in which a page's figures are made and saved."""
    return mpl.rc_context(_STYLE)


def sheet(height: float) -> Figure:
    """Make an empty figure as wide as a page."""
    return Figure((WIDTH, height), layout="constrained")


def wrapped(name: object, width: int = 22) -> str:
    """Break a name into at most three lines. Its end, which often tells it apart, is kept."""
    lines = textwrap.wrap(str(name), width)
    return "\n".join(
        lines
        if len(lines) < 4
        else [lines[0], f"{lines[1]}...", str(name)[-width:].split(" ", 1)[-1]]
    )


def legend_beside(axes: Axes) -> None:
    """Put the legend to the right of the axes, clear of the curves."""
    lines = axes.get_lines()
    labels = [str(line.get_label()) for line in lines]
    axes.legend(
        lines,
        labels,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        ncols=len(lines) // 17 + 1,
    )


def draw_curves(axes: Axes, shown: Curves | Camera, quantity: str, first: int = 0) -> None:
    """Draw each curve in its own hue, labelled with its number, from `first`, and its name."""
    rows = np.asarray(shown.responses if isinstance(shown, Camera) else shown.values)
    colours = channel_colours(rows, shown.wavelengths)
    for n, name in enumerate(shown.names):
        label = wrapped(f"{first + n}  {name}", 32)
        axes.plot(shown.wavelengths, rows[n], LINES[n % 4], c=colours[n], label=label)
    axes.set(xlabel="Wavelength (nm)", ylabel=quantity, ylim=(0, None))


def draw_tile(axes: Axes, camera: Camera) -> None:
    """Draw a camera's tile, with each cell in its channel's hue."""
    axes.imshow(channel_colours(camera.responses, camera.wavelengths)[np.asarray(camera.tile)])
    axes.set_axis_off()


def draw_errors(
    panels: Sequence[Axes], errors: Mapping[str, AnyArray], measure: str, **bar: Any
) -> None:
    """Draw maps of errors under their titles, on one scale, with a colour `bar` after the last."""
    limit = max(1e-6, *(np.nanpercentile(error, 99) for error in errors.values()))
    for axes, (title, error) in zip(panels, errors.items(), strict=True):
        image = axes.imshow(error, cmap="magma", vmin=0, vmax=limit)
        axes.set(title=wrapped(title, max(90 // (len(panels) + 1), 10)), **BARE)
    axes.figure.colorbar(image, ax=axes, label=measure, extend="max", **bar)


def draw_maps(figure: Figure | SubFigure, by_model: Mapping[str, ErrorMaps]) -> None:
    """Draw the scene, and a row of each model's RMSE and one of its MRAE."""
    (scene, *above), (blank, *below) = figure.subplots(2, 1 + len(by_model), subplot_kw=BARE)
    scene.imshow(next(iter(by_model.values())).picture)
    scene.set_title("Scene")
    blank.set_visible(False)
    draw_errors(above, {name: maps.rmse for name, maps in by_model.items()}, "RMSE")
    draw_errors(below, {name: maps.mrae for name, maps in by_model.items()}, "MRAE")


def draw_box(
    axes: Axes, values: Any, place: float, width: float, colour: str, orientation: Any = "vertical"
) -> None:
    """Draw a box plot with each value as a point."""
    lines: Any = {f"{part}props": {"color": colour} for part in ("box", "median", "whisker")}
    axes.boxplot(
        values,
        positions=[place],
        widths=width,
        showfliers=False,
        showcaps=False,
        orientation=orientation,
        **lines,
    )
    points = [place] * len(values), values
    axes.plot(*points[:: 1 if orientation == "vertical" else -1], ".", color=colour, markersize=3)
