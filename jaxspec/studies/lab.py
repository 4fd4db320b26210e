"""What every study works with: its scenes, its size, and a journal of the steps that are done."""

import dataclasses
import functools
import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxspec import console
from jaxspec.datasets.scenes import Split, split_scenes
from jaxspec.design.problem import Problem
from jaxspec.design.space import Designs
from jaxspec.design.strategies import GeneticSearch
from jaxspec.digests import fingerprint
from jaxspec.io.files import write_json
from jaxspec.io.run import CHECKPOINTS
from jaxspec.reconstruct import Origin, System
from jaxspec.scene import Scene
from jaxspec.settings import DesignSettings, parse_wavelengths
from jaxspec.settings.study import StudySettings
from jaxspec.spectra import describe
from jaxspec.studies.findings import Row
from jaxspec.studies.sizes import SIZES
from jaxspec.workflows.design.command import design_of
from jaxspec.workflows.evaluate import check_test_scenes, compare
from jaxspec.workflows.priors import ScenePriors

_MOST_HELD = 4  # Test scenes that stay in memory between measurements.


class Lab:
    """The scenes, sizes and journal that a study's steps share."""

    def __init__(self, settings: StudySettings) -> None:
        self.settings, self.size = settings, SIZES[settings.size]
        self.grid = parse_wavelengths(settings.wavelengths)
        self.seeds = range(settings.seed, settings.seed + self.size.seeds)
        self._split = functools.partial(
            split_scenes,
            settings.scenes,
            self.grid,
            settings.test,
            files=settings.files,
            assume_grid=settings.wavelengths is not None,
        )
        self.split = self._split(validation=(), mix=False)
        self.priors = functools.cache(self._priors)

    @functools.cached_property
    def _mixed(self) -> Split:
        """The scenes of a design's priors, with painted ones beside them."""
        return self._split()

    @functools.cached_property
    def shared(self) -> Problem:
        """For what all the study's problems have in common: the candidates and the scenes."""
        return self.problem(count=1)

    @property
    def summary(self) -> str:
        """What the study was fitted on, for its notes."""
        given = self.settings
        text = (
            f"The {given.size} size, on {describe(self.grid)}. "
            f"Fitted on {len(self.split.own)} scenes from {given.scenes}."
        )
        if given.filters:
            count = len(self.shared.candidates.parts)
            text += f" It chooses among {count:,} filters from {', '.join(given.filters)}."
        return text

    @property
    def prior_note(self) -> str:
        """For the studies that use the Gaussian prior."""
        count = len(self._mixed.synthetic)
        return f"Wiener and the posterior trace are also fitted on {count} synthetic scenes."

    @functools.cached_property
    def test(self) -> Sequence[Scene]:
        """Those that are not black. They are checked when they are first asked for."""
        return check_test_scenes(held(self.split.test), self.settings.protocol)

    def _priors(self, seed: int) -> ScenePriors:
        """Give the priors of the study's scenes, with the dictionary of this seed."""
        return ScenePriors(self._mixed, None, self.size.dictionary, seed)

    def open_journal(self, folder: Path) -> None:
        """Keep finished steps where a run keeps its checkpoints, until the study is done."""
        self._folder = folder / CHECKPOINTS
        if done := len(list(self._folder.glob("*.json"))):
            console.say(f"Resuming after {done} finished steps.")

    def close_journal(self) -> None:
        """Delete the finished steps, once the findings are written."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def scratch(self, step: str) -> Path:
        """Make a step's folder, which outlasts an interruption."""
        (folder := self._folder / fingerprint(step)[:16]).mkdir(parents=True, exist_ok=True)
        return folder

    def once(self, step: str, work: Callable[..., Any], *arguments: Any) -> Any:
        """Return what `work` does, as JSON. It runs only if this step is not in the journal yet."""
        path = self._folder / f"{fingerprint(step)[:16]}.json"
        if not path.exists():
            console.say(f"{step[0].upper()}{step[1:]}...")
            with console.silenced():
                write_json(path, work(*arguments))
            shutil.rmtree(self.scratch(step))
        return json.loads(path.read_bytes())

    def measure(
        self, system: System, labels: Mapping[str, Any], scenes: Sequence[Scene] | None = None
    ) -> list[Row]:
        """Score a system, with a row for each test scene."""
        seeded = {"": [dataclasses.replace(system, origin=Origin(seed=self.settings.seed))]}
        tested, protocol = scenes or self.test, self.settings.protocol
        [scores] = compare(seeded, lambda _: tested, protocol).values()
        return [{**labels, "scene": scene, **row} for scene, row in scores.scenes.items()]

    def best(self, seed: int, paper: bool = False, **changes: Any) -> Designs:
        """Search a `problem` once: as Wu et al. do, or else by our default."""
        search = GeneticSearch(self.size.population, self.size.generations, 1, paper, False)
        return search(self.problem(seed, paper=paper, **changes), seed).ranked.designs[0]

    def problem(self, seed: int | None = None, **changes: Any) -> Problem:
        """Pose a design problem on the study's scenes and filters. Those of a seed share priors."""
        given = self.settings
        priors = self.priors(given.seed if seed is None else seed)
        filters = given.filters or DesignSettings.filters
        flags = DesignSettings(
            filters=filters, wavelengths=given.wavelengths, tables=given.tables, **changes
        )
        with console.silenced():
            return design_of(flags, prior=priors).problem


def held(scenes: Sequence[Scene]) -> Sequence[Scene]:
    """Keep scenes in memory once they are read, if they are few."""
    if len(scenes) > _MOST_HELD:
        return scenes
    return [dataclasses.replace(scene, load=functools.cache(scene.load)) for scene in scenes]
