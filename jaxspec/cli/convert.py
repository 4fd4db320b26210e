"""`jaxspec convert`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import tyro

from jaxspec.cli.cubes import OneCube
from jaxspec.cli.parsing import parse
from jaxspec.errors import require


@dataclasses.dataclass(frozen=True)
class Convert(OneCube):
    """Write a cube in another format, as float32 with 1.0 as full scale."""

    out: tyro.conf.Positional[Path]
    """A file that ends in .hdr (ENVI), .mat, .h5, .tif or .npy."""


def main(arguments: Sequence[str]) -> None:
    flags = parse(Convert, "convert", arguments)
    from jaxspec.io.cubes import WRITABLE, write_cube, written_files
    from jaxspec.spectra import describe

    require(
        flags.out.suffix.lower() in WRITABLE,
        f"{flags.out}: name a file that ends in one of {', '.join(WRITABLE)}",
    )
    cube = flags.read(written_files(flags.out))
    write_cube(flags.out, cube)
    (height, width, _), grid = cube.values.shape, describe(cube.wavelengths)
    masked = "" if cube.mask is None else f", {(~cube.mask).sum():,} pixels masked"
    print(f"{flags.out}: {height} x {width}, {grid}{masked}")
