"""`calibrate`, on captures that were simulated with known geometry and curves."""

import imagecodecs
import numpy as np
import pytest
from skimage.transform import ProjectiveTransform, warp

import jaxspec as js
from jaxspec.basis import Pairs
from jaxspec.calibration.chart import find_chart
from jaxspec.calibration.registration import register
from jaxspec.calibration.response import smooth_response
from jaxspec.datasets import cave, standards
from jaxspec.datasets.cameras import load_camera
from jaxspec.datasets.synthetic import dead_leaves
from jaxspec.errors import InputError
from jaxspec.imaging import Encoding, Noise
from jaxspec.io.cubes import read_cube, write_cube
from jaxspec.io.run import lights
from jaxspec.reconstruct.relighting import Relighting
from jaxspec.settings.common import parse_tile
from jaxspec.spectra import VISIBLE, Cube
from tests.commands import CASES, read, refused, run

NIKON = np.asarray(load_camera("nikon5100", VISIBLE).responses, float)
TILTED = np.array([[1.21, 0.13, -31.0], [-0.09, 1.17, 22.5], [1.1e-4, -0.8e-4, 1.0]])


def photograph(values, homography, size):
    """16-bit and slightly noisy."""
    image = warp(
        values @ NIKON.T, ProjectiveTransform(homography).inverse, output_shape=size, order=3
    )
    noisy = image + np.random.default_rng(0).normal(0, 0.001, image.shape)
    return np.uint16(np.rint(65535 * noisy.clip(0, 1)))


def largest_shift(found, true, side):
    """Over the whole cube, in the photo's pixels."""
    points = np.indices((9, 9)).reshape(2, -1).T * (side - 1) / 8
    moved = (ProjectiveTransform(np.array(each))(points) for each in (found, true))
    return np.linalg.norm(np.subtract(*moved), axis=1).max()


def misprediction(folder, spectra):
    found = np.array(read(folder, "camera")["responses"])
    return np.linalg.norm(spectra @ (found - NIKON).T) / np.linalg.norm(spectra @ NIKON.T)


@pytest.mark.slow
def test_a_warped_cave_scene_is_registered_and_its_response_found(real_data, tmp_path):
    scenes = {scene.name: scene for scene in cave.cave_scenes(VISIBLE)}
    cube = scenes["stuffed_toys"].load()
    write_cube(tmp_path / "cube.mat", cube)
    imagecodecs.imwrite(tmp_path / "photo.png", photograph(cube.values, TILTED, (560, 600)))
    files = ["--photos", tmp_path / "photo.png", "--cubes", tmp_path / "cube.mat"]
    run("calibrate", "pairs", *files, "--out", tmp_path / "rig")
    found = read(tmp_path / "rig", "metrics")["calibration"]
    assert largest_shift(found["pairs"]["cube"]["homography"], TILTED, 504) < 0.5
    assert found["held_out_error"] < 0.01
    assert misprediction(tmp_path / "rig", scenes["beads"].load().values) < 0.01


def test_a_mirrored_cube_and_a_much_finer_photo():
    values = dead_leaves(1, standards.reflectances(VISIBLE), 128)
    truth = np.diag([3, 3, 1]) @ TILTED @ [[-1, 0, 127], [0, 1, 0], [0, 0, 1]]
    found = register(photograph(values, truth, (500, 450)) / 65535, values)
    assert largest_shift(found.homography, truth, 128) < 1


