"""Every study, at a size that takes seconds."""

import csv
import dataclasses
import itertools
import types

import jax
import numpy as np
import pytest
import scipy.stats

from jaxspec import design
from jaxspec.cli import main
from jaxspec.design.genetic import nearest_filters
from jaxspec.imaging import Noise
from jaxspec.settings import Architecture, DictionarySettings, TrainingSettings
from jaxspec.settings.study import StudySettings
from jaxspec.studies import cost, patches, search, sizes
from jaxspec.studies.annealing import anneal
from jaxspec.studies.findings import beats, by_scene, paired, where
from jaxspec.studies.lab import Lab
from jaxspec.studies.networks import Trainer
from jaxspec.workflows.dictionary import fit_dictionary
from tests.commands import read, refused, run

pytestmark = pytest.mark.slow

NETWORK = Architecture("hscnn-d", 2, 1, stacks=1)
SCHEDULE = TrainingSettings(1, 3, 2, 8, "rmse")
TINY = sizes.Size(
    (NETWORK, NETWORK),
    SCHEDULE,
    SCHEDULE,
    SCHEDULE,
    DictionarySettings(patches=256, atoms=32, sparsity=2, iterations=1),
    (16, 16),
    NETWORK,
    SCHEDULE,
    (NETWORK, NETWORK),
    seeds=1,
    channels=(3, 6, 7),
    random_designs=5,
    population=40,
    generations=2,
)


@pytest.fixture
def study(cubes, tmp_path, monkeypatch):
    monkeypatch.setitem(sizes.SIZES, "quick", TINY)

    def command(name, *flags):
        return [
            "study",
            name,
            "--scenes",
            cubes,
            "--wavelengths",
            "400:700:20",
            *flags,
            "--out",
            tmp_path / name,
        ]

    return command


def finished(command):
    run(*command)
    folder, found = command[-1], read(command[-1], "study")
    with (folder / "study.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == len(found["rows"])
    assert (folder / "study.png").read_bytes().startswith(b"\x89PNG")
    assert found["claims"][0]["verdict"].capitalize() in (folder / "report.html").read_text()
    assert not (folder / "unfinished").exists()
    return found


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [
        ([1.0, 1.1, 1.2], "held"),
        ([-1.0, -1.1, -1.2], "did not hold"),
        ([0.01, 0.011, 0.012], "did not hold"),
        ([0.0, 0.0, 0.0], "did not hold"),
        ([3.0, -1.0, 0.5], "too little data to say"),
        ([0.04, 0.06, 0.08], "too little data to say"),
        ([3.0], "too little data to say"),
    ],
)
def test_a_verdict_follows_the_interval(gains, verdict):
    assert paired("", np.array(gains)).verdict == verdict


def test_the_interval_is_the_wider_of_those_over_scenes_and_seeds():
    gains = np.array([[0.1], [0.2], [0.3], [0.2]]) + np.array([2.0, 0.0, 0.4])
    rows = [{"scene": s, "seed": n, "psnr": gains[s, n]} for s, n in np.ndindex(4, 3)]
    claim = beats("", rows, [{"scene": scene, "psnr": 0} for scene in range(4)])
    low, high = scipy.stats.ttest_1samp(gains.mean(axis=0), 0).confidence_interval()
    assert claim.evidence.endswith(f"{low:+.2f} to {high:+.2f}")
    assert claim.verdict == "too little data to say" != paired("", gains.mean(axis=1)).verdict


def test_coefficients(study):
    rows = finished(study("coefficients"))["rows"]
    assert {(row["track"], row["input"]) for row in rows} == {
        (track, stage)
        for track in ("clean", "real-world")
        for stage in ("direct", "coefficients", "whitened", "")
    }
    clean, real = where(rows, network="Linear regression")
    assert clean["psnr"] > real["psnr"] > 20


def test_pairs_are_registered_and_labelled_as_simulated(study):
    found = finished(study("pairs"))
    assert "Simulated, not captured" in found["notes"][0]
    assert where(found["rows"], network="Linear regression")[0]["psnr"] > 25


def test_channels(study, monkeypatch):
    """Each count of channels would compile a network of its own, and other studies train those."""
    monkeypatch.setattr(Trainer, "network", lambda self, *_: self.regression())
    rows = where(finished(study("channels"))["rows"], method="Linear regression")
    assert [row["channels"] for row in sorted(rows, key=lambda row: row["psnr"])] == [3, 6, 7]


def test_cost_takes_the_median_and_its_bounds_after_a_warm_up(study, monkeypatch):
    """On a clock by which each part's calls take 99 s, and then 15 s down to 1 s."""
    ticks = (
        tick for seconds in itertools.cycle([99, *range(15, 0, -1)]) for tick in (0.0, seconds)
    )
    monkeypatch.setattr(cost, "time", types.SimpleNamespace(perf_counter=lambda: next(ticks)))
    found = finished(study("cost"))
    assert {(row["least"], row["seconds"], row["most"]) for row in found["rows"]} == {(4, 8, 12)}
    assert found["claims"][0]["verdict"] == "did not hold"


