"""The experiment behind Xu et al.'s two tables: each network behind each input stage."""

import dataclasses
import itertools
from collections.abc import Mapping

import numpy as np

from jaxspec.datasets.scenes import Split
from jaxspec.evaluation.scoring import check_test_scenes, trials
from jaxspec.imaging import Camera
from jaxspec.report.maps import ErrorMaps, error_maps
from jaxspec.report.summary import METRICS, gain
from jaxspec.report.table import Table
from jaxspec.settings import Architecture, InputSettings, TrainingSettings
from jaxspec.studies import plots
from jaxspec.studies.findings import (
    SHOWN,
    Findings,
    Row,
    beats,
    by_scene,
    groups,
    levels,
    means_table,
    where,
)
from jaxspec.studies.lab import Lab, held
from jaxspec.studies.networks import NAMES, trainer
from jaxspec.studies.sizes import training_note
from jaxspec.workflows.evaluate import paired_tests

_STAGES = [InputSettings("direct"), InputSettings("coefficients"), InputSettings("whitened")]
_LINEAR = "Linear regression"
_MAP_SIDE = 170


def compare(
    lab: Lab, tracks: Mapping[str, Camera], split: Split, published: TrainingSettings, note: str
) -> Findings:
    """Train each network behind each stage, at the published schedule and at ours.

    Error maps are of the first scene and seed.
    """
    schedules = {"paper's": published, "converged": lab.size.converged}
    rows, maps = list[Row](), dict[str, dict[str, ErrorMaps]]()
    split = dataclasses.replace(
        split, test=tuple(check_test_scenes(held(split.test), lab.settings.protocol))
    )
    for track, camera in tracks.items():
        own, maps[track] = _measure(lab, track, camera, split, schedules)
        rows += own
    nets = [row for row in rows if row["network"] != _LINEAR]
    claims = []
    for (schedule, track, network), own in groups(nets, "schedule", "track", "network").items():
        statement = f"Coefficients beat direct input: {network}, {track}, {schedule} schedule"
        claims.append(
            beats(statement, where(own, input="coefficients"), where(own, input="direct"))
        )
    for schedule in schedules:
        own = where(nets, schedule=schedule)
        coefficients = where(own, input="coefficients")
        pooled = f"over all of them, {schedule} schedule"
        claims += [
            beats(
                f"Coefficients beat direct input {pooled}", coefficients, where(own, input="direct")
            ),
            beats(
                f"Ours: they beat whitened input {pooled}",
                coefficients,
                where(own, input="whitened"),
            ),
            beats(
                f"Ours: they beat linear regression {pooled}",
                coefficients,
                where(rows, network=_LINEAR),
            ),
        ]
    tables = [means_table(rows, "track", "schedule", "network", "input"), _tests(nets)]
    figure = plots.stages(nets, where(rows, network=_LINEAR), maps)
    sizes = training_note(lab.size.networks, *schedules.values())
    return Findings(rows, tables, claims, figure, [note, sizes])


def _measure(
    lab: Lab, track: str, camera: Camera, split: Split, schedules: Mapping[str, TrainingSettings]
) -> tuple[list[Row], dict[str, ErrorMaps]]:
    scenes, maps = split.test, {}
    train = trainer(lab, camera, split)

    def one(step: str, labels: Row, network: Architecture, stage: InputSettings) -> Row:
        schedule, seed = schedules[labels["schedule"]], labels["seed"]
        system = train.network(step, network, stage, schedule, seed)
        found = {"rows": lab.measure(system, labels, scenes), "maps": []}
        if seed == lab.seeds[0] and labels["schedule"] == next(iter(schedules)):
            *_, cube, estimate = next(trials({"": system}, scenes))
            planes = error_maps(estimate, cube, _MAP_SIDE)
            found["maps"] = [np.nan_to_num(plane).round(5).tolist() for plane in planes]
        return found

    rows = []
    for schedule, network, stage, seed in itertools.product(
        schedules, lab.size.networks, _STAGES, lab.seeds
    ):
        name = NAMES[network.name]
        labels = {"track": track, "schedule": schedule, "network": name, "input": stage.stage}
        step = f"{name}, {stage.stage}, {track}, {schedule} schedule, seed {seed}"
        found = lab.once(step, one, step, labels | {"seed": seed}, network, stage)
        rows += found["rows"]
        if found["maps"]:
            maps[f"{name}\n{stage.stage}"] = ErrorMaps(*map(np.array, found["maps"]))
    labels = {"track": track, "schedule": "", "network": _LINEAR, "input": "", "seed": ""}
    step = f"linear regression, {track}"
    return rows + lab.once(step, lambda: lab.measure(train.regression(), labels, scenes)), maps


def _tests(rows: list[Row]) -> Table:
    """Tabulate Figure 2's t-tests, on every metric."""

    def scores(own: list[Row]) -> dict[str, dict[str, float]]:
        columns = np.transpose([by_scene(own, metric) for metric in SHOWN])
        return {
            scene: dict(zip(SHOWN, values, strict=True))
            for scene, values in zip(levels(own, "scene"), columns, strict=True)
        }

    lines = []
    for labels, own in groups(rows, "track", "schedule", "network").items():
        tests = paired_tests(*(scores(where(own, input=s)) for s in ("coefficients", "direct")))
        cells = [
            gain(metric, test.difference) + ("" if test.p is None else f" (p {test.p:.2g})")
            for metric, test in tests.items()
        ]
        lines.append([", ".join(labels), *cells])
    return Table(
        ["Gain of coefficients over direct", *(METRICS[metric][0] for metric in SHOWN)], lines
    )
