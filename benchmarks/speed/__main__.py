"""The numerical checks and every speed ratio, on whatever device JAX finds.

python -m benchmarks.speed [--parts objectives search ...] [--torch-python PATH]
"""

import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, Literal, get_args

import tyro

from benchmarks.speed import checks, growth, loader, networks, objectives, search, sparse, wiener
from benchmarks.speed.inputs import POPULATION, Inputs, load_inputs
from benchmarks.speed.measure import Row, machine
from jaxspec.cli import runtime
from jaxspec.console import say
from jaxspec.report.table import Table
from jaxspec.report.terminal import print_table

Part = Literal[
    "checks", "objectives", "search", "omp", "ksvd", "wiener", "networks", "loader", "growth"
]

_RACES: dict[str, list[tuple]] = {
    "objectives": [
        (objectives.measure, kind, side) for kind in ("Posterior trace", "Eq. 9") for side in (2, 4)
    ],
    "search": [(search.measure, side) for side in (2, 4)],
    "omp": [(sparse.pursuit,)],
    "ksvd": [(sparse.learning, peer) for peer in ("SPAMS", "ksvd")],
    "wiener": [(wiener.measure, side) for side in (2, 4)],
    "networks": [(networks.measure, name) for name in ("hscnn-d", "zyynet", "mst++")],
}


def _apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """In a new process, so that its memory and its compilation are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def _seconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _cells(row: Row) -> list[str]:
    ratio, more = row.peer_seconds / row.seconds, "over " * row.gave_up
    return [
        row.path,
        row.peer,
        _seconds(row.seconds),
        more + _seconds(row.peer_seconds),
        more + (f"{ratio:.2f}" if ratio < 10 else f"{ratio:,.0f}"),
        f"{row.cost.compiling:.1f} s",
        f"{row.cost.peak / 1e9:.2f}",
        row.check,
    ]


def _ratios(inputs: Inputs, parts: tuple[str, ...]) -> Table:
    rows = []
    for work, *arguments in (case for part in parts for case in _RACES.get(part, ())):
        try:
            rows += (found := list(map(_cells, _apart(work, inputs, *arguments))))
            say("\n".join(" | ".join(cells) for cells in found))
        except ModuleNotFoundError as error:
            say(f"Left out for want of {error.name}: see the bench extra and --torch-python.")
    header = ["Path", "Peer", "jaxspec", "Peer's", "Ratio", "Compile", "Peak GB"]
    return Table([*header, "Results"], rows)


def _growth(inputs: Inputs) -> Table:
    filters, rows = len(inputs.filters.names), []
    cases: dict[str, tuple] = {
        f"A generation of {POPULATION:,}, from {filters:,} filters": (
            growth.generation,
            POPULATION,
        ),
        "Ten times the population": (growth.generation, 10 * POPULATION),
        "Ten times the catalogue": (growth.generation, POPULATION, 10),
        "A population of a million": (growth.generation, 10**6),
        "Wiener, 1.2 megapixels": (growth.image, wiener.SIZE[0] // 10),
        "Ten times the image": (growth.image, wiener.SIZE[0]),
    }
    first: dict[Callable, float] = {}
    for name, (work, *arguments) in cases.items():
        seconds, cost = _apart(work, inputs, *arguments)
        times = f"{seconds / first.setdefault(work, seconds):.1f}"
        rows.append(
            [name, _seconds(seconds), times, f"{cost.compiling:.1f} s", f"{cost.peak / 1e9:.2f}"]
        )
    return Table(["Growth", "Time", "Times as long", "Compile", "Peak GB"], rows)


def main(
    parts: tuple[Part, ...] = get_args(Part),
    filters: str = "roscolux",
    scenes: str = "cave",
    torch_python: str = sys.executable,
) -> None:
    """With no network, use --filters generic --scenes synthetic.

    Args:
        torch_python: An interpreter that has PyTorch and NumPy.
    """
    runtime.compile_quickly()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch needs room too.
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    # This process never touches the device, which a child may need all of.
    inputs = _apart(load_inputs, filters, scenes, torch_python)
    print(_apart(machine))
    if "checks" in parts:
        found = _apart(checks.measure, inputs)
        print_table(Table(["Against float64", "Results"], list(found.items())))
    if _RACES.keys() & parts:
        print_table(_ratios(inputs, parts))
    if "loader" in parts:
        print_table(Table(["Loader's threads", "Batches a second"], _apart(loader.measure, inputs)))
    if "growth" in parts:
        print_table(_growth(inputs))


if __name__ == "__main__":
    tyro.cli(main)
