"""Tasks: their read-outs and objectives against float64 references, and their runs."""

import itertools
import json

import jax.numpy as jnp
import numpy as np
import pytest
from skimage.color import deltaE_ciede2000, xyz2lab
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

import jaxspec as js
from benchmarks import dense
from jaxspec import cie
from jaxspec.datasets import standards
from jaxspec.design.posterior import periodic_density
from jaxspec.design.problem import Problem
from jaxspec.evaluation.tasks import library_behind
from jaxspec.library import Library
from jaxspec.spectra import even_grid
from jaxspec.tasks import Classify, Colour, Index, Predict, Unmix
from jaxspec.workflows.priors import ScenePriors
from jaxspec.workflows.tasks import as_task
from tests.commands import TINY_SEARCH, browse, read, refused, run

GRID, FLAGS = even_grid(400, 700, 20), ["--wavelengths", "400:700:20"]
RANDOM, NM = np.random.default_rng(0), np.array(GRID)
PURE = 0.2 + 0.6 * np.exp(-(((NM - np.array([[450], [560], [670]])) / 60) ** 2))
SHARES = RANDOM.dirichlet([2, 2, 2], 90)
SPECTRA = SHARES @ PURE + RANDOM.normal(0, 0.01, (90, 16))
COLUMNS = {
    "Pigment": 40 * SHARES[:, 2],
    "Kind": np.array(["blue", "green", "red"])[SHARES.argmax(1)],
}
ROWS = RANDOM.normal(size=(2, 16))


def lab(spectra):
    responses = cie.xyz_responses(GRID)
    return xyz2lab(spectra @ responses.T / responses.sum(axis=1) * [0.95047, 1, 1.08883])


def abundances(spectra):
    amounts = np.linalg.lstsq(PURE.T, spectra.T)[0].T.clip(0)
    return amounts / amounts.sum(axis=1, keepdims=True)


def index(spectra):
    first, second = spectra[:, 13:15].mean(axis=1), spectra[:, 8]
    return (first - second) / (first + second)


FORMULAS = {
    "colour": (Colour(), lambda a, b: deltaE_ciede2000(lab(a), lab(b)) ** 2),
    "index": (Index(670, 560), lambda a, b: (index(a) - index(b)) ** 2),
    "unmix": (
        Unmix(js.Curves(PURE, GRID, ("b", "g", "r"))),
        lambda a, b: np.mean((abundances(a) - abundances(b)) ** 2, axis=1),
    ),
    "matrix": (ROWS, lambda a, b: np.mean(((a - b) @ ROWS.T) ** 2, axis=1)),
    "function": (
        lambda x: jnp.log(x[3] / x[9]),
        lambda a, b: np.log(a / b)[:, [3, 9]].dot([1, -1]) ** 2,
    ),
}
"""Each task, and its squared error for pairs of spectra."""


@pytest.fixture(scope="module")
def priors():
    names = tuple(f"{n}x" for n in range(len(SPECTRA)))
    return ScenePriors(js.load_library(js.Curves(SPECTRA, GRID, names), columns=COLUMNS))


@pytest.fixture(scope="module")
def filters():
    return js.load_filters(js.band_passes(range(420, 700, 35), 60, GRID), GRID)


def dense_errors(problem, gram):
    """Tr(L P L') of every pair of filters on a 1x2 tile, for the mean gram matrix L' L."""
    scene = dense.covariance(periodic_density(problem.priors.gaussian(), 8, 8))
    table = problem.candidates.filters.values * problem.gains[0]
    pairs, errors = np.array(list(itertools.combinations(range(len(table)), 2))), []
    for cells in table[pairs]:
        sensing = dense.sensing_matrix(cells[None] * min(1 / cells.sum(axis=1).max(), 8), 8, 8)
        cross = sensing @ scene
        gain = np.linalg.solve(cross @ sensing.T + 0.005**2 * np.eye(64), cross)
        explained = cross.reshape(-1, 16).T @ gain.reshape(-1, 16) / 64
        errors.append(np.sum(gram * (scene[:16, :16] - explained)))
    return pairs, np.array(errors)


def assert_objective_and_search(problem, gram):
    pairs, expected = dense_errors(problem, gram)
    np.testing.assert_allclose(problem.errors(pairs), expected, rtol=3e-3)
    found = js.GeneticSearch(16, 1, 1)(problem).ranked.designs[0]
    assert sorted(found.filters) == pairs[expected.argmin()].tolist()


