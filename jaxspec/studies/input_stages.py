"""The experiment behind Xu et al.'s two tables: each network behind each input stage."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxspec.datasets.scenes import Split
from jaxspec.evaluation.comparison import paired_tests
from jaxspec.evaluation.scoring import trials
from jaxspec.imaging import Camera
from jaxspec.report.maps import ErrorMaps, error_maps
from jaxspec.report.table import Table
from jaxspec.report.tables import METRICS, gain
from jaxspec.settings import Architecture, InputSettings, TrainingSettings
from jaxspec.studies import plots
from jaxspec.studies.findings import (
    SHOWN,
    Findings,
    Row,
    beats,
    by_scene,
    groups,
    means_table,
    where,
)
from jaxspec.studies.lab import Lab, held
from jaxspec.studies.networks import NAMES, Trainer
from jaxspec.studies.sizes import training_note
from jaxspec.workflows.evaluate import check_test_scenes

_STAGES = [InputSettings("direct"), InputSettings("coefficients"), InputSettings("whitened")]
_LINEAR = "Linear regression"
_PUBLISHED = "paper's"
_MAP_SIDE = 170


def compare(
    lab: Lab, tracks: Mapping[str, Camera], split: Split, published: TrainingSettings, note: str
) -> Findings:
    """Train each network behind each stage, at the published schedule and at ours.

    Error maps are of the first scene and seed.
    """
    schedules = {_PUBLISHED: published, "converged": lab.size.converged}
    rows, maps = list[Row](), dict[str, dict[str, ErrorMaps]]()
    split = dataclasses.replace(
        split, test=tuple(check_test_scenes(held(split.test), lab.settings.protocol))
    )
    for track, camera in tracks.items():
        measured, maps[track] = _measure(lab, track, camera, split, schedules)
        rows += measured
    linear = where(rows, network=_LINEAR)
    nets = [row for row in rows if row["network"] != _LINEAR]
    claims = [
        beats(
            f"Coefficients beat direct input: {network}, {track}, {schedule} schedule",
            *_by_stage(group, "coefficients", "direct"),
        )
        for (schedule, track, network), group in groups(
            nets, "schedule", "track", "network"
        ).items()
    ]
    for (schedule,), group in groups(nets, "schedule").items():
        coefficients, direct, whitened = _by_stage(group, "coefficients", "direct", "whitened")
        rivals = {
            "Coefficients beat direct input": direct,
            "Ours: they beat whitened input": whitened,
            "Ours: they beat linear regression": linear,
        }
        claims += [
            beats(f"{statement} over all of them, {schedule} schedule", coefficients, rival)
            for statement, rival in rivals.items()
        ]
    tables = [means_table(rows, "track", "schedule", "network", "input"), _tests(nets)]
    figure = plots.stages(nets, linear, maps)
    sizes = training_note(lab.size.networks, *schedules.values())
    return Findings(rows, tables, claims, figure, [note, sizes])


def _by_stage(rows: list[Row], *stages: str) -> list[list[Row]]:
    return [where(rows, input=stage) for stage in stages]


def _measure(
    lab: Lab, track: str, camera: Camera, split: Split, schedules: Mapping[str, TrainingSettings]
) -> tuple[list[Row], dict[str, ErrorMaps]]:
    scenes, train = split.test, Trainer(lab, camera, split)

    def measure(step: str, labels: Row, network: Architecture, stage: InputSettings) -> Any:
        """Give a network's rows, and for the first seed and schedule the planes of its maps."""
        schedule, seed = labels["schedule"], labels["seed"]
        system, planes = train.network(step, network, stage, schedules[schedule], seed), []
        if (seed, schedule) == (lab.seeds[0], _PUBLISHED):
            trial = next(trials({"": system}, scenes))
            shown = error_maps(trial.estimate, trial.truth, _MAP_SIDE)
            planes = [np.nan_to_num(plane).round(5).tolist() for plane in shown]
        return lab.measure(system, labels, scenes), planes

    rows, maps = [], {}
    for schedule, network, stage, seed in itertools.product(
        schedules, lab.size.networks, _STAGES, lab.seeds
    ):
        name = NAMES[network.name]
        labels = {"track": track, "schedule": schedule, "network": name, "input": stage.stage}
        step = f"{name}, {stage.stage}, {track}, {schedule} schedule, seed {seed}"
        measured, planes = lab.once(step, measure, step, labels | {"seed": seed}, network, stage)
        rows += measured
        if planes:
            maps[f"{name}\n{stage.stage}"] = ErrorMaps(*map(np.array, planes))
    labels = {"track": track, "schedule": "", "network": _LINEAR, "input": "", "seed": ""}
    step = f"linear regression, {track}"
    return rows + lab.once(step, lambda: lab.measure(train.regression(), labels, scenes)), maps


def _tests(rows: list[Row]) -> Table:
    """Tabulate Figure 2's t-tests, on every metric."""

    def scores(group: list[Row]) -> dict[str, dict[str, float]]:
        return {
            scene: {metric: by_scene(seeds, metric).item() for metric in SHOWN}
            for (scene,), seeds in groups(group, "scene").items()
        }

    lines = []
    for labels, group in groups(rows, "track", "schedule", "network").items():
        tests = paired_tests(*map(scores, _by_stage(group, "coefficients", "direct")))
        cells = [
            gain(metric, test.difference) + ("" if test.p is None else f" (p {test.p:.2g})")
            for metric, test in tests.items()
        ]
        lines.append([", ".join(labels), *cells])
    return Table(
        ["Gain of coefficients over direct", *(METRICS[metric][0] for metric in SHOWN)], lines
    )
