"""From files of cubes to files of what a camera would store of them."""

from pathlib import Path

from jaxspec.datasets.tables import TableReader
from jaxspec.errors import blame, require
from jaxspec.evaluation.scoring import noise_key
from jaxspec.imaging import capture
from jaxspec.io.batch import Batch, Job, plan_jobs
from jaxspec.io.cubes import digests_of, flag_files, read_cube, source_files
from jaxspec.io.files import together
from jaxspec.io.npy import write_array
from jaxspec.io.run import RECORD, find_light, find_model, read_camera
from jaxspec.recipes import own_code
from jaxspec.settings.common import check_seed
from jaxspec.settings.frames import SimulateSettings
from jaxspec.spectra import Quantity
from jaxspec.workflows.cameras import camera_grid, find_camera


def simulate_files(settings: SimulateSettings) -> list[Path]:
    """Record each cube as `System.simulate` does, with noise that follows from it and the seed."""
    model = settings.model
    require(settings.cubes, "name at least one cube")
    require((model is None) != (settings.camera is None), "give either `model` or `camera`")
    require(model or not settings.illuminant, "`illuminant` does not apply without `model`")
    check_seed(settings.seed)
    jobs = plan_jobs([[cube] for cube in settings.cubes], settings.out, [".npy"], ".npy")
    name, tables = settings.camera or str(find_model(str(model))), TableReader(settings.tables)
    light = find_light(Path(name), settings.illuminant) if model else 0
    of_run = read_camera(Path(name), light, own_code(settings.config)) if model else None
    grid = (
        of_run.wavelengths
        if of_run and not settings.wavelengths
        else camera_grid(name, settings.wavelengths)
    )
    if not (of_run and of_run.wavelengths == grid):
        find_camera(name, grid, tables)  # A wrong name is caught once, not for each file.
    tables.finish()
    batch = Batch(
        jobs,
        settings,
        [Path(name, RECORD) if Path(name).is_dir() else Path(name), *flag_files(settings.files)],
    )

    def make(job: Job) -> str:
        [source], target = job.sources, job.target
        if batch.is_done(target, source_files(source)):
            return "done already"
        batch.check([target])
        cube = read_cube(source, settings.files, grid, assume_grid=bool(settings.wavelengths))
        quantity: Quantity = "radiance" if cube.quantity == "radiance" else "reflectance"
        camera = of_run or find_camera(name, grid, tables, quantity)
        cube = cube.crop(*camera.view(cube.values.shape))
        with blame(source):
            stored = capture(camera, cube, noise_key(settings.seed, digests_of(source)[0]))
        with together(target, check=batch.check) as staging:
            write_array(staging / target.name, stored)
            batch.record(staging / target.name, source_files(source))
        return " x ".join(map(str, stored.shape))

    return batch.run(make)
