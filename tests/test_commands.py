"""The commands, end to end."""

import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxspec as js
from jaxspec.cli import main
from jaxspec.io.run import read_system
from tests.commands import read, refused, run

ROOT = Path(__file__).parents[1]
GRID = ["--wavelengths", "400:700:20"]
QUICK = [*GRID, "--quick", "--population", "200", "--generations", "5"]
DESIGN = ["design", *QUICK, "--reconstruct", "network"]
TRAIN = ["train", "--config", "demo", *GRID, "--training.epochs", 2]


@pytest.fixture(scope="module")
def designed(tmp_path_factory, cubes):
    folder = tmp_path_factory.mktemp("design")
    run(*DESIGN, "--scenes", cubes, "--out", folder)
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory, cubes):
    folder = tmp_path_factory.mktemp("train")
    run(*TRAIN, "--scenes", cubes, "--out", folder)
    return folder


@pytest.fixture(params=["designed", "trained"])
def finished(request):
    return request.getfixturevalue(request.param)


def test_a_run_folder_has_the_stored_keys(finished):
    record, camera, metrics = (read(finished, name) for name in ("run", "camera", "metrics"))
    assert record["format"] == 1
    assert {"settings", "seed", "versions"} <= record.keys()
    assert not set(record["data"]["fitted"].values()) & set(record["data"]["test"].values())
    assert " ".join(camera).startswith(
        "wavelengths names responses tile exposure parts noise encoding target"
    )
    assert list(camera["encoding"]) == ["transfer", "bits", "black", "white", "jpeg"]
    assert list(metrics["test"]) == ["psnr", "rmse", "mrae", "ssim", "sam", "mpsnr", "ergas"]
    assert all(metrics["test"]["mrae"] < row["mrae"] for row in metrics["baselines"].values())
    assert "http" not in "".join(
        part.partition('"')[2] for part in (finished / "report.html").read_text().split("base64,")
    )


@pytest.mark.slow
def test_a_design_keeps_the_reconstructor_that_validates_best(cubes, tmp_path):
    run("design", "--scenes", cubes, *QUICK, "--out", tmp_path)
    metrics, camera = read(tmp_path, "metrics"), read(tmp_path, "camera")
    assert metrics["validation"][metrics["reconstructor"]] == max(metrics["validation"].values())
    cameras = [name for name in metrics["baselines"] if not name.endswith("by Wiener")]
    assert cameras == ["bayer", "random_1", "random_2", "random_3"]
    assert 0.5 < metrics["estimated_rmse"] / metrics["test"]["rmse"] < 2
    assert metrics["search"]["candidates"] > 200 * 6
    assert np.sum(camera["responses"], axis=1).max() == pytest.approx(1)
    assert all("390-710 nm" in parts[-1] for parts in camera["parts"])


def test_a_moved_run_simulates_reconstructs_and_evaluates_as_it_measured(
    finished, cubes, tmp_path, capsys
):
    model = shutil.copytree(finished, tmp_path / "moved")
    run("simulate", cubes / "test.npy", "--model", model, "--out", tmp_path / "frames")
    run("reconstruct", tmp_path / "frames/test.npy", "--model", model, "--out", tmp_path / "x.npy")
    error = np.load(tmp_path / "x.npy").clip(0, 1) - np.load(cubes / "test.npy")
    stored = read(model, "metrics")["test"]
    assert np.sqrt(np.mean(error**2)) == pytest.approx(stored["rmse"], rel=1e-4)

    capsys.readouterr()
    run("evaluate", "--model", model, "--scenes", cubes, "--json")
    result = json.loads(capsys.readouterr().out)[str(model)]
    assert result["fitted_on"] == ["a", "b", "c"]
    assert {key: result["test"][key] for key in stored} == pytest.approx(stored, rel=1e-4)
    run("evaluate", "--model", model, "--scenes", cubes, "--out", tmp_path)
    assert "a (fitted on)" in capsys.readouterr().out


def test_a_frame_is_what_camera_json_says(designed, cubes, tmp_path):
    run("simulate", cubes / "a.npy", "--model", designed, "--out", tmp_path / "frame.npy")
    camera = read(designed, "camera")
    responses = np.array(camera["responses"])[np.tile(camera["tile"], (48, 46))[:, :91]]
    noise = np.load(tmp_path / "frame.npy") - np.sum(responses * np.load(cubes / "a.npy"), axis=-1)
    assert np.sqrt(np.mean(noise**2)) == pytest.approx(0.005, rel=0.05)


@pytest.mark.slow
def test_the_same_seed_gives_the_same_design(designed, cubes, tmp_path, capsys):
    run(*DESIGN, "--scenes", cubes, "--out", tmp_path)
    assert read(tmp_path, "camera") == read(designed, "camera")
    assert read(tmp_path, "metrics")["test"] == read(designed, "metrics")["test"]
    printed = capsys.readouterr().out
    assert all(name in printed for name in read(tmp_path, "camera")["names"])

    run(*DESIGN, "--scenes", f"{cubes}/", "--noise", "0.005", "--out", tmp_path)
    repeated = capsys.readouterr()
    assert repeated.out == printed
    assert "already finished" in repeated.err


