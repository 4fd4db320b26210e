"""Tolerance analysis: the Wiener error of cameras that are not quite as designed.

Its systems are tiny and need float64, so it runs on the host, which also has nothing to compile.
"""

import dataclasses

import numpy as np
from jaxtyping import Float, Int

from jaxspec.arrays import in_float64
from jaxspec.design.posterior import RELATIVE_FLOOR, PeriodicPrior
from jaxspec.specification import Tolerances
from jaxspec.spectra import Grid


def perturb(
    random: np.random.Generator,
    tolerances: Tolerances,
    filters: Float[np.ndarray, "count bands"],
    grid: Grid,
) -> tuple[Float[np.ndarray, "count bands"], float]:
    """Draw one real camera: its filters' transmittances, and its crosstalk beyond the design's."""
    (shifts, gains), centres = random.standard_normal((2, len(filters), 1)), np.array(grid)
    sampled = zip(centres - tolerances.shift * shifts, filters, strict=True)
    moved = np.array([np.interp(at, centres, curve) for at, curve in sampled])
    crosstalk = 2 * tolerances.crosstalk * random.uniform()
    return moved * (1 + tolerances.transmission * gains).clip(0), crosstalk


def mismatched_mse(
    prior: PeriodicPrior,
    believed: Float[np.ndarray, "systems readings sources"],
    true: Float[np.ndarray, "systems readings sources"],
    variance: Float[np.ndarray, " readings"],
) -> float:
    """Compute the error of the Wiener estimator for one camera, on the readings of another.

    Both are given as `PeriodicPrior.sense` returns them.
    """
    powers, identity = np.asarray(prior.source_powers), np.eye(len(variance))
    own, weighted = believed @ believed.mT, believed * powers[:, None]
    noise = identity * (variance + RELATIVE_FLOOR * own)
    inverse = np.linalg.inv(own + noise)
    hit = inverse * (weighted @ true.mT)
    scatter = inverse @ (weighted @ believed.mT) @ inverse * (true @ true.mT + noise)
    return float(prior.weights @ (powers.sum(axis=1) + np.sum(scatter - 2 * hit, axis=(1, 2))))


def monte_carlo(
    seed: int,
    prior: PeriodicPrior,
    tolerances: Tolerances,
    filters: Float[np.ndarray, "count bands"],
    pattern: Int[np.ndarray, "*cells"],
    light: Float[np.ndarray, "*tile bands"],
    variance: Float[np.ndarray, " readings"],
    grid: Grid,
    samples: int,
) -> Float[np.ndarray, "2 samples"]:
    """Draw real cameras, and give their mean squared errors as designed and recalibrated.

    Recalibration is perfect: it finds the true curves and crosstalk.

    Args:
        seed: The seed of the draw.
        prior: From `periodic_prior`, with the design's own lens and crosstalk.
        tolerances: How the cameras differ.
        filters: The design's transmittances.
        pattern: Each cell's index into them.
        light: The response of a cell with no filter; for a rig, of each in its tile.
        variance: Each cell's noise, at the exposure of clear glass.
        grid: Band centres in nm.
        samples: How many cameras.
    """
    random, prior = np.random.default_rng(seed), in_float64(prior)
    assumed = np.asarray(prior.sense(light * filters[pattern]))

    def of_a_camera() -> list[float]:
        moved, more = perturb(random, tolerances, filters, grid)
        crosstalk = more if prior.crosstalk is None else np.add(more, prior.crosstalk)
        real = dataclasses.replace(prior, crosstalk=crosstalk) if prior.cells > 1 else prior
        actual = np.asarray(real.sense(light * moved[pattern]))
        return [mismatched_mse(prior, belief, actual, variance) for belief in (assumed, actual)]

    return np.transpose([of_a_camera() for _ in range(samples)])
