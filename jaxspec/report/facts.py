"""What there is to say of a run besides its scores, as labelled lines."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from jaxspec.imaging.exposure import MOST_LEAKAGE
from jaxspec.io.run import Run, lights
from jaxspec.prose import listed
from jaxspec.report import evidence
from jaxspec.report.summary import BASELINES, chosen, is_rig, validated
from jaxspec.spectra import describe

_POOR_FIT = 0.05
_SAME_EXPOSURE = 0.1


def facts(run: Run) -> dict[str, str]:
    """List a run's facts, by their labels."""
    by_command = {
        "design": _design_facts,
        "train": _training_facts,
        "calibrate": _calibration_facts,
    }
    return by_command[run.record["command"]](run)


def _design_facts(run: Run) -> dict[str, str]:
    camera, metrics, settings = run.camera, run.metrics, run.record["settings"]
    exposure, names = np.asarray(camera.exposure).max(), lights(run.record)
    capped = ", the longest allowed" if np.isclose(exposure, settings["max_exposure"]) else ""
    capped = ", fixed" if settings["exposure"] else capped
    noise = f"{np.asarray(camera.noise.read):.3g} of full scale"
    if settings["snr"] is not None:
        noise += f" ({settings['snr']:g} dB below the RMS reading)"
    if shot := np.asarray(camera.noise.shot):
        read = np.asarray(camera.noise.read) / shot
        noise = f"{read:.4g} electrons, and the shot noise of {1 / shot:,.0f} at full scale"
    objective = {
        "posterior": "the posterior trace: the Wiener error on scenes like the prior's",
        "sparse": "Eq. 9, which counts noise alone and so lies below the test error",
    }.get(settings["objective"], f"your own objective, {settings['objective']}")
    if weights := settings.get("weights"):
        objective += f"; weighted by {weights}"
    if task := metrics.get("task", {}):
        unit = "its scores for the classes" if "classes" in task else "its own unit"
        objective += f"; for the task, linearised and in {unit}"
    rows = zip(task.get("classes", ()), task.get("confusion", ()), strict=True)
    untested = [name for name, row in rows if not sum(row)]
    brightness = {
        True: "ignores brightness, so shading does not mislead it",
        False: "needs each pixel's brightness, so light the scene evenly and give --white",
    }.get(task.get("ignores_brightness"))
    light = ", ".join(names)
    if len(names) > 1:
        light += "; the estimate is the worst's, and `reconstruct --illuminant` picks one"
    unstacked = metrics["search"].get("unstacked_rmse")
    lines = {
        "Read-out": brightness,
        "Untested": untested and f"{listed(untested)}: too few samples to hold any out",
        "Cut filter": _cut_filter(chosen(run), metrics["cut_filter"]),
        "Light": light if names != ["flat"] else None,
        "Sensor": settings["sensor"] and PurePath(settings["sensor"]).stem,
        "Constraints": evidence.constraints(run),
        "Left out": _left_out(metrics.get("left_out", {})),
        "Exposure": None if is_rig(run) else f"{exposure:.2f} times that of clear glass{capped}",
        "Noise": noise,
        **_spread(run),
        "Method": _method(run),
        "Search": evidence.agreement(run),
        "Est. RMSE": f"{metrics['estimated_rmse']:.4f}, by {objective}",
        "Stacks": unstacked and f"without them, the best estimate is {unstacked:.4f}",
        "Coating": evidence.coating(run),
    }
    return {label: text for label, text in lines.items() if text}


def _spread(run: Run) -> dict[str, str]:
    blur, crosstalk = run.camera.spread.blur, run.camera.spread.crosstalk
    lines = {"Lens": f"a blur of {blur:.2g} pixels RMS an axis"} if blur else {}
    return lines | ({"Crosstalk": f"{crosstalk:.1%} of each reading"} if crosstalk else {})


def _left_out(reasons: Mapping[str, str]) -> str | None:
    return f"{listed(list(reasons))}, for not covering these wavelengths" if reasons else None


