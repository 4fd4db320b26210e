"""Results on standard output."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import rich.box
import rich.table
from rich.console import Console

from jaxspec.io.run import REPORT, read_run
from jaxspec.report import summary


def _console() -> Console:
    # Names come from catalogues and files, so nothing in them is markup.
    console = Console(markup=False, highlight=False, emoji=False)
    # Any narrower, and tables would split numbers across lines.
    console.width = max(console.width, 80) if console.is_terminal else 160
    return console


def print_table(table: summary.Table) -> None:
    drawn = rich.table.Table(
        box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for column, title in enumerate(table.header):
        drawn.add_column(
            title, justify="right" if column else "left", overflow="fold", no_wrap=column > 0
        )
    for row in table.rows:
        drawn.add_row(*row)
    _console().print("", drawn)


def print_run(folder: Path) -> None:
    run, console = read_run(folder), _console()
    facts = summary.facts(run)
    if summary.is_design(run):
        print_table(summary.channels(run))
        tile, digits = run.camera.tile, len(str(len(run.camera.names) - 1))
        lines = [] if tile is None else [" ".join(f"{n:{digits}}" for n in row) for row in tile]
        facts = {"Tile": "\n".join(lines) or "none: a filter wheel", **facts}
    grid = rich.table.Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    for label, text in facts.items():
        grid.add_row(label, text)
    console.print("", grid)
    print_table(summary.comparison(run))
    console.print("", run.metrics["summary"], summary.PROTOCOL, "", sep="\n")
    console.print(f"Run folder: {folder}\nReport:     {folder / REPORT}", soft_wrap=True)


def print_evaluations(results: Mapping[str, Any]) -> None:
    for model, result in results.items():
        scores = {
            f"{name} (fitted on)" if name in result["fitted_on"] else name: row
            for name, row in result["scenes"].items()
        }
        if result["test"]:
            scores["Mean of unseen scenes"] = result["test"]
        print_table(summary.score_table(model, scores))
    _console().print("", summary.PROTOCOL, sep="\n")