@pytest.mark.slow
def test_the_test_scene_shapes_nothing_but_its_own_score(finished, cubes, tmp_path):
    scenes = shutil.copytree(cubes, tmp_path / "scenes")
    np.save(scenes / "test.npy", np.load(cubes / "test.npy")[..., ::-1])
    command = DESIGN if read(finished, "run")["command"] == "design" else TRAIN
    run(*command, "--scenes", scenes, "--out", tmp_path / "run")
    before, after = read(finished, "metrics"), read(tmp_path / "run", "metrics")
    assert before["test"] != after["test"]
    assert before.get("training", {}).get("validation") == after.get("training", {}).get(
        "validation"
    )
    assert read(finished, "camera") == read(tmp_path / "run", "camera")
    models = (
        jax.tree.leaves(read_system(run).reconstructor) for run in (finished, tmp_path / "run")
    )
    assert all(np.array_equal(*pair) for pair in zip(*models, strict=True))


def test_simulate_with_a_named_camera_stores_eight_bits(cubes, tmp_path):
    run("simulate", cubes / "a.npy", "--camera", "nikon5100", *GRID, "--out", tmp_path)
    codes = 255 * np.load(tmp_path / "a.npy")
    assert codes.shape == (96, 91, 3)
    assert len(np.unique(codes)) > 50
    np.testing.assert_allclose(codes, codes.round(), atol=1e-4)


@pytest.mark.parametrize(
    ("tile", "count", "shape"),
    [("3x3", 5, (3, 3)), ("2x3", 4, (2, 3)), ("none", 5, ())],
)
@pytest.mark.slow
def test_other_tiles(cubes, tmp_path, tile, count, shape):
    flags = ["--tile", tile, "--count", count, "--reconstruct", "wiener", "--snr", 30]
    run("design", "--scenes", cubes, *QUICK, *flags, "--out", tmp_path)
    camera, metrics = read(tmp_path, "camera"), read(tmp_path, "metrics")
    assert np.shape(camera["tile"]) == shape
    assert len(set(camera["names"])) == count
    assert metrics["test"]["psnr"] > max(row["psnr"] for row in metrics["baselines"].values())
    cells = np.array(camera["responses"])[np.ravel(camera["tile"] or range(count))]
    readings = np.array([np.load(cubes / f"{name}.npy") @ cells.T for name in "abc"])
    assert np.sqrt(np.mean(readings**2)) / camera["noise"]["read"] == pytest.approx(10**1.5, 1e-3)


@pytest.mark.slow
def test_the_papers_method_at_zero_noise(cubes, tmp_path):
    small = ["--dictionary.patches", 1000, "--dictionary.atoms", 100, "--dictionary.iterations", 2]
    run("design", "--paper", "--noise", 0, "--scenes", cubes, *QUICK, *small, "--out", tmp_path)
    metrics = read(tmp_path, "metrics")
    assert metrics["reconstructor"] == "sparse"
    assert metrics["search"]["candidates"] == 200 * 6
    assert metrics["estimated_rmse"] < 1e-8
    assert metrics["test"]["psnr"] > 20


@pytest.mark.slow
def test_without_scenes_a_design_says_that_it_is_synthetic(tmp_path, capsys):
    run("design", *QUICK, "--reconstruct", "wiener", "--out", tmp_path)
    assert "packaged prior and is checked on synthetic scenes" in capsys.readouterr().out
    assert "beads" in read(tmp_path, "run")["data"]["fitted"]


@pytest.mark.slow
def test_a_design_on_real_data_meets_its_target(real_data, tmp_path):
    flags = ["--quick", "--reconstruct", "wiener", "--out", tmp_path]
    run("design", "--filters", "roscolux", "--scenes", "cave", *flags)
    assert read(tmp_path, "metrics")["test"]["psnr"] > 32.3


