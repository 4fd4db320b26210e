"""`train` and `evaluate`, end to end."""

import csv
import dataclasses
import json
import shlex
import shutil
import signal
import subprocess
import sys
import time
import types

import imagecodecs
import jax
import numpy as np
import optax
import psutil
import pytest
import scipy.io
import scipy.stats
from flax import nnx

import jaxspec as js
from jaxspec.cli import main
from jaxspec.datasets.cameras import load_camera
from jaxspec.datasets.standards import reflectances
from jaxspec.datasets.synthetic import dead_leaves
from jaxspec.io.run import read_system
from jaxspec.settings import Architecture, AugmentSettings
from jaxspec.spectra import VISIBLE, even_grid
from jaxspec.training.loop import Loop
from tests.commands import TINY_SEARCH, TINY_TRAINING, read, refused, run, save_v73
from tests.training import read_log

SMALL = [*TINY_TRAINING, "--training.batch", 8, "--training.epochs", 4]
SMALL += ["--training.steps-per-epoch", 130]


@pytest.fixture(scope="module")
def command(cubes):
    return [*SMALL, "--wavelengths", "400:700:20", "--scenes", cubes]


@pytest.fixture(scope="module")
def unbroken(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    run(*command, "--out", folder)
    return folder


@pytest.fixture(autouse=True)
def no_more_reports(monkeypatch):
    """Drawing one takes longer than these runs train. `unbroken` is made before this applies."""
    monkeypatch.setattr("jaxspec.report.page.render_report", lambda *_: "")


def assert_same_run(folder, expected):
    models = (jax.tree.leaves(read_system(each).reconstructor) for each in (folder, expected))
    assert all(np.array_equal(*pair) for pair in zip(*models, strict=True))
    ours, theirs = (
        [line | {"seconds": 0} for line in read_log(each)] for each in (folder, expected)
    )
    assert ours == theirs
    assert not (folder / "unfinished").exists()


def fail_at(monkeypatch, step, outcome):
    advance = Loop.advance

    def failing(loop, *arguments):
        def take(state, batch, number):
            state, loss = loop.take(state, batch, number)
            return state, outcome(loss) if number == step else loss

        return advance(dataclasses.replace(loop, take=take), *arguments)

    monkeypatch.setattr(Loop, "advance", failing)


def test_a_run_keeps_its_log_its_checkpoints_and_its_best_weights(unbroken):
    lines, training = read_log(unbroken), read(unbroken, "metrics")["training"]
    validated = {line["step"]: line["validation"]["loss"] for line in lines if "validation" in line}
    assert list(validated) == [130, 260, 390, 520]
    assert training["best_step"] == min(validated, key=validated.get)
    assert {"best", "last"} <= {path.name for path in (unbroken / "checkpoints/520").iterdir()}
    assert list(read(unbroken, "metrics")["baselines"]) == [
        "basis",
        "regression",
        "root_polynomial",
    ]


@pytest.mark.slow
def test_a_run_killed_with_sigkill_resumes_exactly(command, unbroken, tmp_path, capsys):
    arguments = [sys.executable, "-m", "jaxspec", *map(str, command), "--out", tmp_path]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as process:
        checkpoints = tmp_path / "unfinished/checkpoints"
        while process.poll() is None and not any(p.name.isdecimal() for p in checkpoints.glob("*")):
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    run(*command, "--out", tmp_path)
    assert "Resuming after step 130" in capsys.readouterr().err
    assert_same_run(tmp_path, unbroken)


def test_ctrl_c_resumes_exactly_and_another_config_is_refused(
    command, unbroken, tmp_path, capsys, monkeypatch
):
    def interrupt(loss):
        signal.raise_signal(signal.SIGINT)
        return loss

    with monkeypatch.context() as patch:
        fail_at(patch, 301, interrupt)
        assert main([*map(str, command), "--out", str(tmp_path)]) == 130
    line = refused(capsys, *command, "--training.learning-rate", 0.002, "--out", tmp_path)
    assert "unfinished run that differs in training.learning_rate" in line
    assert "not finished" in refused(capsys, "evaluate", "--model", tmp_path, "--scenes", "cave")
    with (tmp_path / "unfinished/log.jsonl").open("a") as log:  # As a kill would leave it.
        log.write('{"step": 304}\n{"st')
    run(*command, "--out", tmp_path)
    assert "Resuming after step 302" in capsys.readouterr().err
    assert_same_run(tmp_path, unbroken)


def python_call(cubes, grid, **changes):
    """What `command` asks for."""
    size = {"steps": 520, "epochs": 4, "batch": 8, "patch": 8, "learning_rate": 3e-3}
    camera, scenes = js.load_camera("cie1964", grid), js.load_scenes(cubes, grid)
    network, augment = Architecture(width=8), AugmentSettings(synthetic=0)
    return js.train(network, camera, scenes, augment=augment, **size | changes)


def test_the_command_and_its_python_call_store_the_same_run(cubes, grid, unbroken, tmp_path):
    lines = []
    result = python_call(cubes, grid, out=str(tmp_path), callback=lines.append)
    assert_same_run(result.folder, unbroken)
    assert lines == read_log(tmp_path)
    assert read(tmp_path, "camera") == read(unbroken, "camera")
    for key in ("test", "scenes", "baselines", "summary"):
        assert read(tmp_path, "metrics")[key] == read(unbroken, "metrics")[key]
    ours, theirs = (read(folder, "run")["data"] for folder in (tmp_path, unbroken))
    assert ours.pop("program") != theirs.pop("recipe")
    assert ours == theirs


def test_the_python_call_resumes_and_then_finds_its_run_finished(cubes, grid, unbroken, tmp_path):
    def stop(line):
        if line["step"] == 200:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        python_call(cubes, grid, out=tmp_path, callback=stop)
    with pytest.raises(js.InputError, match="unfinished run that differs"):
        python_call(cubes, grid, out=tmp_path, learning_rate=2e-3)
    lines = []
    resumed = python_call(cubes, grid, out=tmp_path, callback=lines.append)
    assert lines[0]["step"] == 202
    assert_same_run(tmp_path, unbroken)

    again = python_call(cubes, grid, out=tmp_path, callback=pytest.fail)
    assert again.history.log == resumed.history.log
    assert again.evaluation["result"]["psnr"] == read(unbroken, "metrics")["test"]["psnr"]
    shutil.rmtree(tmp_path / "checkpoints")
    with pytest.raises(js.InputError, match="without its checkpoints"):
        python_call(cubes, grid, out=tmp_path)


def test_own_code_and_weights_tell_stored_runs_apart(cubes, grid, tmp_path):
    """The scenes are a list, so none is left to test on."""
    scenes = [np.load(cubes / "a.npy")]

    def train(seed=0, rate=0.01, power=2):
        parts = {"optimizer": optax.sgd(rate), "loss": lambda x, y: ((x - y) ** power).mean()}
        module, camera = nnx.Linear(3, 16, rngs=nnx.Rngs(seed)), js.load_camera("cie1964", grid)
        augment = AugmentSettings(synthetic=0)
        return js.train(module, camera, scenes, steps=2, augment=augment, out=tmp_path, **parts)

    first, again = train(), train()
    stored = js.load(tmp_path, like=first.module)
    for other in (again, stored):
        np.testing.assert_equal(*jax.device_get([n.reconstructor.weights for n in (first, other)]))
    for change in ({"seed": 1}, {"rate": 0.02}, {"power": 4}):
        with pytest.raises(js.InputError, match="holds a run that differs in program"):
            train(**change)


def test_a_loss_that_is_not_finite_stops_at_the_last_good_checkpoint(
    command, cubes, tmp_path, capsys, monkeypatch
):
    fail_at(monkeypatch, 140, lambda _: np.nan)
    assert main([*map(str, command), "--out", str(tmp_path)]) == 2
    assert (
        "not finite at step 141; the last good checkpoint, of step 130" in capsys.readouterr().err
    )
    run("evaluate", "--model", tmp_path / "unfinished", "--scenes", cubes / "test.npy", "--json")
    [result] = json.loads(capsys.readouterr().out).values()
    assert result["test"]["psnr"] > 20


def test_a_real_divergence_is_caught(command, tmp_path, capsys):
    assert (
        main([*map(str, command), "--training.learning-rate", "1e20", "--out", str(tmp_path)]) == 2
    )
    assert "the loss is not finite at step" in capsys.readouterr().err


def test_a_step_that_would_not_fit_in_memory_is_refused(command, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(total=10_000))
    assert main([*map(str, command), "--out", str(tmp_path / "run")]) == 2
    assert "make the batch or its patches smaller" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_validation_scene_shapes_no_weights(command, cubes, tmp_path):
    scenes, weights = shutil.copytree(cubes, tmp_path / "scenes"), []
    for name in ("first", "second"):
        np.save(scenes / "c.npy", np.load(scenes / "c.npy")[..., ::-1])
        run(*command, "--scenes", scenes, "--validation", "c", "--out", tmp_path / name)
        weights.append([line["loss"] for line in read_log(tmp_path / name)])
    assert weights[0] == weights[1]
    assert (
        read(tmp_path / "first", "metrics")["training"]
        != read(tmp_path / "second", "metrics")["training"]
    )


@pytest.mark.slow
def test_six_channels_to_61_bands(tmp_path):
    for seed in range(3):
        np.save(
            tmp_path / f"{seed}.npy", dead_leaves(seed, reflectances(even_grid(400, 700, 5)), 64)
        )
    flags = [
        "--camera",
        "gaussian:6",
        "--wavelengths",
        "400:700:5",
        "--input.stage",
        "coefficients",
    ]
    run(*SMALL, *flags, "--input.size", 8, "--scenes", tmp_path, "--out", tmp_path / "run")
    network = read_system(tmp_path / "run").reconstructor
    assert (network.stage.responses.shape, network.stage.basis.shape) == ((6, 61), (61, 8))
    losses = read(tmp_path / "run", "metrics")["training"]["loss"]
    assert np.mean(losses[-30:]) < 0.9 * np.mean(losses[:30])


@pytest.fixture(scope="module")
def mosaic(tmp_path_factory, cubes):
    folder = tmp_path_factory.mktemp("mosaic")
    flags = ["--wavelengths", "400:700:20", "--scenes", cubes, "--tile", "2x3"]
    run("design", *flags, *TINY_SEARCH, "--out", folder)
    return folder


@pytest.mark.slow
def test_a_network_improves_on_a_mosaics_wiener_estimate_whatever_the_seed(mosaic, cubes, tmp_path):
    flags = ["--training.epochs", 1, "--training.steps-per-epoch", 800, "--training.batch", 8]
    flags += ["--no-pretrained", "--training.patch", 16]
    flags += ["--camera", mosaic, "--scenes", cubes, "--overwrite", "--out", tmp_path]
    for seed in range(3):
        run("train", "--config", "mosaic", *flags, "--seed", seed)
        own, others = (read(tmp_path, "metrics")[key] for key in ("test", "baselines"))
        assert own["psnr"] > others["wiener"]["psnr"] > others["regression"]["psnr"]
        assert own["mrae"] < others["wiener"]["mrae"]
    assert read(tmp_path, "camera") == read(mosaic, "camera")


@pytest.mark.slow
def test_the_mosaic_recipe_tunes_the_packaged_network(mosaic, cubes, tmp_path, capsys):
    flags = ["--training.epochs", 1, "--training.steps-per-epoch", 3, "--training.batch", 2]
    run(
        "train",
        "--config",
        "mosaic",
        *flags,
        "--camera",
        mosaic,
        "--scenes",
        cubes,
        "--out",
        tmp_path,
    )
    assert "the packaged one, tuned" in capsys.readouterr().out
    metrics = read(tmp_path, "metrics")
    assert [row["step"] for row in metrics["training"]["validation"]] == [0, 3]
    assert metrics["baselines"]["untuned"]["psnr"] > metrics["baselines"]["wiener"]["psnr"]
    run("simulate", cubes / "test.npy", "--model", tmp_path, "--out", tmp_path / "frame.npy")
    reconstruct = ["reconstruct", tmp_path / "frame.npy", "--model", tmp_path]
    run(*reconstruct, "--uncertainty", "--out", tmp_path / "cube.npy")
    assert 0 < np.nanmedian(np.load(tmp_path / "cube.uncertainty.npy")) < 0.1


@pytest.mark.slow
def test_a_scene_that_chose_the_filters_cannot_test_the_network(mosaic, cubes, capsys):
    flags = ["--camera", mosaic, "--scenes", cubes, "--test", "b"]
    assert "was designed on b" in refused(capsys, "train", "--config", "mosaic", *flags)


@pytest.mark.slow
def test_demosaicing_and_then_hscnn(mosaic, cubes, tmp_path):
    route = ["--input.demosaic", "bilinear", "--network.name", "hscnn-r", "--network.depth", 1]
    run(*SMALL, *route, "--camera", mosaic, "--scenes", cubes, "--out", tmp_path)
    assert read_system(tmp_path).reconstructor.linear is None
    assert read(tmp_path, "metrics")["test"]["psnr"] > 22


def test_evaluate_compares_models_scene_by_scene(unbroken, mosaic, grid, tmp_path, capsys):
    for seed, name in enumerate(["=1+1", "<b>", "plain"]):
        np.save(tmp_path / f"{name}.npy", dead_leaves(seed + 70, reflectances(grid), 96)[:, :91])
    capsys.readouterr()
    flags = ["--scenes", tmp_path, "--protocol", "ntire2020", "--out", tmp_path / "out"]
    run("evaluate", "--model", unbroken, mosaic, *flags, "--json")
    first, second = json.loads(capsys.readouterr().out).values()
    psnr = [[row["psnr"] for row in each["scenes"].values()] for each in (second, first)]
    expected, test = scipy.stats.ttest_rel(*psnr), second["against"][str(unbroken)]["psnr"]
    assert (test["t"], test["p"]) == pytest.approx((expected.statistic, expected.pvalue))

    with (tmp_path / "out/scores.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["scene"] for row in rows] == ["<b>", "'=1+1", "plain"] * 2
    assert [float(row["psnr"]) for row in rows] == psnr[1] + psnr[0]
    assert all(0 < float(row["delta_e"]) < 10 and row["backprojection"] for row in rows)
    page = (tmp_path / "out/evaluation.html").read_text()
    assert ("<b>" in page, page.count("<img"), "NTIRE 2020 protocol" in page) == (False, 5, True)
    assert "exists" in refused(capsys, "evaluate", "--model", mosaic, *flags)


@pytest.fixture(scope="module")
def ntire(tmp_path_factory):
    """Both years' layouts. The JPEGs come from a camera that jaxspec does not know."""
    root = tmp_path_factory.mktemp("ntire")
    clean, secret = (load_camera(name, VISIBLE).responses for name in ("ntire-clean", "gaussian:3"))
    for n, number in enumerate([1, 2, 3, 451]):
        cube, part = (
            dead_leaves(n, reflectances(VISIBLE), 64)[:60],
            "Train" if n < 3 else "Validation",
        )
        fields = {"cube": cube, "bands": np.array([VISIBLE]), "norm_factor": np.array([[0.1]])}
        png, jpeg = (np.uint8(255 * (cube @ w.T).clip(0, 1)) for w in (clean, secret))
        old, new = (
            f"2020/NTIRE2020_{part}_%s/ARAD_HS_{number:04}",
            f"2022/{part[:5]}_%s/ARAD_1K_{2 * number:04}",
        )
        for name, write in {
            old % "Spectral" + ".mat": lambda path: scipy.io.savemat(path, fields),  # noqa: B023
            old % "Clean" + "_clean.png": lambda path: imagecodecs.imwrite(path, png),  # noqa: B023
            old % "RealWorld" + "_RealWorld.jpg": lambda path: imagecodecs.imwrite(path, jpeg),  # noqa: B023
            new % "Spec" + ".mat": lambda path: save_v73(path, fields),  # noqa: B023
            new % "RGB" + ".jpg": lambda path: imagecodecs.imwrite(path, jpeg),  # noqa: B023
        }.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            write(root / name)
    return root


TINY = ["--network.width", 2, "--network.depth", 1, "--training.epochs", 2]


@pytest.mark.parametrize(
    ("recipe", "year", "tested"),
    [
        ("ntire_clean", "2020", "ARAD_HS_0451"),
        ("ntire_real", "2020", "ARAD_HS_0451"),
        ("ntire2022", "2022", "ARAD_1K_0902"),
    ],
)
@pytest.mark.slow
def test_the_official_layouts_train_on_their_own_photos(
    ntire, recipe, year, tested, tmp_path, request
):
    if year == "2022":
        request.getfixturevalue("real_data")  # For the camera's curves.
    small = [
        "--network.name",
        "hscnn-r",
        "--training.steps-per-epoch",
        2,
        "--protocol",
        "ntire2020",
    ]
    flags = [*TINY, *small * (year == "2022"), "--scenes", ntire / year]
    run("train", "--config", f"configs/{recipe}.py", *flags, "--out", tmp_path)
    metrics, camera = read(tmp_path, "metrics"), read(tmp_path, "camera")
    assert list(metrics["scenes"]) == [tested]
    assert (len(read(tmp_path, "run")["data"]["photos"]), camera["target"]) == (4, "radiance")
    if recipe == "ntire_real":
        spectra, secret = reflectances(VISIBLE), load_camera("gaussian:3", VISIBLE).responses
        assert np.abs(spectra @ (np.array(camera["responses"]) - secret).T).mean() < 0.015


def test_a_methods_results_are_not_the_truth(ntire, tmp_path):
    scenes = shutil.copytree(ntire / "2022", tmp_path / "scenes")
    truth = js.load_scenes(scenes).test
    (scenes / "Results").mkdir()
    for name in ("ARAD_1K_0902.mat", "ARAD_1K_0951.mat"):
        shutil.copy(scenes / "Train_Spec/ARAD_1K_0002.mat", scenes / "Results" / name)
    assert [scene.digest for scene in js.load_scenes(scenes).test] == [truth[0].digest]
    (scenes / "Valid_Spec").rename(scenes / "val")
    assert [scene.digest for scene in js.load_scenes(scenes).test] == [truth[0].digest]
    for old, new in (("Train_Spec", "first"), ("val", "second")):
        (scenes / old).rename(scenes / new)
    with pytest.raises(js.InputError, match="only one can be the challenge's"):
        js.load_scenes(scenes)


def test_real_world_photos_are_simulated_only_on_request(ntire, tmp_path, capsys):
    scenes = shutil.copytree(
        ntire / "2020", tmp_path / "in", ignore=shutil.ignore_patterns("*Real*")
    )
    command = [
        "train",
        "--config",
        "ntire_real",
        *TINY,
        "--scenes",
        scenes,
        "--out",
        tmp_path / "x",
    ]
    assert "--simulate-photos" in refused(capsys, *command)
    run(*command, "--simulate-photos")
    stored = read(tmp_path / "x", "metrics")
    assert stored["protocol"] == "ntire2020"

    evaluate = ["evaluate", "--scenes", scenes, "--json", "--model", tmp_path / "x"]
    capsys.readouterr()
    run(*evaluate)
    [found] = json.loads(capsys.readouterr().out).values()
    assert found["protocol"] == "ntire2020"
    assert found["test"]["mrae"] == pytest.approx(stored["test"]["mrae"], rel=1e-4)
    assert "--protocol ntire2020 or default" in refused(capsys, *evaluate, "srgb")


def test_a_missing_photo_is_refused(ntire, tmp_path, capsys):
    scenes = shutil.copytree(
        ntire / "2020", tmp_path / "scenes", ignore=shutil.ignore_patterns("*2_Real*")
    )
    line = refused(
        capsys, "train", "--config", "ntire_real", "--scenes", scenes, "--out", tmp_path / "x"
    )
    assert "no photo, such as ARAD_HS_0002" in line


@pytest.mark.parametrize(
    ("recipe", "advice"), [("ntire_real", "codalab"), ("real_world", "calibrate")]
)
@pytest.mark.slow
def test_without_the_data_a_recipe_prints_a_command_that_runs(
    recipe, advice, capsys, tmp_path, monkeypatch
):
    monkeypatch.setenv("JAXSPEC_DATA", str(tmp_path))
    (tmp_path / "ntire2020").mkdir()
    np.savez(tmp_path / "ntire2020/response.npz", filters=np.ones((31, 3)))
    tmp_path /= "run"
    assert main(["train", "--config", recipe]) == 2
    lines = capsys.readouterr().err.splitlines()
    assert advice in " ".join(lines)
    run(*shlex.split(lines[-1])[1:], "--training.epochs", 3, "--out", tmp_path)
    scores = read(tmp_path, "metrics")
    assert scores["test"]["psnr"] > max(each["psnr"] for each in scores["baselines"].values())
    assert read(tmp_path, "camera")["encoding"]["jpeg"] == 80
