"""MST++ on NTIRE 2022's JPEG images, on the schedule of its authors' code. It is meant for a GPU.

python train.py --config configs/ntire2022.py --scenes DIR
"""

from jaxspec.settings import (
    Architecture,
    AugmentSettings,
    InputSettings,
    TrainingSettings,
    TrainSettings,
)


def get_config() -> TrainSettings:
    return TrainSettings(
        scenes="ntire2022",
        camera="ntire2022",
        protocol="ntire2022",
        network=Architecture("mst++"),
        input=InputSettings("direct"),
        # Theirs also turns patches by quarters.
        augment=AugmentSettings(flips=True, exposure=0, tint=0, synthetic=0),
        training=TrainingSettings(
            epochs=300,
            steps_per_epoch=1000,
            batch=20,
            patch=128,
            loss="mrae",
            mrae_floor=1e-3,  # Ours: theirs has no floor, and so is infinite at a zero.
            learning_rate=4e-4,
            schedule="cosine",  # Theirs ends at 1e-6, not 0.
            warmup=0,
            clip=0,
        ),
    )
