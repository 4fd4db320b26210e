"""A training run's newest checkpoint, which Orbax writes whole or not at all."""

from pathlib import Path
from typing import Any

import jax

from jaxspec.errors import InputError
from jaxspec.io.run import CHECKPOINTS
from jaxspec.training.loop import Checkpoint, History

_TREES = "last", "best"


def write_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    """Add a checkpoint to a run's folder, and then delete the older one."""
    import orbax.checkpoint as ocp  # It is slow to import.

    history = checkpoint.history
    trees = {
        name: ocp.args.PyTreeSave(jax.device_get(_by_path(getattr(checkpoint, name))))
        for name in _TREES
    }
    (folder / CHECKPOINTS).mkdir(exist_ok=True)
    with _manager(folder) as manager:
        manager.save(
            history.done, args=ocp.args.Composite(**trees), custom_metadata=history._asdict()
        )


def read_checkpoint(folder: Path, fresh: Checkpoint) -> Checkpoint:
    """Read the newest checkpoint onto the host, in the form of `fresh`, or else return that."""
    if not (folder / CHECKPOINTS).exists():
        return fresh
    try:
        with _manager(folder) as manager:
            if (step := manager.latest_step()) is None:
                return fresh
            stored, history = manager.restore(step), manager.metadata(step).custom_metadata
        last, best = (
            jax.tree.unflatten(jax.tree.structure(tree), [stored[name][n] for n in _by_path(tree)])
            for name, tree in zip(_TREES, fresh, strict=False)
        )
        return Checkpoint(last, best, History(**history))
    except Exception as error:  # Orbax and TensorStore raise plain ones.
        raise InputError(
            f"{folder / CHECKPOINTS}: damaged; restore it, or delete it to start again"
        ) from error


def _manager(folder: Path) -> Any:
    """Open a run's checkpoints for the leading process alone, which holds all the weights."""
    import orbax.checkpoint as ocp

    leader = {0} if jax.process_count() > 1 else None
    alone = ocp.options.MultiprocessingOptions(active_processes=leader)
    options = ocp.CheckpointManagerOptions(
        max_to_keep=1,
        create=False,
        cleanup_tmp_directories=True,
        enable_async_checkpointing=False,
        multiprocessing_options=alone,
    )
    handlers = {name: ocp.PyTreeCheckpointHandler(multiprocessing_options=alone) for name in _TREES}
    return ocp.CheckpointManager(
        folder.resolve() / CHECKPOINTS, options=options, item_handlers=handlers
    )


def _by_path(tree: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}
