"""Results on standard output."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import rich.table

from jaxspec.console import output
from jaxspec.errors import printable
from jaxspec.io.run import ORDER, REPORT, SUMMARY, read_summary
from jaxspec.report import design, tables
from jaxspec.report.table import Table
from jaxspec.report.templating import TEXTS


def text(template: str, **content: Any) -> str:
    """Fill in a template for the terminal. Any number of empty lines become one."""
    filled = TEXTS.get_template(template).render(
        content, tables=tables, design=design, width=output().width
    )
    return printable(re.sub(r"\n\s*\n", "\n\n", filled).strip())


def show(template: str, **content: Any) -> None:
    """Print a template."""
    output().print("", text(template, **content), sep="\n", soft_wrap=True)


def print_table(table: Table) -> None:
    """Print a table after a blank line."""
    console = output()
    console.print("", table.text(console.width), sep="\n", soft_wrap=True)


def print_facts(lines: Mapping[str, str]) -> None:
    """Print labelled lines."""
    grid = rich.table.Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    for label, line in lines.items():
        grid.add_row(label, line)
    output().print("", grid)


def print_run(folder: Path) -> None:
    """Print the result in a run folder, and where its files are."""
    places = {"Run folder:": folder, "Report:": folder / REPORT, "Sheet:": folder / ORDER}
    where = (f"{label:<12}{path}" for label, path in places.items() if path.exists())
    summary = read_summary(folder) or f"Its {SUMMARY} was changed or removed, so see its report."
    output().print("", summary, "", *where, sep="\n", soft_wrap=True)
