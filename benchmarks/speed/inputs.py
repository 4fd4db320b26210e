"""The filters, priors and patches that the benchmarks share."""

import dataclasses

import numpy as np

from jaxspec import design, imaging
from jaxspec.datasets.catalogues import load_catalogue
from jaxspec.datasets.scenes import load_scenes
from jaxspec.defaults import DEFAULT_NOISE
from jaxspec.design.objective import Model
from jaxspec.priors import DictionaryPrior, GaussianPrior, spread_patches
from jaxspec.spectra import VISIBLE, Curves
from jaxspec.workflows.priors import ScenePriors

POPULATION, PATCH, NOISE = 5000, 8, imaging.Noise(DEFAULT_NOISE)
COUNTS = {2: 4, 4: 8}
"""Distinct filters, by the side of the tile."""


@dataclasses.dataclass(frozen=True)
class Inputs:
    filters: Curves
    gaussian: GaussianPrior
    dictionary: DictionaryPrior
    scenes: str
    torch_python: str

    @property
    def responses(self) -> np.ndarray:
        return np.asarray(imaging.channel_responses(self.filters.values), float)

    def objective(
        self, kind: str, side: int, responses: np.ndarray | None = None
    ) -> design.Objective:
        model: Model = (
            design.support_prior(self.dictionary, (side, side))
            if kind == "Eq. 9"
            else design.periodic_prior(self.gaussian, (side, side))
        )
        responses = self.responses if responses is None else responses
        return design.shard(design.make_objective(model, responses, self.gaussian.signal, NOISE))

    def camera(self, side: int) -> imaging.Camera:
        """Filters from all over the catalogue."""
        chosen = np.linspace(0, len(self.filters.names) - 1, COUNTS[side] + 2).astype(int)[1:-1]
        tile = np.arange(side**2).reshape(side, side) % len(chosen)
        return imaging.build_camera(self.filters.take(chosen), tile, noise=NOISE)

    def patches(self, count: int) -> np.ndarray:
        """Of the training scenes, shuffled."""
        scenes = load_scenes(self.scenes).train
        each = -(-count // len(scenes))
        cut = [spread_patches(scene.load().values, (PATCH, PATCH), each) for scene in scenes]
        return np.random.default_rng(0).permutation(np.concatenate(cut))[:count]


def load_inputs(filters: str, scenes: str, torch_python: str) -> Inputs:
    priors, catalogue = ScenePriors(load_scenes(scenes)), load_catalogue([filters], VISIBLE)
    return Inputs(
        catalogue.filters, priors.gaussian(), priors.dictionary((2, 2)), scenes, torch_python
    )
