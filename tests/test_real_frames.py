"""A camera that differs from its curves, references as people take them, clipping, and video."""

import dataclasses

import imagecodecs
import jax
import numpy as np
import pytest
import spectral
import tifffile
from scipy import stats

import jaxspec as js
from benchmarks.snapshot import Rig, grid, read_rig
from jaxspec.datasets import standards
from jaxspec.datasets.synthetic import dead_leaves
from jaxspec.imaging.frame import frame_of
from jaxspec.levels import FrameSettings
from jaxspec.reconstruct import likelihood
from jaxspec.reconstruct.cell_means import cell_means
from tests.commands import CASES, refused, run
from tests.test_snapshot import CURVES, FINE, GRID, NM, calibration_file, passing

FRAMES, CUBES = CASES / "frames", CASES / "cubes"
SIDE, PANEL = 192, (60, 60, 120, 120)
SCENE = dead_leaves(400, standards.reflectances(FINE), SIDE)
TRUTH, WHITE = js.Cube(SCENE, FINE).resample(GRID).values, np.ones_like(SCENE)
SHADING = 1 - 0.4 * np.hypot(*np.ogrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]) ** 2 / 2
SHADING *= np.random.default_rng(9).normal(1, 0.02, SHADING.shape)
LAMP = standards.blackbody(3000, NM) / standards.blackbody(3000, NM).mean()


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def raw(values, seed=0, gains=1.0, shift=0, light=1.0, field=1.0, black=0):
    """The 10-bit frame of the made-up 3x3 sensor, simulated without jaxspec's model."""
    fixed, moved = passing(430, 660) * NM, [np.interp(NM - shift, NM, row) for row in CURVES]
    fine = np.array([np.interp(NM, FINE, row) for row in np.eye(len(FINE))])
    responses = moved * fixed * light @ fine.T / (CURVES @ fixed).max() * np.c_[gains * np.ones(9)]
    layout = np.tile(np.arange(9).reshape(3, 3), (SIDE // 3, SIDE // 3))
    signal = field * np.sum(values * responses[layout], axis=-1)
    electrons = np.random.default_rng(seed).poisson(10_000 * signal)
    return np.rint(black + 1023 * electrons / 10_000).clip(0, 1023).astype(np.uint16)


def rmse(values, truth=TRUTH):
    return np.sqrt(np.mean((values - truth) ** 2))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("camera")
    result = js.calibrate_camera(
        calibration_file(folder / "x.xml"), wavelengths=GRID, method="wiener"
    )
    return js.save(result, folder / "run")


@pytest.fixture(scope="module")
def rgb(tmp_path_factory):
    result = js.calibrate_camera(FRAMES / "rgb.csv", "RGGB", bits=12, method="wiener")
    return js.save(result, tmp_path_factory.mktemp("rgb"))


def estimated(system, frame):
    return system.estimate(frame_of(frame, system.sensor, FrameSettings()))


def test_the_likelihood_is_that_of_its_gaussian():
    random = np.random.default_rng(0)
    responses, spectra = random.random((5, 8)), random.random((8, 3))
    moment, means = spectra @ spectra.T, random.uniform(0.2, 0.6, (4, 5))
    sizes = np.sqrt(np.diag(responses @ moment @ responses.T))
    levels = np.sqrt(np.mean((means / sizes) ** 2, axis=1))

    def density(mean, level, k, e):
        covariance = k * responses @ moment @ responses.T + (e**2 + 1e-4) * np.diag(sizes**2)
        return (
            stats.multivariate_normal(cov=level**2 * covariance).logpdf(mean)
            - e / 0.03
            - max(np.log(k), 0)
        )

    expected = [
        max(density(*place, k, e) for k in likelihood.VIVID for e in likelihood.MISFITS)
        for place in zip(means, levels, strict=True)
    ]
    evidence = likelihood.Explanation(
        likelihood.cell_model(responses, moment), means, 1e-4
    ).evidence
    np.testing.assert_allclose(evidence - 5 * np.log(2 * np.pi) / 2, expected, atol=1e-6)


def test_cells_on_a_slope_have_the_means_of_one_place():
    cells = np.arange(1, 7).reshape(2, 3)
    slope = np.add.outer(np.arange(120), np.arange(150)) + 100.0
    readings = np.float32(slope * np.tile(cells, (60, 50)))[..., None]
    means = cell_means(readings, np.zeros((60, 50), bool), (2, 3), 12, 32)
    levels = means.values[..., 0] / cells
    assert means.values.shape == (5, 4, 2, 3, 1)
    assert np.all(np.ptp(levels, axis=(2, 3)) < 1e-3 * levels.mean())


def test_exact_curves_are_left_as_they_are(model):
    system, frame = js.load(model), raw(SCENE)
    assert estimated(system, frame).misfit is None
    believed = js.System(*system).recover(frame)
    np.testing.assert_allclose(system.recover(frame).values, believed.values, atol=1e-5)


@pytest.mark.parametrize("slope", [0, 1], ids=["even", "sloping"])
def test_gain_errors_leave_no_grid_and_raise_the_uncertainty(model, slope):
    errors = np.tile(np.random.default_rng(1).normal(0, 0.1, (3, 3)), (SIDE // 3, SIDE // 3))
    frame = raw(SCENE, field=1 + errors * (np.linspace(0, 1.5, SIDE) if slope else 1))
    system = js.load(model)
    fitted, believed = system.recover(frame), js.flat_field(model, no_fit=True).recover(frame)
    exact = grid(system.recover(raw(SCENE)).values, 3)
    assert grid(fitted.values, 3) < 1.5 * exact < grid(believed.values, 3) / 2
    assert rmse(fitted.values) < 0.8 * rmse(believed.values)
    estimate = estimated(system, frame)
    stated = np.sqrt(np.nanmean(estimate.uncertainty() ** 2))
    assert stated > 1.2 * np.nanmean(estimated(system, raw(SCENE)).uncertainty())
    assert 0.5 < rmse(fitted.values) / stated < 2


def test_the_command_prints_the_misfit_and_says_that_its_cube_is_relative(model, capsys):
    tifffile.imwrite("frame.tif", frame := raw(SCENE, gains=[1, 1.1, 0.9] * 3))
    run("reconstruct", "frame.tif", "--model", model, "--out", "cube.hdr")
    assert "fitted a misfit of" in capsys.readouterr().out
    cube, in_python = js.read_cube("cube.hdr"), js.load(model).recover(frame)
    assert cube.quantity == in_python.quantity == "relative"
    np.testing.assert_allclose(cube.values, in_python.values, atol=1e-6)


def test_one_pure_colour_is_no_misfit(model):
    for edge in (520, 580, 600):
        red = WHITE * (0.02 + 0.8 / (1 + np.exp((edge - np.array(FINE)) / 8)))
        assert estimated(js.load(model), raw(red)).misfit is None


@pytest.mark.parametrize("centre", [480, 505, 530, 590])
def test_one_narrow_colour_is_neither_flattened_nor_refused(model, centre):
    led = WHITE * (0.02 + 0.9 * np.exp(-(((np.array(FINE) - centre) / 12) ** 2)))
    assert estimated(js.load(model), raw(led)).misfit is None


def test_a_white_that_fits_vouches_for_a_narrow_colour(model):
    green = lit(WHITE * (0.03 + 0.8 * np.exp(-(((np.array(FINE) - 530) / 12) ** 2))))
    assert estimated(js.flat_field(model, lit(WHITE), lit(0 * WHITE)), green).misfit is None


def test_another_cameras_frame_is_refused(model):
    frame = raw(SCENE, gains=[0.5, 1.2, 0.6, 1.3, 0.4, 1.4, 1.0, 0.5, 0.9])
    with pytest.raises(js.InputError, match="another camera's"):
        js.load(model).recover(frame)
    assert js.flat_field(model, no_fit=True).recover(frame).values.shape == TRUTH.shape


def lit(values, seed=0, time=1.0, black=20):
    return raw(values, seed, light=0.6 * time * LAMP, field=SHADING, black=black)


def with_panel(values):
    left, top, right, bottom = PANEL
    return np.where(
        np.pad(
            np.ones((bottom - top, right - left, 1)),
            [(top, SIDE - bottom), (left, SIDE - right), (0, 0)],
        ),
        1,
        values,
    )


@pytest.fixture(scope="module")
def with_full_white(model):
    return js.flat_field(model, lit(WHITE, 1), lit(0 * WHITE)).recover(lit(SCENE))


def test_a_panel_at_half_the_exposure_with_a_flat_field_is_as_good_as_a_full_white(
    model, with_full_white
):
    frames = {"scene": lit(SCENE), "white": lit(with_panel(SCENE), 2, 0.5), "dark": lit(0 * WHITE)}
    frames["flat"] = raw(0.7 * WHITE, 3, field=SHADING, black=20)  # Under another light.
    for name, frame in frames.items():
        tifffile.imwrite(f"{name}.tif", frame)
    flags = [word for name in ("white", "dark", "flat") for word in (f"--{name}", f"{name}.tif")]
    flags += ["--panel", *PANEL, "--exposure", 10, "--white-exposure", 5]
    run("reconstruct", "scene.tif", "--model", model, *flags, "--out", "cube.npy")
    cube = js.read_cube("cube.npy")
    assert cube.quantity == "reflectance"
    assert rmse(cube.values) < 1.05 * rmse(with_full_white.values)


def test_a_panel_in_each_scene_follows_its_light(model, with_full_white):
    system = js.flat_field(model, dark=lit(0 * WHITE), flat=lit(WHITE, 1), panel=PANEL)
    for time in (1, 0.6):
        cube = system.recover(lit(with_panel(SCENE), time=time))
        assert rmse(cube.values[:50], TRUTH[:50]) < 1.2 * rmse(
            with_full_white.values[:50], TRUTH[:50]
        )
    with pytest.raises(js.InputError, match="well within the white target"):
        system.recover(lit(SCENE))


def test_a_panel_is_placed_in_the_files_own_pixels(model):
    """The sensor's active area starts two rows down."""
    frame = np.pad(raw(0.2 * WHITE)[:66, :66], [(2, 0), (0, 0)])
    frame[14:20, 12:18] = raw(0.8 * WHITE)[:6, :6]
    cube = js.flat_field(model, panel=(12, 14, 18, 20)).recover(frame)
    assert np.median(cube.values) == pytest.approx(0.25, abs=0.01)


def test_a_white_has_its_own_dark(model, with_full_white):
    white, white_dark = lit(WHITE, 1, 0.5, black=60), lit(0 * WHITE, black=60)
    system = js.flat_field(
        model, white, lit(0 * WHITE), white_dark=white_dark, exposure=2, white_exposure=1
    )
    assert rmse(system.recover(lit(SCENE)).values) < 1.1 * rmse(with_full_white.values)


def test_one_dark_serves_two_stated_exposures_only_if_it_may_be_an_offset(model):
    def frames(dark, of_white):
        white = lit(WHITE, 1, black=of_white)
        js.flat_field(model, white, lit(0 * WHITE, black=dark), exposure=4, white_exposure=1)

    def cubes(dark, of_white):
        lines = np.ones((20, 32, 1))
        files = {
            "white": scanned("white", of_white + 700 * lines),
            "dark": scanned("dark", dark * lines),
        }
        js.read_cube(scanned("scene", dark + 560 * lines), **files, exposure=4, white_exposure=1)

    for read in frames, cubes:
        read(64, 64)
        with pytest.raises(js.InputError, match="`white_dark`"):
            read(200, 50)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"white": lit(SCENE)}, "`white`: is not an even field"),
        ({"white": lit(with_panel(0.3 * WHITE))}, "give `panel`"),
        ({"white": lit(with_panel(0 * WHITE))}, "give `panel`"),
        ({"dark": lit(0.4 * SCENE)}, "`dark`"),
        ({"white": lit(WHITE * np.where(np.arange(SIDE) < 15, 0.3, 1)[:, None])}, "give `panel`"),
        ({"white": lit(WHITE), "panel": "1 2 3 4"}, "`panel`: must be real numbers"),
        ({"white": 5}, "`white`: give frames"),
        ({"holds": "ratio", "white": lit(WHITE), "exposure": 2, "white_exposure": 1}, "to ratios"),
        ({"white": lit(WHITE), "panel": (0, 0, 300, 20)}, "within x 0 to 192"),
        ({"white": lit(WHITE), "exposure": 2}, "give `white_exposure` too"),
        ({"white": lit(WHITE), "exposure": [1, 2]}, "`exposure`: give one time"),
        ({"white_dark": lit(0 * WHITE)}, "does not apply without `white`"),
        ({"white": 4 * lit(WHITE) + 1}, "`white_level`"),
    ],
)
def test_references_that_would_mislead_are_refused(model, given, cause):
    with pytest.raises(js.InputError, match=cause):
        js.flat_field(model, **given).recover(lit(SCENE))


