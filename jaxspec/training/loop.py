"""The loop: steps, validation, the log and checkpoints. Run again, it goes on where it stopped."""

import contextlib
import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, Protocol, runtime_checkable

import jax
import psutil
from jax.sharding import Mesh

from jaxspec import cluster, console, devices
from jaxspec.errors import InputError, require
from jaxspec.threads import ahead
from jaxspec.training import interrupts
from jaxspec.training.checkpoints import Checkpoint, CheckpointManager, Progress
from jaxspec.training.plan import Plan
from jaxspec.training.step import TrainState

_LINES = 200  # In the log, besides one for each epoch.
_STRETCH = 1.0  # Seconds of steps between looks at the clock and at signals.


class DivergedError(InputError):
    """A loss or a gradient is not finite."""


@runtime_checkable
class Steps(Protocol):
    """What is trained, and on what."""

    @property
    def mesh(self) -> Mesh:
        """The devices that share each batch."""
        ...

    def batch(self, step: int) -> Any:
        """Make a step's batch, which depends on nothing but its number."""
        ...

    def take(self, state: TrainState, batch: Any, step: int) -> tuple[TrainState, jax.Array]:
        """Take a step, which may write over `state`. Also returns the loss before it."""
        ...

    def memory(self, state: TrainState) -> int:
        """Compile a step, and give the bytes that it takes on a device."""
        ...


@dataclasses.dataclass(frozen=True)
class Loop:
    """What a run's steps share.

    Attributes:
        plan: How many there are.
        steps: What each does.
        validate: Scores a model on the validation scenes, with at least `loss` and `psnr`.
        manager: Keeps the log and the checkpoints.
        tuning: Whether the start is a model in its own right, to be kept if no epoch beats it.
    """

    plan: Plan
    steps: Steps
    validate: Callable[[Any], dict[str, float]]
    manager: CheckpointManager
    tuning: bool = False

    def run(self, state: TrainState) -> Checkpoint:
        """Train from this state, or from the newest checkpoint, to the last step."""
        plan, manager = self.plan, self.manager
        now = manager.resume(Checkpoint(state, state.model, Progress()))
        if now.progress.step:
            console.say(f"Resuming after step {now.progress.step:,} of {plan.steps:,}.")
        elif self.tuning:
            now = self._validated(now, line := {"step": 0, "epoch": 0}, "Before training")
            if not manager.lines:
                manager.log(line)
        now = now._replace(last=devices.replicate(now.last, self.steps.mesh))
        if now.progress.step < plan.steps:
            with console.progress("Compiling"):
                self._check_memory(now.last)
            sizes = (getattr(leaf, "nbytes", 0) for leaf in jax.tree.leaves((now.last, now.best)))
            console.say_disk_use(
                "Checkpoints", 2 * sum(sizes)
            )  # The old stays until the new is whole.

        steps, length = range(now.progress.step, plan.steps), 1
        # On a CPU the steps need the cores themselves, and one loader keeps up with them.
        batches = ahead(self.steps.batch, steps, None if devices.device_memory() else 1)
        with (
            interrupts.deferred() as asked_to_stop,
            console.progress("Training", plan.steps, now.progress.step) as bar,
            contextlib.closing(batches),
        ):
            while (before := now.progress).step < plan.steps:
                now = self._record(self._advance(now, batches, length))
                bar.advance((step := now.progress.step) - before.step)
                pace = (now.progress.seconds - before.seconds) / (step - before.step)
                # Every process must take the same steps, and stop after the same one.
                stop, pace = cluster.from_all(asked_to_stop(), pace).max(axis=0)
                length = math.ceil(_STRETCH / max(pace, 1e-6))
                if stop or step == plan.steps or manager.is_due(step % plan.epoch_steps == 0):
                    manager.save(now)
                if stop:
                    cluster.leave()
                    raise KeyboardInterrupt
        return now

    @property
    def _interval(self) -> int:
        return max(self.plan.steps // _LINES, 1)

    def _check_memory(self, state: TrainState) -> None:
        """Refuse a step that does not fit in memory, which would be killed without a word."""
        needed = self.steps.memory(state)
        available = devices.device_memory() or psutil.virtual_memory().total
        require(
            needed < available,
            f"a training step needs {needed / 1e9:.0f} GB, and there are {available / 1e9:.0f}; "
            "make the batch or its patches smaller",
        )

    def _advance(self, now: Checkpoint, batches: Iterator[Any], most: int) -> Checkpoint:
        """Take so many steps, or fewer if a line of the log falls due."""
        plan, (state, best, progress), started = self.plan, now, time.perf_counter()
        place, left = progress.step % plan.epoch_steps, plan.steps - progress.step
        count = min(most, self._interval - place % self._interval, plan.epoch_steps - place, left)
        losses, waited, total = list[jax.Array](), 0.0, progress.unlogged_loss
        for step in range(progress.step, progress.step + count):
            asked = time.perf_counter()
            batch = next(batches)
            waited += time.perf_counter() - asked
            state, loss = self.steps.take(state, batch, step)
            # One step stays queued, so the device never idles and no more batches pile up on it.
            jax.block_until_ready(losses[-1:])
            losses.append(loss)
        for step, loss in zip(itertools.count(progress.step + 1), losses):
            total += self._finite(float(loss), "the loss", step)
        progress = progress._replace(
            step=progress.step + count,
            seconds=progress.seconds + time.perf_counter() - started,
            input_seconds=progress.input_seconds + waited,
            unlogged_loss=total,
        )
        return Checkpoint(state, best, progress)

    def _record(self, now: Checkpoint) -> Checkpoint:
        """Do the validation and write the line of the log that fall due after this step."""
        plan, progress, step = self.plan, now.progress, now.progress.step
        epoch, place = divmod(step - 1, plan.epoch_steps)
        ended = place + 1 == plan.epoch_steps or step == plan.steps
        if not ended and (place + 1) % self._interval:
            return now
        loss = progress.unlogged_loss / (place % self._interval + 1)
        line: dict = {"step": step, "epoch": epoch + 1, "loss": loss}
        if plan.learning_rate:
            line["learning_rate"] = float(plan.learning_rate(step - 1))
        line["seconds"] = round(progress.seconds, 2)
        if ended:
            epochs = math.ceil(plan.steps / plan.epoch_steps)
            now = self._validated(now, line, f"Epoch {epoch + 1} of {epochs}")
        self.manager.log(line)
        return now._replace(progress=now.progress._replace(unlogged_loss=0.0))

    def _validated(self, now: Checkpoint, line: dict, title: str) -> Checkpoint:
        """Score the last model into a line of the log, and keep it if it is the best."""
        last, best, progress = now
        model = devices.local_copy(last.model)  # The next step overwrites the original.
        scores = line["validation"] = self.validate(model)
        self._finite(sum(scores.values()), "the validation loss", progress.step)
        if progress.best_loss is None or scores["loss"] < progress.best_loss:
            best = model
            progress = progress._replace(best_step=progress.step, best_loss=scores["loss"])
        mark = " (best)" if best is model else ""
        console.say(f"{title}: validation loss {scores['loss']:.4f}, {scores['psnr']:.2f} dB{mark}")
        return Checkpoint(last, best, progress)

    def _finite(self, value: float, name: str, step: int) -> float:
        if not math.isfinite(value):
            raise DivergedError(f"{name} is not finite at step {step:,}{self.manager.kept}")
        return value
