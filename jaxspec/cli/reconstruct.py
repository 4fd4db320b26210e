"""`jaxspec reconstruct`."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

import tyro

from jaxspec.cli.outputs import output_paths
from jaxspec.cli.parsing import parse
from jaxspec.errors import blame, require


@dataclasses.dataclass(frozen=True)
class Reconstruct:
    """Recover cubes from what a run's camera recorded."""

    inputs: tyro.conf.Positional[tuple[Path, ...]]
    """Float .npy files with 1.0 as full scale: mosaic frames (height, width), which start on the
    tile's top left cell, or images (height, width, channels)."""
    model: Path
    """A run folder."""
    out: Path
    """A .npy file, or a folder."""
    overwrite: bool = False
    """Replace results that exist. Inputs are never replaced."""


def main(arguments: Sequence[str]) -> None:
    flags = parse(Reconstruct, "reconstruct", arguments)
    outputs = output_paths(flags.inputs, flags.out, flags.overwrite)
    from jaxspec.io.npy import MAX_VALUES, read_array, write_array
    from jaxspec.io.run import read_reconstructor, read_run
    from jaxspec.reconstruct import recover
    from jaxspec.spectra import describe

    camera, reconstructor = read_run(flags.model).camera, read_reconstructor(flags.model)
    for source, target in zip(flags.inputs, outputs, strict=True):
        stored = read_array(source)
        with blame(source):
            require(
                math.prod(stored.shape[:2]) * len(camera.wavelengths) <= MAX_VALUES,
                f"its cube would pass the limit of {MAX_VALUES:,} values; crop it",
            )
            cube = recover(camera, reconstructor, stored)
        write_array(target, cube.values)
        print(f"{target}: {stored.shape[0]} x {stored.shape[1]}, {describe(cube.wavelengths)}")
