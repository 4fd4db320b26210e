"""Frames that are easy to misread, or that a model cannot explain."""

import re
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from jaxspec.cli import main
from jaxspec.datasets.standards import reflectances
from jaxspec.datasets.synthetic import dead_leaves
from jaxspec.errors import InputError
from jaxspec.io.cubes import read_cube
from jaxspec.io.frames import read_frame
from jaxspec.io.photos import read_photo
from jaxspec.settings import FrameSettings
from jaxspec.spectra import VISIBLE
from tests.commands import CASES, TINY_SEARCH, inspected, read, refused, run
from tests.test_frames import BYTES, CODES, LINEAR, MOSAIC, SRGB, linear

FRAMES = CASES / "frames"
SCENE = dead_leaves(7, reflectances(VISIBLE), 96)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("scene.npy", SCENE)


@pytest.fixture(scope="module")
def designed(tmp_path_factory):
    """A 2x2 mosaic with Wiener's reconstructor, for daylight and for tungsten light."""
    folder = tmp_path_factory.mktemp("run")
    run("design", "--illuminant", "d65", "a", *TINY_SEARCH, "--out", folder)
    return folder


def photographed(designed, light="d65"):
    run(
        "simulate", "scene.npy", "--model", designed, "--illuminant", light, "--out", f"{light}.npy"
    )
    return np.load(f"{light}.npy")


def recovered(frame, designed, *flags, light="d65"):
    np.save("frame.npy", frame)
    flags = ["--model", designed, "--illuminant", light, "--out", "cube.h5", "--overwrite", *flags]
    run("reconstruct", "frame.npy", *flags)
    return read_cube(Path("cube.h5"))


def psnr(estimate, truth):
    return -10 * np.log10(np.mean((estimate - truth) ** 2))


def test_adobe_rgb_is_known_by_its_exif_too():
    marked, embedded = (linear(FRAMES / f"adobe_by_{way}.jpg", SRGB) for way in ("exif", "icc"))
    np.testing.assert_allclose(marked, embedded, atol=0.005)
    assert (
        np.abs(linear(FRAMES / "adobe_by_exif.jpg", SRGB, encoding="srgb") - embedded).max() > 0.03
    )


def test_a_pngs_gamma_is_applied_and_an_unread_colour_space_is_named():
    grey = np.dstack([BYTES[..., 0]] * 3)
    for name, chunk, content in (
        ("x.png", b"gAMA", (55556).to_bytes(4)),
        ("p3.png", b"cICP", b"\x0c\x0d\0\1"),
    ):
        (chunks := PngImagePlugin.PngInfo()).add(chunk, content)
        Image.fromarray(grey).save(name, pnginfo=chunks)
    np.testing.assert_allclose(linear("x.png", SRGB), (grey / 255) ** 1.8, atol=0.006)
    with pytest.raises(InputError, match="cICP"):
        linear("p3.png", SRGB)


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_a_colour_image_of_fewer_bits_than_its_type_is_asked_about(bits):
    tifffile.imwrite("x.tif", CODES >> (16 - bits))
    with pytest.raises(InputError, match="`white_level`"):
        linear("x.tif", LINEAR)
    np.testing.assert_allclose(
        linear("x.tif", LINEAR, white_level=2**bits - 1), CODES / 65535, atol=0.005
    )


def test_a_monochrome_raw_file_is_a_frame(capsys):
    path = FRAMES / "mono.dng"
    found = inspected(capsys, path)
    assert (found["shape"], found["pattern"]) == ([64, 64], "none")
    np.testing.assert_allclose(
        linear(path, MOSAIC), (tifffile.imread(path) - 256) / 3839, atol=1e-6
    )
    assert "monochrome sensor" in refused(capsys, "reconstruct", path, "--model", "srgb")


@pytest.mark.parametrize("camera", [MOSAIC, LINEAR, SRGB])
def test_a_raw_files_levels_apply_once(camera):
    path = FRAMES / "dim.dng"
    np.testing.assert_allclose(linear(path, camera), 0.1, atol=1e-3)
    np.testing.assert_allclose(
        linear(path, camera, black_level=2048, white_level=16048), 0.1, atol=1e-3
    )
    np.testing.assert_allclose(
        linear(path, camera, black_level=1448, white_level=9448), 0.25, atol=1e-3
    )


