"""The time and peak memory of every command and function, with empty caches and with warm ones.

python -m benchmarks.waiting [--only design view ...] [--against CHECKOUT]
"""

import contextlib
import dataclasses
import os
import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil
import tyro

import jaxspec
from benchmarks.waiting import cases
from benchmarks.waiting.inputs import write_frames, write_inputs
from jaxspec.console import say
from jaxspec.io.places import data_folder
from jaxspec.report.table import Table
from jaxspec.report.terminal import print_table

_PATIENCE = 5  # The older version is stopped once it has taken so many times as long.
_WORTH_REPEATING = 45  # Seconds. Caches spare a longer command little.
_SAMPLING = 0.02  # Seconds.
_TWO_CALLS = """
import shutil, time, jaxspec as js
{}
for _ in range(2):
    shutil.rmtree('out', ignore_errors=True)
    started = time.perf_counter()
    {}
    print(time.perf_counter() - started)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float
    stopped: bool
    output: str


@dataclasses.dataclass(frozen=True)
class Version:
    """A checkout, with a folder of its own to work in."""

    checkout: Path
    folder: Path

    def run(self, *arguments: str, cold: bool, limit: float = 3600) -> Cost:
        """Run Python, in a process of its own."""
        for name in ["out", *["cache"] * cold, *{"model"} & {arguments[-1]}]:
            shutil.rmtree(self.folder / name, ignore_errors=True)
        own = {"PYTHONPATH": str(self.checkout), "JAXSPEC_CACHE": str(self.folder / "cache")}
        own["JAXSPEC_DATA"] = str(data_folder())  # It would follow the cache, and be emptied.
        started, log = time.perf_counter(), self.folder / "log.txt"
        with log.open("w") as file:
            command, environment = [sys.executable, *arguments], os.environ | own
            process = psutil.Popen(
                command, stdout=file, stderr=file, cwd=self.folder, env=environment
            )
        peak = cpu = 0.0
        # It is sampled, as the system's own peak for a child starts from that of its parent.
        with contextlib.suppress(psutil.Error):
            while process.poll() is None and time.perf_counter() - started < limit:
                peak, cpu = max(peak, process.memory_info().rss / 1e9), sum(process.cpu_times()[:2])
                time.sleep(_SAMPLING)
        seconds = time.perf_counter() - started
        if stopped := seconds >= limit:
            process.kill()
        status, output = process.wait(), log.read_text()
        # A small frame may suit another phase by chance. Stating the phase would skip the check.
        asked = output.count("give --phase") == 1 and "jaxspec: 1 of 200 files failed" in output
        if status and not (stopped or asked):
            raise SystemExit(f"{shlex.join(arguments)} failed:\n{output}")
        return Cost(seconds, cpu, peak, stopped, output)

    def command(self, name: str, cold: bool, limit: float = 3600) -> Cost:
        """Run one of the cases, after making the model and the frames if it needs them."""
        arguments = shlex.split(cases.COMMANDS[name])
        if {"--model", "--camera", "demosaic"} & set(arguments):
            self.make_model()
        return self.run("-m", "jaxspec", *arguments, cold=cold, limit=limit)

    def make_model(self) -> None:
        if not (self.folder / "model").exists():
            self.command("design", cold=True)
        if not (self.folder / "frames").exists():
            write_frames(self.folder, self.folder / "model")


def command_row(name: str, ours: Version, older: Version | None, limit: float) -> list[str]:
    cold = name != cases.WARM_ONLY
    first = ours.command(name, cold)
    row = [name, f"{first.seconds:.1f}", f"{first.cpu_seconds:.1f}", f"{first.gigabytes:.2f}"]
    again = cold and name != "design" and first.seconds < _WORTH_REPEATING
    row.append(f"{ours.command(name, False).seconds:.1f}" if again else "")
    if not (older and name in cases.COMPARED):
        return [*row, "", "", ""]
    old = older.command(name, cold, min(_PATIENCE * first.seconds, limit))
    figures = f"{old.seconds:.1f}", f"{old.gigabytes:.2f}", f"{old.seconds / first.seconds:.2f}"
    return row + ["over " * old.stopped + figure for figure in figures]


def function_row(name: str, ours: Version) -> list[str]:
    ours.make_model()
    cost = ours.run("-c", _TWO_CALLS.format(*cases.FUNCTIONS[name]), cold=True)
    calls = (f"{float(line):.2f}" for line in cost.output.splitlines() if _is_number(line))
    return [name, *calls, f"{cost.gigabytes:.2f}"]


def _is_number(line: str) -> bool:
    return line[:1].isdigit() and " " not in line


def main(only: tuple[str, ...] = ("",), against: Path | None = None, limit: float = 240) -> None:
    """It needs CAVE and the libraries, and 8 GB in the temporary folder.

    Args:
        only: Time the cases whose names start with one of these.
        against: A checkout of an older version, which takes turns with this one.
        limit: The most seconds that it gets for one command.
    """
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(inputs := Path(folder))
        for name in ("ours", "older"):
            (inputs / name).mkdir()
        ours = Version(Path(jaxspec.__file__).parents[1], inputs / "ours")
        older = Version(against.resolve(), inputs / "older") if against else None
        commands, functions = [], []
        for name in (name for name in cases.COMMANDS if name.startswith(only)):
            commands.append(command_row(name, ours, older, limit))
            say(" | ".join(commands[-1]))
        for name in (name for name in cases.FUNCTIONS if name.startswith(only)):
            functions.append(function_row(name, ours))
            say(" | ".join(functions[-1]))
    own = ["Seconds", "Of CPU", "Peak GB", "Warm"]
    print_table(Table(["Command", *own, "Older: seconds", "Peak GB", "Ratio"], commands))
    print_table(Table(["Function", "First call", "Second", "Peak GB"], functions))


if __name__ == "__main__":
    tyro.cli(main)
