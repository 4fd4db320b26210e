"""Which network, and how large. This module imports nothing heavy, as settings hold it."""

import dataclasses
from typing import Literal

from jaxspec.errors import require, within

_PUBLISHED = {  # Width and depth.
    "compact": (32, 3),
    "hscnn-d": (16, 38),
    "hscnn-r": (64, 16),
    "zyynet": (64, 4),
    "mst++": (None, 3),
}


@dataclasses.dataclass(frozen=True)
class Architecture:
    name: Literal["compact", "hscnn-d", "hscnn-r", "zyynet", "mst++"] = "compact"
    """compact corrects a linear estimate, and trains on a CPU in minutes."""
    width: int | None = None
    """Features at each pixel, or HSCNN-D's growth. Unless given, the network's usual one."""
    depth: int | None = None
    """Blocks; ZYYNet's poolings; MST++'s stages. Unless given, the network's usual one."""
    stacks: int = 3
    """HSCNN-D's stacks of blocks, which run side by side."""
    bias: bool = True
    """Whether HSCNN-D has biases."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """Of its layers. Weights, the optimiser, the loss and the linear steps stay in float32."""

    def __post_init__(self) -> None:
        require(self.name in _PUBLISHED, f"--network.name: choose from {', '.join(_PUBLISHED)}")
        require(self.precision in ("float32", "bfloat16"), "--network.precision: no such type")
        within("network.width", self.width, 2, 512)
        within("network.depth", self.depth, 1, 6 if self.name == "zyynet" else 128)
        within("network.stacks", self.stacks, 1, 8)

    def size(self, bands: int) -> tuple[int, int]:
        """Width and depth, with the usual ones filled in."""
        width, depth = _PUBLISHED[self.name]
        return self.width or width or bands, self.depth or depth

    def footprint(self) -> tuple[int, int, bool]:
        """The period of its pooling, how far it reaches, and whether it sees no further."""
        depth = self.depth or _PUBLISHED[self.name][1]
        return {
            "compact": (1, depth, True),
            "hscnn-d": (1, depth + 1, True),
            "hscnn-r": (1, 2 * depth + 3, True),
            "zyynet": (2**depth, 11 * 2**depth, True),
            "mst++": (8, 32, False),  # Its attention spans the whole image.
        }[self.name]
