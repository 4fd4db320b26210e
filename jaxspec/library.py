"""A library of measured spectra, with its samples and its columns of classes or values."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from jaxspec.arrays import AnyArray
from jaxspec.errors import InputError, require
from jaxspec.prose import listed
from jaxspec.spectra import Cube, Curves, Grid, Quantity

FEWEST_SAMPLES = 5

_HELD_OUT = 5  # One sample in so many.


@dataclasses.dataclass(frozen=True, eq=False)
class Library:
    """Measured spectra. `len(library)` counts them, and ``library["name"]`` gives one's values.

    Attributes:
        spectra: From 0 to 1.
        samples: For each spectrum, a number that the repeats of one sample share.
        source: What to call it.
        columns: By heading, each spectrum's class or value as text. It is empty if unknown.
        quantity: What the spectra are of.
    """

    spectra: Curves
    samples: np.ndarray
    source: str
    columns: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    quantity: Quantity = "reflectance"

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, name: str) -> AnyArray:
        return self.spectra[name]

    def __repr__(self) -> str:
        return f"Library({self.summary})"

    @property
    def summary(self) -> str:
        """Its source, its size and its columns, in words."""
        columns = f" Its columns: {listed(list(self.columns))}." if self.columns else ""
        return (
            f"{self.source}: {len(self):,} spectra of {len(set(self.samples)):,} samples.{columns}"
        )

    @classmethod
    def joined(cls, parts: Sequence["Library"]) -> "Library":
        """Put parts of one library together again."""
        values = np.concatenate([part.spectra.values for part in parts])
        names = tuple(name for part in parts for name in part.spectra.names)
        first = parts[0]
        return dataclasses.replace(
            first,
            spectra=Curves(values, first.spectra.wavelengths, names),
            samples=np.concatenate([part.samples for part in parts]),
            columns={key: np.concatenate([p.columns[key] for p in parts]) for key in first.columns},
        )

    def take(self, rows: np.ndarray) -> "Library":
        """Select spectra by their places."""
        columns = {key: cells[rows] for key, cells in self.columns.items()}
        return dataclasses.replace(
            self, spectra=self.spectra.take(rows), samples=self.samples[rows], columns=columns
        )

    def resample(self, grid: Grid) -> "Library":
        """Put the spectra on other bands."""
        return dataclasses.replace(self, spectra=self.spectra.resample(grid))

    def as_cube(self) -> Cube:
        """Give the spectra as a cube that is one pixel wide."""
        values = np.asarray(self.spectra.values, np.float32)
        return Cube(values[:, None], self.spectra.wavelengths, self.quantity)

    def classes(self, column: str) -> np.ndarray:
        """Give a column's cells. Its heading may be in any letter case, and lack its unit."""
        require(
            self.columns,
            "needs a `library` whose table has that label for each spectrum, in place of `scenes`",
        )
        wanted = column.strip().casefold()
        headings = [key for key in self.columns if key.casefold() == wanted] or [
            key for key in self.columns if key.casefold().startswith((f"{wanted} ", f"{wanted}("))
        ]
        require(
            len(headings) == 1,
            f"{self.source} has no such column; give one of {listed(list(self.columns))}",
        )
        return self.columns[headings[0]]

    def values(self, column: str) -> np.ndarray:
        """Give a column's numbers, with NaN where it has none."""
        numbers = []
        for cell in self.classes(column).tolist():
            try:
                numbers.append(float(cell or "nan"))
            except ValueError:
                cause = f"{cell!r} is not a number; mend it, or classify this column"
                raise InputError(cause) from None
        return np.array(numbers)

    def divided(self, groups: int) -> tuple[list["Library"], "Library"]:
        """Hold out a fifth of the samples, evenly from each class, and deal the rest into groups.

        A class's last sample is never held out, nor one with a third of the spectra. Too few to
        deal are returned as one group.
        """
        samples, firsts, sizes = np.unique(self.samples, return_index=True, return_counts=True)
        require(
            len(samples) >= FEWEST_SAMPLES,
            f"`library` {self.source}: it takes {FEWEST_SAMPLES} different samples or more, so "
            "that some can be held out",
        )
        # For each column, each sample's class as a number. A column of values has too many.
        coded = (
            np.unique(cells[firsts], return_inverse=True)[1] for cells in self.columns.values()
        )
        labellings = sorted((codes for codes in coded if codes.max() < len(samples) // 2), key=max)
        order = np.lexsort([np.random.default_rng(0).permutation(len(samples)), *labellings[::-1]])
        held = np.zeros(len(samples), bool)
        small = order[sizes[order] <= sizes.sum() / 3]
        for n in small[:: min(_HELD_OUT, len(samples) // 2 + 1)]:
            held[n] = all(np.sum((codes == codes[n]) & ~held) > 1 for codes in labellings)
        held[small[0]] |= not held.any()
        rest = samples[order][~held[order]]
        dealt = [rest[n::groups] for n in range(groups)] if len(rest) >= 2 * groups else [rest]
        *parts, test = (
            self.take(np.flatnonzero(np.isin(self.samples, group)))
            for group in (*dealt, samples[held])
        )
        return parts, test
