"""A finished design, with the evidence for it."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.datasets.lights import sampled
from jaxspec.design import baselines, evidence
from jaxspec.design.problem import Problem
from jaxspec.design.ranking import SearchResult, root
from jaxspec.design.space import Designs
from jaxspec.design.task_evidence import task_facts
from jaxspec.design.tolerance import USUAL, Tolerances
from jaxspec.errors import require
from jaxspec.evaluation.tasks import with_task
from jaxspec.imaging import Camera
from jaxspec.io.run import ORDER, light_folder, write_system
from jaxspec.io.spreadsheet import write_csv
from jaxspec.reconstruct import System
from jaxspec.reconstruct.methods import (
    BILINEAR,
    MIXTURE,
    WIENER,
    Method,
    MethodLike,
    first_serving,
)
from jaxspec.reconstruct.relighting import KeptPriors, Relighting
from jaxspec.report.order import order_spreadsheet
from jaxspec.spectra import Curves
from jaxspec.workflows.evaluate import Evaluation
from jaxspec.workflows.fitting import build_system, choose_method
from jaxspec.workflows.result import Result

_RANDOM_DESIGNS = 3


class DesignResult(Result):
    """The chosen filters and tile, as `camera`, and with their reconstructor as `system`.

    Printing or saving it measures the rest of the evidence, once.

    Args:
        problem: What was searched.
        found: What the search returned.
        for_the_cube: The design that it returned without the problem's task, to compare with.
        method: The reconstructor, as for `fit_reconstructor`.
        thorough: Whether to validate finalists, and to report a custom coating, tolerances and
            more baselines.
        tolerances: How real cameras differ from the design.
        samples: How many of them are drawn for each cause.
        seed: Of the simulated noise and the random designs.

    Attributes:
        filters: The chosen filters' transmittances.
        estimated_rmse: The root of the objective's size, with its sign.
        finalists: The best few designs, as they did on validation scenes.
        method: The name of the reconstructor that was chosen.
        validation: Each entrant's PSNR in dB, if there was a choice of them.
    """

    command = "design"

    def __init__(
        self,
        problem: Problem,
        found: SearchResult,
        for_the_cube: Designs | None = None,
        method: MethodLike = "best",
        thorough: bool = True,
        tolerances: Tolerances = USUAL,
        samples: int = 256,
        seed: int = 0,
    ) -> None:
        self.problem, self.search, self.thorough = problem, found.history, thorough
        self._tolerances, self._samples, self._seed = tolerances, samples, seed
        self._for_the_cube = for_the_cube
        self._method, self.validation = choose_method(
            problem.priors, problem.camera(found.ranked.designs[0]), method, problem.task, seed
        )
        self.method, self.finalists = self._method.name, []
        if thorough and isinstance(problem.goal, str):  # PSNR says nothing of the user's objective.
            self.finalists = evidence.measure_finalists(problem, found.ranked, seed, self._method)
        place = next((n for n, each in enumerate(self.finalists) if each.chosen), 0)
        self.design = found.ranked.designs[place]
        self.estimated_rmse = root(found.ranked.errors[place])
        self._chosen, self._pattern = problem.arrange(self.design)
        self.filters = problem.candidates.filters.take(self._chosen)
        self.system = self._system_of(problem.camera(self.design))

    @property
    def task(self) -> Any:
        """The read-out that takes this camera's cubes to the task's maps, if there is a task."""
        return self.system.task

    @functools.cached_property
    def task_scores(self) -> dict[str, Any]:
        """The task's `error` on held-out spectra or scenes, and that of each of its `baselines`."""
        require(self.task, "this design is for the cube; give `task`")
        systems = {"result": self.system, **self._baselines}
        return task_facts(self.problem, self.task, systems, self.evaluation)

    @functools.cached_property
    def order(self) -> list[evidence.Channel]:
        """Each channel's parts, cells and substitutes."""
        return evidence.order_sheet(self.problem, self.design)

    @functools.cached_property
    def coating(self) -> evidence.Coating:
        """The custom band-passes that would best take the filters' places."""
        return evidence.custom_coating(self.problem, self.design)

    @functools.cached_property
    def tolerance(self) -> dict[str, evidence.Losses]:
        """What real cameras lose, by cause."""
        drawn = self._tolerances, self._samples, self._seed
        return evidence.tolerance_analysis(self.problem, self.design, *drawn)

    @functools.cached_property
    def lights(self) -> dict[str, System]:
        """The system for each light after the first, by its name."""
        names = list(enumerate(self.problem.acquisition.measured_lights))[1:]
        systems = {name: self._system_of(self.problem.camera(self.design, n)) for n, name in names}
        return {name: dataclasses.replace(each, task=self.task) for name, each in systems.items()}

    @functools.cached_property
    def relighting(self) -> Relighting | None:
        """What builds its reconstructor for another light, unless the method is your own."""
        if self._method.is_own:
            return None
        problem, own = self.problem, self.problem.acquisition
        flat = dataclasses.replace(own, lights=("flat",))
        unlit = flat.camera(self.filters, self._pattern if problem.tile else None, problem.priors)
        return Relighting(
            dataclasses.replace(unlit, noise=self.camera.noise),
            sampled("illuminant", next(iter(own.measured_lights.values())), problem.grid),
            (0, len(problem.grid)),
            self.method,
            KeptPriors.of(problem.priors, self._method, unlit),
        )

    @functools.cached_property
    def evaluation(self) -> Evaluation:
        """The scores on the test scenes, of the design and of each baseline."""
        shown = ["cube", "unfiltered" if "unfiltered" in self._baselines else "bayer"]
        return self._evaluate(self._baselines, self.problem.priors.split.test, shown=shown)

    @functools.cached_property
    def _baselines(self) -> dict[str, System]:
        problem, bayer, cameras = self.problem, baselines.bayer_camera(self.problem), {}
        if problem.rig and not problem.rig.lamps:
            cameras["unfiltered"] = baselines.unfiltered(problem)
        # The user's own method for a wheel need not take a mosaic.
        if bayer and (problem.mosaic or not self._method.is_own):
            cameras["bayer"] = bayer
        cameras |= {name: problem.camera(design) for name, design in self._designs.items()}
        systems = {name: self._system_of(camera) for name, camera in cameras.items()}
        systems |= {f"under {name}": system for name, system in self.lights.items()}
        if self._coated:
            names = tuple(f"{centre:.0f} nm" for centre in self.coating.centres)
            custom = Curves(np.array(self.coating.transmittances), problem.grid, names)
            systems["coating"] = self._system_of(problem.camera_of(custom, self._pattern))
        if self.thorough and problem.tile:
            systems["bilinear"] = self._system_of(self.camera, BILINEAR)
        if self.task:
            systems["spectrometer"] = self._system_of(baselines.spectrometer(self.camera), WIENER)
        return systems

    @property
    def _coated(self) -> bool:
        return self.thorough and not self.problem.catalogue.lamps

    def settings(self) -> dict[str, Any]:
        """Describe the problem under the names of `jaxspec design`'s flags."""
        problem, given, rules = self.problem, self.problem.acquisition, self.problem.requirements
        return {
            "filters": problem.catalogue.sources,
            "count": problem.count,
            "tile": "x".join(map(str, problem.tile or ())) or "none",
            "illuminant": list(given.measured_lights),
            "sensor": given.sensor and given.sensor.names[0],
            **{key: getattr(given, key) for key in ("snr", "exposure", "max_exposure")},
            **{key: getattr(rules, key) for key in ("require", "ban", "min_throughput", "budget")},
            "pattern": None if rules.pattern is None else str(np.array(rules.pattern).tolist()),
            "objective": _name(problem.goal),
            "task": problem.task and problem.task.name,
            "behind": given.behind and "your camera",
            "lights": problem.catalogue.sources if given.lamps else (),
            "tolerance": self._tolerances._asdict() | {"samples": self._samples},
            "seed": self._seed,
        }

    def facts(self) -> dict[str, Any]:
        """Give the search, the order sheet and the rest of the evidence."""
        problem, found, as_json = self.problem, self.problem.candidates, dataclasses.asdict
        tiles = [np.take(design.filters, design.pattern) for design in self._designs.values()]
        estimates = map(root, problem.errors(np.array(tiles)))
        cut = problem.acquisition.cut(problem.grid, found.leaks[self._chosen])
        facts: dict[str, Any] = {
            "estimated_rmse": self.estimated_rmse,
            "estimates": {
                n: x for n, x in zip(self._designs, estimates, strict=True) if np.isfinite(x)
            },
            "search": {key: x for key, x in as_json(self.search).items() if x not in (None, ())},
            "finalists": list(map(as_json, self.finalists)),
            "reconstructor": self.method,
            "validation": self.validation,
            "order": list(map(as_json, self.order)),
            "transmittances": self.filters.values.tolist(),
            "cut_filter": {
                "name": cut[-1] if cut else None,
                "parts": cut,
                "leaks": found.leaks[self._chosen].tolist(),
                "leakage": None if found.leakage is None else found.leakage[self._chosen].tolist(),
            },
            "summary": problem.priors.summary,
            "left_out": problem.catalogue.left_out,
        }
        if self.task:
            facts["task"] = self.task_scores
        if self._coated:
            facts["estimates"]["coating"] = self.coating.estimated_rmse
            facts["coating"] = as_json(self.coating)
        if self.thorough:
            facts["tolerance"] = {cause: as_json(each) for cause, each in self.tolerance.items()}
        return facts

    def write(self, folder: Path, record: Mapping[str, Any]) -> None:
        """Write a run's files, with the order sheet and each further light's system."""
        write_csv(folder / ORDER, order_spreadsheet(self.run(record)))
        for number, system in enumerate(self.lights.values(), 1):
            write_system(light_folder(folder, number), system)
        super().write(folder, record)

    @functools.cached_property
    def _designs(self) -> dict[str, Any]:
        """The baselines that come from the same candidates. The random ones meet the rules."""
        simple = baselines.simple_designs(self.problem, self.design) if self.thorough else {}
        drawn = self.problem.random_designs(_RANDOM_DESIGNS, self._seed)
        plain = {} if self._for_the_cube is None else {"cube": self._for_the_cube}
        return plain | simple | {f"random_{n + 1}": drawn[n] for n in range(_RANDOM_DESIGNS)}

    def _system_of(self, camera: Camera, method: Method | None = None) -> System:
        """Build a camera's system. The mixture stands in where the method cannot serve."""
        priors = self.problem.priors
        method = first_serving([method or self._method, MIXTURE], priors, camera)
        system = build_system(priors, camera, method, self._seed)
        return with_task(system, self.problem.task, priors.scenes)


def _name(component: Any) -> str:
    named = getattr(component, "__name__", type(component).__name__)
    return component if isinstance(component, str) else named
