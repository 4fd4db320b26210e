import shutil

import numpy as np
import pytest
from PIL import Image

from jaxspec.datasets.cameras import load_camera
from jaxspec.datasets.catalogues import load_catalogue
from jaxspec.datasets.scenes import find_scenes, split_scenes
from jaxspec.datasets.standards import reflectances
from jaxspec.datasets.synthetic import dead_leaves
from jaxspec.errors import InputError
from jaxspec.spectra import VISIBLE, Curves, even_grid


def curve(catalogue, name):
    return catalogue.filters.values[catalogue.filters.names.index(name)]


def test_the_narrow_bands_are_the_papers():
    np.testing.assert_allclose(load_catalogue(["narrow"], VISIBLE).filters.values, np.eye(31))


def test_generic_filters_are_as_named():
    grid = even_grid(400.0, 700.0, 1.0)
    catalogue = load_catalogue(["generic"], grid)
    at = np.isin(grid, [480, 530, 550, 570, 620])
    np.testing.assert_allclose(
        curve(catalogue, "Band-pass 550/40")[at], [0, 0.45, 0.9, 0.45, 0], atol=0.01
    )
    np.testing.assert_allclose(curve(catalogue, "Long-pass 480")[at], [0.45, *[0.9] * 4], atol=0.01)


def test_synthetic_scenes_are_seeded():
    palette = reflectances(VISIBLE)
    first, again, other = (dead_leaves(seed, palette, 48) for seed in (1, 1, 2))
    assert palette.shape == (313, 31)
    assert 0 <= first.min() < first.max() <= 1
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_folder_is_split_by_scene_and_copies_do_not_leak(tmp_path, grid):
    for n, name in enumerate("abc"):
        np.save(tmp_path / f"{name}.npy", np.full((16, 16, 16), n / 4))
    shutil.copy(tmp_path / "c.npy", tmp_path / "a_copy.npy")
    split = split_scenes(str(tmp_path), grid)
    assert [[scene.name for scene in part] for part in (split.train, split.test)] == [
        ["a", "b"],
        ["c"],
    ]
    assert [scene.name for scene in split_scenes(str(tmp_path), grid, ["a"]).test] == ["a"]
    (tmp_path / "a.npy").unlink()
    with pytest.raises(InputError, match="too few"):
        split_scenes(str(tmp_path), grid)


def test_a_cave_scene_with_a_missing_band_is_refused(tmp_path):
    for band in range(1, 31):
        (tmp_path / f"clay_ms_{band:02}.png").touch()
    with pytest.raises(InputError, match="30 bands"):
        find_scenes(str(tmp_path), VISIBLE)
    (tmp_path / "clay_ms_31.png").touch()
    with pytest.raises(InputError, match="clay_ms_01.png"):
        find_scenes(str(tmp_path), VISIBLE)[0].load()


@pytest.mark.parametrize(
    ("name", "count", "sample", "wavelength", "value"),
    [
        ("roscolux", 137, "#01 Light Bastard Amber", 410, (0.6165 + 0.5757) / 2),
        ("lee", 263, "L002 Rose Pink", 400, 0.65319),
        ("camspec", 84, "Canon 1DMarkIII G", 530, 1.0),
        ("rawtoaces", 156, "Nikon D5100 B", 460, (0.98065048 + 2 + 0.99640468) / 4),
    ],
)
def test_published_catalogues(real_data, name, count, sample, wavelength, value):
    catalogue = load_catalogue([name], VISIBLE)
    assert len(set(catalogue.filters.names)) == len(catalogue.filters.values) == count
    assert curve(catalogue, sample)[VISIBLE.index(wavelength)] == pytest.approx(value)


def test_gels_leak_and_joined_catalogues_keep_names_apart(real_data):
    assert np.mean(load_catalogue(["roscolux"], VISIBLE).leaks > 0.5) > 0.9
    assert len(set(load_catalogue(["camspec", "rawtoaces"], VISIBLE).filters.names)) == 240


def test_cave_is_split_and_scaled_as_published(real_data):
    test = split_scenes("cave", VISIBLE).test
    assert [scene.name for scene in test] == ["chart_and_stuffed_toy", "clay", "flowers"]
    band = np.array(Image.open(next(real_data.glob("cave/**/clay_ms_07.png"))))
    np.testing.assert_allclose(test[1].load().values[..., 6], band[4:-4, 4:-4] / 65535, rtol=1e-6)


def test_cameras_by_name(real_data):
    assert load_camera("camspec:nikon-d5100", VISIBLE).names == ("R", "G", "B")
    with pytest.raises(InputError, match="Nikon D5100"):
        load_camera("camspec:Nikon 5100", VISIBLE)


def test_cie1964_is_ntires_response(real_data):
    path = real_data / "ntire2020/cie_1964_w_gain.npz"
    if not path.exists():
        pytest.skip("NTIRE's response is not in JAXSPEC_DATA")
    responses = load_camera("cie1964", VISIBLE).responses
    np.testing.assert_allclose(255 * responses, np.load(path)["filters"].T, atol=1e-5)


def test_held_out_synthetic_scenes_do_not_come_back_as_companions(grid):
    split = split_scenes("synthetic", grid, [f"synthetic_{seed}" for seed in range(16)])
    assert not {s.digest for s in split.train + split.synthetic} & {s.digest for s in split.test}


def test_curves_with_a_run_of_missing_samples_are_left_out_as_a_tables_are():
    holed = Curves(np.full(8, 0.5), [390, 400, 410, 420, 680, 690, 700, 710], "holed")
    catalogue = load_catalogue([holed, "narrow"], VISIBLE)
    assert "between 420 and 680 nm" in catalogue.left_out["holed"]
    assert len(catalogue) == 31
