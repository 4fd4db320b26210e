"""What the filter paper's tables share: designs measured without noise and at 30 dB."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxspec.design import Designs
from jaxspec.imaging import Camera
from jaxspec.reconstruct import System
from jaxspec.report.summary import Table
from jaxspec.studies import plots
from jaxspec.studies.findings import Findings, Row, beats, groups, means_table, where
from jaxspec.studies.lab import Lab
from jaxspec.workflows.problem import Problem
from jaxspec.workflows.search import run_search

PAPER, DEFAULT = "Eq. 9, as published", "Posterior trace, our default"
SNR = 30.0

type Method = Callable[[str, Camera, Row], list[Row]]
"""From a step's name, a camera and labels to that camera's measurements."""


def best(problem: Problem) -> Designs:
    return run_search(problem).ranked.designs[0]


def fitted(lab: Lab, problem: Problem, reconstructor: str) -> Method:
    def measure(_: str, camera: Camera, labels: Row) -> list[Row]:
        return lab.measure(
            System(camera, problem.knowledge.reconstructor(reconstructor, camera)), labels
        )

    return measure


def compare(
    lab: Lab,
    shape: Mapping[str, Any],
    rivals: Mapping[str, Callable[[], Designs]],
    methods: Mapping[str, Method],
    notes: list[str],
) -> Findings:
    """The paper's design and ours beside the rivals, all chosen at 30 dB.

    `shape` holds the tile and the count, as `Lab.problem` takes them.
    """
    noisy = lab.problem(**shape, snr=SNR)
    choosers = {
        PAPER: lambda: best(lab.problem(**shape, snr=SNR, paper=True)),
        **rivals,
        DEFAULT: lambda: best(noisy),
    }
    problems = {"noiseless": lab.problem(**shape, noise=0.0), f"SNR {SNR:g} dB": noisy}
    rows, cameras = list[Row](), {}
    for name, choose in choosers.items():
        listed = lab.once(f"choosing: {name}", _listed, choose)
        design = Designs(*map(np.array, listed))
        cameras[name] = noisy.camera(design)
        for noise, problem in problems.items():
            for method, measure in methods.items():
                step = f"measuring: {name}, by {method}, {noise}"
                labels = {"reconstruction": method, "noise": noise, "design": name}
                rows += lab.once(step, measure, step, problem.camera(design), labels)

    claims = [
        beats(
            f"The paper's design beats {rival[0].lower()}{rival[1:]}: {method}, {noise}",
            where(own, design=PAPER),
            where(own, design=rival),
        )
        for rival in rivals
        for (method, noise), own in groups(rows, "reconstruction", "noise").items()
    ]
    tiles = [[name, _spelled(camera)] for name, camera in cameras.items()]
    tables = [
        means_table(rows, "reconstruction", "noise", "design"),
        Table(["Design", "Tile"], tiles),
    ]
    figure = plots.designs(rows, cameras)
    return Findings(
        rows, tables, claims, figure, [*notes, lab.size.dictionary_note, lab.prior_note]
    )


def _listed(choose: Callable[[], Designs]) -> list[list[int]]:
    design = choose()
    return [design.filters.tolist(), design.pattern.tolist()]


def _spelled(camera: Camera) -> str:
    return "\n".join(", ".join(row) for row in np.array(camera.names)[camera.tile])
