"""One pretrained network for any camera, behind that camera's Wiener estimator."""

import dataclasses
import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, in_float64, matmul, pytree, static
from jaxspec.errors import require
from jaxspec.imaging import Camera, Noise, Operator
from jaxspec.imaging.camera import UNUSED_VARIANCE
from jaxspec.networks.shapes import fold, unfold
from jaxspec.priors.network import NetworkPrior
from jaxspec.reconstruct.base import Footprint, Plane, Readings, Values
from jaxspec.reconstruct.coverage import DIMMEST_WHITE, TYPICAL_READING
from jaxspec.reconstruct.wiener import Wiener, build_kernel
from jaxspec.reconstruct.windows import mirror_out, pixels, window_of
from jaxspec.spectra import resampling_matrix

# Pixels, of Wiener and of each stage. Farther ones count for less than the rounding of 8 bits.
_REACH = 8
_SHADING = 0.2  # The share by which a pixel's brightness may be off.
_MISFIT = 0.01  # Of a channel's white response: what a reading may be off by for other causes.
_DESCRIBED = 9  # The leading spectra whose passage through the camera is in its code.
_DESCRIBED_FREQUENCIES = np.array(
    [[0, 0.1], [0.1, 0], [0.1, 0.1], [0.2, 0.2], [0.35, 0], [0.5, 0.5]]
)


@pytree
class Pretrained:
    """`networks.unrolled.Unrolled` for one camera. `build_pretrained` makes one.

    Attributes:
        leading: The camera's Wiener kernel for the coordinates that the network corrects.
        trailing: That for the others. Both take whole tiles to whole tiles.
        operator: The camera's operator, from all the coordinates.
        noise: The noise of the camera's readings.
        whites: What each of the operator's curves reads of white.
        code: Describes the camera to the network.
        spectra: From the network's coordinates to the camera's bands.
        typical_error: The RMS error that is stated where the network has no opinion. None if it
            was tuned and has not been validated against a truth since.
        weights: The network's weights, by their path in the module.
        scenes: The name and digest of each scene that it was made with.
    """

    leading: Float[AnyArray, "down across tile_readings _"]
    trailing: Float[AnyArray, "down across tile_readings _"]
    operator: Operator
    noise: Noise
    whites: Float[AnyArray, " curves"]
    code: Float[AnyArray, " code"]
    spectra: Float[AnyArray, "coordinates bands"]
    typical_error: Float[AnyArray, "1"] | None
    weights: dict[str, AnyArray]
    scenes: tuple[tuple[str, str], ...] = static(default=())

    @property
    def footprint(self) -> Footprint:
        """How a frame may be cut into parts for it."""
        from jaxspec.networks.unrolled import PERIOD  # Flax is slow to import.

        rows, cols = (math.lcm(side, PERIOD) for side in self.operator.tile_shape)
        return Footprint((rows, cols), _REACH * (1 + self._stages) + 2 * self.operator.optics.reach)

    def __call__(self, readings: Readings) -> Values:
        return self.estimate(readings)[0]

    def variance(self, readings: Readings) -> Plane:
        """Give the mean over bands of the squared error that the network expects of itself."""
        require(self.typical_error is not None, "this network was tuned, and states no uncertainty")
        return (self.estimate(readings)[1] * jnp.asarray(self.typical_error)) ** 2

    def batched(
        self, readings: Float[Array, "batch h w r"], key: Array | None = None
    ) -> tuple[Float[Array, "batch h w bands"], "Pretrained"]:
        """Run on a batch, of periodic training patches if there is a `key`. It has no state."""
        return jax.vmap(lambda patch: self.estimate(patch, key is not None)[0])(readings), self

    def estimate(self, readings: Readings, periodic: bool = False) -> tuple[Values, Plane]:
        """Give the cube's values and each pixel's expected RMS error over `typical_error`.

        A `periodic` patch wraps around, so that training wastes no border.
        """
        from jaxspec.networks.unrolled import SPECTRA, Feedback

        height, width, _ = readings.shape
        cells = self.operator.tile_shape
        readings = mirror_out(readings, self.footprint.period, cells)
        wiener = functools.partial(_convolve, cells=cells, periodic=periodic)
        start, trailing = wiener(self.leading, readings), wiener(self.trailing, readings)
        of_leading, of_trailing = (
            dataclasses.replace(self.operator, responses=part)
            for part in jnp.split(self.operator.responses, [SPECTRA], axis=-1)
        )
        others = of_trailing(trailing)
        whites = jnp.asarray(self.whites)[
            self.operator.curve_map(readings.shape[0], readings.shape[1])
        ]
        variance = self.noise.variance(readings) + (_MISFIT * whites) ** 2 + 1e-12

        def check(estimate: Array) -> Feedback:
            expected = of_leading(estimate) + others
            residual = readings - expected
            evidence = jnp.sum(expected**2 / variance, axis=-1, keepdims=True)
            precision = evidence + _SHADING**-2
            shading = jnp.sum(expected * residual / variance, axis=-1, keepdims=True) / precision
            return Feedback(wiener(self.leading, residual), jnp.tanh(shading), evidence / precision)

        padding = "wrap" if periodic else "edge"
        corrected, log_error = self.module(start, jnp.asarray(self.code), check, padding)
        values = matmul(jnp.concatenate([corrected, trailing], axis=-1), self.spectra)
        return values[:height, :width], jnp.exp(log_error[:height, :width, 0])

    @property
    def module(self) -> Any:
        """A new Flax module with these weights."""
        [width] = self.weights["stages.0.stem.bias"].shape
        graph = _graph(width, self._stages, "polish.stem.bias" in self.weights)
        return graph.module(self.weights, {})

    @property
    def _stages(self) -> int:
        return sum(name.endswith("down.kernel") for name in self.weights)


