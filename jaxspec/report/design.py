"""The tables and spreadsheets of a design, and of a trade-off between designs."""

from collections.abc import Mapping, Sequence

import numpy as np

from jaxspec.arrays import AnyArray
from jaxspec.design.evidence import SUBSTITUTES, Channel, CutFilter, Finalist, Losses, Tradeoff
from jaxspec.design.problem import Problem
from jaxspec.evaluation.tasks import TaskScores
from jaxspec.imaging import Camera
from jaxspec.report.table import Table
from jaxspec.report.tables import RESULT, labels, with_wiener_column
from jaxspec.specification import Tolerances

type Rows = list[list[str | float]]

_MAIN_BASELINES = "cube", "unfiltered", "evenly_spaced", "bayer"


def part_kind(problem: Problem) -> str:
    """Say what a design chooses."""
    return "lamp" if problem.catalogue.lamps else "filter"


def chosen(names: Sequence[str], tile: AnyArray | None, first: int) -> str:
    """List a design's filters from the number `first`, and its tile."""
    lines = ["Chosen:", *(f"  {number}  {name}" for number, name in enumerate(names, first))]
    rows = [] if tile is None else [" ".join(map(str, row)) for row in tile.tolist()]
    return "\n".join(lines + [f"  Tile: {' / '.join(rows)}"] * bool(rows))


def change(problem: Problem, loss: float) -> str:
    """Format a loss in dB as the change in PSNR, or as the share that a task's error grows by."""
    if problem.task:
        return f"{round(10 ** (loss / 20) - 1, 3) + 0:+.1%}"
    return f"{round(-loss, 2) + 0:+.2f}"


def bound(problem: Problem, loss: float) -> str:
    """Round a loss up, as dB or as the factor that a task's error grows by."""
    loss = max(loss, 0.1)
    if problem.task:
        return f"{np.ceil(10 * 10 ** (loss / 20)) / 10:.1f} times"
    return f"{np.ceil(10 * loss) / 10:.1f} dB"


def validated(problem: Problem, decibels: float) -> str:
    """Format a figure from validation: PSNR, or a task's own error."""
    return f"{round(10 ** (-decibels / 20), 9):#.3g}" if problem.task else f"{decibels:.2f}"


def total_price(order: Sequence[Channel]) -> float | None:
    """Add up the parts' prices, if each has one."""
    prices = [part.price for channel in order for part in channel.parts]
    return None if None in prices else sum(filter(None, prices))


def shots(camera: Camera, names: Sequence[str]) -> Table:
    """Tabulate the white responses in each of a rig's shots, counting from 1."""
    whites = np.sum(camera.responses, axis=1).reshape(camera.shots, -1)
    rows = [
        [f"{number}  {name}", " ".join(f"{white:.2f}" for white in shot)]
        for number, (name, shot) in enumerate(zip(names, whites, strict=True), 1)
    ]
    return Table(["Shot", "White response"], rows)


def _cells(problem: Problem, channel: Channel) -> str:
    """Name a channel's cells, from 0 as in camera.json, or a rig's shots from 1."""
    form = "shot {}" if problem.setup.is_rig else "r{}c{}" if problem.tile else "slot {}"
    return " ".join(form.format(*np.add(cell, problem.setup.is_rig)) for cell in channel.cells)


def order_table(problem: Problem, order: Sequence[Channel], cut: CutFilter) -> Table:
    """Tabulate what to buy, where it goes, and what could take its place."""
    rig = problem.setup.is_rig
    unit, effect = ("", "added error") if problem.task else (" dB", "change in PSNR")
    header = ["Shot" if rig else "Channel", "Number", part_kind(problem).title()]
    header += ["Cells", "Price", f"Substitutes, and the {effect}"]
    rows = []
    for number, channel in enumerate(order, int(rig)):
        cells = "" if rig else _cells(problem, channel)
        others = [f"{change(problem, s.cost_db)}{unit}: {s.name}" for s in channel.substitutes]
        for part in channel.parts:
            code = "" if part.number == part.name else part.number
            price = "" if total_price(order) is None else f"{part.price:.2f}"
            rows.append([str(number), code, part.name, cells, price, "\n".join(others)])
            others = []  # They replace the whole channel.
    rows += [["all", "", name, "", "", ""] for name in cut.parts]
    filled = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    header, *rows = map(list, zip(*filled, strict=True))
    return Table(header, rows)


def order_spreadsheet(problem: Problem, order: Sequence[Channel], cut: CutFilter) -> Rows:
    """Give a header, and then one row for each part, with the substitutes of its first channel."""
    header = ["channel", "number", part_kind(problem), "cells", "layers", "price"]
    header += [f"substitute_{n + 1}{end}" for n in range(SUBSTITUTES) for end in ("", "_cost_db")]
    rows: Rows = []
    for part in dict.fromkeys(part for channel in order for part in channel.parts):
        numbered = enumerate(order, int(problem.setup.is_rig))
        numbers, users = zip(
            *((n, each) for n, each in numbered if part in each.parts), strict=True
        )
        layers = [channel.parts.count(part) for channel in users]
        cells = " ".join(_cells(problem, channel) for channel in users)
        price = "" if part.price is None else part.price
        row = [" ".join(map(str, numbers)), part.number, part.name, cells, max(layers), price]
        row += [cell for s in users[0].substitutes for cell in (s.name, round(s.cost_db, 3))]
        rows.append([*row, *[""] * (len(header) - len(row)), sum(layers)])
    rows += [["all", "", name, "all", 1, *[""] * (len(header) - 5), 1] for name in cut.parts]
    return [[*header, "quantity"], *rows]


