"""What a design run depends on."""

import dataclasses
import math
import re
from pathlib import Path
from typing import Literal

from jaxspec.errors import InputError, require, within
from jaxspec.settings.common import DEFAULT_WAVELENGTHS, check_seed, parse_wavelengths
from jaxspec.settings.files import CubeFlags, CubeSettings, Unit

DEFAULT_NOISE = 0.005
MAX_TILE_SIDE = 8


@dataclasses.dataclass(frozen=True)
class DictionarySettings:
    """The sparse prior. The paper's size is 100000 patches and 3000 atoms."""

    patches: int = 20_000
    """Training patches, chosen by volume maximisation."""
    atoms: int = 1000
    sparsity: int = 10
    iterations: int = 8
    """Of K-SVD."""

    def __post_init__(self) -> None:
        within("dictionary.sparsity", self.sparsity, 1, 32)
        within("dictionary.atoms", self.atoms, self.sparsity, 10_000)
        within("dictionary.patches", self.patches, self.atoms, 300_000)
        within("dictionary.iterations", self.iterations, 0, 1000)


@dataclasses.dataclass(frozen=True)
class DesignSettings:
    filters: tuple[str, ...] = ("generic",)
    """Catalogues to choose from: generic and narrow are built in; roscolux, lee, camspec and
    rawtoaces are downloaded. Or your own: tables of curves, or folders of them."""
    scenes: str | None = None
    """Scenes to fit the prior on and to test on: cave, synthetic, or a folder of cubes.
    Without it, the packaged prior is used and the design is checked on synthetic scenes."""
    test: tuple[str, ...] = ()
    """Names of the scenes to hold out, in place of the usual ones."""
    tile: str = "2x2"
    """ROWSxCOLUMNS, or none for a filter wheel."""
    count: int = 4
    """How many distinct filters."""
    noise: float | None = None
    """Standard deviation of read noise, as a part of full scale; 0.005 unless given."""
    snr: float | None = None
    """Sets the noise this many dB below each camera's RMS reading instead."""
    max_exposure: float = 8.0
    """The longest exposure, as a multiple of that of clear glass."""
    wavelengths: str | None = None
    """The bands to recover, as FIRST:LAST:STEP in nm; 400:700:10 unless given."""
    objective: Literal["posterior", "sparse"] | None = None
    """What the search minimises; posterior unless given."""
    reconstruct: Literal["best", "wiener", "mixture", "sparse"] | None = None
    """Unless given, the best of wiener and mixture on validation scenes."""
    paper: bool = False
    """The method as published: sparse objective and reconstruction, no elitism, no local search."""
    population: int = 5000
    """Designs in each generation of the genetic search."""
    generations: int = 30
    """Of that search."""
    seed: int = 0
    """Of the search and the simulated noise."""
    unit: Unit | None = None
    """Of the curves in tables of filters, if they leave it open."""
    dictionary: DictionarySettings = DictionarySettings()
    files: CubeFlags = CubeSettings()

    def __post_init__(self) -> None:
        parse_wavelengths(self.wavelengths or DEFAULT_WAVELENGTHS)
        cells = math.prod(self.tile_shape or ())
        require(
            self.tile_shape is None or self.count <= cells,
            f"--count {self.count}: a {self.tile} tile holds at most {cells}; lower --count or "
            "enlarge --tile",
        )
        within("count", self.count, 1, MAX_TILE_SIDE**2 if self.tile_shape else 32)
        within("noise", self.noise, 0, 1)
        within("snr", self.snr, 0, 200)
        within("max-exposure", self.max_exposure, 0.001, 100_000)
        within("population", self.population, 2, 1_000_000)
        within("generations", self.generations, 0, 100_000)
        check_seed(self.seed)
        require(self.filters, "--filters: name at least one catalogue")
        require(None in (self.noise, self.snr), "--noise and --snr both set the noise; give one")
        require(self.scenes or not self.test, "--test names scenes of a set; give --scenes too")
        require(
            not self.paper or {self.objective, self.reconstruct} <= {None, "sparse"},
            "--paper fixes --objective and --reconstruct as sparse; leave out one or the other",
        )

    @property
    def tile_shape(self) -> tuple[int, int] | None:
        if self.tile.lower() == "none":
            return None
        match = re.fullmatch(r"\s*(\d+)\s*[xX\u00d7]\s*(\d+)\s*", self.tile)
        if match is None:
            raise InputError(f"--tile {self.tile}: write ROWSxCOLUMNS, such as 2x2, or none")
        rows, cols = map(int, match.groups())
        require(
            min(rows, cols) >= 1 and max(rows, cols) <= MAX_TILE_SIDE,
            f"--tile {self.tile}: each side must be from 1 to {MAX_TILE_SIDE}",
        )
        return rows, cols

    def resolved(self) -> "DesignSettings":
        """With every default filled in, so that equal requests have equal settings."""
        return dataclasses.replace(
            self,
            filters=tuple(
                dict.fromkeys(n if Path(n).exists() else n.lower() for n in self.filters)
            ),
            wavelengths=self.wavelengths or DEFAULT_WAVELENGTHS,
            tile="x".join(map(str, self.tile_shape or ())) or "none",
            noise=DEFAULT_NOISE if self.noise is None and self.snr is None else self.noise,
            objective=self.objective or ("sparse" if self.paper else "posterior"),
            reconstruct=self.reconstruct or ("sparse" if self.paper else "best"),
        )
