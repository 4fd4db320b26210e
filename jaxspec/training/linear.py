"""What one pass over the training scenes gives: the baselines, and a network's linear parts."""

import dataclasses
import math
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxspec import basis, inputs
from jaxspec.arrays import AnyArray
from jaxspec.errors import require, within
from jaxspec.imaging import Camera
from jaxspec.imaging.mosaic import demosaic_shots
from jaxspec.networks.architecture import Architecture
from jaxspec.reconstruct import Linear, Network, Reconstructor, RootPolynomial
from jaxspec.reconstruct.bilinear import after_demosaicing
from jaxspec.reconstruct.polynomial import root_terms
from jaxspec.training.augment import simulate_readings
from jaxspec.training.options import InputSettings
from jaxspec.training.store import Sample

_ROWS = 2**15  # Pixels folded in at a time, so that the factorisation compiles once.


@dataclasses.dataclass(frozen=True)
class Pixels:
    """The training pixels, as a few rows with the same singular vectors and least-squares fits."""

    spectra: Float[AnyArray, "rows bands"]
    terms: Float[AnyArray, "rows terms"]
    """The channels, demosaiced if need be, and then their root-polynomial terms."""
    estimates: Float[AnyArray, "rows _"]
    """The front's, if there is one."""
    channels: int
    count: int

    @property
    def pairs(self) -> basis.Pairs:
        """The spectra, with the channels' readings."""
        return basis.Pairs(self.spectra, self.terms[:, : self.channels])

    @property
    def typical(self) -> float:
        """The RMS of the spectra."""
        return float(np.linalg.norm(self.spectra)) / math.sqrt(self.count * self.spectra.shape[1])


def gather(
    key: jax.Array,
    camera: Camera,
    front: Reconstructor | None,
    scenes: Iterable[Sample],
    earlier: Pixels | None = None,
) -> Pixels:
    """Fold scenes, one at a time, into a summary of their pixels and those of `earlier`."""
    bands, channels = len(camera.wavelengths), len(camera.responses)
    terms = jax.eval_shape(root_terms, np.zeros(channels)).size
    columns = bands + terms + (0 if front is None else bands)
    summary = basis.Pairs(*jnp.split(jnp.zeros((columns, columns)), [bands], axis=1))
    count = 0
    if earlier:
        summary = basis.Pairs(earlier.spectra, np.hstack([earlier.terms, earlier.estimates]))
        count = earlier.count
    for index, scene in enumerate(scenes):
        rows = np.asarray(_rows(jax.random.fold_in(key, index), camera, front, scene))
        count += int(scene.mask.sum())
        for first in range(0, len(rows), _ROWS):
            part = rows[first : first + _ROWS]
            part = np.pad(part, [(0, _ROWS - len(part)), (0, 0)])
            summary = _compress(summary, basis.Pairs(part[:, :bands], part[:, bands:]))
        jax.block_until_ready(summary)
    require(summary.spectra.any(), "`scenes`: the training scenes are entirely black")
    require(summary.readings.any(), "`camera`: it reads nothing but black in the training scenes")
    spectra, readings = jax.device_get(summary)
    return Pixels(spectra, readings[:, :terms], readings[:, terms:], channels, count)


_compress = jax.jit(basis.compress)


@jax.jit
def _rows(key: jax.Array, camera: Camera, front: Reconstructor | None, scene: Sample) -> jax.Array:
    """List each pixel's spectrum, terms and front's estimate, or zeros where it is masked."""
    image = jnp.asarray(scene.readings)
    if not image.shape[-1]:
        image = simulate_readings(camera, scene.spectra, key)
    estimates = [] if front is None else [front(image)]
    if camera.tile is not None:
        image = demosaic_shots(image, camera.tile, len(camera.responses))
    rows = jnp.dstack([scene.spectra, root_terms(image), *estimates]) * scene.mask[..., None]
    return rows.reshape(-1, rows.shape[-1])


def baselines(shown: InputSettings, camera: Camera, pixels: Pixels) -> dict[str, Reconstructor]:
    """Fit the methods that a network must beat: the basis alone, and two regressions."""
    size = shown.size if shown.stage == "coefficients" else None
    vectors = basis.svd_basis(pixels.spectra, size or min(camera.responses.shape))
    stage = inputs.coefficients(_responses(shown, camera, pixels), vectors)
    methods: dict[str, Reconstructor] = {
        "basis": Linear(stage.matrix @ vectors.T),
        "regression": Linear(basis.regress(pixels.pairs)),
        "root_polynomial": RootPolynomial(basis.regress(basis.Pairs(pixels.spectra, pixels.terms))),
    }
    return {name: after_demosaicing(camera, method) for name, method in methods.items()}


def untrained_network(
    key: jax.Array,
    architecture: Architecture,
    shown: InputSettings,
    camera: Camera,
    front: Reconstructor | None,
    pixels: Pixels,
) -> Network:
    """Put a built-in network behind its front and its input stage, with its starting weights."""
    (channels, bands), compact = camera.responses.shape, architecture.name == "compact"
    responses: AnyArray
    linear: AnyArray | None
    if front is not None and shown.demosaic == "wiener":
        # The network's image is the estimate: that of a camera with one channel for each band.
        image, responses, linear = pixels.estimates, jnp.eye(bands), jnp.eye(bands)
    else:
        interpolated = after_demosaicing(camera, Linear(jnp.eye(channels)))
        front = None if camera.tile is None else interpolated
        image, responses = pixels.pairs.readings, _responses(shown, camera, pixels)
        linear = basis.regress(pixels.pairs) if compact else None

    check_input_size(shown, camera, front is not None)
    size = shown.size or min(channels, bands)
    stage = inputs.direct(image.shape[1])
    if shown.stage == "coefficients":
        stage = inputs.coefficients(responses, basis.svd_basis(pixels.spectra, size))
    elif shown.stage == "whitened":
        stage = inputs.whitened(image, pixels.count, size)
    block = 1, 1
    if compact:
        block = camera.tile_shape
        width = round(architecture.size(bands)[0] * math.sqrt(math.prod(block)))
        architecture = dataclasses.replace(architecture, width=architecture.width or width)
    typical = jnp.array([pixels.typical])
    network = Network(architecture, bands, stage, front, linear, typical, block)
    return network.initialised(key)


def check_input_size(shown: InputSettings, camera: Camera, has_front: bool) -> None:
    """Refuse an input stage that asks for more values than there are to derive them from."""
    channels, bands = camera.responses.shape
    of_readings = shown.stage == "whitened" and not (has_front and shown.demosaic == "wiener")
    if shown.stage != "direct":
        within("input.size", shown.size, 1, channels if of_readings else bands)


def _responses(shown: InputSettings, camera: Camera, pixels: Pixels) -> AnyArray:
    known = shown.response == "known"
    return camera.responses if known else basis.estimate_response(pixels.pairs)[0]
