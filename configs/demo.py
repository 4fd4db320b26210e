"""About a minute on synthetic scenes, with no download.

python train.py --config demo
"""

from jaxspec.settings import TrainSettings


def get_config() -> TrainSettings:
    return TrainSettings(scenes="synthetic", camera="cie1964")
