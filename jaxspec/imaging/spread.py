"""The optics: how light spreads in the lens, and charge among neighbouring pixels.

Each is defined once, the lens by `Spread.lens` and crosstalk by `Spread.taps`. `Spread.gain` is the
transfer function that estimators and objectives take from them.
"""

import functools
import math
import operator

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
from jax.typing import ArrayLike
from jaxtyping import Float

from jaxspec.arrays import HIGHEST, AnyArray, Numbers, as_floats, is_traced, namespace, pytree
from jaxspec.errors import require, within

MOST_BLUR, MOST_CROSSTALK = 4.0, 0.4
"""A standard deviation in pixels; and a share, short of the half that would erase a frequency."""

_NEIGHBOURS = (-1, 0), (0, -1), (0, 1), (1, 0)
_WIDEST_PSF = 65  # Pixels.
_RUN = 16  # Pixels that fill a vector register.


def gaussian_psf(sigma: ArrayLike) -> Float[AnyArray, "side side"]:
    """Make the point spread function of a Gaussian blur, ``exp(-r^2 / (2 sigma^2))``.

    Args:
        sigma: The standard deviation, in pixels. If it is traced, the PSF has room for the widest.

    Returns:
        A square that reaches four deviations to each side, and sums to 1.

    Example:
        >>> psf = imaging.gaussian_psf(1.0)
        >>> print(psf.shape, psf.max().round(2))
        (9, 9) 0.16
    """
    widest = MOST_BLUR if is_traced(sigma) else np.asarray(sigma).item()
    within("blur", widest, 0, MOST_BLUR)
    xp, radius = namespace(sigma), math.ceil(4 * widest)
    line = xp.exp(-0.5 * (np.arange(-radius, radius + 1) / xp.maximum(sigma, 1e-3)) ** 2)
    return xp.outer(line, line) / line.sum() ** 2


@pytree
class Spread:
    """The part of a camera's operator that does not depend on its filters.

    Attributes:
        psf: The lens's point spread function, the same in every band; None for a sharp lens. Its
            sides are odd, it sums to 1, and flipping either axis leaves it as it is.
        crosstalk: The share of a reading that comes from the four neighbouring photosites, which
            may lie behind other filters; None for no crosstalk.

    Example:
        >>> lens = imaging.Spread.of(blur=1.0)
        >>> lens.gain(np.zeros(3), np.array([0, 0.25, 0.5])).round(2)
        array([1.  , 0.29, 0.01])
    """

    psf: Float[AnyArray, "rows cols"] | None = None
    crosstalk: ArrayLike | None = None

    @classmethod
    def of(cls, blur: Numbers = 0.0, crosstalk: ArrayLike = 0.0) -> "Spread":
        """Check and combine a lens and crosstalk.

        Args:
            blur: A Gaussian's standard deviation in pixels, or a symmetric PSF at any scale. Under
                `jit`, where an asymmetric one cannot be refused, it becomes NaN.
            crosstalk: The share of a reading that comes from its four neighbours, up to 0.4.
        """
        if not is_traced(crosstalk):
            within("crosstalk", np.asarray(crosstalk).item(), 0, MOST_CROSSTALK)
        return cls(_as_psf(blur), crosstalk if is_traced(crosstalk) or crosstalk else None)

    def on(self, mosaic: bool) -> "Spread":
        """Simplify for a camera. Without a mosaic, crosstalk is only more blur."""
        if mosaic or self.crosstalk is None:
            return self
        return Spread(self.mix(namespace(self.psf).pad(self.lens, 2)))

    @property
    def lens(self) -> AnyArray:
        """The point spread function, which for a sharp lens is one pixel."""
        return np.ones((1, 1)) if self.psf is None else self.psf

    @property
    def blur(self) -> float:
        """The lens's standard deviation along an axis, in pixels."""
        down, across = map(_offsets, self.lens.shape)
        return math.sqrt(abs(np.sum(np.asarray(self.lens) * np.add.outer(down**2, across**2))) / 2)

    @property
    def margin(self) -> int:
        """How many photosites a reading draws on to each side."""
        return int(self.crosstalk is not None)

    @property
    def reach(self) -> int:
        """How many pixels to each side a reading draws much light from."""
        radius = max(self.lens.shape) // 2
        return self.margin + math.ceil(radius / 2)

    @property
    def taps(self) -> list[tuple[ArrayLike, int, int]]:
        """Each photosite that a reading draws on: its weight, and its row and column offsets."""
        if self.crosstalk is None:
            return [(1.0, 0, 0)]
        return [(1 - self.crosstalk, 0, 0), *((self.crosstalk / 4, *way) for way in _NEIGHBOURS)]

    def gain(self, down: np.ndarray, across: np.ndarray) -> AnyArray:
        """Compute the lens's transfer function, at frequencies in cycles a pixel that broadcast.

        That of lens and crosstalk together, behind one filter, is ``on(False).gain``.
        """
        by_row, by_col = (
            np.cos(2 * np.pi * np.multiply.outer(frequencies, _offsets(side)))
            for frequencies, side in zip((down, across), self.lens.shape, strict=True)
        )
        return ((by_row[..., None] * self.lens).sum(axis=-2) * by_col).sum(axis=-1)

    def at_photosites(self, images: AnyArray) -> AnyArray:
        """Blur images (H, W, ...) and extend them by `margin`. A scene is mirrored at its edges."""
        xp = namespace(images, self)
        if self.psf is not None:
            images = _blur_on_host(images, self) if xp is np else _blur(images, self.psf)
        return xp.pad(images, [(self.margin,) * 2] * 2 + [(0, 0)] * (images.ndim - 2), "symmetric")

    def shares(self, photosites: AnyArray) -> list[AnyArray]:
        """Split each reading by tap. The readings are smaller than `photosites` by `margin`."""
        edge = self.margin
        height, width = (side - 2 * edge for side in photosites.shape[:2])
        return [
            weight * photosites[edge + row :, edge + col :][:height, :width]
            for weight, row, col in self.taps
        ]

    def mix(self, photosites: AnyArray) -> AnyArray:
        """Apply crosstalk to what the photosites collected."""
        return functools.reduce(operator.add, self.shares(photosites))


