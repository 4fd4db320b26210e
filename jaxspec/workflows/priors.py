"""The priors of a set of scenes, each fitted and cached on first use."""

import copy
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxspec.console import progress
from jaxspec.datasets.network import new_to, packaged_network, why_unusable
from jaxspec.datasets.options import DictionarySettings
from jaxspec.datasets.priors import Priors, packaged_priors
from jaxspec.datasets.reflectances import MODELLED
from jaxspec.datasets.scenes import Split
from jaxspec.datasets.synthetic import VALIDATION_SEEDS, painted_signal, synthetic_scenes
from jaxspec.errors import require
from jaxspec.evaluation.tasks import library_behind
from jaxspec.imaging import Camera, Signal
from jaxspec.io.cache import cached
from jaxspec.library import Library
from jaxspec.priors import (
    DictionaryPrior,
    GaussianPrior,
    MixturePrior,
    NetworkPrior,
    mixture,
    spread_patches,
)
from jaxspec.priors.pooling import (
    SHARES,
    Pooled,
    average,
    gaussian_of,
    leading_spectra,
    pool,
    signal_of,
)
from jaxspec.priors.reflectance import with_spectra
from jaxspec.reconstruct.methods import MIXTURE, NETWORK, SPARSE, WIENER, Method
from jaxspec.reconstruct.relighting import KeptPriors
from jaxspec.reconstruct.windows import beyond_windows
from jaxspec.scene import Scene, digests, keys
from jaxspec.spectra import VISIBLE, Curves, Grid, Quantity, covers, describe
from jaxspec.threads import ahead
from jaxspec.workflows.dictionary import fit_dictionary, patch_shape

_MIXTURE_PATCHES = 16_000  # In all.
_MOST_FOLDS = 6
_READERS = 2  # Threads, each of which holds a scene.
_NETWORK_BANDS = 20  # The network corrects 16 principal spectra, and leaves the rest to Wiener.
_PAINTED_VALIDATED = 3  # Painted scenes are so alike that a few speak for all.
_SAMPLED_SCENES, _SAMPLED_PIXELS = 8, 256
_METHODS = {
    GaussianPrior: WIENER,
    MixturePrior: MIXTURE,
    DictionaryPrior: SPARSE,
    NetworkPrior: NETWORK,
}


type Prior = Priors | GaussianPrior | MixturePrior | DictionaryPrior | NetworkPrior


class _Sample(NamedTuple):
    """What the mixture needs of a scene. Its `patches` hold coordinates in its own `basis`."""

    patches: np.ndarray
    basis: np.ndarray


@functools.cache
def _spatial_statistics() -> GaussianPrior:
    return packaged_priors(VISIBLE).gaussian


