"""`design` for an engineer: a real system, constraints, stacks, evidence and the order sheet."""

import csv
import dataclasses

import numpy as np
import pytest

from jaxspec.design import evidence
from jaxspec.design.enumeration import exhaustive_search
from jaxspec.design.naming import catalogue_number, matching
from jaxspec.design.strategies import GeneticSearch
from jaxspec.errors import InputError
from jaxspec.settings import DesignSettings
from jaxspec.workflows.design.command import design_of
from tests.commands import TINY_SEARCH, browse, read, refused, run

NM = np.arange(380, 1001, 10)
GELS = {
    f"#{10 + n} Gel {centre}": np.maximum(
        0.8 * np.exp(-(((NM - centre) / 70) ** 2)), 0.9 * (NM > 760)
    )
    for n, centre in enumerate(range(410, 700, 35))
}
GELS["=Clear <b>"] = np.full(len(NM), 0.9)
PRICES = dict(zip(GELS, [9, 1, 8, 2, 7, 3, 6, 4, 5, 0.5], strict=True))
OPEN_STACKS = 55 - 6  # Six pairs of gels lie 210 nm or more apart, and pass under 1%.
run_search = GeneticSearch(population=100, generations=3)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("system")
    with (folder / "gels.csv").open("w") as file:
        rows = ([name, f"${PRICES[name]}", *curve] for name, curve in GELS.items())
        csv.writer(file).writerows([["Filter", "Price", *NM], *rows])
    curves = {
        "sensor": 0.7 - (NM - 380) / 1000,
        "cut": 0.95 * (NM <= 700) * (NM >= 390),
        "weak": np.where(NM <= 700, 0.95, 0.1),
    }
    for name, curve in curves.items():
        np.savetxt(folder / f"{name}.csv", np.column_stack([NM, curve]), delimiter=",")
    return folder


def problem_of(settings):
    return design_of(settings).problem


def small(files, **changes):
    filters = (str(files / "gels.csv"),)
    return DesignSettings(
        filters=filters, wavelengths="400:700:20", population=100, generations=3, **changes
    )


@pytest.fixture(scope="module")
def ordered(files):
    system = [
        "--sensor",
        files / "sensor.csv",
        "--fixed",
        files / "cut.csv",
        "--illuminant",
        "d65",
        "a",
    ]
    system += ["--full-well", 10_000, "--read-noise", 20, "--weights", "600-700:3"]
    rules = ["--require", "=clear <b>", "--ban", 11, "--budget", 13, "--tolerance.samples", 32]
    search = ["--wavelengths", "400:700:20", "--search", "exhaustive", "--reconstruct", "wiener"]
    run("design", "--filters", files / "gels.csv", *system, *rules, *search, "--out", files / "run")
    return files / "run"


def test_the_stored_camera_is_the_whole_system(ordered):
    import colour

    camera = read(ordered, "camera")
    assert camera["noise"] == pytest.approx({"read": 0.002, "shot": 1e-4})
    grid, clear = (
        np.array(camera["wavelengths"]),
        camera["responses"][camera["names"].index("=Clear <b>")],
    )
    daylight = colour.SDS_ILLUMINANTS["D65"]
    light = np.mean([daylight[grid + offset] for offset in (-7.5, -2.5, 2.5, 7.5)], axis=0)
    expected = light * grid * (0.7 - (grid - 380) / 1000)  # Photons times their efficiency.
    np.testing.assert_allclose(
        clear[1:-1], 0.9 * 0.95 * camera["exposure"] * expected[1:-1] / expected.sum(), rtol=0.02
    )
    assert all(parts[-1] == "cut" for parts in camera["parts"])


def test_the_order_sheet_keeps_to_the_constraints_and_names_stay_text(ordered):
    camera = read(ordered, "camera")
    with (ordered / "order.csv").open(encoding="utf-8-sig") as file:
        *rows, cut = csv.DictReader(file)
    assert [row["filter"].removeprefix("'") for row in rows] == camera["names"]
    assert (rows[-1]["filter"], cut["filter"]) == ("'=Clear <b>", "cut")
    assert sum(float(row["price"]) for row in rows) <= 13
    assert "11" not in [row["number"] for row in rows]
    for channel, row in enumerate(rows):
        assert row["cells"] == "r{}c{}".format(*np.argwhere(np.array(camera["tile"]) == channel)[0])
        others = [row[f"substitute_{n}"] for n in (1, 2, 3) if row[f"substitute_{n}"]]
        rest = sum(PRICES[name] for name in camera["names"]) - float(row["price"])
        assert all(rest + PRICES[name] <= 13 for name in others)
    assert any(row["substitute_1"] for row in rows)
    page = (ordered / "report.html").read_text()
    assert "Clear <b>" not in page
    assert page.index("Order the 4 filters") < page.index("Order sheet") < page.index("Finalists")


