"""Tables of scores, which the terminal and the pages share."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxspec.errors import require
from jaxspec.evaluation.comparison import Comparison, PairedTest, SystemScores
from jaxspec.imaging import Camera
from jaxspec.prose import counted
from jaxspec.report.table import Table

RESULT = "result"
"""The name of a result's own system among its baselines."""
BY_WIENER = " by Wiener"
"""The end of the name of a baseline that is another system's camera with Wiener."""

METRICS = {
    "rmse": ("RMSE", ".4f"),
    "psnr": ("PSNR dB", ".2f"),
    "mpsnr": ("MPSNR dB", ".2f"),
    "mrae": ("MRAE", ".3f"),
    "ssim": ("SSIM", ".3f"),
    "sam": ("SAM deg", ".1f"),
    "ergas": ("ERGAS", ".1f"),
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
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "±": r"$\pm$",
    }
    | {character: f"${character}$" for character in "<>|"}
)
_PER_PIXEL = "basis", "regression", "root_polynomial"
HIGHER_IS_BETTER = "psnr", "mpsnr", "ssim"
_FOR_PAPERS = "mpsnr", "ergas"
_SPREADSHEET = sorted(METRICS, key=_FOR_PAPERS.__contains__)  # Scripts may count on the places.
_OTHER_COLUMNS = {
    "estimated_rmse": ("Est. RMSE", ".4f"),
    "wiener_psnr": ("By Wiener, dB", ".2f"),
    "parameters": ("Parameters", ","),
    "seconds": ("Seconds", ".3g"),
}


def labels(command: str, names: Iterable[str]) -> dict[str, str]:
    """Spell out the names of a result's system and baselines."""
    known = BASELINES | {RESULT: _SUBJECTS[command]}

    def spelled(name: str) -> str:
        return re.sub("^under ", "This design under ", name).replace("random_", "Random design ")

    return {name: known.get(name, spelled(name)) for name in names}


def columns(rows: Iterable[Mapping[str, float]]) -> dict[str, tuple[str, str]]:
    """Give the title and the format of each figure in these rows. The user's own come last."""
    present = dict.fromkeys(key for row in rows for key in row)
    keys = dict.fromkeys(
        [*(key for key in ("estimated_rmse", *METRICS) if key in present), *present]
    )
    return {key: (METRICS | _OTHER_COLUMNS).get(key, (key, ".4g")) for key in keys}


def score_table(
    corner: str, scores: Mapping[str, Mapping[str, float]], without: Collection[str] = ()
) -> Table:
    """Tabulate rows of metrics, but for those `without`, with `corner` over the rows' names."""
    known = columns(scores.values())
    keys = [key for key in known if key not in without]
    rows = [
        [name, *(format(row[key], known[key][1]) if key in row else "" for key in keys)]
        for name, row in scores.items()
    ]
    return Table([corner, *(known[key][0] for key in keys)], rows)


def beside_baselines(result: Any) -> Table:
    """Tabulate a result's errors beside its baselines'. A task's have a table of their own."""
    rows = with_wiener_column(result.scores, result.by_wiener, "psnr")
    names = labels(result.command, rows)
    for name in names.keys() & (() if result.camera.tile is None else _PER_PIXEL):
        names[name] += ", demosaiced"
    without = _FOR_PAPERS + (("task", "estimated_rmse") if result.system.task else ())
    return score_table("Test scenes", {names[name]: row for name, row in rows.items()}, without)


def with_wiener_column(
    scores: Mapping[str, Mapping[str, float]], by_wiener: Mapping[str, str], key: str
) -> dict[str, dict[str, float]]:
    """Move Wiener's figure for each camera to `wiener_<key>`, so that no column mixes methods."""
    rows = {name: dict(row) for name, row in scores.items() if not name.endswith(BY_WIENER)}
    for name, source in by_wiener.items():
        kept = {k: v for k, v in rows[name].items() if name != source or k not in METRICS}
        rows[name] = kept | {f"wiener_{key}": scores[source][key]}
    return rows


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
    signed = difference if metric in HIGHER_IS_BETTER else -difference
    return format(signed + 0, f"+{METRICS[metric][1]}")


def means(comparison: Comparison, keys: Sequence[str] = ()) -> Table:
    """Lay out a comparison's `summary` and costs, or only the columns of these keys."""
    rows, summary = with_costs(comparison), comparison.summary
    known = columns(rows.values())
    for key in keys:
        require(key in known, f"`columns` {key}: choose from {', '.join(known)}")

    def cell(name: str, key: str) -> str:
        form, spread = known[key][1], summary[name][1]
        mean = format(rows[name][key], form) if key in rows[name] else ""
        return f"{mean} ± {spread[key]:{form.replace('4g', '2g')}}" if key in spread else mean

    shared, keys = comparison.unseen_by_all, keys or list(known)
    corner = (
        f"Mean of {counted(len(shared), 'unseen scene')}"
        if shared
        else "Scenes that were fitted on"
    )
    cells = [[name, *(cell(name, key) for key in keys)] for name in rows]
    return Table([corner, *(known[key][0] for key in keys)], cells)


def with_costs(comparison: Comparison) -> dict[str, dict[str, float]]:
    """Give each system's means, parameters and seconds."""
    return {
        name: mean | {key: comparison[name][key] for key in ("parameters", "seconds")}
        for name, (mean, _) in comparison.summary.items()
    }


def means_spreadsheet(comparison: Comparison) -> list[list[str | float]]:
    """Give a header, then a row for each model. A spread over seeds has a key that ends in _sd."""
    rows = with_costs(comparison)
    for name, (_, spread) in comparison.summary.items():
        rows[name] |= {f"{key}_sd": value for key, value in spread.items()}
    keys = list(columns(rows.values()))
    return [
        ["model", *keys],
        *([name, *(row.get(key, "") for key in keys)] for name, row in rows.items()),
    ]


def latex(comparison: Comparison, keys: Sequence[str] = ()) -> str:
    """Typeset `means` for the booktabs package, with the best of each built-in metric in bold."""
    rows, table = with_costs(comparison), means(comparison, keys)
    header, *lines = ([_escaped(cell) for cell in row] for row in (table.header, *table.rows))
    for place, key in enumerate(keys or columns(rows.values()), 1):
        figures = [row.get(key, np.nan) for row in rows.values()]
        if key in METRICS and len(lines) > 1:
            best = lines[(np.nanargmax if key in HIGHER_IS_BETTER else np.nanargmin)(figures)][
                place
            ]
            for line in (line for line in lines if line[place].split()[:1] == best.split()[:1]):
                line[place] = rf"\textbf{{{line[place]}}}"
    # The braces keep a name that starts with a bracket or a star from the line break before it.
    first, *others = (
        rf"{{{name}}} & {' & '.join(cells)} \\"
        for name, *cells in (["Method", *header[1:]], *lines)
    )
    opening = rf"\begin{{tabular}}{{l{'r' * len(header[1:])}}}"
    return "\n".join(
        [opening, r"\toprule", first, r"\midrule", *others, r"\bottomrule", r"\end{tabular}", ""]
    )


def _escaped(text: str) -> str:
    """Have LaTeX print text as it is."""
    return " ".join(text.split()).translate(_LATEX)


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
    rows: list[list[str | float]] = [["model", "scene", "fitted_on", "protocol", *_SPREADSHEET]]
    for model, scores in comparison.items():
        for scene, row in scores.scenes.items():
            names = [model, scene, str(scene in scores.fitted_on).lower(), comparison.protocol]
            rows.append([*names, *(row.get(metric, "") for metric in _SPREADSHEET)])
    return rows