def _cut_filter(names: Sequence[str], cut: Mapping[str, Any]) -> str:
    if cut["leakage"]:
        return (
            f"{', '.join(cut['parts'])}: at most {max(cut['leakage']):.2%} of any channel's signal "
            "comes from outside these wavelengths"
        )
    if not (cut["name"] and "that passes only" in cut["name"]):
        return "no further one is needed: the sensor gets no light from outside these wavelengths"
    text = f"needs a {cut['name']}"
    worst = int(np.argmax(cut["leaks"]))
    if cut["leaks"][worst] < MOST_LEAKAGE:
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
    size = f"{training['parameters']:,} parameters"
    return (advice if lost else {}) | {
        "Camera": f"{settings['camera']}, {_encoding(run)}, {source}",
        **_spread(run),
        "Network": f"the packaged one, tuned; {size}"
        if "untuned" in baselines
        else f"{settings['network']['name']}, {size}, {settings['input']['stage']} input",
        "Training": f"{training['step'][-1]:,} steps in {training['seconds']:,.0f} s, on "
        f"{settings['training']['loss']}",
        "Kept": f"step {best['step']:,}, with the least validation loss "
        f"(PSNR {best['psnr']:.2f} dB on {held})",
    }


def _method(run: Run) -> str:
    measure, unit = ("error", "") if "task" in run.metrics else ("PSNR", " dB")
    scores = run.metrics.get("validation", {}).items()
    tried = ", ".join(f"{name} {validated(run, db)}{unit}" for name, db in scores)
    return run.metrics["reconstructor"] + (f" (validation {measure}: {tried})" if tried else "")


def _encoding(run: Run) -> str:
    encoding = run.camera.encoding
    return f"{encoding.transfer} {'float' if encoding.bits is None else f'{encoding.bits}-bit'}"


def _calibration_facts(run: Run) -> dict[str, str]:
    found, names = run.metrics["calibration"], run.camera.names
    lines = {"Encoding": _encoding(run), **_spread(run), "Method": _method(run)}
    if "fixed" in found:
        lines["Filters"] = ", ".join(found["fixed"])
    if "unused" in found:
        lines["Left out"] = f"{', '.join(found['unused'])}, which the file does not select"
    if "filter_set" in found:
        others = " or ".join(name for name in found["filter_sets"] if name != found["filter_set"])
        lines["Filter set"] = (
            f"{found['filter_set']}; if the camera has others, give --filter-set {others}"
        )
    if "outside" in found:
        wider = ", out of an estimate over the {:g}-{:g} nm that it sees"
        lines["Bands"] = describe(run.camera.wavelengths)
        lines["Bands"] += wider.format(*found["modelled"]) if "modelled" in found else ""
        light = ", ".join(lights(run.record)) or "flat"
        lines["Light"] = f"{light}, unless reconstruct is given --white or --illuminant"
    if area := run.camera.active_area:
        lines["Active area"] = (
            f"{area.height} x {area.width} pixels from row {area.top}, column {area.left}"
        )
    if "held_out_error" in found:
        held = "patches" if "patches" in found else "pixels, slightly blurred,"
        lines["Response"] = f"predicts held-out {held} within {found['held_out_error']:.2%} RMS"
    if found.get("held_out_error", 0) > _POOR_FIT:
        lines["Warning"] = "that is poor; check --black-level and --encoding, and for uneven light"
    if found.get("overexposed"):
        lines["Left out"] = f"{found['overexposed']} overexposed patches"
    if found.get("left_out"):
        lines["Left out"] = "; ".join(f"{name} ({why})" for name, why in found["left_out"].items())
    if odd := [n for n, p in found.get("pairs", {}).items() if abs(p["gain"] - 1) > _SAME_EXPOSURE]:
        lines["Warning"] = f"the exposure seems to differ in {', '.join(odd)}; it must be fixed"
    if max(shares := found.get("outside", [0])) > MOST_LEAKAGE:
        lines["Warning"] = (
            f"{max(shares):.0%} of the curve of {names[np.argmax(shares)]} lies outside these "
            "wavelengths; the model holds only if that light is cut"
        )
    return lines
