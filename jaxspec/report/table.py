"""A table of text, which prints in a terminal and shows in a notebook."""

import dataclasses
import io
import itertools
from collections.abc import Sequence
from typing import Any

import rich.box
import rich.table
from rich.cells import cell_len

from jaxspec.console import WIDE, PlainConsole
from jaxspec.report.templating import PAGES

_NAMES = 18  # The first column is folded to so few characters, before any other is moved.


@dataclasses.dataclass(frozen=True)
class Table:
    """Its first column names the rows."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def text(self, width: int = WIDE) -> str:
        """Lay it out in so many columns of a terminal. Figures that do not fit go on below."""
        first, *widths = (
            max(map(cell_len, cells)) + 2 for cells in zip(self.header, *self.rows, strict=True)
        )
        fitting = sum(
            total <= width + 2 - min(first, _NAMES) for total in itertools.accumulate(widths)
        )
        if 0 < fitting < len(widths):
            lines = self.header, *self.rows
            left, right = (
                [row[: 1 + fitting] for row in lines],
                [[row[0], *row[1 + fitting :]] for row in lines],
            )
            return "\n\n".join(Table(header, rows).text(width) for header, *rows in (left, right))
        table = rich.table.Table(
            box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        for column, title in enumerate(self.header):
            table.add_column(
                title, justify="right" if column else "left", overflow="fold", no_wrap=column > 0
            )
        for row in self.rows:
            table.add_row(*row)
        text = io.StringIO()
        PlainConsole(file=text, width=width, force_jupyter=False, color_system=None).print(table)
        return "\n".join(map(str.rstrip, text.getvalue().splitlines()))

    __str__ = text

    def _repr_html_(self) -> str:
        macros: Any = PAGES.get_template("html.jinja").module
        return macros.table(self)
