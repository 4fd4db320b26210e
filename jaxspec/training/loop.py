"""The loop of any training: steps, and the validation and lines of the log that fall due."""

import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
from jax.sharding import Mesh

from jaxspec.devices import local_copy
from jaxspec.errors import InputError
from jaxspec.training.plan import Plan
from jaxspec.training.step import TrainState

type Line = dict[str, Any]
"""A line of the log, as docs/run-folder.md describes it."""

_LINES = 200  # In the log, besides one for each epoch.


class DivergedError(InputError):
    """A loss or a gradient is not finite."""


class History(NamedTuple):
    """The course of a training run so far.

    Attributes:
        log: Its lines.
        done: How many steps are done.
        seconds: The time in steps, without compilation, validation or checkpoints.
        input_seconds: The part of that which went in waiting for a batch.
        unlogged: The losses since the log's last line.
    """

    log: Sequence[Line] = ()
    done: int = 0
    seconds: float = 0.0
    input_seconds: float = 0.0
    unlogged: Sequence[float] = ()

    @property
    def step(self) -> list[int]:
        """The step of each entry in `loss`."""
        return [line["step"] for line in self.log if "loss" in line]

    @property
    def loss(self) -> list[float]:
        """The mean training loss between each line of the log and the line before."""
        return [line["loss"] for line in self.log if "loss" in line]

    @property
    def validation(self) -> list[Line]:
        """The `step` and `loss` after each epoch, and with a truth the `psnr` and `mrae`."""
        return [{"step": n["step"], **n["validation"]} for n in self.log if "validation" in n]

    @property
    def best(self) -> Line:
        """The validation with the least loss, whose weights are kept."""
        return min(self.validation, key=lambda scores: scores["loss"])

    @property
    def best_step(self) -> int:
        """The step of that validation."""
        return self.best["step"]


class Checkpoint(NamedTuple):
    """All that a run needs to go on: its `last` state, its `best` model and its history."""

    last: TrainState
    best: Any
    history: History = History()


@dataclasses.dataclass(frozen=True)
class Loop:
    """What is trained, and on what.

    Attributes:
        plan: How many steps there are.
        mesh: The devices that share each batch.
        batch: Makes a step's batch, from nothing but its number.
        take: From a state, which it may write over, a batch and the step's number, to the next
            state and the loss before it.
        memory: From a state and a batch to the bytes that a step takes on a device.
        validate: From a model to its scores, with at least `loss`.
        reads_ahead: Whether other threads may make the batches. None may run the user's code.
    """

    plan: Plan
    mesh: Mesh
    batch: Callable[[int], Any]
    take: Callable[[TrainState, Any, int], tuple[TrainState, jax.Array]]
    memory: Callable[[TrainState, Any], int]
    validate: Callable[[Any], dict[str, float]]
    reads_ahead: bool = True

    def advance(self, now: Checkpoint, batches: Iterator[Any], most: int) -> Checkpoint:
        """Take so many steps, or fewer if a line of the log falls due, which is then added."""
        plan, (state, best, history) = self.plan, now
        interval = max(plan.steps // _LINES, 1)
        epoch, place = divmod(history.done, plan.epoch_steps)
        epoch_end = min((epoch + 1) * plan.epoch_steps, plan.steps)
        line_due = min(history.done + interval - place % interval, epoch_end)
        done = min(history.done + most, line_due)

        started, waited, losses = time.perf_counter(), 0.0, list[jax.Array]()
        for step in range(history.done, done):
            asked = time.perf_counter()
            batch = next(batches)
            waited += time.perf_counter() - asked
            state, loss = self.take(state, batch, step)
            # One step stays queued, so the device never idles and no more batches pile up on it.
            jax.block_until_ready(losses[-1:])
            losses.append(loss)
        unlogged = [*history.unlogged]
        for step, loss in enumerate(losses, history.done + 1):
            unlogged.append(_finite(float(loss), "the loss", step))
        seconds = history.seconds + time.perf_counter() - started
        history = History(history.log, done, seconds, history.input_seconds + waited, unlogged)
        now = Checkpoint(state, best, history)
        if done < line_due:
            return now
        line: Line = {"step": done, "epoch": epoch + 1, "loss": statistics.fmean(unlogged)}
        if plan.learning_rate:
            line["learning_rate"] = float(plan.learning_rate(done - 1))
        return self.logged(now, line | {"seconds": round(seconds, 2)}, done == epoch_end)

    def logged(self, now: Checkpoint, line: Line, validated: bool) -> Checkpoint:
        """Add a line to the log. If it is `validated`, the last model may become the best."""
        last, best, history = now
        history = history._replace(log=[*history.log, line], unlogged=())
        if validated:
            model = local_copy(last.model)  # The next step writes over the original.
            line["validation"] = self.validate(model)
            _finite(sum(line["validation"].values()), "the validation loss", history.done)
            best = model if history.best_step == history.done else best
        return Checkpoint(last, best, history)


def _finite(value: float, name: str, step: int) -> float:
    if not math.isfinite(value):
        raise DivergedError(f"{name} is not finite at step {step:,}")
    return value
