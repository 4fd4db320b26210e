"""A design problem: the candidates, the setup, the scenes, and the objective over them."""

import copy
import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import jax
import numpy as np

from jaxspec import devices
from jaxspec.catalogue import Catalogue
from jaxspec.defaults import MAX_TILE_SIDE
from jaxspec.design.candidates import find_candidates
from jaxspec.design.constraints import Constraints, satisfy
from jaxspec.design.objective import Model, Objective, PlainModel, make_objective, score
from jaxspec.design.setup import Setup
from jaxspec.design.space import Designs, Ranked, random_designs
from jaxspec.digests import array_digest, fingerprint
from jaxspec.errors import require, within
from jaxspec.imaging import Camera, Signal
from jaxspec.library import Library
from jaxspec.names import OBJECTIVES, look_up
from jaxspec.priors.source import PriorSource
from jaxspec.specification import Requirements
from jaxspec.spectra import Curves, Grid, Quantity, describe
from jaxspec.tasks import Index, Readout, Task

_BATCH = 1024
_MOST_READINGS = 32  # Of a wheel's or a rig's tile: eight shots through a Bayer mosaic.
_BLIND = 0.005  # Of the largest response.


@runtime_checkable
class SceneStatistics(PriorSource, Protocol):
    """What a design needs to know of its scenes, beside their priors."""

    @property
    def wavelengths(self) -> Grid:
        """Their band centres in nm."""

    @property
    def target(self) -> Quantity:
        """Whether they hold reflectance or radiance."""

    @property
    def signal(self) -> Signal:
        """How bright they are."""

    @property
    def spectra(self) -> Library:
        """Some of their spectra, on which a task is fitted and linearised."""


