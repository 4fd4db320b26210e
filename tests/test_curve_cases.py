"""Tables that are easy to misread. Unless a test says otherwise, a curve is 0.475 at 550 nm."""

import csv
import re

import hypothesis
import numpy as np
import openpyxl
import pytest
from hypothesis import strategies as st

from jaxspec.cli import main
from jaxspec.datasets import published
from jaxspec.datasets.catalogues import load_catalogue
from jaxspec.errors import InputError
from jaxspec.io.curves import read_table
from jaxspec.io.prices import parse_price, read_prices
from jaxspec.settings import TableSettings
from jaxspec.spectra import VISIBLE
from tests.commands import CASES, TINY_SEARCH, inspected, read, refused, run

CURVES = CASES / "curves"


def at_550(found):
    values = (np.interp(550, found["wavelengths"], np.array(row, float)) for row in found["values"])
    return dict(zip(found["names"], values, strict=True))


def save(path, rows, separator=","):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cell in (c for row in book.active for c in row if isinstance(c.value, str)):
            cell.data_type = "s"  # Or a name that starts with = would become a formula.
        book.save(path)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=separator).writerows(rows)
    return path


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("gel_names.csv", [], {"Full C.T. Blue": 0.35, "Dark Green": 0.25, "Light Amber": 0.625}),
        ("title_index.csv", [], {"title_index 1": 0.475, "title_index 2": 0.432}),
        ("fibre_note_dark.txt", ["--unit", "relative", "--curve", "P"], {"P": 0.475}),
        ("stddev", [], {"amber": 0.475, "blue": 0.475}),
        ("stddev", ["--curve", "BLUE"], {"blue": 0.475}),
        ("two_repeats.txt", [], {"transmittance.1": 0.475, "transmittance.2": 0.477}),
        ("counts_beside_result.txt", ["--curve", "Reflectance"], {"counts_beside_result": 0.475}),
        ("glass_catalogue.xlsx", ["--sheet", "Internal"], {"AMBER1": 0.475, "BLUE2": 0.525}),
        ("preamble_name.txt", [], {"preamble_name": 0.475}),
        ("library.hdr", [], {"rising": 0.475, "falling": 0.525}),
        ("library.sli", [], {"rising": 0.475, "falling": 0.525}),
        ("meter_labelled_rows.csv", [], {"meter_labelled_rows": 0.00475}),
    ],
)
def test_it_is_read_right(name, flags, expected, capsys):
    found = inspected(capsys, CURVES / name, *flags)
    assert (found["wavelengths"][0], found["wavelengths"][-1]) == (400, 700)
    assert at_550(found) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        ("counts_beside_result.txt", [], "give --curve Reflectance"),
        ("glass_catalogue.xlsx", [], "sheet 'indices'.*--sheet internal"),
        ("blank_heading.csv", [], "column 3: has a blank heading"),
        ("hole.csv", ["--wavelengths", "400:700:10"], "between 430 and 680 nm"),
        ("id_first.csv", [], "column 1, from 12 to 12, is not wavelengths"),
        ("three_blocks.jdx", [], "blocks of data follow one another"),
        ("gel_names.csv", ["--curve", "Red"], "--curve Red.*Dark Green"),
        ("gel_names.csv", ["--sheet", "Gels"], "--sheet Gels"),
        ("gel_names.csv", ["--scale", "100"], "--scale does not apply"),
    ],
)
def test_it_is_refused_with_its_cause(name, flags, cause, capsys):
    assert re.search(cause, refused(capsys, "inspect", CURVES / name, *flags))


def test_what_is_left_out_is_listed(capsys):
    run("inspect", CURVES / "stddev")
    assert re.search(r"Left out.*amber: StdDev.*blue: StdDev", capsys.readouterr().out, re.DOTALL)
    found = inspected(capsys, CURVES / "glass_catalogue.xlsx", "--sheet", "internal")
    assert "line 4 (reflection factor)" in found["left_out"]


