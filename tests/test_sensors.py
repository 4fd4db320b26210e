"""A camera is what its files say: photons, unselected bands, ranges, and its part in a rig."""

import dataclasses

import jax
import numpy as np
import pytest
import tifffile

import jaxspec as js
from jaxspec.datasets import standards
from jaxspec.datasets.priors import packaged_priors
from jaxspec.datasets.synthetic import dead_leaves
from jaxspec.imaging import Spread
from jaxspec.io.imec import read_imec
from jaxspec.spectra import VISIBLE
from tests.commands import CASES, TINY_SEARCH, read, refused, run

NM, FRAMES = np.array(VISIBLE), CASES / "frames"
WIENER = ["--reconstruct", "wiener"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(name, headings, columns, nm=NM):
    np.savetxt(
        name, np.c_[nm, np.transpose(columns)], "%g", ",", header=f"nm,{headings}", comments=""
    )
    return name


def shape_of(folder, channel=0):
    response = np.array(read(folder, "camera")["responses"][channel])
    return response / response[0]


@pytest.mark.parametrize(
    ("heading", "shape"),
    [("QE", NM / 400), ("Sensor", NM / 400), ("Responsivity", 1), ("Sensitivity (A/W)", 1)],
)
def test_a_quantum_efficiency_meets_photons_and_a_responsivity_power(heading, shape, tmp_path):
    clear, sensor = (
        table("clear.csv", "Clear", [0.9 + 0 * NM]),
        table("s.csv", heading, [0.5 + 0 * NM]),
    )
    curves = ["--curves", clear, "--tile", "none", *WIENER]
    run("calibrate", "curves", *curves, "--sensor", sensor, "--out", "camera")
    np.testing.assert_allclose(shape_of(tmp_path / "camera"), shape, rtol=1e-3)
    run(
        "design", *TINY_SEARCH, "--filters", clear, "--count", "1", "--sensor", sensor, "--out", "d"
    )
    np.testing.assert_allclose(shape_of(tmp_path / "d"), shape, rtol=1e-3)


@pytest.mark.parametrize(("heading", "shape"), [("Mono QE", NM / 400), ("Mono", 1)])
def test_a_cameras_own_curves_are_per_power_unless_headed_otherwise(heading, shape, tmp_path):
    curves = table("mono.csv", heading, [0.5 + 0 * NM])
    run("calibrate", "curves", "--curves", curves, "--tile", "none", *WIENER, "--out", "camera")
    np.testing.assert_allclose(shape_of(tmp_path / "camera"), shape, rtol=1e-3)


def test_grey_is_grey_on_an_imec_sensor_with_no_white_frame():
    file = read_imec(FRAMES / "rgb_first.xml")
    electrons = file.responses.values @ file.responses.wavelengths  # Equal power in each band.
    frame = np.tile(0.4 * (electrons / electrons.max()).reshape(3, 3), (16, 16))
    cube = js.calibrate_camera(FRAMES / "rgb_first.xml", method="wiener").recover(frame)
    np.testing.assert_allclose(cube.values[24, 24], 0.4, atol=0.012)


def test_the_makers_baseline_is_its_matrix_for_reflectance():
    [filter_set] = read_imec(FRAMES / "rgb_first.xml").filter_sets.values()
    np.testing.assert_array_equal(filter_set.correction.matrix, np.eye(9))


@pytest.mark.parametrize("method", ["wiener", "mixture", "network", "bilinear"])
def test_an_unselected_band_has_no_say_and_is_named(method, capsys):
    flags = ["--reconstruct", method, "--crosstalk", "0.02", "--out", "camera"]
    run("calibrate", "curves", "--curves", FRAMES / "unselected.xml", *flags)
    assert "band 4 (540 nm)" in capsys.readouterr().out
    system = js.load("camera")
    grid = system.camera.wavelengths
    scene = js.Cube(dead_leaves(0, standards.reflectances(grid), 96), grid)
    frame = np.array(system.simulate(scene, jax.random.key(0)))
    white = np.array(system.simulate(js.Cube(0 * scene.values + 0.8, grid), jax.random.key(1)))
    cubes = [js.flat_field("camera", given, holds="raw").recover(frame) for given in (None, white)]
    assert js.metrics.psnr(cubes[0].values, scene.values) > 28
    frame[1::3, 1::3], white[1::3, 1::3] = 1.0, 0.1
    for given, cube in zip((None, white), cubes, strict=True):
        spoiled = js.flat_field("camera", given, holds="raw").recover(frame)
        assert spoiled.mask is None
        np.testing.assert_allclose(spoiled.values, cube.values, atol=2e-3)


def test_curves_beyond_the_visible_give_their_own_range(tmp_path):
    nm = np.arange(530, 861, 5)
    bells = np.exp(-(((nm - np.array([[560], [620], [680], [830]])) / 40) ** 2))
    curves = table("curves.csv", "a,b,c,d", bells, nm)
    run("calibrate", "curves", "--curves", curves, "--tile", "a b/c d", *WIENER, "--out", "camera")
    assert read(tmp_path / "camera", "camera")["wavelengths"] == list(range(530, 861, 10))


def test_a_rig_keeps_what_is_known_of_its_camera(tmp_path):
    flags = ["--black-level", "16", "--noise", "0.002", "--full-well", "9000", "--blur", "0.8"]
    run(
        "calibrate",
        "curves",
        "--curves",
        FRAMES / "unselected.xml",
        *flags,
        *WIENER,
        "--out",
        "camera",
    )
    rig = [
        "design",
        *TINY_SEARCH,
        "--behind",
        "camera",
        "--count",
        "2",
        "--wavelengths",
        "460:620:10",
    ]
    run(*rig, "--out", "rig")
    camera, designed = (read(tmp_path / name, "camera") for name in ("camera", "rig"))
    for key in ("encoding", "noise", "active_area", "unused"):
        assert camera[key]
        assert designed[key] == camera[key], key
    np.testing.assert_allclose(designed["psf"], camera["psf"])
    run(*rig, "--noise", "0.01", "--out", "noisier")
    assert read(tmp_path / "noisier", "camera")["noise"]["read"] == 0.01


def test_lights_whose_names_have_a_point_stay_apart(tmp_path):
    run("design", *TINY_SEARCH, "--illuminant", "fl3.1", "fl3.8", "--out", "run")
    first, second = (js.load("run", illuminant=name).camera for name in ("fl3.1", "FL3.8"))
    assert np.abs(first.responses - second.responses).max() > 0.05
    with pytest.raises(js.InputError, match="is made for fl3.1, fl3.8"):
        js.load("run", illuminant="fl3.2")


def test_colour_needs_all_that_the_eye_sees(capsys):
    line = refused(capsys, "design", "--task", "colour", "--wavelengths", "440:650:10")
    assert "from 420 to 670 nm" in line


def test_the_dark_in_the_whites_folder_is_only_a_dark(tmp_path):
    camera = js.calibrate_camera(FRAMES / "rgb.csv", [[0, 1], [1, 2]], method="wiener")
    white = np.tile(np.sum(camera.camera.responses, 1)[camera.camera.tile], (16, 16))
    (tmp_path / "refs").mkdir()
    for name, frame in (
        ("refs/white", 0.8 * white),
        ("refs/dark", 0 * white),
        ("grey", 0.2 * white),
    ):
        tifffile.imwrite(f"{name}.tif", np.float32(frame + 0.05))
    live = js.flat_field(camera, "refs", "refs/dark.tif", holds="raw")
    assert np.median(live.recover(tifffile.imread("grey.tif")).values) == pytest.approx(
        0.25, abs=0.01
    )


@pytest.mark.parametrize("method", ["bilinear", "ppid"])
def test_demosaicing_knows_of_crosstalk(method):
    filters = js.band_passes([440, 510, 580, 650], 70)
    sharp = js.build_camera(filters, [[0, 1], [2, 3]], noise=1e-4)
    leaky = dataclasses.replace(sharp, spread=Spread.of(crosstalk=0.2))
    scene, prior = (
        np.broadcast_to(np.linspace(0.1, 0.8, 31), (32, 32, 31)),
        packaged_priors(VISIBLE),
    )
    wanted, found = (
        js.fit_reconstructor(each, method=method, prior=prior.gaussian).recover(
            each.operator(scene)[..., 0]
        )
        for each in (sharp, leaky)
    )
    np.testing.assert_allclose(found.values[16, 16], wanted.values[16, 16], atol=2e-3)