@pytest.mark.parametrize("name", FORMULAS)
def test_a_formulas_objective_is_the_dense_one_and_its_optimum_is_found(name, priors, filters):
    task, squared = FORMULAS[name]
    problem = Problem(filters, priors, (1, 2), 2, task=as_task(task, GRID))
    spectra, steps = np.float64(library_behind(priors.scenes).spectra.values), 1e-6 * np.eye(16)
    gram = [
        [
            np.mean(squared(spectra + a + b, spectra) - squared(spectra + a - b, spectra))
            for a in steps
        ]
        for b in steps
    ]
    assert_objective_and_search(problem, np.array(gram) / 4e-12)

    estimate = spectra[::-1]
    cubes = (
        js.Cube(np.float32(each[:, None]), GRID, "reflectance") for each in (estimate, spectra)
    )
    lengths, power = np.sqrt(squared(estimate, spectra)), 1 if name == "colour" else 2
    assert problem.task.error(*cubes) == pytest.approx(
        np.mean(lengths**power) ** (1 / power), rel=1e-3
    )


@pytest.mark.parametrize("task", [Predict("pigment"), Classify("KIND")])
def test_a_learned_objective_is_that_of_scikit_learns_ridge(task, priors, filters):
    problem, library = Problem(filters, priors, (1, 2), 2, task=task), library_behind(priors.scenes)
    spectra, kinds = np.float32(library.spectra.values).astype(float), library.classes("Kind")
    members = kinds[:, None] == np.unique(kinds)
    targets = members / np.sqrt(3 * members.mean(axis=0))
    targets = library.values("Pigment")[:, None] if isinstance(task, Predict) else targets
    largest = np.linalg.norm(spectra - spectra.mean(axis=0), 2) ** 2
    fits = [Ridge(largest * 10 ** (-n / 2)).fit(spectra, targets).coef_ for n in range(1, 15)]
    rows = np.atleast_2d(min(fits, key=lambda fit: np.abs(4 * fit - problem.importance).max()))
    assert_objective_and_search(problem, rows.T @ rows)


def test_the_classifier_is_as_accurate_as_scikit_learns_discriminant(priors):
    train, test = (library_behind(scenes) for scenes in (priors.scenes, priors.split.test))
    peer = LinearDiscriminantAnalysis().fit(train.spectra.values, train.classes("Kind"))
    readout = Classify("Kind").fit(train)
    accuracy = 1 - readout.error(test.as_cube(), readout.truth(test))
    assert accuracy >= peer.score(test.spectra.values, test.classes("Kind")) - 0.06 > 0.7


def test_ciede2000_is_scikit_images_all_over_colour_space():
    first, second = np.random.default_rng(1).uniform([0, -100, -100], 100, (2, 500, 1, 3))
    first[:20, :, 1:] = 0
    lengths = np.linalg.norm(Colour().residual(first, second), axis=-1)
    np.testing.assert_allclose(lengths, deltaE_ciede2000(first, second), rtol=1e-3)


def test_the_cie_tables_are_those_of_colour_science():
    colour, grid = standards._colour(), even_grid(350, 840, 1)
    observer = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"].values.T
    expected = np.pad(observer, [(0, 0), (10, 10)]) / observer[1].sum()
    np.testing.assert_allclose(cie.xyz_responses(grid, "radiance"), expected, rtol=1e-12)
    d65 = colour.SDS_ILLUMINANTS["D65"]
    np.testing.assert_array_equal(cie.d65(tuple(d65.wavelengths)), d65.values)


def test_libraries_catalogues_and_tasks_print_briefly_and_are_looked_up_by_name(priors, filters):
    library = library_behind(priors.scenes)
    assert len(library) == len(library.spectra.names)
    np.testing.assert_array_equal(library[library.spectra.names[3]], library.spectra.values[3])
    assert len(filters) == 8
    np.testing.assert_array_equal(filters["Band-pass 2"], filters.filters.values[2])
    tasks = FORMULAS["unmix"][0], Colour(), Predict("Pigment"), Classify("Kind")
    for shown in (library, filters, *tasks, *(task.fit(library) for task in tasks)):
        assert len(repr(shown)) < 350
        assert "\n" not in repr(shown)


def test_a_class_with_one_sample_and_a_sample_with_most_spectra_are_never_held_out():
    samples = np.array([0] * 12 + list(range(1, 19)))
    kinds = np.where(samples == 18, "rare", np.where(samples % 2, "odd", "even"))
    library = Library(js.Curves(SPECTRA[:30], GRID, ("",) * 30), samples, "", {"kind": kinds})
    groups, held = library.divided(4)
    assert set(held.columns["kind"]) == {"odd", "even"}
    assert 0 not in held.samples
    assert sum(len(set(part.samples)) for part in [*groups, held]) == 19


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    lines = [["Name", *COLUMNS, *GRID]]
    lines += [[f"{n}x", *(c[n] for c in COLUMNS.values()), *row] for n, row in enumerate(SPECTRA)]
    path = tmp_path_factory.mktemp("tasks") / "paints.csv"
    path.write_text("\n".join(",".join(map(str, line)) for line in lines))
    return path


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("ndwi", "index:NM,NM"),
        ("index:800,670", "--wavelengths"),
        ("predict:water", "Pigment, Kind"),
        ("predict:kind", "not a number"),
        ("unmix:nowhere.csv", "nowhere.csv"),
    ],
)
def test_a_task_that_cannot_be_done_is_refused(task, cause, table, tmp_path, capsys):
    flags = ["design", "--library", table, *FLAGS, "--task", task, "--out", tmp_path / "run"]
    assert js.cli.main(list(map(str, flags))) == 2
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "run").exists()