def test_the_evidence_is_all_there(ordered):
    metrics = read(ordered, "metrics")
    assert metrics["search"]["proved"]
    assert metrics["search"]["candidates"] == 3 * 35  # One gel leaks: 3 of 7, in 3 patterns.
    assert {
        "bayer",
        "binary_tree",
        "evenly_spaced",
        "greedy",
        "random_1",
        "coating",
        "bilinear",
        "under a",
    } < set(metrics["baselines"])
    assert metrics["baselines"]["bilinear"]["psnr"] < metrics["test"]["psnr"]
    assert metrics["coating"]["estimated_rmse"] < metrics["estimated_rmse"]
    assert len({frozenset(row["names"]) for row in metrics["finalists"]}) == 4
    everything = metrics["tolerance"]["all"]
    assert everything["as_designed"][1] > max(everything["recalibrated"][1], 0.1)


def test_a_repeat_prints_the_result_but_not_a_summary_that_was_changed(tmp_path, capsys):
    command = "design", *TINY_SEARCH, "--wavelengths", "400:700:20", "--out", tmp_path
    run(*command)
    printed = capsys.readouterr().out
    run(*command)
    assert capsys.readouterr().out == printed
    assert f"{read(tmp_path, 'metrics')['test']['psnr']:.2f}" in printed
    (tmp_path / "summary.txt").write_text("99 dB")
    run(*command)
    assert "99 dB" not in capsys.readouterr().out
    assert "--population 0" in refused(capsys, "design", "--quick", "--population", 0)


def test_the_report_fits_a_narrow_screen(ordered, tmp_path):
    script = """document.documentElement.style.width = "360px";
    return {width: document.body.scrollWidth,
            broken: [...document.images].filter((i) => !i.naturalWidth).length,
            bold: document.querySelectorAll("td b").length}"""
    seen = browse(ordered / "report.html", script, tmp_path)
    assert seen["width"] <= 360
    assert seen["broken"] == seen["bold"] == 0


def test_light_that_leaks_past_the_cut_filter_is_refused(files):
    settings = small(files, sensor=str(files / "sensor.csv"), fixed=(str(files / "weak.csv"),))
    with pytest.raises(InputError, match="10 get over 2% of their signal from outside"):
        problem_of(settings)
    found = problem_of(dataclasses.replace(settings, fixed=(str(files / "cut.csv"),))).candidates
    fine = np.linspace(340, 1100, 7601)
    white = np.interp(fine, NM, 0.95 * (NM <= 700) * (NM >= 390)) * np.interp(
        fine, NM, 0.7 - (NM - 380) / 1000
    )
    assert "#10 Gel 410" not in found.filters.names
    read = white * fine * np.interp(fine, NM, GELS[found.filters.names[0]])
    assert found.leakage[0] == pytest.approx(read[fine < 390].sum() / read.sum(), rel=0.15)


def test_a_budget_that_nothing_meets_is_named(files):
    with pytest.raises(InputError, match="cheapest 4 filters .* cost 12.5"):
        problem_of(small(files, budget=12, require=("10",)))


def test_each_table_keeps_its_own_prices_and_a_name_beats_a_pattern(files, tmp_path):
    other, listed = tmp_path / "other.csv", tmp_path / "prices.csv"
    other.write_text("Filter,Price,380,600,800\n#10 Gel 410,0.25,0.1,0.2,0.3\nB,1,0.3,0.2,0.1")
    both = dataclasses.replace(small(files), filters=(str(files / "gels.csv"), str(other)))
    prices = problem_of(both).candidates.prices
    assert (prices["#10 Gel 410"], prices[f"#10 Gel 410 ({other})"]) == (9, 0.25)
    listed.write_text("Name;Price\n#12 Gel 480;100,50\n*;1")
    prices = problem_of(small(files, prices=str(listed))).candidates.prices
    assert (prices["#12 Gel 480"], prices["#10 Gel 410"]) == (100.5, 1)


