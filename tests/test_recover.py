"""A frame has one route to its cube, for the command, for Python and for scoring."""

import dataclasses
import doctest
import shutil
import subprocess
import sys
from pathlib import Path

import imagecodecs
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import spectral
import tifffile

import jaxspec as js
from jaxspec.datasets import standards
from jaxspec.datasets.synthetic import dead_leaves
from jaxspec.imaging.frame import frame_of
from jaxspec.imaging.mosaic import ActiveArea
from jaxspec.io import dumps
from jaxspec.levels import FrameSettings
from jaxspec.settings.frames import ReconstructSettings, SimulateSettings
from jaxspec.workflows import flat_field
from jaxspec.workflows.reconstruction import reconstruct_files
from jaxspec.workflows.simulation import simulate_files
from tests.commands import CASES, refused, run

KEY = jax.random.key(0)
FILTERS = js.band_passes([440, 510, 580, 650], 70)
SCENE = js.Cube(0.9 * dead_leaves(1, standards.reflectances(js.VISIBLE), 160), js.VISIBLE)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A 12-bit camera whose filters start at an odd row and column of its sensor."""
    encoding = js.imaging.Encoding(bits=12, black=64 / 4095)
    camera = js.build_camera(FILTERS, [[0, 1], [2, 3]], noise=0.002, encoding=encoding)
    camera = dataclasses.replace(camera, active_area=ActiveArea(163, 165, 3, 1, 160, 160))
    return js.save(js.fit_reconstructor(camera, method="wiener"), tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def codes(model):
    return np.uint16(np.rint(4095 * js.load(model).simulate(SCENE, KEY)))


def test_python_and_the_command_crop_decode_and_mask_alike(model, codes):
    whole = np.pad(codes, [(3, 0), (1, 4)])
    whole[80, 80] = 4095
    tifffile.imwrite("frame.tif", whole)
    run("reconstruct", "frame.tif", "--model", model, "--out", "cube.npy")
    wanted = js.read_cube("cube.npy")
    assert js.metrics.psnr(wanted.values, SCENE.values, wanted.mask) > 30
    for system in (js.load(model), js.flat_field(model)):
        for frame in (whole, whole / 4095, jnp.asarray(whole)):
            cube = system.recover(frame)
            np.testing.assert_allclose(cube.values, wanted.values, atol=1e-5)
            np.testing.assert_array_equal(cube.mask, wanted.mask)
    traced = jax.jit(js.System.recover)(js.load(model), whole / 4095)
    np.testing.assert_allclose(traced.values[:60], wanted.values[:60], atol=1e-5)


def test_a_large_frame_is_the_same_in_parts(model, codes):
    system, large = js.load(model), np.tile(codes, (4, 4))
    whole = js.reconstruct.recover(*system, large / 4095)
    np.testing.assert_allclose(system.recover(large).values, whole.values, atol=1e-5)


def test_a_scene_that_fills_the_sensor_is_scored_on_the_active_area(model):
    whole = js.Cube(np.pad(SCENE.values, [(3, 0), (1, 4), (0, 0)]), js.VISIBLE)
    assert js.evaluate(js.load(model), [whole])["system"]["psnr"] > 30


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda codes: np.where(codes > 2000, np.nan, codes / 4095), "NaN"),
        (np.float32, "full scale is 1"),
        (lambda codes: codes > 2000, "not a camera's readings"),
    ],
)
def test_what_cannot_be_decoded_is_refused(model, codes, spoil, cause):
    with pytest.raises(js.InputError, match=cause):
        js.load(model).recover(spoil(codes))


def test_levels_may_be_given_and_a_photos_bytes_are_decoded(model, codes):
    system = js.load(model)
    told = system.recover(np.float32(codes), white_level=4095, black_level=64)
    np.testing.assert_allclose(told.values, system.recover(codes).values, atol=1e-5)
    assert js.metrics.psnr(system.recover(np.uint8(codes >> 4)).values, SCENE.values) > 28
    with pytest.raises(js.InputError, match="`white_level`"):
        js.System(js.build_camera(FILTERS, [[0, 1]]), system.reconstructor).recover(codes)
    photo, srgb = np.random.default_rng(0).integers(30, 200, (16, 16, 3), np.uint8), js.load("srgb")
    np.testing.assert_allclose(
        srgb.recover(photo).values, srgb.recover(photo / 255).values, 0, 1e-4
    )


def test_a_shifted_frame_is_refused_whatever_came_before(model, codes, capsys):
    system, shifted = js.flat_field(model), np.roll(codes, 1, axis=1)
    for _ in range(2):
        with pytest.raises(js.InputError, match="`phase` 0 1"):
            system.recover(shifted)
        system.recover(codes)
    tifffile.imwrite("clip.tif", np.stack([0 * codes + 64, shifted]))
    capsys.readouterr()
    assert js.cli.main(["reconstruct", "clip.tif", "--model", str(model)]) == 2
    assert "--phase 0 1" in capsys.readouterr().err


def test_a_system_with_references_is_neither_saved_nor_simulated(model, codes):
    system = js.flat_field(model, dark=0 * codes + 70)
    assert isinstance(system, js.System)
    with pytest.raises(js.InputError, match="holds no white or dark"):
        js.save(system, "run")
    with pytest.raises(js.InputError, match="takes real frames"):
        system.simulate(SCENE, KEY)


def test_equal_systems_share_one_trace(model, codes):
    systems, traces = [js.load(model) for _ in range(3)], []

    @jax.jit
    def values(system):
        traces.append(None)
        return system.recover(codes / 4095).values

    each = [values(system) for system in systems]
    assert len(traces) == 1
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *systems)
    np.testing.assert_allclose(jax.vmap(values)(stacked), each, atol=1e-5)


def test_a_blur_has_a_gradient():
    def sharpness(blur):
        return jnp.var(js.build_camera(FILTERS, blur=blur).operator(jnp.asarray(SCENE.values)))

    slope = (sharpness(1.45) - sharpness(1.35)) / 0.1
    assert jax.grad(sharpness)(1.4) == pytest.approx(float(slope), rel=0.02)


@pytest.mark.parametrize("filters", ["generic", js.load_filters("generic")], ids=["name", "loaded"])
def test_an_index_widens_the_usual_bands(filters):
    search = js.GeneticSearch(50, 1, 1, runners_up=False)
    found = js.design_camera(
        filters, None, None, 2, task="ndvi", search=search, method="wiener", thorough=False
    )
    assert found.camera.wavelengths == tuple(range(400, 1001, 10))


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: js.design_camera("generic", lights="sun"), "`lights` sun"),
        (lambda: js.design_camera("generic", illuminant="d65"), "`illuminant`: no such argument"),
        (lambda: js.fit_reconstructor(js.build_camera(FILTERS), method="ppid"), "`method` ppid"),
        (lambda: js.read_cube("cube.npy", units=1), "`units`: no such argument"),
        (lambda: js.flat_field("srgb", black=1), "`black`: no such argument"),
    ],
)
def test_an_error_names_the_argument_that_was_given(call, named):
    with pytest.raises(js.InputError, match=named):
        call()


def test_the_command_names_its_own_flags(capsys):
    assert "--illuminant sun" in refused(capsys, "design", "--illuminant", "sun")
    curves = ["--curves", CASES / "frames/rgb.csv", "--tile", "none", "--reconstruct", "ppid"]
    assert js.cli.main(["calibrate", "curves", *map(str, curves)]) == 2
    assert "--reconstruct ppid" in capsys.readouterr().err


def test_comments_and_docstrings_are_no_part_of_the_codes_hash():
    shutil.copytree(Path(js.__file__).parent, "jaxspec", ignore=shutil.ignore_patterns("*.pyc"))
    program = "from jaxspec.io.digests import code_digest; print(code_digest())"
    file, digests = Path("jaxspec/devices.py"), []
    for old, new in [
        ("", ""),
        ("# One chunk", "# A chunk"),
        ("Give an", "Find an"),
        ("\n_AXIS", "\n# Its name.\n_AXIS"),
        ("= 32", "= 16"),
    ]:
        text = file.read_text()
        assert old in text
        file.write_text(text.replace(old, new, 1))
        digests.append(subprocess.check_output([sys.executable, "-c", program]))
    assert len(set(digests[:-1])) == 1
    assert digests[-1] != digests[0]


def test_frames_without_references_are_not_calibrated(model, codes, monkeypatch):
    for step in ("adapt", "average"):
        monkeypatch.delattr(flat_field, step)
    imagecodecs.imwrite("photo.jpg", np.full((16, 16, 3), 120, np.uint8))
    tifffile.imwrite("frame.tif", codes)
    run("reconstruct", "photo.jpg", "--model", "srgb")
    run("reconstruct", "frame.tif", "--model", model)


def test_python_simulates_and_reconstructs_files_as_recover_does(model, capsys):
    js.write_cube("scene.h5", SCENE)
    [frame] = simulate_files(SimulateSettings((Path("scene.h5"),), Path("f"), model=str(model)))
    [cube] = reconstruct_files(ReconstructSettings((frame,), str(model)))
    assert cube == Path("reconstructed/scene.npy")
    assert f"{cube}: 160 x 160, 31 bands, 400-700 nm" in capsys.readouterr().out
    wanted = js.load(model).recover(np.load(frame))
    np.testing.assert_array_equal(np.load(cube), wanted.values)


def test_a_method_that_is_not_local_gives_one_cube_wherever_its_frame_comes_in_a_batch():
    """From the third size on, a batch cuts frames into parts of one size, to compile less."""
    camera = js.build_camera(js.band_passes([450, 600], 80, (450, 600)))
    system = js.System(camera, lambda readings: readings - readings.mean())
    ramp = np.linspace(0, 0.9, 2 * 600 * 8).reshape(600, 8, 2)
    estimate = system.estimate(frame_of(ramp, camera, FrameSettings()))
    cube = np.concatenate(list(estimate.strips(fitted=False)))
    np.testing.assert_allclose(cube, ramp - ramp.mean(), atol=1e-5)


def test_the_examples_of_a_systems_methods_run():
    names = {"np": np, "jax": jax, "js": js, "reconstruct": js.reconstruct}
    failed, attempted = doctest.testmod(js.reconstruct.system, globs=names)
    assert (failed, attempted > 8) == (0, True)


def test_stated_levels_are_not_dropped_under_jit_or_by_save(tmp_path):
    system, photo = js.flat_field("srgb", black_level=0.1), np.full((8, 8, 3), 0.5, np.float32)
    assert system.recover(photo).values.mean() < js.load("srgb").recover(photo).values.mean()
    with pytest.raises(js.InputError, match="levels or phase"):
        jax.jit(lambda frame: system.recover(frame).values)(photo)
    with pytest.raises(js.InputError, match="levels or phase"):
        js.save(system, tmp_path)


def test_dumped_frames_give_the_cube_of_their_codes(model, codes, capsys):
    Path("frames/older").mkdir(parents=True)
    tifffile.imwrite("frames/picture.tif", codes)
    np.pad(codes, [(3, 0), (1, 4)]).astype("<u2").tofile("frames/sensor.raw")
    codes.astype("<u2").tofile("frames/active.RAW")
    spectral.envi.save_image("frames/envi.hdr", codes, interleave="bil", byteorder=1)
    js.write_cube("frames/result.hdr", SCENE)
    for name in ("notes.dat", "notes.hdr"):
        Path("frames", name).write_text("Not ENVI")
    run("reconstruct", "frames", "--model", model, "--out", "cubes")
    assert "subfolders are not read: older" in capsys.readouterr().err
    cubes = {path.stem: np.load(path) for path in Path("cubes").glob("*.npy")}
    assert set(cubes) == {"picture", "sensor", "active", "envi"}
    for cube in cubes.values():
        np.testing.assert_array_equal(cube, js.load(model).recover(codes).values)


def test_a_dump_that_is_no_frame_is_named_and_none_is_written_over(model, codes, capsys):
    def refusal(name, *flags):
        return refused(capsys, "reconstruct", name, "--model", model, *flags)

    codes[1:].tofile("short.raw")
    assert "not one frame of 163 x 165" in refusal("short.raw")
    assert "size is not known" in refused(capsys, "demosaic", "short.raw", "--tile", "2x2")
    codes.astype(">u2").tofile("swapped.raw")
    assert "full scale" in refusal("swapped.raw")
    js.write_cube("cube.hdr", SCENE)
    assert "31 bands" in refusal("cube.hdr", "--out", "out.npy")
    for suffix in dumps.SUFFIXES:
        spectral.envi.save_image(header := f"frame{suffix[1:]}.hdr", codes, ext=suffix)
        data = Path(header).with_suffix(suffix)
        assert "is an input" in refusal(data, "--out", header, "--overwrite")
        assert "is an input" in refusal(header, "--out", data.with_suffix(".img"), "--overwrite")