SHARP = Spread()


def _offsets(side: int) -> np.ndarray:
    return np.arange(side) - side // 2


def _blur_on_host(images: AnyArray, spread: Spread) -> np.ndarray:
    """Blur mirrored images, whose cosines a symmetric PSF only scales."""
    down, across = (np.arange(side) / (2 * side) for side in images.shape[:2])
    gain = spread.gain(down[:, None], across).astype(images.dtype)
    cosines = scipy.fft.dctn(images, axes=(0, 1))
    return scipy.fft.idctn((cosines.T * gain.T).T, axes=(0, 1))


@jax.jit
def _blur(images: AnyArray, psf: AnyArray) -> jax.Array:
    """Blur mirrored images by convolution, as two of XLA's FFTs at once deadlock on a CPU.

    Each run of pixels in a row is taken as the channels of one pixel. The work is then matrix
    products, which are ten times as fast as a convolution of one channel.
    """
    height, width, *rest = images.shape
    rows, cols = psf.shape
    planes = jnp.moveaxis(images.reshape(height, width, -1), -1, 0)
    padded = jnp.pad(planes, [(0, 0), (rows // 2,) * 2, (cols // 2,) * 2], "symmetric")
    taps = 1 + math.ceil((cols - 1) / _RUN)
    runs = math.ceil(width / _RUN) + taps - 1
    padded = jnp.pad(padded, [(0, 0), (0, 0), (0, runs * _RUN - padded.shape[2])])
    offsets = np.subtract.outer(np.arange(taps * _RUN), np.arange(_RUN))
    kernel = psf[:, offsets.clip(0, cols - 1)] * ((offsets >= 0) & (offsets < cols))
    blurred = jax.lax.conv_general_dilated(
        padded.reshape(len(planes), -1, runs, _RUN),
        jnp.reshape(kernel, (rows, taps, _RUN, _RUN)).astype(images.dtype),
        window_strides=(1, 1),
        padding="VALID",
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision=HIGHEST,
    )
    planes = blurred.reshape(len(planes), height, -1)[..., :width]
    return jnp.moveaxis(planes, 0, -1).reshape(height, width, *rest)


def _as_psf(blur: Numbers) -> AnyArray | None:
    psf = as_floats(blur, "blur")
    if not psf.ndim:
        if is_traced(psf):
            return gaussian_psf(psf)
        return gaussian_psf(float(psf)) if psf else None
    require(
        psf.ndim == 2 and all(side % 2 and side <= _WIDEST_PSF for side in psf.shape),
        f"`blur`: a PSF has two odd sides of at most {_WIDEST_PSF} pixels, not shape {psf.shape}",
    )
    # Its gradient is then symmetric too, so a PSF that is learned stays so.
    symmetric = psf + psf[::-1]
    symmetric = (symmetric + symmetric[:, ::-1]) / 4
    xp = namespace(psf)
    valid = (xp.abs(psf - symmetric).max() <= 1e-5 * xp.abs(psf).max()) & (psf.sum() > 0)
    require(
        is_traced(valid) or valid,
        "`blur`: a PSF must have a positive sum, and be the same flipped along either axis",
    )
    return xp.where(valid, symmetric / psf.sum(), np.nan)
