"""Figure 5a of Wu et al. (2019): whether an objective predicts the error of random designs."""

import numpy as np
import scipy.stats

from jaxspec.report.table import Table
from jaxspec.settings import DesignSettings
from jaxspec.studies import plots
from jaxspec.studies.findings import UNDECIDED, Claim, Findings, Row, verdict, where
from jaxspec.studies.lab import Lab
from jaxspec.workflows.fitting import build_system

_PAIRS = {
    "Eq. 9 against OMP": ("sparse", "sparse"),
    "Posterior trace against Wiener": ("posterior", "wiener"),
}
_STRONG = 0.7


def run(lab: Lab) -> Findings:
    """Run the experiment, and judge its claims."""
    problems = {pair: lab.problem(objective=objective) for pair, (objective, _) in _PAIRS.items()}
    count = lab.size.random_designs
    designs = next(iter(problems.values())).random_designs(count, lab.settings.seed)

    def measure(number: int) -> list[Row]:
        measurements = []
        for pair, problem in problems.items():
            camera = problem.camera(designs[number])
            system = build_system(lab.priors(lab.settings.seed), camera, _PAIRS[pair][1])
            estimate = problem.errors(np.asarray(designs[number].tiles)[None])[0]
            measured = np.mean([row["rmse"] ** 2 for row in lab.measure(system, {})])
            labels = {"pair": pair, "design": number, "filters": "; ".join(camera.names)}
            measurements.append(
                labels | {"estimated_mse": float(estimate), "measured_mse": measured}
            )
        return measurements

    rows = [r for n in range(count) for r in lab.once(f"design {n + 1} of {count}", measure, n)]
    claims, lines, points = [], [], {}
    for pair in _PAIRS:
        points[pair] = np.array(
            [[r["estimated_mse"], r["measured_mse"]] for r in where(rows, pair=pair)]
        ).T
        linear, ranked = scipy.stats.pearsonr(*points[pair]), scipy.stats.spearmanr(*points[pair])
        low, high = linear.confidence_interval()
        evidence = (
            f"Pearson {linear.statistic:.2f}, 95% interval {low:.2f} to {high:.2f}; Spearman "
            f"{ranked.statistic:.2f}; {count} designs on {len(lab.test)} scenes"
        )
        statement = f"{pair}: a strong linear relation, taken as a correlation above {_STRONG}"
        # The interval is over designs, and one scene says nothing of others.
        judged = verdict(low, high, _STRONG) if len(lab.test) > 1 else UNDECIDED
        claims.append(Claim(statement, judged, evidence))
        lines.append([pair, f"{linear.statistic:.2f}", f"{ranked.statistic:.2f}"])
    table = Table(["Estimated and measured MSE", "Pearson", "Spearman"], lines)
    settings = DesignSettings().resolved()
    note = (
        f"The paper states no tile or noise, so these are {settings.count} filters on "
        f"{settings.tile} at noise {settings.noise}. {lab.size.dictionary_note}"
    )
    return Findings(rows, [table], claims, plots.scatters(points), [note, lab.prior_note])
