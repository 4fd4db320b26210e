"""Scoring systems on scenes, and comparing them scene by scene."""

import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxspec.console import say, track
from jaxspec.datasets.scenes import AS_STATED, Scenes, list_scenes, repeatable
from jaxspec.digests import array_digest
from jaxspec.errors import require
from jaxspec.evaluation.identity import KnownScenes, sketches
from jaxspec.evaluation.scoring import Scores, say_if_black, scores_of, trials
from jaxspec.io.files import write_text
from jaxspec.metrics import PROTOCOLS, mean_scores
from jaxspec.reconstruct import System
from jaxspec.report.maps import thinned
from jaxspec.report.summary import Example, score_table
from jaxspec.report.table import Table
from jaxspec.scene import Scene
from jaxspec.spectra import Grid
from jaxspec.tasks import Readout
from jaxspec.tasks.learned import Learned

_MOST_EXAMPLES = 4


class PairedTest(NamedTuple):
    """A two-sided paired t-test. `t` and `p` are None if the differences have no spread."""

    scenes: int
    difference: float
    t: float | None
    p: float | None


@dataclasses.dataclass(frozen=True, eq=False)
class SystemScores(Mapping[str, float]):
    """One system's metrics by name, as means over the scenes that it was not fitted on.

    Attributes:
        scenes: Each scene's metrics, by its name.
        fitted_on: The scenes that are left out of the means.
        photos: The scenes whose real photo was used, in place of a simulation.
    """

    scenes: dict[str, Scores]
    fitted_on: tuple[str, ...] = ()
    photos: tuple[str, ...] = ()

    @property
    def unseen(self) -> dict[str, Scores]:
        """The metrics of each scene that it was not fitted on."""
        return {name: row for name, row in self.scenes.items() if name not in self.fitted_on}

    def __getitem__(self, metric: str) -> float:
        require(self.unseen, "it was fitted on every one of these scenes; see its .scenes")
        return mean_scores(self.unseen.values())[metric]

    def __iter__(self) -> Iterator[str]:
        return iter(mean_scores(self.unseen.values()))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def against(self, other: "SystemScores") -> dict[str, PairedTest]:
        """Test each metric's difference from another system's, over the scenes new to both."""
        return paired_tests(self.unseen, other.unseen)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Mapping[str, SystemScores]):
    """Each system's scores by its name, as in ``table["mine"]["psnr"]``. It prints as a table.

    Attributes:
        scores: The same, as a dictionary.
        protocol: The name of the rules that they follow.
        examples: The first few scenes, with what the systems made of them.
    """

    scores: dict[str, SystemScores]
    protocol: str
    examples: tuple[Example, ...]

    def __getitem__(self, name: str) -> SystemScores:
        return self.scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.scores)

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        return str(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()

    @property
    def table(self) -> Table:
        """The means over the scenes that no system was fitted on, or else over all of them."""
        from jaxspec.report.comparison import means_table

        means = {name: mean_scores(each.scenes.values()) for name, each in self.items()}
        return means_table(self.to_json()) or score_table("Scenes that were fitted on", means)

    def plot(self) -> Any:
        """Draw a box plot of each metric, and return the matplotlib figure."""
        from jaxspec.report.comparison import box_plots

        return box_plots(self.to_json())

    def write_report(self, path: str | Path) -> None:
        """Write a page with the tables, the paired tests, box plots and error maps."""
        from jaxspec.report.comparison import render_comparison

        write_text(Path(path), render_comparison(self.to_json(), self.examples))

    def to_json(self) -> dict[str, dict[str, Any]]:
        """Give what `jaxspec evaluate --json` prints."""
        found: dict[str, dict[str, Any]] = {
            name: {
                "protocol": self.protocol,
                "test": dict(each) or None,
                "scenes": each.scenes,
                "fitted_on": list(each.fitted_on),
                "against": {},
                "photos": list(each.photos),
            }
            for name, each in self.items()
        }
        for first, second in itertools.combinations(self, 2):
            tests = self[second].against(self[first])
            found[second]["against"][first] = {m: test._asdict() for m, test in tests.items()}
        return found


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
    files, found = AS_STATED.updated(**options), {n: as_system(s) for n, s in named.items()}
    return compare(found, lambda grid: list_scenes(scenes, grid, files), protocol, unseen, found)


def as_system(given: Any) -> System:
    """Take a system, a result's system, or a pair of a camera and a reconstructor.

    References are for real frames, and so are left out.
    """
    system = getattr(given, "system", given)
    require(
        isinstance(system, System | tuple),
        f"a {type(given).__name__} is no system; give System(camera, reconstructor)",
    )
    system = system if isinstance(system, System) else System(*system)
    return dataclasses.replace(system, references=None) if system.references else system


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
        scenes, fitted = scenes_on(grid), dict[str, list[Scene]]()
        for name, system in systems.items():
            origin = system.origin
            known = KnownScenes(origin.fitted.values(), sketches(scenes) | dict(origin.sketches))
            fitted[name] = [scene for scene in scenes if scene in known]
        unseen = [scene for scene in scenes if not any(scene in each for each in fitted.values())]
        require(unseen or not unseen_only, "`unseen`: every scene was fitted on; give others")
        scenes, own = unseen if unseen_only else scenes, _on_grid(systems, grid)
        rows: dict[str, dict[str, Scores]] = {name: {} for name in own}
        task = _shared_task(own.values())
        if by_camera and not task and any(each.task for each in own.values()):
            say("No task is scored, as it needs a library's labels, or the models' tasks differ.")
        for trial in trials(own, track(scenes, "Simulating and reconstructing")):
            name, scene, _, truth, estimate = trial
            rows[name][scene.name] = scores_of(
                trial, protocol, own[name].camera if by_camera else None, task
            )
            if name in shown and scene in (unseen or scenes)[:_MOST_EXAMPLES]:
                example = examples.setdefault(
                    (scene.name, grid), Example(scene.name, thinned(truth), {})
                )
                example.estimates[name] = thinned(estimate)
        say_if_black(scenes, next(iter(rows.values())))
        for name, found in rows.items():
            photos = (scene for scene in scenes if scene.photo(own[name].camera.name))
            marked = (
                tuple(s.name for s in each if s.name in found) for each in (fitted[name], photos)
            )
            scores[name] = SystemScores(found, *marked)
    return Evaluation({name: scores[name] for name in systems}, protocol, tuple(examples.values()))


def _shared_protocol(systems: Mapping[str, System]) -> str:
    first, *others = dict.fromkeys(system.origin.protocol for system in systems.values())
    choices = " or ".join([first, *others])
    require(not others, f"these models were scored by different rules; give `protocol` {choices}")
    return first


def _shared_task(systems: Iterable[System]) -> Readout | None:
    """Find the one task that systems were designed for, if a true cube has its answer."""
    tasks = [each.task for each in systems if each.task]
    if any(isinstance(task, Learned) for task in tasks):
        return None
    distinct = {(task.name, array_digest(jax.tree.leaves(task))) for task in tasks}
    return tasks[0] if len(distinct) == 1 else None


def _on_grid(systems: Mapping[str, System], grid: Grid) -> dict[str, System]:
    return {name: each for name, each in systems.items() if each.camera.wavelengths == grid}


def paired_tests(own: Mapping[str, Scores], other: Mapping[str, Scores]) -> dict[str, PairedTest]:
    """Test, for each metric, the mean of own less other over the scenes that both have."""
    import scipy.stats  # It is slow to import.

    pairs, tests = [(own[scene], other[scene]) for scene in own if scene in other], {}
    for metric in dict.fromkeys(m for a, b in pairs for m in a if m in b):
        differences = np.array(
            [a[metric] - b[metric] for a, b in pairs if metric in a and metric in b]
        )
        test = scipy.stats.ttest_1samp(differences, 0) if np.ptp(differences) else None
        t, p = (float(test.statistic), float(test.pvalue)) if test else (None, None)
        tests[metric] = PairedTest(len(differences), float(differences.mean()), t, p)
    return tests
