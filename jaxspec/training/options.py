"""How patches reach a network. This module imports nothing heavy, as settings hold it."""

import dataclasses
from typing import Literal

from jaxspec.errors import within


@dataclasses.dataclass(frozen=True)
class InputSettings:
    """What the network is shown."""

    stage: Literal["direct", "coefficients", "whitened"] = "whitened"
    """The readings as they are, the basis coefficients of Xu et al., or decorrelated readings."""
    response: Literal["estimated", "known"] = "estimated"
    """Whether coefficients are recovered with Eq. 11's estimate, or with the camera's curves."""
    size: int | None = None
    """How many coefficients or whitened components; one a channel unless given."""
    demosaic: Literal["wiener", "bilinear"] = "wiener"
    """For a mosaic: correct its Wiener estimate, or start from the interpolated channels."""

    def __post_init__(self) -> None:
        within("input.size", self.size, 1, 256)

    def check_size(self, channels: int, bands: int, has_front: bool) -> None:
        """Refuse a stage that asks for more values than there are to derive them from."""
        of_readings = self.stage == "whitened" and not (has_front and self.demosaic == "wiener")
        if self.stage != "direct":
            within("input.size", self.size, 1, channels if of_readings else bands)


@dataclasses.dataclass(frozen=True)
class AugmentSettings:
    """Random changes to each patch. With few scenes, they keep colours from being memorised."""

    flips: bool = True
    """Whether patches are flipped at random, horizontally and vertically."""
    exposure: float = 0.75
    """The largest change of brightness, in stops."""
    tint: float = 0.0
    """The strength of a smooth change to the spectra."""
    synthetic: float = 0.1
    """The fraction of each batch that comes from synthetic scenes."""
    libraries: bool = False
    """Paint those from published libraries, which are downloaded, and not the built-in colours."""

    def __post_init__(self) -> None:
        within("augment.exposure", self.exposure, 0, 10)
        within("augment.tint", self.tint, 0, 1)
        within("augment.synthetic", self.synthetic, 0, 1)


UNCHANGED = AugmentSettings(flips=False, exposure=0, synthetic=0)
