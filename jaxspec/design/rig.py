"""Rigs: an existing camera on a tripod, with a filter or a lamp of its own for each shot."""

import dataclasses

import numpy as np

from jaxspec.errors import require
from jaxspec.imaging import Camera
from jaxspec.imaging.mosaic import BAYER
from jaxspec.spectra import Curves, Grid, describe

MOST_READINGS = 32
"""Of one tile, over all the shots: eight through a Bayer mosaic."""

_OPEN = 0.15  # Of its peak. A camera that is more sensitive at an end of the bands sees past it.


@dataclasses.dataclass(frozen=True, eq=False)
class Rig:
    """The camera that takes every shot.

    Attributes:
        channels: Their sensitivities, in any one unit.
        tile: Its mosaic, or None if it is monochrome.
        lamps: Whether the shots differ in their light, and not in a filter.
        lit: Whether its responses will include a light that cannot be changed.
    """

    channels: Curves
    tile: np.ndarray | None
    lamps: bool = False
    lit: bool = False

    @classmethod
    def of(cls, camera: Camera | None, lamps: bool, grid: Grid) -> "Rig | None":
        """Describe a camera's part in a rig. Three channels with no tile lie on Bayer's."""
        if camera is None:
            flat = Curves(np.ones((1, len(grid))), grid, ("",))
            return cls(flat, None, lamps=True, lit=True) if lamps else None
        responses = np.asarray(camera.responses, float)
        tile = None if camera.tile is None else np.asarray(camera.tile)
        require(
            camera.wavelengths == grid,
            f"`behind`: the camera has {describe(camera.wavelengths)}, not {describe(grid)}; give "
            "those as `wavelengths`",
        )
        require(
            responses.min() > -0.05 * responses.max() and not (camera.lit and lamps),
            "`behind`: it takes a sensor's own curves, without a colour matrix or a light in them",
        )
        require(
            camera.shots == 1 and (tile is not None or len(responses) in (1, 3)),
            "`behind`: it takes a monochrome camera, a colour one, or one with a mosaic",
        )
        channels = Curves(responses.clip(0), grid, camera.names)
        if tile is None and len(responses) == 3:
            red_first = np.argsort(-responses @ grid / responses.sum(axis=1).clip(1e-30))
            channels, tile = Curves(channels.values[red_first], grid, ("R", "G", "B")), BAYER
        return cls(channels, tile, lamps, lamps or camera.lit)

    @property
    def cells(self) -> np.ndarray:
        """The sensitivity at each cell of its tile: (rows, cols, bands)."""
        return np.asarray(self.channels.values)[[[0]] if self.tile is None else self.tile]

    @property
    def has_cut_filter(self) -> bool:
        """Whether its curves fall off within the bands, as a colour camera's do."""
        values = np.asarray(self.channels.values)
        return bool(values[:, [0, -1]].max() < _OPEN * values.max())