@pytest.mark.parametrize("flare", [0, 0.1])
def test_the_corners_outside_an_image_circle_are_masked(model, flare):
    radius = np.hypot(*np.ogrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j])
    circle = ((1.05 - radius) / 0.1).clip(flare, 1)
    white, scene = (raw(0.8 * values, field=circle) for values in (WHITE, SCENE))
    mask = js.flat_field(model, white).recover(scene).mask
    assert mask[radius < 0.9].all()
    assert not mask[radius > 1.05].any()


@pytest.mark.parametrize("white", [None, lit(WHITE, 1, black=8) << 6])
def test_a_mean_of_darks_at_the_top_of_16_bits_has_the_frames_scale(model, white):
    scene, dark = lit(SCENE, black=8), np.full((SIDE, SIDE), 8, np.uint16)
    mean = (dark << 6) + np.uint16(np.indices(dark.shape).sum(axis=0) % 2)
    shifted = js.flat_field(model, white, mean).recover(scene << 6)
    plain = js.flat_field(model, None if white is None else white >> 6, dark).recover(scene)
    np.testing.assert_allclose(shifted.values, plain.values, atol=2e-3)
    if white is not None:
        traced = jax.jit(js.flat_field(model, white, mean).recover)(scene << 6)
        np.testing.assert_allclose(traced.values, plain.values, atol=2e-3)


