"""The words and tables of a result, which the terminal and the page share."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxspec.io.run import Run
from jaxspec.spectra import Cube

PROTOCOL = (
    "Default protocol: estimates clipped to [0, 1], PSNR with peak 1, MRAE floored at 0.01, "
    "means over scenes."
)

_METRICS = {
    "rmse": ("RMSE", ".4f"),
    "psnr": ("PSNR dB", ".2f"),
    "mrae": ("MRAE", ".3f"),
    "ssim": ("SSIM", ".3f"),
    "sam": ("SAM deg", ".1f"),
}
_BASELINES = {
    "bayer": "Bayer (Nikon 5100)",
    "basis": "Basis alone (Eqs. 3, 5)",
    "regression": "Linear regression",
}


@dataclasses.dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclasses.dataclass(frozen=True)
class Example:
    name: str
    truth: Cube
    estimates: Mapping[str, Cube]


def score_table(corner: str, scores: Mapping[str, Mapping[str, float]]) -> Table:
    columns = dict(_METRICS)
    if any("estimated_rmse" in row for row in scores.values()):
        columns = {"estimated_rmse": ("Est. RMSE", ".4f"), **columns}
    rows = [
        [
            name,
            *(format(row[key], form) if key in row else "" for key, (_, form) in columns.items()),
        ]
        for name, row in scores.items()
    ]
    return Table([corner, *(title for title, _ in columns.values())], rows)


def is_design(run: Run) -> bool:
    return run.record["command"] == "design"


def comparison(run: Run) -> Table:
    """The run's measured errors, beside its estimate and its baselines."""
    own = run.metrics["test"]
    scores = (
        {"This design": own | {"estimated_rmse": run.metrics["estimated_rmse"]}}
        if is_design(run)
        else {"This network": own}
    )
    for name, row in run.metrics["baselines"].items():
        scores[_BASELINES.get(name, name.replace("random_", "Random design "))] = row
    return score_table("Test scenes", scores)


def channels(run: Run) -> Table:
    """Numbered from 0, as in camera.json."""
    camera = run.camera
    white = np.sum(camera.responses, axis=1)
    rows = [[f"{n}  {name}", f"{white[n]:.2f}"] for n, name in enumerate(camera.names)]
    return Table(["Filter" if is_design(run) else "Channel", "Reads on white"], rows)


def facts(run: Run) -> dict[str, str]:
    return _design_facts(run) if is_design(run) else _training_facts(run)


def _design_facts(run: Run) -> dict[str, str]:
    camera, metrics, settings = run.camera, run.metrics, run.record["settings"]
    exposure = np.asarray(camera.exposure)
    capped = ", the --max-exposure cap" if np.isclose(exposure, settings["max_exposure"]) else ""
    snr = "" if settings["snr"] is None else f" ({settings['snr']:g} dB below the RMS reading)"
    tried = ", ".join(f"{name} {psnr:.2f} dB" for name, psnr in metrics["validation"].items())
    objective = {
        "posterior": "the posterior trace: the Wiener error on scenes like the prior's",
        "sparse": "Eq. 9, which counts noise alone and so lies below the measured error",
    }[settings["objective"]]
    search = metrics["search"]
    return {
        "Cut filter": _cut_filter(camera.names, metrics["cut_filter"]),
        "Exposure": f"{exposure:.2f} times that of clear glass{capped}",
        "Noise": f"{np.asarray(camera.noise.read):.3g} of full scale{snr}",
        "Method": metrics["reconstructor"] + (f" (on validation: {tried})" if tried else ""),
        "Search": f"{search['candidates']:,} candidates in {search['seconds']:.2f} s",
        "Est. RMSE": f"{metrics['estimated_rmse']:.4f}, by {objective}",
    }


def _cut_filter(names: Sequence[str], cut: Mapping[str, Any]) -> str:
    text = f"needs a {cut['name']}"
    worst = int(np.argmax(cut["leaks"]))
    if cut["leaks"][worst] < 0.02:
        return f"{text}: the catalogue's data cannot rule out leaks beyond that"
    return f"{text}: beyond that, {names[worst]} passes up to {cut['leaks'][worst]:.0%}"


def _training_facts(run: Run) -> dict[str, str]:
    settings, training = run.record["settings"], run.metrics["training"]
    encoding = run.camera.encoding
    depth = "float" if encoding.bits is None else f"{encoding.bits}-bit"
    lost = run.metrics["test"]["psnr"] < run.metrics["baselines"]["regression"]["psnr"]
    advice = {"Warning": "linear regression has the higher PSNR on these test scenes"}
    return (advice if lost else {}) | {
        "Camera": f"{settings['camera']}, {encoding.transfer} {depth}",
        "Network": f"{training['parameters']:,} parameters, on recovered basis coefficients",
        "Training": f"{training['step'][-1]:,} steps, ending at L1 loss {training['loss'][-1]:.4f}",
    }
