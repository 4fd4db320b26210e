"""Catalogues of ideal filters, which need no download."""

import numpy as np
from scipy.special import expit

from jaxspec.spectra import VISIBLE, Curves, Grid

IDEAL = ("generic", "narrow")
"""The names of these catalogues."""

_PEAK = 0.9
_WIDE = 450  # In nm. A wider range gets twice as many centres, and a narrower band-pass.


def narrow() -> Curves:
    """Make Wu et al.'s 31 bands, each 10 nm wide, from 400 to 700 nm."""
    samples = np.arange(395, 705) + 0.5
    values = np.abs(samples - np.array(VISIBLE)[:, None]) < 5
    return Curves(values.astype(float), samples, [f"{centre:g} nm" for centre in VISIBLE])


def generic(grid: Grid) -> Curves:
    """Make band-pass, long-pass and short-pass filters spread over the range of `grid`.

    On 400-700 nm: pass bands every 10 nm that are 20, 40 and 80 nm wide, and edges every 20 nm.
    """
    samples = np.arange(np.floor(grid[0]) - 100, np.ceil(grid[-1]) + 100) + 0.5
    centres, step = np.linspace(grid[0], grid[-1], 31, retstep=True)
    curves, wide = {}, grid[-1] - grid[0] > _WIDE
    for width in step * np.array([1, 2, 4, 8] if wide else [2, 4, 8]):
        for centre in np.linspace(grid[0], grid[-1], 61) if wide else centres:
            name = f"Band-pass {centre:.4g}/{width:.3g}"
            curves[name] = 0.5 ** ((2 * (samples - centre) / width) ** 4)
    for edge in centres[2:-1:2]:
        curves[f"Long-pass {edge:.4g}"] = expit(4 * (samples - edge) / step)
        curves[f"Short-pass {edge:.4g}"] = expit(4 * (edge - samples) / step)
    return Curves(_PEAK * np.array(list(curves.values())), samples, curves)