@pytest.mark.slow
def test_pairs_are_masked_and_train_the_real_world_recipe(tmp_path, capsys):
    for name in ("photos", "cubes"):
        (tmp_path / name).mkdir()
    for seed in range(4):
        values = dead_leaves(seed, standards.reflectances(VISIBLE), 128)
        write_cube(tmp_path / f"cubes/s{seed}.hdr", Cube(values, VISIBLE))
        photo = photograph(values, TILTED, (150, 140)) * (seed > 0)
        imagecodecs.imwrite(tmp_path / f"photos/S{seed}.tif", photo)
    rig = tmp_path / "rig"
    run(
        "calibrate",
        "pairs",
        "--photos",
        tmp_path / "photos",
        "--cubes",
        tmp_path / "cubes",
        "--out",
        rig,
    )
    assert list(read(rig, "metrics")["calibration"]["left_out"]) == ["s0"]
    assert misprediction(rig, standards.reflectances(VISIBLE)) < 0.01

    cube, photo = read_cube(rig / "pairs/s3.h5"), np.load(rig / "pairs/s3.photo.npy")
    x, y = ProjectiveTransform(TILTED)(np.indices((128, 128)).reshape(2, -1).T[:, ::-1]).T
    assert np.mean(cube.mask.ravel() == ((x >= 0) & (x <= 139) & (y >= 0) & (y <= 149))) > 0.98
    assert np.abs(photo - values @ NIKON.T)[cube.mask].mean() < 0.003

    tiny = ["--network.name", "compact", "--network.width", 4, "--training.epochs", 2]
    run("train", "--config", "real_world", *tiny, "--scenes", rig, "--out", tmp_path / "net")
    assert "real photos" in capsys.readouterr().out
    assert read(tmp_path / "net", "metrics")["test"]["psnr"] > 28


def test_with_no_penalty_the_response_is_eq_11():
    spectra, readings = np.split(np.random.default_rng(0).random((50, 9)), [7], axis=1)
    expected = np.linalg.inv(spectra.T @ spectra) @ spectra.T @ readings
    np.testing.assert_allclose(smooth_response(Pairs(spectra, readings), 0.0, False), expected.T)


@pytest.mark.slow
def test_one_chart_gives_a_smooth_response_that_holds_for_other_colours(tmp_path, capsys):
    chart = standards.colour_checker().resample(VISIBLE).values.reshape(4, 6, 31)
    scene = np.kron(chart, np.pad(np.ones((16, 16)), 2)[..., None])
    upside_down = TILTED @ [[-1, 0, 150], [0, -1, 90], [0, 0, 1]]
    imagecodecs.imwrite(tmp_path / "x.png", photograph(scene, upside_down, (160, 200)))
    corners = ProjectiveTransform(upside_down)(np.array([[10, 10], [110, 70], [110, 10], [10, 70]]))
    command = ["calibrate", "chart", "--photo", tmp_path / "x.png", "--out", tmp_path / "run"]
    assert "--corners" in refused(capsys, *command)
    run(*command, "--corners", *corners.ravel())
    assert misprediction(tmp_path / "run", standards.reflectances(VISIBLE)) < 0.01
    found = np.array(read(tmp_path / "run", "camera")["responses"])
    assert found.min() >= 0
    assert np.linalg.norm(found - NIKON) < 0.25 * np.linalg.norm(NIKON)


@pytest.mark.slow
def test_an_existing_mosaic_camera_reconstructs_its_own_frames(tmp_path):
    table = np.column_stack([VISIBLE, 300 * NIKON.T])
    np.savetxt(
        tmp_path / "curves.csv", table, delimiter=";", header="nm;Red;Green;Blue", comments=""
    )
    camera = [
        "--curves",
        tmp_path / "curves.csv",
        "--tile",
        "RGGB",
        "--bits",
        12,
        "--black-level",
        64,
    ]
    run("calibrate", "curves", *camera, "--out", tmp_path / "run")

    values = dead_leaves(7, standards.reflectances(VISIBLE), 96)[:, :90]
    gbrg = np.tile([[1, 2], [0, 1]], (48, 45))
    counts = np.rint(64 + (4095 - 64) * np.sum(values * NIKON[gbrg], axis=-1))
    imagecodecs.imwrite(tmp_path / "frame.tif", np.uint16(counts))
    flags = [
        "--model",
        tmp_path / "run",
        "--phase",
        1,
        0,
        "--uncertainty",
        "--out",
        tmp_path / "cube.tif",
    ]
    run("reconstruct", tmp_path / "frame.tif", *flags)
    error = np.sqrt(np.mean((read_cube(tmp_path / "cube.tif").values - values) ** 2))
    expected = np.load(tmp_path / "cube.uncertainty.npy")
    assert error < 0.035
    assert expected.shape == (96, 90)
    assert 0.5 < np.sqrt(np.mean(expected**2)) / error < 2