def test_a_ratio_that_is_given_as_raw_is_refused(model):
    ratio = raw(SCENE) / raw(WHITE).clip(1)
    with pytest.raises(js.InputError, match="`holds` ratio"):
        js.flat_field(model, holds="raw").recover(ratio)


def test_a_wheels_exposures_are_not_taken_for_the_light():
    wheel = js.calibrate_camera(js.band_passes(range(430, 700, 50), 110), method="wiener")
    scene, times = js.Cube(SCENE[:48, :48], FINE), np.array([1, 0.3, 0.9, 0.35, 1, 0.5])
    plain = 0.9 * scene.values @ np.asarray(wheel.camera.responses).T
    white = np.full((48, 48, 1), 0.9) * np.sum(wheel.camera.responses, axis=1)
    wanted = js.flat_field(wheel, white, holds="raw").recover(plain).values
    told = js.flat_field(wheel, white * times, exposure=times, holds="raw")
    assert rmse(told.recover(plain * times).values, wanted) < 0.003
    with pytest.raises(js.InputError, match="`exposure`"):
        js.flat_field(wheel, white * times)


def test_a_glint_masks_only_its_surroundings(model):
    distance = np.hypot(*np.ogrid[-80 : SIDE - 80, -100 : SIDE - 100])
    cube = js.load(model).recover(raw(SCENE + 30 * (distance < 4)[..., None]))
    clean = js.load(model).recover(raw(SCENE)).values
    assert not cube.mask[distance < 4].any()
    assert cube.mask[distance > 4 + 8].all()
    around = cube.mask & (distance < 16)
    assert rmse(cube.values[around], TRUTH[around]) < rmse(clean, TRUTH)


