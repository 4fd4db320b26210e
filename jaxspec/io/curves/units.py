"""Whether a column holds fractions, percent or optical density, or the user must say which."""

import re

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.io.curves.headings import DENSITY, FRACTION, PASSED, PERCENT, Heading
from jaxspec.io.options import Unit

_STATED: dict[Unit, re.Pattern[str]] = {"percent": PERCENT, "od": DENSITY, "fraction": FRACTION}
_MAYBE_DENSITY = re.compile(
    r"\b(od|abs|log\d*)\b|absorb|density|dichte|extin|(?-i:^A$|\(AU\))", re.I
)
_DECIBELS = re.compile(r"[(\[]db[)\]]|(^|in )db$|attenuation", re.I)
_MOST_FRACTION, _MOST_DENSITY, _MOST_PERCENT = 1.1, 10.0, 120.0


def stated(heading: Heading) -> Unit | None:
    """Find the unit that a heading states, if it states one."""
    units = [unit for unit, words in _STATED.items() if heading.says(words)]
    require(not heading.says(_DECIBELS), f"{heading.text}: give transmittances, not decibels")
    require(len(units) < 2, f"the heading {heading.text!r} names two units; keep one")
    return units[0] if units else None


def infer(headings: list[Heading], columns: list[np.ndarray], notes: list[str]) -> Unit:
    """Choose one unit for the columns that state none. Notes may leave it open, never decide it."""
    peaks = [values.max() for values in columns]
    highest = max(peaks)
    require(
        np.percentile(np.concatenate(columns), 75) <= _MOST_PERCENT,
        f"its values, up to {highest:g}, are no transmittances; give `unit` relative",
    )
    if highest > _MOST_DENSITY and min(peaks) > _MOST_FRACTION:
        return "percent"
    cause = f"its values, up to {highest:.3g}, do not settle their unit"
    if highest > _MOST_DENSITY:
        low = headings[np.argmin(peaks)].text or "one curve"
        cause = f"{low} stays near 1 but others reach {highest:.3g}, so their units may differ"
    elif highest <= _MOST_FRACTION:
        words = [line for line in notes if PERCENT.search(line)]
        if not all(heading.says(PASSED) for heading in headings):
            words += filter(DENSITY.search, notes)
        if all(heading.says(_MAYBE_DENSITY) for heading in headings):
            words.append(headings[0].text)
        if not words or any(map(FRACTION.search, notes)):
            return "fraction"
        cause = f"its values could be fractions, but it says {words[0][:50]!r}"
    raise InputError(
        f"{cause}; give `unit` percent, `unit` fraction or `unit` od (optical density)"
    )


def convert(name: str, values: np.ndarray, unit: Unit) -> np.ndarray:
    """Turn values in this unit into fractions. Relative ones stay as they are."""
    if unit in ("od", "relative"):
        return 10.0 ** -values.clip(-30, None) if unit == "od" else values
    fractions = values / 100 if unit == "percent" else values
    for mark in np.intersect1d(values, (999, 9999, 99999)):
        raise InputError(f"{name} holds {mark:g}; if that marks a gap, leave those cells empty")
    middle, high = np.percentile(fractions, [50, 75])
    require(middle > -0.1, f"{name} is mostly negative, as decibels are; give transmittances")
    require(high <= _MOST_PERCENT / 100, f"{name} is too large for a {unit}; give the right `unit`")
    return fractions