class ScenePriors:
    """Fits each kind of prior on training scenes when it is first asked for, unless it is given.

    Args:
        split: The scenes. Only `train` and `synthetic` are fitted on.
        given: A prior to use in place of the fitted one of its kind.
        size: That of a dictionary.
        seed: That of a dictionary. It is not the search's, so that searches can share one.
    """

    def __init__(
        self,
        split: Split,
        given: Prior | KeptPriors | None = None,
        size: DictionarySettings = DictionarySettings(),
        seed: int = 0,
    ) -> None:
        self.split, self.given, self._size, self._seed = split, given, size, seed
        self._scenes, self._samples = split.train, dict[Scene, _Sample]()
        self._measured = dict[Scene, tuple[Signal, GaussianPrior]]()
        parts = [given.gaussian, given.mixture] if isinstance(given, Priors) else [given]
        if isinstance(given, KeptPriors):
            parts = [given.stationary, given.own]
        self._given: dict[Any, Any] = {type(part): part for part in parts if part}
        self._fitted: dict[Any, Any] = {}
        for part in (each for kind, each in self._given.items() if kind is not NetworkPrior):
            require(
                len(part.mean) == len(split.wavelengths),
                f"`prior`: has {len(part.mean)} bands, not {describe(split.wavelengths)}",
            )

    def gaussian(self) -> GaussianPrior:
        """Give the stationary Gaussian prior."""
        return self._once(GaussianPrior, lambda: self._pooled().prior)

    def mixture(self) -> MixturePrior:
        """Give the Gaussian mixture over patches."""
        return self._once(MixturePrior, self._fit_mixture)

    def network(self) -> NetworkPrior:
        """Give the pretrained network. Beyond its own bands, it works behind the Gaussian prior."""
        network, grid = self._given.get(NetworkPrior) or packaged_network(), self.wavelengths
        if covers(VISIBLE, grid) or not covers(MODELLED, grid) or len(grid) < _NETWORK_BANDS:
            return network
        return network.behind(self.gaussian(), grid)

    def dictionary(self, tile: tuple[int, int] | None) -> DictionaryPrior:
        """Give the sparse prior, on patches that this tile divides."""
        if DictionaryPrior in self._given:
            return self._given[DictionaryPrior]
        if (shape := patch_shape(tile)) not in self._fitted:
            self._fitted[shape] = fit_dictionary(
                self._scenes, self.wavelengths, shape, self._size, seed=self._seed
            )
        return self._fitted[shape]

    def methods(self, camera: Camera) -> list[Method]:
        """List the reconstructors to choose among: only that of a single prior, if one is given."""
        if self.given and not isinstance(self.given, Priors):
            return [_METHODS[type(self.given)]]
        if beyond_windows(camera):
            return [WIENER]
        unusable = why_unusable(self.network(), camera, self.split.test)
        return [WIENER, MIXTURE if unusable else NETWORK]

    @functools.cached_property
    def signal(self) -> Signal:
        """How bright the scenes are."""
        scenes = self._unseen or self._scenes
        inputs = ["signal", self.wavelengths, keys(scenes)]
        return cached(inputs, [Signal], lambda: average(_each(self._signal_of, scenes)))

    @property
    def scenes(self) -> Sequence[Scene]:
        """The training scenes that it is fitted on."""
        return self._scenes

    @property
    def wavelengths(self) -> Grid:
        """The scenes' band centres in nm."""
        return self.split.wavelengths

    @property
    def target(self) -> Quantity:
        """Whether the scenes hold reflectance or radiance."""
        return self.split.target

    @functools.cached_property
    def spectra(self) -> Library:
        """The library that the training scenes were painted from, or else some of their pixels."""
        if library := library_behind(self._scenes):
            return library
        scenes = self._unseen or self._scenes[:: math.ceil(len(self._scenes) / _SAMPLED_SCENES)]
        cubes, grid = (scene.load() for scene in scenes), self.wavelengths
        pixels = [spread_patches(c.values, (1, 1), _SAMPLED_PIXELS, mask=c.mask) for c in cubes]
        spectra = np.reshape(pixels, (-1, len(grid)))
        curves, samples = Curves(spectra, grid, ("",) * len(spectra)), np.arange(len(spectra))
        return Library(curves, samples, self.split.source, quantity=self.split.target)

    @property
    def fitted_on(self) -> dict[str, str]:
        """The digest of each scene that shapes a result, by name."""
        given = self.given.fitted_on if isinstance(self.given, Priors) else {}
        return given if self._unseen else given | digests(self.split.fitted)

    @property
    def summary(self) -> str:
        """What was fitted on and what is tested on, for a report."""
        if self._unseen:
            return (
                "No scenes were given: this run uses the packaged prior and is checked on "
                "synthetic scenes, so errors on real scenes will differ."
            )
        notes = []
        if self.split.source == "synthetic" or self._scenes[0].palette is not None:
            notes.append("The scenes are synthetic, so errors on real ones will differ.")
        if self.given:
            notes.append("The prior is given.")
        return " ".join([*notes, self.split.summary])

    def folds(self, network: bool = False) -> Iterator[tuple[Sequence[Scene], "ScenePriors"]]:
        """Yield groups of scenes to validate on, each with priors that were fitted without it.

        If the `network` takes part, they are only those that it was not fitted on.
        """
        if self._unseen:
            yield self._unseen, self
            return
        usable = new_to(self.network(), self._scenes) if network else self._scenes
        if all(scene.palette is not None for scene in usable):
            usable = usable[:_PAINTED_VALIDATED]
        parts = {id(scene.library) for scene in self._scenes if scene.library}
        size = 1 if parts else math.ceil(len(self._scenes) / _MOST_FOLDS)
        count = math.ceil(len(usable) / size) if len(self._scenes) > 1 else 0
        for group in (usable[fold::count] for fold in range(count)):
            rest = copy.copy(self)  # It shares what was read of each scene.
            rest._scenes, rest._fitted = tuple(s for s in self._scenes if s not in group), {}
            if len(parts) > 1:  # Other scenes are painted from the same samples.
                rest._scenes = tuple(s for s in rest._scenes if s.library is not group[0].library)
            yield group, rest

    @functools.cached_property
    def _unseen(self) -> Sequence[Scene]:
        """The packaged priors are not fitted on the split's scenes, so a few others validate."""
        packaged = isinstance(self.given, Priors) and self.split.source == "synthetic"
        return synthetic_scenes(VALIDATION_SEEDS, self.wavelengths) if packaged else ()

    def _once(self, kind: type, fit: Any) -> Any:
        def shown() -> Any:
            with progress("Fitting the prior", shown=self._scenes == self.split.train):
                return fit()

        if kind not in self._given | self._fitted:
            scenes = keys(self._scenes), keys(self.split.synthetic)
            inputs = [kind.__name__, self.wavelengths, self.split.synthetic_share, *scenes]
            self._fitted[kind] = cached(inputs, [kind], shown)
        return (self._given | self._fitted)[kind]

    def _pooled(self) -> Pooled:
        kinds = self._scenes, self.split.synthetic
        real, painted = (_each(self._gaussian_of, scenes) for scenes in kinds)
        equally = all(scene.palette is not None for scene in self._scenes)
        return pool(real, painted, self.split.synthetic_share, equally)

    def _signal_of(self, scene: Scene) -> Signal:
        return self._measured[scene][0] if scene in self._measured else signal_of(scene.load())

    def _gaussian_of(self, scene: Scene) -> GaussianPrior:
        if scene.palette is not None:
            return with_spectra(_spatial_statistics(), painted_signal(scene.palette))
        if scene not in self._measured:
            self._measured[scene] = signal_of(cube := scene.load()), gaussian_of(cube)
        return self._measured[scene][1]

    def _fit_mixture(self) -> MixturePrior:
        pooled, gain, share = self._pooled()
        basis = leading_spectra(pooled.signal.moment)
        patches = np.empty((_MIXTURE_PATCHES, mixture.PATCH, mixture.PATCH, len(basis)), "f4")
        real, painted = np.split(patches, [_MIXTURE_PATCHES - round(share * _MIXTURE_PATCHES)])
        for scenes, part, level in (self._scenes, real, 1), (self.split.synthetic, painted, gain):
            for first, sample in enumerate(_each(self._sample, scenes if len(part) else ())):
                dealt, turn = part[first :: len(scenes)], np.float32(level * sample.basis @ basis.T)
                dealt[:] = np.tensordot(sample.patches[: len(dealt)], turn, 1)
        return jax.device_get(mixture.fit_mixture(jax.random.key(0), patches)).transform(basis.T)

    def _sample(self, scene: Scene) -> _Sample:
        if scene not in self._samples:
            self._samples[scene] = _sample_of(scene, self._most_patches(scene))
        return self._samples[scene]

    def _most_patches(self, scene: Scene) -> int:
        """Count the patches that any one fit of the mixture may take from a scene."""
        if scene in self.split.synthetic:
            share = self.split.synthetic_share or max(SHARES)
            return math.ceil(share * _MIXTURE_PATCHES / len(self.split.synthetic))
        peers = len(self.split.train)
        left_out = peers // 4 if scene.library else math.ceil(peers / _MOST_FOLDS)
        return math.ceil(_MIXTURE_PATCHES / max(peers - left_out, 1))


def _sample_of(scene: Scene, count: int) -> _Sample:
    cube, shape = scene.load(), (mixture.PATCH, mixture.PATCH)
    patches = np.asarray(spread_patches(cube.values, shape, count, mask=cube.mask))
    spectra = patches.reshape(-1, patches.shape[-1])
    basis = leading_spectra(spectra.T @ spectra)
    return _Sample(np.tensordot(patches, basis.T, 1), basis)


def _each[T](measure: Callable[[Scene], T], scenes: Sequence[Scene]) -> Iterator[T]:
    return ahead(measure, scenes, _READERS, spare=0)
