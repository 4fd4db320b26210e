"""Cubes in and out. Files are written, and our own read back, by other libraries."""

import json
import resource
import shutil
from xml.etree import ElementTree

import h5py
import imagecodecs
import numpy as np
import pytest
import scipy.io
import spectral.io.envi as envi
import tifffile
from PIL import Image

from jaxspec.datasets.scenes import find_scenes, split_scenes
from jaxspec.errors import InputError
from jaxspec.io.cubes import read_cube, write, write_cube
from jaxspec.settings import CubeSettings
from jaxspec.spectra import VISIBLE, Cube, even_grid
from tests.commands import refused, run, save_v73

GRID = (450.0, 500.0, 550.0, 600.0, 650.0)
VALUES = np.random.default_rng(0).integers(0, 65536, (18, 17, 5)) / 65535
CODES = np.uint16(np.rint(VALUES * 65535))
MASK = np.arange(18 * 17).reshape(18, 17) % 7 > 0


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_envi(path, values=VALUES, interleave="bil", byteorder=0, **fields):
    fields = {"wavelength": GRID} | {key.replace("_", " "): v for key, v in fields.items()}
    envi.save_image(str(path), values, interleave=interleave, byteorder=byteorder, metadata=fields)


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def save_bands(path, name="band_{nm:g}nm.png", codes=CODES):
    path.mkdir(parents=True)
    for n, nm in enumerate(GRID):
        imagecodecs.imwrite(path / name.format(nm=nm, n=n + 8), codes[..., n].copy())


def save_pages(path):
    first, *rest = (Image.fromarray(CODES[..., n]) for n in range(5))
    first.save(path, save_all=True, append_images=rest)


def append_pages(path):
    for n in range(5):
        tifffile.imwrite(path, CODES[..., n], append=True)


def save_packed(path):
    with h5py.File(path, "w") as file:
        file["cube"] = np.int16(CODES - 32768.0)
        file["cube"].attrs.update(scale_factor=1 / 65535, add_offset=32768 / 65535, wavelength=GRID)


def save_geotiff(path):
    text = "".join(
        f'<Item name="wavelength" sample="{band}">{nm}</Item>'
        f'<Item name="SCALE" sample="{band}" role="scale">{1 / 655350}</Item>'
        for band, nm in enumerate(GRID)
    )
    tags = [(42112, "s", 0, f"<GDALMetadata>{text}</GDALMetadata>")]
    tifffile.imwrite(
        path, 10 * np.uint32(CODES), photometric="minisblack", planarconfig="contig", extratags=tags
    )


STATED = {
    "packed.h5": save_packed,
    "geo.tif": save_geotiff,
    "two numbers": lambda p: save_bands(p, "b{n}_{nm:g}.png"),
    "v5.mat": lambda p: scipy.io.savemat(
        p, {"hsi": VALUES, "Wavelength": GRID, "rgb": VALUES[..., :3]}
    ),
    "struct.mat": lambda p: scipy.io.savemat(
        p, {"s": {"data": VALUES, "lambda": np.array(GRID) / 1e3}}
    ),
    "v73.MAT": lambda p: save_v73(p, {"x": VALUES, "bands": np.array([GRID])}),
    "first.h5": lambda p: save_hdf5(p, **{"a/cube": VALUES.transpose(2, 0, 1), "a/wl": GRID}),
    "descending.npz": lambda p: np.savez(p, data=VALUES[..., ::-1], wavelengths=GRID[::-1]),
    "bsq.hdr": lambda p: save_envi(p, interleave="bsq", byteorder=1),
    "bip.hdr": lambda p: save_envi(
        p,
        np.float32(VALUES),
        "bip",
        wavelength=np.array(GRID) / 1e3,
        wavelength_units="Micrometers",
    ),
    "scaled.hdr": lambda p: save_envi(p, CODES, byteorder=1, reflectance_scale_factor=65535),
    "imagej.tif": lambda p: tifffile.imwrite(
        p, CODES.transpose(2, 0, 1), imagej=True, metadata={"Labels": [f"{nm:g} nm" for nm in GRID]}
    ),
    "named": save_bands,
    "numbers": lambda p: save_bands(p, "2024_{nm:g}.TIF"),
}
UNSTATED = {
    "plain.npy": lambda p: np.save(p, np.asfortranarray(VALUES)),
    "plain.mat": lambda p: scipy.io.savemat(p, {"x": VALUES, "bands": np.arange(1, 6)}),
    "pages.tif": save_pages,
    "appended.tif": append_pages,
    "rows.tif": lambda p: tifffile.imwrite(p, VALUES, photometric="minisblack"),
    "samples.tif": lambda p: tifffile.imwrite(
        p, CODES, photometric="minisblack", planarconfig="contig"
    ),
    "counted": lambda p: save_bands(p, "b{n}.png"),
    "frames": lambda p: save_bands(p, "IMG_4{n:02}.png"),
}