def test_a_sensors_table_that_stops_early_hides_no_leak(files, tmp_path):
    (tmp_path / "qe.csv").write_text("400,0.5\n550,0.6\n700,0.35")
    with pytest.raises(InputError, match="from outside"):
        problem_of(small(files, sensor=str(tmp_path / "qe.csv"), fixed=(str(files / "weak.csv"),)))


@pytest.mark.slow
def test_a_stack_can_be_required_or_banned_as_it_is_printed(files):
    rules = {"require": ("13 + 12",), "ban": ("#10 Gel 410 + #10 Gel 410",), "budget": 14}
    problem = problem_of(small(files, stack=2, **rules))
    assert len(problem.candidates.parts) == 10 + OPEN_STACKS - 1
    designs = run_search(problem).ranked.designs
    for camera in (problem.camera(designs[n]) for n in range(len(designs.filters))):
        assert "#12 Gel 480 + #13 Gel 515" in camera.names
        assert sum(PRICES[part] for parts in camera.parts for part in parts[:-1]) <= 14


@pytest.mark.slow
def test_stacks_multiply_and_never_do_worse(files):
    plain, stacked = (problem_of(small(files, stack=n, quick=True)) for n in (1, 2))
    names, values = stacked.candidates.filters.names, stacked.candidates.filters.values
    assert len(names) == 10 + OPEN_STACKS
    np.testing.assert_allclose(
        values[names.index("#12 Gel 480 + #13 Gel 515")], values[2] * values[3]
    )
    assert run_search(stacked).ranked.errors.max() <= run_search(plain).ranked.errors[0]


def test_a_fixed_pattern_fixed_filters_and_a_fixed_exposure(files):
    problem = problem_of(small(files, pattern="bayer", require=("10", "14", "18"), exposure=1.0))
    found = run_search(problem)
    camera = problem.camera(found.ranked.designs[0])
    assert [catalogue_number(name) for name in camera.names] == ["10", "14", "18"]
    assert (camera.tile[0, 1] == camera.tile[1, 0], float(camera.exposure)) == (True, 1)
    assert np.ptp(found.history.seeds) < 1e-7


@pytest.mark.parametrize(
    ("leads", "winner"), [([0.5, 0.6, 0.4], 1), ([0.03] * 3, 0), ([3, -2, 0.5], 0)]
)
def test_a_finalist_wins_only_by_a_clear_lead(leads, winner):
    scores = np.array([[30.0, 20.0, 40.0], np.add([30, 20, 40], leads)])
    assert evidence.clear_winner(scores) == winner


def test_an_enumeration_that_is_too_long_states_its_size():
    with pytest.raises(
        InputError, match=r"about 9e\+11 designs, which would take \d+ (days|years)"
    ):
        exhaustive_search(
            problem_of(
                DesignSettings(tile="none", count=8, search="exhaustive", wavelengths="400:700:20")
            )
        )


def test_filters_are_found_by_name_number_or_pattern():
    names = [
        "#01 Light Amber",
        "LUX_42",
        "#42 Deep Salmon",
        "101 Yellow",
        "450 nm",
        "Band-pass 550/40",
    ]
    assert [catalogue_number(name) for name in names] == ["01", "42", "42", "101", *names[4:]]
    assert [matching(text, names) for text in ("1", "#42", "lux_42", "*AMBER", "550")] == [
        [0],
        [1, 2],
        [1],
        [0],
        [],
    ]


@pytest.mark.slow
def test_tradeoff_covers_each_combination_that_fits(files, tmp_path):
    sweep = ["--tiles", "2x2", "--counts", 3, 4, 5, "--noises", 0.002, 0.05, "--population", 100]
    run(
        "tradeoff",
        "--filters",
        files / "gels.csv",
        "--wavelengths",
        "400:700:20",
        *sweep,
        "--out",
        tmp_path,
    )
    with (tmp_path / "tradeoff.csv").open(encoding="utf-8-sig") as file:
        psnr = {
            (row["count"], row["noise"]): float(row["validation_psnr"])
            for row in csv.DictReader(file)
        }
    assert len(psnr) == 4
    assert psnr["4", "0.002"] > psnr["3", "0.002"] > psnr["3", "0.05"]
    assert "<img" in (tmp_path / "tradeoff.html").read_text()
