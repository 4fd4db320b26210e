"""What a design run depends on."""

import dataclasses
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from jaxspec.datasets.options import DictionarySettings
from jaxspec.defaults import DEFAULT_NOISE, MAX_TILE_SIDE, usual_population
from jaxspec.errors import InputError, require, within
from jaxspec.io.options import CubeSettings, TableSettings, Unit
from jaxspec.names import DEFAULT_WAVELENGTHS, METHODS, OBJECTIVES, bands_for
from jaxspec.settings.common import CubeFlags, TableFlags, check_seed, parse_wavelengths, split_tile

if TYPE_CHECKING:
    ObjectiveName = str
    MethodName = str
else:
    ObjectiveName, MethodName = Literal[*OBJECTIVES], Literal["best", *METHODS]

NAMED_PATTERNS = ("binary-tree", "rows")


@dataclasses.dataclass(frozen=True)
class ToleranceSettings:
    """The tolerance analysis: how real cameras differ from the design."""

    shift: float = 2.0
    """The standard deviation of each filter's shift along the spectrum, in nm."""
    transmission: float = 0.03
    """The standard deviation of each filter's gain, as a fraction."""
    crosstalk: float = 0.02
    """The mean share of a reading that comes from its neighbours, beyond --crosstalk."""
    samples: int = 256
    """How many random cameras are drawn for each cause."""

    def __post_init__(self) -> None:
        within("tolerance.shift", self.shift, 0, 100)
        within("tolerance.transmission", self.transmission, 0, 1)
        within("tolerance.crosstalk", self.crosstalk, 0, 0.5)
        within("tolerance.samples", self.samples, 16, 100_000)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ProblemFlags:
    """Which filters to choose from, how many, and for which scenes."""

    filters: tuple[str, ...] = ("generic",)
    """Catalogues to choose from: generic and narrow are built in; roscolux, lee, thorlabs,
    edmund, camspec and rawtoaces are downloaded. Or your own: tables of curves, or folders."""
    task: str | None = None
    """What to design for, in place of the cube: colour, ndvi, index:NM,NM for a normalised
    difference, unmix:FILE for those endmembers' abundances, or predict:COLUMN or classify:COLUMN
    for a column of --library."""
    behind: str | None = None
    """Choose a filter for each of --count shots with this camera: nikon5100, camspec:MODEL,
    rawtoaces:MODEL, a table of its curves, or a run folder."""
    lights: tuple[str, ...] = ()
    """Tables of lamps or LEDs, to choose one for each of --count shots in place of filters. The
    camera is monochrome, unless --behind names one."""
    unit: Unit | None = None
    """The unit of the curves in your tables of filters or spectra, if they leave it open."""
    tile: str = "2x2"
    """The filter array's repeating tile, as ROWSxCOLUMNS; or none for a filter wheel."""
    count: int = 4
    """How many distinct filters or lamps to choose."""
    stack: Literal[1, 2] = 1
    """How many filters a cell may hold, one over the other."""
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


