"""Wiener's estimate for any linear camera, by conjugate gradients and with no matrix.

A scene is written as ``x = S u``, where S is a square root of the prior's covariance: at each of
the scene's cosines, a small matrix across its leading spectra. With ``F = N^-1/2 P S``, the
estimate solves ``(I + F' F) u = F' N^-1/2 y``. Two things make that quick:

- S is turned so that ``F' F`` is diagonal on average, and that diagonal is the preconditioner.
- The first rounds assume far more noise than there is. They settle the coarse scene, which would
  otherwise be the last thing to converge.
"""

import dataclasses
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, einsum, is_symbolic, matmul, positions, pytree, round_up
from jaxspec.imaging import Camera, Noise, Operator
from jaxspec.imaging.convolution import cosines
from jaxspec.imaging.function import Size
from jaxspec.priors.gaussian import PATCH, RING_SHARES, GaussianPrior
from jaxspec.reconstruct.base import UNKNOWN_REACH, Footprint, Readings, Values

_BINS = PATCH // 2  # Of frequency along an axis. The cosines in a bin share a matrix.
_WIDEST_BLOCK = 256  # Pixels. The prior takes blocks as independent, so time grows as the area.
_SPECTRA = 16, 64  # The fewest and the most that are kept.
_SAMPLES = 256  # Of the camera's response to each bin.

# Chosen on CAVE's training scenes. Noise is a share of the RMS reading that the prior expects.
_FIRST_NOISE, _LEAST_NOISE = 0.6, 0.002
_ROUNDS, _MOST_STEPS, _TOLERANCE = 5, 24, 0.05


@pytree
class IterativeWiener:
    """The best linear estimator for any operator. `build_wiener` makes one where it must.

    Attributes:
        operator: The camera's.
        noise: That of its readings.
        mean: The mean spectrum, at which shot noise is taken.
        spectra: The prior's leading spectra, in which it works.
        output: The same, on the bands that it puts out.
        roots: The matrix of S in each bin of frequencies.
        gains: The diagonal of ``F' F`` in each bin.
        inflation: What the noise's variance is multiplied by in each round.
    """

    operator: Operator
    noise: Noise
    mean: Float[AnyArray, " bands"]
    spectra: Float[AnyArray, "spectra bands"]
    output: Float[AnyArray, "spectra _"]
    roots: Float[AnyArray, "32 32 spectra spectra"]
    gains: Float[AnyArray, "32 32 1 spectra"]
    inflation: Float[AnyArray, " rounds"]

    @property
    def footprint(self) -> Footprint:
        """How a frame may be cut into parts for it. That of a function is never cut."""
        return Footprint(
            self.operator.tile_shape, UNKNOWN_REACH + self.operator.optics.reach, False
        )

    @jax.jit
    def __call__(self, readings: Readings) -> Values:
        size = self.operator.scene_size(readings.shape)
        weights = _weights(self.operator, self.noise, self.mean, size)

        def scene(unknowns: Array, spectra: AnyArray) -> Array:
            coefficients = einsum("abnl,abkl->abnk", unknowns, self.roots)
            return matmul(_from_cosines(coefficients, size), spectra)

        def read(unknowns: Array) -> Array:
            return weights * self.operator(scene(unknowns, self.spectra))

        start = _no_cosines(size, len(self.spectra))
        adjoint = _adjoint(read, start)

        def improve(unknowns: Array, inflation: Array) -> tuple[Array, None]:
            scale = jax.lax.rsqrt(inflation + self.gains)
            residual = adjoint(weights * readings - read(unknowns)) - inflation * unknowns
            change, _ = jax.scipy.sparse.linalg.cg(
                lambda step: scale * (inflation * scale * step + adjoint(read(scale * step))),
                scale * residual,
                tol=_TOLERANCE,
                maxiter=_MOST_STEPS,
            )
            return unknowns + scale * change, None

        return scene(jax.lax.scan(improve, start, jnp.asarray(self.inflation))[0], self.output)


