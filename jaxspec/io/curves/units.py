"""Whether a column holds fractions, percent or optical density. A doubt is put to the user."""

import re

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.io.curves.layout import Column
from jaxspec.settings import Unit

# A number next to the unit makes it part of a name, as in "ND 50%" or "OD 4".
_STATED: dict[Unit, re.Pattern[str]] = {
    "percent": re.compile(r"(?<![\d.])(?<!\d )%|%(?= ?t)|percent|prozent|(?<![a-z])pct\b", re.I),
    "od": re.compile(
        r"(?:(?<![a-z])o\.?d\.?(?![a-z])|optical[ _]density|absorbance|^abs\.?$|^density$)"
        r"(?![ :>=]*\d)",
        re.I,
    ),
    "fraction": re.compile(r"fraction|(?<![\d.])0 ?(?:to|-|\.\.+) ?1(?![\d.])", re.I),
}
_PERHAPS_DENSITY = re.compile(r"(?<![a-z])(od|abs)(?![a-z])|absorb|density|dichte|extin|log", re.I)
_DECIBELS = re.compile(r"\bdb\b|attenuat", re.I)
_BESIDE_THE_POINT = re.compile(r"block|toleran|humid|accura|uncertain|noise", re.I)
_QUANTITY = re.compile(
    r"transmi[st]\w*|(?<![a-z])(?:trans|t|qe)(?![a-z\d])|quantum[ _]efficiency|sensitivity|"
    r"respons\w+|\bvalues?\b",
    re.I,
)
_MOST_FRACTION, _MOST_DENSITY, _MOST_PERCENT = 1.1, 10.0, 120.0


def names_a_quantity(label: str) -> bool:
    """Such as transmission, which is then neither a density nor a reflectance."""
    return bool(_QUANTITY.search(label))


def stated(column: Column) -> Unit | None:
    require(
        not _DECIBELS.search(column.label), f"{column.label}: give transmittances, not decibels"
    )
    if column.percent_cells:
        return "fraction"
    found = [unit for unit, pattern in _STATED.items() if pattern.search(column.label)]
    require(len(found) < 2, f"the heading {column.label!r} names two units; keep one")
    return found[0] if found else None


def bare_name(label: str) -> str:
    """What a heading says besides its quantity and unit."""
    name = label
    for pattern in (*_STATED.values(), _QUANTITY):
        name = pattern.sub("", name)
    if name == label:
        return label
    name = re.sub(r"[(\[](?:\W|in)*[)\]]|\bin\W*$", "", name).strip(" _-/,:")
    return re.sub(r"\s+", " ", name) if re.search(r"\w", name) else ""


def infer(columns: list[Column], notes: str) -> Unit:
    """One unit for all the columns of a table that state none.

    The values decide. Words in a heading or a note never do, but they can raise a doubt.
    """
    peaks = [column.values.max() for column in columns]
    require(
        np.percentile(np.concatenate([column.values for column in columns]), 75) <= _MOST_PERCENT,
        f"its values, up to {max(peaks):g}, are no transmittances; for counts or an illuminant, "
        "give --unit relative",
    )
    if max(peaks) > _MOST_DENSITY and min(peaks) > _MOST_FRACTION:
        return "percent"
    doubt = f"its values, up to {max(peaks):.3g}, do not settle their unit"
    if max(peaks) > _MOST_DENSITY:
        low, high = (
            columns[int(pick(peaks))].label or "one curve" for pick in (np.argmin, np.argmax)
        )
        doubt = f"{low} stays near 1 but {high} reaches {max(peaks):.3g}, so their units may differ"
    elif max(peaks) <= _MOST_FRACTION:
        words = _words_against_fractions(columns, notes)
        if not words:
            return "fraction"
        doubt = f"its values could be fractions, but it says {words[0][:50]!r}"
    raise InputError(
        f"{doubt}; give --unit percent, --unit fraction or --unit od (optical density)"
    )


def _words_against_fractions(columns: list[Column], notes: str) -> list[str]:
    labels = [column.label for column in columns]
    lines = [line.strip() for line in notes.splitlines() if not _BESIDE_THE_POINT.search(line)]
    if any(map(_STATED["fraction"].search, lines)):
        return []
    unnamed = [label for label in labels if not names_a_quantity(label)]
    dense = [label for label in unnamed if _PERHAPS_DENSITY.search(label) or labels == ["A"]]
    dense += [label for label in labels if "log" in label.lower()]
    dense += [line for line in lines if unnamed and _STATED["od"].search(line)]
    return dense + [line for line in lines if _STATED["percent"].search(line)]


def convert(column: Column, unit: Unit) -> np.ndarray:
    if unit == "od":
        return 10.0 ** -column.values.clip(-30, None)
    values = column.values / 100 if unit == "percent" else column.values
    require(
        unit == "relative" or np.percentile(values, 75) <= _MOST_PERCENT / 100,
        f"{column.label or 'its curve'} reaches {column.values.max():g}, too much for a {unit}; "
        "give the right --unit",
    )
    require(
        unit == "relative" or np.median(values) > -0.1,
        f"{column.label or 'its curve'} is mostly negative, as decibels are; give transmittances",
    )
    return values
