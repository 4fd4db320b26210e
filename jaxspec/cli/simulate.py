"""`jaxspec simulate`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import tyro

from jaxspec.cli.outputs import Guard, for_each, output_paths
from jaxspec.cli.parsing import parse
from jaxspec.errors import blame, require
from jaxspec.settings import CubeFlags, check_seed


@dataclasses.dataclass(frozen=True)
class Simulate:
    """Record cubes as a camera would, with its noise and encoding."""

    cubes: tyro.conf.Positional[tuple[Path, ...]]
    """In any form that `jaxspec inspect` reads."""
    out: Path
    """A .npy file, or a folder. Values are floats, with 1.0 as the largest code."""
    files: CubeFlags
    model: str | None = None
    """The run folder whose camera to use."""
    camera: str | None = None
    """Or a camera: cie1964, srgb, nikon5100, gaussian:N, camspec:MODEL, rawtoaces:MODEL,
    ntire-clean, ntire-real, or a table of curves."""
    wavelengths: str | None = None
    """FIRST:LAST:STEP in nm; that of the run, or else 400:700:10, unless given."""
    seed: int = 0
    """Of the noise."""
    overwrite: bool = False
    """Replace results that exist. Inputs are never replaced."""


def main(arguments: Sequence[str]) -> None:
    flags = parse(Simulate, "simulate", arguments)
    require(flags.cubes, "name at least one cube")
    require((flags.model is None) != (flags.camera is None), "give either --model or --camera")
    check_seed(flags.seed)
    outputs = output_paths(flags.cubes, flags.out, [".npy"], ".npy")
    from jaxspec.io.cubes import digests_of, read_cube
    from jaxspec.io.jpeg import simulate
    from jaxspec.io.npy import write_array
    from jaxspec.io.run import find_model, read_record
    from jaxspec.workflows.cameras import camera_grid, find_camera
    from jaxspec.workflows.evaluation import noise_key

    if flags.model:
        read_record(find_model(flags.model))
    name = flags.camera or str(find_model(str(flags.model)))
    grid = camera_grid(name, flags.wavelengths)
    find_camera(name, grid)  # A wrong name is caught once, not for each file.
    references = map(Path, filter(None, (flags.files.white, flags.files.dark)))
    guard = Guard([*flags.cubes, *references], flags.overwrite)

    def job(source: Path, target: Path) -> str:
        guard.check([target])
        cube = read_cube(source, flags.files, grid, assume_grid=bool(flags.wavelengths))
        camera = find_camera(
            name, grid, "radiance" if cube.quantity == "radiance" else "reflectance"
        )
        with blame(source):
            stored = simulate(camera, cube, noise_key(flags.seed, digests_of(source)[0]))
        write_array(target, stored)
        return " x ".join(map(str, stored.shape))

    for_each(job, flags.cubes, outputs)
