"""Results depend on every input and on the code, and scenes are known by their values."""

import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

import jaxspec
from jaxspec.datasets import cave
from jaxspec.datasets.scenes import find_scenes, split_scenes
from jaxspec.evaluation.identity import KnownScenes, published_sketches, sketch
from jaxspec.io.cubes import read_cube, write_cube
from jaxspec.recipes import run_recipe
from jaxspec.scene import Scene
from jaxspec.settings import CubeSettings, TrainSettings, parse_wavelengths
from jaxspec.spectra import VISIBLE, Cube, even_grid
from jaxspec.workflows.train.command import train_arguments
from tests.commands import TINY_SEARCH, read, run


@dataclasses.dataclass
class Fit:
    values: np.ndarray


def sketched(values, grid):
    return Scene("", str(id(values)), lambda: None, sketch=sketch(Cube(values, grid)))


COPIES = {
    "same suffix.npy": lambda path, cube: np.save(path, np.asfortranarray(cube.values, float)),
    "resampled.h5": lambda path, cube: write_cube(path, cube.resample(even_grid(400, 700, 10))),
    "8 bits.tif": lambda path, cube: tifffile.imwrite(
        path,
        np.uint8(np.rint(255 * cube.values.transpose(2, 0, 1))),
        metadata={"wavelengths": cube.wavelengths},
    ),
}


@pytest.mark.parametrize("name", COPIES)
def test_no_copy_of_a_test_scene_is_trained_on(name, cubes, grid, tmp_path, capsys):
    folder = shutil.copytree(cubes, tmp_path / "scenes")
    COPIES[name](folder / name, Cube(np.load(folder / "test.npy"), grid))
    assert [scene.name for scene in split_scenes(str(folder), grid, ["test"]).train] == list("abc")
    assert f"copies of scenes that are held out: {Path(name).stem}" in capsys.readouterr().err


def test_scenes_that_are_alike_but_not_the_same_are_told_apart(grid):
    noise = np.random.default_rng(0).random((200, 32, 32, len(grid)))
    tray = np.zeros_like(noise[:50])
    for n, scene in enumerate(tray):  # One small thing on a black ground.
        scene[n % 25 : n % 25 + 3, n // 25 * 9 :][:, :3] = 0.5
    cubes = [*noise, *tray, *(noise[0] * gain for gain in (0.5, 0.95))]
    scenes = [sketched(values, grid) for values in cubes]
    known = KnownScenes.of(scenes[::2])
    assert not any(scene in known for scene in scenes[1::2])


def test_evaluate_knows_a_runs_scenes_in_another_format(cubes, grid, tmp_path, capsys):
    flags = ["--scenes", cubes, "--wavelengths", "400:700:20", *TINY_SEARCH]
    run("design", *flags, "--out", folder := tmp_path / "run")
    for name in ("a", "test"):
        write_cube(tmp_path / f"copies/{name}2.mat", Cube(np.load(cubes / f"{name}.npy"), grid))
    capsys.readouterr()
    run("evaluate", "--model", folder, "--scenes", tmp_path / "copies", "--unseen", "--json")
    [result] = json.loads(capsys.readouterr().out).values()
    assert list(result["scenes"]) == ["test2"]
    assert result["test"]["psnr"] == pytest.approx(
        read(folder, "metrics")["test"]["psnr"], abs=1e-4
    )


@pytest.mark.slow
def test_a_converted_cave_scene_is_known_to_the_packaged_model(real_data, tmp_path, capsys):
    for name in ("beads", "clay"):
        run("convert", real_data / f"cave/{name}_ms", tmp_path / f"{name}.h5")
    capsys.readouterr()
    run("evaluate", "--model", "srgb", "--scenes", tmp_path, "--json")
    assert json.loads(capsys.readouterr().out)["srgb"]["fitted_on"] == ["beads"]


def test_the_packaged_sketches_are_those_of_caves_scenes(real_data):
    for scene in cave.cave_scenes(VISIBLE):
        assert scene.digest in published_sketches()
        whole = read_cube(next(real_data.glob(f"cave/**/{scene.name}_ms_01.png")).parent)
        assert KnownScenes([scene.digest], {}).find(sketched(whole.values, VISIBLE)) == scene.digest


@pytest.mark.parametrize("flag", ["file_wavelengths", "mask"])
def test_a_scene_changes_with_the_files_that_its_flags_name(flag, cubes, grid, tmp_path):
    path, keys = tmp_path / ("mask.npy" if flag == "mask" else "bands.txt"), set()
    for edit in (0, 0, 1):
        np.save(tmp_path / "mask.npy", np.indices((96, 91))[0] > edit)
        np.savetxt(tmp_path / "bands.txt", np.add(grid, edit))
        [scene] = find_scenes(str(cubes / "a.npy"), grid, CubeSettings(**{flag: str(path)}))
        keys.add(scene.key)
    assert len(keys) == 2


@pytest.mark.slow
def test_an_edit_to_the_package_renews_a_run_and_its_caches(tmp_path):
    program = (
        "from jaxspec.io import cache, folder, run\n"
        "path = cache.entry_path('fitted', 'edit'); print(cache.is_whole(path))\n"
        "cache.write_entry(path, b'values')\n"
        "record = run.new_record('design', {'seed': 0, 'illuminant': []}, {})\n"
        "print(folder.produce('x', record, lambda _: 0))"
    )
    copy = shutil.copytree(Path(jaxspec.__file__).parent, tmp_path / "jaxspec")
    results = []
    for edit in ("", "", "PATCH = 8\n"):
        with (copy / "priors/mixture.py").open("a") as file:
            file.write(edit)
        printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
        results.append(printed.split())
    (_, first), (reused, again), (stale, edited) = results
    assert (reused, stale) == ("True", "False")
    assert first == again != edited


def test_a_recipe_counts_by_its_own_code_but_not_by_its_comments(tmp_path):
    recipe = (
        "from jaxspec.settings import Architecture, TrainSettings\n"
        "class Mine(Architecture):\n"
        "    def size(self, bands): return {}\n"
        "def get_config(): return TrainSettings(network=Mine())\n"
    )
    codes = []
    for size in ("8, 2", "8, 2  # Small.", "16, 2"):
        (tmp_path / "mine.py").write_text(recipe.format(size))
        codes.append(run_recipe(str(tmp_path / "mine.py")).code)
    assert codes[0] == codes[1] != codes[2]
    assert run_recipe("ntire_real").code is None
    record = train_arguments(TrainSettings(), run_recipe(str(tmp_path / "mine.py")))["record"]
    assert codes[2] in record["data"]["recipe"]


@pytest.mark.parametrize("step", [300 / 63, 4.7619, 4.76])
def test_a_training_run_accepts_a_step_that_is_not_round(step):
    named = train_arguments(TrainSettings(wavelengths=f"400:700:{step}"))
    np.testing.assert_allclose(named["camera"].wavelengths, np.linspace(400, 700, 64), atol=1e-6)
    assert (
        parse_wavelengths(named["record"]["settings"]["wavelengths"]) == named["camera"].wavelengths
    )
