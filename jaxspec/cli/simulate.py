"""`jaxspec simulate`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import tyro

from jaxspec.cli.outputs import output_paths
from jaxspec.cli.parsing import parse
from jaxspec.errors import require
from jaxspec.settings import DEFAULT_WAVELENGTHS, check_seed, parse_wavelengths


@dataclasses.dataclass(frozen=True)
class Simulate:
    """Record cubes as a camera would, with its noise and encoding."""

    cubes: tyro.conf.Positional[tuple[Path, ...]]
    """Float .npy files of shape (height, width, bands), with 1.0 as full scale."""
    out: Path
    """A .npy file, or a folder."""
    model: Path | None = None
    """The run folder whose camera to use."""
    camera: str | None = None
    """Or a camera: cie1964, nikon5100, camspec:MODEL or rawtoaces:MODEL."""
    wavelengths: str | None = None
    """FIRST:LAST:STEP in nm; that of the run, or else 400:700:10, unless given."""
    seed: int = 0
    """Of the noise."""
    overwrite: bool = False
    """Replace results that exist. Inputs are never replaced."""


def main(arguments: Sequence[str]) -> None:
    flags = parse(Simulate, "simulate", arguments)
    require((flags.model is None) != (flags.camera is None), "give either --model or --camera")
    check_seed(flags.seed)
    outputs = output_paths(flags.cubes, flags.out, flags.overwrite)
    from jaxspec.imaging import capture
    from jaxspec.io.files import file_digest
    from jaxspec.io.npy import read_cube, write_array
    from jaxspec.io.run import read_run
    from jaxspec.workflows.cameras import find_camera
    from jaxspec.workflows.evaluation import noise_key

    if flags.model and not flags.wavelengths:
        camera = read_run(flags.model).camera
    else:
        grid = parse_wavelengths(flags.wavelengths or DEFAULT_WAVELENGTHS)
        camera = find_camera(str(flags.model or flags.camera), grid)
    for source, target in zip(flags.cubes, outputs, strict=True):
        cube = read_cube(source, camera.wavelengths)
        stored = capture(camera, cube, noise_key(flags.seed, file_digest(source)))
        write_array(target, stored)
        print(f"{target}: {' x '.join(map(str, stored.shape))}")