def test_an_index_that_nothing_sees_is_refused(priors, capsys):
    lamps = js.load_lights(js.band_passes([450, 500, 550], 30, GRID), GRID)
    with pytest.raises(js.InputError, match="no candidate sees 670 nm"):
        js.design_camera(lamps, priors.split, count=2, task="index:670,550")
    assert "near infrared" in refused(capsys, "design", "--task", "ndvi", "--behind", "nikon5100")


@pytest.mark.parametrize("task", [FORMULAS["index"][0], FORMULAS["unmix"][0], Predict("Pigment")])
def test_a_map_has_no_answer_where_the_scene_is_black(task, priors):
    library = library_behind(priors.scenes)
    lit = library.spectra.values[0]
    answers = task.fit(library).answers(js.Cube(np.float32([[lit, lit / 200]]), GRID))
    assert np.isnan(answers[0]).all(axis=-1).tolist() == [False, True]


def test_a_column_needs_a_library(capsys):
    assert "--library" in refused(capsys, "design", "--task", "classify:kind")


@pytest.mark.slow
def test_a_classifier_is_reported_stored_mapped_and_viewed(table, tmp_path):
    model, shape = tmp_path / "run", ["--tile", "none", "--count", 3]
    flags = ["--library", table, *FLAGS, "--task", "classify:kind", *shape, *TINY_SEARCH]
    run("design", *flags, "--out", model)
    task = read(model, "metrics")["task"]
    assert task["name"] == "classify:kind"
    assert task["error"] == pytest.approx(
        1 - np.trace(task["confusion"]) / task["spectra"], abs=1e-5
    )
    assert task["error"] < 0.2
    assert {"cube", "bayer", "spectrometer"} <= set(task["baselines"])
    assert "<th>Est. RMSE" not in (model / "report.html").read_text()  # It is not the cube's.

    stripes = (0.8 * np.eye(3) + 0.2 / 3) @ PURE
    js.write_cube(tmp_path / "scene.h5", js.Cube(np.tile(stripes.repeat(16, 0), (20, 1, 1)), GRID))
    run("simulate", tmp_path / "scene.h5", "--model", model, "--out", tmp_path / "frame.npy")
    run("reconstruct", tmp_path / "frame.npy", "--model", model, "--out", tmp_path / "cube.h5")
    classes = json.loads((tmp_path / "cube.task.json").read_text())["classes"]
    found = np.load(tmp_path / "cube.task.npy")[10, 8::16, 0]
    assert [classes[int(n)] for n in found] == ["blue", "green", "red"]
    run("view", tmp_path / "cube.h5", "--out", tmp_path / "cube.html")
    shown = browse(tmp_path / "cube.html", "return {text: document.body.innerText}", tmp_path)
    assert all(name in shown["text"] for name in ["kind: green", *classes])


@pytest.mark.slow
def test_your_own_function_is_designed_for_and_only_named_in_the_run(priors, filters, tmp_path):
    def redness(spectrum):
        return spectrum[14] - spectrum[10]

    search = js.GeneticSearch(50, 1, 1)
    found = js.design_camera(
        filters, priors.split, None, 2, task=redness, method="wiener", search=search
    )
    assert found.task_scores["error"] < found.task_scores["baselines"]["cube"]
    js.save(found, tmp_path)
    assert js.load(tmp_path).task is None
    assert js.load(tmp_path, like=redness).task.name == "redness"


@pytest.mark.slow
def test_real_filters_are_chosen_for_ndvi_on_real_leaves(real_data, tmp_path):
    flags = ["--filters", "thorlabs", "edmund", "--library", "angers", "--tile", "none"]
    run("design", *flags, "--task", "ndvi", "--count", 2, *TINY_SEARCH, "--out", tmp_path)
    metrics = read(tmp_path, "metrics")
    assert read(tmp_path, "camera")["wavelengths"][-1] == 1000
    assert "395-1005 nm" in metrics["cut_filter"]["name"]
    assert metrics["task"]["error"] < metrics["task"]["baselines"]["bayer"]
