"""A Wiener estimate for each component of a mixture, weighted by how well it explains a window."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, einsum, in_float64, matmul, pytree, static
from jaxspec.imaging import Camera
from jaxspec.priors.mixture import COSINE_IMAGES, PATCH, MixturePrior, ring_correlations
from jaxspec.priors.pooling import leading_spectra
from jaxspec.reconstruct.base import Plane, Readings, Values
from jaxspec.reconstruct.windows import (
    Span,
    Windowed,
    map_windows,
    pixels,
    window_of,
)

# Chosen by cross-validation on the CAVE training scenes.
_SCALES = 2.0 ** np.arange(-4, 4)  # Each component is also tried at these multiples of its power.
_TEMPERATURE = 8.0  # The model is overconfident; softer weights average its mistakes away.
_TYPICAL_ERROR = 0.12  # Of the mean that the components expect. It calibrates the uncertainty.

_MOST_READINGS = 256  # A camera with many channels at each pixel gets a smaller window.
_SPARE_SPECTRA = 8  # Estimates are formed in a basis this much larger than the channel count.


@pytree
class Mixture(Windowed):
    """The posterior mean of each window under a Gaussian mixture. `build_mixture` makes one.

    Attributes:
        log_weights: The prior weights and normalising constants, tempered.
        analysis: Takes a window to modes, which are independent in each component.
        precisions: The precision of each mode at each scale, tempered.
        gains: What each mode is multiplied by at each scale, to remove its noise.
        synthesis: Takes the modes to a patch, in the coordinates of `spectra`.
        spectra: From those coordinates to the bands.
        errors: The mean squared error that each component expects of its own estimate.
        typical_error: A fixed mean squared error, towards which those are drawn.
        rows: Where the windows lie, down the frame.
        cols: Where they lie across it.
    """

    log_weights: Float[AnyArray, "components scales"]
    analysis: Float[AnyArray, "readings components modes"]
    precisions: Float[AnyArray, "components scales modes"]
    gains: Float[AnyArray, "components scales modes"]
    synthesis: Float[AnyArray, "components modes patch_values"]
    spectra: Float[AnyArray, "rank bands"]
    errors: Float[AnyArray, "components scales patch_pixels"]
    typical_error: Float[AnyArray, "1"]
    rows: Span = static()
    cols: Span = static()

    def __call__(self, readings: Readings) -> Values:
        return matmul(map_windows(self._estimate, readings, self.rows, self.cols), self.spectra)

    def variance(self, readings: Readings) -> Plane:
        """Give the squared error that is expected at each pixel, as a mean over bands.

        The components' own figures span too wide a range, so this is their geometric mean with a
        typical one.
        """

        def expected(windows: Array) -> Array:
            return einsum("nks,ksp->np", self._weigh(windows)[1], self.errors)

        return jnp.sqrt(
            self.typical_error * map_windows(expected, readings, self.rows, self.cols)[..., 0]
        )

    def _weigh(self, windows: Array) -> tuple[Array, Array]:
        """Give each window's coordinates in each component, and each one's share at each scale."""
        modes = einsum("nr,rkm->nkm", windows, self.analysis)
        evidence = self.log_weights - einsum("nkm,ksm->nks", modes**2, self.precisions) / 2
        return modes, jax.nn.softmax(evidence, axis=(1, 2))

    def _estimate(self, windows: Array) -> Array:
        modes, shares = self._weigh(windows)
        shrunk = modes * einsum("nks,ksm->nkm", shares, self.gains)
        synthesis = jnp.reshape(self.synthesis, (-1, self.synthesis.shape[-1]))
        return matmul(shrunk.reshape(windows.shape[0], -1), synthesis)


def build_mixture(prior: MixturePrior, camera: Camera) -> Mixture:
    """Build the estimator ``sum_k p(k | y) C_k P' (P C_k P' + N)^-1 y`` for each window y.

    The weights p are tempered, and each component is tried at eight levels of power. It
    diagonalises each covariance as the camera sees it, in float64 on the host.

    Args:
        prior: Gives each component's covariance C_k.
        camera: Gives the operator P and the noise's covariance N.

    Returns:
        The reconstructor, which averages its windows' estimates where they overlap.

    Example:
        >>> cube = js.load_scenes("synthetic").test[0].load()
        >>> camera = js.build_camera(js.band_passes([450, 550, 650], 90), [[0, 1], [1, 2]])
        >>> patches = priors.spread_patches(cube.values, (12, 12), 250)
        >>> prior = priors.fit_mixture(jax.random.key(0), patches, components=4)
        >>> frame = imaging.capture(camera, cube, jax.random.key(0))
        >>> estimate = reconstruct.recover(camera, reconstruct.build_mixture(prior, camera), frame)
        >>> print(f"{metrics.psnr(estimate.values, cube.values):.0f} dB")
        34 dB
    """
    prior, camera = in_float64((prior, camera))
    curves, spread = camera.operator.curves, camera.operator.optics
    size = min(PATCH, math.isqrt(_MOST_READINGS // camera.operator.depth))
    rows, cols = (_span(side, size) for side in camera.tile_shape)
    window = window_of(camera, rows, cols, prior.mean)

    # The patch's cosines, as the photosites see them and as they are to be estimated.
    corner = np.array([rows.window[0], cols.window[0]]) - (PATCH - size) // 2
    read = np.asarray(spread.at_photosites(COSINE_IMAGES))[
        *(window.sites - corner + spread.margin).T
    ]
    estimated = COSINE_IMAGES[*(pixels(rows.output, cols.output) - corner).T]
    among_sites, to_output = ring_correlations(read, read), ring_correlations(read, estimated)
    deviations = np.sqrt(window.variances)[:, None]
    basis = leading_spectra(prior.covariances.sum(axis=(0, 1)))

    def diagonalise(rings: np.ndarray) -> tuple:
        """Give one component's powers, its modes, and each mode's patch in the basis."""
        sensed = curves @ rings
        pairs = (sensed @ curves.T)[:, window.curves[:, None], window.curves]
        among = window.among_readings(np.einsum("jnm,jnm->nm", among_sites, pairs))
        powers, modes = np.linalg.eigh(among / deviations / deviations.T)
        modes /= deviations
        by_site = to_output.transpose(1, 2, 0) @ (sensed @ basis.T)[:, window.curves].swapaxes(0, 1)
        return powers.clip(0), modes, np.float32(np.tensordot(modes, window.mix(by_site), (0, 0)))

    by_component, modes, patches = zip(*map(diagonalise, prior.covariances), strict=True)
    powers, weights = np.array(by_component), prior.weights[:, None]
    variances = _SCALES[:, None] * powers[:, None] + 1
    spectra = _principal_spectra(patches, weights / (powers + 1))[
        :, -len(curves) - _SPARE_SPECTRA :
    ]

    at_a_pixel = ring_correlations(estimated[:1], estimated[:1])[:, 0, 0]
    power = np.einsum("j,kjbb->k", at_a_pixel, prior.covariances)
    squares = np.array([np.einsum("mpb,mpb->mp", patch, patch, dtype=float) for patch in patches])
    explained = (_SCALES[:, None] ** 2 / variances) @ squares
    errors = (np.outer(power, _SCALES)[..., None] - explained).clip(0) / len(prior.mean)
    fitted = Mixture(
        log_weights=(np.log(weights) - np.log(variances).sum(axis=-1) / 2) / _TEMPERATURE,
        analysis=np.stack(modes, axis=1),
        precisions=1 / (variances * _TEMPERATURE),
        gains=_SCALES[:, None] / variances,
        synthesis=np.array([np.tensordot(p, spectra, 1).reshape(len(p), -1) for p in patches]),
        spectra=spectra.T @ basis,
        errors=errors,
        typical_error=_TYPICAL_ERROR * prior.weights @ errors[:, _SCALES == 1].mean(axis=-1),
        rows=rows,
        cols=cols,
    )
    return jax.tree.map(lambda array: np.ascontiguousarray(array, np.float32), fitted)


def _principal_spectra(patches: tuple, powers: AnyArray) -> np.ndarray:
    """Find the principal spectra of all the modes' patches, as columns from the weakest."""
    typical = (
        (size * patch).reshape(-1, patch.shape[-1])
        for size, patch in zip(np.float32(np.sqrt(powers))[..., None, None], patches, strict=True)
    )
    scatter = sum(np.float64(spectra.T @ spectra) for spectra in typical)
    return np.linalg.eigh(scatter)[1].astype(np.float32)


def _span(period: int, window: int) -> Span:
    """Choose blocks of about four pixels, each estimated with half a block of overlap."""
    stride = period * max(min(4, window // 2) // period, 1)
    return Span.centred(period, stride, window, min(2 * stride, window))
