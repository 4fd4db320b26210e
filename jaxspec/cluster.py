"""One command as several processes, through `jax.distributed`.

Process 0 leads: it alone prints, and reads and writes the run folder. The others lend their devices
to the shared part of the work. With one process, every function here does the obvious.
"""

import atexit
import contextlib
import os
import sys
from importlib.util import find_spec

import jax
import numpy as np
import psutil
from jax.experimental import multihost_utils

from jaxspec import console
from jaxspec.errors import require

_BY_HAND = "JAX_COORDINATOR_ADDRESS", "JAX_NUM_PROCESSES", "JAX_PROCESS_ID"
_LAUNCHERS = "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE"
_ORTE = "OMPI_MCA_orte_hnp_uri"  # Only Open MPI 4 sets it.

_membership = contextlib.ExitStack()


def join() -> None:
    """Meet the other processes, if `srun`, `mpirun` or the environment says that there are any."""
    address, count, rank = (os.environ.get(name, "") for name in _BY_HAND)
    if not (count or rank or _was_launched()):
        return
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    if count or rank:
        require(
            ":" in address and count.isdecimal() and rank.isdecimal() and int(rank) < int(count),
            "set {} to HOST:PORT, {} to a count, and {} to a number below it".format(*_BY_HAND),
        )
        jax.distributed.initialize(
            address,
            int(count),
            int(rank),
            cluster_detection_method="deactivate",
            # JAX would listen on every interface.
            coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", address),
        )
    else:
        require(
            "SLURM_STEP_NUM_TASKS" in os.environ or _ORTE in os.environ or find_spec("mpi4py"),
            "Open MPI 5 needs mpi4py to start a job; pip install mpi4py",
        )
        # JAX takes the GPU of this task's local rank, which fails if the task sees only its own.
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "")
        jax.distributed.initialize(local_device_ids=0 if visible and "," not in visible else None)
    atexit.register(_abandon)
    _membership.callback(jax.distributed.shutdown)
    _membership.callback(atexit.unregister, _abandon)
    if jax.default_backend() != "cpu":
        # Only the leader fills the cache, and GPUs that compile wait for all to share the tuning.
        jax.config.update("jax_enable_compilation_cache", False)
    if not leads():
        console.silence()


def _was_launched() -> bool:
    """Check whether `srun` or `mpirun` started this command as one of several tasks.

    The shell of `srun --pty` counts the other tasks too, but none of them runs what is typed there.
    """
    several = any(os.environ.get(name, "1") != "1" for name in _LAUNCHERS)
    if "SLURM_PTY_PORT" not in os.environ or "OMPI_COMM_WORLD_SIZE" in os.environ:
        return several
    return several and psutil.Process(os.getppid()).name() == "slurmstepd"


def leave() -> None:
    """End the shared work, so that the others need not wait while the leader finishes alone."""
    _membership.close()


def _abandon() -> None:
    """Exit at once, as this process is ending in the middle of the shared work.

    JAX would wait for the others, which are waiting for it. Vanishing makes them fail at once.
    """
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(2)


def leads() -> bool:
    """Check whether this is the process that prints and writes."""
    return jax.process_index() == 0


def from_leader[T](tree: T) -> T:
    """Give every process the leader's arrays. The others' own supply only their shapes."""
    return tree if jax.process_count() == 1 else multihost_utils.broadcast_one_to_all(tree)


def from_all(*values: float) -> np.ndarray:
    """Gather a row of float32 from each process. No process goes on until all have given theirs."""
    row = np.array(values, np.float32)
    return row[None] if jax.process_count() == 1 else multihost_utils.process_allgather(row)
