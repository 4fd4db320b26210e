"""`jaxspec tradeoff`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import tyro

from jaxspec.cli.design import DesignFlags
from jaxspec.cli.parsing import parse, was_typed
from jaxspec.errors import require
from jaxspec.io.batch import check_folder
from jaxspec.settings import DesignSettings

_TABLE, _PAGE = "tradeoff.csv", "tradeoff.html"
_SMALLER_SEARCH = DesignFlags.of(DesignSettings(population=2000, generations=20))


@dataclasses.dataclass(frozen=True)
class Tradeoff:
    """Error against the count of filters, the tile and the noise. It takes the flags of design."""

    counts: tuple[int, ...] = (3, 4, 6, 8)
    """The numbers of filters to try."""
    tiles: tuple[str, ...] = ("2x2", "3x3", "4x4")
    """The tiles to try, as ROWSxCOLUMNS or none."""
    noises: tuple[float, ...] = (0.002, 0.005, 0.02)
    """The levels of read noise to try, as fractions of full scale."""
    out: Path | None = None
    """The folder for tradeoff.csv and tradeoff.html; runs/tradeoff-<hash> unless given."""
    overwrite: bool = False
    """Replace those two files."""
    settings: Annotated[DesignFlags, tyro.conf.arg(name="")] = _SMALLER_SEARCH


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    flags = parse(Tradeoff, "tradeoff", arguments)
    single = was_typed("--tile", arguments) or was_typed("--count", arguments)
    require(not single, "here, give --tiles and --counts")
    settings = flags.settings.merged()
    require(
        not (settings.is_rig and was_typed("--tiles", arguments)),
        "--tiles does not apply to --behind or --lights: the camera has its own",
    )
    check_folder(flags.out, (_TABLE, _PAGE), flags.overwrite)
    from jaxspec.console import say
    from jaxspec.digests import fingerprint
    from jaxspec.io.files import write_text
    from jaxspec.io.spreadsheet import write_csv
    from jaxspec.report import design, page, terminal
    from jaxspec.workflows.design.tradeoff import run_tradeoff

    tiles = ["none"] if settings.is_rig else flags.tiles
    points = run_tradeoff(settings, flags.counts, tiles, flags.noises)
    terminal.show("tradeoff.txt", points=points)
    folder = flags.out or Path("runs", f"tradeoff-{fingerprint(list(map(vars, points)))[:8]}")
    write_csv(folder / _TABLE, design.tradeoff_spreadsheet(points))
    write_text(folder / _PAGE, page.illustrated("tradeoff.html", points=points, settings=settings))
    say(f"Wrote {folder / _TABLE} and {folder / _PAGE}")
