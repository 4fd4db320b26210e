"""Settings that several commands share."""

import itertools
import re
from typing import Annotated

import tyro

from jaxspec.defaults import MAX_TILE_SIDE
from jaxspec.errors import InputError, require, within
from jaxspec.io.options import CubeSettings, TableSettings, WhiteSettings, parse_range, split_tile
from jaxspec.levels import FrameSettings
from jaxspec.names import DEFAULT_WAVELENGTHS
from jaxspec.prose import listed

MAX_BANDS = 256

TableFlags = Annotated[TableSettings, tyro.conf.arg(name="")]
CubeFlags = Annotated[CubeSettings, tyro.conf.arg(name="")]
WhiteFlags = Annotated[WhiteSettings, tyro.conf.arg(name="")]
FrameFlags = Annotated[FrameSettings, tyro.conf.arg(name="")]
"""As fields of a command, these give flags with no prefix."""


def check_seed(seed: int) -> None:
    """Refuse a seed that JAX cannot take."""
    within("seed", seed, 0, 2**31 - 1)


def parse_wavelengths(text: str | None) -> tuple[float, ...]:
    """Parse FIRST:LAST:STEP into band centres in nm. With no text, give the usual ones."""
    grid = parse_range(text or DEFAULT_WAVELENGTHS, MAX_BANDS)
    require(
        grid and 100 <= grid[0] < grid[-1] <= 20_000,
        f"--wavelengths {text}: write FIRST:LAST:STEP in nm, such as 400:700:10, with a whole "
        f"number of steps and 2 to {MAX_BANDS} bands",
    )
    return grid


def parse_shape(text: str) -> tuple[int, int]:
    """Parse a tile's ROWSxCOLUMNS."""
    match = re.fullmatch(r"\s*(\d+)\s*[xX\u00d7]\s*(\d+)\s*", text)
    if match is None:
        raise InputError(f"--tile {text}: write ROWSxCOLUMNS, such as 2x2")
    rows, cols = map(int, match.groups())
    require(
        min(rows, cols) >= 1 and max(rows, cols) <= MAX_TILE_SIDE,
        f"--tile {text}: each side must be from 1 to {MAX_TILE_SIDE}",
    )
    return rows, cols


def parse_tile(text: str, names: list[str]) -> list[list[int]] | None:
    """Parse rows of channel names, initials or numbers into indices; or None for "none"."""
    if text.lower() == "none":
        return None
    lower = [name.lower() for name in names]
    initials = [name[:1] for name in lower]
    known = {str(n): n for n in range(len(names))}
    known |= {
        key: n for n, key in enumerate(initials) if key.isalpha() and initials.count(key) == 1
    }
    known |= {name: n for n, name in enumerate(lower)}
    rows = split_tile(text, "`tile`", known)
    offered = listed([f"{n} ({name})" for n, name in enumerate(names)], 16)
    for cell in itertools.chain(*rows):
        require(
            cell.lower() in known,
            f'`tile`: no channel {cell!r}; write rows as in "0 1/2 3", from {offered}',
        )
    return [[known[cell.lower()] for cell in row] for row in rows]