def test_a_price_may_be_missing_or_have_a_decimal_comma():
    assert load_catalogue([str(CURVES / "price_on_request.csv")], VISIBLE).prices == {"Red": 15.5}
    expected = {"Blue": 12.5, "Red": 15.5}
    assert load_catalogue([str(CURVES / "price_comma.csv")], VISIBLE).prices == expected
    assert read_prices(CURVES / "price_comma.csv")[0] == expected
    typed = ["$1,249.50", "1.249,50 €", "EUR 1 249,5", "1249.5", "1.2495E+03"]
    assert set(map(parse_price, typed)) == {1249.5}


def test_names_stay_text_on_the_terminal(capsys):
    run("inspect", CURVES / "names.csv")
    shown = capsys.readouterr().out
    assert "\x1b" not in shown
    assert "\\x1b[31mred" in shown
    assert "[bold]x[/red]" in shown
    assert "\x1b" not in refused(capsys, "inspect", CURVES / "names.csv", "--curve", "none")


@pytest.mark.parametrize(
    "header",
    [
        ["Wavelength (nm)", "% Transmission", "Wavelength (nm)", "Optical Density"],
        ["nm", "% Transmission", "nm", "Blocking OD"],
        ["nm", "FB450 (%T)", "nm", "FB450 (OD)"],
        ["nm", "%T", "nm", "D"],
    ],
)
def test_a_part_in_two_units_is_one_filter_even_if_they_disagree(header, tmp_path):
    rows = [[400, 10, 200, 6], [550, 47.5, 550, 1], [700, 85, 1200, 6]]
    curves, [note], _ = read_table(save(tmp_path / "FB450.xlsx", [header, *rows]))
    assert [curve.values.tolist() for curve in curves] == [[0.1, 0.475, 0.85]]
    assert header[3] in note


def test_a_density_under_another_name_is_asked_about(tmp_path):
    header = ["nm", "Avg. Transmission (%)", "Blocking OD"]
    path = save(tmp_path / "x.csv", [header, [400, 10, 1], [550, 47.5, 0.3], [700, 85, 0.1]])
    with pytest.raises(InputError, match=r"`curve` 'Avg\. Transmission' for that alone"):
        read_table(path)
    assert len(read_table(path, only=TableSettings(curve=("Avg. Transmission",))).curves) == 1


def test_a_line_typed_with_spaces_among_tabs_is_read(tmp_path):
    (tmp_path / "x.txt").write_text("nm\tT\n400\t0.1\n500 0.7\n600\t0.3\n700\t0.4\n")
    assert read_table(tmp_path / "x.txt").curves[0].values.tolist() == [0.1, 0.7, 0.3, 0.4]


def test_sheets_are_filters_unless_they_may_be_one_in_two_units(tmp_path):
    book = openpyxl.Workbook()
    for title, heading, value in (("Red", "T", 0.5), ("Blue", "T", 0.25), ("Blocking", "OD", 2)):
        sheet = book.create_sheet(title)
        for row in [["nm", heading], *([nm, value] for nm in (400, 500, 600))]:
            sheet.append(row)
        book.save(tmp_path / f"{title}.xlsx")
    assert [curve.name for curve in read_table(tmp_path / "Blue.xlsx").curves] == ["Red", "Blue"]
    with pytest.raises(InputError, match="one part in two units; give `sheet`"):
        read_table(tmp_path / "Blocking.xlsx")
    [curve] = read_table(tmp_path / "Blocking.xlsx", only=TableSettings("Blocking")).curves
    np.testing.assert_allclose(curve.values, 0.01)


def test_d_is_density_unless_it_stands_among_names(tmp_path):
    rows = [[400, 1, 0.5], [500, 0.5, 0.5], [600, 0, 0.5]]
    [alone] = read_table(save(tmp_path / "x.csv", [["nm", "D"], *(r[:2] for r in rows)])).curves
    np.testing.assert_allclose(alone.values, [0.1, 10**-0.5, 1])
    named, _ = read_table(save(tmp_path / "x.csv", [["nm", "D", "C"], *rows])).curves
    assert (named.name, named.values.tolist()) == ("D", [1, 0.5, 0])


