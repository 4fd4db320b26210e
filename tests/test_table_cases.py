"""Price lists and libraries of spectra, as people save them."""

import numpy as np
import pytest

from jaxspec.datasets.library_files import read_library
from jaxspec.datasets.tables import TableReader
from jaxspec.io.curves import read_table
from jaxspec.io.prices import parse_price, read_prices
from jaxspec.spectra import VISIBLE
from tests.commands import CASES

TABLES = CASES / "tables"


def written(tmp_path, text):
    (tmp_path / "table.csv").write_text(text, "utf-8")
    return tmp_path / "table.csv"


@pytest.mark.parametrize(
    "error", ["#DIV/0!", "#N/A", "#VALUE!", "Err:502", "POA", "TBD Q3", "N/A 2024", "1.2k"]
)
def test_a_failed_formula_is_no_price(error):
    assert parse_price(error) is None
    assert read_prices(TABLES / "price_error.csv")[0] == {"G": 20, "B": 20}


@pytest.mark.parametrize("form", ["${}", "\u00a3{}", "{} \u20ac", "USD {}", "{} each"])
def test_prices_may_all_have_a_currency(form, tmp_path):
    assert read_prices(TABLES / "price_dollars.csv")[0] == {"R": 12.5, "G": 20, "B": 8.25}
    text = f"Name,Price\nYellow,{form.format('12.50')}\nRed,{form.format('8')}\n"
    assert read_prices(written(tmp_path, text))[0] == {"Yellow": 12.5, "Red": 8}


def test_a_value_in_the_first_column_names_no_repeats():
    library = read_library([TABLES / "value_as_name.csv"], VISIBLE, TableReader())
    assert len(set(library.samples)) == 40
    assert library.values("brix")[:2].tolist() == [13.82, 11.62]


@pytest.mark.parametrize("form", ["NIR.{} nm", "X{}", "R{}", "spc.{}", "band_{}"])
def test_wavelengths_may_have_a_prefix(form, tmp_path):
    text = (TABLES / "r_headings.csv").read_text()
    for nm in range(900, 1701, 20):
        text = text.replace(f'"NIR.{nm} nm"', f'"{form.format(nm)}"')
    curves = read_table(written(tmp_path, text)).curves
    assert len(curves) == 10
    np.testing.assert_array_equal(curves[1].wavelengths, range(900, 1701, 20))
    np.testing.assert_allclose(curves[1].values, 0.22 + 0.005 * np.arange(41))
    assert dict(curves[1].fields)["octane"] == "85.35"


@pytest.mark.parametrize("corner", ["Wavelength", "", "Filter"])
def test_filters_that_are_named_by_wavelength_stay_columns(corner, tmp_path):
    rows = "".join(f"{nm},0.1,0.2,0.3\n" for nm in (400, 500, 600, 700))
    curves = read_table(written(tmp_path, f"{corner},LP500,LP550,LP600\n{rows}")).curves
    assert [curve.name for curve in curves] == ["LP500", "LP550", "LP600"]


def test_a_comma_in_a_comment_makes_no_header(tmp_path):
    curves = read_table(TABLES / "comment_comma.csv").curves
    assert [curve.values[15] for curve in curves] == [0.35, 0.5, 0.65]
    rows = "400,0.1,0.2\n500,0.1,0.2\n600,0.1,0.2\n"
    for top, names in (
        ("# nm,a,b", ["a", "b"]),
        ("# Made by us, in May, again", ["table 1", "table 2"]),
    ):
        assert [c.name for c in read_table(written(tmp_path, f"{top}\n{rows}")).curves] == names


def test_identifiers_are_not_wavelengths():
    curves = read_table(TABLES / "id_column.csv").curves
    assert len(curves) == 10
    assert (curves[1].wavelengths[0], curves[1].values[0]) == (400, 0.12)
    assert dict(curves[1].fields)["species"] == "ash"


@pytest.mark.parametrize(
    "comment", ["# note, with, commas", "% note, x", "// note, x", "# made 2020, 5, 6"]
)
@pytest.mark.parametrize("top", ["{0}\nw,R,G", "w,R,G\n{0}", "{0}\nWavelength,R,G"])
def test_a_comment_never_takes_the_headers_place(comment, top, tmp_path):
    text = top.format(comment) + "\n400,0.1,0.2\n500,0.1,0.2\n600,0.1,0.2\n"
    curves = read_table(written(tmp_path, text), "fraction").curves
    assert [(curve.name, curve.values.tolist()) for curve in curves] == [
        ("R", [0.1] * 3),
        ("G", [0.2] * 3),
    ]


def test_a_labels_heading_may_end_in_a_number(tmp_path):
    text = "name,SPAD502,400,500,600\noak,41,0.1,0.2,0.3\nash,35,0.2,0.2,0.2\n"
    assert dict(read_table(written(tmp_path, text)).curves[1].fields)["SPAD502"] == "35"
