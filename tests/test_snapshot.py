"""A real snapshot camera: its calibration file, white and dark frames, and sequences."""

import dataclasses
import shutil

import jax
import numpy as np
import pytest
import tifffile

import jaxspec as js
from jaxspec.calibration.light import estimate_light
from jaxspec.datasets import standards
from jaxspec.datasets.priors import packaged_priors
from jaxspec.datasets.synthetic import dead_leaves
from jaxspec.io.imec import read_imec
from jaxspec.reconstruct import build_wiener
from jaxspec.reconstruct.frame_prior import FramePrior
from jaxspec.reconstruct.missing import fill_in
from jaxspec.reconstruct.wiener import among_readings
from jaxspec.reconstruct.windows import window_of
from jaxspec.spectra import even_grid
from tests.commands import read, refused, run

NM = np.arange(400.0, 701.0, 2.0)
GRID, FINE = even_grid(460, 620, 20), even_grid(400, 700, 10)
PEAKS = np.array([560, 460, 520, 600, 480, 540, 500, 620, 580])
GAINS = np.array([1, 0.5, 0.9, 0.6, 1, 0.4, 0.8, 0.5, 0.9])
CURVES = GAINS[:, None] / (1 + ((NM - PEAKS[:, None]) / 12) ** 2)
SIZE, TOP = (68, 66), 2


def numbers(tag, values):
    return f'<{tag} nr_elements="{len(values)}" values="{" ".join(map(str, values))}"/>'


def passing(low, high):
    return (low <= NM) & (high >= NM)


def calibration_file(path, sets=()):
    """A made-up 3x3 sensor in the newest schema, with a built-in filter or sets to choose from."""

    def component(low, high):
        curve = numbers("sample_points_nm", NM) + numbers("response", 0.9 * passing(low, high))
        return f"<optical_component><tag>pass {low}</tag>{curve}</optical_component>"

    bands = [f'<band index="{n}">{numbers("response", row)}</band>' for n, row in enumerate(CURVES)]
    matrices = "".join(
        f"<correction_matrix><name>from_{low}</name><optical_components>{component(low, high)}"
        "</optical_components></correction_matrix>"
        for low, high in sets
    )
    path.write_text(f"""<sensor_calibration version="3"><sensor_info><width_px>66</width_px>
        <height_px>68</height_px><bit_depth>10</bit_depth>
        <full_well_capacity_e>10000</full_well_capacity_e></sensor_info>
        <filter_info><calibration_info>{numbers("sample_points_nm", NM)}</calibration_info>
        <filter_zones><filter_zone layout="MOSAIC"><filter_area><offset_x>0</offset_x>
        <offset_y>{TOP}</offset_y><width>66</width><height>66</height></filter_area>
        <pattern_width>3</pattern_width><pattern_height>3</pattern_height>
        <filter_width>1</filter_width><filter_height>1</filter_height>
        <spectral_range_start_nm>460</spectral_range_start_nm>
        <spectral_range_end_nm>620</spectral_range_end_nm>
        <bands>{"".join(reversed(bands))}</bands></filter_zone></filter_zones></filter_info>
        <system_info><optical_components>{"" if sets else component(430, 660)}</optical_components>
        {matrices}</system_info></sensor_calibration>""")
    return path


def raw(values, seed=0, passed=(430, 660), vignetting=0.35):
    """A whole sensor's 10-bit frame under a lamp, simulated without jaxspec's model."""
    seen = CURVES * passing(*passed) * standards.blackbody(2800, NM) * NM  # In photons.
    fine = np.array([np.interp(NM, FINE, row) for row in np.eye(len(FINE))])
    responses = 0.8 * seen @ fine.T / seen.sum(axis=1).max()
    signal = np.sum(values * responses[np.tile(np.arange(9).reshape(3, 3), (22, 22))], axis=-1)
    signal *= 1 - vignetting * np.linspace(0, 1, 66) ** 2
    signal *= np.random.default_rng(99).normal(1, 0.03, signal.shape)
    electrons = np.random.default_rng(seed).poisson(10_000 * signal)
    return np.pad(np.rint(30 + 990 * electrons / 10_000).astype(np.uint16), [(TOP, 0), (0, 0)])