def test_a_western_code_page_keeps_its_letters(tmp_path):
    text = "25°C\nWavelength (µm);Rouge é;Añil\n0,4;0,1;0,2\n0,5;0,1;0,2\n0,6;0,1;0,2\n"
    (tmp_path / "x.csv").write_bytes(text.encode("cp1252"))
    assert [curve.name for curve in read_table(tmp_path / "x.csv").curves] == ["Rouge é", "Añil"]


@pytest.mark.slow
def test_a_curve_that_does_not_cover_the_grid_does_not_stop_its_catalogue(cubes, tmp_path, capsys):
    rows = list(csv.reader((CURVES / "shut.csv").open()))
    rows += [["Short", *[0.5] * 20], ["Holed", *[0.5] * 4, *[""] * 24, *[0.5] * 3]]
    flags = ["--filters", save(tmp_path / "gels.csv", rows), "--wavelengths", "400:700:20"]
    flags += ["--scenes", cubes, *TINY_SEARCH, "--out", tmp_path / "run"]
    assert main(["design", *map(str, flags), "--require", "Short"]) == 2
    assert "left out, as Short" in capsys.readouterr().err
    run("design", *flags, "--ban", "Short")
    assert "Short, Holed" in capsys.readouterr().out
    assert list(read(tmp_path / "run", "metrics")["left_out"]) == ["Short", "Holed"]


@pytest.mark.slow
def test_a_filter_that_is_shut_is_never_chosen(cubes, tmp_path):
    flags = ["--wavelengths", "400:700:20", "--scenes", cubes, "--population", 200]
    flags += ["--dictionary.patches", 512, "--dictionary.atoms", 64, "--dictionary.iterations", 1]
    run(
        "design",
        "--filters",
        CURVES / "shut.csv",
        "--paper",
        "--snr",
        30,
        *flags,
        "--out",
        tmp_path,
    )
    assert all(name.startswith("BP") for name in read(tmp_path, "camera")["names"])


WORDS = re.findall(
    r"\S+",
    "Dark Green Reference Sample Full C.T. Trans Std Temp Error Wave Index Cost Filter Neutral "
    "Density Reflect Log Value Price Lambda No. ND 0.3 50% 101 450 #80 1/2 (old)",
)
LETTERS = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=6)
PHRASES = st.lists(st.sampled_from(WORDS) | LETTERS, min_size=1, max_size=3).map(" ".join)
# A heading that is only a statistic, a price or a unit says what its column is, by the rules.
SAYS_WHAT_IT_IS = re.compile(
    r"(^|[^a-z])(sd|std|sem|temp|err|error|index|od)\W*(\(old\))?$|^(cost|price)|^[dy]$|(?<!\d)%"
    r"|^density\W*(\(old\))?$",
    re.IGNORECASE,
)


@st.composite
def plain_tables(draw):
    names = PHRASES.filter(lambda name: not SAYS_WHAT_IT_IS.search(name))
    names = draw(st.lists(names, min_size=2, max_size=5, unique=True))
    nm = sorted(draw(st.lists(st.integers(300, 1100), min_size=3, max_size=8, unique=True)))
    fractions = st.lists(st.integers(0, 1000), min_size=len(nm), max_size=len(nm))
    values = [[value / 1000 for value in draw(fractions)] for _ in names]
    titles = draw(st.lists(st.lists(PHRASES, max_size=2), max_size=3))
    return names, nm, values, titles


