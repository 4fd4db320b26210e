"""A camera's files, and `reconstruct` on them."""

import dataclasses
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from jaxspec.cli import main
from jaxspec.datasets import standards
from jaxspec.datasets.cameras import load_camera
from jaxspec.errors import InputError
from jaxspec.imaging import Encoding, decode
from jaxspec.imaging.mosaic import BAYER
from jaxspec.io.cubes import read_cube
from jaxspec.io.frames import read_frame
from jaxspec.settings import FrameSettings
from jaxspec.spectra import VISIBLE
from tests.commands import refused, run

CODES = np.random.default_rng(0).integers(0, 65536, (24, 32, 3), np.uint16)
BYTES = np.uint8(CODES >> 8)
SRGB, LINEAR = (load_camera(name, VISIBLE) for name in ("srgb", "nikon5100"))
MOSAIC = dataclasses.replace(LINEAR, tile=BAYER, encoding=Encoding())


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def linear(name, camera, **flags):
    frame = read_frame(Path(name), camera, FrameSettings(**flags))
    return np.asarray(decode(frame.encoding, np.float32(frame.values)))


def from_srgb(codes):
    return np.where(codes > 10, ((codes / 255 + 0.055) / 1.055) ** 2.4, codes / 255 / 12.92)


def png_chunk(kind, content):
    return (
        struct.pack(">I", len(content))
        + kind
        + content
        + struct.pack(">I", zlib.crc32(kind + content))
    )


def test_sixteen_bit_colour_keeps_sixteen_bits():
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in CODES)
    chunks = (
        (b"IHDR", struct.pack(">IIBBBBB", 32, 24, 16, 2, 0, 0, 0)),
        (b"IDAT", zlib.compress(rows)),
        (b"IEND", b""),
    )
    Path("x.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*each) for each in chunks))
    tifffile.imwrite("x.tif", CODES, compression="lzw")
    tifffile.imwrite(
        "planes.tif", CODES.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    )
    for name in ("x.png", "x.tif", "planes.tif"):
        np.testing.assert_allclose(65535 * linear(name, LINEAR), CODES, atol=0.01)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["x.jpg", "x.png"])
def test_a_photo_is_turned_as_its_exif_says(orientation, name):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(BYTES).save(name, exif=exif)
    expected = from_srgb(np.array(ImageOps.exif_transpose(Image.open(name))))
    np.testing.assert_allclose(linear(name, SRGB), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["x.png", "x.tif"])
