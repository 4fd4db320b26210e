"""What a camera's frames are expected to be like."""

import dataclasses
import functools
from collections.abc import Mapping

import numpy as np
from jaxtyping import Float

from jaxspec.arrays import AnyArray, in_float64, pytree, static
from jaxspec.imaging import Camera
from jaxspec.priors import GaussianPrior
from jaxspec.reconstruct.cell_means import CellMeans
from jaxspec.reconstruct.likelihood import CellModel, Explanation, cell_model
from jaxspec.reconstruct.wiener import among_readings
from jaxspec.reconstruct.windows import Span, window_of

SHIFTS = np.arange(-10, 11)
"""In nm: the shifts of a camera's filters that are weighed."""

_SMOOTH = 0.1  # Of the range of bands: the scale over which unknown spectra vary.
_ANY_SCENE = 0.05  # Their share, so that a scene unlike the prior's is not blamed on the camera.
_NARROW, _PEAK = 8.0, 100  # A peak's standard deviation in nm, and its power.
_COST_OF_A_PEAK = 5.0  # In nats, as such scenes are rare and the peak may lie anywhere.
_FEWEST_FOR_A_PEAK = 8  # Cells. Some peak would explain any means of fewer.
_DETAIL, _ROUGHNESS = 0.1, 0.002  # Of the brightness: what varies by tile, and by band.


@pytree
class FramePrior:
    """A camera and the scenes that it may see, by which its real frames are judged and mended.

    Attributes:
        camera: Under its light, on all the bands that it sees.
        scenes: The prior on those bands.
        shifted: If they are known, its responses with the filters moved by each of `SHIFTS`.
        filter_sets: Its responses behind each other set of filters that its file offers, by name,
            on bands of their own.
        wanted: The start and stop of the bands that are put out.
        corner_shift: The further shift in the frame's corners in nm, if charts have shown one.
        is_real: Whether the camera was measured, and not designed.
    """

    camera: Camera
    scenes: GaussianPrior
    shifted: Float[AnyArray, "shifts channels bands"] | None = None
    filter_sets: Mapping[str, AnyArray] = dataclasses.field(default_factory=dict)
    wanted: tuple[int, int | None] = static(default=(0, None))
    is_real: bool = static(default=False)
    corner_shift: float = static(default=0.0)

    @functools.cached_property
    def responses(self) -> Float[np.ndarray, "cells bands"]:
        """What each cell that is used takes from each band of an even scene."""
        return cell_responses(self.camera)[self.used]

    @functools.cached_property
    def used(self) -> np.ndarray:
        """The camera's `used_cells`."""
        return self.camera.used_cells

    @functools.cached_property
    def models(self) -> dict[int, CellModel]:
        """The model of the cells' means, by the filters' shift in nm."""
        if self.shifted is None:
            return {0: self._model(self.responses)}
        cameras = (dataclasses.replace(self.camera, responses=curves) for curves in self.shifted)
        models = (self._model(cell_responses(camera)[self.used]) for camera in cameras)
        return dict(zip(SHIFTS.tolist(), models, strict=True))

    @functools.cached_property
    def lenient(self) -> CellModel:
        """The model at no shift, if scenes may also be unlike the prior's."""
        return self._model(self.responses, _ANY_SCENE)

    @functools.cached_property
    def narrow(self) -> list[CellModel]:
        """The same for each place of one narrow peak in the spectrum, as an LED makes."""
        nm = np.array(self.camera.wavelengths)
        offsets = (nm - np.arange(nm[0], nm[-1], _NARROW / 2)[:, None, None]) / _NARROW
        # The further terms let the peak's place and width vary.
        shapes = np.exp(-(offsets**2) / 2) * offsets ** np.c_[0, 1, 2].T / np.c_[1, 2, 2].T
        return [self._model(self.responses, _ANY_SCENE, each.T @ each) for each in shapes]

    def is_narrow_colour(self, cells: np.ndarray, floor: float, fit: Explanation) -> bool:
        """Check whether exact curves and one narrow peak explain these means better than a fit."""
        models = self.narrow if len(self.responses) >= _FEWEST_FOR_A_PEAK else ()
        rivals = (Explanation(model, cells, floor).evidence_if_exact for model in models)
        return any(np.median(rival - fit.evidence) > _COST_OF_A_PEAK for rival in rivals)

    def _model(
        self, responses: np.ndarray, unknown_share: float = 0.0, peak: np.ndarray | float = 0.0
    ) -> CellModel:
        camera, moment = self.camera, np.asarray(self.scenes.rings[0], float)
        unknown = unknown_share * smooth_spectra(len(moment)) + _PEAK * peak
        moment = moment + np.diag(moment).mean() * unknown
        if camera.doubt is None:
            return cell_model(responses, moment)
        channels = np.asarray(camera.operator.curve_map(*camera.tile_shape))[self.used]
        return cell_model(responses, moment, np.asarray(camera.doubt)[np.ix_(channels, channels)])

    def floor(self, means: CellMeans) -> float:
        """Give the relative variance that noise and fine detail leave in these means."""
        level = np.sqrt(np.mean(means.values**2)).clip(1e-6)
        noise = self.camera.reading_noise.variance(np.array([level])).item() / level**2
        sizes = self.lenient.sizes
        noise *= np.mean(sizes**2) * np.mean(sizes**-2)  # It counts for more in the dim cells.
        return float(_ROUGHNESS**2 + (_DETAIL**2 + noise) / means.samples)

    @functools.cached_property
    def neighbourhood(self) -> tuple[np.ndarray, np.ndarray]:
        """The variances of the readings in three by three tiles, and their precision matrix."""
        scenes, camera = in_float64((self.scenes, self.camera))
        rows, cols = (Span.centred(side, side, 3 * side, side) for side in camera.tile_shape)
        window = window_of(camera, rows, cols, scenes.mean)
        covariance = among_readings(scenes, camera, window) + np.diag(window.variances)
        return np.diag(covariance), np.linalg.inv(covariance)


def smooth_spectra(count: int) -> Float[np.ndarray, "bands bands"]:
    """Give the second moment of spectra of which nothing is known but that they are smooth."""
    bands = np.linspace(0, 1, count)
    return 1 + 0.1 * np.exp(-((np.subtract.outer(bands, bands) / _SMOOTH) ** 2) / 2)


def cell_responses(camera: Camera) -> Float[np.ndarray, "rows cols readings bands"]:
    """Give the operator's `cell_responses`, on the host and in float64."""
    return np.asarray(in_float64(camera.operator).cell_responses())