def test_an_interrupted_study_goes_on_and_a_finished_one_is_printed(study, monkeypatch, capsys):
    command, real, calls = study("estimates", "--filters", "generic"), Lab.measure, []

    def measure(*arguments):
        calls.append(None)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(Lab, "measure", measure)
    assert main(list(map(str, command))) == 130
    assert "differs in seed" in refused(capsys, *command, "--seed", 1)
    found = finished(command)
    assert "Tested on 1 held out: test." in found["notes"]
    assert {claim["verdict"] for claim in found["claims"]} == {"too little data to say"}
    rows = where(found["rows"], pair="Posterior trace against Wiener")
    printed = capsys.readouterr()
    assert "Resuming after 2 finished steps" in printed.err
    run(*command)
    assert capsys.readouterr().out == printed.out
    assert len(calls) == 2 * TINY.random_designs + 1
    assert all(0.2 < row["estimated_mse"] / row["measured_mse"] < 5 for row in rows)
    assert "is a study" in refused(
        capsys, "reconstruct", "a.npy", "--model", command[-1], "--out", "b"
    )


def test_search(study, monkeypatch):
    monkeypatch.setattr(search, "_TILES", {"2x2": 4})
    monkeypatch.setitem(sizes.SIZES, "quick", dataclasses.replace(TINY, generations=8))
    rows = finished(study("search", "--filters", "generic"))["rows"]
    (genetic_start, random_start), (genetic_end, random_end) = (
        [
            [r["best_mse"] for r in where(rows, method=m, generation=n)]
            for m in ("genetic", "random")
        ]
        for n in (0, 8)
    )
    assert genetic_start == pytest.approx(random_start)
    assert np.median(genetic_end) < np.median(random_end) < np.median(random_start)


def test_narrow_bands(study):
    rows = where(finished(study("narrow-bands"))["rows"], reconstruction="Wiener")
    assert by_scene(where(rows, noise="noiseless")) > by_scene(where(rows, noise="SNR 30 dB")) > 25


def test_cameras(study, tmp_path, grid, capsys):
    centres = np.array([[600, 540, 460], [560, 550, 540]]).ravel()
    table = np.column_stack([grid, np.exp(-(((np.array(grid)[:, None] - centres) / 50) ** 2))])
    names = ",".join(f"{camera} {colour}" for camera in ("Wide", "=Dull") for colour in "RGB")
    np.savetxt(tmp_path / "cameras.csv", table, delimiter=",", header=f"nm,{names}", comments="")
    tiles = dict(
        finished(study("cameras", "--filters", tmp_path / "cameras.csv"))["tables"][1]["rows"]
    )
    assert tiles["The best single camera"] == "Wide R, Wide G\nWide G, Wide B"


def test_patches_labels_each_dictionary_by_how_its_patches_were_chosen(study, monkeypatch):
    def spoiled_unless_by_volume(scenes, grid, shape, size, by_volume, seed):
        prior = fit_dictionary(scenes, grid, shape, size, by_volume, seed)
        return prior if by_volume else dataclasses.replace(prior, atoms=prior.atoms[:, :, ::-1])

    monkeypatch.setattr(patches, "fit_dictionary", spoiled_unless_by_volume)
    psnr = {row["patches"]: row["psnr"] for row in finished(study("patches"))["rows"]}
    assert psnr["by volume"] > max(psnr["at random"], 20)


def test_mistakes(study, capsys):
    assert "start with one of coefficients" in refused(capsys, "study", "table1")
    assert "chooses none" in refused(capsys, *study("cost", "--filters", "generic"))
    infrared = "--scenes", "synthetic", "--wavelengths", "460:760:60"
    assert "without --filters" in refused(capsys, *study("narrow-bands", *infrared))
    assert main(list(map(str, study("channels", *infrared)))) == 2
    assert "as many bands" in capsys.readouterr().err


def test_filters_that_are_shut_on_the_grid_are_no_candidates():
    lab = Lab(StudySettings("synthetic", filters=("narrow",), wavelengths="500:600:10"))
    assert lab.problem().candidates.filters.names == tuple(f"{n} nm" for n in range(500, 601, 10))
    assert "11 filters from narrow" in lab.summary


def test_annealing_finds_the_optimum_of_a_small_problem(gaussian_prior, responses):
    few, model = responses[::8], design.periodic_prior(gaussian_prior, (1, 2))
    objective = design.make_objective(model, few, gaussian_prior.signal, Noise(0.005))
    chains = design.random_designs(jax.random.key(0), 3, len(few), 2, 2)
    ends, errors = anneal(jax.random.key(1), objective, chains, nearest_filters(few, 2), 400)
    everything = design.score(objective, np.argwhere(~np.eye(len(few), dtype=bool)))
    assert errors.min() == pytest.approx(float(everything.min()), rel=1e-5)
    assert (ends.filters[:, 0] != ends.filters[:, 1]).all()
