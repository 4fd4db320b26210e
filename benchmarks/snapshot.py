"""imec's snapshot sensors, from raw, white and dark frames to reflectance, and how fast.

python -m benchmarks.snapshot FOLDER      # of calibration files; --parts picks some
"""

import dataclasses
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import tifffile
import tyro
from scipy import ndimage

import jaxspec as js
from jaxspec.calibration.vendor import vendor_route
from jaxspec.datasets.libraries import near_infrared
from jaxspec.datasets.reflectances import MODELLED, colours, drawn
from jaxspec.datasets.standards import blackbody
from jaxspec.datasets.synthetic import dead_leaves, painted_signal
from jaxspec.datasets.tables import TableReader
from jaxspec.imaging.frame import frame_of
from jaxspec.imaging.mosaic import channel_map
from jaxspec.io.places import data_folder
from jaxspec.levels import FrameSettings
from jaxspec.networks.shapes import unfold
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
    plain: bool = False
    """Whether it has the flat light, the even field and the levels that its model expects."""
    errors: float = 0.0
    """The standard deviation of its channels' gains."""
    seed: int = 0

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.seed)
        down, across = np.meshgrid(*(np.linspace(-1, 1, n) for n in self.shape), indexing="ij")
        spread = self.random.normal(1, GAIN_SPREAD, self.shape)
        self.gains = (1 - VIGNETTING * (down**2 + across**2) / 2) * spread
        self.channel_gains = (
            self.random.normal(1, self.errors, (len(self.sensor.channels), 1)) if self.errors else 1
        )
        self.layout = np.asarray(channel_map(np.asarray(self.sensor.tile), *self.shape))

    def frame(self, values: Any, grid: Grid) -> np.ndarray:
        """Record 10 bits of spectra, which are linear between their bands and level beyond."""
        nm = np.array(self.sensor.channels[0].wavelengths)
        curves = np.array([each.values[0] for each in self.sensor.seen])
        light, white, black = (1, 1, 0) if self.plain else (blackbody(HALOGEN, nm), WHITE, BLACK)
        curves = curves * light * white / (curves * light).sum(axis=1).max() * self.channel_gains
        fine = np.array([np.interp(nm, grid, row) for row in np.eye(len(grid))])
        responses = (curves @ fine.T).astype("f4")
        signal = np.sum(values * responses[self.layout], axis=-1) * (
            1 if self.plain else self.gains
        )
        counted = self.random.poisson(ELECTRONS * signal) + self.random.normal(0, 13, self.shape)
        return np.rint(black + (1023 - black) * counted / ELECTRONS).clip(0, 1023).astype(np.uint16)

    def references(self, count: int) -> list[list[np.ndarray]]:
        """Record white frames and dark ones."""
        levels = np.ones(2, "f4"), np.zeros(2, "f4")
        return [[self.frame(level, (400.0, 1000.0)) for _ in range(count)] for level in levels]


def read_rig(file: Path, shift: float = 0) -> Sensor:
    """Read a sensor, and move its filters by so many nm behind its band-pass filter."""
    sensor = read_sensor(file, None, TableReader())
    nm = np.array(sensor.channels[0].wavelengths)
    moved = [
        js.Curves(np.interp(nm - shift, nm, each.values[0]), nm, each.names)
        for each in sensor.channels
    ]
    return dataclasses.replace(sensor, channels=moved)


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


def cave_and_camera(files: list[Path]) -> tuple[list[js.Cube], Path, Any]:
    [file] = (file for file in files if "4x4" in file.name)
    scenes = [scene.load().crop(*np.s_[128:384, 128:384]) for scene in js.load_scenes("cave").test]
    return scenes, file, js.calibrate_camera(file, wavelengths=even_grid(450, 610, 10))


def misfit(files: list[Path]) -> Table:
    """With no white frame, a camera whose gains or filters are not as its file says."""
    scenes, file, result = cave_and_camera(files)
    fitted, believed, rows = js.flat_field(result), js.flat_field(result, no_fit=True), []
    cases = {"As in its file": (0, 0), "Gains off by 3%": (0.03, 0), "By 10%": (0.1, 0)}
    for name, (errors, shift) in (
        cases | {"Filters 5 nm lower": (0, -5), "5 nm higher": (0, 5)}
    ).items():
        sensor, scores, ratios = read_rig(file, shift), [], []
        for seed, scene in enumerate(scenes):
            rig = partial(Rig, sensor, (256, 256), True, errors, seed)
            scores.append([psnr(rig(), each, [scene]) for each in (believed, fitted)])
            frame = frame_of(
                rig().frame(scene.values, scene.wavelengths), fitted.sensor, FrameSettings()
            )
            stated = np.sqrt(np.nanmean(fitted.estimate(frame).uncertainty() ** 2))
            ratios.append(10 ** (-scores[-1][1] / 20) / stated)
        spread = "{:.2f} ({:.2f}-{:.2f})".format(*np.quantile(ratios, (0.5, 0, 1)))
        rows.append([name, *(f"{score:.2f}" for score in np.mean(scores, axis=0)), spread])
    return Table(["PSNR", "Curves believed", "Fitted", "Error over uncertainty"], rows)


