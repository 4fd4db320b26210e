"""The central types convert what they are given, or refuse it, when they are made."""

import hypothesis.extra.numpy as arrays
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxspec as js
from jaxspec import metrics
from jaxspec.datasets.network import packaged_network
from jaxspec.reconstruct import build_pretrained, build_wiener
from jaxspec.spectra import Georeference

GRID, COARSE = (400, 420, 440, 460, 480, 500), (410, 450, 490)
TYPES = ["u1", "i1", "u2", ">i2", "i4", "u8", "f2", "f4", ">f8", "g"]


def as_tuples(array):
    return tuple(map(as_tuples, array)) if np.ndim(array) else array.item()


def forms(types):
    """Ways to hold small whole numbers, all of which hold them exactly."""
    on_host = st.sampled_from(types).map(lambda kind: lambda array: array.astype(kind))
    on_device = st.sampled_from(["i4", "f4"]).map(lambda kind: lambda x: jnp.asarray(x, kind))
    return on_host | on_device | st.sampled_from([np.ndarray.tolist, as_tuples])


FORMS, WIDE_FORMS = forms(TYPES), forms(TYPES[2:])


def whole_numbers(*shape, most=100):
    return arrays.arrays(int, shape, elements=st.integers(1, most))


@given(whole_numbers(2, 3, 6), whole_numbers(2, 3, most=2), FORMS, WIDE_FORMS, FORMS)
def test_a_cube_is_the_same_in_any_form(values, marks, form, grid_form, mask_form):
    cube = js.Cube(form(values), grid_form(np.array(GRID)), mask=mask_form(marks - 1))
    coarse = cube.resample(grid_form(np.array(COARSE)))
    assert coarse.wavelengths == COARSE
    np.testing.assert_allclose(coarse.values, values.reshape(2, 3, 3, 2).mean(axis=-1), rtol=1e-6)
    np.testing.assert_array_equal(
        np.asarray(coarse.values)[~coarse.mask].shape, (np.sum(marks == 1), 3)
    )


@given(whole_numbers(2, 6), FORMS, WIDE_FORMS, st.sampled_from([list, tuple, np.array]))
def test_curves_are_the_same_in_any_form(values, form, grid_form, names_form):
    curves = js.Curves(form(values), grid_form(np.array(GRID)), names_form(["a", "b"]))
    coarse = jax.jit(lambda given: given.resample(COARSE))(curves)
    assert coarse.names == ("a", "b")
    np.testing.assert_allclose(coarse.values, values.reshape(2, 3, 2).mean(axis=-1), rtol=1e-6)


@given(whole_numbers(3, 6), whole_numbers(2, 6), whole_numbers(2, 2, most=3), FORMS)
def test_a_camera_is_the_same_in_any_form(filters, spectra, cells, form):
    (light, efficiency), tile, psf = spectra, cells - 1, np.outer([5, 11, 5], [5, 11, 5])
    camera = js.build_camera(
        js.Curves(form(filters), GRID, ["a", "b", "c"]),
        form(tile),
        illuminant=form(light),
        sensor=form(efficiency),
        blur=form(psf),
    )
    expected = filters * light * GRID * efficiency
    np.testing.assert_allclose(camera.responses, expected / expected.sum(axis=1).max(), rtol=1e-5)
    np.testing.assert_allclose(camera.spread.psf, psf / psf.sum(), rtol=1e-6)
    frame = camera.operator(np.ones((2, 2, 6), np.float32))[..., 0]
    np.testing.assert_allclose(frame, np.sum(camera.responses, axis=1)[tile], rtol=1e-5)


ONES, FILTERS = np.ones((2, 2, 6)), js.band_passes([420, 480], 40, GRID)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: js.Cube(ONES * 1j, GRID), "`values`: must be real numbers, not complex"),
        (lambda: js.Cube(ONES.astype(str), GRID), "`values`: must be real numbers"),
        (lambda: js.Cube([[[1] * 6], [[1] * 5]], GRID), "rows of one length"),
        (lambda: js.Cube(np.ma.masked_equal(ONES, 1), GRID), "masked entries"),
        (lambda: js.Cube(ONES[0], GRID), "height, width and bands"),
        (lambda: js.Cube(ONES, GRID[::-1]), "ascending"),
        (lambda: js.Cube(ONES, np.divide(GRID, 1000)), "must be in nm"),
        (lambda: js.Cube(ONES, GRID[1:]), "put the bands last"),
        (lambda: js.Cube(ONES, GRID, "radiance\nbands = 2"), "`quantity`"),
        (lambda: js.Cube(ONES, GRID, mask=np.ones((2, 3))), "does not fit"),
        (lambda: js.Curves(ONES[0], GRID, "ab"), "one name"),
        (lambda: js.build_camera(FILTERS, [0, 1]), "`tile`: give rows"),
        (lambda: js.build_camera(FILTERS, [[0, 0.5]]), "`tile`: give rows"),
        (lambda: js.build_camera(FILTERS, illuminant=[1, 2]), "`illuminant`: has shape"),
        (lambda: metrics.psnr(ONES[..., :1], ONES), "`estimate` has shape"),
        (lambda: metrics.score(ONES, ONES[:1]), "`estimate` has shape"),
    ],
)
def test_what_cannot_be_converted_is_refused_with_its_cause(make, cause):
    with pytest.raises(js.InputError, match=cause):
        make()


