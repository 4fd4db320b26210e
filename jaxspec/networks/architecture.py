"""Which network, and how large. This module imports nothing heavy, as settings hold it."""

import dataclasses
import inspect
from typing import TYPE_CHECKING, Any, Literal

from jaxspec.errors import require, within
from jaxspec.names import NETWORKS, look_up

if TYPE_CHECKING:
    NetworkName = str
else:
    NetworkName = Literal[*NETWORKS]


@dataclasses.dataclass(frozen=True)
class Architecture:
    """One of the built-in networks."""

    name: NetworkName = "compact"
    """Which network. compact corrects a linear estimate, and trains on a CPU in minutes."""
    width: int | None = None
    """Features at each pixel, or HSCNN-D's growth rate. The published value unless given."""
    depth: int | None = None
    """Blocks, or ZYYNet's poolings, or MST++'s stages. The published value unless given."""
    stacks: int = 3
    """How many stacks of blocks HSCNN-D runs side by side."""
    bias: bool = True
    """Whether HSCNN-D's layers have biases."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """The type that the layers compute in. Weights, the optimiser and the loss stay in float32."""

    def __post_init__(self) -> None:
        require(self.name in NETWORKS, f"`network.name`: choose from {', '.join(NETWORKS)}")
        require(self.precision in ("float32", "bfloat16"), "`network.precision`: no such type")
        within("network.width", self.width, 2, 512)
        within("network.depth", self.depth, 1, 6 if self.name == "zyynet" else 128)
        within("network.stacks", self.stacks, 1, 8)

    def size(self, bands: int) -> tuple[int, int]:
        """Return the width and depth, with the published ones filled in."""
        usual = inspect.signature(self._class.__init__).parameters
        return self.width or usual["width"].default or bands, self.depth or usual["depth"].default

    def build(self, inputs: int, bands: int, rngs: Any) -> Any:
        """Make the Flax module, from images of `inputs` channels to cubes of `bands`."""
        options = {"stacks": self.stacks, "bias": self.bias} if self.name == "hscnn-d" else {}
        return self._class(inputs, bands, *self.size(bands), rngs=rngs, **options)

    @property
    def _class(self) -> Any:
        return look_up(NETWORKS, self.name, "network.name")


@dataclasses.dataclass(frozen=True)
class OwnModule:
    """The user's own Flax module, less its arrays. A run folder keeps only its class's name."""

    name: str
    outline: Any = dataclasses.field(default=None, metadata={"stored": False})
    """Its `functional.GraphDefinition`."""
    precision: Literal["float32"] = "float32"
