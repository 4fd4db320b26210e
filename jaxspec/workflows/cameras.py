"""What `--camera` names: a known camera, or the camera of a run folder."""

from pathlib import Path

from jaxspec.datasets.cameras import load_camera
from jaxspec.errors import blame, require
from jaxspec.imaging import Camera
from jaxspec.io.run import read_run
from jaxspec.spectra import Grid, describe


def find_camera(name: str, grid: Grid) -> Camera:
    if not Path(name).is_dir():
        with blame(f"--camera {name}"):
            return load_camera(name, grid)
    camera = read_run(Path(name)).camera
    require(
        camera.wavelengths == grid,
        f"{name}: its camera has {describe(camera.wavelengths)}; set --wavelengths to match",
    )
    return camera
