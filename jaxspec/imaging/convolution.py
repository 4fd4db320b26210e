"""Convolving mirrored images with any PSF, by matrix products.

A mirrored image is a sum of cosines. A PSF's even part scales each, and its odd part turns it into
a sine. The time does not depend on the PSF's size. XLA's own routes do not serve on a CPU: two of
its FFTs at once deadlock, and in a loop its convolutions are forty times as slow.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxspec import arrays
from jaxspec.arrays import AnyArray, compiled_for_jax, is_symbolic, mirror, namespace, positions

_BLOCK = 128  # Pixels. A longer axis is cut into overlapping blocks, so time grows as the area.


def cosines(length: int, wave: str = "cos") -> Float[AnyArray, "frequencies pixels"]:
    """Give the orthonormal DCT, or for "sin" the sines of the same scale."""
    xp = namespace(steps := positions(length))
    angles = np.pi * xp.outer(steps, steps + 0.5) / length
    return getattr(xp, wave)(angles) / xp.linalg.norm(xp.cos(angles), axis=1, keepdims=True)


class _Axis(NamedTuple):
    """How one axis is cut and transformed.

    Attributes:
        sources: The pixels that each block reads.
        waves: The cosines of a block.
        kept: Its cosines, and any sines, at the pixels that are kept.
        taps: The same at each of the PSF's offsets.
    """

    sources: AnyArray
    waves: AnyArray
    kept: np.ndarray
    taps: np.ndarray

    @classmethod
    def of(cls, length: int, side: int, is_even: bool, dtype: Any) -> "_Axis":
        count, radius = -(-length // _BLOCK), side // 2
        step = _BLOCK if is_symbolic(length) else math.ceil(length / count)
        margin = 0 if count == 1 else radius
        size, kinds = step + 2 * margin, ("cos", "sin")[: 1 if is_even else 2]
        angles = np.pi * np.outer(np.arange(size), np.arange(side) - radius) / size
        return cls(
            mirror(positions(count)[:, None] * step + np.arange(size) - margin, length),
            cosines(size).astype(dtype),
            np.array([cosines(size, wave)[:, margin : margin + step] for wave in kinds], dtype),
            np.array([getattr(np, wave)(angles) for wave in kinds], dtype),
        )


@compiled_for_jax
def convolve(images: AnyArray, psf: AnyArray) -> AnyArray:
    """Blur images (H, W, ...) by a symmetric PSF, or by any that have a last axis as they do."""
    xp, (height, width, *rest) = namespace(images, psf), images.shape
    einsum = functools.partial(np.einsum, optimize=True) if xp is np else arrays.einsum
    down, across = (
        _Axis.of(length, side, psf.ndim == 2, images.dtype)
        for length, side in zip((height, width), psf.shape, strict=False)
    )
    psfs = xp.atleast_3d(psf).astype(images.dtype)
    gains = einsum("sar,tbc,rck->ksatb", down.taps, across.taps, psfs)
    blocks = images.reshape(height, width, -1, rest[-1] if rest else 1)
    blocks = blocks[down.sources] if down.sources.shape[0] != 1 else blocks[None]
    blocks = blocks[:, :, across.sources] if across.sources.shape[0] != 1 else blocks[:, :, None]
    waves = einsum(
        "ay,pqnkyb->pqnkab", down.waves, einsum("pyqxnk,bx->pqnkyb", blocks, across.waves)
    )
    rows = einsum("pqnksatb,tbx->pqnksax", waves[..., None, :, None, :] * gains, across.kept)
    blurred = einsum("say,pqnksax->pyqxnk", down.kept, rows)
    tall, wide = (math.prod(blurred.shape[n : n + 2]) for n in (0, 2))
    return blurred.reshape(tall, wide, *rest)[:height, :width]
