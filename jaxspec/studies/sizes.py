"""How large the studies are: for a CPU in minutes, and as published."""

import dataclasses
import functools
from collections.abc import Sequence

from jaxspec.settings import Architecture, DictionarySettings, TrainingSettings

_PUBLISHED = Architecture("zyynet"), Architecture("hscnn-d")


@dataclasses.dataclass(frozen=True)
class Size:
    """The sizes of every study's networks, schedules, dictionaries and searches."""

    networks: tuple[Architecture, Architecture]
    """ZYYNet and HSCNN-D."""
    public: TrainingSettings
    """Xu et al.'s schedule for Table 1."""
    rig: TrainingSettings
    """That for Table 2."""
    converged: TrainingSettings
    """Ours: a higher rate, for longer."""
    dictionary: DictionarySettings
    timed_image: tuple[int, int]
    channel_network: Architecture
    channel_schedule: TrainingSettings
    """For Figure 7, in which ZYYNet has more to learn."""
    timed_networks: tuple[Architecture, Architecture] = _PUBLISHED
    seeds: int = 3
    channels: tuple[int, ...] = tuple(range(3, 13))
    random_designs: int = 50
    population: int = 5000
    generations: int = 30

    @property
    def dictionary_note(self) -> str:
        """The dictionary's size, for a study's notes."""
        size = self.dictionary
        return f"The dictionary has {size.atoms:,} atoms, from {size.patches:,} patches."


def training_note(networks: Sequence[Architecture], *schedules: TrainingSettings) -> str:
    """Describe networks and their schedules, for a study's notes."""

    def size(network: Architecture) -> str:
        width, depth = network.size(0)
        if network.name == "hscnn-d":
            return f"HSCNN-D has {network.stacks} x {depth} blocks of growth {width}."
        return f"ZYYNet has width {width} and depth {depth}."

    steps = " or ".join(f"{s.steps:,} steps from {s.learning_rate:.2g}" for s in schedules)
    return (
        f"{' '.join(map(size, networks))} Training takes {steps}, on batches of "
        f"{schedules[0].batch} patches of {schedules[0].patch} pixels a side."
    )


# Schedules, which take a count of epochs and the steps in each.
_paper = functools.partial(TrainingSettings, batch=2, patch=256, loss="rmse", warmup=0, clip=0)
_quick = functools.partial(_paper, batch=8, patch=8)

_LONG = _paper(300, 225, learning_rate=4e-4, warmup=0.1)

SIZES = {
    # An epoch is one patch from each of NTIRE's 450 scenes, whatever scenes are given.
    "paper": Size(
        networks=_PUBLISHED,
        public=_paper(35, 225, learning_rate=1e-5, schedule="step", decay_epochs=10),
        rig=_paper(60, 225, learning_rate=4e-4),
        converged=_LONG,
        dictionary=DictionarySettings(patches=100_000, atoms=3000),
        timed_image=(482, 512),
        channel_network=_PUBLISHED[0],
        channel_schedule=_LONG,
    ),
    # Table 1's schedule keeps its shape, and its sum of learning rates: 7875 steps from 1e-5.
    "quick": Size(
        networks=(Architecture("zyynet", 16, 1), Architecture("hscnn-d", 8, 3, stacks=1)),
        public=_quick(7, 45, learning_rate=2.5e-4, schedule="step", decay_epochs=2),
        rig=_quick(2, 200, learning_rate=4e-4),
        converged=_quick(4, 750, learning_rate=3e-3, warmup=0.1),
        dictionary=DictionarySettings(),
        timed_image=(128, 128),
        channel_network=Architecture("zyynet", 32, 1),
        channel_schedule=_quick(4, 1250, learning_rate=1.5e-3, warmup=0.1),
    ),
}
