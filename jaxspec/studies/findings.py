"""What a study finds: measurements in long form, and a verdict on each of the paper's claims."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.stats
from matplotlib.figure import Figure

from jaxspec.report.table import Table
from jaxspec.report.tables import METRICS

type Row = dict[str, Any]
"""One measurement: what was measured, such as `scene` and `seed`, and its figures."""

type Verdict = Literal["held", "did not hold", "too little data to say"]

UNDECIDED: Verdict = "too little data to say"
NEGLIGIBLE_DB = 0.1
_DB = "dB in PSNR"
SHOWN = "rmse", "psnr", "mrae", "ssim"
"""The metrics of the papers' tables."""


class Claim(NamedTuple):
    """A statement, whether it held, and the figures that say so."""

    statement: str
    verdict: Verdict
    evidence: str


@dataclasses.dataclass(frozen=True)
class Findings:
    """What a study measured, and what it concludes."""

    rows: list[Row]
    tables: list[Table]
    claims: list[Claim]
    figure: Figure
    notes: list[str]
    """What was scaled down or stood in for."""


def where(rows: Sequence[Row], **wanted: object) -> list[Row]:
    """Select the rows that have these labels."""
    return [row for row in rows if all(row.get(key) == value for key, value in wanted.items())]


def levels(rows: Sequence[Row], key: str) -> list[Any]:
    """List a key's distinct values, in the order in which they were measured."""
    return list(dict.fromkeys(row.get(key) for row in rows))


def groups(rows: Sequence[Row], *keys: str) -> dict[tuple, list[Row]]:
    """Group rows by their values under these keys."""
    combinations = itertools.product(*(levels(rows, key) for key in keys))
    grouped = {
        labels: where(rows, **dict(zip(keys, labels, strict=True))) for labels in combinations
    }
    return {labels: members for labels, members in grouped.items() if members}


def by_scene(rows: Sequence[Row], metric: str = "psnr") -> np.ndarray:
    """Average each scene's metric over seeds, which are no further evidence about scenes."""
    return np.array(
        [np.mean([r[metric] for r in group]) for group in groups(rows, "scene").values()]
    )


def by_scene_and_seed(rows: Sequence[Row]) -> np.ndarray:
    """Give the PSNRs, with a row for each scene and a column for each seed."""
    return np.transpose([by_scene(group) for group in groups(rows, "seed").values()])


def means_table(rows: Sequence[Row], *keys: str) -> Table:
    """Tabulate the means, and with several seeds the standard deviation of their PSNRs."""
    seeded, lines = len({row.get("seed") for row in rows}) > 1, []
    for labels, group in groups(rows, *keys).items():
        line = [
            *map(str, labels),
            *(format(by_scene(group, m).mean(), METRICS[m][1]) for m in SHOWN),
        ]
        if seeded:
            means = by_scene_and_seed(group).mean(axis=0)
            line.append(f"{np.std(means, ddof=1):.2f}" if len(means) > 1 else "")
        lines.append(line)
    header = [*map(str.capitalize, keys), *(METRICS[metric][0] for metric in SHOWN)]
    return Table([*header, "Seeds' SD of PSNR"] if seeded else header, lines)


def verdict(low: float, high: float, needed: float = 0.0) -> Verdict:
    """Judge the claim that a quantity is above `needed`, from its 95% interval."""
    if low > needed:
        return "held"
    return "did not hold" if high <= needed else UNDECIDED


def paired(statement: str, gains: np.ndarray, over: str = "scenes", unit: str = _DB) -> Claim:
    """Judge the claim that these differences are positive. A second axis is of seeds.

    A lucky seed lifts every scene at once, so the interval is the wider of the paired t-tests'
    over scenes and over seeds. A gain under `NEGLIGIBLE_DB` is none.
    """
    gains = gains.reshape(len(gains), -1)
    mean, by_unit = float(gains.mean()), gains.mean(axis=1)
    evidence = f"{mean:+.2f} {unit}, positive in {np.sum(by_unit > 0)} of {len(by_unit)} {over}"
    if len(by_unit) < 2:
        return Claim(statement, UNDECIDED, evidence)
    samples = [sample for sample in (by_unit, gains.mean(axis=0)) if len(sample) > 1]
    margin = max(scipy.stats.t.ppf(0.975, len(s) - 1) * scipy.stats.sem(s) for s in samples)
    low, high, least = mean - margin, mean + margin, NEGLIGIBLE_DB * (unit == _DB)
    judged = verdict(low, high) if mean >= least else verdict(-np.inf, high, least)
    return Claim(statement, judged, f"{evidence}; 95% interval {low:+.2f} to {high:+.2f}")


def beats(statement: str, winner: Sequence[Row], loser: Sequence[Row]) -> Claim:
    """Judge the claim that one set of rows has a higher PSNR than another."""
    return paired(statement, by_scene_and_seed(winner) - by_scene_and_seed(loser))
