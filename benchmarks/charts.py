"""What one chart does for a camera: on real textiles, a simulated mosaic and a simulated wheel.

python -m benchmarks.charts DATA      # a folder with real/textiles and samples/imec
"""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tyro
from scipy import ndimage, special

import jaxspec as js
from benchmarks.snapshot import Rig, cave_and_camera, read_rig
from jaxspec.datasets import standards
from jaxspec.evaluation.tasks import library_behind
from jaxspec.report.table import Table
from jaxspec.settings import ChartSettings
from jaxspec.workflows.calibrate.chart import calibrate_chart
from jaxspec.workflows.calibrate.result import CalibrationResult

CHECKER = np.asarray(standards.colour_checker().resample(js.VISIBLE).values)


def painted(patches: Any, columns: int, side: int) -> np.ndarray:
    return patches.reshape(-1, columns, patches.shape[1]).repeat(side, 0).repeat(side, 1)


def calibrated(frame: np.ndarray, **flags: Any) -> CalibrationResult:
    np.save("chart.npy", frame)
    return calibrate_chart(ChartSettings(photo=("chart.npy",), **flags))


def rmse(values: Any, truth: Any) -> float:
    return float(np.sqrt(np.nanmean((values - truth) ** 2)))


def ridge(spectra: np.ndarray, readings: np.ndarray) -> np.ndarray:
    """Regress spectra on readings, with the penalty that is best when each is left out."""

    def solved(penalty: float) -> np.ndarray:
        return np.linalg.solve(readings.T @ readings + penalty * np.eye(16), readings.T)

    def held_out(penalty: float) -> float:
        hat = readings @ solved(penalty)
        return rmse((spectra - hat @ spectra) / (1 - np.diag(hat))[:, None], 0)

    return solved(min(10 ** np.arange(-7, 0, 0.5), key=held_out)) @ spectra


def textiles(data: Path) -> Table:
    stems = {name: data / "real/textiles" / name for name in ("cotton", "nylon", "poly")}
    truths = {name: np.loadtxt(f"{stem}.txt") for name, stem in stems.items()}
    read = {name: np.loadtxt(f"{stem}_resp.txt", delimiter=",") for name, stem in stems.items()}

    def errors(fitted: str, rows: np.ndarray, columns: int) -> list[list[float]]:
        """For each other material: the reported error, the real one, and that of ridge."""
        np.savetxt("patches.csv", np.c_[js.VISIBLE, truths[fitted][rows].T], delimiter=",")
        chart = painted(read[fitted][rows], columns, 12)
        result = calibrated(chart, reflectances="patches.csv", columns=columns)
        matrix, found = ridge(truths[fitted][rows], read[fitted][rows]), []
        for name in (name for name in stems if name != fitted):
            ours = result.recover(painted(read[name], 17, 12)).values[6::12, 6::12]
            estimates = ours.reshape(204, -1), read[name] @ matrix
            found.append(
                [result.calibration.measured.after, *(rmse(x, truths[name]) for x in estimates)]
            )
        return found

    draws = (np.random.default_rng(seed).permutation(204)[:24] for seed in range(10, 13))
    few = np.concatenate([errors(name, rows, 6) for rows in draws for name in stems])
    print(f"From 24 samples, it beats ridge in {np.sum(few[:, 1] < few[:, 2])} of {len(few)}.")
    names = "Cotton to nylon", "Cotton to polyester", "24 samples to another material"
    found = zip(names, [*errors("cotton", np.arange(204), 17), few.mean(axis=0)], strict=True)
    rows = [[name, *(f"{error:.4f}" for error in row)] for name, row in found]
    return Table(["RMSE", "Reported", "Real", "Ridge regression"], rows)


def mosaic(data: Path) -> Table:
    """imec's 4x4 sensor, with its filters 4 nm off, gain errors of 4% and a blur of one pixel."""
    scenes, file, result = cave_and_camera(sorted(data.glob("samples/imec/*.xml")))
    known, rows = str(js.save(result, "sensor")), []
    for shift in (-4, 4):

        def frame(values: np.ndarray, shift: int = shift) -> np.ndarray:
            rig = Rig(read_rig(file, shift), values.shape[:2], plain=True, errors=0.04)
            return rig.frame(ndimage.gaussian_filter(values, (1, 1, 0)), js.VISIBLE)

        refined = calibrated(frame(painted(CHECKER, 6, 48)), camera=known)
        truths = [scene.resample(result.camera.wavelengths).values for scene in scenes]
        frames, scores = [frame(np.asarray(scene.values)) for scene in scenes], []
        for system in (result.system, js.load(known), refined):
            cubes = (system.recover(each).values.clip(0, 1) for each in frames)
            scores.append(-20 * np.log10(list(map(rmse, cubes, truths))).mean())
        rows.append([f"{shift:+} nm", *(f"{score:.2f}" for score in scores)])
    return Table(["PSNR", "Curves believed", "Fitted to each frame", "After a chart"], rows)


def wheel(data: Path) -> Table:
    """Four band-passes for chlorophyll, each of whose edges is 2 to 6 nm off."""
    leaves, random = js.load_library("angers"), np.random.default_rng(0)
    design = js.design_camera("generic", leaves, None, task="predict:chlorophyll", thorough=False)
    known, tested = str(js.save(design, "wheel")), library_behind(leaves.test)
    assert tested
    nm, nominal = np.arange(395.0, 706.0), np.asarray(design.camera.responses)
    fine = np.array([np.interp(nm, js.VISIBLE, row) for row in np.eye(31)])
    sizes = np.array([name.split()[1].split("/") for name in design.camera.names], float)
    edges = sizes[:, :1] + sizes[:, 1:] * [-0.5, 0.5]

    def passed(edges: np.ndarray) -> np.ndarray:
        return (
            special.expit((nm - edges[:, :1]) / 1.5)
            * special.expit((edges[:, 1:] - nm) / 1.5)
            @ fine.T
        )

    def shot(values: np.ndarray, responses: np.ndarray) -> np.ndarray:
        readings = values @ responses.T
        return readings + random.normal(0, 0.005, readings.shape)

    def error(system: js.System, responses: np.ndarray) -> str:
        cube = system.recover(shot(painted(tested.spectra.values, 1, 16), responses))
        answers = np.reshape(system.task(cube), (len(tested), 16, 16))[:, 4:12]
        return f"{rmse(answers, tested.values('chlorophyll')[:, None, None]):.2f}"

    rows = [["As designed", error(js.load(known), nominal), ""]]
    for number in range(1, 5):
        off = edges + random.uniform(2, 6, edges.shape) * random.choice([-1, 1], edges.shape)
        real = passed(off) * (nominal.sum(axis=1) / passed(edges).sum(axis=1))[:, None]
        refined = calibrated(shot(painted(CHECKER, 6, 36), real), camera=known, library=("angers",))
        rows.append([f"Wheel {number}", error(js.load(known), real), error(refined.system, real)])
    return Table(["Chlorophyll's RMS error", "Before", "After a chart"], rows)


def main(data: tyro.conf.Positional[Path]) -> None:
    """Print a table for each camera."""
    data = data.resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for part in (textiles, mosaic, wheel):
            print(part(data), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
