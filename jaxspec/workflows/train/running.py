"""Running a training loop: its progress, log and checkpoints, and stopping it between steps."""

import contextlib
import json
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import psutil

from jaxspec import cluster, console, devices
from jaxspec.errors import require
from jaxspec.io.checkpoints import read_checkpoint, write_checkpoint
from jaxspec.io.run import LOG
from jaxspec.threads import ahead
from jaxspec.training.loop import Checkpoint, DivergedError, Line, Loop

type Callback = Callable[[Line], object]

_STRETCH = 1.0  # Seconds of steps between looks at the clock and at signals.
_PATIENCE = 60.0  # Seconds without a checkpoint, within a long epoch.
_THRIFT = 10  # Checkpoints are this many times further apart than one takes to write.


def run(
    loop: Loop,
    fresh: Checkpoint,
    folder: Path | None,
    publish: Callable[[Path, Any], None],
    callback: Callback | None = None,
    tuning: bool = False,
) -> Checkpoint:
    """Train to the last step, from the newest checkpoint or else from the start.

    Args:
        loop: What is trained, and on what.
        fresh: The start.
        folder: Where the log and the checkpoints go. Of several processes, only the leader has one.
        publish: Writes a model into that folder beside each checkpoint, for use in the meantime.
        callback: It is given each new line of the log.
        tuning: Whether the start is a model in its own right, to be kept if no epoch beats it.
    """
    plan = loop.plan
    now = _resumed(loop, read_checkpoint(folder, fresh) if folder else fresh)
    kept_step, stretch = now.history.done, 1
    last_saved, saving_time = time.monotonic(), 0.0

    def report(now: Checkpoint) -> None:
        line = now.history.log[-1]
        print(json.dumps(line), file=log, flush=True)
        if scores := line.get("validation"):
            epochs = math.ceil(plan.steps / plan.epoch_steps)
            title = f"Epoch {line['epoch']} of {epochs}" if line["step"] else "Before training"
            mark = " (best)" if now.history.best_step == line["step"] else ""
            psnr = f", {scores['psnr']:.2f} dB" if "psnr" in scores else ""
            console.say(f"{title}: validation loss {scores['loss']:.4g}{psnr}{mark}")
        if callback:
            callback(line)

    # On a CPU the steps need the cores themselves, and one loader keeps up with them.
    loaders = None if devices.device_memory() else 1
    steps = range(kept_step, plan.steps)
    batches = (
        ahead(loop.batch, steps, loaders) if loop.reads_ahead else (loop.batch(n) for n in steps)
    )
    with (
        _deferred_stops() as is_asked_to_stop,
        console.progress("Training", plan.steps, kept_step) as bar,
        contextlib.closing(batches),
        Path(folder / LOG if folder else os.devnull).open("w") as log,
    ):
        log.writelines(json.dumps(line) + "\n" for line in now.history.log)
        if tuning and not kept_step:
            report(now := loop.logged(now, {"step": 0, "epoch": 0}, validated=True))
        while (before := now.history).done < plan.steps:
            try:
                now = loop.advance(now, batches, stretch)
            except DivergedError as error:
                kept = f"; the last good checkpoint, of step {kept_step:,}, stays in {folder}"
                raise DivergedError(
                    f"{error}{kept if kept_step else ''}; lower the learning rate or clip the "
                    "gradient, with a new `out` or `overwrite`"
                ) from None
            step = now.history.done
            bar.advance(step - before.done)
            if not now.history.unlogged:
                report(now)
            # Every process must take the same steps, and stop after the same one.
            pace = (now.history.seconds - before.seconds) / (step - before.done)
            stop, pace = cluster.from_all(is_asked_to_stop(), pace).max(axis=0)
            stretch = math.ceil(_STRETCH / max(pace, 1e-6))
            wait = max(_THRIFT * saving_time, _PATIENCE if step % plan.epoch_steps else 0)
            started = time.monotonic()
            if folder and (stop or step == plan.steps or started - last_saved > wait):
                write_checkpoint(folder, now)
                shown = now.best if now.history.validation else devices.local_copy(now.last.model)
                publish(folder, shown)
                kept_step, last_saved = step, time.monotonic()
                saving_time = last_saved - started
            if stop:
                cluster.leave()
                raise KeyboardInterrupt
    cluster.leave()
    return now


def _resumed(loop: Loop, now: Checkpoint) -> Checkpoint:
    """Put the leader's state on every device, and refuse a step that would not fit in memory."""
    last, done = cluster.from_leader((now.last, now.history.done))
    if done := int(done):
        console.say(f"Resuming after step {done:,} of {loop.plan.steps:,}.")
    last = devices.replicate(last, loop.mesh)
    with console.progress("Compiling"):
        needed = loop.memory(last, loop.batch(0))
    available = devices.device_memory() or psutil.virtual_memory().total
    require(
        needed < available,
        f"a training step needs {needed / 1e9:.0f} GB, and there are {available / 1e9:.0f}; "
        "make the batch or its patches smaller",
    )
    size = sum(getattr(leaf, "nbytes", 0) for leaf in jax.tree.leaves(now[:2]))
    console.say_disk_use("Checkpoints", 2 * size)  # The old one stays until the new one is whole.
    return Checkpoint(last, now.best, now.history._replace(done=done))


@contextlib.contextmanager
def _deferred_stops() -> Iterator[Callable[[], bool]]:
    """Hold back Ctrl-C and a scheduler's SIGTERM. The function yielded says whether one came.

    A second signal is not held back.
    """
    asked = threading.Event()

    def ask(*_: object) -> None:
        if asked.is_set():
            raise KeyboardInterrupt
        asked.set()

    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():  # No other gets signals.
            for stop in signal.SIGINT, signal.SIGTERM:
                restore.callback(signal.signal, stop, signal.signal(stop, ask))
        yield asked.is_set
    if asked.is_set():
        raise KeyboardInterrupt
