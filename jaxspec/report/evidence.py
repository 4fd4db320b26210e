"""A design's recommendation, and the evidence for it, in words and tables."""

import numpy as np

from jaxspec.datasets.generated import IDEAL
from jaxspec.io.run import Run, lights
from jaxspec.prose import counted, listed
from jaxspec.report.order import total_price
from jaxspec.report.summary import NO_FILTER, change, chosen, part_kind, validated
from jaxspec.report.table import Table

_SAME = 1.001  # In mean squared error.
_REDDEST_GEL = 740  # In nm.
_CLEARLY = 1.05  # As a ratio of errors.
_SIMPLER = {
    "cube": "the design for the cube",
    "unfiltered": "plain shots",
    "evenly_spaced": "evenly spaced filters",
}
_BASELINES = {
    "cube": "the design for the cube",
    "unfiltered": "as many plain shots",
    "bayer": "an RGB camera",
    "spectrometer": "a full spectrometer",
}


def ideal_filters(run: Run) -> list[str]:
    """List the chosen filters that come from a built-in catalogue of ideal curves."""
    sources = run.record["settings"]["filters"]
    names = [part["name"] for channel in run.metrics["order"] for part in channel["parts"]]
    if set(sources) <= set(IDEAL):
        return [name for name in names if name != NO_FILTER]
    return [name for name in names if name.endswith(tuple(f"({source})" for source in IDEAL))]


def recommendation(run: Run) -> str:
    """Say what the design reaches, and what to order."""
    sentences = (
        [_on_the_task(run), _order(run)] if "task" in run.metrics else [_order(run), _psnr(run)]
    )
    return " ".join(filter(None, [*sentences, _outdone(run), _within_tolerances(run)]))


def _outdone(run: Run) -> str:
    """Warn if a simpler choice answers the task clearly better."""
    if not (task := run.metrics.get("task")):
        return ""
    errors = {name: task["baselines"].get(name, np.inf) for name in _SIMPLER}
    if _CLEARLY * errors[best := min(errors, key=errors.__getitem__)] >= task["error"]:
        return ""
    return (
        f"Warning: on this test, {_SIMPLER[best]} did better, so this design is not shown to help."
    )


def _order(run: Run) -> str:
    if ideal := ideal_filters(run):
        vendor = "thorlabs" if run.camera.wavelengths[-1] > _REDDEST_GEL else "roscolux"
        return (
            f"The design uses ideal filters that nobody sells: {listed(ideal, 8)}. To choose real "
            f"parts, give --filters a vendor's catalogue, such as {vendor}, or your own table."
        )
    count, price = sum(name != NO_FILTER for name in chosen(run)), total_price(run)
    stacked = any(len(channel["parts"]) > 1 for channel in run.metrics["order"])
    what = f"filters for {count} channels" if stacked else counted(count, part_kind(run))
    cost = "" if price is None else f", for {price:,.2f} in all"
    cut = ", with the cut filter" if run.metrics["cut_filter"]["name"] else ""
    return f"Order the {what} on the sheet{cost}{cut}." if count else "No filter helps this camera."


def _psnr(run: Run) -> str:
    baselines, psnr = run.metrics["baselines"], run.metrics["test"]["psnr"]
    text = (
        f"In simulation, the design reaches a PSNR (peak signal-to-noise ratio) of {psnr:.1f} dB "
        "on the test scenes"
    )
    if (names := lights(run.record))[1:]:
        least = min(psnr, *(row["psnr"] for n, row in baselines.items() if n.startswith("under ")))
        text += f" under {names[0]} ({least:.1f} dB under the worst light)"
    for name in (name for name in ("unfiltered", "bayer") if name in baselines):
        lead = psnr - baselines[name]["psnr"]
        side = "above" if lead > 0 else "below"
        return f"{text}, {abs(lead):.1f} dB {side} {_BASELINES[name]}."
    return f"{text}."


def _on_the_task(run: Run) -> str:
    task = run.metrics["task"]

    def shown(error: float) -> str:
        return f"{1 - error:.1%}" if "accuracy" in task else f"{error:#.3g}"

    measure = "accuracy" if "accuracy" in task else task["measure"]
    measure = measure if measure[:2].isupper() else measure[0].lower() + measure[1:]
    held = "the test scenes"
    if "spectra" in task:
        held = f"{task['spectra']:,} held-out spectra of {task['samples']:,} samples"
        held += f" ({task['library']})"
    others = (
        f"{shown(task['baselines'][name])} for {words}"
        for name, words in _BASELINES.items()
        if name in task["baselines"]
    )
    return (
        f"For {task['name']}, the simulated {measure} is {shown(task['error'])} on {held}. It is "
        f"{', '.join(others)}."
    )


