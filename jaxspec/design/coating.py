"""Custom band-pass filters, fitted by gradient through the objective."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, namespace
from jaxspec.design.conditions import Conditions
from jaxspec.design.objective import Model, camera_mse
from jaxspec.spectra import VISIBLE, Curves, Grid, as_grid, band_edges

PEAK = 0.9
NARROWEST = 10.0
"""In nm, or one band if that is wider."""

_SAMPLES = 5  # Within each band, so that a narrow filter's gradient does not depend on the grid.
_STEPS, _RATE = 150, 0.03


class BandPasses(NamedTuple):
    """In nm. A width is the full one at half the peak."""

    centres: Float[AnyArray, " count"]
    widths: Float[AnyArray, " count"]

    def on(self, grid: Grid) -> Float[AnyArray, "count bands"]:
        """Compute flat-topped transmittances, averaged over each band."""
        edges = band_edges(grid)
        within = np.linspace(edges[:-1], edges[1:], 2 * _SAMPLES + 1, axis=1)[:, 1::2]
        offsets = 2 * (within - self.centres[:, None, None]) / self.widths[:, None, None]
        return PEAK * namespace(self).exp2(-(offsets**4)).mean(axis=-1)


def band_passes(centres: Any, widths: Any, wavelengths: Iterable[float] = VISIBLE) -> Curves:
    """Make flat-topped band-passes that peak at 90%. They have gradients, and so can be learned.

    Args:
        centres: In nm.
        widths: Full widths at half the peak, in nm: one for all, or one each.
        wavelengths: Band centres in nm.
    """
    centres, widths = jnp.broadcast_arrays(jnp.asarray(centres, float), jnp.asarray(widths, float))
    grid, names = as_grid(wavelengths), tuple(f"Band-pass {n}" for n in range(len(centres)))
    return Curves(BandPasses(centres, widths).on(grid), grid, names)


def fit_coating(
    model: Model,
    conditions: Conditions,
    lights: Float[AnyArray, "lights *tile bands"],
    pattern: Int[AnyArray, "*cells"],
    start: BandPasses,
    grid: Grid,
) -> tuple[BandPasses, float]:
    """Fit band-passes to a pattern by Adam, and return the best with their mean squared error.

    `lights` is what a filter's transmittance is multiplied by to give its response.
    """
    spare = np.maximum(np.asarray(start.widths) - _least_width(grid), 1)
    knobs = np.array([3 * (start.centres - grid[0]) / (grid[-1] - grid[0]), np.log(spare) / 2])
    errors, tried = jax.device_get(
        _descend(np.float32(knobs), model, conditions, lights, pattern, grid)
    )
    best = np.nanargmin(errors)
    return BandPasses(*(values[best] for values in tried)), float(errors[best])


def _least_width(grid: Grid) -> float:
    return max(NARROWEST, float(np.diff(grid).max()))


@jax.jit(static_argnames="grid")
def _descend(
    knobs: AnyArray,
    model: Model,
    conditions: Conditions,
    lights: AnyArray,
    pattern: AnyArray,
    grid: Grid,
) -> tuple[Array, BandPasses]:
    """Give the error at each step, and the filters that it was measured for."""
    import optax  # It is slow to import.

    optimiser = optax.adam(optax.cosine_decay_schedule(_RATE, _STEPS), b2=0.9)

    def error(knobs: Array) -> tuple[Array, BandPasses]:
        centres = jnp.clip(grid[0] + (grid[-1] - grid[0]) * knobs[0] / 3, grid[0], grid[-1])
        filters = BandPasses(centres, _least_width(grid) + jnp.exp(2 * knobs[1]))
        responses = filters.on(grid)[pattern]
        errors = jax.vmap(lambda light: camera_mse(model, conditions, responses * light))(lights)
        return errors.max(), filters

    def step(carry: Any, _: None) -> tuple[Any, tuple[Array, BandPasses]]:
        knobs, state = carry
        measured, gradient = jax.value_and_grad(error, has_aux=True)(knobs)
        # The relative gradient, as errors are so small that Adam's epsilon would count.
        updates, state = optimiser.update(gradient / jnp.abs(measured[0]), state)
        return (knobs + updates, state), measured

    return jax.lax.scan(step, (knobs, optimiser.init(knobs)), length=_STEPS)[1]
