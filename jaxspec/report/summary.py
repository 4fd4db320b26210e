"""The words and tables of a result, which the terminal and the page share."""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import PurePath

import numpy as np

from jaxspec.io.run import Run
from jaxspec.metrics import PROTOCOLS
from jaxspec.prose import counted
from jaxspec.report.notice import PSNR, notice
from jaxspec.report.table import Table
from jaxspec.spectra import Cube, Curves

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
_HIGHER_IS_BETTER = ("psnr", "ssim")
NO_FILTER = "No filter"
SUBJECTS = {"design": "design", "train": "network", "calibrate": "camera"}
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


@dataclasses.dataclass(frozen=True)
class Example:
    """A scene, and what each system made of it, at a size fit for a page."""

    name: str
    truth: Cube
    estimates: dict[str, Cube]


def score_table(corner: str, scores: Mapping[str, Mapping[str, float]]) -> Table:
    """Tabulate rows of metrics, with `corner` over their names."""
    known = {"estimated_rmse": ("Est. RMSE", ".4f"), **METRICS}
    columns = {key: known[key] for key in known if any(key in row for row in scores.values())}
    rows = [
        [
            name,
            *(format(row[key], form) if key in row else "" for key, (_, form) in columns.items()),
        ]
        for name, row in scores.items()
    ]
    return Table([corner, *(title for title, _ in columns.values())], rows)


def gain(metric: str, difference: float) -> str:
    """Format a difference in a metric so that a plus sign means better."""
    return format(
        (difference if metric in _HIGHER_IS_BETTER else -difference) + 0, f"+{METRICS[metric][1]}"
    )


def run_notice(run: Run) -> str:
    """Say whether a run's figures rest on simulation or on photos."""
    return notice(1 if run.record["data"].get("photos") else 0, 1)


def protocol(name: str) -> str:
    """Describe a protocol in a sentence."""
    return f"{PROTOCOLS[name].description}, means over scenes. {PSNR}"


def is_design(run: Run) -> bool:
    """Check whether a run chose filters."""
    return run.record["command"] == "design"


def is_rig(run: Run) -> bool:
    """Check whether a run chose a filter or a lamp for each shot with an existing camera."""
    return any(map(run.record["settings"].get, ("behind", "lights")))


def chosen(run: Run) -> tuple[str, ...]:
    """Name a design's filters, stacks or lamps, or else a camera's channels."""
    lines = run.metrics.get("order", ())
    return tuple(" + ".join(p["name"] for p in line["parts"]) for line in lines) or run.camera.names


def part_kind(run: Run) -> str:
    """Say what a design chose."""
    return "lamp" if run.record["settings"].get("lights") else "filter"


def curves(run: Run) -> tuple[Curves, str]:
    """Give the curves of a design's parts, or else a camera's responses, and what they are of."""
    parts, grid = run.metrics.get("transmittances"), run.camera.wavelengths
    quantity = "Relative power" if part_kind(run) == "lamp" else "Transmittance"
    shown = Curves(np.asarray(parts or run.camera.responses), grid, chosen(run))
    return shown, quantity if parts else "Response"


def baseline_label(name: str) -> str:
    """Spell out a key of `baselines` in metrics.json."""
    spelled = re.sub("^under ", "This design under ", name).replace("random_", "Random design ")
    return (BASELINES | {"result": "This design"}).get(name, spelled)


def task_errors(run: Run, few: bool = False) -> dict[str, float]:
    """Give the task's error for the design and its baselines, or the main `few`, by label."""
    errors = {"result": run.metrics["task"]["error"], **run.metrics["task"]["baselines"]}
    main = ["result", "cube", "unfiltered", "evenly_spaced", "bayer", "spectrometer"]
    names = [name for name in main if name in errors]
    names[-1:-1] = [] if few else [name for name in errors if name not in main]
    return {baseline_label(name): errors[name] for name in names}


def task_table(run: Run) -> Table | None:
    """Tabulate the task's own score, if there is a task."""
    if not (task := run.metrics.get("task")):
        return None
    errors, held = task_errors(run), "Held-out spectra" if "spectra" in task else "Test scenes"
    if "accuracy" in task:
        return Table([held, "Accuracy"], [[name, f"{1 - e:.1%}"] for name, e in errors.items()])
    return Table([held, task["measure"]], [[name, f"{e:#.3g}"] for name, e in errors.items()])


