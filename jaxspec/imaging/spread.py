"""The optics: how light spreads in the lens, and charge among neighbouring pixels.

Each is defined once, the lens by `Spread.lens` and crosstalk by `Spread.taps`. `Spread.gain` is the
transfer function that estimators and objectives take from them.
"""

import functools
import math
import operator

import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Float

from jaxspec.arrays import AnyArray, Numbers, as_floats, is_traced, namespace, pytree
from jaxspec.errors import require, within
from jaxspec.imaging.convolution import convolve

MOST_BLUR, MOST_CROSSTALK = 4.0, 0.4
"""A standard deviation in pixels; and a share, short of the half that would erase a frequency."""

_NEIGHBOURS = (-1, 0), (0, -1), (0, 1), (1, 0)
_WIDEST_PSF = 65  # Pixels.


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
        psf: The lens's point spread function; None for a sharp lens. Its sides are odd, and it
            sums to 1. With two axes, it is symmetric along both. Any other lens has a third, with
            a PSF for each band or one for all.
        crosstalk: The share of a reading that comes from the four neighbouring photosites, which
            may lie behind other filters; None for no crosstalk.

    Example:
        >>> lens = imaging.Spread.of(blur=1.0)
        >>> lens.gain(np.zeros(3), np.array([0, 0.25, 0.5])).round(2)
        array([1.  , 0.29, 0.01])
    """

    psf: Float[AnyArray, "rows cols *bands"] | None = None
    crosstalk: ArrayLike | None = None

    @classmethod
    def of(cls, blur: Numbers = 0.0, crosstalk: ArrayLike = 0.0) -> "Spread":
        """Check and combine a lens and crosstalk.

        Args:
            blur: A Gaussian's standard deviation in pixels, or a PSF at any scale. Either may have
                a last axis, for the bands.
            crosstalk: The share of a reading that comes from its four neighbours, up to 0.4.
        """
        if not is_traced(crosstalk):
            within("crosstalk", np.asarray(crosstalk).item(), 0, MOST_CROSSTALK)
        return cls(_as_psf(blur), crosstalk if is_traced(crosstalk) or crosstalk else None)

    def on(self, mosaic: bool) -> "Spread":
        """Simplify for a camera. Without a mosaic, crosstalk is only more blur."""
        if mosaic or self.crosstalk is None:
            return self
        margins = [(2, 2), (2, 2), (0, 0)][: self.lens.ndim]
        return Spread(self.mix(namespace(self.psf).pad(self.lens, margins)))

    @property
    def is_symmetric(self) -> bool:
        """Whether the lens is known to be symmetric and alike in all bands, and so has a `gain`."""
        return self.lens.ndim == 2

    @property
    def lens(self) -> AnyArray:
        """The point spread function, which for a sharp lens is one pixel."""
        return np.ones((1, 1)) if self.psf is None else self.psf

    @property
    def blur(self) -> float:
        """The lens's standard deviation along an axis, in pixels, over all bands."""
        lens = np.atleast_3d(self.lens).mean(axis=2)
        down, across = map(_offsets, lens.shape)
        return math.sqrt(abs(np.sum(lens * np.add.outer(down**2, across**2))) / 2)

    @property
    def margin(self) -> int:
        """How many photosites a reading draws on to each side."""
        return int(self.crosstalk is not None)

    @property
    def reach(self) -> int:
        """How many pixels to each side a reading draws much light from."""
        radius = max(self.lens.shape[:2]) // 2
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
        require(
            self.is_symmetric,
            "`blur`: this takes one PSF for all bands, which is the same flipped along either axis",
        )
        by_row, by_col = (
            np.cos(2 * np.pi * np.multiply.outer(frequencies, _offsets(side)))
            for frequencies, side in zip((down, across), self.lens.shape, strict=True)
        )
        return ((by_row[..., None] * self.lens).sum(axis=-2) * by_col).sum(axis=-1)

    def at_photosites(self, images: AnyArray) -> AnyArray:
        """Blur images (H, W, ...) and extend them by `margin`. A scene is mirrored at its edges."""
        xp = namespace(images, self)
        images = images if self.psf is None else convolve(images, self.psf)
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


def _as_psf(blur: Numbers) -> AnyArray | None:
    psf = as_floats(blur, "blur")
    xp, traced = namespace(psf), is_traced(psf)
    if not psf.ndim:
        return gaussian_psf(psf) if traced else gaussian_psf(float(psf)) if psf else None
    if psf.ndim == 1:
        each = list(map(gaussian_psf, psf))
        side = max(map(len, each))
        psf = xp.dstack([xp.pad(one, (side - len(one)) // 2) for one in each])
    require(
        psf.ndim < 4 and all(side % 2 and side <= _WIDEST_PSF for side in psf.shape[:2]),
        f"`blur`: a PSF has two odd sides of at most {_WIDEST_PSF} pixels, and then any bands, not "
        f"shape {psf.shape}",
    )
    total = psf.sum(axis=(0, 1))
    require(
        traced or np.all(total > 0), "`blur`: each PSF must have a positive sum; any bands go last"
    )
    psf = xp.atleast_3d(psf / total)
    first = psf[..., :1]
    symmetric = (first + first[::-1] + first[:, ::-1] + first[::-1, ::-1]) / 4
    is_symmetric = not traced and np.abs(psf - symmetric).max() <= 1e-5 * np.abs(psf).max()
    return symmetric[..., 0] if is_symmetric else psf
