"""The order sheet: what to buy, where it goes, and what could take its place."""

from collections.abc import Mapping
from typing import Any

from jaxspec.io.run import Run
from jaxspec.report.summary import Table


def _cells(channel: Mapping[str, Any]) -> list[str]:
    """Counted from 0, as in camera.json."""
    return [f"r{cell[0]}c{cell[1]}" if cell[1:] else f"slot {cell[0]}" for cell in channel["cells"]]


def total_price(run: Run) -> float | None:
    prices = [part["price"] for channel in run.metrics["order"] for part in channel["parts"]]
    return None if None in prices else sum(prices)


def order_table(run: Run) -> Table:
    priced, rows = total_price(run) is not None, []
    for n, channel in enumerate(run.metrics["order"]):
        parts, others = channel["parts"], channel["substitutes"]
        rows.append(
            [
                str(n),
                "\n".join(part["number"] for part in parts),
                "\n".join(part["name"] for part in parts),
                " ".join(_cells(channel)),
                *["\n".join(f"{part['price'] or 0:.2f}" for part in parts)] * priced,
                "\n".join(f"{each['name']} ({each['cost_db']:+.2f} dB)" for each in others),
            ]
        )
    rows += [
        ["all", "", name, "all", *[""] * priced, ""] for name in run.metrics["cut_filter"]["parts"]
    ]
    return Table(
        [
            "Channel",
            "Number",
            "Filter",
            "Cells",
            *["Price"] * priced,
            "Substitutes, and their cost",
        ],
        rows,
    )


def order_spreadsheet(run: Run) -> list[list[str | float]]:
    """A row for each part."""
    order = run.metrics["order"]
    most = max(len(channel["substitutes"]) for channel in order)
    header = [f"substitute_{n + 1}{end}" for n in range(most) for end in ("", "_cost_db")]
    rows: list[list[str | float]] = [["channel", "number", "filter", "cells", "price", *header]]
    for n, channel in enumerate(order):
        others = [
            cell for s in channel["substitutes"] for cell in (s["name"], round(s["cost_db"], 3))
        ]
        for part in channel["parts"]:
            price = "" if part["price"] is None else part["price"]
            rows.append(
                [n, part["number"], part["name"], " ".join(_cells(channel)), price, *others]
            )
    blank = [""] * (len(header) + 1)
    return rows + [["all", "", name, "all", *blank] for name in run.metrics["cut_filter"]["parts"]]
