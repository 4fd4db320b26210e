"""A short run on synthetic scenes, which needs no download.

python train.py --config demo
"""

from jaxspec.settings import TrainingSettings, TrainSettings


def get_config() -> TrainSettings:
    return TrainSettings(scenes="synthetic", camera="cie1964", training=TrainingSettings(steps=800))
