"""What a paper needs: the literature's metrics, tables and figures, and an exported system."""

import csv
import dataclasses
import io
import statistics

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

import jaxspec as js
from jaxspec import metrics, reconstruct
from jaxspec.spectra import even_grid

GRID = even_grid(400.0, 700.0, 20.0)
FILTERS = js.band_passes([450, 520, 590, 660], 80, wavelengths=GRID)
CAMERA = js.build_camera(FILTERS, [[0, 1], [3, 2]], noise=0.02)
ODD_NAME = r"=[50% & $x_1$ \input"


def worst(estimate, truth):
    return np.abs(estimate - truth).max()


@pytest.fixture(scope="module")
def cubes(scenes):
    return [scene.load().crop(slice(40), slice(48)) for scene in scenes]


@pytest.fixture(scope="module")
def systems(gaussian_prior):
    builders = {"wiener": reconstruct.build_wiener, ODD_NAME: reconstruct.build_bilinear}
    return {
        name: js.System(CAMERA, build(gaussian_prior, CAMERA)) for name, build in builders.items()
    }


@pytest.fixture(scope="module")
def table(systems, cubes):
    return js.evaluate(systems, cubes, metrics={"worst": worst}, border=3, seeds=3)


def test_the_metrics_are_their_formulas_over_the_known_pixels():
    random = np.random.default_rng(0)
    truth, mask = random.random((9, 8, 5)), random.random((9, 8)) < 0.7
    estimate = truth + random.normal(size=truth.shape) * [0.01, 0.02, 0.1, 0.005, 0.03]
    pairs = list(zip(truth[mask].T, estimate[mask].T, strict=True))
    errors = np.array([np.sqrt(np.mean((a - b) ** 2)) for a, b in pairs])
    scores = metrics.score(estimate, truth, mask, metrics.PROTOCOLS["ntire2020"])
    by_band = [peak_signal_noise_ratio(a, b, data_range=1) for a, b in pairs]
    assert scores["mpsnr"] == pytest.approx(np.mean(by_band), rel=1e-5)
    ergas = 100 * np.sqrt(np.mean((errors / truth[mask].mean(axis=0)) ** 2))
    assert scores["ergas"] == pytest.approx(ergas, rel=1e-5)
    assert metrics.ergas(estimate, truth, mask, ratio=4) == pytest.approx(ergas / 4, rel=1e-5)
    np.testing.assert_allclose(metrics.rmse_by_band(estimate, truth, mask), errors, rtol=1e-5)


def test_a_black_band_leaves_ergas_finite():
    assert metrics.ergas([[0.55, 0.1]], [[0.5, 0.0]]) == pytest.approx(10, rel=1e-5)


def test_seeds_give_the_mean_and_the_spread_of_single_runs(table, systems, cubes):
    system = systems["wiener"]
    runs = [dataclasses.replace(system, origin=reconstruct.Origin(seed=n)) for n in range(3)]
    single = [js.evaluate(run, cubes, border=3)["system"]["mpsnr"] for run in runs]
    assert len(set(single)) == 3
    for scores in table["wiener"], js.evaluate({"runs": runs}, cubes, border=3)["runs"]:
        assert scores["mpsnr"] == pytest.approx(statistics.fmean(single))
        assert scores.spread()["mpsnr"] == pytest.approx(statistics.stdev(single))


def test_a_border_hides_errors_from_every_metric():
    def framed(readings):
        return jnp.pad(readings[2:-2, 2:-2], [(2, 2), (2, 2), (0, 0)]) + 0.01

    system = js.Camera(np.eye(len(GRID)), GRID, tuple(map(str, GRID))), framed
    scene = js.Cube(np.full((16, 16, len(GRID)), 0.5), GRID)
    narrow, wide = (
        js.evaluate(system, [scene], metrics={"worst": worst}, border=n) for n in (1, 2)
    )
    assert narrow["system"]["worst"] == pytest.approx(0.49)
    assert wide["system"]["worst"] == pytest.approx(0.01, rel=1e-3)
    assert wide["system"]["mpsnr"] == pytest.approx(40, abs=0.01)
    np.testing.assert_allclose(wide["system"].rmse_by_band, 0.01, rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metrics": {"psnr": worst}}, "built in"),
        ({"metrics": {"mine": lambda estimate, truth, camera: 0}}, "takes camera"),
        ({"metrics": {"mine": lambda estimate, truth: estimate}}, "one number"),
        ({"seeds": 0}, "`seeds`"),
        ({"border": 30}, "too few"),
    ],
)
def test_a_wrong_argument_is_named(systems, cubes, options, cause):
    with pytest.raises(js.InputError, match=cause):
        js.evaluate(systems, cubes, **options)


