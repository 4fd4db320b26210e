"""Every channel at every pixel, from a frame and its tile's size alone."""

import imagecodecs
import numpy as np
import pytest
import rasterio
import spectral
import tifffile
from scipy.ndimage import map_coordinates

import jaxspec as js
from tests.commands import refused, run


def channels_of(cells, side=96):
    """A scene through band-passes of unlike gains, which `demosaic` is not told of."""
    cube = js.load_scenes("synthetic").test[0].load().values[:side, : side - 3]
    filters = js.band_passes(np.linspace(420, 680, cells), 60).values
    return cube @ np.float32(filters.T / filters.sum(axis=1) * np.linspace(0.3, 1, cells))


def mosaic(channels, tile):
    rows, cols = np.indices(channels.shape[:2])
    return channels[rows, cols, rows % tile[0] * tile[1] + cols % tile[1]]


def bilinear(frame, tile):
    rows, cols = np.indices(frame.shape)
    planes = [
        map_coordinates(
            frame[r :: tile[0], c :: tile[1]],
            [(rows - r) / tile[0], (cols - c) / tile[1]],
            order=1,
            mode="nearest",
        )
        for r, c in np.ndindex(tile)
    ]
    return np.dstack(planes)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.fixture(scope="module")
def truth():
    return channels_of(16)


@pytest.mark.parametrize(
    "tile", [(4, 4), (2, 3), *(pytest.param(t, marks=pytest.mark.slow) for t in [(2, 2), (6, 6)])]
)
def test_it_beats_bilinear_interpolation_and_keeps_each_reading(tile):
    truth = channels_of(tile[0] * tile[1])
    channels = js.demosaic(frame := mosaic(truth, tile), tile)
    assert rms(channels - truth) < 0.9 * rms(bilinear(frame, tile) - truth)
    np.testing.assert_array_equal(mosaic(channels, tile), frame)


def test_the_result_is_in_the_frames_unit_whatever_its_cells_gains(truth):
    gains = np.random.default_rng(0).uniform(500, 4000, 16)
    plain, codes = (js.demosaic(mosaic(truth * each, (4, 4)), (4, 4)) for each in (1, gains))
    assert rms(codes / gains - plain) < 0.1 * rms(plain - truth)


def test_white_and_dark_frames_take_out_vignetting_and_a_dead_pixel(truth):
    frame, (rows, cols) = mosaic(truth, (4, 4)), np.indices(truth.shape[:2])
    gain, dark = 0.8 - (rows + cols) / 600, np.full(frame.shape, 0.05)
    gain[41, 50] = 0
    ratio = js.demosaic(gain * frame + dark, (4, 4), white=gain + dark, dark=dark)
    assert rms(ratio - truth) < 1.05 * rms(js.demosaic(frame, (4, 4)) - truth)
    assert ratio[41, 50, 6] > 0.3 * truth[41, 50, 6]


def test_a_black_frame_and_a_blind_cell_stay_black(truth):
    assert np.abs(js.demosaic(np.zeros(truth.shape[:2]), (4, 4))).max() < 1e-9
    channels = js.demosaic(mosaic(truth * (np.arange(16) != 5), (4, 4)), (4, 4))
    assert np.abs(channels[..., 5]).max() < 1e-4 < channels[..., 6].mean()


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_the_command_writes_pythons_planes_for_other_programs(truth, tmp_path):
    codes = np.uint16(4095 * mosaic(truth, (4, 4)))
    imagecodecs.imwrite(tmp_path / "frame.png", codes)
    expected = js.demosaic(codes, (4, 4))
    for suffix in ("npy", "tif", "hdr", "h5", "mat"):
        run("demosaic", tmp_path / "frame.png", "--tile", "4x4", "--out", tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), expected)
    np.testing.assert_array_equal(spectral.open_image(str(tmp_path / "a.hdr"))[:, :, :], expected)
    with rasterio.open(tmp_path / "a.tif") as tif:
        np.testing.assert_array_equal(tif.read().transpose(1, 2, 0), expected)
        assert tif.descriptions[3] == "channel 3"
    for suffix in ("npy", "tif", "hdr", "h5", "mat"):
        cube = js.read_cube(tmp_path / f"a.{suffix}", file_wavelengths="400:700:20", scale=4095)
        np.testing.assert_allclose(4095 * cube.values, expected, atol=1e-2)


def test_a_sequence_gives_numbered_files_and_nothing_is_replaced(truth, tmp_path, capsys):
    frame = np.uint8(255 * mosaic(truth, (4, 4)))
    tifffile.imwrite(
        tmp_path / "video.tif", np.stack([frame, frame // 2]), photometric="minisblack"
    )
    command = "demosaic", tmp_path / "video.tif", "--tile", "4x4", "--out", tmp_path / "out"
    run(*command)
    second = np.load(tmp_path / "out/video_0001.npy")
    np.testing.assert_array_equal(second, js.demosaic(frame // 2, (4, 4)))
    assert "exists" in refused(capsys, *command)
    tifffile.imwrite(tmp_path / "video.tif", frame)
    run(*command, "--overwrite")
    assert [path.name for path in (tmp_path / "out").glob("*.npy")] == ["video.npy"]


@pytest.mark.parametrize(
    ("frame", "tile", "cause"),
    [
        (np.ones((32, 32)), 4, "`tile`"),
        (np.ones((32, 32)), (1, 1), "two cells or more"),
        (np.ones((32, 32)), (9, 9), "from 1 to 8"),
        (np.ones((7, 32)), (4, 4), "two tiles a side"),
        (np.ones((32, 32, 3)), (4, 4), "mosaic frames"),
        (np.full((32, 32), np.nan), (4, 4), "NaN"),
    ],
)
def test_a_mistake_is_named(frame, tile, cause, unchecked_shapes):
    with pytest.raises(js.InputError, match=cause):
        js.demosaic(frame, tile)
