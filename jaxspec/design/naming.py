"""Finding filters by what a user calls them, and their prices."""

import difflib
import fnmatch
import re
from collections.abc import Mapping, Sequence

from jaxspec.catalogue import Catalogue
from jaxspec.errors import InputError, require


def catalogue_number(name: str) -> str:
    """Extract the number from a name such as `#80 Primary Blue`, `LUX_80` or `101 Yellow`.

    Any other name is its own number.
    """
    match = re.match(r"(?:#|LUX_|SG_)(\w+)|([A-Za-z]{0,3}\d+[A-Za-z]?) (?!nm)", name)
    return match[1] or match[2] if match else name


def matching(wanted: str, names: Sequence[str]) -> list[int]:
    """Find filters by whole name, or else by number, or else by pattern, in any letter case."""
    text = wanted.strip().lower()
    for fits in (
        lambda name: name == text,
        lambda name: catalogue_number(name.upper()).lower().lstrip("0") == text.lstrip("#0"),
        lambda name: fnmatch.fnmatchcase(name, text),
    ):
        if places := [n for n, name in enumerate(names) if fits(name.lower())]:
            return places
    return []


def _in_catalogue(wanted: str, catalogue: Catalogue) -> list[int]:
    unqualified = [name for _, name in catalogue.origins]
    return matching(wanted, catalogue.filters.names) or matching(wanted, unqualified)


def left_out(wanted: str, catalogue: Catalogue) -> list[str]:
    """List the filters that `wanted` names, if none of them covers the grid."""
    names = [] if _in_catalogue(wanted, catalogue) else list(catalogue.left_out)
    return [names[n] for n in matching(wanted, names)]


def find_all(argument: str, wanted: str, catalogue: Catalogue) -> list[int]:
    """Find the filters that a name, number or pattern stands for, or refuse it."""
    places, names = _in_catalogue(wanted, catalogue), catalogue.filters.names
    if not places:
        for name in left_out(wanted, catalogue):
            raise InputError(
                f"`{argument}` {wanted}: is left out, as {name}: {catalogue.left_out[name]}"
            )
        within = [name for name in names if wanted.lower() in name.lower()]
        nearest = within[:4] or difflib.get_close_matches(wanted, names, n=4, cutoff=0)
        raise InputError(
            f"`{argument}` {wanted}: no such filter; the nearest are {', '.join(nearest)}"
        )
    return places


def find_channel(argument: str, wanted: str, catalogue: Catalogue) -> tuple[int, int]:
    """Find one filter and -1, or the two filters of a stack that is written `A + B`."""

    def one(name: str) -> int:
        places = find_all(argument, name, catalogue)
        listed = ", ".join(catalogue.filters.names[n] for n in places[:4])
        require(len(places) == 1, f"`{argument}` {name}: could be {listed}; give one whole name")
        return places[0]

    if not is_stack(wanted, catalogue):
        return one(wanted), -1
    first, second = sorted(map(one, wanted.split(" + ")))
    return first, second


def is_stack(wanted: str, catalogue: Catalogue) -> bool:
    """Check whether a name is two filters, written "A + B"."""
    return wanted.count(" + ") == 1 and not _in_catalogue(wanted, catalogue)


def find_prices(
    listed: Mapping[str, float], catalogue: Catalogue
) -> tuple[dict[str, float], list[str]]:
    """Price each filter by name, from the list or else from its own table.

    It also returns the list's entries that name no filter.
    """
    names, prices = catalogue.filters.names, dict(catalogue.prices)
    matches = {entry: _in_catalogue(entry, catalogue) for entry in listed}
    # The narrower an entry, the later it applies: a name wins over a number or a pattern.
    for entry in sorted(listed, key=lambda entry: -len(matches[entry])):
        prices |= {names[n]: listed[entry] for n in matches[entry]}
    return prices, [entry for entry in listed if not (matches[entry] or left_out(entry, catalogue))]
