"""What a user can say of files that do not say it themselves. It imports nothing heavy."""

import dataclasses
import math
import os
import re
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any, Literal

from jaxspec.defaults import MAX_TILE_SIDE
from jaxspec.errors import require, updated
from jaxspec.levels import FrameSettings

Unit = Literal["fraction", "percent", "od", "relative"]


@dataclasses.dataclass(frozen=True)
class CubeSettings:
    """How to read cubes. Each flag is needed only if a file leaves it open."""

    file_wavelengths: str | None = None
    """The file's own bands in nm: FIRST:LAST:STEP, a list with commas, or a text file of them."""
    variable: str | None = None
    """The array to read from a .mat, HDF5, netCDF or .npz file."""
    axes: Literal["hwb", "bhw", "hbw", "whb", "bwh", "wbh"] | None = None
    """The order of its height, width and bands; for a .mat file, as MATLAB shows it."""
    scale: float | None = None
    """The stored value that stands for 1.0, such as 4095 or 100."""
    white: str | None = None
    """A cube of a white reference, which turns counts into reflectance."""
    dark: str | None = None
    """A cube taken with no light, which is subtracted."""
    mask: str | None = None
    """An image, a .npy file or an array of the cube's file that is zero at pixels to leave out;
    not:NAME for the reverse; or none."""
    no_data: str | None = None
    """A value that marks pixels as not to be used, such as -9999 or nan."""
    quantity: Literal["reflectance", "radiance"] | None = None
    """What the values are."""

    def __post_init__(self) -> None:
        require(self.scale is None or 0 < self.scale < math.inf, "`scale`: must be above zero")
        require(not (self.scale and self.white), "`scale` and `white` both set the scale; give one")
        try:
            float(self.no_data or 0)
        except ValueError:
            require(False, f"`no_data` {self.no_data}: give a number, or nan")

    def updated(self, **options: Any) -> "CubeSettings":
        """Change fields, which may be given as paths, numbers or lists where a flag is text."""

        def as_typed(name: str, value: Any) -> Any:
            if name == "scale" or value is None or isinstance(value, str):
                return value
            return ",".join(map(str, value)) if isinstance(value, Iterable) else str(value)

        return updated(self, **{n: as_typed(n, v) for n, v in options.items()})

    @property
    def ignores_masks(self) -> bool:
        """Whether the file's own mask is to be left out."""
        return (self.mask or "").lower() == "none"

    @property
    def inverts_mask(self) -> bool:
        """Whether `mask` marks the bad pixels."""
        return (self.mask or "").startswith("not:")

    @property
    def mask_file(self) -> Path | None:
        """The file that `mask` names, if it names one."""
        return None if self.ignores_masks else _file((self.mask or "").removeprefix("not:"))

    @property
    def mask_variable(self) -> str | None:
        """The array that `mask` names, if it names no file."""
        named = self.mask and not (self.ignores_masks or self.mask_file)
        return str(self.mask).removeprefix("not:") if named else None

    @property
    def wavelengths_file(self) -> Path | None:
        """The file that `file_wavelengths` names, if it names one."""
        return _file(self.file_wavelengths or "")


@dataclasses.dataclass(frozen=True)
class WhiteSettings:
    """How the white reference was taken, if it does not fill the view at the scene's exposure."""

    panel: tuple[int, int, int, int] | None = None
    """X0 Y0 X1 Y1: the pixels of the white target, in --white or else in each scene."""
    flat: tuple[Path, ...] = ()
    """An even field, for the vignetting and the pixels' gains alone."""
    white_dark: tuple[Path, ...] = ()
    """No light, at the exposure of --white; --dark serves unless given."""
    exposure: tuple[float, ...] = ()
    """The scenes' exposure time in any unit, or one for each channel or shot. Unless given, the
    times and gains that the files state are used."""
    white_exposure: tuple[float, ...] = ()
    """That of --white, if it is another."""
    white_reflectance: str | Any = "1"
    """The white target's reflectance: a number such as 0.95, or a table."""

    @classmethod
    def of(cls, **options: Any) -> "WhiteSettings":
        """Take the fields as Python may give them: as one value for a list, or as any sequence."""
        kinds = {
            "panel": int,
            "flat": Path,
            "white_dark": Path,
            "exposure": float,
            "white_exposure": float,
        }
        for name in kinds.keys() & options.keys():
            given = options.pop(name)
            if given is not None:
                several = isinstance(given, Iterable) and not isinstance(given, str)
                options[name] = tuple(map(kinds[name], given if several else [given]))
        return cls(**options)


@dataclasses.dataclass(frozen=True)
class TableSettings:
    """What to read of tables of curves. Each flag applies to the tables that have such a name."""

    sheet: str | None = None
    """The sheet to read from a workbook; every sheet that holds a table unless given."""
    curve: tuple[str, ...] = ()
    """The curves to read, by name or heading; all of them unless given."""

    def __post_init__(self) -> None:
        names = [self.curve] if isinstance(self.curve, str) else self.curve
        object.__setattr__(self, "curve", tuple(names))


def refuse_options(settings: CubeSettings | TableSettings | FrameSettings, reason: str) -> None:
    """Refuse any of these options that was given, where it would have no effect."""
    for name, value in vars(settings).items():
        require(value in (None, ()), f"`{name}` does not apply: {reason}")


def parse_range(text: str, most: int) -> tuple[float, ...]:
    """Parse FIRST:LAST:STEP into at most so many values, or into none if that is not what it is.

    The step must divide the range, but for rounding to two decimals or more.
    """
    try:
        first, last, step = map(float, text.split(":"))
        steps = round((last - first) / step)
        exact = (last - first) / steps
    except (ValueError, ArithmeticError):
        return ()
    decimals = len(text.strip().rpartition(":")[2].partition(".")[2])
    whole = math.isclose(exact, step) or (decimals >= 2 and round(exact, decimals) == step)
    if not (whole and 0 < steps < most):
        return ()
    return tuple(round(first + exact * band, 6) for band in range(steps + 1))


def split_tile(text: str, flag: str, whole: Container[str] = ()) -> list[list[str]]:
    """Split a typed tile into rows of cells.

    Letters need no spaces, unless they spell a name in `whole`, and RGGB needs no slash.
    """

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


def _file(name: str) -> Path | None:
    # `Path.is_file` would raise on a long list of wavelengths.
    return Path(name) if os.path.isfile(name) else None  # noqa: PTH113
