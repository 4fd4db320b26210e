"""Timing jaxspec and a peer in turns, so that a machine's changing pace falls on both."""

import concurrent.futures
import dataclasses
import os
import platform
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import psutil

type Work = Callable[[], Any]


class Cost(NamedTuple):
    """What jaxspec needs apart from its running time."""

    compiling: float
    """Seconds by which the first call was slower than the second."""
    peak: int
    """Bytes: of the whole process during a call, or the most that the accelerator has held."""


@dataclasses.dataclass(frozen=True)
class Row:
    path: str
    peer: str
    seconds: float
    peer_seconds: float
    cost: Cost
    check: str
    """How the results compare. A benchmark fails if they differ by more than it allows."""
    gave_up: bool = False
    """Whether the peer was stopped before it got there."""


def timed(work: Work) -> tuple[float, Any]:
    started = time.perf_counter()
    result = jax.block_until_ready(work())
    return time.perf_counter() - started, result


def warm_up(work: Work) -> tuple[Cost, Any]:
    """Call it before a peer is set up, so that the memory is jaxspec's own."""
    first, process, peak = timed(work)[0], psutil.Process(), 0
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        running = thread.submit(timed, work)
        while not peak or concurrent.futures.wait([running], 0.002).not_done:
            peak = max(peak, process.memory_info().rss)
    second, result = running.result()
    on_board = (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
    return Cost(max(first - second, 0), on_board or peak), result


def race(*works: Work, rounds: int = 5) -> list[float]:
    """The median seconds of each, after all have been called once elsewhere."""
    return np.median([[timed(work)[0] for work in works] for _ in range(rounds)], axis=0).tolist()


def differ_by(actual: Any, expected: Any, allowed: float) -> str:
    """The largest difference, as a part of the largest value."""
    difference = float(np.max(np.abs(np.asarray(actual) - expected)) / np.max(np.abs(expected)))
    if not difference <= allowed:
        raise AssertionError(f"the results differ by {difference:.1e}; {allowed:.0e} is allowed")
    return f"differ by {difference:.0e}"


def machine() -> str:
    device = jax.local_devices()[0]
    name = f"{os.cpu_count()} {platform.machine()} threads"
    if device.platform != "cpu":
        name = f"{jax.local_device_count()} x {device.device_kind}"
    return f"{name}, JAX {jax.__version__}"
