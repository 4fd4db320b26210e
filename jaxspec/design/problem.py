"""A design problem: the candidates, the conditions, the scenes, and the objective over them."""

import copy
import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxspec import devices
from jaxspec.console import say_once
from jaxspec.datasets.catalogues import Catalogue
from jaxspec.defaults import MAX_TILE_SIDE
from jaxspec.design.acquisition import Acquisition
from jaxspec.design.candidates import Requirements, find_candidates
from jaxspec.design.conditions import Conditions
from jaxspec.design.constraints import Constraints, satisfy
from jaxspec.design.objective import Model, Objective, PlainModel, make_objective, score
from jaxspec.design.ranking import Ranked
from jaxspec.design.rig import MOST_READINGS
from jaxspec.design.space import Designs, random_designs
from jaxspec.digests import array_digest, fingerprint
from jaxspec.errors import require, within
from jaxspec.evaluation.tasks import library_behind
from jaxspec.imaging import Camera
from jaxspec.names import OBJECTIVES, look_up
from jaxspec.prose import listed
from jaxspec.spectra import Curves, describe
from jaxspec.tasks import Readout, Task
from jaxspec.workflows.priors import ScenePriors

_BATCH = 1024


class Problem:
    """Which filters, on which tile, for which scenes. Nothing is fitted until it is asked for.

    The arguments are those of `design_camera`. Requirements are checked when it is made.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        priors: ScenePriors,
        tile: tuple[int, int] | None,
        count: int,
        acquisition: Acquisition = Acquisition(),
        requirements: Requirements = Requirements(),
        objective: str | Model | Callable[..., Any] = "posterior",
        task: Task | None = None,
    ) -> None:
        self.grid = priors.split.wavelengths
        acquisition = dataclasses.replace(acquisition, lamps=catalogue.lamps)
        self.rig = acquisition.rig(self.grid)
        tile = None if self.rig else tile  # As on a wheel, a design's slots have no places.
        self.catalogue, self.priors, self.tile, self.count = catalogue, priors, tile, count
        self.acquisition, self.requirements, self.goal = acquisition, requirements, objective
        self.shape: tuple[int, ...] = tile or (count,)
        self.cells = math.prod(self.shape)
        require(
            catalogue.filters.wavelengths == self.grid,
            f"`filters` have {describe(catalogue.filters.wavelengths)}, but `scenes` have "
            f"{describe(self.grid)}; load both with the same wavelengths",
        )
        require(
            not (self.rig and objective == "sparse"), "`objective` sparse: Eq. 9 is for one shot"
        )
        for side in tile or ():
            within("tile", side, 1, MAX_TILE_SIDE)
        each = math.prod(self.rig.cells.shape[:2]) if self.rig else 1
        within("count", count, 1, self.cells if tile else max(MOST_READINGS // each, 1))
        self.gains = acquisition.gains(self.grid)
        self.candidates = find_candidates(catalogue, acquisition, requirements, tile, count)
        if names := list(catalogue.left_out):
            say_once(f"Left out, as they do not cover these wavelengths: {listed(names)}.")
        self.task: Readout | None = None
        self.importance = np.asarray(1.0)
        if task:
            self.task, self.importance = self._fitted(task)

    def _fitted(self, task: Task) -> tuple[Readout, np.ndarray]:
        """Give its read-out, and the matrix under which an objective's mean is in its unit."""
        spectra = library_behind(self.priors.scenes) or self.priors.pixels
        readout = task.fit(spectra)
        return readout, readout.matrix(spectra) * len(self.grid) ** 0.5

    def for_the_cube(self) -> "Problem":
        """Give the same problem without its task."""
        plain = copy.copy(self)
        plain.task, plain.importance = None, np.asarray(1.0)
        for cached in {"model", "objective"} & set(vars(plain)):
            delattr(plain, cached)
        return plain

    @property
    def digest(self) -> str:
        """A hash of all that was read about the filters and the conditions."""
        found = self.candidates
        arrays = found.filters.values, self.gains, self.importance, found.leaks, found.leakage
        arrays += (self.rig.cells,) if self.rig else ()  # type: ignore[assignment]
        rounded = (np.float32(each) for each in arrays if each is not None)
        return fingerprint([found.filters.names, found.prices, array_digest(rounded)])

    @property
    def mosaic(self) -> tuple[int, int] | None:
        """The shape of the sensor's tile: the design's own, or that of a rig's camera."""
        return self.rig.cells.shape[:2] if self.rig and self.rig.tile is not None else self.tile

    def exposed(self, pattern: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give `slots` and `gains`, for the responses ``filters[slots] * gains[light]``."""
        if not self.rig:
            return pattern, self.gains
        return pattern[:, None, None], self.gains[:, None, None] * self.rig.cells

    @functools.cached_property
    def model(self) -> Model:
        """The objective, factorised for this tile."""
        if isinstance(self.goal, str):
            build = look_up(OBJECTIVES, self.goal, "objective")
            return build(self.priors, self.mosaic, self.importance, self.acquisition.spread)
        return self.goal if isinstance(self.goal, Model) else PlainModel(self.goal, self._read)

    @property
    def _read(self) -> tuple[int, ...]:
        """The shape of the cells that a design reads."""
        return self.shape + (self.rig.cells.shape[:2] if self.rig else ())

    @functools.cached_property
    def objective(self) -> Objective:
        """The objective, tabulated for every candidate."""
        return self.objective_over(len(self.candidates.parts))

    @property
    def conditions(self) -> Conditions:
        """The exposure rule and the noise."""
        return jax.device_get(self.objective.conditions)

    def objective_over(self, first: int) -> Objective:
        """Tabulate the objective for only so many of the candidates, from the first."""
        return make_objective(
            self.model,
            self.candidates.filters.values[:first] * self.gains[:, None],
            self.priors.signal,
            self.acquisition.sensor_noise.plus(self.acquisition.encoding.rounding_variance),
            snr=np.inf if self.acquisition.snr is None else self.acquisition.snr,
            max_exposure=self.acquisition.longest_exposure,
            constraints=self.candidates.constraints.among_first(first),
            behind=self.rig.cells if self.rig else None,
            float32_shape=None if devices.has_float64() else self._read,
        )

    def random_designs(self, number: int, seed: int, first: int | None = None) -> Designs:
        """Draw random designs that meet the constraints."""
        size = first or len(self.candidates.parts)
        drawn = random_designs(jax.random.key(seed), number, size, self.count, self.cells)
        return satisfy(self.candidates.constraints.among_first(size), drawn, seed)

    def evenly_lit_designs(self, number: int, seed: int, first: int) -> Designs:
        """Draw designs whose filters pass about as much light as each other.

        The brightest filter sets the exposure, so no single move can lead a design to dimmer ones.
        """
        order = np.argsort(self.candidates.filters.values[:first] @ self.gains[0]).astype(np.int32)
        window = min(max(2 * self.count, first // 4), first)
        drawn = random_designs(jax.random.key(seed), number, window, self.count, self.cells)
        offsets = np.linspace(0, first - window, number).astype(int)[:, None]
        designs = Designs(order[offsets + np.asarray(drawn.filters)], drawn.pattern)
        return satisfy(self.candidates.constraints.among_first(first), designs, seed)

    def errors(self, tiles: np.ndarray, constraints: Constraints | None = None) -> np.ndarray:
        """Score any number of tiles, under these constraints alone."""
        if not len(tiles):
            return np.empty(0, np.float32)
        free = dataclasses.replace(self.objective, constraints=Constraints())
        size = min(_BATCH, 2**18 // self.cells**2)
        batches = np.resize(np.int32(tiles), (math.ceil(len(tiles) / size), size, self.cells))
        errors = np.concatenate([np.asarray(score(free, batch)) for batch in batches])[: len(tiles)]
        if not (constraints and jax.tree.leaves(constraints)):
            return errors
        with free.precision():
            allowed = np.concatenate([jax.jit(Constraints.allows)(constraints, b) for b in batches])
        return np.where(allowed[: len(tiles)], errors, np.inf)

    def replacements(self, design: Designs, slot: int, constraints: Constraints) -> Ranked:
        """Score the design with each other candidate in this slot, in catalogue order."""
        others = np.setdiff1d(np.arange(len(self.candidates.parts)), design.filters)
        filters = np.where(np.arange(len(design.filters)) == slot, others[:, None], design.filters)
        near = Designs(filters, np.tile(design.pattern, (len(filters), 1)))
        return Ranked(near, self.errors(filters[:, design.pattern], constraints))

    def arrange(self, design: Designs) -> tuple[np.ndarray, np.ndarray]:
        """List the design's candidates in catalogue order, and each cell's index into them."""
        cells = np.asarray(design.filters)[np.asarray(design.pattern)]
        chosen, pattern = np.unique(cells, return_inverse=True)
        if self.tile is None:
            return chosen, np.arange(len(chosen))
        return chosen, pattern.reshape(self.shape)

    def camera(self, design: Designs, light: int = 0) -> Camera:
        """Build a design's camera, under one of the lights."""
        chosen, pattern = self.arrange(design)
        camera = self.camera_of(self.candidates.filters.take(chosen), pattern, light)
        cut = self.acquisition.cut(self.grid, self.candidates.leaks[chosen])
        each = chosen.repeat(len(camera.names) // len(chosen))
        parts = tuple(self.candidates.parts[n] + cut for n in each)
        return dataclasses.replace(camera, parts=parts)

    def camera_of(self, filters: Curves, pattern: np.ndarray, light: int = 0) -> Camera:
        """Build the camera of any filters. A pattern with one axis is a wheel's or a rig's."""
        tile = pattern if pattern.ndim == 2 else None
        return self.acquisition.camera(filters, tile, self.priors, light)