def test_names_stay_text_in_the_report(cubes, tmp_path):
    scenes = js.load_scenes(cubes, range(400, 701, 20))
    filters = js.band_passes([440, 510, 580, 650], 70, scenes.wavelengths)
    filters = dataclasses.replace(filters, names=('<b onclick="x">', r"$\bad$", "_c", "d"))
    search = js.GeneticSearch(50, 1, 1, runners_up=False)
    design = js.design_camera(filters, scenes, search=search, method="wiener", thorough=False)
    design.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<b " not in page
    assert "&lt;b onclick=&#34;x&#34;&gt;" in page


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("design --count 5", "at most 4"),
        ("design --filters narrow --tile 6x6 --count 32", "only 31 filters"),
        ("design --ban *", "121 are banned"),
        ("design --ban Blu", "no such filter"),
        ("design --require Long*", "one whole name"),
        ("design --require *550/40 --ban *550*", "among the filters that are banned"),
        ("design --count 1 --require *550/40 *560/40", "--require names 2"),
        ("design --min-throughput 0.95", "pass less than --min-throughput"),
        ("design --exposure 1000", "saturate"),
        ("design --budget 5", "--prices"),
        ("design --pattern bayer --tile 4x4", "3 filters on 2x2"),
        ("design --pattern binary-tree --tile 3x3", "does not repeat"),
        ("design --pattern rows --tile none", "wheel"),
        ("design --read-noise 3", "--full-well"),
        ("design --illuminant sun", "d65"),
        ("design --weights red", "650-700:5"),
        ("tradeoff --tiles 2x2 --counts 5", "none fits"),
        ("design --count 0", "--count 0"),
        ("design --count four", "--count"),
        ("design --noise -0.1", "--noise -0.1"),
        ("design --noise nan", "--noise nan"),
        ("design --noise 0.1 --snr 30", "give one"),
        ("design --filters rosco", "roscolux"),
        ("design --scenes nowhere", "cave"),
        ("design --tile 2by2", "ROWSxCOLUMNS"),
        ("design --tile 99x99", "1 to 8"),
        ("design --wavelengths 400:700:7", "whole number"),
        ("design --wavelengths 400:1500:10", "built-in spectra span"),
        ("design --paper --objective posterior", "--paper"),
        ("design --objective best", "posterior"),
        ("design --popluation 9", "--popluation"),
        ("train", "--config"),
        ("train --config nothing.py", "demo"),
        ("train --config demo --training.epcohs 5", "did you mean --training.epochs"),
        ("train --config demo --training.epochs 0", "--training.epochs 0"),
        ("train --config demo --training.loss mse", "rmse+0.1*mrae"),
        ("train --config demo --network.name unet", "zyynet"),
        ("train --config demo --input.size 4", "--input.size 4"),
        ("train --config demo --camera gaussian:0", "gaussian:N"),
        ("train --config demo --validation synthetic_200 --test synthetic_200", "a test scene"),
        ("calibrate camera", "pairs, chart, curves"),
        ("inspect nothing.csv", "no such file"),
        ("train --config demo --camera leica", "cie1964"),
        ("evaluate --model . --scenes synthetic", "not a run folder"),
        ("simulate", "--out"),
        ("draw", "design"),
    ],
)
def test_an_impossible_request_gets_one_line(command, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in refused(capsys, *command.split())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (np.full((8, 8), np.nan), "NaN"),
        (np.ones((8, 8), np.uint8), "uint8"),
        (np.full((8, 8), 200.0), "full scale"),
        (np.diag([0.5, -9999.0]), "no-data"),
        (np.ones((8, 8, 3)), "mosaic frames"),
        (np.array([{}]), "numpy.save"),
        (b"\x93NUMPY", "cut short"),
    ],
)
def test_a_bad_frame_is_named_and_nothing_is_written(designed, tmp_path, capsys, frame, cause):
    path = tmp_path / "frame.npy"
    path.write_bytes(frame) if isinstance(frame, bytes) else np.save(path, frame)
    line = refused(capsys, "reconstruct", path, "--model", designed, "--out", tmp_path / "out")
    assert cause in line
    assert "frame.npy" in line
    assert list(tmp_path.iterdir()) == [path]


def test_black_and_overbright_scenes_do_not_distort_a_mean(designed, cubes, tmp_path, capsys):
    shutil.copy(cubes / "test.npy", tmp_path)
    np.save(tmp_path / "cap.npy", np.zeros((20, 20, 16)))
    capsys.readouterr()
    run("evaluate", "--model", designed, "--scenes", tmp_path, "--json")
    result = json.loads(capsys.readouterr().out)[str(designed)]
    assert result["test"]["psnr"] == pytest.approx(read(designed, "metrics")["test"]["psnr"], 1e-4)

    np.save(tmp_path / "cap.npy", np.full((20, 20, 16), 2.5))
    assert main(["evaluate", "--model", str(designed), "--scenes", str(tmp_path)]) == 2
    assert "cap.npy: much of it is above full scale" in capsys.readouterr().err


def test_no_file_is_lost(designed, cubes, tmp_path, capsys):
    cube, older = Path(shutil.copy(cubes / "a.npy", tmp_path)), tmp_path / "older.npy"
    older.write_text("mine")
    simulate = ["simulate", cube, "--model", designed, "--out"]
    assert "is an input" in refused(capsys, *simulate, tmp_path, "--overwrite")
    assert "exists" in refused(capsys, *simulate, older)
    assert older.read_text() == "mine"
    run(*simulate, older, "--overwrite")
    assert np.load(older).shape == (96, 91)


@pytest.mark.parametrize("name", ["run.json", "camera.json", "reconstructor.h5"])
def test_a_damaged_run_is_named(designed, cubes, tmp_path, capsys, name):
    model = shutil.copytree(designed, tmp_path / "run")
    (model / name).write_bytes((designed / name).read_bytes()[:200])
    assert f"{name}: damaged" in refused(capsys, "evaluate", "--model", model, "--scenes", cubes)


@pytest.mark.parametrize("script", ["design.py", "train.py"])
def test_the_scripts_give_help_without_importing_jax(script):
    command = [sys.executable, "-X", "importtime", ROOT / script, "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "--scenes" in result.stdout
    assert "jaxspec" in imported
    assert not imported & {"jax", "matplotlib", "colour", "orbax"}
