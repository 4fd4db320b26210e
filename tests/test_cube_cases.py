"""Cubes that are easy to misread, and cubes that are larger than memory."""

import base64
import gzip
import json
import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import h5py
import hypothesis
import imagecodecs
import numpy as np
import pytest
import scipy.io
import tifffile
from hypothesis import strategies as st

from jaxspec.errors import InputError
from jaxspec.imaging import Operator, build_camera
from jaxspec.io import ondisk
from jaxspec.io.cubes import contents, read_cube, variables, write_cube
from jaxspec.io.cubes.read import CubeReader
from jaxspec.settings import CubeSettings
from jaxspec.spectra import VISIBLE, Cube, Curves, even_grid
from tests.commands import CASES, inspected, refused, run
from tests.test_cubes import CODES, GRID, MASK, STATED, VALUES, save_envi

CUBES, TRUTH = CASES / "cubes", np.load(CASES / "cubes/wave/truth.npy")
STATED_BANDS = ["--file-wavelengths", "400:700:10"]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ramp(height=4):
    row, column, band = np.indices((height, 5, 31))
    return 0.1 + 0.01 * row + 0.001 * column + 0.01 * band


def converted(*arguments):
    run("convert", arguments[0], "out.h5", "--overwrite", *arguments[1:])
    return read_cube(Path("out.h5"))


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("frame_offsets.hdr", [], ramp(8)),
        ("other_suffix.hdr", ["--scale", 10000], ramp()),
        ("other_suffix.cue", ["--scale", 10000], ramp()),
        ("grouped.nc", [], ramp()),
        ("flat_matrix.mat", STATED_BANDS, ramp()),
        ("wave/cf_big_factor.h5", [], TRUTH),
        ("wave/cf_per_band.h5", [], TRUTH),
        ("wave/with_string.mat", [], TRUTH),
        ("wave/gz.hdr", [], TRUTH),
        ("wave/comment.hdr", [], TRUTH),
        ("wave/by_gdal.hdr", [], TRUTH),
    ],
)
def test_it_is_read_right(name, flags, expected, capsys):
    cube = converted(CUBES / name, *flags)
    assert (cube.wavelengths, cube.mask) == (VISIBLE, None)
    np.testing.assert_allclose(cube.values, expected, atol=1e-4)
    assert inspected(capsys, CUBES / name, *flags)["shape"] == list(expected.shape)


@pytest.mark.parametrize("flags", [[], ["--no-data", "nan"]])
def test_bad_bands_are_left_out_and_mask_no_pixel(flags):
    cube = converted(CUBES / "dead_bands.tif", *flags)
    assert (len(cube.wavelengths), cube.mask) == (29, None)
    np.testing.assert_allclose(cube.values, ramp()[..., np.isin(VISIBLE, cube.wavelengths)], 1e-3)


def test_a_band_with_no_data_is_bad_even_if_nothing_lists_it():
    save_envi("x.hdr", np.where(np.arange(5) == 4, -1, VALUES), data_ignore_value=-1)
    cube = converted("x.hdr")
    assert (cube.wavelengths, cube.mask) == (GRID[:4], None)


def test_the_no_data_value_does_not_set_the_scale(capsys):
    path = CUBES / "wave/nodata65535.tif"
    assert "--scale" in refused(capsys, "convert", path, "out.h5")
    cube = converted(path, "--scale", 10000)
    assert np.sum(~cube.mask.any(axis=1)) == np.sum(~cube.mask.all(axis=1)) == 2
    np.testing.assert_allclose(cube.values[cube.mask], TRUTH[cube.mask], atol=1e-4)


def test_a_large_factor_is_asked_about_unless_it_is_neons(capsys):
    for name in ("scale_factor", "Scale_Factor"):
        with h5py.File(f"{name.islower()}.h5", "w") as file:
            file.create_dataset("cube", data=np.int16(10000 * VALUES)).attrs[name] = 10000
            file["wavelengths"] = GRID
    assert "if it is a divisor, give --scale 10000" in refused(capsys, "convert", "True.h5", "x.h5")
    for cube in (converted("True.h5", "--scale", 10000), converted("False.h5")):
        np.testing.assert_allclose(cube.values, VALUES, atol=1e-4)


def test_neons_factor_divides_each_band_by_its_own():
    factors = np.array([10000, 10000, 20000, 20000, 30000])
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("cube", data=np.int16(factors * VALUES)).attrs["Scale_Factor"] = factors
        file["wavelengths"] = GRID
    np.testing.assert_allclose(converted("x.h5").values, VALUES, atol=1e-4)


