"""From one system's trials to its scores."""

import collections
import time
from collections.abc import Callable, Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxspec.evaluation.comparison import SystemScores
from jaxspec.evaluation.scoring import Scores, Trial, as_judged, scores_of
from jaxspec.losses import evaluated
from jaxspec.metrics import Protocol, mean_scores, rmse_by_band
from jaxspec.reconstruct import System
from jaxspec.reconstruct.own import count_weights
from jaxspec.tasks import Readout


class Tally:
    """Gathers the scores of one system. Its trials name it by a pair, whose second is the seed.

    Args:
        seeds: The system for each seed.
        rules: How it is scored.
        metrics: The user's own. Unless it is None, back-projection error, colour difference, the
            error by band and the time are measured too.
    """

    def __init__(
        self, seeds: Sequence[System], rules: Protocol, metrics: Mapping[str, Callable] | None
    ) -> None:
        self.systems, self.rules, self.metrics = seeds, rules, metrics
        self.rows = tuple(dict[str, Scores]() for _ in seeds)
        self.band_errors = collections.defaultdict[str, list](list)
        self.fitted, self.photos, self.frames = set[str](), set[str](), list[np.ndarray]()

    def add(self, trial: Trial, task: Readout | None, is_fitted: bool) -> None:
        """Score a trial."""
        (_, seed), name, is_full = trial.system, trial.scene.name, self.metrics is not None
        camera = self.systems[seed].camera
        row = self.rows[seed][name] = scores_of(
            trial, self.rules, camera if is_full else None, task
        )
        if is_fitted:
            self.fitted.add(name)
        if trial.scene.photo(camera.name):
            self.photos.add(name)
        if self.metrics is not None:
            self.frames = self.frames or [trial.stored]
            estimate, truth = as_judged(trial, self.rules)
            self.band_errors[name].append(rmse_by_band(estimate.values, truth.values, truth.mask))
            offered = {"estimate": estimate.values, "truth": truth.values, "mask": truth.known}
            for key, metric in self.metrics.items():
                row[key] = float(evaluated(metric, "metrics", **offered))

    def scores(self) -> SystemScores:
        """Average over the seeds, and time the system, which is compiled and now runs alone."""
        first, names, started = self.systems[0], list(self.rows[0]), time.perf_counter()
        jax.block_until_ready([first.recover(jnp.asarray(frame)) for frame in self.frames])
        return SystemScores(
            seconds=time.perf_counter() - started,
            scenes={name: mean_scores(rows[name] for rows in self.rows) for name in names},
            fitted_on=tuple(filter(self.fitted.__contains__, names)),
            photos=tuple(filter(self.photos.__contains__, names)),
            seeds=self.rows,
            band_errors={name: np.mean(each, axis=0) for name, each in self.band_errors.items()},
            wavelengths=first.camera.wavelengths,
            parameters=count_weights(first.reconstructor),
        )
