"""Scoring 5000 designs, against the dense formula in a NumPy loop and under `vmap`."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import dense
from benchmarks.speed.inputs import COUNTS, PATCH, POPULATION, Inputs
from benchmarks.speed.measure import Row, Work, differ_by, race, warm_up
from jaxspec import design
from jaxspec.defaults import DEFAULT_NOISE
from jaxspec.design.posterior import periodic_density
from jaxspec.imaging import MAX_EXPOSURE

_SAMPLE = 100  # Designs that the peers score on a CPU. Their time is scaled to all of them.
_REPEATS = 10


def measure(inputs: Inputs, kind: str, side: int) -> list[Row]:
    responses, objective = inputs.responses, inputs.objective(kind, side)
    key = jax.random.key(0)
    tiles = design.random_designs(key, POPULATION, len(responses), COUNTS[side], side**2).tiles
    cost, errors = warm_up(lambda: design.score(objective, tiles))

    formula: Callable[..., float] = dense.sparse_mse
    model: tuple[np.ndarray, ...] = dense.support_model(inputs.dictionary)
    if kind != "Eq. 9":
        formula = dense.posterior_mse
        model = (dense.covariance(periodic_density(inputs.gaussian, PATCH, PATCH)),)

    def of_design(model: tuple, cells: np.ndarray) -> float:
        xp = cells.__array_namespace__()
        exposure = xp.minimum(1 / cells.sum(axis=-1).max(), MAX_EXPOSURE)
        sensing = dense.sensing_matrix(exposure * cells, PATCH, PATCH)
        return formula(*model, sensing, DEFAULT_NOISE**2)

    size = _SAMPLE if jax.default_backend() == "cpu" else 10 * _SAMPLE
    sample = responses[np.asarray(tiles[:size]).reshape(-1, side, side)]
    with jax.enable_x64():
        arguments = jax.tree.map(jnp.asarray, (model, sample))
        peers: dict[str, Work] = {
            "NumPy loop": lambda: np.array([of_design(model, cells) for cells in sample]),
            "vmap": functools.partial(jax.jit(jax.vmap(of_design, (None, 0))), *arguments),
        }
        checks = [differ_by(np.asarray(errors[:size]) / f(), 1, 1e-3) for f in peers.values()]
        ours, *theirs = race(
            lambda: [design.score(objective, tiles) for _ in range(_REPEATS)], *peers.values()
        )
    path = f"{kind}, 5000 of {side}x{side}"
    return [
        Row(path, peer, ours / _REPEATS, seconds * POPULATION / size, cost, check)
        for peer, seconds, check in zip(peers, theirs, checks, strict=True)
    ]
