"""What `--camera` names: a known camera, a table of curves, or the camera of a run folder."""

from pathlib import Path

from jaxspec.datasets.cameras import camera_from_table, load_camera
from jaxspec.datasets.tables import TableReader
from jaxspec.errors import blame, require
from jaxspec.imaging import Camera
from jaxspec.io.run import RECORD, read_camera, read_record
from jaxspec.reconstruct import Origin
from jaxspec.settings import parse_wavelengths
from jaxspec.spectra import Grid, Quantity, describe

_DESIGN = "design: "


def _is_run(name: str) -> bool:
    """Check whether a name means a run, and not a camera that a folder happens to be named for."""
    return Path(name, RECORD).exists() or (Path(name).is_dir() and Path(name).name != name)


def camera_grid(name: str, wavelengths: str | None) -> Grid:
    """Give the wavelengths that were asked for, or else the run's, or else the default ones."""
    if wavelengths is None and _is_run(name):
        return read_camera(Path(name)).wavelengths
    return parse_wavelengths(wavelengths)


def find_camera(
    name: str,
    grid: Grid,
    tables: TableReader,
    target: Quantity = "reflectance",
    flag: str = "--camera",
) -> Camera:
    """Read a table of curves or a run's camera, or make the known camera of this name."""
    if Path(name).is_file():
        with blame(flag):
            return camera_from_table(Path(name), grid, tables, target)
    if not _is_run(name):
        with blame(f"{flag} {name}"):
            return load_camera(name, grid, target)
    camera = read_camera(Path(name))
    require(
        camera.wavelengths == grid,
        f"{name}: its camera has {describe(camera.wavelengths)}; give those as `wavelengths`",
    )
    return camera


def designed_on(name: str) -> Origin:
    """Give the scenes that chose a camera's filters, if it is a design's or was trained for one."""
    record = read_record(Path(name)) if _is_run(name) else {}
    fitted, sketches = (record.get("data", {}).get(key, {}) for key in ("fitted", "sketches"))
    if record.get("command") == "design":
        fitted = {f"{_DESIGN}{scene}": digest for scene, digest in fitted.items()}
    chose = {scene: digest for scene, digest in fitted.items() if scene.startswith(_DESIGN)}
    return Origin(chose, sketches=sketches)
