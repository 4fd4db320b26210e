"""The loop: steps, validation, the log and checkpoints. Run again, it goes on where it stopped."""

import contextlib
import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import psutil
from jax.sharding import Mesh

from jaxspec import cluster, devices
from jaxspec.console import progress, say
from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera
from jaxspec.reconstruct import Network
from jaxspec.settings import AugmentSettings, TrainingSettings
from jaxspec.training import interrupts
from jaxspec.training.batches import Sampler, prefetch, sharded_batch
from jaxspec.training.checkpoints import Checkpoint, Tally
from jaxspec.training.keeper import Keeper
from jaxspec.training.step import Learner, learning_rate, start, step_bytes, train_step
from jaxspec.training.store import Sample

_LINES = 200  # In the log, besides one for each epoch.
_STRETCH = 1.0  # Seconds of steps between looks at the clock and at signals.


class DivergedError(InputError):
    """A loss or a gradient is not finite."""


@dataclasses.dataclass(frozen=True)
class Task:
    camera: Camera
    sampler: Sampler
    validate: Callable[[Network], dict[str, float]]
    """Scores on the validation scenes, with at least `loss` and `psnr`."""
    settings: TrainingSettings
    augment: AugmentSettings
    key: jax.Array
    mesh: Mesh = dataclasses.field(default_factory=devices.batch_mesh)
    """The devices that share each batch."""


def train(task: Task, network: Network, folder: Path | None) -> Checkpoint:
    """Train to the last step, keeping the log, a checkpoint and the best network in `folder`.

    Of several processes, only the leader has a folder.
    """
    settings, keeper = task.settings, Keeper(folder)
    now = keeper.resume(Checkpoint(start(network, settings), network, Tally()))
    if now.tally.step:
        say(f"Resuming after step {now.tally.step:,} of {settings.steps:,}.")
    now = now._replace(last=devices.replicate(now.last, task.mesh))
    if now.tally.step < settings.steps:
        with progress("Compiling"):
            _check_memory(task, now.last)

    steps, length = range(now.tally.step, settings.steps), 1
    batches = prefetch(lambda step: sharded_batch(task.sampler, step, task.mesh), steps)
    with (
        interrupts.deferred() as asked_to_stop,
        progress("Training", settings.steps, now.tally.step) as (bar, row),
        contextlib.closing(batches),
    ):
        while now.tally.step < settings.steps:
            before = now.tally
            try:
                now = _record(task, _advance(task, now, batches, length), keeper)
            except FloatingPointError as error:
                raise DivergedError(
                    f"{error}{keeper.kept}; lower --training.learning-rate or set --training.clip, "
                    "with a new --out or --overwrite"
                ) from None
            bar.update(row, completed=now.tally.step)
            pace = (now.tally.seconds - before.seconds) / (now.tally.step - before.step)
            # Every process must take the same steps, and stop after the same one.
            stop, pace = cluster.from_all(asked_to_stop(), pace).max(axis=0)
            length = math.ceil(_STRETCH / max(pace, 1e-6))
            last, epoch_ended = now.tally.step == settings.steps, _place(settings, now.tally) == 0
            if stop or last or keeper.is_due(epoch_ended):
                keeper.keep(now)
            if stop:
                cluster.leave()
                raise KeyboardInterrupt
    return now


def _check_memory(task: Task, learner: Learner) -> None:
    """A step that does not fit would otherwise be killed without a word."""
    batch = sharded_batch(task.sampler, 0, task.mesh)
    needed = step_bytes(
        learner, task.camera, batch, task.key, 0, task.settings, task.augment, task.mesh
    )
    available = devices.device_memory() or psutil.virtual_memory().total
    require(
        needed < available,
        f"a training step needs {needed / 1e9:.0f} GB, and there are {available / 1e9:.0f}; lower "
        "--training.batch or --training.patch",
    )


def _place(settings: TrainingSettings, tally: Tally) -> int:
    """How many steps of this epoch are done."""
    return tally.step % settings.epoch_steps


def _interval(settings: TrainingSettings) -> int:
    return max(settings.steps // _LINES, 1)


def _advance(task: Task, now: Checkpoint, batches: Iterator[Sample], most: int) -> Checkpoint:
    """Take so many steps, or fewer if a line of the log falls due."""
    settings, tally, learner, started = task.settings, now.tally, now.last, time.perf_counter()
    place, interval = _place(settings, tally), _interval(settings)
    count = min(most, interval - place % interval, settings.epoch_steps - place)
    losses, waited, total = list[jax.Array](), 0.0, tally.unlogged_loss
    for step in range(tally.step, tally.step + count):
        asked = time.perf_counter()
        batch = next(batches)
        waited += time.perf_counter() - asked
        learner, loss = train_step(
            learner, task.camera, batch, task.key, step, settings, task.augment, task.mesh
        )
        # One step stays queued, so the device never idles and no more batches pile up on it.
        jax.block_until_ready(losses[-1:])
        losses.append(loss)
    for step, loss in zip(itertools.count(tally.step + 1), losses):
        total += _finite(float(loss), "the loss", step)
    tally = tally._replace(
        step=tally.step + count,
        seconds=tally.seconds + time.perf_counter() - started,
        input_seconds=tally.input_seconds + waited,
        unlogged_loss=total,
    )
    return Checkpoint(learner, now.best, tally)


def _record(task: Task, now: Checkpoint, keeper: Keeper) -> Checkpoint:
    """Do the validation and write the line of the log that fall due after this step."""
    settings, (last, best, tally) = task.settings, now
    epoch, place = divmod(tally.step - 1, settings.epoch_steps)
    ended, interval = place + 1 == settings.epoch_steps, _interval(settings)
    if not ended and (place + 1) % interval:
        return now
    line: dict = {
        "step": tally.step,
        "epoch": epoch + 1,
        "loss": tally.unlogged_loss / (place % interval + 1),
        "learning_rate": float(learning_rate(settings, tally.step - 1)),
        "seconds": round(tally.seconds, 2),
    }
    if ended:
        network = devices.local_copy(last.network)  # The next step overwrites the original.
        scores = line["validation"] = task.validate(network)
        _finite(sum(scores.values()), "the validation loss", tally.step)
        if not tally.best_step or scores["loss"] < tally.best_loss:
            best, tally = network, tally._replace(best_step=tally.step, best_loss=scores["loss"])
        say(
            f"Epoch {epoch + 1} of {settings.epochs}: validation loss {scores['loss']:.4f}, "
            f"{scores['psnr']:.2f} dB{' (best)' * (tally.best_step == tally.step)}"
        )
    keeper.log(line)
    return Checkpoint(last, best, tally._replace(unlogged_loss=0.0))


def _finite(value: float, name: str, step: int) -> float:
    if not math.isfinite(value):
        raise FloatingPointError(f"{name} is not finite at step {step:,}")
    return value