def finalists(problem: Problem, designs: Sequence[Finalist]) -> Table:
    """Tabulate the best sets of filters, by how they did in validation."""
    rows = [
        [
            "\n".join(design.names),
            f"{design.estimated_rmse:.4f}",
            validated(problem, design.validation_psnr),
            "chosen" if design.chosen else "",
        ]
        for design in sorted(designs, key=lambda design: -design.validation_psnr)
    ]
    measure = "Validation error" if problem.task else "Validation PSNR dB"
    return Table([f"{part_kind(problem).title()}s", "Est. RMSE", measure, ""], rows)


def tolerance(problem: Problem, levels: Tolerances, by_cause: Mapping[str, Losses]) -> Table:
    """Tabulate what real cameras lose."""
    causes = {
        "shift": f"Wavelength shift, {levels.shift:g} nm",
        "transmission": f"Transmission error, {levels.transmission:.1%}",
        "crosstalk": f"Crosstalk, {levels.crosstalk:.1%}",
        "all": "All together",
    }
    rows = [
        [causes[cause], *(change(problem, db) for db in losses.as_designed + losses.recalibrated)]
        for cause, losses in by_cause.items()
    ]
    corner = "Added error" if problem.task else "Change in PSNR, dB"
    return Table([corner, "Median", "Worst 5%", "Calibrated: median", "Worst 5%"], rows)


def task_errors(task: TaskScores, by_wiener: Mapping[str, str]) -> dict[str, dict[str, float]]:
    """Give the `task` error and any `wiener_task` of each camera, the main ones first."""
    errors = {name: {"task": e} for name, e in {RESULT: task["error"], **task["baselines"]}.items()}
    rows, first = with_wiener_column(errors, by_wiener, "task"), [RESULT, *_MAIN_BASELINES]
    order = dict.fromkeys([*first, *sorted(rows, key="spectrometer".__eq__)])
    return {name: rows[name] for name in order if name in rows}


def main_task_errors(task: TaskScores, by_wiener: Mapping[str, str]) -> dict[str, float]:
    """Give the task's error for the design and its main baselines, by label."""
    rows = task_errors(task, by_wiener)
    names = labels("design", filter((RESULT, *_MAIN_BASELINES, "spectrometer").__contains__, rows))
    return {label: rows[name]["task"] for name, label in names.items() if "task" in rows[name]}


def task_score(task: TaskScores, error: float) -> str:
    """Format a task's error, or for classes its accuracy."""
    return f"{1 - error:.1%}" if "accuracy" in task else f"{error:#.3g}"


def task_table(task: TaskScores, by_wiener: Mapping[str, str]) -> Table:
    """Tabulate the task's own score."""
    corner = "Held-out spectra" if "spectra" in task else "Test scenes"
    titles = {"task": "Accuracy" if "accuracy" in task else task["measure"]}
    titles |= {"wiener_task": "By Wiener"} if by_wiener else {}
    errors = task_errors(task, by_wiener)
    rows = [
        [label, *(task_score(task, errors[name][k]) if k in errors[name] else "" for k in titles)]
        for name, label in labels("design", errors).items()
    ]
    return Table([corner, *titles.values()], rows)


def confusion(task: TaskScores) -> Table:
    """Tabulate what each class's held-out spectra were taken for."""
    rows = [
        [f"{name} ({sum(row):.0f})", *(f"{count / sum(row):.0%}" for count in row)]
        for name, row in zip(task["classes"], task["confusion"] or (), strict=True)
        if sum(row)
    ]
    return Table(["True class (spectra), taken for", *task["classes"]], rows)


def tradeoff_axes(points: Sequence[Tradeoff]) -> tuple[str, str]:
    """Name what a trade-off counts, and its score."""
    measure = points[0].measure
    score = f"Validation: {measure}" if measure else "Validation PSNR dB"
    return "Shots" if points[0].tile == "shots" else "Filters", score


def tradeoff_table(points: Sequence[Tradeoff], named: bool = False) -> Table:
    """Tabulate each combination's best design, with its filters if `named`."""
    (counted, score), task = tradeoff_axes(points), points[0].measure
    estimate = "Est. RMS, linearised" if task else "Est. RMSE"
    header = ["Tile", counted, "Noise", estimate, score, "Design"]
    rows = [
        [
            point.tile,
            str(point.count),
            f"{point.noise:g}",
            f"{point.estimated_rmse:.4f}",
            format(point.score, "#.3g" if task else ".2f"),
            "\n".join(point.names),
        ]
        for point in points
    ]
    shown = slice(counted == "Shots", None if named else -1)  # A rig has no tile to choose.
    return Table(header[shown], [row[shown] for row in rows])


def tradeoff_spreadsheet(points: Sequence[Tradeoff]) -> Rows:
    """Give a header, and then a row for each combination."""
    score = "task_error" if points[0].measure else "validation_psnr"
    rows: Rows = [["tile", "count", "noise", "estimated_rmse", score, "filters", "pattern"]]
    for point in points:
        pattern = " / ".join(" ".join(map(str, cells)) for cells in point.pattern or ())
        figures = point.count, point.noise, point.estimated_rmse, point.score
        rows.append([point.tile, *figures, "; ".join(point.names), pattern])
    return rows
