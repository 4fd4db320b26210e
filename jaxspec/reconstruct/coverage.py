"""The cameras that the pretrained network is known to serve. It is used with no others."""

import numpy as np

from jaxspec.imaging import Camera
from jaxspec.reconstruct.windows import beyond_windows
from jaxspec.spectra import Grid, covers, describe

MOST_NOISE, MOST_BLUR, MOST_CROSSTALK = 0.1, 2.5, 0.2
"""A fraction of full scale, a standard deviation in pixels, and a share of each reading."""

TYPICAL_READING = 0.2
"""The fraction of full scale at which shot noise is counted."""

DIMMEST_WHITE = 0.3
"""It is trained at exposures where white reads from this to full scale."""

CHANNELS = 3, 32
"""The fewest and the most."""

_LARGEST_TILE, _NARROWEST = 8, 100
_SLACK = 1.01  # A camera at a limit may pass it by rounding.


def outside_training(camera: Camera, grid: Grid) -> str | None:
    """Name the first limit that a camera is outside, for a network on this grid, if any."""
    if camera.function:
        return beyond_windows(camera)
    responses, bands, spread = np.asarray(camera.responses), camera.wavelengths, camera.spread
    # At a shorter exposure, the same noise is a larger share of the signal.
    signal = min(responses.sum(axis=-1).max() / DIMMEST_WHITE, 1)
    [variance] = camera.reading_noise.variance(np.array([TYPICAL_READING * signal]))
    channels = len(responses) if camera.tile is None else len(np.unique(camera.tile)) * camera.shots
    limits = {
        f"it takes bands within {describe(grid)}, and {_NARROWEST} nm of them or more": (
            covers(grid, bands) and bands[-1] - bands[0] >= _NARROWEST
        ),
        "it takes {} to {} channels in all".format(*CHANNELS): CHANNELS[0]
        <= channels
        <= CHANNELS[1],
        f"it takes tiles up to {_LARGEST_TILE} a side": max(camera.tile_shape) <= _LARGEST_TILE,
        f"it takes noise up to {MOST_NOISE} of full scale, and a third of white": (
            np.sqrt(variance) <= _SLACK * MOST_NOISE * signal
        ),
        f"it takes a blur up to {MOST_BLUR} pixels": spread.blur <= _SLACK * MOST_BLUR,
        f"it takes crosstalk up to {MOST_CROSSTALK}": (
            np.asarray(spread.crosstalk or 0) <= MOST_CROSSTALK
        ),
        "it takes a sensor's own readings, before any demosaicing, colour matrix or JPEG": (
            not (camera.pipeline or camera.encoding.jpeg)
            and responses.min() > -0.05 * responses.max()
        ),
    }
    return next((limit for limit, met in limits.items() if not met), beyond_windows(camera))
