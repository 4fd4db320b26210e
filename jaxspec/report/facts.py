"""What there is to say of a run besides its scores, as labelled lines."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxspec.io.run import Run
from jaxspec.report.summary import BASELINES

_MOST_LEAK = 0.02
_SAME_EXPOSURE = 0.1


def facts(run: Run) -> dict[str, str]:
    by_command = {
        "design": _design_facts,
        "train": _training_facts,
        "calibrate": _calibration_facts,
    }
    return by_command[run.record["command"]](run)


def _design_facts(run: Run) -> dict[str, str]:
    camera, metrics, settings = run.camera, run.metrics, run.record["settings"]
    exposure = np.asarray(camera.exposure)
    capped = ", the --max-exposure cap" if np.isclose(exposure, settings["max_exposure"]) else ""
    snr = "" if settings["snr"] is None else f" ({settings['snr']:g} dB below the RMS reading)"
    objective = {
        "posterior": "the posterior trace: the Wiener error on scenes like the prior's",
        "sparse": "Eq. 9, which counts noise alone and so lies below the measured error",
    }[settings["objective"]]
    search = metrics["search"]
    return {
        "Cut filter": _cut_filter(camera.names, metrics["cut_filter"]),
        "Exposure": f"{exposure:.2f} times that of clear glass{capped}",
        "Noise": f"{np.asarray(camera.noise.read):.3g} of full scale{snr}",
        "Method": _method(metrics),
        "Search": f"{search['candidates']:,} candidates in {search['seconds']:.2f} s",
        "Est. RMSE": f"{metrics['estimated_rmse']:.4f}, by {objective}",
    }


def _cut_filter(names: Sequence[str], cut: Mapping[str, Any]) -> str:
    text = f"needs a {cut['name']}"
    worst = int(np.argmax(cut["leaks"]))
    if cut["leaks"][worst] < _MOST_LEAK:
        return f"{text}: the catalogue's data cannot rule out leaks beyond that"
    return f"{text}: beyond that, {names[worst]} passes up to {cut['leaks'][worst]:.0%}"


def _training_facts(run: Run) -> dict[str, str]:
    settings, training, data = run.record["settings"], run.metrics["training"], run.record["data"]
    baselines = run.metrics["baselines"]
    source = "real photos" if data["photos"] else "simulated"
    strongest = max(baselines, key=lambda name: baselines[name]["psnr"])
    lost = run.metrics["test"]["psnr"] < baselines[strongest]["psnr"]
    advice = {"Warning": f"a baseline has a higher test PSNR: {BASELINES[strongest]}"}
    best = next(row for row in training["validation"] if row["step"] == training["best_step"])
    held = "whole scenes" if data["validation"] else "a strip held out of each training scene"
    stage = {"direct": "direct", "coefficients": "coefficient", "whitened": "whitened"}
    return (advice if lost else {}) | {
        "Camera": f"{settings['camera']}, {_encoding(run)}, {source}",
        "Network": f"{settings['network']['name']}, {training['parameters']:,} parameters, "
        f"{stage[settings['input']['stage']]} input",
        "Training": f"{training['step'][-1]:,} steps in {training['seconds']:,.0f} s, on "
        f"{settings['training']['loss']}",
        "Kept": f"step {best['step']:,}, with the least validation loss ({best['psnr']:.2f} dB on "
        f"{held})",
    }


def _method(metrics: Mapping[str, Any]) -> str:
    tried = ", ".join(f"{name} {db:.2f} dB" for name, db in metrics.get("validation", {}).items())
    return metrics["reconstructor"] + (f" (on validation: {tried})" if tried else "")


def _encoding(run: Run) -> str:
    encoding = run.camera.encoding
    return f"{encoding.transfer} {'float' if encoding.bits is None else f'{encoding.bits}-bit'}"


def _calibration_facts(run: Run) -> dict[str, str]:
    found, names = run.metrics["calibration"], run.camera.names
    lines = {"Encoding": _encoding(run), "Method": _method(run.metrics)}
    if "held_out_error" in found:
        held = "patches" if "patches" in found else "pixels, slightly blurred,"
        lines["Response"] = f"predicts held-out {held} within {found['held_out_error']:.2%} RMS"
    if found.get("overexposed"):
        lines["Left out"] = f"{found['overexposed']} overexposed patches"
    if found.get("left_out"):
        lines["Left out"] = "; ".join(f"{name} ({why})" for name, why in found["left_out"].items())
    if odd := [n for n, p in found.get("pairs", {}).items() if abs(p["gain"] - 1) > _SAME_EXPOSURE]:
        lines["Warning"] = f"the exposure seems to differ in {', '.join(odd)}; it must be fixed"
    if max(shares := found.get("outside", [0])) > _MOST_LEAK:
        lines["Warning"] = (
            f"{max(shares):.0%} of the curve of {names[np.argmax(shares)]} lies outside these "
            "wavelengths; the model holds only if that light is cut"
        )
    return lines
