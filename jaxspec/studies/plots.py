"""The studies' figures."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch

from jaxspec.imaging import Camera
from jaxspec.report.drawing import COLOURS, draw_box, draw_curves, draw_maps, draw_tile, sheet
from jaxspec.report.maps import ErrorMaps
from jaxspec.report.tables import METRICS
from jaxspec.studies.findings import SHOWN, Row, by_scene, groups, levels, where


def _rows(figure: Figure, heights: list[float]) -> list[SubFigure]:
    return list(figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0])


def _legend(figure: Figure | SubFigure, names: Sequence[str]) -> None:
    patches = [
        Patch(color=colour, label=name) for name, colour in zip(names, COLOURS, strict=False)
    ]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(names))


def _boxes(axes: Axes, rows: Sequence[Row], metric: str, series: str, *keys: str) -> None:
    """Draw a cluster for each combination of `keys`. Each point is a scene."""
    clusters, names = groups(rows, *keys), levels(rows, series)
    for place, members in enumerate(clusters.values()):
        for number, (name, colour) in enumerate(zip(names, COLOURS, strict=False)):
            values = by_scene(where(members, **{series: name}), metric)
            offset = (number - (len(names) - 1) / 2) * 0.8 / len(names)
            draw_box(axes, values, place + offset, 0.65 / len(names), colour)
    axes.set_xticks(range(len(clusters)), ["\n".join(labels) for labels in clusters], size=7)
    axes.set(ylabel=METRICS[metric][0], xlim=(-0.5, len(clusters) - 0.5))


def stages(
    rows: Sequence[Row], linear: Sequence[Row], maps: Mapping[str, Mapping[str, ErrorMaps]]
) -> Figure:
    """Draw each network's scores behind each input stage, with error maps."""
    heights = [7.0, *[3.0] * len(maps)]
    figure = sheet(sum(heights))
    top, *below = _rows(figure, heights)
    schedules = levels(rows, "schedule")
    grid = top.subplots(len(SHOWN), len(schedules), sharex=True)
    for panels, metric in zip(grid, SHOWN, strict=True):
        for axes, schedule in zip(panels, schedules, strict=True):
            members = where(rows, schedule=schedule)
            _boxes(axes, members, metric, "input", "track", "network")
            for place, (track, _) in enumerate(groups(members, "track", "network")):
                level = np.median(by_scene(where(linear, track=track), metric))
                axes.hlines(level, place - 0.45, place + 0.45, "0.4", ":")
    for axes, schedule in zip(grid[0], schedules, strict=True):
        axes.set_title(f"The {schedule} schedule")
    top.suptitle("Test scenes, by input. Dotted: the median of linear regression")
    _legend(top, levels(rows, "input"))
    for part, (track, by_model) in zip(below, maps.items(), strict=True):
        draw_maps(part, by_model)
        part.suptitle(f"Errors at the paper's schedule: {track}")
    return figure


def trends(rows: Sequence[Row], across: str, series: str) -> Figure:
    """Draw scores against a quantity, with a line for each method."""
    figure = sheet(2.8)
    for axes, metric in zip(figure.subplots(1, len(SHOWN)), SHOWN, strict=True):
        for members, colour in zip(groups(rows, series).values(), COLOURS, strict=False):
            means = [by_scene(group, metric).mean() for group in groups(members, across).values()]
            axes.plot(levels(members, across), means, ".-", color=colour)
        axes.set(title=METRICS[metric][0], xlabel=across.capitalize())
        axes.locator_params("x", integer=True)
    _legend(figure, levels(rows, series))
    return figure


def bars(values: Mapping[str, float], label: str) -> Figure:
    """Draw labelled values as bars."""
    figure = sheet(2.0)
    axes = figure.subplots()
    axes.bar_label(axes.barh(list(values), list(values.values()), log=True), fmt=" {:,.2f}")
    axes.set(xlabel=label)
    axes.margins(x=0.1)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    return figure


def scatters(points: Mapping[str, np.ndarray]) -> Figure:
    """Draw estimated against measured errors."""
    figure = sheet(3.6)
    for axes, (title, pairs) in zip(figure.subplots(1, len(points)), points.items(), strict=True):
        axes.plot(*pairs, "o", color=COLOURS[0], alpha=0.7, markersize=4)
        axes.ticklabel_format(scilimits=(0, 0))
        axes.set(title=title, xlabel="Estimated MSE", ylabel="Measured MSE")
    return figure


def convergence(rows: Sequence[Row]) -> Figure:
    """Draw each search's median error over seeds, within their range."""
    figure, tiles = sheet(3.2), groups(rows, "tile")
    for axes, ((tile,), members) in zip(
        figure.subplots(1, len(tiles), squeeze=False)[0], tiles.items(), strict=True
    ):
        for method, colour in zip(groups(members, "method").values(), COLOURS, strict=False):
            curves = [
                [r["best_mse"] ** 0.5 for r in run] for run in groups(method, "seed").values()
            ]
            low, median, high = np.percentile(curves, [0, 50, 100], axis=0)
            axes.fill_between(range(len(low)), low, high, color=colour, alpha=0.2, linewidth=0)
            axes.plot(median, color=colour)
        axes.set(title=tile, xlabel="Generation", ylabel="Best estimated RMSE so far")
    _legend(figure, levels(rows, "method"))
    return figure


def designs(rows: Sequence[Row], cameras: Mapping[str, Camera]) -> Figure:
    """Draw each design's scores and its filters."""
    figure = sheet(5.8)
    top, bottom = _rows(figure, [2.3, 3.5])
    panels = top.subplots(1, len(cameras), sharey=True)
    for axes, (name, camera) in zip(panels, cameras.items(), strict=True):
        draw_curves(axes, camera, "")
        draw_tile(axes.inset_axes((0.76, 0.76, 0.24, 0.24)), camera)
        axes.set(title=textwrap.fill(name, 20), xlabel="nm")
    panels[0].set(ylabel="Response", ylim=(0, 1.4))
    _boxes(bottom.subplots(), rows, "psnr", "design", "reconstruction", "noise")
    _legend(bottom, list(cameras))
    return figure


def scenes(rows: Sequence[Row], series: str) -> Figure:
    """Draw each scene's PSNR, with a point for each seed."""
    names = levels(rows, "scene")
    figure = sheet(1.2 + 0.3 * len(names))
    axes = figure.subplots()
    for number, (members, colour) in enumerate(
        zip(groups(rows, series).values(), COLOURS, strict=False)
    ):
        places = [names.index(row["scene"]) + 0.2 * number - 0.1 for row in members]
        axes.plot([row["psnr"] for row in members], places, "o", color=colour, alpha=0.6)
    axes.set_yticks(range(len(names)), [textwrap.fill(name, 40, max_lines=2) for name in names])
    axes.set(xlabel=METRICS["psnr"][0], ylim=(len(names) - 0.5, -0.5))
    _legend(figure, levels(rows, series))
    return figure
