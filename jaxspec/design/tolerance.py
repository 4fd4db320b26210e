"""How a design fails: the Wiener error of cameras that are not quite as designed."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, einsum
from jaxspec.design.posterior import RELATIVE_FLOOR, PeriodicPrior
from jaxspec.spectra import Grid

_BATCH = 16


class Tolerances(NamedTuple):
    shift: ArrayLike = 0.0
    """The standard deviation of each filter's move along the spectrum, in nm."""
    transmission: ArrayLike = 0.0
    """That of each filter's gain, as a fraction."""
    crosstalk: ArrayLike = 0.0
    """The mean part of a reading that comes from the four neighbours: from none to twice this."""


def perturb(
    key: Array,
    tolerances: Tolerances,
    filters: Float[AnyArray, "count bands"],
    pattern: Int[AnyArray, "*cells"],
    grid: Grid,
) -> Float[Array, "*cells bands"]:
    """One camera's transmittance at each cell. Crosstalk mixes curves; its blur is left out."""
    normal_key, uniform_key = jax.random.split(key)
    shifts, gains = jax.random.normal(normal_key, (2, len(filters), 1))
    centres = np.array(grid)
    moved = jax.vmap(jnp.interp, (0, None, 0))(
        centres - tolerances.shift * shifts, centres, filters
    )
    cells = (moved * jnp.maximum(1 + tolerances.transmission * gains, 0))[pattern]
    if pattern.ndim == 1:
        return cells
    around = sum(jnp.roll(cells, step, axis) for step in (-1, 1) for axis in (0, 1)) / 4
    return cells + 2 * tolerances.crosstalk * jax.random.uniform(uniform_key) * (around - cells)


def mismatched_mse(
    prior: PeriodicPrior,
    assumed: Float[AnyArray, "*cells bands"],
    actual: Float[AnyArray, "*cells bands"],
    variance: Float[AnyArray, " readings"],
) -> Float[Array, ""]:
    """The error of the Wiener estimator for `assumed`, on a camera that is `actual`.

    It subtracts what is explained from the total, so it needs float64.
    """
    believed, true = prior.sense(assumed), prior.sense(actual)
    powers = prior.source_powers
    noise = (
        jnp.eye(len(variance))
        * (variance + RELATIVE_FLOOR * jnp.sum(believed**2, axis=-1))[..., None]
    )
    inverse = jnp.linalg.inv(einsum("sin,sjn->sij", believed, believed) + noise)
    weighted = believed * powers[:, None]
    hit = einsum("sij,sin,sjn->s", inverse, weighted, true)
    read = einsum("sin,sjn->sij", true, true) + noise
    spread = einsum(
        "sij,sjk,skl,sli->s", inverse, einsum("sin,sjn->sij", weighted, believed), inverse, read
    )
    return jnp.sum(prior.weights * (powers.sum(axis=1) - 2 * hit + spread))


def monte_carlo(
    key: Array,
    prior: PeriodicPrior,
    tolerances: Tolerances,
    filters: Float[AnyArray, "count bands"],
    pattern: Int[AnyArray, "*cells"],
    light: Float[AnyArray, " bands"],
    variance: Float[AnyArray, " readings"],
    grid: Grid,
    samples: int,
) -> Float[np.ndarray, "2 samples"]:
    """Mean squared errors of random cameras: reconstructed as designed, and after recalibration.

    Recalibration is perfect: it finds each cell's true curve.
    """
    keys = jax.random.split(key, samples)
    with jax.enable_x64():
        return np.asarray(_errors(keys, prior, tolerances, filters, pattern, light, variance, grid))


@jax.jit(static_argnames="grid")
def _errors(
    keys: Array,
    prior: PeriodicPrior,
    tolerances: Tolerances,
    filters: Array,
    pattern: Array,
    light: Array,
    variance: Array,
    grid: Grid,
) -> Array:
    def of_camera(key: Array) -> Array:
        actual = light * perturb(key, tolerances, filters, pattern, grid)
        assumed = jnp.stack([light * filters[pattern], actual])
        return jax.vmap(mismatched_mse, (None, 0, None, None))(prior, assumed, actual, variance)

    return jax.lax.map(of_camera, keys, batch_size=_BATCH).T
