"""The packaged network on cameras that it was not trained on, beside the mixture and Wiener.

python -m benchmarks.cameras            # --only picks some, by their place in the list
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tyro

import jaxspec as js
from jaxspec import metrics
from jaxspec.datasets import standards
from jaxspec.design.strategies import GeneticSearch
from jaxspec.evaluation.scoring import Trial, measured_over_stated, trials
from jaxspec.imaging import Noise
from jaxspec.imaging.mosaic import BAYER
from jaxspec.report.table import Table
from jaxspec.spectra import VISIBLE

DESIGNS: dict[str, dict[str, Any]] = {
    "3 gels on 2x2": {"tile": (2, 2), "count": 3},
    "4 on 2x2, blur 1.5": {"tile": (2, 2), "count": 4, "blur": 1.5},
    "4 on 2x2, shot noise": {"tile": (2, 2), "count": 4, "noise": Noise(6e-4, 1e-4)},
    "4 on 1x4": {"tile": (1, 4), "count": 4},
    "5 on 2x3": {"tile": (2, 3), "count": 5},
    "6 on 3x3": {"tile": (3, 3), "count": 6},
    "9 on 3x3, noise 0.03": {"tile": (3, 3), "count": 9, "noise": 0.03},
    "8 on 4x4, no noise": {"tile": (4, 4), "count": 8, "noise": 0.0},
    "12 on 5x5": {"tile": (5, 5), "count": 12},
    "A wheel of 6": {"tile": None, "count": 6},
    "Nikon 5100 on Bayer": {},
}
METHODS = "wiener", "mixture", "network"


def camera_of(design: dict[str, Any], scenes: Any) -> js.Camera:
    if not design:
        return js.build_camera(standards.nikon_5100().resample(VISIBLE), BAYER, noise=0.005)
    search = GeneticSearch(500, 5, 1)
    return js.design_camera(
        "roscolux", scenes, method="wiener", search=search, thorough=False, **design
    ).camera


def measure(camera: js.Camera, scenes: Any) -> tuple[list[float], np.ndarray]:
    """Each method's PSNR, and the network's measured error over its stated one, by fifth."""
    systems = {name: js.fit_reconstructor(camera, scenes, name) for name in METHODS}
    psnrs = {name: list[float]() for name in METHODS}

    def networks_trials() -> Iterator[Trial]:
        for trial in trials(systems, scenes.test):
            psnr = metrics.psnr(trial.estimate.values.clip(0, 1), trial.truth.values)
            psnrs[trial.system].append(float(psnr))
            if trial.system == "network":
                yield trial

    ratios = measured_over_stated(systems["network"], networks_trials())
    return [float(np.mean(each)) for each in psnrs.values()], ratios


def main(only: tuple[int, ...] = ()) -> None:
    """Roscolux cameras from a short search, with noise 0.005 unless named, on CAVE's test set."""
    scenes, rows, gains = js.load_scenes("cave", synthetic_share=0.5), [], []
    for name, design in (list(DESIGNS.items())[n] for n in only or range(len(DESIGNS))):
        (*others, network), ratios = measure(camera_of(design, scenes), scenes)
        gains.append(network - max(others))
        figures = [f"{each:.2f}" for each in (*others, network, gains[-1])]
        rows.append([name, *figures, f"{ratios.min():.2f} to {ratios.max():.2f}"])
    print(Table(["Camera", *METHODS, "Gain", "Error over uncertainty"], rows))
    print(f"Mean gain: {np.mean(gains):.2f} dB")


if __name__ == "__main__":
    tyro.cli(main)