@dataclasses.dataclass(frozen=True, kw_only=True)
class AcquisitionFlags:
    """The light, lens and sensor that the filters work with."""

    illuminant: tuple[str, ...] = ("flat",)
    """The light: flat, daylight, a blackbody such as 3200K, a CIE name such as d65, a, fl11 or
    led-b3, or a table. With several, a design is scored by its worst."""
    sensor: str | None = None
    """A table of the sensor's quantum efficiency, or of its responsivity if it is headed so or in
    A/W. Unless given, it responds alike to equal power in every band."""
    fixed: tuple[str, ...] = ()
    """Tables of elements that cover every cell, such as the UV/IR cut filter."""
    blur: float = 0.0
    """The lens's Gaussian blur, as a standard deviation in pixels."""
    crosstalk: float = 0.0
    """The share of each reading that comes from its four neighbouring pixels."""
    noise: float | None = None
    """Standard deviation of read noise, as a fraction of full scale. Unless given, that of
    the run named by --behind, or else 0.005."""
    snr: float | None = None
    """Set the noise this many dB below each camera's RMS reading, in place of --noise."""
    full_well: float | None = None
    """Electrons at full scale. It adds shot noise, and takes --read-noise in place of --noise."""
    read_noise: float = 0.0
    """Standard deviation of read noise in electrons, with --full-well."""
    max_exposure: float = 8.0
    """The longest automatic exposure, as a multiple of that of clear glass."""
    exposure: float | None = None
    """A fixed exposure, as a multiple of that of clear glass, in place of the automatic one."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class ConstraintFlags:
    """What the design must satisfy."""

    require: tuple[str, ...] = ()
    """Filters that must be used, by name or catalogue number. With --count of them, only their
    pattern is chosen."""
    ban: tuple[str, ...] = ()
    """Filters that must not be used, by name, number, or a pattern such as '*Blue*'."""
    min_throughput: float = 0.0
    """The least fraction of white light that each channel must pass, from 0 to 1."""
    budget: float | None = None
    """The most that the channels may cost together."""
    prices: str | None = None
    """A table of names and prices, unless the table of filters has a price column."""
    pattern: str | None = None
    """A fixed pattern, for which only filters are chosen: bayer, binary-tree, rows, or a layout
    such as "A B/B C". A layout and bayer also set --tile and --count."""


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
class DesignSettings(MethodFlags, ConstraintFlags, AcquisitionFlags, ProblemFlags):
    """All the flags of `jaxspec design`."""

    tolerance: ToleranceSettings = ToleranceSettings()
    dictionary: DictionarySettings = DictionarySettings()
    files: CubeFlags = CubeSettings()
    tables: TableFlags = TableSettings()

    def __post_init__(self) -> None:
        parse_wavelengths(self.wavelengths or DEFAULT_WAVELENGTHS)
        self._check_pattern()
        self._check_system()
        self._check_rig()
        cells = math.prod(self.tile_shape or ())
        require(
            self.tile_shape is None or self.layout or self.count <= cells,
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
        require(self.scenes or self.synthetic_share is None, "--synthetic-share: give --scenes too")
        require(
            not self.paper or {self.objective, self.reconstruct} <= {None, "sparse"},
            "--paper fixes --objective and --reconstruct as sparse; leave out one or the other",
        )

    def _check_pattern(self) -> None:
        require(self.tile_shape or not self.pattern, "--pattern: a filter wheel has none")
        if layout := self.layout:
            tile, count = f"{len(layout)}x{len(layout[0])}", max(map(max, layout)) + 1
            require(
                self.tile_shape in ((2, 2), (len(layout), len(layout[0])))
                and self.count in (4, count),
                f"--pattern: is {count} filters on {tile}; leave out --tile and --count",
            )

    def _check_system(self) -> None:
        within("full-well", self.full_well, 1, 10**9)
        within("read-noise", self.read_noise, 0, self.full_well or math.inf)
        within("exposure", self.exposure, 0.001, 100_000)
        within("min-throughput", self.min_throughput, 0, 1)
        within("budget", self.budget, 0, 10**12)
        within("seeds", self.seeds, 1, 100)
        require(
            self.full_well or not self.read_noise, "--read-noise is in electrons; give --full-well"
        )
        require(
            not self.full_well or self.noise is self.snr is None,
            "--full-well sets the noise in electrons; leave out --noise and --snr",
        )
        require(1 <= len(self.illuminant) <= 8, "--illuminant: name 1 to 8")

    def _check_rig(self) -> None:
        require(
            not (self.task and self.weights), "--task and --weights both set the goal; give one"
        )
        require(
            not self.lights or self.filters == ("generic",),
            "--lights are chosen in place of --filters; give one or the other",
        )
        require(
            not self.is_rig or (self.tile in ("2x2", "none") and not self.pattern),
            "--tile and --pattern do not apply to --behind or --lights: the camera has its own",
        )
        require(
            not self.lights or self.max_exposure == AcquisitionFlags.max_exposure,
            "--max-exposure does not apply: each lamp is taken to be as bright as is needed",
        )

    @property
    def is_rig(self) -> bool:
        """Whether the design is of shots with an existing camera."""
        return bool(self.behind or self.lights)

    @property
    def layout(self) -> list[list[int]] | None:
        """Each cell's slot, if --pattern spells it out."""
        if not self.pattern or self.pattern.lower() in NAMED_PATTERNS:
            return None
        rows = split_tile("RGGB" if self.pattern.lower() == "bayer" else self.pattern, "--pattern")
        slots = list(dict.fromkeys(cell.lower() for row in rows for cell in row))
        require(
            len(slots) > 1, f"--pattern {self.pattern}: write bayer, binary-tree, rows or 'A B/B C'"
        )
        return [[slots.index(cell.lower()) for cell in row] for row in rows]

    @property
    def thorough(self) -> bool:
        """Whether the run gathers all the evidence."""
        return not (self.quick or self.paper)

    @property
    def tile_shape(self) -> tuple[int, int] | None:
        """The tile's rows and columns, or None for a filter wheel or a rig."""
        if self.tile.lower() == "none" or self.is_rig:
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
            tile="x".join(map(str, shape or ())) or "none",
            noise=DEFAULT_NOISE
            if self.noise is self.snr is self.behind is None and not in_electrons
            else self.noise,
            objective=self.objective or ("sparse" if self.paper else "posterior"),
            reconstruct=self.reconstruct or ("sparse" if self.paper else "best"),
        )