def _convolve(kernel: AnyArray, readings: Array, cells: tuple[int, int], periodic: bool) -> Array:
    """Convolve by one matrix product, which stays fast with a kernel for each sample."""
    [tiles] = fold(readings[None], cells)
    margins = [(n // 2, n // 2) for n in kernel.shape[:2]]
    padded = jnp.pad(tiles, [*margins, (0, 0)], "wrap" if periodic else "symmetric")
    down, across, _ = tiles.shape
    rows = jnp.concatenate([padded[:, n : n + across] for n in range(kernel.shape[1])], axis=-1)
    windows = jnp.concatenate([rows[n : n + down] for n in range(len(kernel))], axis=-1)
    return unfold(matmul(windows, kernel.reshape(-1, kernel.shape[-1]))[None], cells)[0]


def _by_tile(wiener: Wiener, bands: slice) -> np.ndarray:
    """Rearrange the kernel of some bands for `_convolve`."""
    rows, cols = wiener.errors.shape
    depth = wiener.kernel.shape[2]
    spare = [(s.window[0] % s.stride, -s.window[1] % s.stride) for s in (wiener.rows, wiener.cols)]
    kernel = np.pad(wiener.kernel, [*spare, (0, 0), (0, 0)])
    down, across = len(kernel) // rows, kernel.shape[1] // cols
    kernel = kernel.reshape(down, rows, across, cols * depth, rows * cols, -1)[..., bands]
    return kernel.swapaxes(1, 2).reshape(down, across, rows * cols * depth, -1)


@functools.cache
def _graph(width: int, stages: int, polishes: bool) -> Any:
    from flax import nnx

    from jaxspec.networks.functional import GraphDefinition
    from jaxspec.networks.unrolled import Unrolled

    return GraphDefinition.of(
        nnx.eval_shape(lambda: Unrolled(width, stages, polishes, rngs=nnx.Rngs(0)))
    )


def build_pretrained(prior: NetworkPrior, camera: Camera) -> Pretrained:
    """Put the pretrained network behind a camera's Wiener estimator W, in float64 on the host.

    It starts from ``x = W y``. Each stage corrects x, and adds ``W (y - P x)`` to keep it true to
    the readings.

    Args:
        prior: The network, and the Gaussian prior that it was trained behind.
        camera: Gives the operator P and the noise. Its bands may be any within the prior's.

    Returns:
        The reconstructor.

    Example:
        >>> from jaxspec.datasets.network import packaged_network
        >>> cube = js.load_scenes("synthetic").test[0].load()
        >>> camera = js.build_camera(js.band_passes([450, 550, 650], 90), [[0, 1], [1, 2]])
        >>> network = reconstruct.build_pretrained(packaged_network(), camera)
        >>> frame = imaging.capture(camera, cube, jax.random.key(0))
        >>> estimate = reconstruct.recover(camera, network, frame)
        >>> print(f"{metrics.psnr(estimate.values, cube.values):.0f} dB")
        34 dB
    """
    from jaxspec.networks.unrolled import SPECTRA

    camera, gaussian = in_float64((camera, prior.gaussian))
    # The network is told of the exposure nearest to this one that it was trained at.
    white = camera.operator.curves.sum(axis=-1).max()
    gain = np.clip(white, DIMMEST_WHITE, 1) / white
    to_bands = resampling_matrix(prior.wavelengths, camera.wavelengths)
    spectra = prior.spectra @ to_bands.T
    analysis = np.linalg.inv(np.float64(prior.spectra))
    # The camera, as it sees scenes that are given in the network's coordinates.
    seeing = dataclasses.replace(
        camera, responses=camera.responses @ spectra.T, wavelengths=prior.wavelengths
    )
    in_coordinates = gaussian.transform(analysis.T)
    wiener = build_kernel(in_coordinates, seeing)
    expected = build_kernel(gaussian.transform(to_bands), camera).errors.mean().clip(1e-8) ** 0.5
    # A reading's misfit is a share of its white, so a vast white leaves an unused one out.
    unused = UNUSED_VARIANCE * ~camera.used / _MISFIT
    whites = np.abs(camera.responses).sum(axis=-1) + unused
    fitted = Pretrained(
        leading=_by_tile(wiener, slice(SPECTRA)),
        trailing=_by_tile(wiener, slice(SPECTRA, None)),
        operator=_by_cell(seeing.operator),
        noise=camera.reading_noise,
        whites=whites
        if camera.tile is None
        else whites.reshape(camera.shots, -1)[:, camera.tile].ravel(),
        code=_code(wiener, seeing, in_coordinates.mean, float(expected), gain),
        spectra=spectra,
        typical_error=np.array([prior.calibration * expected]),
        weights=prior.weights,
        scenes=tuple((prior.fitted_on | prior.validated_on).items()),
    )
    return jax.tree.map(lambda x: np.asarray(x, "f4" if x.dtype.kind == "f" else "i4"), fitted)


def _by_cell(operator: Operator) -> Operator:
    """Give each cell a channel of its own, so that cameras of one tile share compiled code."""
    if (tile := operator.tile) is None:
        return operator
    cells = np.arange(tile.size).reshape(tile.shape)
    return Operator(operator.responses[..., tile.ravel(), :], cells, operator.spread)


def _code(wiener: Wiener, camera: Camera, mean: AnyArray, error: float, gain: float) -> np.ndarray:
    """Describe a camera by what its Wiener estimator does to the leading spectra and to noise.

    The offsets and factors bring each number to about unit scale, and the network's weights are
    trained for them. `gain` scales the readings.
    """
    window = window_of(camera, wiener.rows, wiener.cols, mean)
    spread, cells, variances = camera.operator.optics, wiener.errors.size, window.variances
    kernel = np.float64(wiener.kernel).reshape(len(variances), cells, -1)[..., :_DESCRIBED]
    passed = kernel.mean(axis=1).T @ window.mix(camera.operator.curves[window.curves, :_DESCRIBED])

    places = pixels(wiener.rows.window, wiener.cols.window).repeat(camera.operator.depth, axis=0)
    offsets = places[:, None] - pixels(wiener.rows.output, wiener.cols.output)
    power = kernel**2 + 1e-12
    noise_passed = np.einsum("rck,r->k", power, variances) / cells
    extent = np.einsum("rck,rci->k", power, offsets**2) / power.sum(axis=(0, 1))

    total_noise = gain**2 * variances[variances < UNUSED_VARIANCE].mean()
    features: list[Any] = [
        2 * np.tanh(passed - np.eye(_DESCRIBED) / 2).ravel(),
        np.log(noise_passed + 1e-6) / 4 + 2,
        np.log(extent + 0.1) / 2,
        2 * (1 - spread.gain(*_DESCRIBED_FREQUENCIES.T)),
        np.log(total_noise + 1e-7) / 2 + 5,
        np.log(error) + 4,
        np.log(cells) / 2 - 1,
        np.log((gain * camera.noise.read) ** 2 + 1e-7) / 4 + 3,
        np.log(TYPICAL_READING * gain * camera.noise.shot + 1e-7) / 4 + 3,
        10 * (spread.crosstalk or 0),
        camera.tile is None,
    ]
    return np.hstack(features)