def test_lone_clipped_readings_mask_only_their_own_pixels(model):
    frame, system = raw(0.7 * SCENE)[:64, :64], js.load(model)
    clean, lone = system.recover(frame).values, np.s_[3::10, 5::13]
    frame[lone] = 1023
    cube = system.recover(frame)
    np.testing.assert_array_equal(cube.mask, frame < 1023)
    assert np.abs(cube.values - clean)[cube.mask].max() < 0.1


def test_a_channel_that_is_clipped_all_over_is_left_out():
    wide = js.calibrate_camera(
        FRAMES / "with_wide.csv", "0 1 2/3 8 4/5 6 7", bits=12, method="wiener"
    )
    frame = tifffile.imread(FRAMES / "wide_clipped/scene.tif")
    cube = wide.recover(frame)
    assert cube.mask is None
    whites = np.sum(wide.camera.responses, axis=1)
    assert np.median(cube.values) == pytest.approx(frame[1, 0] / 4095 / whites[3], rel=0.03)


def test_one_spectrum_a_tile_is_far_better_than_a_matrix_times_the_cells(model):
    white, dark, scene = lit(WHITE, 1), lit(0 * WHITE), lit(SCENE)
    truth = TRUTH.reshape(64, 3, 64, 3, -1).mean(axis=(1, 3))
    system = js.flat_field(model, white, dark, resolution="tile")
    cube = system.recover(scene)
    ratio = (scene - 20.0) / (white - 20.0)
    planes = ratio.reshape(64, 3, 64, 3).swapaxes(1, 2).reshape(-1, 9)
    peaks = planes[:, [1, 4, 6, 2, 5, 0, 8, 3, 7]].reshape(truth.shape)
    assert rmse(cube.values, truth) < rmse(peaks, truth) / 2
    assert 0.5 < rmse(cube.values, truth) / estimated(system, scene).uncertainty().mean() < 2
    np.testing.assert_allclose(jax.jit(system.recover)(scene).values, cube.values, atol=1e-5)


