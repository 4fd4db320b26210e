"""What `tradeoff` shows."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from jaxspec.report import figures
from jaxspec.report.notice import SIMULATED
from jaxspec.report.page import embed, render
from jaxspec.report.table import Table

type Rows = Sequence[Mapping[str, Any]]


def _score(row: Mapping[str, Any]) -> float:
    return 10 ** (-row["validation_psnr"] / 20) if row["measure"] else row["validation_psnr"]


def _heading(rows: Rows) -> str:
    return f"Validation: {rows[0]['measure']}" if rows[0]["measure"] else "Validation PSNR dB"


def _counted(rows: Rows) -> str:
    return "Shots" if rows[0]["tile"] == "shots" else "Filters"


def table(rows: Rows, named: bool = False) -> Table:
    """Tabulate each combination's best design, with its filters if `named`."""
    lines = [
        [
            row["tile"],
            str(row["count"]),
            f"{row['noise']:g}",
            f"{row['estimated_rmse']:.4f}",
            format(_score(row), "#.3g" if row["measure"] else ".2f"),
            "\n".join(row["names"]),
        ]
        for row in rows
    ]
    estimate = "Est. RMS, linearised" if rows[0]["measure"] else "Est. RMSE"
    header = ["Tile", _counted(rows), "Noise", estimate, _heading(rows), "Design"]
    first = 1 if _counted(rows) == "Shots" else 0  # A rig has no tile to choose.
    shown = slice(first, None if named else -1)
    return Table(header[shown], [line[shown] for line in lines])


def spreadsheet(rows: Rows) -> list[list[str | float]]:
    """Give a header, and then a row for each combination."""
    keys = "tile", "count", "noise", "estimated_rmse"
    score = "task_error" if rows[0]["measure"] else "validation_psnr"
    lines: list[list[str | float]] = [[*keys, score, "filters", "pattern"]]
    for row in rows:
        pattern = " / ".join(" ".join(map(str, cells)) for cells in row["pattern"] or ())
        lines.append([*(row[key] for key in keys), _score(row), "; ".join(row["names"]), pattern])
    return lines


def render_tradeoff(rows: Rows, scenes: str | None) -> str:
    """Make the page of a sweep."""
    with mpl.rc_context(figures.STYLE):
        figure = embed(_figure(rows))
    return render(
        "tradeoff.html",
        notice=SIMULATED,
        figure=figure,
        results=table(rows, named=True),
        scenes=scenes,
        task=rows[0]["measure"],
    )


def _figure(rows: Rows) -> Figure:
    noises, tiles = (
        sorted({row["noise"] for row in rows}),
        dict.fromkeys(row["tile"] for row in rows),
    )
    figure = Figure((figures.WIDTH, 3.4), layout="constrained")
    panels = figure.subplots(1, len(noises), sharey=True, squeeze=False)[0]
    for axes, noise in zip(panels, noises, strict=True):
        for tile in tiles:
            own = [row for row in rows if (row["tile"], row["noise"]) == (tile, noise)]
            points = sorted((row["count"], _score(row)) for row in own)
            axes.plot(*zip(*points, strict=True), "o-", label="Wheel" if tile == "none" else tile)
        axes.set(
            title=f"Noise {noise:g}",
            xlabel=_counted(rows),
            xticks=sorted({r["count"] for r in rows}),
        )
        axes.grid(axis="y", color="0.9")
    panels[0].set_ylabel(_heading(rows))
    panels[-1].legend()
    return figure
