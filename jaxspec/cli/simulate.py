"""`jaxspec simulate`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import tyro

from jaxspec.cli.outputs import Batch, output_paths
from jaxspec.cli.parsing import parse
from jaxspec.errors import blame, require
from jaxspec.settings import CubeFlags, TableFlags, check_seed


@dataclasses.dataclass(frozen=True)
class Simulate:
    """Record cubes as a camera would, with its noise and encoding."""

    cubes: tyro.conf.Positional[tuple[Path, ...]]
    """In any form that `jaxspec inspect` reads."""
    out: Path
    """A .npy file, or a folder. Values are floats, with 1.0 as the largest code."""
    files: CubeFlags
    tables: TableFlags
    model: str | None = None
    """The run folder whose camera to use."""
    camera: str | None = None
    """Or a camera: cie1964, srgb, nikon5100, gaussian:N, camspec:MODEL, rawtoaces:MODEL,
    ntire-clean, ntire-real, or a table of curves."""
    illuminant: str | None = None
    """One of the lights that --model is designed for; its first unless given."""
    wavelengths: str | None = None
    """FIRST:LAST:STEP in nm; that of the run, or else 400:700:10, unless given."""
    seed: int = 0
    """The seed of the noise."""
    overwrite: bool = False
    """Replace results that exist. Inputs are never replaced."""


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    flags = parse(Simulate, "simulate", arguments)
    require(flags.cubes, "name at least one cube")
    require((flags.model is None) != (flags.camera is None), "give either --model or --camera")
    require(flags.model or not flags.illuminant, "--illuminant does not apply without --model")
    check_seed(flags.seed)
    outputs = output_paths(flags.cubes, flags.out, [".npy"], ".npy")
    from jaxspec.datasets.tables import TableReader
    from jaxspec.evaluation.scoring import noise_key
    from jaxspec.imaging import capture
    from jaxspec.io.cubes import digests_of, flag_files, read_cube, source_files
    from jaxspec.io.files import together
    from jaxspec.io.npy import write_array
    from jaxspec.io.run import RECORD, find_light, find_model, read_camera
    from jaxspec.spectra import Quantity
    from jaxspec.workflows.cameras import camera_grid, find_camera

    name, tables = flags.camera or str(find_model(str(flags.model))), TableReader(flags.tables)
    light = find_light(Path(name), flags.illuminant) if flags.model else 0
    grid = camera_grid(name, flags.wavelengths)
    find_camera(name, grid, tables)  # A wrong name is caught once, not for each file.
    tables.finish()
    shared = [Path(name, RECORD) if Path(name).is_dir() else Path(name), *flag_files(flags.files)]
    batch = Batch(outputs[0].parent, flags, list(flags.cubes), shared)

    def job(source: Path, target: Path) -> str:
        if batch.is_done(target, source_files(source)):
            return "done already"
        batch.check([target])
        cube = read_cube(source, flags.files, grid, assume_grid=bool(flags.wavelengths))
        quantity: Quantity = "radiance" if cube.quantity == "radiance" else "reflectance"
        camera = (
            read_camera(Path(name), light) if light else find_camera(name, grid, tables, quantity)
        )
        cube = cube.crop(*camera.active(cube.values.shape))
        with blame(source):
            stored = capture(camera, cube, noise_key(flags.seed, digests_of(source)[0]))
        with together(target, check=batch.check) as staging:
            write_array(staging / target.name, stored)
            batch.record(staging / target.name, source_files(source))
        return " x ".join(map(str, stored.shape))

    batch.run(job, flags.cubes, outputs)