def test_netcdfs_dimensions_and_valid_range_are_applied():
    values = np.where(MASK[:5, :5, None], VALUES[:5, :5], 7)  # No size tells the axes apart.
    with h5py.File("x.nc", "w") as file:
        cube = file.create_dataset("rho", data=values.transpose(2, 1, 0))
        cube.attrs["valid_range"] = 0, 1
        for axis, name in enumerate(["wavelength", "x", "y"]):
            file.create_dataset(name, data=GRID).make_scale()
            cube.dims[axis].attach_scale(file[name])
    cube = converted("x.nc")
    np.testing.assert_array_equal(cube.mask, MASK[:5, :5])
    np.testing.assert_allclose(cube.values[cube.mask], values[cube.mask], 1e-6)


def test_samsons_matrix_is_folded_as_its_abundances_are(real_data):
    path = real_data / "samples/cubes/Samson.mat"
    cube, stored = read_cube(path, CubeSettings("401:889:3.148")), scipy.io.loadmat(path)
    mixed = (stored["S_GT"] @ stored["GT"]).reshape(-1, 156)
    spectra = cube.values.reshape(-1, 156)
    cosines = np.sum(mixed * spectra, 1) / np.linalg.norm([mixed, spectra], axis=2).prod(axis=0)
    assert np.median(cosines) > 0.99


def test_daylight_radiance_is_neutral():
    run("simulate", CUBES / "daylight.hdr", "--camera", "srgb", "--out", "x.npy")
    run("view", CUBES / "daylight.hdr")
    shown = re.search(r"image/png;base64,([^\"]*)", Path("daylight.html").read_text())[1]
    for image in (255 * np.load("x.npy"), imagecodecs.png_decode(base64.b64decode(shown))):
        assert image.mean() > 50
        assert np.ptp(image, axis=2).max() <= 1.01


def test_a_npy_cube_keeps_its_wavelengths(capsys):
    grid = even_grid(420, 720, 10)
    write_cube(Path("x.h5"), Cube(TRUTH, grid, "radiance"))
    run("convert", "x.h5", "x.npy")
    assert (read_cube(Path("x.npy")).wavelengths, converted("x.npy").quantity) == (grid, "radiance")
    assert "420-720 nm" in refused(capsys, "simulate", "x.npy", "--model", "srgb", "--out", "y.npy")


@pytest.mark.parametrize("name", ["bsq.hdr", "v5.mat", "imagej.tif", "named"])
def test_a_mask_file_applies_to_any_format(name):
    STATED[name](Path(name))
    imagecodecs.imwrite("mask.png", np.uint8(255 * MASK))
    np.testing.assert_array_equal(converted(name, "--mask", "mask.png").mask, MASK)
    np.testing.assert_array_equal(converted(name, "--mask", "not:mask.png").mask, ~MASK)


@pytest.mark.parametrize(
    "command",
    [
        "convert x.hdr out.h5 --variable cube",
        "convert x.hdr out.h5 --mask missing.png",
        "inspect x.hdr --unit percent",
        "inspect x.hdr --curve red",
        "inspect x.png --scale 2",
        "design --scale 2",
        "design --unit percent",
        "design --sheet gels",
        "evaluate --model srgb --scenes synthetic --white x.hdr",
        "evaluate --model srgb --scenes x.hdr --variable cube",
        "reconstruct x.png --model srgb --out x.h5 --format mat",
        "reconstruct x.png --model srgb --illuminant a",
        "design --pattern bayer --count 4",
    ],
)
def test_a_flag_that_does_not_apply_is_refused(command, capsys):
    save_envi("x.hdr")
    imagecodecs.imwrite("x.png", np.uint8(255 * VALUES[..., :3]))
    assert command.split()[-2] in refused(capsys, *command.split())


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"read procedures": "{mine}"}, "read procedures"), ({"file type": "TIFF"}, "file type")],
)
def test_an_envi_field_that_cannot_be_applied_is_named(fields, cause, capsys):
    save_envi("x.hdr")
    with Path("x.hdr").open("a") as file:
        file.writelines(f"{key} = {value}\n" for key, value in fields.items())
    assert cause in refused(capsys, "convert", "x.hdr", "out.h5")