def test_metrics_do_not_wrap_integers():
    assert metrics.l1(np.uint8(ONES), np.uint8(3 * ONES), np.eye(2, dtype=np.uint8)) == 2


def test_jax_rebuilds_a_cube_of_anything():
    cubes = jax.vmap(lambda values: js.Cube(values, GRID))(np.ones((4, 2, 2, 6)))
    assert jax.tree.map(np.shape, cubes).values == (4, 2, 2, 6)


def test_a_crop_keeps_each_pixel_in_its_place():
    cube = js.Cube(np.ones((8, 8, 6)), GRID, georeference=Georeference("", (2, 0, 100, 0, -2, 50)))
    a, _, c, _, e, f = cube.crop(slice(1, None, 2), slice(3, 6)).georeference.transform
    assert (c + a * 1.5, f + e * 1.5) == (100 + 2 * 4.5, 50 - 2 * 3.5)  # Pixel (1, 1) was (3, 4).


SPECTRA = js.Curves(
    np.random.default_rng(0).uniform(0.1, 0.9, (20, 6)), GRID, list("abcdefghijklmnopqrst")
)


def test_curves_in_percent_are_divided_or_refused():
    percent = js.Curves(100 * SPECTRA.values, GRID, SPECTRA.names)
    wanted, found = js.load_library(SPECTRA), js.load_library(percent, unit="percent")
    np.testing.assert_allclose(found.train[0].load().values, wanted.train[0].load().values, 1e-5)
    filters = js.load_filters(percent, GRID, unit="percent").filters
    np.testing.assert_allclose(filters.values, SPECTRA.values)
    for load in (js.load_library, js.load_filters):
        with pytest.raises(js.InputError, match="`unit`"):
            load(percent, GRID)


def test_a_generator_loses_no_scene_and_a_name_is_not_split():
    cubes = (js.Cube(np.random.default_rng(n).random((16, 16, 6)), GRID) for n in range(4))
    split = js.load_scenes(cubes, test="scene_1")
    assert [scene.name for scene in split.train] == ["scene_0", "scene_2", "scene_3"]
    assert [scene.name for scene in split.test] == ["scene_1"]


@pytest.mark.parametrize(
    "task",
    [
        js.tasks.Linear(np.eye(6)[:2]),
        js.tasks.Function(lambda spectrum: spectrum[1]),
        js.tasks.Unmix(SPECTRA.take([0, 1])),
        js.tasks.Predict("value"),
    ],
)
def test_a_task_reads_any_cube_on_its_own_bands(task):
    library = js.load_library(SPECTRA, columns={"value": SPECTRA.values[:, 0]}).train[0].library
    readout, other = task.fit(library), np.linspace(380, 530, 6)

    def ramp(nm):
        return js.Cube([[np.divide(nm, 600)]], nm)

    np.testing.assert_allclose(readout.answers(ramp(other)), readout.answers(ramp(GRID)), atol=1e-4)
    with pytest.raises(js.InputError, match="cannot give bands at 400-500"):
        readout.answers(ramp(other + 200))


def test_curves_and_cameras_have_a_length_and_find_a_curve_by_its_name():
    camera = js.build_camera(SPECTRA, [[0, 1]])
    for rows, values in ((SPECTRA, SPECTRA.values), (camera, camera.responses)):
        assert (len(rows), rows.shape, "c" in rows, "z" in rows) == (20, (20, 6), True, False)
        np.testing.assert_array_equal(rows["c"], values[2])
        with pytest.raises(KeyError, match="z"):
            rows["z"]
    assert camera.unlabelled()
    assert js.Cube(ONES, GRID).shape == (2, 2, 6)


def test_curves_are_not_taken_for_bare_numbers_which_would_lose_their_wavelengths():
    with pytest.raises(js.InputError, match="must be real numbers"):
        js.Curves(SPECTRA, GRID, SPECTRA.names)


def test_the_types_print_briefly(gaussian_prior, catalogue):
    camera = js.build_camera(catalogue.take([65, 74, 82, 90]), [[0, 1], [2, 3]], blur=1.0)
    network = packaged_network()
    cube = js.Cube(np.ones((64, 64, 6)), GRID)
    assert repr(cube) == "Cube(float64[64, 64, 6]; 6 bands, 400-500 nm; unknown)"
    assert repr(js.Noise(0.01)) == "Noise(read=0.01, shot=0.0)"
    built = build_wiener(gaussian_prior, camera), build_pretrained(network, camera)
    for value in (catalogue, camera, gaussian_prior, network, *built):
        assert len(repr(value)) < 500
        assert "\n" not in repr(value)
