"""Scoring systems on scenes, and comparing them scene by scene."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import jax

from jaxspec.console import say, track
from jaxspec.datasets.scenes import AS_STATED, Scenes, list_scenes, repeatable
from jaxspec.digests import array_digest
from jaxspec.errors import blame, require, within
from jaxspec.evaluation.comparison import Comparison, Example
from jaxspec.evaluation.identity import KnownScenes, sketches
from jaxspec.evaluation.scoring import is_black, observe, trials
from jaxspec.evaluation.tally import Tally
from jaxspec.imaging import Camera
from jaxspec.io.files import write_text
from jaxspec.io.spreadsheet import csv_text, write_csv
from jaxspec.losses import wanted_by
from jaxspec.metrics import PROTOCOLS
from jaxspec.reconstruct import System
from jaxspec.reconstruct.references import References
from jaxspec.report import page, tables
from jaxspec.report.maps import thinned
from jaxspec.report.table import Table
from jaxspec.scene import Scene
from jaxspec.spectra import Grid, as_list
from jaxspec.tasks import Readout
from jaxspec.tasks.learned import Learned

_MOST_EXAMPLES, _MOST_SEEDS = 4, 1000
_LATER_EXAMPLES_SIDE = 256  # They only fill a report's panels. The first is also plotted alone.
_FOR_METRICS = "estimate", "truth", "mask"


class Evaluation(Comparison):
    """Each system's scores by its name, as in ``table["mine"]["psnr"]``. It prints as a table."""

    def __repr__(self) -> str:
        return str(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()

    @property
    def table(self) -> Table:
        """The means over the scenes that no system was fitted on, or else over all of them."""
        return tables.means(self)

    def to_csv(self, path: str | Path | None = None) -> str:
        """Give that table as CSV with all its digits, and write it to any `path`."""
        rows = tables.means_spreadsheet(self)
        if path:
            write_csv(Path(path), rows)
        return csv_text(rows)

    def to_latex(self, path: str | Path | None = None, columns: Sequence[str] = ()) -> str:
        """Give it for LaTeX's booktabs, with only these `columns` if any, and write it likewise."""
        require(
            isinstance(path, str | PathLike | None), "`path`: give a file; the `columns` go by name"
        )
        text = tables.latex(self, as_list(columns))
        if path:
            write_text(Path(path), text)
        return text

    def plot(self, kind: Literal["scenes", "bands", "errors"] = "scenes") -> Any:
        """Draw box plots over scenes, the RMSE by band, or the first scene's error maps."""
        from jaxspec.report import drawing, figures

        require(kind in ("scenes", "bands", "errors"), "`kind`: give scenes, bands or errors")
        with drawing.styled():
            if kind == "errors":
                return figures.model_maps(self.examples[0])
            return (figures.band_errors if kind == "bands" else figures.box_plots)(self)

    def write_report(self, path: str | Path) -> None:
        """Write a page with the tables, the paired tests, box plots and error maps."""
        write_text(Path(path), page.illustrated("evaluation.html", evaluation=self))

    def to_json(self) -> dict[str, dict[str, Any]]:
        """Give what `jaxspec evaluate --json` prints."""
        tests = self.tests
        return {
            name: {
                "protocol": self.protocol,
                "test": dict(scores) or None,
                "scenes": scores.scenes,
                "fitted_on": list(scores.fitted_on),
                "against": {
                    other: {metric: test._asdict() for metric, test in tests[name, other].items()}
                    for other in self
                    if (name, other) in tests
                },
                "photos": list(scores.photos),
                "spread": scores.spread(),
                "rmse_by_band": scores.rmse_by_band.tolist(),
                "parameters": scores.parameters,
                "seconds": scores.seconds,
            }
            for name, scores in self.items()
        }


def evaluate(
    systems: Any,
    scenes: Scenes,
    protocol: str | None = None,
    unseen: bool = False,
    *,
    metrics: Mapping[str, Callable] | None = None,
    border: int | None = None,
    seeds: int = 1,
    **options: Any,
) -> Evaluation:
    """Simulate each system's camera on scenes, recover them, and score the estimates.

    The metrics are psnr and mpsnr (dB), rmse, mrae, ssim, sam (degrees), ergas, backprojection, and
    in the visible delta_e (CIEDE2000). If one task was designed for, all are scored on it too, as
    task. Scenes that a system was fitted on are left out of its means.

    Args:
        systems: By name, or one alone: a `System`, a result that has one, or a pair of a camera and
            any function of its readings. A list under one name holds trainings with other seeds.
        scenes: `scenes.test`, or anything that `load_scenes` takes. All of them are scored; of a
            whole split, its test scenes.
        protocol: "default", "ntire2020" or "ntire2022". Unless given, the systems' own.
        unseen: Skip the scenes that any of the systems was fitted on.
        metrics: Your own, by name: functions of one scene's `estimate` and `truth`, and of any
            `mask`. They see the arrays (H, W, bands) that rmse does.
        border: How many pixels to drop from each side, in place of the protocol's.
        seeds: How often each scene is simulated, with new noise each time.
        **options: How to read files, as for `read_cube`.
    """
    named = systems if isinstance(systems, Mapping) else {"system": systems}
    require(named and all(given != [] for given in named.values()), "`systems`: there are none")
    require(
        all(isinstance(n, Integral) for n in (seeds, border or 0)),
        "`seeds`, `border`: give whole numbers",
    )
    within("seeds", seeds, 1, _MOST_SEEDS)
    within("border", border, 0, 2**15)
    require(
        isinstance(metrics, Mapping | None), "`metrics`: give a dictionary of functions by name"
    )
    for name, metric in (metrics or {}).items():
        require(
            name not in (*tables.METRICS, "parameters", "seconds"), f"`metrics` {name}: is built in"
        )
        require(
            callable(metric), f"`metrics` {name}: give a function of the estimate and the truth"
        )
        wanted_by(metric, "metrics", _FOR_METRICS)

    def reseeded(given: Any) -> Iterable[System]:
        for system in map(as_system, given if isinstance(given, list) else [given]):
            for seed in range(system.origin.seed, system.origin.seed + seeds):
                yield dataclasses.replace(
                    system, origin=dataclasses.replace(system.origin, seed=seed)
                )

    scenes, files = repeatable(scenes), AS_STATED.updated(**options)
    runs = {name: list(reseeded(given)) for name, given in named.items()}
    scenes_on = functools.partial(list_scenes, scenes, files=files)
    return compare(runs, scenes_on, protocol, unseen, runs, metrics=metrics or {}, border=border)


def as_system(given: Any) -> System:
    """Take a system, a result's system, or a pair of a camera and a reconstructor.

    Its references and its prior are for real frames, and so are left out.
    """
    system = getattr(given, "system", given)
    require(
        isinstance(system, System | tuple),
        f"a {type(given).__name__} is no system; give System(camera, reconstructor)",
    )
    system = system if isinstance(system, System) else System(*system)
    return dataclasses.replace(system, references=References(), prior=None)


def compare(
    systems: Mapping[str, Sequence[System]],
    scenes_on: Callable[[Grid], Sequence[Scene]],
    protocol: str | None = None,
    unseen_only: bool = False,
    shown: Collection[str] = (),
    metrics: Mapping[str, Callable] | None = None,
    border: int | None = None,
) -> Evaluation:
    """Score systems that may differ in their bands.

    Args:
        systems: By name, a system for each seed.
        scenes_on: Lists the scenes on a camera's grid.
        protocol: The name of the rules; those that the systems were trained under, unless given.
        unseen_only: Skip the scenes that any system was fitted on.
        shown: The systems whose estimates of the first few scenes are kept, for a report.
        metrics: As for `Tally`.
        border: In place of the protocol's.
    """
    runs = {(name, n): each for name, seeds in systems.items() for n, each in enumerate(seeds)}
    protocol = protocol or _shared_protocol(runs.values())
    require(protocol in PROTOCOLS, f"`protocol` {protocol}: choose from {', '.join(PROTOCOLS)}")
    rules = (
        PROTOCOLS[protocol]
        if border is None
        else dataclasses.replace(PROTOCOLS[protocol], border=border)
    )
    tallies = {name: Tally(seeds, rules, metrics) for name, seeds in systems.items()}
    examples = dict[tuple[str, Grid], Example]()
    for grid in dict.fromkeys(system.camera.wavelengths for system in runs.values()):
        scenes = scenes_on(grid)
        fitted = {key: _fitted_on(system, scenes) for key, system in runs.items()}
        unseen = [s for s in scenes if not any(s.name in names for names in fitted.values())]
        require(unseen or not unseen_only, "`unseen`: every scene was fitted on; give others")
        scenes = unseen if unseen_only else scenes
        entrants = {key: each for key, each in runs.items() if each.camera.wavelengths == grid}
        task = _shared_task(entrants.values())
        if metrics is not None and not task and any(system.task for system in entrants.values()):
            say("No task is scored, as it needs a library's labels, or the models' tasks differ.")
        measured = set()
        for trial in trials(entrants, track(scenes, "Simulating and reconstructing")):
            (name, seed), scene, _, truth, estimate = trial
            tallies[name].add(trial, task, scene.name in fitted[name, seed])
            measured.add(scene.name)
            if name in shown and not seed and scene in (unseen or scenes)[:_MOST_EXAMPLES]:
                side = None if scene == (unseen or scenes)[0] else _LATER_EXAMPLES_SIDE
                example = Example(scene.name, thinned(truth, side), {})
                example = examples.setdefault((scene.name, grid), example)
                example.estimates[name] = thinned(estimate, side)
        _say_if_black(scenes, measured)
    scores = {name: tally.scores() for name, tally in tallies.items()}
    return Evaluation(scores, protocol, tuple(examples.values()), border)


def _shared_protocol(systems: Iterable[System]) -> str:
    first, *others = dict.fromkeys(system.origin.protocol for system in systems)
    choices = " or ".join([first, *others])
    require(not others, f"these models were scored by different rules; give `protocol` {choices}")
    return first


def _shared_task(systems: Iterable[System]) -> Readout | None:
    """Find the one task that systems were designed for, if a true cube has its answer."""
    tasks = [system.task for system in systems if system.task]
    if any(isinstance(task, Learned) for task in tasks):
        return None
    distinct = {(task.name, array_digest(jax.tree.leaves(task))) for task in tasks}
    return tasks[0] if len(distinct) == 1 else None


def _fitted_on(system: System, scenes: Sequence[Scene]) -> list[str]:
    """Name those of the scenes that a system was fitted on, or that are copies of such."""
    origin = system.origin
    known = KnownScenes(origin.fitted.values(), sketches(scenes) | dict(origin.sketches))
    return [scene.name for scene in scenes if scene in known]


def _say_if_black(scenes: Sequence[Scene], measured: Iterable[str]) -> None:
    """Name the scenes that were not measured, and refuse a set of nothing else."""
    black = sorted({scene.name for scene in scenes} - set(measured))
    require(len(black) < len(scenes), "every scene to be measured is black; choose others")
    for name in black:
        say(f"{name} is entirely black and would flatter any camera, so it is left out.")


def check_test_scenes(
    scenes: Sequence[Scene], protocol: str, camera: Camera | None = None
) -> list[Scene]:
    """List those that can be measured. Better a damaged one now than after days of training."""
    lit = []
    for scene in track(scenes, "Checking the test scenes"):
        if not is_black(cube := scene.load()):
            with blame(f"`protocol` {protocol}: {scene.name}"):
                PROTOCOLS[protocol].interior(*cube.values.shape[:2])
            if camera:
                observe(camera, scene, cube.crop(*camera.view(cube.shape)), 0)
            lit.append(scene)
    _say_if_black(scenes, (scene.name for scene in lit))
    return lit
