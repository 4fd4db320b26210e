"""Table 2 of Xu et al. (2023). Its captures are not published, so misaligned ones are simulated."""

from pathlib import Path

import jax
import numpy as np
from skimage.transform import ProjectiveTransform, SimilarityTransform

from jaxspec.arrays import AnyArray
from jaxspec.calibration.registration import warp
from jaxspec.datasets.cameras import load_camera
from jaxspec.datasets.scenes import split_scenes
from jaxspec.errors import blame, require
from jaxspec.imaging import Noise, Operator, add_noise
from jaxspec.io.cubes import write_cube
from jaxspec.io.npy import write_array
from jaxspec.io.run import read_run
from jaxspec.settings import PairSettings
from jaxspec.studies import input_stages
from jaxspec.studies.findings import Findings
from jaxspec.studies.lab import Lab
from jaxspec.workflows.calibrate.pairs import calibrate_pairs

_NOISE = Noise(read=0.002)
_ZOOM, _TURN, _TILT = 1.2, 4.0, 0.03  # A photo is finer, turned by degrees, and seen from aside.


def run(lab: Lab) -> Findings:
    """Run the experiment, and judge its claims."""
    with blame("the simulated Nikon 5100"):
        responses = load_camera("nikon5100", lab.grid).responses
    folder = lab.scratch("rig")
    lab.once("simulating and registering the captures", _calibrate, lab, responses, folder)
    rig = read_run(folder / "run")
    calibration = rig.metrics["calibration"]
    test = [name for scene in lab.split.test if (name := _name(scene.name)) in calibration["pairs"]]
    require(test, "--scenes: no test scene has texture enough to register; name others with --test")
    split = split_scenes(str(folder / "run"), lab.grid, test, validation=(), mix=False)
    note = (
        "Simulated, not captured: each photo is a Nikon 5100's view of its cube, enlarged, turned "
        f"and tilted at random, with noise. `calibrate pairs` registered "
        f"{len(calibration['pairs'])} and left out: {', '.join(calibration['left_out']) or 'none'}."
    )
    return input_stages.compare(lab, {"simulated pairs": rig.camera}, split, lab.size.rig, note)


def _name(scene: str) -> str:
    return scene.replace("/", "_")


def _calibrate(lab: Lab, responses: AnyArray, folder: Path) -> None:
    seed = lab.settings.seed
    for index, scene in enumerate(lab.split.own + lab.split.test):
        cube, key = scene.load(), jax.random.fold_in(jax.random.key(seed), index)
        image, size = np.asarray(Operator(responses)(cube.values)), cube.values.shape[:2]
        view = _view(np.random.default_rng([seed, index]), size)
        photo, inside = warp(image, view, tuple(round(_ZOOM * side) for side in size))
        noisy = add_noise(key, _NOISE, photo * inside[..., None])
        write_array(folder / "photos" / f"{_name(scene.name)}.npy", noisy.clip(0, 1))
        write_cube(folder / "cubes" / f"{_name(scene.name)}.h5", cube)
    settings = PairSettings(
        photos=str(folder / "photos"),
        cubes=str(folder / "cubes"),
        wavelengths=lab.settings.wavelengths,
        seed=seed,
    )
    calibrate_pairs(settings, folder / "run", overwrite=True)


def _view(random: np.random.Generator, size: tuple[int, ...]) -> ProjectiveTransform:
    """Draw a homography from a photo's pixels to its cube's, about their centres."""
    angle, centre = np.radians(random.uniform(-_TURN, _TURN)), np.array(size[::-1]) / 2
    tilt = np.eye(3)
    tilt[2, :2] = random.normal(0, _TILT / max(size), 2)
    turn = SimilarityTransform(scale=1 / _ZOOM, rotation=angle, translation=centre)
    return SimilarityTransform(translation=-_ZOOM * centre) + ProjectiveTransform(tilt) + turn
