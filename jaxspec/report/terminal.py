"""Results on standard output."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import rich.table

from jaxspec.console import output
from jaxspec.io.run import ORDER, REPORT, STUDY_CONTENTS, Run, read_run, read_study
from jaxspec.report import summary
from jaxspec.report.building import instructions
from jaxspec.report.evidence import recommendation
from jaxspec.report.facts import facts
from jaxspec.report.notice import SIMULATED
from jaxspec.report.table import Table

_MOST_COLUMNS = 12  # A wider confusion table is left to the report.


def print_notice(text: str = SIMULATED) -> None:
    """Print what the figures rest on."""
    output().print("", text, sep="\n")


def print_table(table: Table) -> None:
    """Print a table after a blank line."""
    output().print("", table.drawn())


def print_facts(lines: Mapping[str, str]) -> None:
    """Print labelled lines."""
    grid = rich.table.Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    for label, text in lines.items():
        grid.add_row(label, text)
    output().print("", grid)


def print_result(run: Run) -> None:
    """Print a run's camera, facts and scores."""
    tile, lines, console = run.camera.tile, facts(run), output()
    print_notice(summary.run_notice(run))
    for table in (summary.task_table(run), summary.confusion(run)):
        if table and len(table.header) <= _MOST_COLUMNS:
            print_table(table)
    if summary.is_rig(run):
        print_table(summary.channels(run))
    elif run.record["command"] != "train":
        print_table(summary.channels(run))
        digits = len(str(len(run.camera.names) - 1))
        rows = [] if tile is None else [" ".join(f"{n:{digits}}" for n in row) for row in tile]
        lines = {"Tile": "\n".join(rows) or "none: every pixel has every channel", **lines}
    print_facts(lines)
    if pairs := summary.pairs(run):
        print_table(pairs)
    print_table(summary.comparison(run))
    if summary.is_design(run):
        console.print("", recommendation(run), "", sep="\n")
        for number, step in enumerate(instructions(run), 1):
            console.print(f"{number}. {step}")
    protocol = summary.protocol(run.metrics["protocol"])
    console.print("", run.metrics["summary"], protocol, sep="\n")


def print_run(folder: Path) -> None:
    """Print the result in a run folder, and where its files are."""
    run, console = read_run(folder), output()
    print_result(run)
    console.print(f"\nRun folder: {folder}\nReport:     {folder / REPORT}", soft_wrap=True)
    if summary.is_design(run):
        console.print(f"Sheet:      {folder / ORDER}", soft_wrap=True)


def print_study(folder: Path) -> None:
    """Print the findings in a study's folder."""
    study, console = read_study(folder), output()
    console.print(study["title"])
    print_notice(study.get("notice", SIMULATED))
    for table in study["tables"]:
        print_table(Table(**table))
    for claim in study["claims"]:
        console.print(f"\n{claim['statement']}\n  {claim['verdict'].upper()}: {claim['evidence']}")
    console.print("", *study["notes"], "", sep="\n")
    written = ", ".join(STUDY_CONTENTS[1:])
    console.print(f"Study folder: {folder}\nIt holds:     {written}", soft_wrap=True)


def print_comparison(results: Mapping[str, Any]) -> None:
    """Print an evaluation, from the form that its JSON has."""
    from jaxspec.report import comparison  # It imports matplotlib.

    print_notice(comparison.results_notice(results))
    for model, result in results.items():
        print_table(comparison.scene_table(model, result))
    output().print("", summary.protocol(result["protocol"]), sep="\n")
    for table in comparison.test_tables(results):
        print_table(table)
    if len(results) > 1:
        output().print("", comparison.TESTS_NOTE, sep="\n")