@pytest.mark.parametrize(
    "text", ["0 1/1 2", "R G; G B", "rg/gb", "RGGB", "Red,Green/Green,Deep blue"]
)
def test_a_tile_by_numbers_initials_or_names(text):
    names = ["Red", "Green", "Deep blue" if "," in text else "Blue"]
    assert parse_tile(text, names) == [[0, 1], [1, 2]]


@pytest.mark.parametrize("text", ["0 1/2", "1 2/2 3", "2x2", ""])
def test_a_wrong_tile_is_refused(text):
    with pytest.raises(InputError, match="`tile`"):
        parse_tile(text, ["Red", "Green", "Blue"])


@pytest.mark.parametrize(
    ("curves", "flags", "arguments"),
    [
        (
            "rgb.csv",
            "--tile RGGB --bits 12 --black-level 64 --full-well 9000 --illuminant d65 --seed 3",
            {
                "tile": [[0, 1], [1, 2]],
                "encoding": Encoding(bits=12, black=64 / 4095),
                "noise": Noise(0.005, 1 / 9000),
                "illuminant": "d65",
                "seed": 3,
            },
        ),
        ("unselected.xml", "--noise 0.002 --crosstalk 0.02", {"noise": 0.002, "crosstalk": 0.02}),
    ],
)
def test_the_command_and_python_store_the_same_run(curves, flags, arguments, tmp_path):
    curves, command, python = CASES / "frames" / curves, tmp_path / "command", tmp_path / "python"
    flags = [*flags.split(), "--reconstruct", "wiener", "--out", command]
    run("calibrate", "curves", "--curves", curves, *flags)
    js.save(js.calibrate_camera(curves, method="wiener", **arguments), python)
    for name in ("camera.json", "metrics.json", "reconstructor.h5", "relighting.h5"):
        assert (command / name).read_bytes() == (python / name).read_bytes(), name
    assert js.load(command).origin == js.load(python).origin
    assert lights(read(command, "run")) == lights(read(python, "run"))


def test_python_fits_at_once_and_a_finished_run_is_not_fitted_again(tmp_path, monkeypatch):
    curves = CASES / "frames/rgb.csv"
    with pytest.raises(InputError, match="`method` ppid"):
        js.calibrate_camera(curves, method="ppid")
    flags = ["--curves", curves, "--tile", "none", "--reconstruct", "wiener", "--out", tmp_path]
    run("calibrate", "curves", *flags)
    monkeypatch.delattr(Relighting, "system")
    run("calibrate", "curves", *flags)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "--tile: give the channel"),
        ("--tile RGGB --bits 7", "--bits 7"),
        ("--tile RGGB --black-level 64", "give --bits too"),
        ("--tile RGGB --bits 8 --black-level 300", "--black-level 300"),
        ("--tile RGGB --full-well 0", "--full-well 0"),
        ("--tile RGGB --synthetic-share 0.5", "--scenes"),
        ("--tile RGGB --scale 100", "--scale does not apply"),
        ("--tile RGGB --filter-set a", "--filter-set does not apply"),
        ("--tile RGGB --wavelengths 900:1000:10", "rgb.csv"),
    ],
)
def test_a_mistake_in_a_cameras_description_is_named(flags, cause, tmp_path, capsys):
    given = ["--curves", CASES / "frames/rgb.csv", *flags.split(), "--out", tmp_path / "run"]
    assert cause in refused(capsys, "calibrate", "curves", *given)


@pytest.mark.parametrize(
    "corners",
    [
        [(10, 10), (50, 10), (90, 10), (50, 70)],
        [(10, 10), (30, 30), (50, 50), (70, 70)],
        [(10, 10), (10, 10), (90, 10), (50, 70)],
        [(10, 10)] * 4,
    ],
)
def test_a_charts_corners_must_span_it(corners):
    with pytest.raises(InputError, match="in line"):
        find_chart(np.ones((80, 100, 3)), (1, 1), np.ones((4, 6)), np.array(corners, float))
