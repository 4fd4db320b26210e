"""The order sheet: what to buy, where it goes, and what could take its place."""

from collections.abc import Mapping
from typing import Any

from jaxspec.io.run import Run
from jaxspec.report.summary import change, is_rig, part_kind
from jaxspec.report.table import Table

SUBSTITUTES = 3


def _cells(run: Run, channel: Mapping[str, Any]) -> list[str]:
    """Name a channel's cells, from 0 as in camera.json, or a rig's shots from 1."""
    if is_rig(run):
        return [f"shot {cell[0] + 1}" for cell in channel["cells"]]
    return [f"r{cell[0]}c{cell[1]}" if cell[1:] else f"slot {cell[0]}" for cell in channel["cells"]]


def total_price(run: Run) -> float | None:
    """Add up the parts' prices, if each has one."""
    prices = [part["price"] for channel in run.metrics["order"] for part in channel["parts"]]
    return None if None in prices else sum(prices)


def order_table(run: Run) -> Table:
    """Tabulate the order sheet."""
    rows = []
    unit, effect = ("", "added error") if "task" in run.metrics else (" dB", "change in PSNR")
    for n, channel in enumerate(run.metrics["order"]):
        parts, others = channel["parts"], channel["substitutes"]
        rows.append(
            [
                str(n + is_rig(run)),
                "\n".join(part["number"] for part in parts),
                "\n".join(part["name"] for part in parts),
                " ".join(_cells(run, channel)),
                "\n".join(f"{part['price'] or 0:.2f}" for part in parts),
                "\n".join(
                    f"{each['name']} ({change(run, each['cost_db'])}{unit})" for each in others
                ),
            ]
        )
    rows += [["all", "", name, "all", "", ""] for name in run.metrics["cut_filter"]["parts"]]
    header = [
        "Shot" if is_rig(run) else "Channel",
        "Number",
        part_kind(run).title(),
        "Used in" if is_rig(run) else "Cells",
        "Price",
        f"Substitutes, and the {effect}",
    ]
    if total_price(run) is None:
        column = header.index("Price")
        for row in (header, *rows):
            del row[column]
    return Table(header, rows)


def order_spreadsheet(run: Run) -> list[list[str | float]]:
    """Give a header, and then a row for each part."""
    order = run.metrics["order"]
    header = [f"substitute_{n + 1}{end}" for n in range(SUBSTITUTES) for end in ("", "_cost_db")]
    rows: list[list[str | float]] = [
        ["channel", "number", "filter", "cells", "layers", "price", *header]
    ]
    for n, channel in enumerate(order):
        others = [
            cell for s in channel["substitutes"] for cell in (s["name"], round(s["cost_db"], 3))
        ]
        for part in {part["name"]: part for part in channel["parts"]}.values():
            price = "" if part["price"] is None else part["price"]
            layers = channel["parts"].count(part)
            rows.append(
                [
                    n + is_rig(run),
                    part["number"],
                    part["name"],
                    " ".join(_cells(run, channel)),
                    layers,
                    price,
                    *others,
                ]
            )
    rows += [["all", "", name, "all", 1] for name in run.metrics["cut_filter"]["parts"]]
    return [row + [""] * (len(rows[0]) - len(row)) for row in rows]
