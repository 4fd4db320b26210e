"""The figures of a report."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from jaxspec.datasets.standards import is_visible
from jaxspec.report.colour import channel_colours
from jaxspec.report.maps import ErrorMaps, error_maps, thinned
from jaxspec.report.summary import Example
from jaxspec.spectra import Cube, Curves, Grid

STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # A name may hold dollar signs.
}

WIDTH = 9.0
_SAMPLES = 4
LINES = ("-", "--", ":", "-.")
BARE: dict[str, Any] = {"xticks": [], "yticks": [], "frame_on": False}
_ESTIMATES = ("#d55e00", "#0072b2", "#009e73")


def draw_curves(axes: Axes, shown: Curves, quantity: str, first: int = 0) -> None:
    """Draw each curve in its own hue, labelled with its number, from `first`, and its name."""
    colours = channel_colours(shown.values, shown.wavelengths)
    for n, (name, row) in enumerate(zip(shown.names, np.asarray(shown.values), strict=True)):
        label = textwrap.fill(f"{first + n}  {name}", 32, max_lines=2)
        axes.plot(shown.wavelengths, row, LINES[n % 4], c=colours[n], label=label)
    axes.set(xlabel="Wavelength (nm)", ylabel=quantity)
    axes.set_ylim(bottom=0)


def curves(shown: Curves, quantity: str, first: int = 0) -> Figure:
    """Draw a camera's responses, or its filters' transmittances, numbered from `first`."""
    figure = Figure((WIDTH, 3.4), layout="constrained")
    draw_curves(figure.subplots(), shown, quantity, first)
    figure.legend(loc="outside right upper", ncols=(len(shown.names) + 15) // 16)
    return figure


def coating(grid: Grid, catalogue: list, custom: list, colours: np.ndarray) -> Figure:
    """Draw custom band-passes over the catalogue's filters."""
    figure = Figure((WIDTH, 2.6), layout="constrained")
    axes = figure.subplots()
    for own, better, colour in zip(catalogue, custom, colours, strict=True):
        axes.fill_between(grid, own, color=colour, alpha=0.15, linewidth=0)
        axes.plot(grid, better, color=colour)
    axes.set(xlabel="Wavelength (nm)", ylabel="Transmittance", ylim=(0, 1))
    axes.set_title("Lines: custom. Shaded: the catalogue's filters in the same cells.", size=9)
    return figure


def convergence(search: Mapping[str, Any]) -> Figure:
    """Draw the search's error against its steps."""
    figure = Figure((WIDTH, 2.8), layout="constrained")
    axes = figure.subplots()
    axes.plot(search["median"], color="0.6", marker=".", label="Median of the generation")
    axes.plot(search["best"], color=_ESTIMATES[1], marker=".", label="Best so far")
    if polish := search["polish"]:
        steps = len(search["best"]) - 1 + np.arange(len(polish) + 1)
        errors = [search["best"][-1], *polish]
        axes.plot(steps, errors, color=_ESTIMATES[0], marker=".", label="Local search")
    axes.set(xlabel="Generation, then move" if polish else "Generation", ylabel="Estimated RMSE")
    axes.locator_params("x", integer=True)
    axes.legend()
    return figure


def learning_curve(training: Mapping[str, Any]) -> Figure:
    """Draw the losses and the validation PSNR against the step."""
    figure = Figure((WIDTH, 2.8), layout="constrained")
    losses, quality = figure.subplots(1, 2, sharex=True)
    held = {key: [row[key] for row in training["validation"]] for key in ("step", "loss", "psnr")}
    losses.plot(training["step"], training["loss"], color=_ESTIMATES[1], label="Training batches")
    losses.plot(held["step"], held["loss"], ".-", color=_ESTIMATES[0], label="Validation")
    quality.plot(held["step"], held["psnr"], ".-", color=_ESTIMATES[0])
    for axes, label in ((losses, "Loss"), (quality, "Validation PSNR (dB)")):
        axes.axvline(training["best_step"], color="0.6", linestyle=":", label="Kept")
        axes.set(xlabel="Step", ylabel=label)
        axes.locator_params("x", integer=True, nbins=6)
    losses.legend()
    return figure


