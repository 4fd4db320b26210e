"""What the words of headings say. They never change a name, but for a unit in brackets."""

import re
import shlex
from typing import NamedTuple

from jaxspec.errors import InputError


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W\d_])(?:{pattern})(?![^\W\d_])", re.IGNORECASE)


_LENGTH = r"nm|[u\u00b5\u03bc]m|microns?|(nano|micro)met\w+"
_SYMBOL = rf"(wave|lambda|\u03bb|wl|wvl|{_LENGTH})[\W\d_]*((in )?({_LENGTH})\W*)?"
_BRACKETS = r"[(\[][^)\]]*[)\]]"
_LAST = rf"(?=[\W_]*({_BRACKETS})?$)"
_NO_NUMBER = r"(?!\W*\d)"  # "OD 4" is a name or a measurement, and states no unit.

WAVELENGTH = _words(rf"^\W*((wave[ _]?l|w\W?length|wellenl|longueur)[\s\S]*|{_SYMBOL})$")
PRICE = _words(rf"^((unit|list)[ _])?(price|cost|preis|prix)([ _](in )?(usd|eur|gbp))?{_LAST}")
NAME = _words(r"name|filter|gel|label|number|id|code|patch|sample|item|part")
IDENTIFIER = _words(r"id|ident\w*|code|no|nr|number")
PASSED = _words(
    r"transmi[st]\w*|trans|t(avg)?|qe|quantum[ _]efficiency|sensitivity|respons\w+|values?"
)
PER_PHOTON = _words(r"e?qe|quantum[ _]efficiency")
PER_WATT = _words(r"responsivity|m?a ?/ ?m?w")
NOT_PASSED = _words(r"refle(ctance|ctivity|ction|xion|ktion)|absorptance|(?-i:%R|Ravg)")
DENSITY = _words(rf"(optical[ _]density|absorbance){_NO_NUMBER}|(o\.?d|^abs|^density){_LAST}")
PERCENT = re.compile(rf"(?<![\d.])(?<!\d )(%|percent|prozent|(?<![a-z])pct\b){_NO_NUMBER}", re.I)
FRACTION = _words(r"fraction|(?<![\d.])0 ?(to|-|\.\.+) ?1(?![\d.])")
_SPREAD = r"st(an)?d(ard)?[\W_]*(dev|err)\w*|uncertainty|variance|wavenumber"
_SPREAD += r"|^baseline.*|^(?-i:[TR][sp])(?!\w)"  # The last are polarised light's.
_ASIDE = _words(
    rf"{_SPREAD}|(s\.?d|std|sem|err|error|temp|temperature|pixel|index|energy|min|max|tolerance){_LAST}"
)
_FILLER = _words(r"in(?= ?(%|percent))|a\.u|counts")


def subject(text: str) -> str:
    """Reduce a heading to what it is of: no quantity, unit, brackets or punctuation."""
    bare = text
    for words in (_ASIDE, _FILLER, DENSITY, PERCENT, FRACTION, NOT_PASSED, PASSED):
        bare = words.sub("", bare)
    return re.sub(rf"{_BRACKETS}|[\W_]", "", bare).casefold() or text * (bare == text)


class Heading(NamedTuple):
    """The words over a column."""

    text: str
    meaning: str
    """The same, with a lone symbol such as D spelled out."""
    name: str
    """As typed, less the rows and last brackets that only give a quantity or a unit."""

    def says(self, *words: re.Pattern[str]) -> bool:
        """Check whether its meaning has any of these words."""
        return any(pattern.search(self.meaning) for pattern in words)


def interpret(columns: list[tuple[str, ...]]) -> list[Heading]:
    """Read each column's words. D, R and Y are symbols only where no column has a name."""
    texts = [" ".join(parts) for parts in columns]
    symbols = {"D": "OD"} | ({"R": "reflectance"} if texts[1:] else {"Y": "value", "y": "value"})
    spelled = [re.sub(r"\b\w\b", lambda word: symbols.get(word[0], word[0]), t) for t in texts]
    if not any(map(subject, spelled)):
        return [Heading(text, meaning, "") for text, meaning in zip(texts, spelled, strict=True)]
    return [Heading(text, text, _name(parts)) for text, parts in zip(texts, columns, strict=True)]


def _name(parts: tuple[str, ...]) -> str:
    name = " ".join(filter(subject, parts))
    last = re.search(rf"\s*({_BRACKETS})$", name)
    is_unit = last and any(unit.search(last[1][1:-1]) for unit in (PERCENT, DENSITY, FRACTION))
    return name[: last.start()] if last and is_unit else name


def curves_among(headings: list[Heading]) -> list[int]:
    """Return the places of the columns that do not just accompany another.

    One that is headed by a quantity alone describes the file's one part. Beside it, a column with
    a name may be another part or the raw data of this one, so that is put to the user.
    """
    is_side = [
        h.says(_ASIDE) or (h.says(DENSITY, NOT_PASSED) and not h.says(PASSED)) for h in headings
    ]
    main = [heading for heading, aside in zip(headings, is_side, strict=True) if not aside]
    subjects = {subject(heading.meaning) for heading in main}
    has_transmittance = any(heading.says(PASSED) for heading in main)

    def accompanies(heading: Heading) -> bool:
        unnamed = not heading.name and (has_transmittance or heading.says(_ASIDE))
        return unnamed or "" in subjects or subject(heading.meaning) in subjects

    kept = [n for n, heading in enumerate(headings) if not (is_side[n] and accompanies(heading))]
    if len(main) == 1 and PASSED.search(main[0].name):  # A density beside it may be of that part.
        results = [main[0].text]
        others = [headings[n].name for n in kept if is_side[n]]
    else:
        results = [headings[n].text for n in kept if headings[n].text and not headings[n].name]
        others = [headings[n].name for n in kept if not (is_side[n] or headings[n].says(PASSED))]
    if results and any(others):
        result, *rest = map(shlex.quote, (short(results[0]), *filter(None, others[:8])))
        raise InputError(
            f"{results[0]!r} may be its one result, or a curve like the others; give `curve` "
            f"{result} for that alone, or name each, as in `curve` {result} {' '.join(rest)}"
        )
    return kept


def short(text: str) -> str:
    """Drop a heading's last brackets, as a user who names it would."""
    return re.sub(rf"\s+{_BRACKETS}$", "", text)
