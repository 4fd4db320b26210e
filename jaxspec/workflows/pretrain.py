"""`pretrain`: from its settings to a folder that holds the network."""

import dataclasses
from pathlib import Path

from jaxspec.datasets.libraries import palette
from jaxspec.datasets.scenes import split_scenes
from jaxspec.io import hdf5
from jaxspec.io.folder import produce
from jaxspec.io.run import NETWORK, new_record
from jaxspec.pretraining.trainer import pretrain, published_parts
from jaxspec.scene import digests
from jaxspec.settings import PretrainSettings
from jaxspec.spectra import VISIBLE


def run_pretraining(settings: PretrainSettings, out: Path | None, overwrite: bool) -> Path:
    """Make the folder for these settings, or go on with it, or find it finished."""
    split = split_scenes(settings.scenes, VISIBLE, validation=())
    data = split.record | {"fitted": digests(split.own)}

    def make(folder: Path) -> None:
        # Roscolux, which the manual's figures use, is never trained on.
        parts = (
            published_parts("lee", "camspec", VISIBLE),
            published_parts("roscolux", "rawtoaces", VISIBLE),
        )
        hdf5.save(folder / NETWORK, pretrain(split, palette(VISIBLE), parts, settings, folder))

    record = new_record("pretrain", dataclasses.asdict(settings), data)
    return produce("network", record, make, out, overwrite)
