"""What one pass over the training scenes gives: the baselines, and a network's linear parts."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxspec import basis, inputs
from jaxspec.arrays import AnyArray, matmul
from jaxspec.errors import require
from jaxspec.imaging import Camera
from jaxspec.imaging.mosaic import demosaic_shots
from jaxspec.networks.architecture import Architecture
from jaxspec.priors import GaussianPrior
from jaxspec.priors.pooling import gaussian_of, pool
from jaxspec.reconstruct import Linear, Network, Reconstructor, RootPolynomial
from jaxspec.reconstruct.bilinear import after_demosaicing
from jaxspec.reconstruct.polynomial import root_terms
from jaxspec.reconstruct.windows import without_channels
from jaxspec.spectra import Cube, Grid
from jaxspec.training.augment import simulate_readings
from jaxspec.training.options import InputSettings
from jaxspec.training.scenes import Sample, Stored

_PARTS = 32  # Of a scene, of which one at a time is held in float64.
_FEEDBACK = 0.5  # Chosen for a coded aperture. All of it would bring back Wiener's noise.


class Pixels(NamedTuple):
    """The training pixels, as a few rows with the same singular vectors and least-squares fits.

    Attributes:
        products: The sums of products that the rows are a square root of.
        pairs: The spectra, and the channels' readings, demosaiced if need be.
        terms: Those readings, and then their root-polynomial terms.
        estimates: The front's spectra, if there is a front.
        total: How many pixels they stand for.
        typical: The RMS of the spectra.
    """

    products: np.ndarray
    pairs: basis.Pairs
    terms: np.ndarray
    estimates: np.ndarray
    total: int
    typical: float


def gather(
    key: jax.Array,
    camera: Camera,
    front: Reconstructor | None,
    scenes: Iterable[Stored],
    earlier: np.ndarray | float = 0.0,
) -> Pixels:
    """Sum up the pixels of scenes, one scene at a time, and add the `products` of `earlier` ones.

    The sums are in float64, as they square the condition number of a fit.
    """
    products = np.array(earlier)
    for number, scene in enumerate(scenes):
        sample = scene.whole() if camera.function else scene.whole().padded()
        rows = _rows(jax.random.fold_in(key, number), camera, front, sample)
        for part in map(np.float64, np.array_split(np.asarray(rows), _PARTS)):
            products = products + part.T @ part
    require(np.isfinite(products).all(), "`front`: its estimates of the scenes are not finite")
    channels, bands = camera.responses.shape
    powers, axes = np.linalg.eigh(products[1:, 1:])
    root = (axes * powers.clip(0) ** 0.5).T.astype(np.float32)
    spectra, estimates, terms = np.hsplit(root, [bands, bands if front is None else 2 * bands])
    is_lit = products.diagonal() > 0
    require(is_lit[1 : bands + 1].any(), "`scenes`: the training scenes are entirely black")
    require(
        is_lit[-terms.shape[1] :].any(),
        "`camera`: it reads nothing but black in the training scenes",
    )
    total = int(products[0, 0])
    typical = math.sqrt(np.sum(spectra**2) / (total * bands))
    return Pixels(
        products, basis.Pairs(spectra, terms[:, :channels]), terms, estimates, total, typical
    )


@jax.jit
def _rows(key: jax.Array, camera: Camera, front: Reconstructor | None, scene: Sample) -> jax.Array:
    """List each pixel's mask, spectrum, front's estimate and terms, or zeros where it is masked."""
    image = jnp.asarray(scene.readings)
    if not image.size:
        image = simulate_readings(camera, scene.spectra, key)
    estimates = [] if front is None else [front(image)]
    if without_channels(camera):  # Its channels are stood in for by what even scenes would read.
        image = matmul(scene.spectra, camera.responses.T)
    elif camera.tile is not None:
        image = demosaic_shots(image, camera.tile, len(camera.responses))
    rows = jnp.dstack([scene.mask, scene.spectra, *estimates, root_terms(image)])
    return jax.lax.collapse(rows * scene.mask[..., None], 0, 2)


def fit_prior(
    scenes: Iterable[Stored], painted: Iterable[Stored], grid: Grid, **weights: Any
) -> GaussianPrior:
    """Fit the Gaussian prior on the pixels that are trained on. `weights` are as for `pool`."""

    def fit(scene: Stored) -> GaussianPrior:
        spectra, _, mask = scene.whole()
        return gaussian_of(Cube(spectra, grid, mask=mask))

    return pool(map(fit, scenes), map(fit, painted), **weights).prior


def baselines(shown: InputSettings, camera: Camera, pixels: Pixels) -> dict[str, Reconstructor]:
    """Fit the methods that a network must beat: the basis alone, and two regressions."""
    if without_channels(camera):
        return {}
    size = shown.size if shown.stage == "coefficients" else None
    vectors = basis.svd_basis(pixels.pairs.spectra, size or min(camera.responses.shape))
    stage = inputs.coefficients(_responses(shown, camera, pixels), vectors)
    polynomial = basis.regress(pixels.pairs._replace(readings=pixels.terms))
    methods: dict[str, Reconstructor] = {
        "basis": Linear(matmul(stage.matrix, vectors.T)),
        "regression": Linear(basis.regress(pixels.pairs)),
        "root_polynomial": RootPolynomial(polynomial),
    }
    return {name: after_demosaicing(camera, method) for name, method in methods.items()}


def built_in_network(
    architecture: Architecture,
    shown: InputSettings,
    camera: Camera,
    front: Reconstructor | None,
    pixels: Pixels,
) -> Network:
    """Put a built-in network behind its front and its input stage. It has no weights yet."""
    channels, bands = camera.responses.shape
    is_compact = architecture.name == "compact"
    image: AnyArray
    responses: AnyArray
    linear: AnyArray | None
    if front is not None and (shown.demosaic == "wiener" or without_channels(camera)):
        # The network's image is the estimate: that of a camera with one channel for each band.
        image = pixels.estimates
        responses = linear = jnp.eye(bands)
    else:
        front = (
            None if camera.tile is None else after_demosaicing(camera, Linear(jnp.eye(channels)))
        )
        image = pixels.pairs.readings
        responses = _responses(shown, camera, pixels)
        linear = basis.regress(pixels.pairs) if is_compact else None

    size = shown.size or min(channels, bands)
    if shown.stage == "coefficients":
        stage = inputs.coefficients(responses, basis.svd_basis(pixels.pairs.spectra, size))
    elif shown.stage == "whitened":
        stage = inputs.whitened(image, pixels.total, size)
    else:
        stage = inputs.direct(image.shape[1])
    # With no tile to learn, blocks of 2 x 2 still see twice as far for less work.
    block = ((2, 2) if without_channels(camera) else camera.tile_shape) if is_compact else (1, 1)
    if is_compact and not architecture.width:
        width = round(architecture.size(bands)[0] * math.prod(block) ** 0.5)
        architecture = dataclasses.replace(architecture, width=width)
    typical, feedback = jnp.array([pixels.typical]), _FEEDBACK if camera.function else 0.0
    return Network(architecture, bands, stage, front, linear, typical, block, feedback=feedback)


def _responses(shown: InputSettings, camera: Camera, pixels: Pixels) -> AnyArray:
    is_known = shown.response == "known"
    return camera.responses if is_known else basis.estimate_response(pixels.pairs)[0]
