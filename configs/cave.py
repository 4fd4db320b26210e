"""Spectra from 8-bit CIE 1964 images of the CAVE scenes.

python train.py --config configs/cave.py

The settings were chosen by leaving out each training scene in turn. On so few scenes, training
for longer does not help.
"""

from jaxspec.settings import TrainingSettings, TrainSettings


def get_config() -> TrainSettings:
    return TrainSettings(scenes="cave", camera="cie1964", training=TrainingSettings(steps=800))
