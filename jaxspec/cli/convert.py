"""`jaxspec convert`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import tyro

from jaxspec.cli.cubes import OneCube
from jaxspec.cli.parsing import parse
from jaxspec.errors import printable


@dataclasses.dataclass(frozen=True)
class Convert(OneCube):
    """Write a cube in another format, as float32 with 1.0 as full scale."""

    out: tyro.conf.Positional[Path]
    """A file that ends in .hdr (ENVI), .mat, .h5, .tif or .npy."""


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    flags = parse(Convert, "convert", arguments)
    from jaxspec.io.cubes.write import check_suffix, files_of, replacing, write_strips
    from jaxspec.spectra import describe

    check_suffix(flags.out)
    reader = flags.open(files_of(flags.out))
    height, width = reader.contents.size
    with replacing(flags.out, flags.guard().check) as staged:
        unknown = write_strips(staged, reader)
    masked = f", {unknown:,} pixels masked" if unknown else ""
    print(printable(f"{flags.out}: {height} x {width}, {describe(reader.wavelengths)}{masked}"))
