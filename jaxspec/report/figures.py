"""The figures of reports."""

import base64
import io
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from jaxspec.datasets.standards import is_visible
from jaxspec.design.evidence import Coating, Tradeoff
from jaxspec.design.strategies import SearchHistory
from jaxspec.evaluation.comparison import Comparison, Example
from jaxspec.evaluation.tasks import TaskScores
from jaxspec.imaging import Camera
from jaxspec.report import tables
from jaxspec.report.colour import channel_colours, picture
from jaxspec.report.design import main_task_errors, tradeoff_axes
from jaxspec.report.drawing import (
    BARE,
    BLUE,
    COLOURS,
    GREY,
    LINES,
    ORANGE,
    WIDTH,
    draw_box,
    draw_curves,
    draw_errors,
    draw_maps,
    legend_beside,
    sheet,
    wrapped,
)
from jaxspec.report.maps import error_maps
from jaxspec.report.tables import RESULT, labels
from jaxspec.spectra import Cube, Curves

_SAMPLES, _BOXES_ACROSS, _LEGEND_COLUMNS = "ABCD", 4, 3


def embed(figure: Figure) -> str:
    """Encode a figure as the address of an inline PNG."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=120, pil_kwargs={"compress_level": 2})
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def hues(camera: Camera) -> list[str]:
    """Give each channel's hue as CSS writes it."""
    return list(map(to_hex, channel_colours(camera.responses, camera.wavelengths)))


def curves(shown: Curves | Camera, quantity: str = "Response", first: int = 0) -> Figure:
    """Draw a camera's responses, or its filters' transmittances, numbered from `first`."""
    figure = sheet(2.8)
    draw_curves(figure.subplots(), shown, quantity, first)
    _legend_below(figure)
    return figure


def _legend_below(figure: Figure) -> None:
    """Add a legend, and make the figure taller by its height, however many and long the names."""
    legend = figure.legend(loc="outside lower center", ncols=_LEGEND_COLUMNS)
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def coating(filters: Curves, custom: Coating) -> Figure:
    """Draw custom band-passes over the catalogue's filters."""
    figure, grid = sheet(2.6), filters.wavelengths
    axes = figure.subplots()
    for n, colour in enumerate(channel_colours(filters.values, grid)):
        axes.fill_between(grid, filters.values[n], color=colour, alpha=0.15, linewidth=0)
        axes.plot(grid, custom.transmittances[n], color=colour)
    axes.set(xlabel="Wavelength (nm)", ylabel="Transmittance", ylim=(0, 1))
    axes.set_title("Lines: custom. Shaded: the catalogue's filters in the same cells.")
    return figure