def test_tiles_keep_their_place_their_phase_and_their_mask(model):
    frame = raw(SCENE)
    whole = js.flat_field(model, resolution="tile").recover(frame).values
    frame[90:99, 90:99] = 1023
    system = js.flat_field(model, resolution="tile", phase=(1, 2))
    cropped = frame_of(frame[1:-1, 2:], system.sensor, system.references.settings)
    place = js.spectra.Georeference("", (2, 0, 100, 0, -2, 500))
    estimate = system.estimate(dataclasses.replace(cropped, georeference=place))
    [values] = estimate.strips()
    assert estimate.mask.shape == values.shape[:2] == (62, 63)
    assert estimate.frame.georeference.transform == (6, 0, 102, 0, -6, 496)
    assert not estimate.mask[29:32, 29:32].any()
    np.testing.assert_allclose(values[1:20, 1:20], whole[2:21, 2:21], atol=1e-5)


def test_the_command_makes_a_sequence_of_tile_cubes(model, capsys):
    tifffile.imwrite("clip.tif", frames := np.stack([raw(SCENE, seed) for seed in (0, 1)]))
    run("reconstruct", "clip.tif", "--model", model, "--resolution", "tile", "--uncertainty")
    wanted = js.flat_field(model, resolution="tile").recover(frames[1]).values
    np.testing.assert_array_equal(np.load("reconstructed/clip_0001.npy"), wanted)
    assert np.load("reconstructed/clip_0001.uncertainty.npy").shape == (64, 64)
    flags = "--model", "srgb", "--resolution", "tile"
    assert "no mosaic" in refused(capsys, "reconstruct", "clip.tif", *flags)