def build_iterative(prior: GaussianPrior, camera: Camera, bands: slice) -> IterativeWiener:
    """Factorise the prior for a camera. Gradients reach the operator and the noise."""
    used = camera.used.reshape(camera.operator.responses.shape[:-1])[..., None]
    operator = dataclasses.replace(camera.operator, responses=camera.operator.responses * used)
    total = len(camera.wavelengths)
    count = min(max(_SPECTRA[0], len(camera), total // 3), _SPECTRA[1], total)
    spectra, roots, gains, floor, inflation = _factorised(
        *jax.lax.stop_gradient((prior, operator, camera.reading_noise)), count
    )
    noise = _at_least(camera.reading_noise, floor)
    fitted = prior.mean, spectra, spectra[:, bands], roots, gains, inflation
    return jax.tree.map(jnp.asarray, IterativeWiener(operator, noise, *fitted))


@jax.jit(static_argnames="count")
def _factorised(
    prior: GaussianPrior, operator: Operator, noise: Noise, count: int
) -> tuple[Array, ...]:
    """Give `IterativeWiener`'s spectra, roots and gains, the least noise, and the inflation."""
    size = operator.function.size if operator.function else np.maximum(operator.tile_shape, PATCH)
    size = int(size[0]), int(size[1])
    spectra = jnp.linalg.eigh(prior.signal.moment)[1].T[::-1][:count]
    # A bin lies between four of the prior's frequencies, and takes their mean power.
    shares = RING_SHARES[:, : _BINS + 1, : _BINS + 1] * PATCH**2
    shares = np.lib.stride_tricks.sliding_window_view(shares, (2, 2), (1, 2)).mean(axis=(3, 4))
    rings = einsum("kp,rpq,lq->rkl", spectra, prior.rings, spectra)
    powers, axes = jnp.linalg.eigh(einsum("rab,rkl->abkl", shares, rings))
    roots = axes * jnp.sqrt(powers.clip(0))[..., None, :]

    def read(unknowns: Array) -> Array:
        coefficients = einsum("abnl,abkl->abnk", unknowns, roots)
        return jnp.asarray(operator(matmul(_from_cosines(coefficients, size), spectra)))

    start, key = _no_cosines(size, count), jax.random.key(0)
    level = jnp.sqrt(jnp.mean(read(jax.random.normal(key, start.shape)) ** 2))
    floor = _LEAST_NOISE * level
    weights = _weights(operator, _at_least(noise, floor), prior.mean, size)

    def gram(key: Array) -> Array:
        """The adjoint takes white noise to a vector whose covariance is ``F' F``."""
        sample = _adjoint(read, start)(weights * jax.random.normal(key, weights.shape))
        return einsum("abnk,abnl->abkl", sample, sample) / sample.shape[2]

    keys = jax.random.split(key, math.ceil(_SAMPLES / start.shape[2]))
    gains, turn = jnp.linalg.eigh(jax.lax.map(gram, keys).mean(axis=0))
    first = jnp.maximum((_FIRST_NOISE * level) ** 2 * jnp.mean(weights**2), 1)
    inflation = first ** np.linspace(1, 0, _ROUNDS, dtype="f4")
    gains = gains.clip(0)[:, :, None]
    return spectra, matmul(roots, turn), gains, floor, inflation


def _at_least(noise: Noise, floor: Array) -> Noise:
    return Noise(jnp.maximum(noise.read, floor), noise.shot)


def _weights(operator: Operator, noise: Noise, mean: AnyArray, size: Size) -> Array:
    """Give one over the noise of each reading."""
    return jax.lax.rsqrt(noise.variance(operator(jnp.broadcast_to(mean, (*size, len(mean))))))


def _adjoint(function: Callable[[Array], Array], at: Array) -> Callable[[Array], Array]:
    pullback = jax.vjp(function, at)[1]
    return lambda readings: pullback(readings)[0]


def _blocks(length: int) -> tuple[int, int]:
    """Cover an axis with equal blocks. Gives their number, and the cosines of each in a bin."""
    count = round_up(length, _WIDEST_BLOCK) // _WIDEST_BLOCK
    return count, (length - 1) // (count * _BINS) + 1


def _no_cosines(size: Size, count: int) -> Array:
    """Make the coefficients of a black scene: (bins down, bins across, cosines, spectra)."""
    return jnp.zeros((_BINS, _BINS, math.prod(_blocks(size[0]) + _blocks(size[1])), count), "f4")


def _from_cosines(coefficients: Array, size: Size) -> Array:
    """Invert each block's DCT by products, as two of XLA's FFTs at once deadlock on a CPU."""
    (down, tall), (across, wide) = map(_blocks, size)
    by_block = coefficients.reshape(_BINS, _BINS, down, tall, across, wide, -1)
    rows = einsum("aiy,abpiqjk->pyqkbj", _cosines(tall), by_block)
    blocks = einsum("pyqkbj,bjx->pyqxk", rows, _cosines(wide))
    canvas = blocks.reshape(down * tall * _BINS, across * wide * _BINS, -1)
    if is_symbolic(*size):  # JAX cannot prove that a slice would fit.
        return canvas[positions(size[0])][:, positions(size[1])]
    return canvas[: size[0], : size[1]]


def _cosines(in_bin: int) -> AnyArray:
    """Give the orthonormal DCT of a block as (bins, cosines in a bin, pixels)."""
    return cosines(in_bin * _BINS).astype("f4").reshape(_BINS, in_bin, -1)