def test_a_sensor_that_clips_below_its_white_level_is_seen_as_saturated():
    path, green = FRAMES / "clipped.dng", np.indices((64, 64)).sum(axis=0) % 2 == 1
    np.testing.assert_array_equal(read_frame(path, MOSAIC, FrameSettings()).clipped, green)
    assert read_frame(path, SRGB, FrameSettings()).clipped[..., 1].all()
    readings, _ = read_photo(path, FrameSettings(), VISIBLE)
    np.testing.assert_allclose(readings[32, 32], [6000 / 16383, 1, 6000 / 16383], atol=1e-3)
    assert not read_frame(FRAMES / "dim.dng", MOSAIC, FrameSettings()).clipped.any()


def test_the_pixels_that_clipped_readings_spoil_are_masked(designed, capsys):
    frame = 0.8 * photographed(designed)
    clean = recovered(frame, designed)
    frame[40:50, 30:44] = 1
    cube = recovered(frame, designed, "--uncertainty")
    assert clean.mask is None
    assert not cube.mask[40:50, 30:44].any()
    assert np.sum(~cube.mask) <= (10 + 2 * 5) * (14 + 2 * 5)
    changes = np.abs(cube.values - clean.values).max(axis=2)
    assert np.sum(changes[cube.mask] > 0.02) < np.sum(changes > 0.02) / 20
    assert f"{np.sum(~cube.mask):,} pixels are masked" in capsys.readouterr().out
    np.testing.assert_array_equal(np.isnan(np.load("cube.uncertainty.npy")), ~cube.mask)


def test_floats_that_pass_full_scale_unclipped_are_not_masked(designed):
    frame = photographed(designed)
    assert recovered(1.3 * frame / frame.max(), designed).mask is None


def test_a_blown_highlight_in_a_photo_is_masked():
    photo = np.full((48, 48, 3), 100, np.uint8)
    photo[:8, :8, 0] = 255
    imagecodecs.imwrite("photo.png", photo)
    run("reconstruct", "photo.png", "--model", "srgb", "--out", "cube.npy")
    mask = read_cube(Path("cube.npy")).mask
    assert not mask[:8, :8].any()
    assert mask[16:].all()


@pytest.mark.parametrize("crop", [(0, 1), (1, 0), (1, 1)])
def test_a_cropped_frame_is_asked_about_and_the_answer_mends_it(crop, designed, capsys):
    np.save("cropped.npy", frame := photographed(designed)[crop[0] :, crop[1] :])
    line = refused(capsys, "reconstruct", "cropped.npy", "--model", designed, "--illuminant", "d65")
    assert re.search(r"give --phase (\d) (\d)", line).groups() == tuple(map(str, crop))
    cube = recovered(frame, designed, "--phase", *crop)
    assert psnr(cube.values, SCENE[crop[0] :, crop[1] :]) > 28


def test_a_shifted_frame_gets_no_cube_even_among_right_ones_of_its_size(designed):
    frame = photographed(designed)
    Path("frames").mkdir()
    for n, each in enumerate([*5 * [frame[:-1]], frame[1:]]):
        np.save(f"frames/{n}.npy", each)
    flags = ["--model", str(designed), "--illuminant", "d65", "--out", "cubes"]
    assert main(["reconstruct", "frames", *flags]) != 0
    assert sorted(path.stem for path in Path("cubes").glob("*.npy")) == list("01234")


@pytest.mark.parametrize("seed", range(4))
def test_one_colour_or_pure_noise_is_no_reason_to_doubt_the_phase(seed, designed):
    random = np.random.default_rng(seed)
    np.save("scene.npy", np.ones((40, 40, 1)) * random.choice(reflectances(VISIBLE)))
    for frame in (photographed(designed), 0.9 * random.random((64, 64))):
        assert recovered(frame, designed).values.shape[:2] == frame.shape


def test_a_design_for_several_lights_reconstructs_under_each(designed, capsys):
    frame = photographed(designed, "a")
    assert "--illuminant d65 or a" in refused(capsys, "reconstruct", "a.npy", "--model", designed)
    right, wrong = (
        psnr(recovered(frame, designed, *flags, light=light).values, SCENE)
        # The wrong light may look like a wrong phase.
        for light, flags in (("A", []), ("d65", ["--phase", 0, 0]))
    )
    assert right == pytest.approx(read(designed, "metrics")["baselines"]["under a"]["psnr"], abs=2)
    assert wrong < right - 8
