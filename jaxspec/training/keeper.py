"""What a training run writes as it goes: its log, checkpoints and best weights."""

import time
from pathlib import Path
from typing import Any

import jax

from jaxspec import cluster
from jaxspec.io import hdf5
from jaxspec.io.run import CHECKPOINTS, LOG, MODEL
from jaxspec.training import checkpoints, log
from jaxspec.training.checkpoints import Checkpoint

_PATIENCE = 60.0  # Seconds without a checkpoint, within a long epoch.
_THRIFT = 10  # Checkpoints are this many times further apart than one takes to write.


class Keeper:
    """It writes nothing without a folder, as in every process but the leader."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._step = folder, 0
        self._written, self._took = time.monotonic(), 0.0

    def resume(self, fresh: Checkpoint) -> Checkpoint:
        """The newest checkpoint, or `fresh`. The leader reads it for all."""
        now = fresh
        if self._folder:
            now = checkpoints.restore(self._folder / CHECKPOINTS, fresh)
            log.rewind(self._folder / LOG, now.tally.step)
        last, step = cluster.from_leader((now.last, now.tally.step))
        self._step = int(step)
        return Checkpoint(last, now.best, now.tally._replace(step=self._step))

    def log(self, line: dict[str, Any]) -> None:
        if self._folder:
            log.append(self._folder / LOG, line)

    def is_due(self, epoch_ended: bool) -> bool:
        waited = time.monotonic() - self._written
        return waited > max(_THRIFT * self._took, 0 if epoch_ended else _PATIENCE)

    def keep(self, checkpoint: Checkpoint) -> None:
        if self._folder:
            self._step, started = checkpoint.tally.step, time.monotonic()
            last, best = jax.device_get((checkpoint.last, checkpoint.best))
            checkpoints.save(self._folder / CHECKPOINTS, Checkpoint(last, best, checkpoint.tally))
            hdf5.save(self._folder / MODEL, best if checkpoint.tally.best_step else last.network)
            self._written = time.monotonic()
            self._took = self._written - started

    @property
    def kept(self) -> str:
        """For the message of a run that fails."""
        if not self._step:
            return ""
        return f"; the last good checkpoint, of step {self._step:,}, stays in {self._folder}"
