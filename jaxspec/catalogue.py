"""The filters or lamps that a design may choose from."""

import dataclasses
from collections.abc import Callable

import numpy as np

from jaxspec.arrays import AnyArray
from jaxspec.spectra import Curves, Grid, describe


@dataclasses.dataclass(frozen=True, repr=False)
class Catalogue:
    """Filters to choose from, with what is known of them beyond the bands that are modelled.

    `len(catalogue)` counts them, and ``catalogue["name"]`` gives one's values.
    """

    filters: Curves
    """Their curves on the bands that are modelled."""
    leaks: np.ndarray
    """Each filter's highest measured transmittance outside the grid, where the sensor may see."""
    measured: tuple[Curves, ...]
    """The same filters before they were resampled."""
    origins: tuple[tuple[str, str], ...]
    """Each filter's catalogue, and its name there. In `filters`, names may be qualified."""
    prices: dict[str, float]
    """Those that the filters' own tables give, by name."""
    left_out: dict[str, str]
    """The filters that do not cover the grid, each with the reason."""
    lamps: bool = False
    """Whether its curves are lights, each with a peak of 1, and not filters."""
    on: Callable[[Grid], "Catalogue"] | None = None
    """Loads it again on other bands, unless its own were asked for."""

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, name: str) -> AnyArray:
        return self.filters[name]

    def __repr__(self) -> str:
        sources, grid = ", ".join(self.sources), describe(self.filters.wavelengths)
        kind = "lamps" if self.lamps else "filters"
        return f"Catalogue({len(self)} {kind} from {sources}; {grid})"

    @property
    def sources(self) -> tuple[str, ...]:
        """The catalogues that were joined."""
        return tuple(dict.fromkeys(source for source, _ in self.origins))
