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
from jaxspec.reconstruct.base import Footprint
from jaxspec.reconstruct.windows import (
    Span,
    map_windows,
    pixels,
    window_footprint,
    window_of,
)

# Chosen by cross-validation on the CAVE training scenes.
_SCALES = 2.0 ** np.arange(-4, 4)  # Each component is also tried at these multiples of its power.
_TEMPERATURE = 8.0  # The model is overconfident; softer weights average its mistakes away.
_TYPICAL_ERROR = 0.12  # Of the mean that the components expect. It calibrates the uncertainty.

_MOST_READINGS = 256  # A camera with many channels at each pixel gets a smaller window.
_SPARE_SPECTRA = 8  # Estimates are formed in a basis this much larger than the channel count.


@pytree
class Mixture:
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

    @property
    def footprint(self) -> Footprint:
        """How a frame may be cut into parts for it."""
        return window_footprint(self.rows, self.cols)

    def __call__(self, readings: Float[Array, "h w r"]) -> Float[Array, "h w bands"]:
        return matmul(map_windows(self._estimate, readings, self.rows, self.cols), self.spectra)

    def variance(self, readings: Float[Array, "h w r"]) -> Float[Array, "h w"]:
        """Give the squared error that is expected at each pixel, as a mean over bands.

        The components' own figures span too wide a range, so this is their geometric mean with a
        typical one.
        """

        def own(windows: Array) -> Array:
            return einsum("nks,ksp->np", self._weigh(windows)[1], self.errors)

        return jnp.sqrt(
            self.typical_error * map_windows(own, readings, self.rows, self.cols)[..., 0]
        )

    def likelihood(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Score flattened windows on the host, by the component and scale that suit each best.

        Returns the log-likelihood, up to a constant, and the mean squared whitened residual.
        """
        analysis, precisions = np.asarray(self.analysis), np.asarray(self.precisions)
        modes = windows @ analysis.swapaxes(0, 1)
        residuals = (modes**2 @ precisions.mT).swapaxes(0, 1).reshape(len(windows), -1)
        evidence = _TEMPERATURE * (np.ravel(self.log_weights) - residuals / 2)
        best = np.arange(len(windows)), evidence.argmax(axis=1)
        return evidence[best], _TEMPERATURE * residuals[best] / windows.shape[1]

    def _weigh(self, windows: Array) -> tuple[Array, Array]:
        """Give each window's coordinates in each component, and each one's share at each scale."""
        modes = einsum("nr,rkm->nkm", windows, self.analysis)
        evidence = self.log_weights - einsum("nkm,ksm->nks", modes**2, self.precisions) / 2
        return modes, jax.nn.softmax(evidence, axis=(1, 2))

    def _estimate(self, windows: Array) -> Array:
        modes, shares = self._weigh(windows)
        shrunk = modes * einsum("nks,ksm->nkm", shares, self.gains)
        synthesis = jnp.reshape(self.synthesis, (-1, self.synthesis.shape[-1]))
        return matmul(shrunk.reshape(len(windows), -1), synthesis)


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
    curves, spread = np.asarray(camera.operator.curves), camera.operator.optics
    channels, depth = len(curves), camera.operator.curve_map(1, 1).size
    size = min(PATCH, math.isqrt(_MOST_READINGS // depth))
    rows, cols = (_span(side, size) for side in camera.tile_shape)
    window = window_of(camera, rows, cols, prior.mean)
    corner = np.array([rows.window[0], cols.window[0]]) - (PATCH - size) // 2
    seen = np.asarray(spread.at_photosites(COSINE_IMAGES))
    read = seen[*(window.sites - corner + spread.margin).T]
    estimated = COSINE_IMAGES[*(pixels(rows.output, cols.output) - corner).T]

    deviations, covariances = np.sqrt(window.variances)[:, None], np.asarray(prior.covariances)
    among_sites, to_output = ring_correlations(read, read), ring_correlations(read, estimated)
    basis = leading_spectra(covariances.sum(axis=(0, 1)))

    def diagonalise(rings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give one component's powers, its modes, and each mode's patch in the basis."""
        sensed = curves @ rings
        pairs = (sensed @ curves.T)[:, window.curves[:, None], window.curves]
        among = window.among_readings(np.einsum("jnm,jnm->nm", among_sites, pairs))
        powers, modes = np.linalg.eigh(among / deviations / deviations.T)
        by_site = to_output.transpose(1, 2, 0) @ (sensed @ basis.T)[:, window.curves].swapaxes(0, 1)
        patches = np.tensordot(modes / deviations, window.mix(by_site), (0, 0))
        return powers.clip(0), modes / deviations, np.float32(patches)

    each_powers, each_modes, patches = zip(*map(diagonalise, covariances), strict=True)
    powers, weights = np.array(each_powers), np.asarray(prior.weights, float)[:, None]
    sizes = np.float32(np.sqrt(weights / (powers + 1)))[..., None, None]
    typical = (
        (size * own).reshape(-1, len(basis)) for size, own in zip(sizes, patches, strict=True)
    )
    scatter = sum(np.float64(each.T @ each) for each in typical)
    spectra = np.float32(np.linalg.eigh(scatter)[1][:, -(channels + _SPARE_SPECTRA) :])
    variances = _SCALES[:, None] * powers[:, None] + 1
    at_a_pixel = ring_correlations(estimated[:1], estimated[:1])[:, 0, 0]
    power = np.einsum("j,kjbb->k", at_a_pixel, covariances)
    squares = np.array([np.einsum("mpb,mpb->mp", own, own, dtype=float) for own in patches])
    explained = (_SCALES[:, None] ** 2 / variances) @ squares
    errors = ((power[:, None] * _SCALES)[..., None] - explained).clip(0) / len(prior.mean)
    fitted = Mixture(
        log_weights=(np.log(weights) - np.log(variances).sum(axis=-1) / 2) / _TEMPERATURE,
        analysis=np.stack(each_modes, axis=1),
        precisions=1 / (variances * _TEMPERATURE),
        gains=_SCALES[:, None] / variances,
        synthesis=np.array(
            [np.tensordot(own, spectra, 1).reshape(len(own), -1) for own in patches]
        ),
        spectra=spectra.T @ basis,
        errors=errors,
        typical_error=_TYPICAL_ERROR * weights[:, 0] @ errors[:, _SCALES == 1].mean(axis=-1),
        rows=rows,
        cols=cols,
    )
    return jax.tree.map(lambda array: np.ascontiguousarray(array, np.float32), fitted)


def _span(period: int, window: int) -> Span:
    """Choose blocks of about four pixels, each estimated with half a block of overlap."""
    stride = period * max(min(4, window // 2) // period, 1)
    return Span.centred(period, stride, window, min(2 * stride, window))
