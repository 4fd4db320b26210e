"""What a run depends on. This package imports nothing heavy, so `--help` is quick."""

from jaxspec.datasets.options import DictionarySettings
from jaxspec.io.options import CubeSettings, TableSettings, Unit
from jaxspec.levels import FrameSettings
from jaxspec.names import DEFAULT_WAVELENGTHS
from jaxspec.networks.architecture import Architecture
from jaxspec.pretraining.options import PretrainSettings
from jaxspec.settings.calibrate import ChartSettings, CurveSettings, PairSettings
from jaxspec.settings.common import CubeFlags, FrameFlags, TableFlags, check_seed, parse_wavelengths
from jaxspec.settings.design import DesignSettings
from jaxspec.settings.train import (
    ProtocolName,
    TrainingSettings,
    TrainSettings,
)
from jaxspec.training.options import AugmentSettings, InputSettings

__all__ = [
    "DEFAULT_WAVELENGTHS",
    "Architecture",
    "AugmentSettings",
    "ChartSettings",
    "CubeFlags",
    "CubeSettings",
    "CurveSettings",
    "DesignSettings",
    "DictionarySettings",
    "FrameFlags",
    "FrameSettings",
    "InputSettings",
    "PairSettings",
    "PretrainSettings",
    "ProtocolName",
    "TableFlags",
    "TableSettings",
    "TrainSettings",
    "TrainingSettings",
    "Unit",
    "check_seed",
    "parse_wavelengths",
]