def confusion(run: Run) -> Table | None:
    """Tabulate what each class's held-out spectra were taken for, if the task classifies."""
    if not (counts := (task := run.metrics.get("task", {})).get("confusion")):
        return None
    rows = [
        [f"{name} ({sum(row):.0f})", *(f"{count / sum(row):.0%}" for count in row)]
        for name, row in zip(task["classes"], counts, strict=True)
        if sum(row)
    ]
    return Table(["True class (spectra), taken for", *task["classes"]], rows)


def change(run: Run, loss: float) -> str:
    """Format a loss in dB as the change in PSNR, or as the share that a task's error grows by."""
    if "task" in run.metrics:
        return f"{round(10 ** (loss / 20) - 1, 3) + 0:+.1%}"
    return f"{round(-loss, 2) + 0:+.2f}"


def validated(run: Run, decibels: float) -> str:
    """Format a figure from validation: PSNR, or a task's own error."""
    return f"{10 ** (-decibels / 20):#.3g}" if "task" in run.metrics else f"{decibels:.2f}"


def comparison(run: Run) -> Table:
    """Tabulate the run's measured errors, beside its estimate and its baselines."""
    own = run.metrics["test"]
    if is_design(run):
        own = own | {"estimated_rmse": run.metrics["estimated_rmse"]}
    scores = {f"This {SUBJECTS[run.record['command']]}": own}
    for name, row in run.metrics["baselines"].items():
        label = baseline_label(name)
        interpolated = (
            not is_design(run)
            and run.camera.tile is not None
            and name not in ("wiener", "front", "untuned", "vendor", "peaks")
        )
        scores[f"{label}, demosaiced" if interpolated else label] = row
    if "task" in run.metrics:  # Its figures have a table of their own.
        scores = {name: _of_the_cube(row) for name, row in scores.items()}
    return score_table("Test scenes", scores)


def per_scene(run: Run) -> Table:
    """Tabulate the run's errors on each test scene."""
    rows = run.metrics["scenes"]
    on_spectra = "spectra" in run.metrics.get("task", ())
    return score_table("Scene", {n: _of_the_cube(r) if on_spectra else r for n, r in rows.items()})


def _of_the_cube(row: Mapping[str, float]) -> dict[str, float]:
    return {key: value for key, value in row.items() if key not in ("task", "estimated_rmse")}


def channels(run: Run) -> Table:
    """Tabulate white responses: by channel from 0 as in camera.json, or by a rig's shot from 1."""
    camera = run.camera
    white = np.asarray(camera.responses).sum(axis=1)
    if is_rig(run):
        by_shot = zip(chosen(run), white.reshape(camera.shots, -1), strict=True)
        shots = [
            [f"{n}  {name}", " ".join(f"{each:.2f}" for each in own)]
            for n, (name, own) in enumerate(by_shot, 1)
        ]
        return Table(["Shot", "White response"], shots)
    rows = [[f"{n}  {name}", f"{white[n]:.2f}"] for n, name in enumerate(camera.names)]
    return Table(["Filter" if is_design(run) else "Channel", "White response"], rows)


def title(run: Run) -> str:
    """Name a run's result."""
    settings = run.record["settings"]
    if run.record["command"] == "train":
        return f"A network for {settings['camera']}"
    if not is_design(run):
        return f"A calibrated camera of {len(run.camera.names)} channels"
    filters = counted(settings["count"], part_kind(run))
    where = "on a wheel" if run.camera.tile is None else f"on a {settings['tile']} tile"
    if is_rig(run):
        where = f"with {PurePath(settings['behind'] or 'a monochrome camera').stem}"
    purpose = f", for {run.metrics['task']['name']}" if "task" in run.metrics else ""
    sources = ", ".join(PurePath(name).stem for name in settings["filters"])
    return f"{filters} from {sources} {where}{purpose}"


def pairs(run: Run) -> Table | None:
    """Tabulate how each photo was registered, and how well the response explains it."""
    found = run.metrics.get("calibration", {}).get("pairs")
    if not found:
        return None
    rows = [
        [
            name,
            f"{p['matches']:,}",
            f"{p['match_residual']:.2f}",
            f"{p['used']:.0%}",
            f"{p['residual']:.1%}",
            f"{p['gain']:.3f}",
        ]
        for name, p in found.items()
    ]
    return Table(["Pair", "Matches", "Apart, px", "Pixels used", "Residual", "Gain"], rows)
