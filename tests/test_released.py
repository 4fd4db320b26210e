"""Run folders of earlier releases give the cubes and maps that those releases gave."""

from pathlib import Path

import numpy as np
import pytest

import jaxspec as js
from tests.commands import RELEASED, run


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("runs/*/")), ids=lambda path: path.name)
def test_a_run_folder_of_the_first_release_gives_the_same_cube(folder, tmp_path, monkeypatch):
    stored = np.load(RELEASED / "runs/cubes.npz")
    monkeypatch.chdir(tmp_path)
    np.save("frame.npy", stored[f"{folder.name} frame"])
    run("reconstruct", "frame.npy", "--model", folder, "--phase", 0, 0, "--out", "cube.npy")
    cubes = js.read_cube(Path("cube.npy")), js.load(folder).recover(np.load("frame.npy"))
    for cube in cubes:
        np.testing.assert_allclose(cube.values, stored[f"{folder.name} cube"], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("pretrained", ["--phase", 0, 0]),
        ("task", ["--phase", 0, 0]),
        ("rig", ["--phase", 0, 0]),
        ("lights", ["--illuminant", "a"]),
        ("relit", ["--phase", 0, 0, "--illuminant", "3200K"]),
    ],
)
def test_tasks_rigs_lenses_and_lights_of_d12bd9e_give_the_same(name, flags, tmp_path):
    stored, folder = np.load(RELEASED / "d12bd9e/cubes.npz"), RELEASED / "d12bd9e" / name
    np.save(frame := tmp_path / "frame.npy", stored[f"{name} frame"])
    flags = [*flags, "--holds", "raw", "--keep-order", "--out", tmp_path / "cube.npy"]
    run("reconstruct", frame, "--model", folder, *flags)
    np.testing.assert_allclose(np.load(tmp_path / "cube.npy"), stored[f"{name} cube"], atol=1e-5)
    if f"{name} map" in stored:
        answers = np.load(tmp_path / "cube.task.npy")
        np.testing.assert_allclose(answers, stored[f"{name} map"], rtol=1e-4, atol=1e-3)
