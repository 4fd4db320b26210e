"""Spectra from 8-bit CIE 1964 images of the CAVE scenes.

python train.py --config configs/cave.py
"""

from jaxspec.settings import TrainingSettings, TrainSettings


def get_config() -> TrainSettings:
    return TrainSettings(scenes="cave", camera="cie1964", training=TrainingSettings(steps=2000))
