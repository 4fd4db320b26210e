"""imec's snapshot sensors, from raw, white and dark frames to reflectance, and how fast.

python -m benchmarks.snapshot FOLDER      # of calibration files; --parts picks some
"""

import dataclasses
import time
from pathlib import Path

import numpy as np
import tyro

import jaxspec as js
from jaxspec.calibration.vendor import vendor_route
from jaxspec.cli import runtime
from jaxspec.datasets.libraries import near_infrared
from jaxspec.datasets.reflectances import MODELLED, colours, drawn
from jaxspec.datasets.standards import blackbody
from jaxspec.datasets.synthetic import dead_leaves, painted_signal
from jaxspec.datasets.tables import TableReader
from jaxspec.imaging.mosaic import channel_map
from jaxspec.priors.reflectance import fit_reflectances
from jaxspec.report.table import Table
from jaxspec.spectra import Grid, even_grid
from jaxspec.workflows.calibrate.sensor import Sensor, read_sensor

METHODS = "wiener", "mixture", "network"
HALOGEN, VIGNETTING, GAIN_SPREAD, WHITE, ELECTRONS, BLACK = 3000, 0.35, 0.02, 0.8, 11_000, 20


@dataclasses.dataclass
class Rig:
    """A camera that is simulated at its file's own wavelengths, apart from jaxspec's model."""

    sensor: Sensor
    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(0)
        down, across = np.meshgrid(*(np.linspace(-1, 1, n) for n in self.shape), indexing="ij")
        spread = self.random.normal(1, GAIN_SPREAD, self.shape)
        self.gains = (1 - VIGNETTING * (down**2 + across**2) / 2) * spread
        self.layout = np.asarray(channel_map(np.asarray(self.sensor.tile), *self.shape))

    def frame(self, values: np.ndarray, grid: Grid) -> np.ndarray:
        """Record 10 bits of spectra, which are linear between their bands and level beyond."""
        nm = np.array(self.sensor.channels[0].wavelengths)
        curves = np.array([each.values[0] for each in self.sensor.seen]) * blackbody(HALOGEN, nm)
        fine = np.array([np.interp(nm, grid, row) for row in np.eye(len(grid))])
        responses = (WHITE * curves @ fine.T / curves.sum(axis=1).max()).astype("f4")
        signal = np.sum(values * responses[self.layout], axis=-1) * self.gains
        counted = self.random.poisson(ELECTRONS * signal) + self.random.normal(0, 13, self.shape)
        return np.rint(BLACK + 1003 * counted / ELECTRONS).clip(0, 1023).astype(np.uint16)

    def references(self, count: int) -> list[list[np.ndarray]]:
        """Record white frames and dark ones."""
        levels = np.ones(2, "f4"), np.zeros(2, "f4")
        return [[self.frame(level, (400.0, 1000.0)) for _ in range(count)] for level in levels]


def psnr(rig: Rig, live: js.System, scenes: list[js.Cube]) -> float:
    cubes = ((live.recover(rig.frame(np.asarray(s.values), s.wavelengths)), s) for s in scenes)
    errors = [np.clip(c.values, 0, 1) - s.resample(c.wavelengths).values for c, s in cubes]
    return float(np.mean([-10 * np.log10(np.mean(each**2)) for each in errors]))


def maker(live: js.System, sensor: Sensor) -> js.System:
    """The maker's route, on the same flat-fielded frames and told of the same light."""
    camera = live.camera
    route = vendor_route(camera, sensor.correction, painted_signal(colours(camera.wavelengths)))
    return dataclasses.replace(live, reconstructor=route)


def visible(files: list[Path]) -> Table:
    [file] = (file for file in files if "4x4" in file.name)
    scenes, rows = [scene.load() for scene in js.load_scenes("cave").test], []
    rig = Rig(sensor := read_sensor(file, None, TableReader()), scenes[0].values.shape[:2])
    result = js.calibrate_camera(file, wavelengths=even_grid(450, 610, 10))
    for count in (1, 8):
        live = js.flat_field(result, *rig.references(count))
        both = live, maker(live, sensor)
        rows.append([f"{count}", *(f"{psnr(rig, each, scenes):.2f}" for each in both)])
    return Table(["White and dark frames", result.relighting.method, "Maker's"], rows)


def infrared(files: list[Path]) -> Table:
    """Each library in turn paints the scenes, and the model of spectra is fitted without it."""
    libraries, rows = near_infrared(MODELLED), []
    for name, own in libraries.items():
        model = fit_reflectances([each for n, each in libraries.items() if n != name], MODELLED)
        palette, row = own.clip(0, 1).astype("f4"), [name]
        scenes = [js.Cube(dead_leaves(seed, palette, 250), MODELLED) for seed in (300, 301)]
        for file in (file for file in files if "5x5" in file.name):
            rig = Rig(sensor := read_sensor(file, None, TableReader()), (250, 250))
            grid = sensor.modelled_grid(wanted := sensor.usual_grid())
            spectra = drawn(model, grid)
            painted = js.load_library(
                js.Curves(spectra, grid, tuple(map(str, range(len(spectra)))))
            )
            frames = rig.references(8)
            for method in ("mixture", "network"):
                result = js.calibrate_camera(file, None, painted, wavelengths=wanted, method=method)
                live = js.flat_field(result, *frames)
                row.append(f"{psnr(rig, live, scenes):.2f}")
            row.append(f"{psnr(rig, maker(live, sensor), scenes):.2f}")
        rows.append(row)
    sensors = (file.stem.split("-")[2] for file in files if "5x5" in file.name)
    return Table(
        [
            "Left out",
            *(text for name in sensors for text in (f"{name}: mixture", "network", "maker's")),
        ],
        rows,
    )


def rate(files: list[Path]) -> Table:
    """From a 2048 x 1088 frame in memory to its cube in memory, once compiled."""
    rows = []
    for file in files[:2]:
        rig = Rig(read_sensor(file, None, TableReader()), (1088, 2048))
        # The tile starts at the active area's corner.
        rig.layout = np.roll(rig.layout, getattr(rig.sensor.area, "top", 0), axis=0)
        (white, dark), row = rig.references(1), [file.stem]
        frame = white[0] // 2 + BLACK
        for method in METHODS:
            live = js.flat_field(js.calibrate_camera(file, method=method), white, dark)
            seconds = []
            for _ in range(2):
                started = time.perf_counter()
                live.recover(frame)
                seconds.append(time.perf_counter() - started)
            row.append(f"{1 / min(seconds):.2f}")
        rows.append(row)
    return Table(["Frames a second", *METHODS], rows)


def main(
    folder: tyro.conf.Positional[Path], parts: tuple[str, ...] = ("visible", "infrared", "rate")
) -> None:
    """Under halogen light that the model is not told of, with vignetting, gain spread and noise."""
    for part in (part for part in (visible, infrared, rate) if part.__name__ in parts):
        print(part(sorted(folder.glob("*.xml"))), flush=True)


if __name__ == "__main__":
    runtime.use_wide_vectors()
    runtime.keep_freed_memory()
    tyro.cli(main)
