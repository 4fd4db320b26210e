"""The loop: steps, validation, the log and checkpoints. Run again, it goes on where it stopped."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable
from pathlib import Path

import jax
import psutil

from jaxspec.console import progress, say
from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera
from jaxspec.io import hdf5
from jaxspec.io.run import CHECKPOINTS, LOG, MODEL
from jaxspec.reconstruct import Network
from jaxspec.settings import AugmentSettings, TrainingSettings
from jaxspec.training import checkpoints, interrupts, log
from jaxspec.training.batches import prefetch
from jaxspec.training.checkpoints import Checkpoint, Tally
from jaxspec.training.step import Learner, learning_rate, start, step_bytes, train_step
from jaxspec.training.store import Sample

_LINES = 200  # In the log, besides one for each epoch.
_PATIENCE = 60.0  # Seconds without a checkpoint, within a long epoch.
_THRIFT = 10  # Checkpoints are this many times further apart than one takes to write.


@dataclasses.dataclass(frozen=True)
class Task:
    camera: Camera
    batch_at: Callable[[int], Sample]
    validate: Callable[[Network], dict[str, float]]
    """Scores on the validation scenes, with at least `loss` and `psnr`."""
    settings: TrainingSettings
    augment: AugmentSettings
    key: jax.Array


def train(task: Task, network: Network, folder: Path) -> Checkpoint:
    """Train to the last step, keeping the log, a checkpoint and the best network in `folder`."""
    # Placed as a step's results will be, or the second step would compile again.
    settings, learner = (
        task.settings,
        jax.device_put(start(network, task.settings), jax.local_devices()[0]),
    )
    fresh = Checkpoint(learner, learner.network, Tally())
    now = good = checkpoints.restore(folder / CHECKPOINTS, fresh)
    del fresh, learner
    if now.tally.step:
        say(f"Resuming after step {now.tally.step:,} of {settings.steps:,}.")
    log.rewind(folder / LOG, now.tally.step)
    keeper = _Keeper(folder, now.tally.step)

    if now.tally.step < settings.steps:
        with progress("Compiling"):
            _check_memory(task, now.last)
    steps = range(now.tally.step, settings.steps)
    batches = prefetch(lambda step: jax.device_put(task.batch_at(step)), steps)
    with (
        interrupts.deferred() as stop_if_asked,
        progress("Training", settings.steps, now.tally.step) as (bar, row),
        contextlib.closing(batches),
    ):
        try:
            for batch in batches:
                # Weights are known to be good only once a step or a validation has used them.
                good, now = now, _advance(task, now, batch, folder)
                epoch_ended = now.tally.step % settings.epoch_steps == 0
                good = now if epoch_ended else good
                if keeper.is_due(epoch_ended):
                    keeper.keep(good)
                bar.advance(row)
                stop_if_asked()
        except FloatingPointError as error:
            kept = f"; the last good checkpoint, of step {good.tally.step:,}, stays in {folder}"
            raise InputError(
                f"{error} at step {now.tally.step + 1:,}{kept if good.tally.step else ''}; lower "
                "--training.learning-rate or set --training.clip, with a new --out or --overwrite"
            ) from None
        finally:
            keeper.keep(good)
    return now


def _check_memory(task: Task, learner: Learner) -> None:
    """A step that does not fit would otherwise be killed without a word."""
    batch, device = jax.device_put(task.batch_at(0)), jax.local_devices()[0]
    needed = step_bytes(learner, task.camera, batch, task.key, task.settings, task.augment)
    on_board = (device.memory_stats() or {}).get("bytes_limit")
    available = on_board or psutil.virtual_memory().total
    require(
        needed < available,
        f"a training step needs {needed / 1e9:.0f} GB, and there are {available / 1e9:.0f}; lower "
        "--training.batch or --training.patch",
    )


def _advance(task: Task, now: Checkpoint, batch: Sample, folder: Path) -> Checkpoint:
    """Take one step, with the validation and the line of the log that fall due on it."""
    settings, tally, started = task.settings, now.tally, time.perf_counter()
    learner, loss = train_step(
        now.last, task.camera, batch, task.key, tally.step, settings, task.augment
    )
    total = tally.unlogged_loss + _finite(float(loss), "the loss")
    step, best, entry = tally.step + 1, now.best, {}
    epoch, place = divmod(tally.step, settings.epoch_steps)

    if step % settings.epoch_steps == 0:
        scores = entry["validation"] = task.validate(learner.network)
        _finite(sum(scores.values()), "the validation loss")
        if not tally.best_step or scores["loss"] < tally.best_loss:
            best, tally = learner.network, tally._replace(best_step=step, best_loss=scores["loss"])
        say(
            f"Epoch {epoch + 1} of {settings.epochs}: validation loss {scores['loss']:.4f}, "
            f"{scores['psnr']:.2f} dB{' (best)' * (tally.best_step == step)}"
        )

    seconds = tally.seconds + time.perf_counter() - started
    interval = max(settings.steps // _LINES, 1)
    if entry or (place + 1) % interval == 0:
        line = {
            "step": step,
            "epoch": epoch + 1,
            "loss": total / (place % interval + 1),
            "learning_rate": float(learning_rate(settings, step - 1)),
            "seconds": round(seconds, 2),
        }
        log.append(folder / LOG, line | entry)
        total = 0.0
    return Checkpoint(
        learner, best, tally._replace(step=step, seconds=seconds, unlogged_loss=total)
    )


def _finite(value: float, name: str) -> float:
    if not math.isfinite(value):
        raise FloatingPointError(f"{name} is not finite")
    return value


class _Keeper:
    """Writes checkpoints, but not so often that they slow the training."""

    def __init__(self, folder: Path, step: int) -> None:
        self._folder, self._step = folder, step
        self._written, self._took = time.monotonic(), 0.0

    def is_due(self, epoch_ended: bool) -> bool:
        waited = time.monotonic() - self._written
        return waited > max(_THRIFT * self._took, 0 if epoch_ended else _PATIENCE)

    def keep(self, checkpoint: Checkpoint) -> None:
        if checkpoint.tally.step > self._step:
            self._step, started = checkpoint.tally.step, time.monotonic()
            checkpoints.save(self._folder / CHECKPOINTS, checkpoint)
            usable = checkpoint.best if checkpoint.tally.best_step else checkpoint.last.network
            hdf5.save(self._folder / MODEL, usable)
            self._written = time.monotonic()
            self._took = self._written - started