@pytest.fixture(scope="module")
def truth():
    return js.Cube(dead_leaves(400, standards.reflectances(FINE), 66), FINE)


@pytest.fixture(scope="module")
def rig(tmp_path_factory, truth):
    folder = tmp_path_factory.mktemp("snapshot")
    flags = "--wavelengths", "460:620:20", "--reconstruct", "wiener", "--out", folder / "run"
    run("calibrate", "curves", "--curves", calibration_file(folder / "sensor.xml"), *flags)
    whites = np.array([raw(np.ones(len(FINE)), seed) for seed in range(1, 9)])
    for name, frames in {
        "white": whites,
        "dark": raw(0 * truth.values),
        "scene": raw(truth.values),
    }.items():
        tifffile.imwrite(folder / f"{name}.tif", frames)
    return folder


def references(rig):
    return ["--model", rig / "run", "--white", rig / "white.tif", "--dark", rig / "dark.tif"]


def psnr(cube, truth):
    return -10 * np.log10(np.mean((cube - truth.resample(GRID).values) ** 2))


@pytest.fixture(scope="module")
def cube(rig):
    run(
        "reconstruct",
        rig / "scene.tif",
        *references(rig),
        "--uncertainty",
        "--out",
        rig / "cube.npy",
    )
    return np.load(rig / "cube.npy")


def test_the_file_gives_the_whole_camera(rig):
    camera, metrics = read(rig / "run", "camera"), read(rig / "run", "metrics")
    assert camera["names"] == [f"{peak} nm" for peak in PEAKS]
    assert camera["tile"] == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]
    assert (camera["encoding"]["bits"], camera["noise"]["shot"]) == (10, pytest.approx(1e-4))
    whites = CURVES @ (passing(430, 660) * NM)
    np.testing.assert_allclose(np.sum(camera["responses"], 1), whites / whites.max(), atol=0.005)
    assert metrics["calibration"]["modelled"] == [440, 660]
    assert metrics["test"]["psnr"] > metrics["baselines"]["peaks"]["psnr"] + 1


def test_white_and_dark_frames_take_out_the_light_vignetting_and_gains(rig, truth, cube):
    """It does nearly as well as a camera that has none of them, and knows its light."""
    camera = js.load(rig / "run").camera
    ideal = js.fit_reconstructor(camera, method="wiener")
    clean = ideal.recover(ideal.simulate(truth.resample(GRID), jax.random.key(0))).values
    assert cube.shape == (66, 66, 9)
    assert psnr(cube, truth) > psnr(clean, truth) - 1
    stated = np.load(rig / "cube.uncertainty.npy").mean()
    assert 0.5 < 10 ** (-psnr(cube, truth) / 20) / stated < 2


def test_python_gives_the_commands_cube_and_the_light(rig, cube):
    white, dark, scene = (tifffile.imread(rig / f"{n}.tif") for n in ("white", "dark", "scene"))
    live = js.flat_field(rig / "run", white, dark)
    np.testing.assert_allclose(live.recover(scene).values, cube, atol=1e-5)
    light = live.references.light.resample(GRID).values[0] / standards.blackbody(
        2800, np.array(GRID)
    )
    assert np.ptp(light) < 0.15 * light.mean()
    told = js.flat_field(rig / "run", white, dark, illuminant="2800K", white_reflectance=0.5)
    assert np.abs(2 * told.recover(scene).values - cube).mean() < 0.01


def test_dead_and_hot_pixels_are_left_out_and_mask_nothing(rig, cube):
    white, dark, scene = (tifffile.imread(rig / f"{n}.tif") for n in ("white", "dark", "scene"))
    for frames in (white, dark, scene):
        frames[..., 20, 30:32], frames[..., 40, 10], frames[..., TOP, 0] = 0, 1023, 1023
    live = js.flat_field(rig / "run", white, dark)
    mended = live.recover(scene)
    assert (live.references.correction.defects.sum(), mended.mask) == (4, None)
    assert np.abs(mended.values - cube).max() < 0.06


