"""What a training run writes as it goes: its log, its checkpoints and its best system."""

import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxspec import cluster
from jaxspec.errors import InputError
from jaxspec.io.run import CHECKPOINTS, LOG
from jaxspec.training import log
from jaxspec.training.step import TrainState

_TREES = "last", "best"
_PATIENCE = 60.0  # Seconds without a checkpoint, within a long epoch.
_THRIFT = 10  # Checkpoints are this many times further apart than one takes to write.


class Progress(NamedTuple):
    """How far a run has come."""

    step: int = 0
    """How many are done."""
    seconds: float = 0.0
    """In steps, without validation or checkpoints."""
    input_seconds: float = 0.0
    """The part of that which went in waiting for a batch."""
    unlogged_loss: float = 0.0
    """The sum over the steps since the log's last line."""
    best_step: int = 0
    best_loss: float | None = None
    """None until a model has been validated."""


class Checkpoint(NamedTuple):
    """Everything that a run needs to go on."""

    last: TrainState
    best: Any
    """The one with the least validation loss."""
    progress: Progress


class CheckpointManager:
    """Keeps the newest checkpoint. Without a folder, as in all but the leader, it writes nothing.

    Args:
        folder: The unfinished run's.
        publish: Writes a model into that folder beside the checkpoint, for use in the meantime.
    """

    def __init__(self, folder: Path | None, publish: Callable[[Path, Any], None]) -> None:
        self._folder, self._publish, self._step = folder, publish, 0
        self._written, self._took = time.monotonic(), 0.0
        self.lines: list[dict[str, Any]] = []

    def resume(self, fresh: Checkpoint) -> Checkpoint:
        """Return the newest checkpoint, or else `fresh`. The leader reads it for all."""
        now = fresh
        if self._folder:
            now = self._restore(fresh) if (self._folder / CHECKPOINTS).exists() else fresh
            log.rewind(self._folder / LOG, now.progress.step)
            self.lines = log.read(self._folder / LOG)
        last, step = cluster.from_leader((now.last, now.progress.step))
        self._step = int(step)
        return Checkpoint(last, now.best, now.progress._replace(step=self._step))

    def log(self, line: dict[str, Any]) -> None:
        """Add a line to the log."""
        self.lines.append(line)
        if self._folder:
            log.append(self._folder / LOG, line)

    def is_due(self, epoch_ended: bool) -> bool:
        """Check whether enough time has passed since the last checkpoint."""
        waited = time.monotonic() - self._written
        return waited > max(_THRIFT * self._took, 0 if epoch_ended else _PATIENCE)

    def save(self, checkpoint: Checkpoint) -> None:
        """Add a checkpoint, which appears whole or not at all, and then delete the older one."""
        if not self._folder:
            return
        import orbax.checkpoint as ocp

        (last, best), progress = jax.device_get(checkpoint[:2]), checkpoint.progress
        self._step, started = progress.step, time.monotonic()
        trees = {
            "last": ocp.args.PyTreeSave(_by_path(last)),
            "best": ocp.args.PyTreeSave(_by_path(best)),
        }
        self._orbax.save(
            self._step, args=ocp.args.Composite(**trees), custom_metadata=progress._asdict()
        )
        self._publish(self._folder, last.model if progress.best_loss is None else best)
        self._written = time.monotonic()
        self._took = self._written - started

    @property
    def kept(self) -> str:
        """Words for the message of a run that fails."""
        if not self._step:
            return ""
        return f"; the last good checkpoint, of step {self._step:,}, stays in {self._folder}"

    @functools.cached_property
    def _orbax(self) -> Any:
        """For the leader alone, which holds all the weights."""
        import orbax.checkpoint as ocp  # It is slow to import.

        assert self._folder
        (path := self._folder.resolve() / CHECKPOINTS).mkdir(exist_ok=True)
        leader = {0} if jax.process_count() > 1 else None
        alone = ocp.options.MultiprocessingOptions(active_processes=leader)
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1,
            create=False,
            cleanup_tmp_directories=True,
            enable_async_checkpointing=False,
            multiprocessing_options=alone,
        )
        handlers = {n: ocp.PyTreeCheckpointHandler(multiprocessing_options=alone) for n in _TREES}
        return ocp.CheckpointManager(path, options=options, item_handlers=handlers)

    def _restore(self, fresh: Checkpoint) -> Checkpoint:
        """Read the newest checkpoint onto the host, so that any devices can take it."""
        import orbax.checkpoint as ocp

        trees, on_host = dict(zip(_TREES, fresh, strict=False)), ocp.RestoreArgs(np.ndarray)
        wanted = {
            name: ocp.args.PyTreeRestore(restore_args=dict.fromkeys(_by_path(tree), on_host))
            for name, tree in trees.items()
        }
        try:
            if (step := self._orbax.latest_step()) is None:
                return fresh
            loaded = self._orbax.restore(step, args=ocp.args.Composite(**wanted))
            progress = Progress(**self._orbax.metadata(step).custom_metadata)
        except Exception as error:  # Orbax and TensorStore raise plain ones.
            raise InputError(
                f"{self._folder}/{CHECKPOINTS}: damaged; restore it, or delete it to start again"
            ) from error
        last, best = (
            jax.tree.unflatten(jax.tree.structure(tree), map(loaded[name].get, _by_path(tree)))
            for name, tree in trees.items()
        )
        return Checkpoint(last, best, progress)


def _by_path(tree: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}
