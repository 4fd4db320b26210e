"""Systems' scores on scenes, and the differences between them."""

import dataclasses
import itertools
import statistics
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from jaxspec.errors import require
from jaxspec.evaluation.scoring import Scores
from jaxspec.metrics import mean_scores
from jaxspec.spectra import Cube, Grid


class Example(NamedTuple):
    """A scene, and what each system made of it, at a size fit for a page."""

    name: str
    truth: Cube
    estimates: dict[str, Cube]


class PairedTest(NamedTuple):
    """A two-sided paired t-test. `t` and `p` are None if the differences have no spread."""

    scenes: int
    difference: float
    t: float | None
    p: float | None


@dataclasses.dataclass(frozen=True, eq=False)
class SystemScores(Mapping[str, float]):
    """One system's metrics by name, as means over the scenes that it was not fitted on.

    Attributes:
        scenes: Each scene's metrics, by its name.
        fitted_on: The scenes that are left out of the means.
        photos: The scenes whose real photo was used, in place of a simulation.
        seeds: Each seed's metrics of each scene. `scenes` holds their means.
        band_errors: Each scene's RMSE in each band.
        wavelengths: Those of the bands, in nm.
        parameters: How many weights it has learned.
        seconds: The time in which it recovers the first scene, once it is compiled.
    """

    scenes: dict[str, Scores]
    fitted_on: tuple[str, ...]
    photos: tuple[str, ...]
    seeds: tuple[dict[str, Scores], ...]
    band_errors: dict[str, np.ndarray]
    wavelengths: Grid
    parameters: int
    seconds: float

    @property
    def rmse_by_band(self) -> np.ndarray:
        """The RMSE in each band, as a mean over the scenes that it was not fitted on, if any."""
        return np.mean([self.band_errors[name] for name in self.unseen or self.scenes], axis=0)

    def spread(self, scenes: Iterable[str] = ()) -> Scores:
        """Give each mean's standard deviation over the seeds, for these or the unseen scenes."""
        names = list(scenes or self.unseen or self.scenes)
        means = [mean_scores(rows[name] for name in names) for rows in self.seeds]
        return {key: statistics.stdev(m[key] for m in means) for key in means[0] if means[1:]}

    @property
    def unseen(self) -> dict[str, Scores]:
        """The metrics of each scene that it was not fitted on."""
        return {name: row for name, row in self.scenes.items() if name not in self.fitted_on}

    def __getitem__(self, metric: str) -> float:
        if metric in ("parameters", "seconds"):
            return getattr(self, metric)
        require(self.unseen, "it was fitted on every one of these scenes; see its .scenes")
        return mean_scores(self.unseen.values())[metric]

    def __iter__(self) -> Iterator[str]:
        return iter(mean_scores(self.unseen.values()))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def against(self, other: "SystemScores") -> dict[str, PairedTest]:
        """Test each metric's difference from another system's, over the scenes new to both."""
        return paired_tests(self.unseen, other.unseen)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison(Mapping[str, SystemScores]):
    """Each system's scores by its name, as in ``table["mine"]["psnr"]``.

    Attributes:
        scores: The same, as a dictionary.
        protocol: The name of the rules that they follow.
        examples: The first few scenes, with what the systems made of them.
        border: How many pixels were dropped from each side, if not the protocol's.
    """

    scores: dict[str, SystemScores]
    protocol: str
    examples: tuple[Example, ...]
    border: int | None

    def __getitem__(self, name: str) -> SystemScores:
        return self.scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.scores)

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def unseen_by_all(self) -> list[str]:
        """The names of the scenes that no system was fitted on, on which they compare."""
        return sorted(set.intersection(*(set(scores.unseen) for scores in self.values())))

    @property
    def summary(self) -> dict[str, tuple[Scores, Scores]]:
        """Each system's means and their spread, over `unseen_by_all`, or else over all scenes."""
        shared = self.unseen_by_all
        return {
            name: (mean_scores(map(each.scenes.__getitem__, scenes)), each.spread(scenes))
            for name, each in self.items()
            for scenes in [shared or list(each.scenes)]
        }

    @property
    def tests(self) -> dict[tuple[str, str], dict[str, PairedTest]]:
        """The paired tests of each system against each one before it."""
        pairs = itertools.combinations(self, 2)
        return {(later, first): self[later].against(self[first]) for first, later in pairs}


def paired_tests(
    first: Mapping[str, Scores], second: Mapping[str, Scores]
) -> dict[str, PairedTest]:
    """Test each metric's mean of the first less the second, over the scenes that both have."""
    import scipy.stats  # It is slow to import.

    pairs, tests = [(first[scene], second[scene]) for scene in first if scene in second], {}
    for metric in dict.fromkeys(m for a, b in pairs for m in a if m in b):
        differences = np.array(
            [a[metric] - b[metric] for a, b in pairs if metric in a and metric in b]
        )
        test = scipy.stats.ttest_1samp(differences, 0) if np.ptp(differences) else None
        t, p = (float(test.statistic), float(test.pvalue)) if test else (None, None)
        tests[metric] = PairedTest(len(differences), float(differences.mean()), t, p)
    return tests
