"""Network weights, stored by Orbax."""

from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint.experimental.v1 as ocp


def save_weights(folder: Path, weights: Any) -> None:
    ocp.save(folder.resolve(), weights)


def load_weights(folder: Path, shapes: Any) -> Any:
    """Restore onto this machine's default device, whatever the weights were saved from."""
    here = jax.sharding.SingleDeviceSharding(jax.local_devices()[0])
    target = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=here), shapes)
    return ocp.load(folder.resolve(), target)