class Problem:
    """Which filters, on which tile, for which scenes. No prior is fitted until it is needed.

    The arguments are those of `design_camera`. Requirements are checked when it is made.

    Attributes:
        shape: That of a design's cells: its tile's, or (count,) for a wheel or a rig.
        mosaic: The shape of the sensor's tile: the design's own, or that of a rig's camera.
        task: The task's read-out, fitted on the scenes' spectra.
        importance: The matrix under which the objective's mean is in the task's unit.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        priors: SceneStatistics,
        tile: tuple[int, int] | None,
        count: int,
        acquisition: Setup = Setup(),
        requirements: Requirements = Requirements(),
        objective: str | Model | Callable[..., Any] = "posterior",
        task: Task | None = None,
    ) -> None:
        self.catalogue, self.priors, self.count = catalogue, priors, count
        self.requirements, self.goal, self.grid = requirements, objective, priors.wavelengths
        require(
            catalogue.filters.wavelengths == self.grid,
            f"`filters` have {describe(catalogue.filters.wavelengths)}, but `scenes` have "
            f"{describe(self.grid)}; load both with the same wavelengths",
        )
        self.setup = setup = dataclasses.replace(acquisition, lamps=catalogue.lamps)
        self.bare, self._rig = setup.bare_camera(self.grid), setup.rig(self.grid)
        require(
            not (setup.is_rig and objective == "sparse"),
            "`objective` sparse: Eq. 9 is for one shot",
        )
        self.tile = tile = None if setup.is_rig else tile
        self.mosaic = tile if self.bare.tile is None else self.bare.tile_shape
        self.shape: tuple[int, ...] = tile or (count,)
        self.cells, self.gains = math.prod(self.shape), setup.gains(self.grid)
        for side in tile or ():
            within("tile", side, 1, MAX_TILE_SIDE)
        most_shots = max(_MOST_READINGS // math.prod(self.bare.tile_shape), 1)
        within("count", count, 1, self.cells if tile else most_shots)
        self.candidates = find_candidates(catalogue, setup, requirements, tile, count)
        self.task: Readout | None = None
        self.importance = np.asarray(1.0)
        if task:
            self.task = task.fit(priors.spectra)
            self.importance = self.task.matrix(priors.spectra) * len(self.grid) ** 0.5
        if isinstance(self.task, Index):
            self._check_seen(self.task)

    def _check_seen(self, index: Index) -> None:
        passed = np.max(self.candidates.filters.values, axis=0)
        seen = passed * self.gains.max(axis=0) * self.bare.responses.max(axis=0)
        for nm in (index.first, index.second):
            require(
                np.interp(nm, self.grid, seen) > _BLIND * seen.max(),
                f"`task` {index.name}: with this camera and light, no candidate sees {nm:g} nm, so "
                "the index would be a guess; give parts that reach it",
            )

    def for_the_cube(self) -> "Problem":
        """Give the same problem without its task."""
        plain = copy.copy(self)
        plain.task, plain.importance = None, np.asarray(1.0)
        for cached in {"model", "objective"} & set(vars(plain)):
            delattr(plain, cached)
        return plain

    @property
    def digest(self) -> str:
        """A hash of all that was read about the filters and the setup."""
        listed = self.candidates
        arrays = listed.filters.values, listed.leaks, listed.leakage, self.importance
        arrays += self.gains, self._rig  # type: ignore[assignment]
        rounded = (np.float32(array) for array in arrays if array is not None)
        return fingerprint([listed.filters.names, listed.prices, array_digest(rounded)])

    def exposed(self, pattern: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give `slots` and `gains`, for the responses ``filters[slots] * gains[light]``."""
        if (cells := self._rig) is None:
            return pattern, self.gains
        return pattern[:, None, None], self.gains[:, None, None] * cells

    @functools.cached_property
    def model(self) -> Model:
        """The objective, factorised for this tile."""
        if isinstance(self.goal, str):
            build = look_up(OBJECTIVES, self.goal, "objective")
            return build(self.priors, self.mosaic, self.importance, self.bare.spread)
        return self.goal if isinstance(self.goal, Model) else PlainModel(self.goal, self._read)

    @property
    def _read(self) -> tuple[int, ...]:
        """The shape of the cells that a design reads."""
        return self.shape + (self.bare.tile_shape if self.setup.is_rig else ())

    @functools.cached_property
    def objective(self) -> Objective:
        """The objective, tabulated for every candidate."""
        return self.objective_over(len(self.candidates.parts))

    def objective_over(self, first: int) -> Objective:
        """Tabulate the objective for only so many of the candidates, from the first."""
        setup, snr = self.setup, self.setup.snr
        return make_objective(
            self.model,
            self.candidates.filters.values[:first] * self.gains[:, None],
            self.priors.signal,
            self.bare.reading_noise,
            snr=np.inf if snr is None else snr,
            max_exposure=setup.longest_exposure,
            constraints=self.candidates.constraints.among_first(first),
            behind=self._rig,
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
        chosen, pattern = np.unique(np.take(design.filters, design.pattern), return_inverse=True)
        return chosen, pattern.reshape(self.tile) if self.tile else np.arange(len(chosen))

    def camera(self, design: Designs, light: int = 0) -> Camera:
        """Build a design's camera, under one of the lights."""
        chosen, pattern = self.arrange(design)
        camera = self.camera_of(self.candidates.filters.take(chosen), pattern, light)
        covers = self.setup.cut(self.grid, self.candidates.leaks[chosen])
        parts = (self.candidates.parts[n] + covers for n in chosen.repeat(len(self.bare)))
        return dataclasses.replace(camera, parts=tuple(parts))

    def cameras(self, design: Designs) -> list[Camera]:
        """Build a design's camera under each light."""
        return [self.camera(design, light) for light in range(len(self.gains))]

    def camera_of(
        self, filters: Curves, pattern: np.ndarray, light: int = 0, **changes: Any
    ) -> Camera:
        """Build the camera of any filters, with these changes to the acquisition.

        A pattern with one axis is a wheel's or a rig's.
        """
        tile = pattern if pattern.ndim == 2 else None
        return dataclasses.replace(self.setup, **changes).camera(filters, tile, self.priors, light)