def test_parameters_are_the_weights_that_were_learned(systems, cubes):
    network = js.fit_reconstructor(CAMERA, method="network")
    own = CAMERA, jax.tree_util.Partial(jnp.multiply, np.ones(len(GRID), "f4"))
    table = js.evaluate({"wiener": systems["wiener"], "network": network, "own": own}, cubes[:1])
    weights = sum(weight.size for weight in network.reconstructor.weights.values())
    assert [scores["parameters"] for scores in table.values()] == [0, weights, len(GRID)]
    assert all(scores.seconds > 0 for scores in table.values())


def test_the_csv_has_every_digit_and_no_formula(table, tmp_path):
    first, second = csv.DictReader(io.StringIO(text := table.to_csv(tmp_path / "table.csv")))
    assert float(first["worst"]) == table["wiener"]["worst"]
    assert float(first["psnr_sd"]) == table["wiener"].spread()["psnr"]
    assert second["model"] == f"'{ODD_NAME}"
    assert (tmp_path / "table.csv").read_bytes().decode("utf-8-sig") == text


def test_latex_has_the_spread_the_best_in_bold_and_names_as_text(table):
    lines = table.to_latex(columns=["mpsnr", "worst"]).splitlines()
    mean, spread = table["wiener"]["mpsnr"], table["wiener"].spread()["mpsnr"]
    assert lines[:3] == [r"\begin{tabular}{lrr}", r"\toprule", r"{Method} & MPSNR dB & worst \\"]
    assert lines[4].startswith(rf"{{wiener}} & \textbf{{{mean:.2f} $\pm$ {spread:.2f}}} & 0.")
    assert lines[5].startswith(r"{=[50\% \& \$x\_1\$ \textbackslash{}input} & ")
    with pytest.raises(js.InputError, match="`columns` fid"):
        table.to_latex(columns=["fid"])


def test_a_narrow_terminal_loses_no_name_and_no_digit(table):
    text = table.table.text(60)
    assert max(map(len, text.splitlines())) <= 60
    assert [cell for cell in table.table.rows[0] if cell not in text] == []


def test_figures_name_the_models_and_share_a_scale(table, systems, cubes):
    assert "wiener" in [label.get_text() for label in table.plot().axes[0].get_yticklabels()]
    frame = systems["wiener"].simulate(cubes[0], jax.random.key(0))
    estimates = {name: system.recover(frame).values for name, system in systems.items()}
    for figure in js.plot.error_maps(estimates, cubes[0]), table.plot("errors"):
        figure.savefig(io.BytesIO())
        first, second = figure.axes[1:3]
        assert first.get_title() == "wiener"
        assert first.images[0].get_clim() == second.images[0].get_clim()
    plt.close("all")


def test_legends_are_clear_of_the_curves(table, cubes, scenes):
    shown = {"scene": scenes[0], "cube": cubes[0], "array": cubes[0].values}
    drawn = js.plot.spectra(shown, [(1, 2)]), js.plot.curves(CAMERA), table.plot("bands").axes[0]
    for axes in drawn:
        axes.figure.savefig(io.BytesIO())
        assert not axes.get_legend().get_window_extent().overlaps(axes.get_window_extent())
    for line in drawn[0].lines:
        np.testing.assert_array_equal(line.get_xydata().T, [GRID, cubes[0].values[1, 2]])
    plt.close("all")


FRINGED = js.build_camera(FILTERS, [[0, 1, 2], [3, 2, 1]], blur=np.eye(3), noise=0.02)


@pytest.mark.parametrize(
    ("camera", "method"),
    [
        (CAMERA, "wiener"),
        (CAMERA, "bilinear"),
        (CAMERA, "network"),
        (FRINGED, "wiener"),
        *(
            pytest.param(CAMERA, name, marks=pytest.mark.slow)
            for name in ("mixture", "ppid", "sparse")
        ),
    ],
)
@pytest.mark.usefixtures("unchecked_shapes")
def test_one_export_serves_frames_of_any_size(camera, method, cubes):
    system = js.fit_reconstructor(camera, method=method)
    any_frame = jax.ShapeDtypeStruct(jax.export.symbolic_shape("height, width"), "float32")
    exported = jax.export.export(jax.jit(lambda frame: system.recover(frame).values))(any_frame)
    for rows, cols in (37, 48), (8, 13):
        frame = system.simulate(cubes[0].crop(slice(rows), slice(cols)), jax.random.key(0))
        np.testing.assert_allclose(exported.call(frame), system.recover(frame).values, atol=1e-3)
