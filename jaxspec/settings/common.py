"""Settings that several commands share."""

import math

from jaxspec.errors import require, within

DEFAULT_WAVELENGTHS = "400:700:10"
MAX_BANDS = 256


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