def panel(files: list[Path]) -> Table:
    """A white panel over a tenth of another scene, at half the exposure, with a flat field."""
    scenes, file, result = cave_and_camera(files)
    rig, box = Rig(read_rig(file), (256, 256)), (88, 88, 168, 168)
    (white, dark), shown = rig.references(1), np.array(scenes[0].values)
    shown[88:168, 88:168] = 1
    half = rig.frame(shown / 2, scenes[0].wavelengths)
    systems = {
        "A full white frame": js.flat_field(result, white, dark),
        "A panel": js.flat_field(
            result, half, dark, flat=white, panel=box, exposure=2, white_exposure=1
        ),
    }
    return Table(
        ["", "PSNR"], [[name, f"{psnr(rig, each, scenes):.2f}"] for name, each in systems.items()]
    )


def planes_times_matrix(
    frame: np.ndarray, dark: np.ndarray, gain: np.ndarray, matrix: np.ndarray
) -> np.ndarray:
    """The makers' route for video, in NumPy."""
    down, across = np.array(frame.shape) // 4
    tiles = ((frame - dark) * gain).reshape(down, 4, across, 4).swapaxes(1, 2)
    return (tiles.reshape(-1, 16) @ matrix).reshape(down, across, -1)


def video(files: list[Path]) -> Table:
    """One spectrum a tile: PSNR against the tiles' true means, and the rate at 2048 x 1088."""
    scenes, file, result = cave_and_camera(files)

    def routes(rig: Rig) -> dict[str, Callable[[np.ndarray], Any]]:
        [white], [dark] = rig.references(1)
        live = js.flat_field(result, white, dark, resolution="tile")
        gain, grid = 1 / (white - np.float32(dark)), live.camera.wavelengths
        route: Any = vendor_route(live.camera, rig.sensor.correction, painted_signal(colours(grid)))
        matrix = np.float32(route.then.matrix * live.camera.responses.sum(axis=1)[:, None])[
            np.asarray(live.camera.tile).ravel()
        ]
        compiled = jax.jit(lambda frame: live.recover(frame).values)
        return {
            "recover": lambda frame: live.recover(frame).values,
            "recover under jit": lambda frame: np.asarray(compiled(frame)),
            "Planes times a matrix": partial(
                planes_times_matrix, dark=np.float32(dark), gain=gain, matrix=matrix
            ),
        }

    small, large = Rig(read_rig(file), (256, 256)), Rig(read_rig(file), (1088, 2048))
    frames = [small.frame(scene.values, scene.wavelengths) for scene in scenes]
    truths = [
        scene.resample(result.camera.wavelengths).values.reshape(64, 4, 64, 4, -1).mean(axis=(1, 3))
        for scene in scenes
    ]
    whole = large.frame(np.tile(scenes[0].values, (5, 8, 1))[:1088], scenes[0].wavelengths)
    rows = []
    for (name, on_small), on_large in zip(
        routes(small).items(), routes(large).values(), strict=True
    ):
        errors = [
            np.mean((on_small(frame).clip(0, 1) - truth) ** 2)
            for frame, truth in zip(frames, truths, strict=True)
        ]
        seconds = np.median(timeit.repeat(partial(on_large, whole), number=1, repeat=60))
        rows.append([name, f"{np.mean(-10 * np.log10(errors)):.2f}", f"{1 / seconds:.0f}"])
    return Table(["Route", "PSNR", "Frames a second"], rows)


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


def grid(values: Any, side: int) -> float:
    """The pattern that repeats with the tile, as a share of the mean."""
    detail = (values - ndimage.gaussian_filter(values, (side, side, 0)))[20:-20, 20:-20]
    down, across = np.array(detail.shape[:2]) // side
    tiles = detail[: down * side, : across * side].reshape(down, side, across, side, -1)
    return np.sqrt(np.mean(tiles.mean(axis=(0, 2)) ** 2)) / values.mean()


def forest(files: list[Path]) -> Table:
    """The grid in blocks of the Photonfocus frames, which are in the data folder."""
    folder, rows = data_folder() / "real/photonfocus", []
    for name, side in ("vis", 4), ("nir", 5):
        planes = tifffile.imread(folder / f"frame_02245_{name}.tif")
        frame = np.asarray(unfold(jnp.asarray(planes[None]), (side, side)))[0, ..., 0]
        camera, row = js.calibrate_camera(next(folder.glob(f"*{name.upper()}.xml"))), [name]
        for no_fit in (True, False):
            values = (
                js.flat_field(camera, illuminant="daylight", no_fit=no_fit).recover(frame).values
            )
            corners = 320 * np.array(list(np.ndindex(3, 6)))
            grids = [grid(values[y : y + 320, x : x + 320], side) for y, x in corners]
            row.append(f"{np.median(grids):.2%} ({max(grids):.2%})")
        rows.append(row)
    return Table(["Grid: median (largest)", "Curves believed", "Fitted"], rows)


PARTS = visible, misfit, panel, video, infrared, rate, forest
NAMES = tuple(part.__name__ for part in PARTS)


def main(
    folder: tyro.conf.Positional[Path],
    parts: tuple[str, ...] = NAMES,
) -> None:
    """Under halogen light that the model is not told of, with vignetting, gain spread and noise."""
    for part in (part for part in PARTS if part.__name__ in parts):
        print(part(sorted(folder.glob("*.xml"))), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
