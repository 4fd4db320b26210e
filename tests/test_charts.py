"""Measuring a camera on a chart, aligning its shots, and maps and regions from any cube."""

import csv
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image
from scipy import ndimage

import jaxspec as js
from jaxspec.basis import Pairs
from jaxspec.calibration.curves import choose_prior
from jaxspec.datasets import standards
from jaxspec.datasets.synthetic import dead_leaves
from jaxspec.reconstruct.alignment import find_motion
from jaxspec.spectra import VISIBLE, Georeference
from tests.commands import inspected, read, refused, run
from tests.test_snapshot import CURVES, GRID, NM, calibration_file, passing

COLOURS = standards.reflectances(VISIBLE)
CHECKER = np.asarray(standards.colour_checker().resample(VISIBLE).values)
SCENE = dead_leaves(401, COLOURS, 192)
FINE = np.array([np.interp(NM, VISIBLE, row) for row in np.eye(31)])
CENTRES = np.array([440, 490, 540, 590, 640, 680])


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def painted(patches, columns=6, side=36, border=3):
    """A chart with dark borders between its patches."""
    inside = np.pad(np.ones((side - 2 * border,) * 2), border)[..., None]
    grid = np.reshape(patches, (-1, columns, patches.shape[-1]))
    return np.kron(grid, inside) + np.kron(0.03 * np.ones_like(grid), 1 - inside)


def rmse(values, truth):
    return np.sqrt(np.mean((values - truth) ** 2))


def mosaic(values, shift=0, gains=1, blur=0, seed=0):
    """The made-up 3x3 sensor's 10-bit frame, simulated without jaxspec's model."""
    fixed, layout = passing(430, 660) * NM, np.arange(9).reshape(3, 3)
    signal = 0
    for nm in np.unique(shift):
        moved = np.array([np.interp(NM - nm, NM, row) for row in CURVES]) * fixed
        channels = values @ FINE @ moved.T * gains * 0.9 / (CURVES @ fixed).max()
        signal = signal + channels * np.atleast_3d(shift == nm)
    signal = ndimage.gaussian_filter(signal, (blur, blur, 0))
    cells = np.tile(layout, np.floor_divide(values.shape[:2], 3))[..., None]
    electrons = np.random.default_rng(seed).poisson(10_000 * np.take_along_axis(signal, cells, 2))
    return np.rint(1023 * electrons[..., 0] / 10_000).astype(np.uint16)


@pytest.fixture(scope="module")
def sensor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sensor")
    file = calibration_file(folder / "x.xml")
    result = js.calibrate_camera(file, wavelengths=GRID, method="wiener", task="index:560,480")
    return js.save(result, folder / "run")


def test_curves_are_the_posterior_of_their_gaussian_process():
    random = np.random.default_rng(0)
    truth = np.asarray(js.band_passes([470, 560], 60).values) / 8
    readings = CHECKER @ truth.T + 0.01 + random.normal(0, 0.002, (24, 2))
    prior = choose_prior(pairs := Pairs(CHECKER, readings), VISIBLE, COLOURS.T @ COLOURS)
    fit, inputs = prior.fit(pairs), np.c_[CHECKER, np.ones(24)]
    misses = []
    for channel, (terms, noise) in enumerate(zip(prior.terms, prior.noise, strict=True)):
        kernel = terms @ terms.T

        def posterior(rows, kernel=kernel, noise=noise, wanted=readings[:, channel]):
            among = inputs[rows] @ kernel @ inputs[rows].T + noise**2 * np.eye(len(rows))
            return kernel @ inputs[rows].T @ np.linalg.solve(among, wanted[rows])

        expected = posterior(np.arange(24))
        np.testing.assert_allclose(
            [*fit.responses[channel], fit.stray[channel]], expected, atol=1e-6
        )
        left_out = [inputs[n] @ posterior(np.delete(np.arange(24), n)) for n in range(24)]
        misses.append(left_out - readings[:, channel])
    assert fit.held_out_error == pytest.approx(
        rmse(np.array(misses), 0) / rmse(readings, 0), rel=1e-4
    )
    np.testing.assert_allclose(fit.stray, 0.01, atol=0.003)