@pytest.mark.parametrize(
    ("scene", "flags", "value"),
    [
        (
            "small_panel/scene.tif",
            ["--white", FRAMES / "small_panel/white.tif", "--panel", 24, 24, 40, 40],
            0.2,
        ),
        ("raw_shutter/scene.dng", ["--white", FRAMES / "raw_shutter/white.dng"], 0.3),
        ("gain_map.dng", [], 0.4),
    ],
)
def test_grey_frames_come_out_at_their_reflectance(rgb, scene, flags, value):
    run("reconstruct", FRAMES / scene, "--model", rgb, *flags, "--out", "cube.npy")
    np.testing.assert_allclose(np.median(np.load("cube.npy"), axis=2), value, rtol=0.05)


def test_frames_of_other_bits_are_asked_about(rgb, model, capsys):
    frame = FRAMES / "bytes_of_12_bit.npy"
    assert "two bytes" in refused(capsys, "reconstruct", frame, "--model", rgb)
    twelve_bits = 4 * raw(0.3 * WHITE) + 1
    with pytest.raises(js.InputError, match="`white_level`"):
        js.load(model).recover(twelve_bits)
    cube = js.load(model).recover(twelve_bits, white_level=4095)
    assert np.median(cube.values) == pytest.approx(0.3, abs=0.01)


def with_references(case, dark="dark", **options):
    folder = CUBES / case
    return js.read_cube(
        folder / "scene.hdr", white=folder / "white.hdr", dark=folder / f"{dark}.hdr", **options
    )


def test_each_bands_exposure_and_black_level_come_from_its_tags():
    folder = CUBES / "band_exposures"
    run("convert", folder / "scene", "cube.npy", "--white", folder / "panel")
    np.testing.assert_allclose(np.load("cube.npy"), 0.3, atol=1e-4)
    flags = {"exposure": 1, "white_exposure": 1, "black_level": 0, "white_reflectance": 0.5}
    told = js.read_cube(folder / "scene", white=folder / "panel", **flags)
    assert told.values[0, 0, 0] == pytest.approx(0.5 * 22800 / 44800)


def test_a_cubes_white_has_its_own_dark():
    with pytest.raises(js.InputError, match="`white_dark`"):
        with_references("two_darks", "dark50")
    cube = with_references("two_darks", "dark50", white_dark=CUBES / "two_darks/dark20.hdr")
    np.testing.assert_allclose(cube.values, 0.1, atol=1e-3)


def test_clipped_counts_are_masked_and_a_white_that_misleads_is_refused():
    cube = with_references("clipped_scene")
    assert cube.mask.mean() == 0.5
    np.testing.assert_allclose(cube.values[cube.mask], 0.3, atol=0.01)
    for case, cause in ("clipped_white", "saturated"), ("wider_white", "too uneven"):
        with pytest.raises(js.InputError, match=cause):
            with_references(case)


def scanned(name, counts, time=20):
    counts = counts + np.random.default_rng(0).normal(0, 3, (*counts.shape[:2], 9))
    header = {"wavelength": list(GRID), "shutter": f"1/{time}"}
    spectral.envi.save_image(
        f"{name}.hdr", np.uint16(counts.clip(0, 3900)), metadata=header, force=True
    )
    return f"{name}.hdr"


def test_a_line_scanners_references_are_checked():
    lines, light = np.ones((20, 32, 1)), np.linspace(2000, 3000, 9)
    scene, dark = scanned("scene", 300 + 0.4 * light * lines[:12]), scanned("dark", 300 * lines)

    def converted(white, dark=dark, time=20, **options):
        return js.read_cube(scene, white=scanned("white", white, time), dark=dark, **options).values

    np.testing.assert_allclose(converted(300 + light * lines), 0.4, atol=0.01)
    halved = converted(300 + light * lines / 2, time=40, black_level=300)
    np.testing.assert_allclose(halved, 0.4, atol=0.01)
    for white, options, cause in (
        (300 + light * lines * (np.arange(20) > 1)[:, None, None], {}, "give `panel`"),
        (300 + 1.6 * light * lines, {}, "saturated"),
        (
            300 + light * lines,
            {"dark": scanned("lit", 300 + lines * np.linspace(0, 900, 32)[:, None])},
            "shows light",
        ),
        (
            300 + light * lines,
            {"dark": scanned("short", 300 * lines, 100), "time": 100},
            "a `dark` at",
        ),
    ):
        with pytest.raises(js.InputError, match=cause):
            converted(white, **options)