@hypothesis.settings(max_examples=300, suppress_health_check=list(hypothesis.HealthCheck))
@hypothesis.given(plain_tables(), st.booleans(), st.sampled_from([",", ";", "\t", "xlsx"]))
def test_any_plain_table_reads_back_or_is_refused(tmp_path, table, across, form):
    names, nm, values, titles = table
    rows = [["Name" if across else "Wavelength", *nm]]
    rows += [[name, *row] for name, row in zip(names, values, strict=True)]
    rows = rows if across else [list(row) for row in zip(*rows, strict=True)]
    path = save(tmp_path / ("x.xlsx" if form == "xlsx" else "x.csv"), titles + rows, form[0])
    try:
        curves = read_table(path).curves
    except InputError as error:
        hypothesis.event("refused")
        assert re.search(r"give `|could be wavelengths|has no wavelength", str(error))  # noqa: PT017
        return
    assert [curve.name for curve in curves] == names
    assert [curve.wavelengths.tolist() for curve in curves] == [nm] * len(names)
    assert [curve.values.tolist() for curve in curves] == values


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize("scale", [1, 100])
@pytest.mark.parametrize("catalogue", [published.lee, published.roscolux])
def test_a_vendors_catalogue_saved_as_csv_reads_back_whole(
    real_data, catalogue, scale, across, tmp_path
):
    gels = catalogue()
    rows = [["Wavelength", *gels.wavelengths]]
    rows += [[name, *(scale * row)] for name, row in zip(gels.names, gels.values, strict=True)]
    curves = read_table(
        save(tmp_path / "x.csv", rows if across else zip(*rows, strict=True))
    ).curves
    assert tuple(curve.name for curve in curves) == gels.names
    np.testing.assert_allclose([curve.values for curve in curves], gels.values.clip(0, 1))


@pytest.mark.slow
def test_thorlabs_and_edmund_files(real_data):
    files = sorted((real_data / "scilightcon").glob("*.csv"))
    curves = read_table(real_data / "scilightcon").curves
    assert len(curves) == len(files) == 91
    for curve, file in zip(curves, files, strict=True):
        nm, percent = np.loadtxt(file, delimiter=",").T
        expected = [percent[nm.round(3) == each].mean() / 100 for each in curve.wavelengths]
        assert curve.name == file.stem
        np.testing.assert_allclose(curve.values, np.clip(expected, 0, 1), atol=1e-9)


def test_schotts_workbook(real_data):
    [path] = (real_data / "samples/curves").glob("SCHOTT*")
    rows = list(openpyxl.load_workbook(path, read_only=True, data_only=True)["tau_i"].values)
    curves = read_table(path, only=TableSettings("tau_i")).curves
    assert [curve.name for curve in curves] == list(filter(None, rows[2][1:]))
    for column, curve in enumerate(curves, 1):
        samples = [(row[0], row[column]) for row in rows[7:] if row[column] not in (None, "#N/A")]
        np.testing.assert_allclose(np.transpose([curve.wavelengths, curve.values]), samples)


@pytest.mark.parametrize(
    "others",
    [
        ["Ts", "Tp", "Ravg", "Rs"],
        ["Min (%)", "Max (%)", "Tolerance (%)"],
        ["Baseline 100%T", "%R"],
    ],
)
def test_what_a_data_sheet_puts_beside_a_transmittance_is_no_filter(others, tmp_path):
    rows = ([nm, 47.5, *[20] * len(others)] for nm in (400, 550, 700))
    curves, left_out, _ = read_table(save(tmp_path / "x.csv", [["nm", "Tavg (%)", *others], *rows]))
    assert ([curve.values[1] for curve in curves], len(left_out)) == ([0.475], len(others))


def test_a_preambles_units_do_not_head_a_column_and_a_gaps_mark_is_no_value(tmp_path):
    lines = ["XUNITS\tNANOMETERS", "YUNITS\tABSORBANCE", "XYDATA", "700\t1", "600\t-999"]
    (path := tmp_path / "x.txt").write_text("\n".join([*lines, "500\t0", "400\t1"]))
    with pytest.raises(InputError, match="ABSORBANCE"):
        read_table(path)
    np.testing.assert_allclose(read_table(path, "od").curves[0].values, [0.1, 1, 0.1])