def test_a_chart_refines_a_known_mosaic_and_keeps_its_task(sensor):
    off = {"shift": -4, "gains": np.random.default_rng(2).normal(1, 0.04, 9), "blur": 1}
    tifffile.imwrite("chart.tif", mosaic(painted(CHECKER), **off))
    run("calibrate", "chart", "--photo", "chart.tif", "--camera", sensor, "--out", "refined")
    found = read(Path("refined"), "metrics")["calibration"]
    assert found["measured"]["after"] < 0.7 * found["measured"]["before"]
    assert found["blur"] == pytest.approx(1, abs=0.15)
    assert np.median(found["shifts"]) == pytest.approx(-4, abs=1)
    assert read(Path("refined"), "camera")["noise"]["shot"] == pytest.approx(1e-4, rel=0.4)

    frame, truth = mosaic(SCENE, seed=1, **off), js.Cube(SCENE, VISIBLE).resample(GRID).values
    refined = js.load("refined")
    assert refined.task.name == "index:560,480"
    before = js.load(sensor).recover(frame).values / 0.9
    assert rmse(refined.recover(frame).values, truth) < 0.75 * rmse(before, truth)
    report = Path("refined/report.html").read_text()
    assert report.index("Measured on the chart") < report.index("are simulated")


def test_charts_in_several_places_show_how_the_shift_grows(sensor):
    down, across = np.ogrid[-1:1:432j, -1:1:648j]
    shifts = np.rint(-6 * ((432 * down) ** 2 + (648 * across) ** 2) / (432**2 + 648**2))
    corners = []
    for name, (top, left) in {"middle": (168, 252), "corner": (0, 0)}.items():
        chart = np.pad(painted(CHECKER, side=24), [(top, 336 - top), (left, 504 - left), (0, 0)])
        tifffile.imwrite(f"{name}.tif", mosaic(chart, shifts))
        corners += [each for x in (12, 132) for y in (12, 84) for each in (left + x, top + y)]
    photos = "--photo", "middle.tif", "corner.tif", "--corners", *corners
    run("calibrate", "chart", *photos, "--camera", sensor, "--out", "refined")
    assert read(Path("refined"), "metrics")["calibration"]["corner_shift"] == pytest.approx(
        -6, abs=2
    )
    assert js.load("refined").prior.corner_shift < -4


def test_a_mosaic_of_unknown_curves_is_calibrated_through_its_flat_field():
    patches = COLOURS[np.linspace(0, len(COLOURS) - 1, 48).astype(int)]
    np.savetxt("patches.csv", np.c_[VISIBLE, patches.T], delimiter=",")
    chart = painted(patches, 8, 24)
    shading = np.linspace(0.5, 1, chart.shape[1])[:, None]
    for name, values in {"chart": chart, "flat": 0.8 + 0 * chart}.items():
        tifffile.imwrite(f"{name}.tif", mosaic(values * shading))
    flags = [
        "--reflectances",
        "patches.csv",
        "--columns",
        8,
        "--tile",
        "3x3",
        "--white-level",
        1023,
    ]
    flags += ["--wavelengths", "440:660:20", "--reconstruct", "wiener"]
    run("calibrate", "chart", "--photo", "chart.tif", "--flat", "flat.tif", *flags, "--out", "run")
    assert read(Path("run"), "metrics")["calibration"]["measured"]["after"] < 0.03
    system = js.flat_field("run", mosaic(0.8 + 0 * SCENE), white_reflectance=0.8)
    truth = js.Cube(SCENE, VISIBLE).resample(system.camera.wavelengths).values
    assert rmse(system.recover(mosaic(SCENE)).values, truth) < 0.04


def test_a_chart_that_is_not_its_table_is_refused(sensor, capsys):
    tifffile.imwrite("chart.tif", mosaic(painted(np.random.default_rng(0).permutation(CHECKER))))
    flags = "--photo", "chart.tif", "--camera", sensor
    assert "--corners" in refused(capsys, "calibrate", "chart", *flags)
    assert "--tile does not apply" in refused(capsys, "calibrate", "chart", *flags, "--tile", "3x3")


def wheel(values, seed=0):
    passes = np.exp(-(((NM - CENTRES[:, None]) / 30) ** 2))
    readings = values @ FINE @ passes.T / passes.sum(axis=1).max()
    return readings + np.random.default_rng(seed).normal(0, 0.002, readings.shape)


def shoot(name, readings):
    files = [f"{name}_{n}.tif" for n in range(readings.shape[2])]
    for file, plane in zip(files, np.moveaxis(readings, 2, 0), strict=True):
        tifffile.imwrite(file, np.uint16(np.rint(60_000 * plane.clip(0))))
    return files


