"""Tables of scores, which the terminal and the pages share."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jaxspec.evaluation.comparison import Comparison, PairedTest, SystemScores
from jaxspec.imaging import Camera
from jaxspec.metrics import mean_scores
from jaxspec.prose import counted
from jaxspec.reconstruct import System
from jaxspec.report.table import Table

RESULT = "result"
"""The name of a result's own system among its baselines."""

METRICS = {
    "rmse": ("RMSE", ".4f"),
    "psnr": ("PSNR dB", ".2f"),
    "mrae": ("MRAE", ".3f"),
    "ssim": ("SSIM", ".3f"),
    "sam": ("SAM deg", ".1f"),
    "delta_e": ("CIEDE2000", ".2f"),
    "backprojection": ("Back-proj.", ".4f"),
    "task": ("Task error", ".4g"),
}
BASELINES = {
    "bayer": "Bayer (Nikon 5100)",
    "cube": "Design for the cube",
    "spectrometer": "Full spectrometer",
    "unfiltered": "As many plain shots",
    "basis": "Basis alone (Eqs. 3, 5)",
    "regression": "Linear regression",
    "root_polynomial": "Root-polynomial",
    "wiener": "Wiener",
    "front": "Its front alone",
    "untuned": "The packaged network, untuned",
    "binary_tree": "Its filters on a binary tree",
    "evenly_spaced": "Evenly spaced filters",
    "greedy": "Greedy choice",
    "coating": "Custom coating",
    "vendor": "Bilinear, then the file's matrix",
    "peaks": "Bilinear, at the bands' peaks",
    "bilinear": "This design, bilinear",
}
_SUBJECTS = {"design": "This design", "train": "This network", "calibrate": "This camera"}
_PER_PIXEL = "basis", "regression", "root_polynomial"
_HIGHER_IS_BETTER = "psnr", "ssim"


def labels(command: str, names: Iterable[str]) -> dict[str, str]:
    """Spell out the names of a result's system and baselines."""
    known = BASELINES | {RESULT: _SUBJECTS[command]}

    def spelled(name: str) -> str:
        return re.sub("^under ", "This design under ", name).replace("random_", "Random design ")

    return {name: known.get(name, spelled(name)) for name in names}


def score_table(
    corner: str, scores: Mapping[str, Mapping[str, float]], without: Iterable[str] = ()
) -> Table:
    """Tabulate rows of metrics, but for those `without`, with `corner` over the rows' names."""
    known = {"estimated_rmse": ("Est. RMSE", ".4f"), **METRICS}
    present = {key for row in scores.values() for key in row}.difference(without)
    keys = [key for key in known if key in present]
    rows = [
        [name, *(format(row[key], known[key][1]) if key in row else "" for key in keys)]
        for name, row in scores.items()
    ]
    return Table([corner, *(known[key][0] for key in keys)], rows)


def beside_baselines(
    command: str, system: System, scores: Mapping[str, Mapping[str, float]]
) -> Table:
    """Tabulate a result's errors beside its baselines'. A task's have a table of their own."""
    names = labels(command, scores)
    for name in names.keys() & (() if system.camera.tile is None else _PER_PIXEL):
        names[name] += ", demosaiced"
    without = ("task", "estimated_rmse") if system.task else ()
    return score_table("Test scenes", {names[name]: scores[name] for name in scores}, without)


def channels(camera: Camera, corner: str = "Channel") -> Table:
    """Tabulate each channel's white response, counting from 0 as camera.json does."""
    whites = enumerate(zip(camera.names, np.sum(camera.responses, axis=1), strict=True))
    rows = [[f"{number}  {name}", f"{white:.2f}"] for number, (name, white) in whites]
    return Table([corner, "White response"], rows)


def measured(facts: Any) -> Table:
    """Lay out the errors on a chart's held-out patches."""
    errors = facts.measured
    rows = [["RMSE of the spectra", f"{errors.before:.4f}", f"{errors.after:.4f}"]]
    if errors.readings_before is not None:
        shares = errors.readings_before, facts.held_out_error
        rows.insert(0, ["Error in the readings", *(f"{share:.2%}" for share in shares)])
    if errors.delta_e_after is not None:
        rows.append(["CIEDE2000", f"{errors.delta_e_before:.2f}", f"{errors.delta_e_after:.2f}"])
    return Table(["Measured on held-out patches", "Before", "After"], rows)


def refinements(camera: Camera, facts: Any) -> Table:
    """Lay out how each channel differs from that of the known camera."""
    rows = zip(camera.names, facts.gains, facts.shifts, strict=True)
    cells = [[name, f"{gain:.3f}", f"{shift:+.1f}"] for name, gain, shift in rows]
    return Table(["Channel", "Gain", "Shift, nm"], cells)


def registration(pairs: Mapping[str, Any]) -> Table:
    """Tabulate how each photo was registered, and how well the response explains it."""
    forms = {
        "matches": ",",
        "match_residual": ".2f",
        "used": ".0%",
        "residual": ".1%",
        "gain": ".3f",
    }
    rows = [
        [name, *(format(getattr(pair, key), forms[key]) for key in forms)]
        for name, pair in pairs.items()
    ]
    return Table(["Pair", "Matches", "Apart, px", "Pixels used", "Residual", "Gain"], rows)


def gain(metric: str, difference: float) -> str:
    """Format a difference in a metric so that a plus sign means better."""
    signed = difference if metric in _HIGHER_IS_BETTER else -difference
    return format(signed + 0, f"+{METRICS[metric][1]}")


def means(comparison: Comparison, numbered: bool = False) -> Table:
    """Average over the scenes that no system was fitted on, or else over all of them."""
    shared, rows = comparison.unseen_by_all, {}
    for number, (name, scores) in enumerate(comparison.items(), 1):
        mean = mean_scores([scores.scenes[scene] for scene in shared or scores.scenes])
        rows[f"{number}  {name}" if numbered else name] = mean
    unseen = f"Mean of {counted(len(shared), 'unseen scene')}"
    return score_table(unseen if shared else "Scenes that were fitted on", rows)


def each_scene(name: str, scores: SystemScores) -> Table:
    """Tabulate one system's scores on each scene."""
    rows: dict[str, Mapping[str, float]] = {
        f"{scene} (fitted on)" if scene in scores.fitted_on else scene: row
        for scene, row in scores.scenes.items()
    }
    return score_table(name, rows | ({"Mean of unseen scenes": scores} if scores else {}))


def paired(later: str, first: str, tests: Mapping[str, PairedTest]) -> Table:
    """Tabulate the paired tests of one system against another."""
    rows = []
    for metric in filter(tests.get, METRICS):
        scenes, difference, t, p = tests[metric]
        verdict = ["n/a", "n/a"]
        if t is not None and p is not None:
            verdict = [f"{abs(t):.2f}", f"{p:.3g} *" if p < 0.05 else f"{p:.3g}"]
        rows.append([METRICS[metric][0], gain(metric, difference), str(scenes), *verdict])
    return Table([f"{later} over {first}", "Mean gain", "Scenes", "|t|", "p"], rows)


def spreadsheet(comparison: Comparison) -> list[list[str | float]]:
    """Give a header, then a row for each model and scene."""
    rows: list[list[str | float]] = [["model", "scene", "fitted_on", "protocol", *METRICS]]
    for model, scores in comparison.items():
        for scene, row in scores.scenes.items():
            names = [model, scene, str(scene in scores.fitted_on).lower(), comparison.protocol]
            rows.append([*names, *(row.get(metric, "") for metric in METRICS)])
    return rows