def test_a_cube_takes_a_panel_in_the_scene_and_a_flat_field():
    light, shading = np.linspace(2000, 3000, 9), SHADING[..., None]
    truth = np.where(with_panel(0 * TRUTH), 0.9, TRUTH)
    files = {"scene": truth * light * shading, "flat": 1500 * shading * np.ones(9)}
    for name, counts in files.items():
        np.save(f"{name}.npy", np.uint16(np.rint(counts) + 100))
    flags = ["--flat", "flat.npy", "--panel", *PANEL, "--black-level", 100]
    flags += ["--white-reflectance", "90%", "--file-wavelengths", "460:620:20"]
    run("convert", "scene.npy", "cube.npy", *flags)
    np.testing.assert_allclose(np.load("cube.npy"), truth, atol=2e-3)


def test_a_drone_cameras_bands_agree_with_their_tags(real_data):
    def exposed(file):
        with tifffile.TiffFile(file) as image:
            tags, values = image.pages.first.tags, image.asarray()
            exif = tags["ExifTag"].value
            time = np.divide(*exif["ExposureTime"]) * exif["ISOSpeed"]
            return (values - np.mean(tags["BlackLevel"].value)) / time

    folder = real_data / "real/rededge"
    field, panel = (
        np.dstack([*map(exposed, sorted((folder / name).iterdir()))]) for name in ("field", "panel")
    )
    wanted = (field / panel[510:630, 670:790].mean(axis=(0, 1)))[..., [0, 1, 2, 4, 3]]
    cube = js.read_cube(folder / "field", white=folder / "panel", panel=(670, 510, 790, 630))
    assert cube.wavelengths == (475, 560, 668, 717, 840)
    assert cube.mask.mean() > 0.99
    np.testing.assert_allclose(cube.values[cube.mask], wanted[cube.mask], rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "side"), [("vis", 4), ("nir", 5)])
def test_real_frames_have_no_grid(real_data, name, side):
    [file] = (folder := real_data / "real/photonfocus").glob(f"*{name.upper()}.xml")
    planes = tifffile.imread(folder / f"frame_02245_{name}.tif")
    down, across, _ = planes.shape
    frame = planes.reshape(down, across, side, side).swapaxes(1, 2).reshape(down * side, -1)
    system = js.flat_field(js.calibrate_camera(file), illuminant="daylight")
    values = system.recover(frame).values
    blocks = [values[y : y + 320, x : x + 320] for y in (0, 320, 640) for x in range(0, 1920, 320)]
    grids = [grid(block, side) for block in blocks]
    assert np.median(grids) < 0.007
    assert max(grids) < 0.016
    [other] = (real_data / "real/imec4x4").iterdir()
    with pytest.raises(js.InputError, match="another camera's"):
        system.recover(imagecodecs.imread(other))


@pytest.mark.slow
@pytest.mark.parametrize("shift", [-5, 5])
def test_a_shift_of_the_filters_is_found(real_data, shift):
    [file] = (real_data / "samples/imec").glob("*4x4*")
    system = js.flat_field(js.calibrate_camera(file, method="wiener"))
    frame = Rig(read_rig(file, shift), (SIDE, SIDE), plain=True).frame(SCENE, FINE)
    assert estimated(system, frame).misfit.shift == pytest.approx(shift, abs=1)
    truth = js.Cube(SCENE, FINE).resample(system.camera.wavelengths).values
    assert rmse(system.recover(frame).values, truth) < 0.8 * rmse(
        js.System(*system).recover(frame).values, truth
    )
