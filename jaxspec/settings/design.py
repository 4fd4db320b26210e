"""What a design run depends on."""

import dataclasses
import math
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from jaxspec.datasets.options import DictionarySettings
from jaxspec.defaults import DEFAULT_NOISE, usual_population
from jaxspec.errors import require, within
from jaxspec.io.options import CubeSettings, TableSettings, Unit
from jaxspec.names import METHODS, OBJECTIVES, bands_for
from jaxspec.prose import spelled_tile
from jaxspec.settings.common import (
    CubeFlags,
    TableFlags,
    check_seed,
    parse_shape,
    parse_wavelengths,
    split_tile,
)
from jaxspec.specification import Requirements, Sensing, Tolerances

if TYPE_CHECKING:
    ObjectiveName = str
    MethodName = str
else:
    ObjectiveName, MethodName = Literal[*OBJECTIVES], Literal["best", *METHODS]


def parse_layout(pattern: str) -> list[list[int]] | None:
    """Give each cell's slot, if a pattern spells that out, as "bayer" and "A B/B C" do."""
    if pattern.lower() in ("binary-tree", "rows"):
        return None
    rows = split_tile("rggb" if pattern.lower() == "bayer" else pattern.lower(), "`pattern`")
    slots = list(dict.fromkeys(cell for row in rows for cell in row))
    require(len(slots) > 1, f"`pattern` {pattern}: write bayer, binary-tree, rows or 'A B/B C'")
    return [[slots.index(cell) for cell in row] for row in rows]