def test_filling_in_a_reading_is_leaving_it_out():
    filters = js.band_passes([470, 520, 570, 610], 60, GRID)
    camera = js.build_camera(filters, [[0, 1], [2, 3]], noise=0.01)
    prior, missing = packaged_priors(GRID).gaussian, np.zeros((6, 6, 1), bool)
    missing[2, 3] = missing[3, 3] = True
    span = dataclasses.replace(build_wiener(prior, camera).rows, window=(0, 6))
    window = window_of(camera, span, span, prior.mean)
    covariance = np.float64(among_readings(prior, camera, window)) + np.diag(window.variances)
    gone, readings = missing.ravel(), np.random.default_rng(0).random(36)
    expected = covariance[gone][:, ~gone] @ np.linalg.solve(
        covariance[~gone][:, ~gone], readings[~gone]
    )
    frame = readings.reshape(6, 6, 1).copy()
    fill_in(FramePrior(camera, prior), frame, missing)
    np.testing.assert_allclose(frame[missing], expected, atol=2e-3)


def test_a_light_with_a_peak_is_found():
    light = 0.4 + np.exp(-(((NM - 490) / 25) ** 2))
    found = estimate_light(CURVES, CURVES @ light, tuple(NM))
    ratios = (found / light)[passing(460, 620)]
    assert np.ptp(ratios) < 0.2 * ratios.mean()


@pytest.mark.parametrize("name", ["many.tif", "many.npy"])
def test_a_sequence_gives_a_cube_a_frame(rig, cube, tmp_path, name):
    scene, dark = (tifffile.imread(rig / f"{n}.tif") for n in ("scene", "dark"))
    if name.endswith("npy"):
        np.save(tmp_path / name, [dark, scene, dark])
    for frame in (dark, scene, dark) * name.endswith("tif"):
        tifffile.imwrite(tmp_path / name, frame, append=True, compression="zlib")
    run("reconstruct", tmp_path / name, *references(rig), "--out", tmp_path / "cubes")
    black, same, _ = map(np.load, sorted(tmp_path.glob("cubes/many_000?.npy")))
    np.testing.assert_array_equal(same, cube)
    assert not black.any()


def test_a_ratio_is_asked_about_and_then_read_right(rig, cube, tmp_path, capsys):
    white, dark, scene = (
        tifffile.imread(rig / f"{n}.tif") * 1.0 for n in ("white", "dark", "scene")
    )
    np.save(ratio := tmp_path / "ratio.npy", (scene - dark) / (white.mean(0) - dark).clip(1))
    for flags in (references(rig), references(rig)[:2]):
        assert "--holds ratio" in refused(
            capsys, "reconstruct", ratio, *flags, "--out", tmp_path / "x"
        )
    run("reconstruct", ratio, *references(rig), "--holds", "ratio", "--out", tmp_path / "cube.npy")
    np.testing.assert_allclose(np.load(tmp_path / "cube.npy"), cube, atol=1e-4)


def test_references_among_the_frames_get_no_cubes(rig, tmp_path):
    for name in ("white", "dark", "scene"):
        shutil.copy(rig / f"{name}.tif", tmp_path)
    own = ["--white", tmp_path / "white.tif", "--dark", tmp_path / "dark.tif"]
    run("reconstruct", tmp_path, "--model", rig / "run", *own, "--out", tmp_path / "cubes")
    assert [path.name for path in tmp_path.glob("cubes/*.npy")] == ["scene.npy"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda white, dark: (dark, white), "swapped"),
        (lambda white, dark: ((2 * white).clip(0, 1023), dark), "saturated"),
        (lambda white, dark: (white[..., ::-1], dark), "flipped"),
        (lambda white, dark: (white, dark[:30]), "differ in size"),
        (lambda white, dark: (white[:, TOP + 1 :], dark[TOP + 1 :]), "`phase` 1 0"),
    ],
)
def test_bad_references_are_refused_with_their_cause(rig, change, cause):
    frames = change(*(tifffile.imread(rig / f"{n}.tif") for n in ("white", "dark")))
    with pytest.raises(js.InputError, match=cause):
        js.flat_field(rig / "run", *frames)