def moved(planes, seed=0):
    random, middle = np.random.default_rng(seed), np.array(planes.shape[:2]) / 2
    shots = [planes[..., 0]]
    for plane in np.moveaxis(planes, 2, 0)[1:]:
        angle = np.radians(random.uniform(-0.3, 0.3))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        offset = middle - turn @ middle + random.uniform(-3, 3, 2)
        shots.append(ndimage.affine_transform(plane, turn, offset, mode="mirror"))
    return np.dstack(shots)


def test_a_wheel_with_a_file_for_each_filter_is_calibrated_and_its_shots_are_aligned(capsys):
    run("calibrate", "chart", "--photo", *shoot("chart", wheel(painted(CHECKER))), "--out", "run")
    scene = ndimage.gaussian_filter(SCENE, (0.8, 0.8, 0))

    def error(readings, *flags):
        flags = "--model", "run", "--out", "cube.npy", "--overwrite", *flags
        run("reconstruct", *shoot("scene", readings), *flags)
        cube = js.read_cube("cube.npy")
        return rmse(cube.values[cube.known], scene[cube.known]), cube.known.mean()

    capsys.readouterr()
    still, _ = error(wheel(scene))
    assert "aligned" not in capsys.readouterr().out
    aligned, covered = error(moved(wheel(scene)))
    assert "aligned to the first shot" in capsys.readouterr().out
    assert aligned < 1.1 * still < error(moved(wheel(scene)), "--no-align")[0] / 1.5
    assert 0.9 < covered < 0.99


@pytest.mark.parametrize("seed", range(6))
def test_still_shots_are_left_alone(seed):
    assert find_motion(wheel(dead_leaves(seed, COLOURS, 48 + 16 * seed), seed)) is None
    assert find_motion(np.random.default_rng(seed).random((64, 64, 3))) is None


def test_convert_aligns_bands_that_lie_far_apart():
    planes = ndimage.gaussian_filter(SCENE[..., [5, 15, 25]], (1, 1, 0))
    apart = np.dstack(
        [planes[20:180, 20:180, 0], planes[5:165, 31:191, 1], 1 - planes[28:188, 2:162, 2]]
    )
    js.write_cube("cube.npy", js.Cube(apart, [450, 550, 650]))
    run("convert", "cube.npy", "aligned.npy", "--align")
    cube = js.read_cube("aligned.npy")
    assert cube.mask.sum() == pytest.approx((160 - 15 - 8) * (160 - 11 - 18), rel=0.02)
    assert rmse(cube.values[cube.mask][:, 1], planes[20:180, 20:180, 1][cube.mask]) < 0.005


@pytest.mark.slow
def test_real_textiles_are_recovered_as_well_as_the_report_says(real_data):
    def material(name):
        stem = real_data / "real/textiles" / name
        return np.loadtxt(f"{stem}.txt"), np.loadtxt(f"{stem}_resp.txt", delimiter=",")

    spectra, readings = material("cotton")
    np.savetxt("cotton.csv", np.c_[VISIBLE, spectra.T], delimiter=",")
    np.save("chart.npy", painted(readings, 17, 12, 0))
    flags = "--reflectances", "cotton.csv", "--columns", 17, "--out", "run"
    run("calibrate", "chart", "--photo", "chart.npy", *flags)
    reported = read(Path("run"), "metrics")["calibration"]["measured"]["after"]
    for name, most in ("nylon", 0.007), ("poly", 0.011):
        spectra, readings = material(name)
        cube = js.load("run").recover(painted(readings, 17, 12, 0))
        error = rmse(cube.values[6::12, 6::12].reshape(204, -1), spectra)
        assert reported / 2.5 < error < min(most, 2.5 * reported)


PLACE = Georeference(rasterio.CRS.from_epsg(32611).to_wkt(), (2.0, 0, 500.0, 0, -2.0, 900.0))


@pytest.fixture
def cube():
    mask = np.ones((48, 48), bool)
    mask[:5] = False
    cube = js.Cube(SCENE[:48, :48], VISIBLE, "reflectance", mask, georeference=PLACE)
    js.write_cube("field.tif", cube)
    return cube


