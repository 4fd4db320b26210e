"""A design, with the evidence for it."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec import cluster
from jaxspec.console import say, track
from jaxspec.datasets import standards
from jaxspec.datasets.generated import IDEAL
from jaxspec.design import baselines, evidence
from jaxspec.design.candidates import NO_FILTER
from jaxspec.design.problem import Problem
from jaxspec.design.space import Designs, root
from jaxspec.design.strategies import GeneticSearch, SearchHistory, SearchResult, Track
from jaxspec.errors import require
from jaxspec.evaluation.scoring import scores_of, trials
from jaxspec.evaluation.tasks import TaskScores, score_on_spectra, spectra_for, with_task
from jaxspec.imaging import Camera
from jaxspec.io.run import ORDER, light_folder, write_system
from jaxspec.io.spreadsheet import write_csv
from jaxspec.metrics import PROTOCOLS
from jaxspec.prose import spelled_tile
from jaxspec.reconstruct import System
from jaxspec.reconstruct.methods import (
    BILINEAR,
    MIXTURE,
    NETWORK,
    WIENER,
    Method,
    MethodLike,
    first_serving,
)
from jaxspec.reconstruct.relighting import KeptPriors, Relighting
from jaxspec.report.design import order_spreadsheet
from jaxspec.report.tables import BY_WIENER, RESULT
from jaxspec.specification import Tolerances
from jaxspec.spectra import Curves, covers, sampled
from jaxspec.tasks.learned import Classifier, Learned
from jaxspec.workflows.evaluate import Evaluation
from jaxspec.workflows.fitting import build_system, choose_method, validate_under_worst_light
from jaxspec.workflows.priors import ScenePriors
from jaxspec.workflows.result import Result

type Search = Callable[[Problem, int, Track], SearchResult]

_RANDOM_DESIGNS, _FINALISTS = 3, 4
_PLOTTED = RESULT, "cube", "bayer", "spectrometer"


@dataclasses.dataclass(eq=False, repr=False)
class DesignResult(Result):
    """The chosen filters and tile, as `camera`, and with their reconstructor as `system`.

    Each part is computed once, when it is first used. Printing or saving it uses them all.
    """

    command = "design"

    problem: Problem
    priors: ScenePriors
    _search: Search
    _asked: MethodLike
    thorough: bool
    tolerances: Tolerances
    seed: int

    def __post_init__(self) -> None:
        task = self.problem.task
        if task and (held := spectra_for(task, self.priors.split.test)):
            require(
                not np.isnan(np.asarray(task.truth(held))).all(),
                f"`task` {task.name}: no held-out sample has an answer that the others can teach. "
                "Each class needs two samples or more; a column headed sample says which spectra "
                "are one",
            )

    @functools.cached_property
    def _found(self) -> SearchResult:
        search = self._search
        if isinstance(search, GeneticSearch) and cluster.leads():
            search = dataclasses.replace(
                search, beside=(*search.beside, functools.cache(self._rehearsal))
            )
        return search(self.problem, self.seed, track)

    @functools.cached_property
    def searched_designs(self) -> dict[str, Designs]:
        """The best design by the objective, and as "cube" the best without the problem's task."""
        designs = {RESULT: self._found.ranked.designs[0]}
        if self.problem.task and isinstance(self.problem.goal, str):
            say("For comparison, the same search without the task:")
            plain = self._search(self.problem.for_the_cube(), self.seed, track)
            designs["cube"] = plain.ranked.designs[0]
        return designs

    def _rehearsal(self) -> None:
        """Measure any camera on one scene, so that the code for that is imported and compiled."""
        camera = self.problem.camera(self.problem.random_designs(1, 0)[0])
        if self._asked in ("best", NETWORK.name) and NETWORK in self.priors.methods(camera):
            system = build_system(self.priors, camera, NETWORK)
            for trial in trials({"": system}, self.priors.split.test[:1]):
                scores_of(trial, PROTOCOLS["default"])

    @property
    def search(self) -> SearchHistory:
        """The work of the search."""
        return self._found.history

    @functools.cached_property
    def _choice(self) -> tuple[Method, dict[str, float]]:
        camera = self.problem.camera(self._found.ranked.designs[0])
        return choose_method(self.priors, camera, self._asked, self.problem.task, self.seed)

    @property
    def method(self) -> str:
        """The name of the reconstructor that was chosen."""
        return self._choice[0].name

    @property
    def validation(self) -> dict[str, float]:
        """Each reconstructor's PSNR on validation scenes in dB, if there was a choice."""
        return self._choice[1]

    @functools.cached_property
    def finalists(self) -> list[evidence.Finalist]:
        """The best few designs, as they did on validation scenes under their worst light.

        They are reconstructed by the network if that is the method and serves them all, and else by
        Wiener. With the user's own objective there are none, as PSNR says nothing of it.
        """
        problem, (designs, errors) = self.problem, self._found.ranked
        if not (self.thorough and isinstance(problem.goal, str)):
            return []
        places = range(min(_FINALISTS, len(errors)))
        cameras = [problem.cameras(designs[place]) for place in places]
        serves = all(self._choice[0] in self.priors.methods(c) for lit in cameras for c in lit)
        method = NETWORK if self._choice[0] is NETWORK and serves else WIENER
        scores = validate_under_worst_light(cameras, method, self.priors, problem.task, self.seed)
        if not scores.size:
            return []
        winner, filters = evidence.clear_winner(scores), problem.candidates.filters
        names = [filters.take(np.sort(designs[place].filters)).names for place in places]
        return [
            evidence.Finalist(names[n], root(errors[n]), float(scores[n].mean()), n == winner)
            for n in places
        ]

    @property
    def _place(self) -> int:
        return next((n for n, finalist in enumerate(self.finalists) if finalist.chosen), 0)

    @property
    def design(self) -> Designs:
        """The chosen candidates, and their pattern."""
        return self._found.ranked.designs[self._place]

    @property
    def estimated_rmse(self) -> float:
        """The root of the objective's size, with its sign."""
        return root(self._found.ranked.errors[self._place])

    @property
    def filters(self) -> Curves:
        """The chosen filters' transmittances."""
        return self.problem.candidates.filters.take(np.sort(self.design.filters))

    @property
    def ideal(self) -> list[str]:
        """The chosen parts that come from a built-in catalogue of ideal curves."""
        catalogue = self.problem.catalogue
        sources = dict(zip(catalogue.filters.names, catalogue.origins, strict=True))
        names = (part.name for channel in self.order for part in channel.parts)
        return [name for name in names if name != NO_FILTER and sources[name][0] in IDEAL]

    @functools.cached_property
    def system(self) -> System:  # type: ignore[override]
        """The camera with its reconstructor, under the first light."""
        return self._system_of(self.problem.camera(self.design))

    @functools.cached_property
    def lights(self) -> dict[str, System]:
        """The system for each light after the first, by its name."""
        _, *others = zip(
            self.problem.setup.measured_lights, self.problem.cameras(self.design), strict=True
        )
        return {n: dataclasses.replace(self._system_of(c), task=self.task) for n, c in others}

    @property
    def task(self) -> Any:
        """The read-out that takes this camera's cubes to the task's maps, if there is a task."""
        return self.system.task

    @functools.cached_property
    def task_scores(self) -> TaskScores:
        """The task's `error` on held-out spectra or scenes, and that of each of its `baselines`."""
        require(task := self.task, "this design is for the cube; give `task`")
        details: Any = {"name": task.name, "measure": task.measure}
        if held := spectra_for(task, self.priors.split.test):
            systems = {RESULT: self.system, **self._baselines}
            scores = {name: score_on_spectra(system, held) for name, system in systems.items()}
            errors, ours = {name: score.error for name, score in scores.items()}, scores[RESULT]
            details.update(
                spectra=ours.spectra, samples=len(set(held.samples)), library=held.source
            )
            if isinstance(task, Classifier):
                details.update(
                    accuracy=1 - ours.error, classes=task.classes, confusion=ours.confusion
                )
            else:
                details.update(points={n: scores[n].points for n in _PLOTTED if n in scores})
        else:
            measured = "task" in self.evaluation[RESULT]
            require(measured, f"`task` {task.name}: the test scenes are too dark")
            errors = {name: scores["task"] for name, scores in self.evaluation.items()}
        if isinstance(task, Learned):
            details.update(ignores_brightness=task.ignores_brightness)
        sensitivity = np.linalg.norm(self.problem.importance, axis=0).tolist()
        return details | {
            "error": errors.pop(RESULT),
            "baselines": errors,
            "sensitivity": sensitivity,
        }

    @functools.cached_property
    def order(self) -> list[evidence.Channel]:
        """Each channel's parts, cells and substitutes."""
        return evidence.order_sheet(self.problem, self.design)

    @property
    def cut_filter(self) -> evidence.CutFilter:
        """What must lie over every cell."""
        return evidence.cut_filter(self.problem, self.design)

    @functools.cached_property
    def coating(self) -> evidence.Coating | None:
        """The custom band-passes that would best take the filters' places, if it is thorough."""
        fitted = self.thorough and not self.problem.catalogue.lamps
        return evidence.custom_coating(self.problem, self.design) if fitted else None

    @functools.cached_property
    def tolerance(self) -> dict[str, evidence.Losses]:
        """What real cameras lose, by cause, if it is thorough."""
        drawn = self.problem, self.design, self.tolerances, self.seed
        return evidence.tolerance_analysis(*drawn) if self.thorough else {}

    @functools.cached_property
    def relighting(self) -> Relighting | None:
        """What builds its reconstructor for another light, unless the method is your own."""
        problem, (method, _) = self.problem, self._choice
        if method.is_own:
            return None
        unlit = problem.camera_of(self.filters, problem.arrange(self.design)[1], lights="flat")
        return Relighting(
            dataclasses.replace(unlit, noise=self.camera.noise),
            sampled("illuminant", next(iter(problem.setup.measured_lights.values())), problem.grid),
            (0, len(problem.grid)),
            self.method,
            KeptPriors.of(self.priors, method, unlit),
        )

    @functools.cached_property
    def evaluation(self) -> Evaluation:
        """The scores on the test scenes, of the design and of each baseline."""
        shown = ["cube", "unfiltered" if "unfiltered" in self._baselines else "bayer"]
        return self._evaluate(self._baselines, self.priors.split.test, shown=shown)

    @functools.cached_property
    def scores(self) -> dict[str, dict[str, float]]:
        """The same as means over the scenes, with the objective's estimates where it has any."""
        tiles = [np.take(design.filters, design.pattern) for design in self._designs.values()]
        estimates = dict(
            zip(self._designs, map(root, self.problem.errors(np.array(tiles))), strict=True)
        )
        estimates[RESULT] = self.estimated_rmse
        estimates["coating"] = self.coating.estimated_rmse if self.coating else np.inf
        scores = super().scores
        for name in filter(lambda name: np.isfinite(estimates[name]), estimates):
            scores[name]["estimated_rmse"] = estimates[name]
        return scores

    @functools.cached_property
    def _designs(self) -> dict[str, Designs]:
        """The baselines that come from the same candidates. The random ones meet the rules."""
        designs = {name: design for name, design in self.searched_designs.items() if name != RESULT}
        designs |= baselines.simple_designs(self.problem, self.design) if self.thorough else {}
        drawn = self.problem.random_designs(_RANDOM_DESIGNS, self.seed)
        return designs | {f"random_{n + 1}": drawn[n] for n in range(_RANDOM_DESIGNS)}

    @functools.cached_property
    def by_wiener(self) -> dict[str, str]:
        """For each camera, the name of the baseline that is that camera with Wiener.

        The network and the mixture are slow, and Wiener ranks cameras as they do. So they serve
        only the design and its rivals, and all are compared by Wiener. With other methods, this is
        empty.
        """
        if self._choice[0] not in (NETWORK, MIXTURE):
            return {}
        twins = {name: f"{name}{BY_WIENER}" for name in (RESULT, *self._rivals)}
        return twins | {name: name for name in self._alternatives}

    def peer_of(self, baseline: str) -> str:
        """Name the design's own system that is reconstructed as this baseline is."""
        return self.by_wiener[RESULT] if self.by_wiener.get(baseline) == baseline else RESULT

    @functools.cached_property
    def _rivals(self) -> dict[str, System]:
        """The systems that the recommendation speaks of, which get the design's own method."""
        problem, nikon, cameras = self.problem, standards.nikon_5100(), {}
        if problem.setup.is_rig and not problem.catalogue.lamps:
            cameras["unfiltered"] = baselines.unfiltered(problem)
        sees = covers(nikon.wavelengths, problem.grid) or standards.is_visible(problem.grid)
        # The user's own method for a wheel need not take a mosaic.
        if sees and (problem.mosaic or not self._choice[0].is_own):
            cameras["bayer"] = baselines.bayer_camera(problem, nikon)
        if "cube" in self._designs:
            cameras["cube"] = problem.camera(self._designs["cube"])
        systems = {name: self._system_of(camera) for name, camera in cameras.items()}
        return systems | {f"under {name}": system for name, system in self.lights.items()}

    @functools.cached_property
    def _alternatives(self) -> dict[str, Camera]:
        """The other cameras that could have been chosen."""
        problem = self.problem
        cameras = {name: problem.camera(d) for name, d in self._designs.items() if name != "cube"}
        if self.coating:
            names = tuple(f"{centre:.0f} nm" for centre in self.coating.centres)
            custom = Curves(np.array(self.coating.transmittances), problem.grid, names)
            cameras["coating"] = problem.camera_of(custom, problem.arrange(self.design)[1])
        return cameras

    @functools.cached_property
    def _baselines(self) -> dict[str, System]:
        systems, method = dict(self._rivals), WIENER if self.by_wiener else None
        systems |= {name: self._system_of(c, method) for name, c in self._alternatives.items()}
        if self.thorough and self.problem.tile:
            systems["bilinear"] = self._system_of(self.camera, BILINEAR)
        if self.task:
            systems["spectrometer"] = self._system_of(baselines.spectrometer(self.camera), WIENER)
        for name, system in ({RESULT: self.system} | self._rivals).items() if method else ():
            systems[self.by_wiener[name]] = self._system_of(system.camera, WIENER)
        return systems

    def _system_of(self, camera: Camera, method: Method | None = None) -> System:
        """Build a camera's system. The mixture stands in where the method cannot serve."""
        method = first_serving([method or self._choice[0], MIXTURE], self.priors, camera)
        system = build_system(self.priors, camera, method, self.seed)
        return with_task(system, self.problem.task, self.priors.scenes)

    def settings(self) -> dict[str, Any]:
        """Describe the problem under the names of `jaxspec design`'s flags."""
        problem, goal, rules = self.problem, self.problem.goal, self.problem.requirements
        given, sources = problem.setup, problem.catalogue.sources
        return {
            "filters": sources,
            "count": problem.count,
            "tile": spelled_tile(problem.tile),
            "illuminant": list(problem.setup.measured_lights),
            "sensor": given.sensor and given.sensor.names[0],
            **{key: getattr(given, key) for key in ("snr", "exposure", "max_exposure")},
            **{key: getattr(rules, key) for key in ("require", "ban", "min_throughput", "budget")},
            "pattern": None if rules.pattern is None else str(np.array(rules.pattern).tolist()),
            "objective": goal
            if isinstance(goal, str)
            else getattr(goal, "__name__", type(goal).__name__),
            "task": problem.task and problem.task.name,
            "behind": given.behind and (given.behind.name or "your camera"),
            "lights": sources if given.lamps else (),
            "tolerance": vars(self.tolerances),
            "seed": self.seed,
        }

    def facts(self) -> dict[str, Any]:
        """Give the search, the order sheet and the rest of the evidence."""
        always = "estimated_rmse", "search", "finalists", "validation", "order", "cut_filter"
        optional = {
            "task": self.task and self.task_scores,
            "coating": self.coating,
            "tolerance": self.tolerance,
            "by_wiener": self.by_wiener,
        }
        return {
            **{name: getattr(self, name) for name in always},
            **{name: part for name, part in optional.items() if part},
            "reconstructor": self.method,
            "transmittances": self.filters.values,
            "summary": self.priors.summary,
            "left_out": self.problem.catalogue.left_out,
        }

    def write(self, folder: Path, record: Mapping[str, Any]) -> None:
        """Write a run's files, with the order sheet and each further light's system."""
        write_csv(folder / ORDER, order_spreadsheet(self.problem, self.order, self.cut_filter))
        for number, system in enumerate(self.lights.values(), 1):
            write_system(light_folder(folder, number), system)
        super().write(folder, record)