@dataclasses.dataclass(frozen=True, kw_only=True)
class ProblemFlags:
    """Which filters to choose from, how many, and for which scenes and light."""

    filters: tuple[str, ...] = ("generic",)
    """Catalogues to choose from: generic and narrow are built in; roscolux, lee, thorlabs,
    edmund, camspec and rawtoaces are downloaded. Or your own: tables of curves, or folders."""
    task: str | None = None
    """What to design for, in place of the cube: colour, ndvi, index:NM,NM for a normalised
    difference, unmix:FILE for those endmembers' abundances, or predict:COLUMN or classify:COLUMN
    for a column of --library."""
    lights: tuple[str, ...] = ()
    """Tables of lamps or LEDs, to choose one for each of --count shots in place of filters. The
    camera is monochrome, unless --behind names one."""
    unit: Unit | None = None
    """The unit of the curves in your tables of filters or spectra, if they leave it open."""
    tile: str = "2x2"
    """The filter array's repeating tile, as ROWSxCOLUMNS; or none for a filter wheel."""
    count: int = 4
    """How many distinct filters or lamps to choose."""
    scenes: str | None = None
    """Scenes to fit the prior on and to test on: cave, synthetic, or a folder of cubes.
    Without it, the packaged prior is used and the design is checked on synthetic scenes."""
    library: tuple[str, ...] = ()
    """Spectra to paint the scenes from: tables of reflectances, ENVI spectral libraries, angers
    (leaves) or usgs. Beside --scenes, they paint the synthetic ones."""
    test: tuple[str, ...] = ()
    """Names of the scenes to hold out, in place of the usual ones."""
    synthetic_share: float | None = None
    """The weight of painted scenes beside --scenes in the prior, from 0 to 1. Unless given, it is
    chosen by validation."""
    wavelengths: str | None = None
    """The bands to recover, as FIRST:LAST:STEP in nm; 400:700:10 unless given, or 400:1000:10
    for an index that needs it."""
    weights: str | None = None
    """How much each band's error counts: ranges such as 650-700:5,400-420:0, where the rest count
    1; or a table."""
    illuminant: tuple[str, ...] = ("flat",)
    """The light: flat, daylight, a blackbody such as 3200K, a CIE name such as d65, a, fl11 or
    led-b3, or a table. With several, a design is scored by its worst."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class MethodFlags:
    """How designs are searched and reconstructed."""

    objective: ObjectiveName | None = None
    """What the search minimises: posterior, the Wiener error, unless given; or sparse, Eq. 9 of
    Wu et al. (2019)."""
    reconstruct: MethodName | None = None
    """The reconstructor. Unless given, the best of network, mixture and wiener on validation
    scenes."""
    paper: bool = False
    """Follow Wu et al. (2019): sparse objective and reconstruction, and no local search."""
    search: Literal["genetic", "exhaustive"] = "genetic"
    """exhaustive scores every design, and so proves the optimum, if that takes under an hour."""
    population: int | None = None
    """How many designs each generation of the genetic search has: 5000 unless given, or fewer on a
    tile past 5x5."""
    generations: int = 30
    """How many generations the genetic search breeds."""
    seeds: int = 3
    """How many times the genetic search starts afresh. Their agreement is reported."""
    quick: bool = False
    """Search once, with fewer baselines and no finalists, custom coating or tolerance analysis."""
    seed: int = 0
    """The seed of the search and of the simulated noise."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class DesignSettings(MethodFlags, Requirements, Sensing, ProblemFlags):
    """All the flags of `jaxspec design`."""

    tolerance: Tolerances = Tolerances()
    dictionary: DictionarySettings = DictionarySettings()
    files: CubeFlags = CubeSettings()
    tables: TableFlags = TableSettings()

    def __post_init__(self) -> None:
        Sensing.__post_init__(self)
        Requirements.__post_init__(self)
        parse_wavelengths(self.wavelengths)
        within("max_exposure", self.max_exposure, 0.001, 100_000)
        within("population", self.population, 2, 1_000_000)
        within("seeds", self.seeds, 1, 100)
        check_seed(self.seed)
        tile, layout = self.tile_shape, self.layout
        conflicts = {
            "--filters: name at least one catalogue": not self.filters,
            "--illuminant: name 1 to 8": not 1 <= len(self.illuminant) <= 8,
            "--noise and --snr both set the noise; give one": None not in (self.noise, self.snr),
            "--test names scenes of a set; give --scenes too": self.test and not self.scenes,
            "--synthetic-share: give --scenes too": self.synthetic_share is not None
            and not self.scenes,
            "--paper fixes --objective and --reconstruct as sparse; leave out one or the other": (
                self.paper and {self.objective, self.reconstruct} - {None, "sparse"}
            ),
            "--task and --weights both set the goal; give one": self.task and self.weights,
            "--lights are chosen in place of --filters; give one or the other": (
                self.lights and self.filters != ProblemFlags.filters
            ),
            "--tile and --pattern do not apply to --behind or --lights: the camera has its own": (
                self.is_rig and (self.pattern or self.tile not in ("2x2", "none"))
            ),
            "--max-exposure does not apply: each lamp is taken to be as bright as is needed": (
                self.lights and self.max_exposure != Sensing.max_exposure
            ),
            "--pattern: a filter wheel has none": self.pattern and not tile,
        }
        for message, conflict in conflicts.items():
            require(not conflict, message)
        if layout:
            shape, count = (len(layout), len(layout[0])), max(map(max, layout)) + 1
            require(
                tile in ((2, 2), shape) and self.count in (4, count),
                f"--pattern: is {count} filters on {spelled_tile(shape)}; leave out --tile and "
                "--count",
            )
        elif tile:
            require(
                self.count <= math.prod(tile),
                f"--count {self.count}: a {self.tile} tile holds at most {math.prod(tile)}; lower "
                "--count or enlarge --tile",
            )

    def part[T](self, kind: type[T]) -> T:
        """Give the fields of one of its base classes, as an object of that class."""
        fields = dataclasses.fields(kind)  # type: ignore[arg-type]
        return kind(**{field.name: getattr(self, field.name) for field in fields})

    @property
    def is_rig(self) -> bool:
        """Whether the design is of shots with an existing camera."""
        return bool(self.behind or self.lights)

    @property
    def layout(self) -> list[list[int]] | None:
        """Each cell's slot, if --pattern spells it out."""
        return parse_layout(self.pattern) if self.pattern else None

    @property
    def thorough(self) -> bool:
        """Whether the run gathers all the evidence."""
        return not (self.quick or self.paper)

    @property
    def tile_shape(self) -> tuple[int, int] | None:
        """The tile's rows and columns, or None for a filter wheel or a rig."""
        return None if self.tile.lower() == "none" or self.is_rig else parse_shape(self.tile)

    def resolved(self) -> "DesignSettings":
        """Fill in every default, so that equal requests have equal settings."""
        layout, in_electrons = self.layout, self.full_well is not None
        shape = (len(layout), len(layout[0])) if layout else self.tile_shape
        return dataclasses.replace(
            self,
            count=max(map(max, layout)) + 1 if layout else self.count,
            population=self.population or usual_population(None if self.paper else shape),
            seeds=self.seeds if self.thorough else 1,
            filters=tuple(
                dict.fromkeys(n if Path(n).exists() else n.lower() for n in self.filters)
            ),
            wavelengths=self.wavelengths or bands_for(self.task or ""),
            tile=spelled_tile(shape),
            noise=DEFAULT_NOISE
            if self.noise is self.snr is self.behind is None and not in_electrons
            else self.noise,
            objective=self.objective or ("sparse" if self.paper else "posterior"),
            reconstruct=self.reconstruct or ("sparse" if self.paper else "best"),
        )
