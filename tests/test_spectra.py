import numpy as np
import pytest

from jaxspec.errors import InputError
from jaxspec.spectra import VISIBLE, as_grid, even_grid, resampling_matrix


def test_an_equal_grid_is_left_alone():
    matrix = resampling_matrix(even_grid(400.0, 720.0, 10.0), VISIBLE)
    np.testing.assert_array_equal(matrix, np.eye(31, 33))


def test_coarse_data_is_interpolated_linearly():
    source = even_grid(360.0, 740.0, 20.0)
    values = np.random.default_rng(0).random(len(source))
    np.testing.assert_allclose(
        resampling_matrix(source, VISIBLE) @ values, np.interp(VISIBLE, source, values)
    )


def test_fine_data_is_averaged_so_a_line_between_centres_is_kept():
    source = even_grid(380.0, 780.0, 1.0)
    bands = resampling_matrix(source, VISIBLE) @ np.equal(source, 503)
    np.testing.assert_allclose(bands, 0.1 * np.equal(VISIBLE, 500))


def test_a_missing_edge_sample_is_allowed_but_a_missing_band_is_not():
    assert resampling_matrix(even_grid(405.0, 700.0, 5.0), VISIBLE)[0, 0] == 1
    with pytest.raises(InputError, match="420-720"):
        resampling_matrix(even_grid(420.0, 720.0, 10.0), VISIBLE)


def test_unsorted_wavelengths_are_refused():
    with pytest.raises(InputError, match="ascending"):
        as_grid([400, 420, 410])