def scene(example: Example) -> Figure:
    """Draw the scene, each estimate's error map, and spectra at a few pixels."""
    cube = thinned(example.truth)
    truth, grid = np.asarray(cube.values), cube.wavelengths
    estimates = {name: thinned(each).values.clip(0, 1) for name, each in example.estimates.items()}
    found = {name: error_maps(each, example.truth) for name, each in example.estimates.items()}
    # Placed by hand, because an automatic layout draws everything twice.
    figure = Figure((WIDTH, 5.0))
    above = {"left": 0.01, "right": 0.89, "bottom": 0.44, "top": 0.95, "wspace": 0.03}
    below = {"left": 0.05, "right": 0.98, "bottom": 0.15, "top": 0.37, "wspace": 0.12}
    picture, *maps = figure.subplots(1, 1 + len(estimates), subplot_kw=BARE, gridspec_kw=above)
    plots = figure.subplots(1, _SAMPLES, sharey=True, gridspec_kw=below)

    picture.imshow(next(iter(found.values())).picture)
    picture.set_title("Scene" if is_visible(grid) else "Scene, in false colour")
    errors = {name: each.rmse for name, each in found.items()}
    limit = max(float(np.nanpercentile(list(errors.values()), 99.5)), 1e-6)
    for axes, (name, error) in zip(maps, errors.items(), strict=True):
        image = axes.imshow(error, cmap="magma", vmin=0, vmax=limit)
        axes.set_title(f"Error of {name}", size=9)
    scale = figure.add_axes((0.9, 0.46, 0.015, 0.47))
    figure.colorbar(image, cax=scale, label="RMSE over bands", extend="max")

    for letter, axes, (row, col) in zip("ABCD", plots, _varied_pixels(cube), strict=True):
        box = {"boxstyle": "circle,pad=0.15", "facecolor": "white"}
        picture.text(col, row, letter, ha="center", va="center", size=7, bbox=box)
        axes.plot(grid, truth[row, col], color="black", linewidth=2, label="true")
        for colour, (name, values) in zip(_ESTIMATES, estimates.items(), strict=False):
            axes.plot(grid, values[row, col], color=colour, linewidth=1.2, label=name)
        axes.set(title=letter, xlabel="nm")
        axes.locator_params(nbins=4)
    plots[0].set_ylim(bottom=0)
    figure.legend(*plots[0].get_legend_handles_labels(), loc="lower center", ncols=4)
    return figure


def draw_maps(figure: Figure | SubFigure, by_model: Mapping[str, ErrorMaps]) -> None:
    """Draw the scene, and a row of each error. A row has one colour scale."""
    grid = figure.subplots(2, 1 + len(by_model), subplot_kw=BARE)
    grid[0, 0].imshow(next(iter(by_model.values())).picture)
    for axes, title in zip(grid[0], ["Scene", *by_model], strict=True):
        axes.set_title(title, size=9)
    for row, metric in zip(grid, ("rmse", "mrae"), strict=True):
        errors = [getattr(each, metric) for each in by_model.values()]
        limit = max(max(float(np.nanpercentile(error, 99)) for error in errors), 1e-6)
        for axes, error in zip(row[1:], errors, strict=True):
            image = axes.imshow(error, cmap="magma", vmin=0, vmax=limit)
        figure.colorbar(image, ax=row[-1], label=metric.upper(), extend="max")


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
    for _ in range(_SAMPLES):
        chosen.append(distance.argmax())
        distance = np.minimum(distance, np.linalg.norm(spectra - spectra[chosen[-1]], axis=1))
    return where[chosen]
