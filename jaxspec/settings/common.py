"""Settings that several commands share."""

import math
import re
from collections.abc import Container

from jaxspec.errors import require, within

DEFAULT_WAVELENGTHS = "400:700:10"
MAX_BANDS = 256
MAX_TILE_SIDE = 8
MAX_CHANNELS = MAX_TILE_SIDE**2


def check_seed(seed: int) -> None:
    within("seed", seed, 0, 2**31 - 1)


def parse_wavelengths(text: str) -> tuple[float, ...]:
    try:
        first, last, step = map(float, text.split(":"))
        steps = (last - first) / step
        valid = 100 <= first < last <= 20_000 and math.isclose(steps, round(steps))
    except (ValueError, ArithmeticError):
        valid = False
    require(
        valid,
        f"--wavelengths {text}: write FIRST:LAST:STEP in nm, such as 400:700:10, with a whole "
        "number of steps",
    )
    require(0 < steps < MAX_BANDS, f"--wavelengths {text}: must give 2 to {MAX_BANDS} bands")
    return tuple(round(first + step * band, 6) for band in range(round(steps) + 1))


def split_tile(text: str, flag: str, whole: Container[str] = ()) -> list[list[str]]:
    """Rows of cells. Letters need no spaces, unless they spell a name in `whole`; RGGB no slash."""

    def cells(line: str) -> list[str]:
        words = [word.strip() for word in line.split("," if "," in line else None)]
        joined = len(words) == 1 and words[0].isalnum() and words[0].lower() not in whole
        return list(words[0]) if joined and len(lines) > 1 else words

    square = re.fullmatch(r"[A-Za-z]{4}", text)
    lines = [text[:2], text[2:]] if square else re.split(r"[/;\n]", text.strip())
    rows = [cells(line) for line in lines]
    require(
        len(set(map(len, rows))) == 1 and 1 <= len(rows[0]) <= MAX_TILE_SIDE >= len(rows),
        f"{flag} {text}: its rows must be equally long, with 1 to {MAX_TILE_SIDE} cells a side",
    )
    return rows