def test_alpha_becomes_a_mask_unless_the_camera_has_four_channels(name):
    Image.fromarray(np.dstack([BYTES, BYTES[..., 0] // 128 * 255])).save(name)
    frame = read_frame(Path(name), SRGB, FrameSettings())
    np.testing.assert_array_equal(frame.values, BYTES)
    np.testing.assert_array_equal(frame.mask, BYTES[..., 0] >= 128)
    assert linear(name, load_camera("gaussian:4", VISIBLE), encoding="linear").shape == (24, 32, 4)


def test_a_colour_profile_is_honoured():
    adobe = imagecodecs.cms_profile("adobergb")
    Image.fromarray(BYTES).save("x.png", icc_profile=adobe)
    profiles = ImageCms.core.profile_frombytes(adobe), ImageCms.createProfile("sRGB")
    expected = np.array(
        ImageCms.profileToProfile(Image.fromarray(BYTES), *profiles, renderingIntent=1)
    )
    assert np.abs(linear("x.png", SRGB) - from_srgb(expected)).mean() < 0.002
    assert np.abs(from_srgb(BYTES) - from_srgb(expected)).mean() > 0.02


@pytest.mark.parametrize("name", ["x.jpg", "x.png", "tagged.tif"])
def test_a_photo_is_never_taken_as_linear(name):
    if name == "tagged.tif":
        tifffile.imwrite(name, CODES, iccprofile=imagecodecs.cms_profile("srgb"))
    else:
        Image.fromarray(BYTES).save(name)
        decoded = np.array(Image.open(name))
        np.testing.assert_allclose(
            linear(name, LINEAR, encoding="srgb"), from_srgb(decoded), atol=1e-6
        )
        np.testing.assert_allclose(
            linear(name, LINEAR, encoding="linear"), decoded / 255, atol=1e-6
        )
    with pytest.raises(InputError, match="`model` srgb.*`encoding`"):
        linear(name, LINEAR)


def test_levels_come_from_the_flags_or_the_model_and_are_never_guessed():
    counts = CODES[..., 0] >> 4
    imagecodecs.imwrite("x.png", counts)
    with pytest.raises(InputError, match="`white_level`"):
        linear("x.png", MOSAIC)
    expected = (counts - 64.0) / (4095 - 64)
    np.testing.assert_allclose(
        linear("x.png", MOSAIC, black_level=64, white_level=4095), expected, atol=1e-6
    )
    knowing = dataclasses.replace(MOSAIC, encoding=Encoding(bits=12, black=64 / 4095))
    np.testing.assert_allclose(linear("x.png", knowing), expected, atol=1e-6)
    np.save("x.npy", counts)
    imagecodecs.imwrite("shifted.png", counts << 4)
    tifffile.imwrite("one channel.tif", counts[..., None])
    for name in ("x.npy", "shifted.png", "one channel.tif"):
        np.testing.assert_allclose(linear(name, knowing), expected, atol=1e-6)
    imagecodecs.imwrite("x.png", CODES[..., 0].copy())
    with pytest.raises(InputError, match="full scale is 4095"):
        linear("x.png", knowing)


@pytest.mark.parametrize("mode", ["LAB", "YCbCr", "CMYK", "P"])
def test_other_colour_spaces_are_not_taken_as_rgb(mode):
    Image.fromarray(BYTES).convert(mode).save("x.tif")
    with pytest.raises(InputError, match="neither RGB nor grey"):
        linear("x.tif", SRGB)


def test_raw_gives_its_own_levels_and_phase():
    truth = np.array([0.5, 0.3, 0.1])[np.tile(BAYER[::-1], (32, 32))]
    tags = [
        (50706, "B", 4, (1, 4, 0, 0)),  # DNG's version, then its pattern and levels.
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (1, 2, 0, 1)),
        (50714, "H", 1, 256),
        (50717, "H", 1, 4095),
    ]
    tifffile.imwrite("x.dng", np.uint16(256 + truth * 3839), photometric="cfa", extratags=tags)
    np.testing.assert_allclose(linear("x.dng", MOSAIC), truth, atol=1e-3)
    assert read_frame(Path("x.dng"), MOSAIC, FrameSettings()).phase == (1, 0)
    np.testing.assert_allclose(linear("x.dng", LINEAR)[20, 20], [0.5, 0.3, 0.1], atol=1e-3)


def test_the_sample_frames(real_data):
    [mosaic], [photo] = ((real_data / "samples/frames").glob(kind) for kind in ("*.tif", "*.jpg"))
    np.testing.assert_allclose(
        linear(mosaic, MOSAIC), np.array(Image.open(mosaic)) / 255, atol=1e-6
    )
    np.testing.assert_allclose(linear(photo, SRGB), from_srgb(imagecodecs.imread(photo)), atol=0.02)


def test_the_packaged_model_turns_a_photo_into_a_cube(capsys):
    chart = standards.colour_checker().resample(VISIBLE).values.reshape(4, 6, 31)
    scene = np.kron(chart, np.ones((16, 16, 1)))
    np.save("scene.npy", scene)
    run("simulate", "scene.npy", "--model", "srgb", "--out", "stored.npy")
    Image.fromarray(np.uint8(np.rint(255 * np.load("stored.npy")))).save("photo.jpg", quality=95)
    run("reconstruct", "photo.jpg", "--model", "srgb", "--out", "cube.hdr")
    run("reconstruct", "photo.jpg", "--model", "srgb")
    values, envi = np.load("reconstructed/photo.npy"), read_cube("cube.hdr")
    assert np.array_equal(envi.mask, read_cube("reconstructed/photo.npy").mask)
    assert np.array_equal(values[envi.mask], envi.values[envi.mask])
    assert np.sqrt(np.mean((values - scene) ** 2)) < 0.06
    flags = ["--model", "srgb", "--out", "x", "--uncertainty"]
    assert "states none" in refused(capsys, "reconstruct", "photo.jpg", *flags)


def test_bad_files_in_a_folder_are_reported_and_the_rest_are_done(tmp_path, capsys):
    (folder := tmp_path / "in").mkdir()
    for name in ("a.jpg", "cut.jpg", "short.png", "z.jpg", "z.PNG"):
        Image.fromarray(BYTES).save(folder / name)
    for name in ("cut.jpg", "short.png"):
        (folder / name).write_bytes((folder / name).read_bytes()[:-300])
    Image.fromarray(BYTES[..., 0]).save(folder / "grey.png")
    huge = png_chunk(b"IHDR", struct.pack(">IIBBBBB", 90_000, 90_000, 8, 2, 0, 0, 0))
    (folder / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + huge)
    (folder / "notes.txt").write_text("not a frame")
    assert main(["reconstruct", "in", "--model", "srgb", "--out", "out", "--format", "h5"]) == 2
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "a.h5",
        "z.PNG.h5",
        "z.jpg.h5",
    ]
    causes = ["cut short", "3 channels", "claims 90000 x 90000", "cut short", "4 of 7 files failed"]
    lines = capsys.readouterr().err.splitlines()
    assert all(cause in line for cause, line in zip(causes, lines, strict=True))
    assert "exists" in refused(
        capsys, "reconstruct", "in/a.jpg", "--model", "srgb", "--out", "out/a.h5"
    )