@pytest.mark.parametrize("name", [*STATED, *UNSTATED])
def test_each_form_gives_the_same_cube(name, tmp_path):
    path, settings = tmp_path / name, CubeSettings()
    (STATED | UNSTATED)[name](path)
    if name in UNSTATED:
        with pytest.raises(InputError, match="give `(file_wavelengths|axes)`"):
            read_cube(path)
        settings = CubeSettings(file_wavelengths="450:650:50")
    cube = read_cube(path, settings)
    assert cube.wavelengths == GRID
    np.testing.assert_allclose(cube.values, VALUES, atol=1e-6)


@pytest.mark.parametrize("side", [5, 17])
def test_a_square_v73_cube_is_not_transposed(side, tmp_path):
    save_v73(tmp_path / "x.mat", {"cube": VALUES[:side, :side], "bands": np.array([GRID])})
    np.testing.assert_allclose(read_cube(tmp_path / "x.mat").values, VALUES[:side, :side], 1e-6)


@pytest.mark.parametrize(
    ("arrays", "asked", "flags"),
    [
        ({"a": VALUES, "b": 0 * VALUES}, "--variable", ["--variable", "a"]),
        ({"a": CODES}, "--scale", ["--scale", 65535]),
        ({"a": 100 * VALUES}, "--scale", ["--scale", 100]),
        ({"a": VALUES[:5].transpose(2, 1, 0)}, "--axes", ["--axes", "bwh"]),
        ({"a": VALUES, "mask_a": MASK, "mask_b": MASK}, "--mask", ["--mask", "none"]),
        ({"a": VALUES, "bad_mask": ~MASK}, "not:NAME", ["--mask", "not:bad_mask"]),
        ({"a": np.where(MASK[..., None], VALUES, np.nan)}, "--no-data nan", ["--no-data", "nan"]),
        ({"a": np.where(MASK[..., None], VALUES, -9999)}, "--no-data", ["--no-data", "-9999"]),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(arrays, asked, flags, capsys, tmp_path):
    np.savez("x.npz", wavelengths=GRID, **arrays)
    assert asked in refused(capsys, "convert", "x.npz", "out.npy")
    run("convert", "x.npz", "out.npy", *flags)
    np.testing.assert_allclose(np.load("out.npy")[:5][MASK[:5]], VALUES[:5][MASK[:5]], atol=1e-6)


def test_twelve_bits_in_sixteen_and_a_missing_band_are_not_passed_over(tmp_path):
    save_bands(tmp_path / "dim", codes=CODES >> 4)
    with pytest.raises(InputError, match="`scale`"):
        read_cube(tmp_path / "dim")
    save_bands(tmp_path / "gap", "b{n}.png")
    (tmp_path / "gap/b10.png").unlink()
    with pytest.raises(InputError, match="after b9.png is missing"):
        read_cube(tmp_path / "gap")
    save_bands(tmp_path / "odd")
    (tmp_path / "odd/band_550nm.png").rename(tmp_path / "odd/band_550nm_again.png")
    with pytest.raises(InputError, match="again.png seems to be a band"):
        read_cube(tmp_path / "odd")


def test_envi_with_no_byte_order_is_little_endian_unless_it_plainly_is_not(tmp_path):
    smooth = np.uint16(np.arange(VALUES.size).reshape(VALUES.shape))
    for order in (0, 1):
        header = tmp_path / f"{order}.hdr"
        save_envi(header, smooth, "bip", order)
        header.write_text(header.read_text().replace(f"byte order = {order}\n", ""))
    np.testing.assert_array_equal(read_cube(tmp_path / "0.img", any_scale=True).values, smooth)
    with pytest.raises(InputError, match="byte order = 1"):
        read_cube(tmp_path / "1.hdr")


def test_envi_gains_bad_bands_and_ignored_values(tmp_path):
    fields = {"data_gain_values": [2] * 5, "bbl": [1, 1, 0, 1, 1], "data_ignore_value": -1}
    save_envi(tmp_path / "x.hdr", np.where(MASK[..., None], VALUES / 2, -1), **fields)
    cube = read_cube(tmp_path / "x.hdr")
    assert cube.wavelengths == (450, 500, 600, 650)
    np.testing.assert_array_equal(cube.mask, MASK)
    np.testing.assert_allclose(cube.values[MASK], VALUES[MASK][:, [0, 1, 3, 4]], 1e-6)


@pytest.mark.parametrize("lines", [18, 3])
def test_references_turn_counts_into_reflectance(lines, tmp_path):
    dark, white = (np.ones((18, 1, 1)) * (level + 100 * VALUES[0]) for level in (64, 3000))
    for name, counts in (
        ("x", dark + VALUES * (white - dark)),
        ("d", dark[:lines]),
        ("w", white[:lines]),
    ):
        save_envi(f"{name}.hdr", counts)
    cube = read_cube(tmp_path / "x.hdr", CubeSettings(white="w.hdr", dark="d.hdr"))
    assert cube.quantity == "reflectance"
    np.testing.assert_allclose(cube.values, VALUES, atol=1e-6)
    with pytest.raises(InputError, match="swapped"):
        read_cube(tmp_path / "x.hdr", CubeSettings(white="d.hdr", dark="w.hdr"))


def test_resampling_averages_and_takes_an_edge_but_invents_no_band(tmp_path):
    fine = np.arange(401.5, 705)
    np.savez("x.npz", cube=np.ones((2, 2, 1)) * (fine // 1 % 2), wavelengths=fine)
    np.testing.assert_allclose(read_cube(tmp_path / "x.npz", grid=VISIBLE).values, 0.5, atol=1e-6)
    with pytest.raises(InputError, match="cannot give bands"):
        read_cube(tmp_path / "x.npz", grid=even_grid(390, 700, 10))
    np.savez("x.npz", cube=np.ones((2, 2, 244)), wavelengths=np.delete(fine, np.s_[100:160]))
    with pytest.raises(InputError, match="no usable bands between 500.5 and 561.5"):
        read_cube(tmp_path / "x.npz", grid=VISIBLE)


def test_harvards_layout(tmp_path):
    ref, sensitivity = VALUES[..., :1] * np.ones(31) / 20, np.linspace(0.1, 1, 31)
    scipy.io.savemat("img1.mat", {"ref": ref, "lbl": MASK})
    np.savetxt("calib.txt", sensitivity[None])
    with pytest.raises(InputError, match="420-720 nm"):
        find_scenes(".", VISIBLE)[0].load()
    cube = find_scenes(".", even_grid(420, 720, 10))[0].load()
    assert cube.quantity == "radiance"
    np.testing.assert_array_equal(cube.mask, MASK)
    np.testing.assert_allclose(
        cube.values, ref / sensitivity / (ref / sensitivity)[MASK].max(), 1e-5
    )


def test_icvls_layout(tmp_path):
    save_v73(
        tmp_path / "x.mat",
        {"rad": 4095 * VALUES, "bands": np.array([GRID]), "rgb": VALUES[..., :3]},
    )
    np.testing.assert_allclose(read_cube(tmp_path / "x.mat").values, VALUES, 1e-5)


def test_a_folder_of_mixed_forms_is_read_scene_by_scene(tmp_path):
    for name in ("v5.mat", "bsq.hdr", "named", "imagej.tif"):
        STATED[name](tmp_path / name)
    (tmp_path / "capture").mkdir()
    save_envi("capture/deep.hdr", VALUES / 2)
    save_envi("capture/WHITEREF_deep.hdr")
    scenes = find_scenes(".", GRID)
    assert sorted(scene.name for scene in scenes) == [
        "bsq",
        "deep",
        "imagej",
        "named",
        "v5",
    ]
    assert all(scene.load().values.shape == VALUES.shape for scene in scenes)
    with pytest.raises(InputError, match="too few scenes"):
        split_scenes("capture", GRID)


def independently(path):
    """Values and wavelengths."""
    if path.suffix == ".hdr":
        image = envi.open(str(path))
        return image.open_memmap(), image.bands.centers
    if path.suffix == ".tif":
        with tifffile.TiffFile(path) as file:
            [page] = file.pages  # GDAL takes further pages for other images, not for bands.
            items = ElementTree.fromstring(page.tags["GDAL_METADATA"].value)
            stated = [float(item.text) for item in items.findall("Item[@name='wavelength']")]
        return np.moveaxis(imagecodecs.tiff_decode(path.read_bytes()), 0, 2), stated  # By libtiff.
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            return file["cube"][()].T if path.suffix == ".mat" else file["cube"][()], file[
                "wavelengths"
            ][()]
    if path.suffix == ".mat":
        return scipy.io.loadmat(path)["cube"], scipy.io.loadmat(path)["wavelengths"]
    return np.load(path), GRID


@pytest.mark.parametrize("name", ["x.hdr", "x.mat", "large.mat", "x.h5", "x.tif", "x.npy"])
def test_every_writers_strips_open_elsewhere_and_here(name, tmp_path, monkeypatch):
    if name == "large.mat":
        monkeypatch.setattr(write, "_LARGEST_V5", 0)
    path, values = tmp_path / name, np.float32(3 * VALUES - 1)
    with write.cube_writer(path, write.Layout(MASK, GRID, "radiance")) as put:
        for top in (0, 7, 14):
            put(top, values[top : top + 7])
    found, wavelengths = independently(path)
    no_data = path.suffix in (".hdr", ".tif") and ~MASK[..., None]
    np.testing.assert_array_equal(found, np.where(no_data, np.nan, values))
    assert tuple(np.ravel(wavelengths)) == GRID
    if path.suffix == ".mat":
        assert scipy.io.matlab.matfile_version(path)[0] == 1 + (name == "large.mat")
    cube = read_cube(path, grid=GRID)
    np.testing.assert_array_equal(cube.values, np.where(no_data, 0, values))
    np.testing.assert_array_equal(cube.mask, MASK)
    assert cube.quantity == "radiance"
    write_cube(path, Cube(values, GRID))
    assert read_cube(path, grid=GRID).mask is None


@pytest.mark.parametrize(
    "name",
    [
        "v5.mat",
        "v73.MAT",
        "first.h5",
        "descending.npz",
        "bsq.hdr",
        "imagej.tif",
        "plain.npy",
        "pages.tif",
        "named",
    ],
)
@pytest.mark.parametrize("kept", [0, 0.02, 0.6])
def test_a_truncated_file_gets_one_line_and_no_output(name, kept, tmp_path, capsys):
    (STATED | UNSTATED)[name](tmp_path / name)
    cut = tmp_path / {"bsq.hdr": "bsq.img", "named": "named/band_550nm.png"}.get(name, name)
    cut.write_bytes(cut.read_bytes()[: int(kept * cut.stat().st_size)])
    before = set(tmp_path.iterdir())
    assert name in refused(capsys, "inspect", name)
    assert name in refused(capsys, "convert", name, "out.h5", "--file-wavelengths", "450:650:50")
    assert set(tmp_path.iterdir()) == before


def test_a_header_that_claims_too_much_is_refused_before_allocating(tmp_path, capsys):
    save_envi(header := tmp_path / "x.hdr")
    header.write_text(header.read_text().replace("lines = 18", "lines = 900000000"))
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("cube", (20_000, 3000, 31), "f4", chunks=(1, 1, 31))
    with (tmp_path / "x.npy").open("wb") as file:
        claim = {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6, 31)}
        np.lib.format.write_array_header_1_0(file, claim)
    for name in ("x.hdr", "x.h5", "x.npy"):
        assert "its header claims" in refused(capsys, "inspect", name)


@pytest.mark.parametrize("out", ["out.hdr", "out.h5", "out.mat", "out.tif", "out.npy"])
def test_a_full_disk_gets_one_line_and_leaves_nothing(out, tmp_path, capsys):
    np.save("x.npy", np.zeros((200, 200, 31), np.float32))
    run("inspect", "x.npy")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))
    try:
        line = refused(capsys, "convert", "x.npy", out, "--wavelengths", "400:700:10")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert line.startswith("jaxspec: out.")
    assert [path.name for path in tmp_path.iterdir()] == ["x.npy"]


def test_no_part_of_an_input_is_overwritten(tmp_path, capsys):
    save_envi("x.hdr")
    assert "x.hdr: is an input" in refused(capsys, "convert", "x.img", "x.raw", "--overwrite")
    shutil.copy("x.img", "y.img")
    assert "y.img: exists" in refused(capsys, "convert", "x.hdr", "y.hdr")


def test_inspect_states_what_is_stored(capsys):
    values = VALUES.copy()
    values[0, 0], values[1, 1, :2] = 0, np.nan
    save_envi("x.hdr", values, "bsq")
    run("inspect", "x.hdr", "--json")
    found = json.loads(capsys.readouterr().out)
    expected = {
        "shape": [18, 17, 5],
        "wavelengths": list(GRID),
        "axes": "bhw",
        "zeros": 5,
        "nans": 2,
    }
    assert found == found | expected | {"range": [0, np.nanmax(values)]}
    run("inspect", "x.hdr")
    assert "450 to 650 nm, 50 nm apart" in capsys.readouterr().out


def test_the_sample_cubes(real_data):
    folder = real_data / "samples/cubes"
    names = "4-22-22_right_same_B73_top_00", "white_reference_crop", "dark_reference_crop"
    x, white, dark = (
        np.fromfile(folder / f"{name}.raw", "<u2").reshape(31, 580, 43).swapaxes(1, 2).astype(float)
        for name in names
    )
    cube = read_cube(
        folder / f"{names[0]}.hdr",
        CubeSettings(white=str(folder / f"{names[1]}.hdr"), dark=str(folder / f"{names[2]}.raw")),
    )
    assert (cube.wavelengths[0], cube.wavelengths[-1]) == (366.551, 1048.421)
    np.testing.assert_allclose(
        cube.values[white > dark], (x - dark)[white > dark] / (white - dark)[white > dark], 1e-6
    )
    assert cube.mask is None or cube.mask.mean() > 0.9

    path = folder / "an_hsi_image_sub_for_demo.mat"
    cube, arrays = read_cube(path), scipy.io.loadmat(path)
    np.testing.assert_array_equal(cube.values, arrays["hsi_img_sub"])
    np.testing.assert_array_equal(cube.mask, arrays["mask_sub"])
    np.testing.assert_allclose(cube.wavelengths, arrays["wavelengths"].ravel(), atol=1e-3)

    path = folder / "d2_colorChecker30cm_dHyper.mat"
    with pytest.raises(InputError, match="`file_wavelengths`"):
        read_cube(path)
    cube = read_cube(path, CubeSettings(file_wavelengths="400:700:50"))
    np.testing.assert_array_equal(cube.values, scipy.io.loadmat(path)["I_hyper"])

    cube = read_cube(real_data / "cave/beads_ms")
    band = np.array(Image.open(real_data / "cave/beads_ms/beads_ms_10.png"))
    np.testing.assert_allclose(cube.values[..., cube.wavelengths.index(490)], band / 65535, 1e-6)


def test_fourteen_bits_in_sixteen_are_asked_about(tmp_path):
    for nm in (450, 550, 650):
        imagecodecs.imwrite(tmp_path / f"{nm}nm.png", np.full((4, 4), 16000, np.uint16))
    with pytest.raises(InputError, match="`scale`"):
        read_cube(tmp_path)


def test_a_cube_that_was_read_from_hdf5_can_be_written_to_it(tmp_path):
    write_cube(tmp_path / "first.h5", Cube(VALUES, GRID, "radiance"))
    write_cube(tmp_path / "second.h5", read_cube(tmp_path / "first.h5"))
    assert read_cube(tmp_path / "second.h5").quantity == "radiance"
