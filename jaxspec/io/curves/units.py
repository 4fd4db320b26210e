"""Whether a column holds fractions, percent or optical density. A doubt is put to the user."""

import re

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.io.curves.layout import Column
from jaxspec.settings import Unit

# A number next to the unit makes it part of a name, as in "ND 50%" or "OD 4".
_STATED: dict[Unit, re.Pattern[str]] = {
    "percent": re.compile(r"(?<![\d.])(?<!\d )%|percent|prozent|(?<![a-z])pct(?![a-z])", re.I),
    "od": re.compile(
        r"(?:(?<![a-z])(?:o\.?d\.?|abs)(?![a-z])|optical[ _]density|absorbance|^density)"
        r"(?! ?[>=]? ?\d)",
        re.I,
    ),
    "fraction": re.compile(r"fraction|(?<![\d.])0 ?(?:to|-|\.\.+) ?1(?![\d.])", re.I),
}
_QUANTITY = re.compile(
    r"transmi[st]\w*|(?<![a-z])(?:trans|t|qe|y)(?![a-z\d])|quantum[ _]efficiency|sensitivity|"
    r"respons\w+|\bvalues?\b",
    re.I,
)
_TRANSMITTED = re.compile(r"transmi[st]", re.I)
_MOST_FRACTION, _MOST_DENSITY, _MOST_PERCENT = 1.1, 10.0, 120.0
_ASK = "give --unit percent, --unit fraction or --unit od (optical density)"


def _mentioned(text: str) -> list[Unit]:
    return [unit for unit, pattern in _STATED.items() if pattern.search(text)]


def stated(column: Column) -> Unit | None:
    if column.percent_cells:
        return "fraction"
    found = _mentioned(column.label)
    require(len(found) < 2, f"the heading {column.label!r} names two units; keep one")
    return found[0] if found else None


def bare_name(label: str) -> str:
    """What a heading says besides its quantity and unit."""
    name = label
    for pattern in (_QUANTITY, *_STATED.values()):
        name = pattern.sub("", name)
    if name == label:
        return label
    name = re.sub(r"[(\[](?:\W|in)*[)\]]|\bin\W*$", "", name).strip(" _-/,:")
    return re.sub(r"\s+", " ", name) if re.search(r"\w", name) else ""


def infer(columns: list[Column], beside: set[Unit], notes: str) -> Unit:
    """One unit for all the columns of a table that state none."""
    values = np.concatenate([column.values for column in columns])
    peak = values.max()
    require(
        np.percentile(values, 75) <= _MOST_PERCENT,
        f"its values, up to {peak:g}, are no transmittances; for counts or an illuminant, give "
        "--unit relative",
    )
    hints = set(_mentioned(notes)) | beside
    if all(_TRANSMITTED.search(column.label) for column in columns):
        hints -= {"od"}
    possible: set[Unit] = {"percent"}
    if peak <= _MOST_DENSITY:
        possible.add("od")
    if np.percentile(values, 99) <= _MOST_FRACTION:
        possible.add("fraction")
    hints &= possible
    if len(possible) == 1 or len(hints) == 1:
        return (hints or possible).pop()
    if peak <= _MOST_FRACTION and not hints:
        return "fraction"
    raise InputError(f"its values, up to {peak:.3g}, do not settle their unit; {_ASK}")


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