def test_envis_frame_offsets_of_both_kinds_under_compression():
    save_envi("x.hdr", CODES, reflectance_scale_factor=65535)
    rows = np.pad(CODES.swapaxes(1, 2), [(0, 0), (0, 0), (1, 2)], constant_values=7)
    frames = np.pad(rows.reshape(18, -1), [(0, 0), (3, 4)], constant_values=7)
    Path("x.img").write_bytes(gzip.compress(frames.tobytes()))
    with Path("x.hdr").open("a") as file:
        file.write(
            "major frame offsets = {6, 8}\nminor frame offsets = {2, 4}\nfile compression = 1"
        )
    np.testing.assert_allclose(converted("x.hdr").values, VALUES, atol=1e-6)


@pytest.mark.parametrize("size", [(18, 17), (6, 17), (6, 8)])
def test_a_white_references_mask_marks_its_panel(size):
    light, panel = np.linspace(0.4, 0.8, 5), np.indices(size)[1] < size[1] / 2
    write_cube(Path("x.hdr"), Cube(VALUES * light, GRID))
    write_cube(
        Path("white.hdr"),
        Cube(panel[..., None] * light + 0.01 * ~panel[..., None], GRID, mask=panel),
    )
    cube = converted("x.hdr", "--white", "white.hdr")
    assert cube.mask is None
    np.testing.assert_allclose(cube.values, VALUES, atol=1e-6)


def test_a_white_reference_is_scaled_to_the_cubes_exposure(capsys):
    save_envi("x.hdr", 100 + 4000 * VALUES, tint=20, gain=1)
    save_envi("dark.hdr", np.full((2, 17, 5), 100.0), tint=20)
    for name, gain in (("white.hdr", 1), ("louder.hdr", 2)):
        save_envi(name, np.full((2, 17, 5), 2100.0), tint=10, gain=gain)
    cube = converted("x.hdr", "--white", "white.hdr", "--dark", "dark.hdr")
    np.testing.assert_allclose(cube.values, VALUES, atol=1e-6)
    assert "'gain'" in refused(capsys, "convert", "x.hdr", "y.h5", "--white", "louder.hdr")


@pytest.mark.skipif(not shutil.which("gdalinfo"), reason="needs GDAL")
def test_gdal_sees_every_band_with_its_wavelength():
    write_cube(Path("x.tif"), Cube(VALUES, GRID))
    found = json.loads(subprocess.check_output(["gdalinfo", "-json", "x.tif"]))
    assert tuple(float(band["metadata"][""]["wavelength"]) for band in found["bands"]) == GRID
    options = ["-q", "-co", "TILED=YES", "-co", "COMPRESS=DEFLATE"]
    subprocess.run(["gdal_translate", *options, "x.tif", "y.tif"], check=True)
    np.testing.assert_allclose(converted("y.tif").values, VALUES, 1e-6)


def test_values_that_do_not_fit_their_labels_are_refused_in_python():
    filters = Curves(np.eye(3, 5), GRID, ("a", "b", "c"))
    for mistake in (
        lambda: Cube(VALUES, VISIBLE),
        lambda: Curves(np.eye(3, 5), GRID, ("a", "b")),
        lambda: build_camera(filters, np.array([[0, 1], [2, 3]])),
        lambda: Operator(np.eye(3, 5), np.array([[0, -1]]))(VALUES),
    ):
        with pytest.raises(InputError):
            mistake()


