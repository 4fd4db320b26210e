"""What a run depends on. This module imports nothing heavy, so `--help` is quick."""

import dataclasses
import math
import re
from typing import Literal

from jaxspec.errors import InputError, require

DEFAULT_NOISE = 0.005
DEFAULT_WAVELENGTHS = "400:700:10"
MAX_TILE_SIDE = 8
MAX_BANDS = 256


def _within(flag: str, value: float | None, low: float, high: float) -> None:
    require(
        value is None or low <= value <= high,
        f"--{flag} {value}: must be from {low:,} to {high:,}",
    )


def check_seed(seed: int) -> None:
    _within("seed", seed, 0, 2**31 - 1)


def parse_wavelengths(text: str) -> tuple[float, ...]:
    try:
        first, last, step = map(float, text.split(":"))
        steps = (last - first) / step
        valid = 100 <= first < last <= 20_000 and math.isclose(steps, round(steps))
    except (ValueError, ArithmeticError):
        valid = False
    require(
        valid,
        f"--wavelengths {text}: write FIRST:LAST:STEP in nm, such as 400:700:10, with a whole "
        "number of steps",
    )
    require(0 < steps < MAX_BANDS, f"--wavelengths {text}: must give 2 to {MAX_BANDS} bands")
    return tuple(round(first + step * band, 6) for band in range(round(steps) + 1))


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
        _within("dictionary.sparsity", self.sparsity, 1, 32)
        _within("dictionary.atoms", self.atoms, self.sparsity, 10_000)
        _within("dictionary.patches", self.patches, self.atoms, 300_000)
        _within("dictionary.iterations", self.iterations, 0, 1000)


@dataclasses.dataclass(frozen=True)
class DesignSettings:
    filters: tuple[str, ...] = ("generic",)
    """Catalogues to choose from: generic and narrow are built in; roscolux, lee, camspec and
    rawtoaces are downloaded."""
    scenes: str | None = None
    """Scenes to fit the prior on and to test on: cave, synthetic, or a folder of .npy cubes.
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
    wavelengths: str = DEFAULT_WAVELENGTHS
    """FIRST:LAST:STEP in nm."""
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
    dictionary: DictionarySettings = DictionarySettings()

    def __post_init__(self) -> None:
        parse_wavelengths(self.wavelengths)
        cells = math.prod(self.tile_shape or ())
        require(
            self.tile_shape is None or self.count <= cells,
            f"--count {self.count}: a {self.tile} tile holds at most {cells}; lower --count or "
            "enlarge --tile",
        )
        _within("count", self.count, 1, MAX_TILE_SIDE**2 if self.tile_shape else 32)
        _within("noise", self.noise, 0, 1)
        _within("snr", self.snr, 0, 200)
        _within("max-exposure", self.max_exposure, 0.001, 100_000)
        _within("population", self.population, 2, 1_000_000)
        _within("generations", self.generations, 0, 100_000)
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
            filters=tuple(dict.fromkeys(name.lower() for name in self.filters)),
            tile="x".join(map(str, self.tile_shape or ())) or "none",
            noise=DEFAULT_NOISE if self.noise is None and self.snr is None else self.noise,
            objective=self.objective or ("sparse" if self.paper else "posterior"),
            reconstruct=self.reconstruct or ("sparse" if self.paper else "best"),
        )


@dataclasses.dataclass(frozen=True)
class NetworkSettings:
    width: int = 32
    """Features at each pixel."""
    depth: int = 2
    """Residual 3x3 convolutions."""
    basis: int | None = None
    """Basis vectors whose coefficients are the input; as many as the channels unless given."""

    def __post_init__(self) -> None:
        _within("network.width", self.width, 1, 1024)
        _within("network.depth", self.depth, 1, 64)
        _within("network.basis", self.basis, 1, MAX_BANDS)


@dataclasses.dataclass(frozen=True)
class TrainingSettings:
    steps: int = 800
    batch: int = 64
    """Patches a step."""
    patch: int = 10
    """Their side, in pixels."""
    learning_rate: float = 3e-3
    """Adam's, at its peak: it warms up, then falls along a cosine."""
    synthetic: float = 0.75
    """The part of each batch that comes from synthetic scenes, which add colours."""
    tint: float = 0.15
    """The strength of a smooth random change to each patch's spectra."""

    def __post_init__(self) -> None:
        _within("training.steps", self.steps, 1, 100_000_000)
        _within("training.batch", self.batch, 1, 4096)
        _within("training.patch", self.patch, 1, 1024)
        _within("training.learning-rate", self.learning_rate, 0, 1)
        _within("training.synthetic", self.synthetic, 0, 1)
        _within("training.tint", self.tint, 0, 1)


@dataclasses.dataclass(frozen=True)
class TrainSettings:
    scenes: str = "synthetic"
    """cave, synthetic, or a folder of .npy cubes."""
    test: tuple[str, ...] = ()
    """Names of the scenes to hold out, in place of the usual ones."""
    camera: str = "cie1964"
    """cie1964, nikon5100, camspec:MODEL, rawtoaces:MODEL, or the folder of a run with no mosaic."""
    wavelengths: str = DEFAULT_WAVELENGTHS
    """FIRST:LAST:STEP in nm."""
    seed: int = 0
    network: NetworkSettings = NetworkSettings()
    training: TrainingSettings = TrainingSettings()

    def __post_init__(self) -> None:
        parse_wavelengths(self.wavelengths)
        check_seed(self.seed)