def chart_frame(chart: Any) -> Figure:
    """Draw a chart's frame in grey, with what was sampled of each patch, and the first numbered."""
    rows, cols = chart.samples.shape[2:4]
    height, width = np.floor_divide(chart.readings.shape[:2], (rows, cols)) * (rows, cols)
    tiles = np.nan_to_num(chart.readings[:height, :width], nan=1).reshape(
        height // rows, rows, width // cols, -1
    )
    step = max(tiles.shape[2] // 1000, 1)
    grey = tiles[::step, :, ::step].mean(axis=(1, 3)).clip(0)
    figure = sheet(min(WIDTH * height / width, 4.5))
    axes = figure.subplots(subplot_kw=BARE)
    axes.imshow(np.sqrt(grey), cmap="gray", vmin=0, extent=(-0.5, width - 0.5, height - 0.5, -0.5))
    axes.add_collection(PolyCollection(chart.outlines, facecolors="none", edgecolors=ORANGE))
    for number, outline in enumerate(chart.outlines[: 2 * chart.columns : chart.columns]):
        axes.annotate(
            str(number * chart.columns + 1),
            outline.mean(axis=0),
            color=ORANGE,
            ha="center",
            va="center",
        )
    return figure


def chart_spectra(evidence: Any) -> Figure:
    """Draw each patch's true spectrum, and its estimates when it was held out."""
    numbers, shown = np.unique(evidence.numbers, return_index=True)
    columns = min(max(evidence.charts[0].columns, 6), 17)
    rows = -(-len(numbers) // columns)
    figure, nm = sheet(0.6 + rows * 0.8 * WIDTH / columns), np.array(evidence.truth.wavelengths)
    axes, top = figure.subplots(subplot_kw=BARE), 1.15 * max(evidence.truth.values.max(), 1e-6)
    row, column = np.divmod(range(len(numbers)), columns)
    across = column[:, None] + 0.05 + 0.9 * (nm - nm[0]) / np.ptp(nm)
    styles = {
        "Before": (evidence.before, ORANGE, 0.8),
        "True": (evidence.truth, "black", 1.6),
        "After": (evidence.after, BLUE, 1.1),
    }
    for label, (cube, colour, line) in styles.items():
        heights = (cube.values[shown, 0] / top).clip(-0.05, 1) - row[:, None] - 1
        axes.add_collection(
            LineCollection(
                list(np.dstack([across, heights])), colors=colour, linewidths=line, label=label
            )
        )
    for number, x, y in zip(numbers, column, row, strict=True):
        axes.text(x + 0.05, -y - 0.04, str(number + 1), color=GREY, fontsize=7, va="top")
    axes.hlines(-np.arange(rows), 0, columns, colors="0.85", linewidths=0.5)
    axes.vlines(range(columns), -rows, 0, colors="0.85", linewidths=0.5)
    axes.set(xlim=(0, columns), ylim=(-rows - 0.05, 0))
    axes.set_xlabel(
        f"Each box spans {nm[0]:g} to {nm[-1]:g} nm, and reflectances from 0 to {top:.2f}"
    )
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def convergence(search: SearchHistory) -> Figure:
    """Draw a genetic search's error against its steps."""
    figure, best, polish = sheet(2.8), search.best or [], search.polish
    axes = figure.subplots()
    axes.plot(np.array(search.median), ".-", color=GREY, label="Median of the generation")
    axes.plot(best, ".-", color=BLUE, label="Best so far")
    if polish:
        steps = len(best) - 1 + np.arange(len(polish) + 1)
        axes.plot(steps, [best[-1], *polish], ".-", color=ORANGE, label="Local search")
    axes.set(xlabel="Generation, then move" if polish else "Generation", ylabel="Estimated RMSE")
    axes.locator_params("x", integer=True)
    legend_beside(axes)
    return figure


def learning_curve(history: Any) -> Figure:
    """Draw a training's losses and its validation PSNR against the step."""
    figure = sheet(2.8)
    losses, quality = figure.subplots(1, 2, sharex=True)
    held = {key: [row[key] for row in history.validation] for key in ("step", "loss", "psnr")}
    losses.plot(history.step, history.loss, color=BLUE, label="Training batches")
    losses.plot(held["step"], held["loss"], ".-", color=ORANGE, label="Validation")
    quality.plot(held["step"], held["psnr"], ".-", color=ORANGE)
    for axes, label in ((losses, "Loss"), (quality, "Validation PSNR (dB)")):
        axes.axvline(history.best_step, color=GREY, linestyle=":", label="Kept")
        axes.set(xlabel="Step", ylabel=label)
        axes.locator_params("x", integer=True, nbins=6)
    figure.legend(*losses.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def scene(example: Example, names: Mapping[str, str]) -> Figure:
    """Draw the scene, each estimate's error map, and spectra at a few pixels."""
    truth, grid = example.truth, example.truth.wavelengths
    estimates = {names[name]: estimate for name, estimate in example.estimates.items()}
    # Placed by hand, because an automatic layout draws everything twice.
    figure = Figure((WIDTH, 5.0))
    above = {"left": 0.01, "right": 0.89, "bottom": 0.44, "top": 0.95, "wspace": 0.03}
    below = {"left": 0.05, "right": 0.98, "bottom": 0.15, "top": 0.37, "wspace": 0.12}
    view, *maps = figure.subplots(1, 1 + len(estimates), subplot_kw=BARE, gridspec_kw=above)
    plots = figure.subplots(1, len(_SAMPLES), sharey=True, gridspec_kw=below)

    view.imshow(picture(truth))
    view.set_title("Scene" if is_visible(grid) else "Scene, in false colour")
    errors = {name: error_maps(estimate, truth).rmse for name, estimate in estimates.items()}
    draw_errors(maps, errors, "RMSE over bands", cax=figure.add_axes((0.9, 0.46, 0.015, 0.47)))

    for letter, axes, (row, col) in zip(_SAMPLES, plots, _varied_pixels(truth), strict=True):
        box = {"boxstyle": "circle,pad=0.15", "facecolor": "white"}
        view.text(col, row, letter, ha="center", va="center", size=7, bbox=box)
        axes.plot(grid, truth.values[row, col], color="black", linewidth=2, label="True")
        for colour, (name, cube) in zip(COLOURS, estimates.items(), strict=False):
            axes.plot(grid, cube.values[row, col].clip(0, 1), c=colour, linewidth=1.2, label=name)
        axes.set(title=letter, xlabel="nm")
        axes.locator_params(nbins=4)
    plots[0].set_ylim(bottom=0)
    figure.legend(*plots[0].get_legend_handles_labels(), loc="lower center", ncols=4)
    return figure


def _varied_pixels(cube: Cube) -> np.ndarray:
    """Choose pixels whose spectra are far apart, without looking at any estimate."""
    shape = np.array(cube.values.shape[:2])
    where = ((np.indices((12, 12)).reshape(2, -1).T + 0.5) * shape / 12).astype(int)
    if cube.mask is not None and cube.mask[*where.T].any():
        where = where[cube.mask[*where.T]]
    spectra = cube.values[*where.T]
    lengths = np.linalg.norm(spectra, axis=1, keepdims=True)
    # Colour counts for more than level.
    spectra = spectra / (lengths + 0.3 * lengths.max() + 1e-12)
    distance = np.linalg.norm(spectra, axis=1)
    chosen = []
    for _ in _SAMPLES:
        chosen.append(distance.argmax())
        distance = np.minimum(distance, np.linalg.norm(spectra - spectra[chosen[-1]], axis=1))
    return where[chosen]


def task_overview(design: Any, quantity: str, first: int) -> Figure:
    """Draw a design's curves over the bands that its task reads, and each camera's error."""
    task, chosen = design.task_scores, design.filters
    figure, reads = sheet(2.8), np.divide(task["sensitivity"], max(task["sensitivity"]))
    spectra, bars = figure.subplots(1, 2, width_ratios=(3, 2))
    spectra.fill_between(chosen.wavelengths, reads, color="0.9", label="What the task reads")
    draw_curves(spectra, chosen, quantity, first)
    _legend_below(figure)
    errors = main_task_errors(task, design.by_wiener)
    colours = [BLUE] + [GREY] * (len(errors) - 1)
    bars.bar_label(bars.barh(list(errors), list(errors.values()), color=colours), fmt=" %.3g")
    bars.set(
        xlabel=f"{task['measure']}: lower is better", xlim=(0, 1.2 * max(errors.values()) or 1)
    )
    bars.invert_yaxis()
    return figure


def against_truth(task: TaskScores) -> Figure:
    """Draw each camera's answer for held-out spectra against the true one."""
    figure, names = sheet(2.6), labels("design", task["points"])
    panels = figure.subplots(1, len(names), sharex=True, sharey=True)
    for axes, (name, (true, estimated)) in zip(panels, task["points"].items(), strict=True):
        axes.axline((true[0], true[0]), slope=1, color=GREY, linewidth=1)
        axes.plot(true, estimated, ".", color=BLUE if name == RESULT else ORANGE, alpha=0.7)
        axes.set(title=names[name], xlabel="True")
    panels[0].set_ylabel("Estimated, at one pixel")
    return figure


def task_maps(example: Example, task: Any) -> Figure:
    """Draw a scene, and the task's error at each pixel of each estimate."""
    truth, names = task.answers(example.truth), labels("design", example.estimates)
    errors = {names[name]: task.errors(cube, truth) for name, cube in example.estimates.items()}
    figure = sheet(0.5 + 7.6 / (1 + len(errors)))
    view, *panels = figure.subplots(1, 1 + len(errors), subplot_kw=BARE)
    view.imshow(picture(example.truth))
    view.set_title(example.name)
    draw_errors(panels, errors, task.measure.removeprefix("Mean "))
    return figure


def tradeoff(points: Sequence[Tradeoff]) -> Figure:
    """Draw the score against the count, with a line for each tile and a panel for each noise."""
    figure, (counted, score) = sheet(3.4), tradeoff_axes(points)
    noises = sorted({point.noise for point in points})
    panels = figure.subplots(1, len(noises), sharey=True, squeeze=False)[0]
    for axes, noise in zip(panels, noises, strict=True):
        for tile in dict.fromkeys(point.tile for point in points):
            line = sorted((p.count, p.score) for p in points if (p.tile, p.noise) == (tile, noise))
            axes.plot(*zip(*line, strict=True), "o-", label="Wheel" if tile == "none" else tile)
        axes.set(title=f"Noise {noise:g}", xlabel=counted, xticks=sorted({p.count for p in points}))
        axes.grid(axis="y", color="0.9")
    panels[0].set_ylabel(score)
    legend_beside(panels[-1])
    return figure


def box_plots(comparison: Comparison) -> Figure:
    """Draw each metric over the scenes that no model was fitted on, with a row for each model."""
    shared, names = comparison.unseen_by_all, [wrapped(name) for name in comparison]
    models = [[each.scenes[name] for name in shared or each.scenes] for each in comparison.values()]
    shown = tables.columns(row for rows in models for row in rows)
    lines = math.ceil(len(shown) / _BOXES_ACROSS)
    figure = sheet(lines * (0.7 + 0.35 * len(names)))
    panels = figure.subplots(lines, _BOXES_ACROSS, sharey=True, squeeze=False).ravel()
    for axes, (metric, (title, _)) in zip(panels, shown.items(), strict=False):
        for place, (rows, colour) in enumerate(zip(models, itertools.cycle(COLOURS))):
            draw_box(
                axes,
                [row[metric] for row in rows if metric in row],
                place,
                0.6,
                colour,
                "horizontal",
            )
        axes.set(title=title, ylim=(len(names) - 0.5, -0.5))
        axes.locator_params("x", nbins=4)
    panels[0].set_yticks(range(len(names)), names)
    for unused in panels[len(shown) :]:
        unused.remove()
    return figure


def band_errors(comparison: Comparison) -> Figure:
    """Draw each model's RMSE against wavelength."""
    axes = (figure := sheet(3)).subplots()
    for number, (name, scores) in enumerate(comparison.items()):
        line, colour = LINES[number // len(COLOURS) % len(LINES)], COLOURS[number % len(COLOURS)]
        axes.plot(scores.wavelengths, scores.rmse_by_band, line, c=colour, label=wrapped(name))
    axes.set(xlabel="Wavelength (nm)", ylabel="RMSE", ylim=(0, None))
    legend_beside(axes)
    return figure


def model_maps(example: Example) -> Figure:
    """Draw each model's errors on a scene."""
    by_model = {name: error_maps(each, example.truth) for name, each in example.estimates.items()}
    rows, cols, _ = example.truth.values.shape
    figure = sheet(2 * np.clip(rows / cols, 0.4, 1.5) * WIDTH / (len(by_model) + 1.5) + 0.5)
    draw_maps(figure, by_model)
    return figure
