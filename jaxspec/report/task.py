"""The figures that show how a design answers its task."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxspec.io.run import Run
from jaxspec.report import figures, summary
from jaxspec.report.colour import picture

_OWN, _OTHER = "#d55e00", "0.65"


def overview(run: Run) -> Figure:
    """Draw the chosen curves over the bands that the task reads, and each camera's error."""
    task, grid = run.metrics["task"], run.camera.wavelengths
    figure = Figure((figures.WIDTH, 3.4), layout="constrained")
    curves, bars = figure.subplots(1, 2, width_ratios=(3, 2))
    reads = np.array(task["sensitivity"])
    curves.fill_between(grid, reads / reads.max(), color="0.9", label="What the task reads")
    chosen, quantity = summary.curves(run)
    figures.draw_curves(curves, chosen, quantity, summary.is_rig(run))
    figure.legend(loc="outside lower center", ncols=min(len(chosen.names) + 1, 5), fontsize=8)
    errors = summary.task_errors(run, few=True)
    colours = [_OWN] + [_OTHER] * (len(errors) - 1)
    bars.bar_label(bars.barh(list(errors), list(errors.values()), color=colours), fmt=" %.3g")
    bars.set(xlabel=f"{task['measure']}: lower is better", xmargin=0.2)
    bars.invert_yaxis()
    return figure


def against_truth(task: Mapping[str, Any]) -> Figure:
    """Draw each camera's answer for held-out spectra against the true one."""
    figure = Figure((figures.WIDTH, 2.6), layout="constrained")
    panels = figure.subplots(1, len(task["points"]), sharex=True, sharey=True)
    for axes, (name, (true, found)) in zip(panels, task["points"].items(), strict=True):
        axes.axline((true[0], true[0]), slope=1, color=_OTHER, linewidth=1)
        axes.plot(true, found, ".", color=_OWN if name == "result" else "#0072b2", alpha=0.7)
        axes.set_title(summary.baseline_label(name), size=9)
        axes.set(xlabel="True")
    panels[0].set_ylabel("Estimated, at one pixel")
    return figure


def error_maps(example: summary.Example, task: Any) -> Figure:
    """Draw a scene, and the task's error at each pixel of each estimate, on one scale."""
    truth = task.answers(example.truth)
    errors = {
        name: np.asarray(task.errors(each, truth)) for name, each in example.estimates.items()
    }
    figure = Figure((figures.WIDTH, 0.5 + 7.6 / (1 + len(errors))), layout="constrained")
    scene, *panels = figure.subplots(1, 1 + len(errors), subplot_kw=figures.BARE)
    scene.imshow(picture(example.truth))
    scene.set_title(example.name, size=9)
    limit = max(np.percentile(np.nan_to_num(list(errors.values())), 98), 1e-6)
    for axes, (name, error) in zip(panels, errors.items(), strict=True):
        image = axes.imshow(error, cmap="magma", vmin=0, vmax=limit)
        axes.set_title(f"Error of {name}", size=9)
    figure.colorbar(image, ax=panels[-1], label=task.measure.removeprefix("Mean "), extend="max")
    return figure