@pytest.mark.parametrize(("format", "opened"), [("tif", "tif"), ("hdr", "img")])
def test_maps_open_in_gdal_with_their_mask_and_place(cube, format, opened):
    run("map", "field.tif", "--task", "index:650,550", "colour", "--format", format)
    with rasterio.open(f"maps/field.index_650_550.{opened}") as file:
        index, place = file.read(1, masked=True), file.transform
        assert (file.crs.to_epsg(), place[:6]) == (32611, PLACE.transform)
    red, green = cube.values[..., 25], cube.values[..., 15]
    np.testing.assert_array_equal(index.mask, ~cube.mask | (red + green < 0.04))
    np.testing.assert_allclose(
        index.compressed(), ((red - green) / (red + green))[~index.mask], atol=1e-5
    )
    with rasterio.open(f"maps/field.colour.{opened}") as file:
        assert file.descriptions == ("L*", "a*", "b*")


def test_colour_is_a_picture_and_no_map_replaces_a_file(cube, capsys):
    js.write_cube("grey.npy", js.Cube(np.full((4, 4, 31), 0.18), VISIBLE))
    run("map", "grey.npy", "field.tif", "--task", "colour", "--format", "png")
    np.testing.assert_allclose(
        Image.open("maps/grey.colour.png").getpixel((1, 1)), (118, 118, 118, 255), atol=1
    )
    assert Image.open("maps/field.colour.png").getpixel((1, 1))[3] == 0
    for flags, cause in (
        (["colour", "--format", "png"], "exists"),
        (["colour", "--out", "field.tif", "--overwrite"], "is an input"),
        (["ndvi"], "needs 670 and 800 nm"),
        (["index:650,550", "--format", "png"], "only --task colour"),
        (["predict:x"], "give the --library"),
    ):
        assert cause in refused(capsys, "map", "field.tif", "--task", *flags)


def test_a_pixel_unlike_its_library_has_no_answer():
    nm, amounts = np.array(VISIBLE), np.linspace(1, 3, 40)
    dyed = 0.8 * np.exp(-np.outer(amounts, np.exp(-(((nm - 600) / 50) ** 2))))
    rows = [
        ["name", "dye", *VISIBLE],
        *([f"s{n}x", a, *row] for n, (a, row) in enumerate(zip(amounts, dyed, strict=True))),
    ]
    with Path("dyes.csv").open("w") as file:
        csv.writer(file).writerows(rows)
    js.write_cube("cloth.npy", js.Cube([[0.5 * dyed[20], np.linspace(0.1, 0.5, 31)]], VISIBLE))
    run("map", "cloth.npy", "--task", "predict:dye", "--library", "dyes.csv", "--out", "dye.npy")
    np.testing.assert_allclose(np.load("dye.npy").ravel(), [amounts[20], np.nan], atol=0.05)


def test_a_runs_map_is_written_in_its_cubes_format_and_by_map(sensor):
    tifffile.imwrite("frame.tif", mosaic(SCENE[:48, :48]))
    for _ in range(2):
        run("reconstruct", "frame.tif", "--model", sensor, "--out", "cube.tif", "--overwrite")
    run("map", "cube.tif", "--task", sensor, "--out", "again.npy")
    for values in (np.atleast_3d(tifffile.imread("cube.task.tif")), np.load("again.npy")):
        np.testing.assert_allclose(values, np.load("cube.task.npy"), atol=1e-6)


def test_regions_give_their_spectra_and_how_they_differ(cube, capsys):
    regions = "--region", 0, 0, 10, 20, "--region", 30, 40, 48, 48
    found = inspected(capsys, "field.tif", *regions)
    pixels = cube.values[5:20, :10].reshape(-1, 31), cube.values[40:, 30:].reshape(-1, 31)
    for region, each in zip(found["regions"], pixels, strict=True):
        assert region["pixels"] == len(each)
        np.testing.assert_allclose(
            [region["mean"], region["spread"]], [each.mean(0), each.std(0)], atol=1e-5
        )
    first, second = (each.mean(axis=0) for each in pixels)
    cosine = first @ second / np.linalg.norm(first) / np.linalg.norm(second)
    [pair] = found["differences"]
    assert pair["angle"] == pytest.approx(np.degrees(np.arccos(cosine)), abs=1e-2)
    assert pair["delta_e"] > 1
    run("inspect", "--csv", "field.tif", *regions)
    printed = list(csv.reader(capsys.readouterr().out.splitlines()))
    run("inspect", "field.tif", *regions, "--csv", "regions.csv")
    assert printed == list(csv.reader(Path("regions.csv").read_text("utf-8-sig").splitlines()))
    assert float(printed[1][1]) == pytest.approx(first[0], abs=1e-5)
    assert "y from 0 to 48" in refused(capsys, "inspect", "field.tif", "--region", 0, 0, 5, 50)
