"""What `evaluate` shows: tables, a spreadsheet, and a page with box plots and error maps."""

from collections.abc import Iterable, Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from jaxspec.metrics import mean_scores
from jaxspec.prose import counted
from jaxspec.report import figures, summary
from jaxspec.report.maps import error_maps
from jaxspec.report.notice import notice
from jaxspec.report.page import embed, render
from jaxspec.report.summary import METRICS
from jaxspec.report.table import Table

type Results = Mapping[str, Mapping[str, Any]]

TESTS_NOTE = (
    "A plus sign means better, for every metric. Two-sided paired t-tests over scenes that neither "
    "was fitted on, if any; * marks p < 0.05, with no correction for the number of tests."
)


def results_notice(results: Results) -> str:
    """Say whether an evaluation rests on simulation or on photos."""
    counts = (sum(len(each[key]) for each in results.values()) for key in ("photos", "scenes"))
    return notice(*counts)


def scene_table(model: str, result: Mapping[str, Any]) -> Table:
    """Tabulate one model's score on each scene."""
    scores = {
        f"{name} (fitted on)" if name in result["fitted_on"] else name: row
        for name, row in result["scenes"].items()
    }
    mean = {"Mean of unseen scenes": result["test"]} if result["test"] else {}
    return summary.score_table(model, scores | mean)


def test_tables(results: Results) -> list[Table]:
    """Tabulate the paired tests of each two models."""

    def row(metric: str, test: Mapping[str, Any]) -> list[str]:
        verdict = ["n/a", "n/a"]
        if test["p"] is not None:
            verdict = [
                f"{abs(test['t']):.2f}",
                f"{test['p']:.3g}{' *' if test['p'] < 0.05 else ''}",
            ]
        return [
            METRICS[metric][0],
            summary.gain(metric, test["difference"]),
            str(test["scenes"]),
            *verdict,
        ]

    return [
        Table(
            [f"{model} over {other}", "Mean gain", "Scenes", "|t|", "p"],
            [row(metric, tests[metric]) for metric in METRICS if metric in tests],
        )
        for model, result in results.items()
        for other, tests in result["against"].items()
        if tests
    ]


def spreadsheet(results: Results) -> list[list[str | float]]:
    """Give a header, then a row for each model and scene."""
    rows: list[list[str | float]] = [["model", "scene", "fitted_on", "protocol", *METRICS]]
    for model, result in results.items():
        for scene, scores in result["scenes"].items():
            labels = [model, scene, str(scene in result["fitted_on"]).lower(), result["protocol"]]
            rows.append([*labels, *(scores.get(metric, "") for metric in METRICS)])
    return rows


def means_table(results: Results) -> Table | None:
    """Average over the scenes that no model was fitted on, so that the rows compare."""
    shared = _shared_scenes(results)
    rows = {model: [each["scenes"][name] for name in shared] for model, each in results.items()}
    means = {model: mean_scores(own) for model, own in rows.items() if own}
    corner = f"Mean of {counted(len(shared), 'unseen scene')}"
    return summary.score_table(corner, means) if means else None


def _shared_scenes(results: Results) -> list[str]:
    unseen = [set(each["scenes"]) - set(each["fitted_on"]) for each in results.values()]
    return sorted(set.intersection(*unseen))


def render_comparison(results: Results, examples: Iterable[summary.Example]) -> str:
    """Make the page of an evaluation."""
    letters = {model: f"Model {n}" for n, model in enumerate(results, 1)}
    means = means_table({f"{n}  {model}": results[model] for n, model in enumerate(results, 1)})
    with mpl.rc_context(figures.STYLE):
        boxes = embed(box_plots(results)) if means else None
        scenes = {example.name: embed(_maps(example, letters)) for example in examples}
    return render(
        "evaluation.html",
        notice=results_notice(results),
        means=means,
        protocol=summary.protocol(next(iter(results.values()))["protocol"]),
        tests=test_tables(results),
        tests_note=TESTS_NOTE,
        boxes=boxes,
        scenes=scenes,
        per_scene=[scene_table(f"{letters[m]}: {m}", result) for m, result in results.items()],
    )


def box_plots(results: Results) -> Figure:
    """Draw each metric over the scenes that no model was fitted on. Models count from 1."""
    shared = _shared_scenes(results)
    unseen = [[result["scenes"][name] for name in shared] for result in results.values()]
    shown = [metric for metric in METRICS if any(rows and metric in rows[0] for rows in unseen)]
    figure = Figure((figures.WIDTH, 4.6), layout="constrained")
    for place, metric in enumerate(shown, 1):
        axes = figure.add_subplot(2, 4, place)
        columns = [[row[metric] for row in rows if metric in row] for rows in unseen]
        axes.boxplot(columns, widths=0.6, showfliers=False, medianprops={"color": "#d55e00"})
        for position, values in enumerate(columns, 1):
            axes.plot([position] * len(values), values, ".", color="#0072b2", alpha=0.6)
        axes.set(title=METRICS[metric][0], xlabel="Model")
    return figure


def _maps(example: summary.Example, labels: Mapping[str, str]) -> Figure:
    by_model = {name: error_maps(each, example.truth) for name, each in example.estimates.items()}
    rows, cols = next(iter(by_model.values())).rmse.shape
    height = 2 * np.clip(rows / cols, 0.4, 1.5) * figures.WIDTH / (len(by_model) + 1.5) + 0.5
    figure = Figure((figures.WIDTH, height), layout="constrained")
    figures.draw_maps(figure, {labels[model]: maps for model, maps in by_model.items()})
    return figure