def test_a_white_frame_shows_that_the_camera_has_the_files_other_filters(tmp_path):
    file = calibration_file(tmp_path / "sensor.xml", [(430, 550), (530, 660)])
    first = js.calibrate_camera(file, method="wiener")
    assert first.camera.wavelengths == even_grid(460, 550, 10)
    white, dark = (raw(level * np.ones(len(FINE)), passed=(530, 660)) for level in (1, 0))
    with pytest.raises(js.InputError, match="`filter_set` from_530"):
        js.flat_field(first, white, dark)
    assert js.flat_field(
        js.calibrate_camera(file, filter_set="from_530", method="wiener"), white, dark
    ).references.light


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("<sensor_c", '<!DOCTYPE x [<!ENTITY a "b">]><sensor_c', "entities"),
        ("MOSAIC", "WEDGE", "WEDGE, not one MOSAIC"),
        ('index="4"', 'index="3"', "not numbered 0 to 8"),
        ("<bit_depth>10</bit_depth>", "", "no <bit_depth>"),
        ("</sensor_calibration>", "", "cannot be read"),
    ],
)
def test_a_bad_calibration_file_is_refused(tmp_path, old, new, cause):
    file = calibration_file(tmp_path / "sensor.xml")
    file.write_text(file.read_text().replace(old, new, 1))
    with pytest.raises(js.InputError, match=cause):
        read_imec(file)


@pytest.mark.parametrize(
    ("name", "side", "top", "well", "sets", "first_peak"),
    [
        ("4x4-460_600", 4, 0, 12823, [""], 570),
        ("5x5-600_1000", 5, 3, 10936, ["hsi_600-875", "hsi_675-975"], 614),
        ("5x5-600_875", 5, 3, None, [""], 615),
    ],
)
def test_imecs_three_schemas(real_data, name, side, top, well, sets, first_peak):
    [file] = (real_data / "samples/imec").glob(f"*{name}*")
    sensor = read_imec(file)
    assert (sensor.tile.shape, sensor.bits, sensor.full_well) == ((side, side), 10, well)
    assert (sensor.area.top, list(sensor.filter_sets)) == (top, sets)
    own = next(iter(sensor.filter_sets.values()))
    assert own.correction.matrix.shape[1] == side**2
    nm, seen = np.array(sensor.responses.wavelengths), sensor.responses.values[0]
    for each in sensor.filters + own.filters:
        seen = seen * np.interp(nm, each.wavelengths, each.values[0])
    assert nm[seen.argmax()] == pytest.approx(first_peak, abs=2)


def test_python_asks_about_a_ratio_too_and_a_white_patch_in_one_is_not_clipped(rig):
    white, dark, scene = (tifffile.imread(rig / f"{n}.tif") for n in ("white", "dark", "scene"))
    ratio = (scene - 1.0 * dark) / (white.mean(0) - dark).clip(1)
    with pytest.raises(js.InputError, match="`holds` ratio"):
        js.flat_field(rig / "run", white, dark).recover(ratio)
    ratio[10, 10:13] = 1, 1, 1.05
    assert js.flat_field(rig / "run", white, dark, holds="ratio").recover(ratio).mask is None


def test_a_dark_frame_of_floats_serves_beside_codes(rig, cube):
    white, dark, scene = (tifffile.imread(rig / f"{n}.tif") for n in ("white", "dark", "scene"))
    live = js.flat_field(rig / "run", white, dark / 1023)
    np.testing.assert_allclose(live.recover(scene).values, cube, atol=1e-4)


def test_a_cube_is_no_sequence(rig, cube, tmp_path, capsys):
    line = refused(capsys, "reconstruct", rig / "cube.npy", *references(rig), "--out", tmp_path)
    assert "takes mosaic frames" in line


def test_python_takes_the_white_targets_reflectance_in_percent(rig, cube):
    system = js.flat_field(
        rig / "run", rig / "white.tif", rig / "dark.tif", white_reflectance="50%"
    )
    halved = system.recover(tifffile.imread(rig / "scene.tif")).values
    assert np.abs(2 * halved - cube).mean() < 0.01
