"""Spectra from 8-bit CIE 1964 images of the CAVE scenes.

python train.py --config configs/cave.py

It has the default settings, which were chosen on these training scenes with benchmarks/validate.py.
"""

from jaxspec.settings import TrainSettings


def get_config() -> TrainSettings:
    return TrainSettings(scenes="cave", camera="cie1964")
