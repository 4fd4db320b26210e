"""Scoring systems on scenes, and comparing them scene by scene."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from jaxspec.console import say, track
from jaxspec.datasets.scenes import AS_STATED, Scenes, list_scenes, repeatable
from jaxspec.digests import array_digest
from jaxspec.errors import blame, require
from jaxspec.evaluation.comparison import Comparison, Example, SystemScores
from jaxspec.evaluation.identity import KnownScenes, sketches
from jaxspec.evaluation.scoring import Scores, is_black, observe, scores_of, trials
from jaxspec.imaging import Camera
from jaxspec.io.files import write_text
from jaxspec.metrics import PROTOCOLS
from jaxspec.reconstruct import System
from jaxspec.reconstruct.references import References
from jaxspec.report import page, tables
from jaxspec.report.maps import thinned
from jaxspec.report.table import Table
from jaxspec.scene import Scene
from jaxspec.spectra import Grid
from jaxspec.tasks import Readout
from jaxspec.tasks.learned import Learned

_MOST_EXAMPLES = 4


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

    def plot(self) -> Any:
        """Draw a box plot of each metric, and return the matplotlib figure."""
        from jaxspec.report import figures

        return figures.box_plots(self)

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
            }
            for name, scores in self.items()
        }


def evaluate(
    systems: Any, scenes: Scenes, protocol: str | None = None, unseen: bool = False, **options: Any
) -> Evaluation:
    """Simulate each system's camera on scenes, recover them, and score the estimates.

    The metrics are psnr (dB), rmse, mrae, ssim, sam (degrees), backprojection, and in the visible
    delta_e (CIEDE2000). If one task was designed for, all are scored on it too, as task. Scenes
    that a system was fitted on are left out of its means.

    Args:
        systems: By name, or one alone: a `System`, a result that has one, or a pair of a camera and
            any function of its readings.
        scenes: `scenes.test`, or anything that `load_scenes` takes. All of them are scored; of a
            whole split, its test scenes.
        protocol: "default", "ntire2020" or "ntire2022". Unless given, the systems' own.
        unseen: Skip the scenes that any of the systems was fitted on.
        **options: How to read files, as for `read_cube`.
    """
    named = systems if isinstance(systems, Mapping) else {"system": systems}
    require(named, "`systems`: there are none")
    scenes = repeatable(scenes)
    files = AS_STATED.updated(**options)
    systems = {name: as_system(system) for name, system in named.items()}
    return compare(
        systems, lambda grid: list_scenes(scenes, grid, files), protocol, unseen, systems
    )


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
    systems: Mapping[str, System],
    scenes_on: Callable[[Grid], Sequence[Scene]],
    protocol: str | None = None,
    unseen_only: bool = False,
    shown: Collection[str] = (),
    by_camera: bool = True,
) -> Evaluation:
    """Score systems that may differ in their bands.

    Args:
        systems: By name.
        scenes_on: Lists the scenes on a camera's grid.
        protocol: The name of the rules; those that the systems were trained under, unless given.
        unseen_only: Skip the scenes that any system was fitted on.
        shown: The systems whose estimates of the first few scenes are kept, for a report.
        by_camera: Whether to add back-projection error and colour difference.
    """
    protocol = protocol or _shared_protocol(systems)
    require(protocol in PROTOCOLS, f"`protocol` {protocol}: choose from {', '.join(PROTOCOLS)}")
    scores, examples = dict[str, SystemScores](), dict[tuple[str, Grid], Example]()
    for grid in dict.fromkeys(system.camera.wavelengths for system in systems.values()):
        scenes = scenes_on(grid)
        fitted = {name: _fitted_on(system, scenes) for name, system in systems.items()}
        unseen = [s for s in scenes if not any(s.name in names for names in fitted.values())]
        require(unseen or not unseen_only, "`unseen`: every scene was fitted on; give others")
        scenes = unseen if unseen_only else scenes
        entrants = {n: system for n, system in systems.items() if system.camera.wavelengths == grid}
        rows: dict[str, dict[str, Scores]] = {name: {} for name in entrants}
        task = _shared_task(entrants.values())
        if by_camera and not task and any(system.task for system in entrants.values()):
            say("No task is scored, as it needs a library's labels, or the models' tasks differ.")
        for trial in trials(entrants, track(scenes, "Simulating and reconstructing")):
            name, scene, _, truth, estimate = trial
            camera = entrants[name].camera if by_camera else None
            rows[name][scene.name] = scores_of(trial, protocol, camera, task)
            if name in shown and scene in (unseen or scenes)[:_MOST_EXAMPLES]:
                example = Example(scene.name, thinned(truth), {})
                examples.setdefault((scene.name, grid), example).estimates[name] = thinned(estimate)
        _say_if_black(scenes, next(iter(rows.values())))
        for name, scored in rows.items():
            photos = [scene.name for scene in scenes if scene.photo(entrants[name].camera.name)]
            marked = (tuple(filter(scored.get, names)) for names in (fitted[name], photos))
            scores[name] = SystemScores(scored, *marked)
    return Evaluation({name: scores[name] for name in systems}, protocol, tuple(examples.values()))


def _shared_protocol(systems: Mapping[str, System]) -> str:
    first, *others = dict.fromkeys(system.origin.protocol for system in systems.values())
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
                observe(camera, scene, cube, 0)
            lit.append(scene)
    _say_if_black(scenes, (scene.name for scene in lit))
    return lit
