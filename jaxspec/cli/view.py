"""`jaxspec view`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from jaxspec.cli.cubes import OneCube
from jaxspec.cli.parsing import parse
from jaxspec.errors import printable, require


@dataclasses.dataclass(frozen=True)
class View(OneCube):
    """Write one offline page: true colour, a band slider, spectra, and any task's map."""

    out: Path | None = None
    """The .html file; unless given, named after the cube and in the current folder."""


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    flags = parse(View, "view", arguments)
    from jaxspec.io import maps

    if flags.cube.name.endswith(maps.SUFFIX) and (legend := maps.read_legend(flags.cube)):
        flags = dataclasses.replace(flags, cube=flags.cube.with_name(Path(legend.cube).name))
    out = flags.out or Path(f"{flags.cube.resolve().stem}.html")
    require(out.suffix.lower() in (".html", ".htm"), f"--out {out}: name an .html file")
    reader = flags.open([out])
    from jaxspec.io.files import write_text
    from jaxspec.report.viewer import render_viewer

    write_text(out, render_viewer(flags.cube.resolve().name, reader, maps.read_map(flags.cube)))
    print(printable(str(out)))
