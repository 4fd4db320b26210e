"""What a design is asked for. These are the command's flags too, so they import no JAX."""

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from jaxspec.errors import require, within

# A flag gives a name, a file or a number. Python may give the object that it stands for.
if TYPE_CHECKING:
    NameOrObject = Any
    NumberOrObject = Any
else:
    NameOrObject, NumberOrObject = str | Any, float | Any


@dataclasses.dataclass(frozen=True, eq=False)
class Sensing:
    """The sensor, lens, exposure and noise that the filters work with."""

    sensor: NameOrObject = None
    """The sensor's quantum efficiency, in any unit: a table, or in Python `Curves`. A table may
    hold its responsivity, if it is headed so or is in A/W. Unless given, the sensor responds alike
    to equal power in every band."""
    fixed: Sequence[NameOrObject] = ()
    """The transmittances of elements that cover every cell, such as the UV/IR cut filter: tables,
    or in Python `Curves`."""
    noise: NumberOrObject = None
    """The standard deviation of read noise as a fraction of full scale, or in Python a `Noise`.
    Unless given, that of the camera behind the filters if it states one, or else 0.005."""
    snr: float | None = None
    """Set the noise this many dB below each camera's RMS reading instead."""
    max_exposure: float = 8.0
    """The longest automatic exposure, as a multiple of that of clear glass."""
    exposure: float | None = None
    """A fixed exposure in the same unit. Filters that would saturate on white are left out."""
    blur: NumberOrObject = 0.0
    """The lens: a Gaussian's standard deviation in pixels, or in Python a symmetric PSF."""
    crosstalk: float = 0.0
    """The share of each reading that comes from its four neighbouring pixels."""
    behind: NameOrObject = None
    """An existing camera, which takes one shot through each filter, each with its own exposure:
    nikon5100, camspec:MODEL, rawtoaces:MODEL, a table of its curves, a run folder, or in Python a
    `Camera`. Its lens, crosstalk, raw encoding and active area are kept."""
    _: dataclasses.KW_ONLY
    full_well: float | None = None
    """The electrons at full scale. It adds shot noise, and the read noise is then in electrons."""
    read_noise: float = 0.0
    """The standard deviation of read noise in electrons, beside a full well."""

    def __post_init__(self) -> None:
        within("noise", getattr(self.noise, "read", self.noise), 0, 1)
        within("snr", self.snr, 0, 200)
        within("exposure", self.exposure, 0.001, 100_000)
        within("full_well", self.full_well, 1, 10**9)
        within("read_noise", self.read_noise, 0, self.full_well or math.inf)
        require(
            self.full_well or not self.read_noise, "`read_noise` is in electrons; give `full_well`"
        )
        require(
            not self.full_well or self.noise is self.snr is None,
            "`full_well` sets the noise in electrons; leave out `noise` and `snr`",
        )
        require(not (self.behind and self.sensor), "`sensor`: that of `behind` is in its curves")


@dataclasses.dataclass(frozen=True)
class Requirements:
    """What a design must satisfy. Filters go by name or number, and stacks as "A + B"."""

    require: Sequence[str] = ()
    """Filters that must each be a channel. If they are all the channels, only their pattern is
    chosen."""
    ban: Sequence[str] = ()
    """Filters that must not be used, even in a stack. A pattern such as '*Blue*' works too."""
    min_throughput: float = 0.0
    """The least fraction of the sensed light that each channel must pass, from 0 to 1."""
    budget: float | None = None
    """The most that the channels may cost, each counted once."""
    prices: NameOrObject = None
    """Prices by name, number or pattern, beside those that the catalogue has: a table, or in
    Python a dictionary."""
    pattern: NameOrObject = None
    """A fixed pattern, for which only filters are chosen: binary-tree, rows, bayer, a layout such
    as "A B/B C", or in Python each cell's slot from 0. As flags, bayer and a layout also set the
    tile and the count."""
    stack: int = 1
    """How many filters a cell may hold, one over the other: 1 or 2."""

    def __post_init__(self) -> None:
        within("stack", self.stack, 1, 2)
        within("min_throughput", self.min_throughput, 0, 1)
        within("budget", self.budget, 0, 10**12)
        require(str not in map(type, (self.require, self.ban)), "`require` and `ban` take lists")
        vars(self).update(require=tuple(self.require), ban=tuple(self.ban))


@dataclasses.dataclass(frozen=True)
class Tolerances:
    """The tolerance analysis: how real cameras differ from the design."""

    shift: float = 2.0
    """The standard deviation of each filter's shift along the spectrum, in nm."""
    transmission: float = 0.03
    """The standard deviation of each filter's gain, as a fraction."""
    crosstalk: float = 0.02
    """The mean share of a reading that comes from its neighbours, beyond the design's own."""
    samples: int = 256
    """How many random cameras are drawn for each cause."""

    def __post_init__(self) -> None:
        within("tolerance.shift", self.shift, 0, 100)
        within("tolerance.transmission", self.transmission, 0, 1)
        within("tolerance.crosstalk", self.crosstalk, 0, 0.5)
        within("tolerance.samples", self.samples, 16, 100_000)