def save_chunked(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("cube", data=VALUES, chunks=(18, 17, 1), compression="gzip")
        file["wavelengths"] = GRID


def save_tiled(path):
    options = {"tile": (16, 16), "compression": "zlib", "metadata": {"wavelengths": GRID}}
    tifffile.imwrite(path, VALUES, photometric="minisblack", planarconfig="contig", **options)


LARGE = STATED | {"chunked.h5": save_chunked, "tiled.tif": save_tiled}


@pytest.mark.parametrize("name", LARGE)
def test_each_form_gives_the_same_cube_when_it_is_too_large_for_memory(name, monkeypatch):
    LARGE[name](Path(name))
    monkeypatch.setattr(contents, "STRIP_VALUES", 400)
    monkeypatch.setattr(ondisk, "_LARGEST_IN_MEMORY", 0)
    monkeypatch.setattr(variables, "_CHUNK_CACHE", 0)
    np.testing.assert_allclose(converted(name).values, VALUES, atol=1e-6)


@st.composite
def forward_slices(draw, size):
    start = draw(st.integers(0, size - 1))
    return slice(start, draw(st.integers(start + 1, size)), draw(st.integers(1, 4)))


@pytest.mark.parametrize("largest_map", [2000, 2**26])
@hypothesis.given(st.tuples(*map(forward_slices, (5, 3, 3000))), st.integers(0, 3))
def test_any_box_of_a_file_is_numpys(tmp_path_factory, largest_map, box, axes):
    box = box[:axes]
    values = np.arange(45_000, dtype=">u4").reshape(5, 3, 3000)
    values.tofile(path := tmp_path_factory.mktemp("box") / "values")
    array = ondisk.DiskArray(path, values.shape, values.dtype)
    with mock.patch.object(ondisk, "_LARGEST_MAP", largest_map):
        np.testing.assert_array_equal(array[box], values[box])
        array[box] = values[box] = 2 * values[box]
    np.testing.assert_array_equal(np.fromfile(path, ">u4"), values.ravel())


def test_a_file_that_is_cut_short_after_it_was_opened_is_refused():
    save_envi("x.hdr")
    reader = CubeReader(Path("x.hdr"), CubeSettings(), None, assume_grid=False)
    Path("x.img").write_bytes(bytes(100))
    with pytest.raises(InputError, match="x.hdr: .*cut short"):
        reader.cube()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory, and sparse files")
@pytest.mark.slow
def test_a_cube_that_is_larger_than_memory_is_inspected_viewed_and_converted():
    lines, samples, bands = 3000, 1000, 211  # 2.5 GB, under a limit of 2 GB.
    save_envi("x.hdr", np.full((1, samples, bands), 0.5, np.float32), wavelength=range(385, 807, 2))
    Path("x.hdr").write_text(Path("x.hdr").read_text().replace("lines = 1\n", f"lines = {lines}\n"))
    with Path("x.img").open("r+b") as file:
        file.truncate(4 * lines * samples * bands)

    def capped(*arguments):
        limit = f"import resource; resource.setrlimit({resource.RLIMIT_AS}, (2**31, 2**31))"
        program = f"{limit}; from jaxspec.cli import program; program()"
        return subprocess.check_output([sys.executable, "-c", program, *arguments])

    found = json.loads(capped("inspect", "x.hdr", "--json"))
    assert (found["range"], found["zeros"]) == ([0, 0.5], (lines - 1) * samples * bands)
    capped("view", "x.hdr")
    assert "3000 high, 1000 wide" in Path("x.html").read_text()
    capped("convert", "x.hdr", "out.npy", "--wavelengths", "400:700:50")
    np.testing.assert_allclose(np.load("out.npy").mean(axis=(1, 2))[[0, -1]], [0.5, 0], 1e-5)


def test_running_out_of_memory_is_not_called_damage(capsys, monkeypatch):
    STATED["v5.mat"](Path("x.mat"))
    monkeypatch.setattr(scipy.io, "loadmat", lambda _: np.empty(2**60, np.uint8))
    assert "out of memory (while reading x.mat)" in refused(capsys, "inspect", "x.mat")


def test_hdf5s_units_and_slope_apply_and_a_doubtful_mask_or_reference_is_refused(capsys):
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("cube", data=50 * VALUES).attrs.update(Slope=2, units="percent")
        file["wavelengths"], file["shadow_mask"] = GRID, ~MASK
    assert "not:NAME" in refused(capsys, "inspect", "x.h5")
    cube = converted("x.h5", "--mask", "not:shadow_mask")
    np.testing.assert_allclose(cube.values, VALUES, 1e-6)
    flags = ["--mask", "none", "--white", "x.h5"]
    assert "its own reference" in refused(capsys, "convert", "x.h5", "y.h5", *flags)


@pytest.mark.skipif(not shutil.which("gdal_translate"), reason="needs GDAL")
@pytest.mark.parametrize("inside", ["YES", "NO"])
def test_gdals_mask_band_applies_and_a_given_scale_replaces_its_own(inside):
    write_cube(Path("x.tif"), Cube(10000 * VALUES * MASK[..., None], GRID))
    options = f"-q -a_scale 0.0001 -mask 1 --config GDAL_TIFF_INTERNAL_MASK {inside}".split()
    subprocess.run(["gdal_translate", *options, "x.tif", "y.tif"], check=True)
    for cube in (converted("y.tif"), converted("y.tif", "--scale", 10000)):
        np.testing.assert_array_equal(cube.mask, MASK)
        np.testing.assert_allclose(cube.values[MASK], VALUES[MASK], 1e-5)
