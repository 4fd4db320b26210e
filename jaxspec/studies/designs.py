"""What Wu et al.'s tables share: designs measured without noise and at 30 dB."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxspec.design import Designs
from jaxspec.imaging import Camera
from jaxspec.reconstruct import System
from jaxspec.report.table import Table
from jaxspec.studies import plots
from jaxspec.studies.findings import Findings, Row, beats, groups, means_table, where
from jaxspec.studies.lab import Lab
from jaxspec.workflows.fitting import build_system

PAPER, DEFAULT = "Eq. 9, as published", "Posterior trace, our default"
SNR = 30.0

type Chooser = Callable[[int], Designs]
"""From a seed to a design."""

type Method = Callable[[str, int, Camera], System]
"""From a step's name and a seed to a camera with its reconstructor."""


def fitted(lab: Lab, reconstructor: str) -> Method:
    """Reconstruct by a method that needs no training."""
    return lambda step, seed, camera: build_system(lab.priors(seed), camera, reconstructor)


def compare(
    lab: Lab,
    shape: Mapping[str, Any],
    baselines: Mapping[str, Chooser],
    methods: Mapping[str, Method],
    notes: list[str],
) -> Findings:
    """Measure the paper's design and ours beside the baselines, all chosen at 30 dB.

    `shape` holds the tile and the count, as `Lab.problem` takes them. Each seed has a dictionary of
    its own, because Eq. 9 rests on ten nearly arbitrary supports and its choice moves with them.
    """
    choosers: dict[str, Chooser] = {
        PAPER: lambda seed: lab.best(seed, paper=True, **shape, snr=SNR),
        **baselines,
        DEFAULT: lambda seed: lab.best(seed, **shape, snr=SNR),
    }
    noises: dict[str, Any] = {"noiseless": {"noise": 0.0}, f"SNR {SNR:g} dB": {"snr": SNR}}

    def measure(step: str, design: Designs, labels: Row) -> list[Row]:
        problem = lab.problem(labels["seed"], **shape, **noises[labels["noise"]])
        system = methods[labels["reconstruction"]](step, labels["seed"], problem.camera(design))
        return lab.measure(system, labels)

    rows, cameras = list[Row](), dict[str, Camera]()
    for seed, (name, choose) in itertools.product(lab.seeds, choosers.items()):
        listed = lab.once(f"choosing: {name}, seed {seed}", _listed, choose, seed)
        design = Designs(*map(np.array, listed))
        if name not in cameras:
            cameras[name] = lab.problem(**shape).camera(design)
        for noise, method in itertools.product(noises, methods):
            step = f"measuring: {name}, by {method}, {noise}, seed {seed}"
            labels = {"reconstruction": method, "noise": noise, "design": name, "seed": seed}
            rows += lab.once(step, measure, step, design, labels)

    claims = [
        beats(
            f"The paper's design beats {baseline[0].lower()}{baseline[1:]}: {method}, {noise}",
            where(group, design=PAPER),
            where(group, design=baseline),
        )
        for baseline in baselines
        for (method, noise), group in groups(rows, "reconstruction", "noise").items()
    ]
    tiles = [[name, _spelled(camera)] for name, camera in cameras.items()]
    tables = [
        means_table(rows, "reconstruction", "noise", "design"),
        Table(["Design", "The first seed's tile"], tiles),
    ]
    figure = plots.designs(rows, cameras)
    return Findings(
        rows, tables, claims, figure, [*notes, lab.size.dictionary_note, lab.prior_note]
    )


def _listed(choose: Chooser, seed: int) -> list[list[int]]:
    design = choose(seed)
    return [design.filters.tolist(), design.pattern.tolist()]


def _spelled(camera: Camera) -> str:
    return "\n".join(", ".join(row) for row in np.array(camera.names)[camera.tile])
