"""Tolerance analysis: the Wiener error of cameras that are not quite as designed."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, einsum, matmul
from jaxspec.design.posterior import RELATIVE_FLOOR, PeriodicPrior
from jaxspec.spectra import Grid

_BATCH = 16


class Tolerances(NamedTuple):
    """How real cameras differ from their design."""

    shift: ArrayLike = 0.0
    """The standard deviation of each filter's move along the spectrum, in nm."""
    transmission: ArrayLike = 0.0
    """That of each filter's gain, as a fraction."""
    crosstalk: ArrayLike = 0.0
    """The mean part of a reading that comes from the four neighbours: from none to twice this."""


USUAL = Tolerances(shift=2.0, transmission=0.03, crosstalk=0.02)


def perturb(
    key: Array, tolerances: Tolerances, filters: Float[AnyArray, "count bands"], grid: Grid
) -> tuple[Float[Array, "count bands"], Float[Array, ""]]:
    """Draw one real camera: its filters' transmittances, and its crosstalk beyond the design's."""
    normal_key, uniform_key = jax.random.split(key)
    shifts, gains = jax.random.normal(normal_key, (2, len(filters), 1))
    centres = np.array(grid)
    moved = jax.vmap(jnp.interp, (0, None, 0))(
        centres - tolerances.shift * shifts, centres, filters
    )
    crosstalk = 2 * tolerances.crosstalk * jax.random.uniform(uniform_key)
    return moved * jnp.maximum(1 + tolerances.transmission * gains, 0), crosstalk


def mismatched_mse(
    prior: PeriodicPrior,
    believed: Float[Array, "systems readings sources"],
    true: Float[Array, "systems readings sources"],
    variance: Float[AnyArray, " readings"],
) -> Float[Array, ""]:
    """Compute the error of the Wiener estimator for one camera, on the readings of another.

    Both are given as `PeriodicPrior.sense` returns them. It subtracts what is explained from the
    total, so it needs float64.
    """
    powers = prior.source_powers
    floor = RELATIVE_FLOOR * jnp.sum(believed**2, axis=-1)
    noise = jnp.eye(len(variance)) * (variance + floor)[..., None]
    inverse = jnp.linalg.inv(matmul(believed, believed.mT) + noise)
    weighted = believed * powers[:, None]
    hit = einsum("sij,sin,sjn->s", inverse, weighted, true)
    read, explained = matmul(true, true.mT) + noise, matmul(weighted, believed.mT)
    scatter = einsum("sij,sjk,skl,sli->s", inverse, explained, inverse, read)
    return jnp.sum(prior.weights * (powers.sum(axis=1) - 2 * hit + scatter))


def monte_carlo(
    key: Array,
    prior: PeriodicPrior,
    tolerances: Tolerances,
    filters: Float[AnyArray, "count bands"],
    pattern: Int[AnyArray, "*cells"],
    light: Float[AnyArray, "*tile bands"],
    variance: Float[AnyArray, " readings"],
    grid: Grid,
    samples: int,
) -> Float[np.ndarray, "2 samples"]:
    """Draw real cameras, and give their mean squared errors as designed and recalibrated.

    Recalibration is perfect: it finds the true curves and crosstalk.

    Args:
        key: Of the draw.
        prior: From `periodic_prior`, with the design's own lens and crosstalk.
        tolerances: How the cameras differ.
        filters: The design's transmittances.
        pattern: Each cell's index into them.
        light: The response of a cell with no filter; for a rig, of each in its tile.
        variance: Each cell's noise, at the exposure of clear glass.
        grid: Band centres in nm.
        samples: How many cameras.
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
        moved, more = perturb(key, tolerances, filters, grid)
        crosstalk = more if prior.crosstalk is None else more + prior.crosstalk
        real = dataclasses.replace(prior, crosstalk=crosstalk) if prior.has_mosaic else prior
        actual = real.sense(light * moved[pattern])
        assumed = jnp.stack([prior.sense(light * filters[pattern]), actual])
        return jax.vmap(mismatched_mse, (None, 0, None, None))(prior, assumed, actual, variance)

    return jax.lax.map(of_camera, keys, batch_size=_BATCH).T