def _within_tolerances(run: Run) -> str:
    if not (worst := run.metrics.get("tolerance", {}).get("all")):
        return ""
    losses = (max(worst[key][1], 0.1) for key in ("as_designed", "recalibrated"))
    if "task" in run.metrics:
        verb, amounts = "add", [f"{np.ceil(100 * 10 ** (db / 20)) - 100:.0f}%" for db in losses]
        amounts[0] += " to the estimated error"
    else:
        verb, amounts = "lose", [f"{np.ceil(10 * db) / 10:.1f} dB" for db in losses]
    return (
        f"Within the stated tolerances, 95 cameras in 100 {verb} under {amounts[0]}, or under "
        f"{amounts[1]} if each is calibrated."
    )


def agreement(run: Run) -> str:
    """Say how much was searched, and whether the starts agreed."""
    search = run.metrics["search"]
    work = f"{search['candidates']:,} candidates in {search['seconds']:.2f} s"
    if search.get("proved"):
        return f"{work}: every design up to symmetry, so the objective's optimum is proved"
    ends = np.multiply(search["seeds"], np.abs(search["seeds"]))
    if len(ends) == 1:
        return work
    excess = (ends - ends.min()) / max(abs(ends.min()), 1e-30)
    agreeing = int(np.sum(1 + excess <= _SAME))
    rest = f", and the worst is {excess.max():.1%} above it" if agreeing < len(ends) else ""
    return f"{work}; {agreeing} of {len(ends)} seeds reach the best estimated error{rest}"


def constraints(run: Run) -> str:
    """Say what the design had to satisfy."""
    settings = run.record["settings"]
    rules = [
        f"{word} {', '.join(settings[key])}"
        for key, word in (("require", "with"), ("ban", "without"))
        if settings[key]
    ]
    if settings["min_throughput"]:
        rules.append(f"throughput of at least {settings['min_throughput']:g}")
    if settings["budget"] is not None:
        rules.append(f"a budget of {settings['budget']:g}")
    if settings["pattern"]:
        rules.append(f"the pattern {settings['pattern']}")
    return "; ".join(rules)


def finalists(run: Run) -> Table | None:
    """Tabulate the best sets of filters, if they were validated."""
    ranked = sorted(run.metrics["finalists"], key=lambda row: -row["validation_psnr"])
    rows = [
        [
            "\n".join(row["names"]),
            f"{row['estimated_rmse']:.4f}",
            validated(run, row["validation_psnr"]),
            "chosen" if row["chosen"] else "",
        ]
        for row in ranked
    ]
    measure = "Validation error" if "task" in run.metrics else "Validation PSNR dB"
    return Table([f"{part_kind(run).title()}s", "Est. RMSE", measure, ""], rows) if rows else None


def coating(run: Run) -> str | None:
    """Say what custom band-passes would gain, if they were fitted."""
    if "coating" not in run.metrics:
        return None
    found, metrics = run.metrics["coating"], run.metrics
    bands = ", ".join(
        f"{c:.0f}/{w:.0f}" for c, w in sorted(zip(found["centres"], found["widths"], strict=True))
    )
    if task := metrics.get("task"):
        own, custom = task["error"], task["baselines"]["coating"]
        return f"band-passes at {bands} nm would give an error of {custom:#.3g}, against {own:#.3g}"
    measured = metrics["baselines"]["coating"]["psnr"] - metrics["test"]["psnr"]
    gain = f"{measured:+.1f} dB on the test scenes"
    if min(estimates := (metrics["estimated_rmse"], found["estimated_rmse"])) > 0:
        gain = f"{20 * np.log10(np.divide(*estimates)):+.1f} dB by the estimate, and {gain}"
    return f"band-passes at {bands} nm would change the PSNR by {gain}"


def tolerance(run: Run) -> Table | None:
    """Tabulate what real cameras lose, if that was analysed."""
    levels = run.record["settings"]["tolerance"]
    labels = {
        "shift": f"Wavelength shift, {levels['shift']:g} nm",
        "transmission": f"Transmission error, {levels['transmission']:.1%}",
        "crosstalk": f"Crosstalk, {levels['crosstalk']:.1%}",
        "all": "All together",
    }
    rows = [
        [
            labels[cause],
            *(change(run, loss) for loss in row["as_designed"] + row["recalibrated"]),
        ]
        for cause, row in run.metrics.get("tolerance", {}).items()
    ]
    corner = "Added error" if "task" in run.metrics else "Change in PSNR, dB"
    header = [corner, "Median", "Worst 5%", "Calibrated: median", "Worst 5%"]
    return Table(header, rows) if rows else None
