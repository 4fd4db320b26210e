"""A camera's response from spectra and what it read of them, with a smoothness prior."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.optimize import nnls

from jaxspec.basis import Pairs, compress

_STRENGTHS = np.logspace(-5, 0.5, 23)  # Beside the norm of the spectra.
_AS_GOOD = 1.05  # The smoothest response whose held-out error is within this of the least is kept.


def smooth_response(
    pairs: Pairs, strength: float, positive: bool
) -> Float[np.ndarray, "channels bands"]:
    """Fit responses by least squares, with a penalty on their second differences.

    At zero strength it is Eq. 11 of Xu et al. (2023).

    Args:
        pairs: Spectra, and the camera's linear readings of them.
        strength: The penalty's weight, beside the norm of the spectra.
        positive: Whether responses cannot be negative.
    """
    spectra, readings = (np.asarray(part, float) for part in pairs)
    roughness = np.diff(np.eye(spectra.shape[1]), 2, axis=0)
    system = np.vstack([spectra, strength * np.linalg.norm(spectra) * roughness])
    wanted = np.pad(readings, [(0, len(roughness)), (0, 0)])
    if positive:
        return np.array([nnls(system, channel, maxiter=10_000)[0] for channel in wanted.T])
    return np.linalg.lstsq(system, wanted)[0].T


def fit_response(folds: Sequence[Pairs], positive: bool) -> tuple[np.ndarray, float]:
    """Choose the strength by leaving out each fold in turn, and then fit on them all.

    `positive` suits a sensor's own channels, but not rendered ones, which have negative lobes.

    Returns:
        The responses (channels, bands), and the RMS error in predicting held-out readings, as a
        fraction of their RMS.
    """
    everything = compress(*folds)
    others = [compress(*folds[:n], *folds[n + 1 :]) for n in range(len(folds))]

    def held_out_error(strength: float) -> float:
        misses = [
            fold.readings - fold.spectra @ smooth_response(rest, strength, positive).T
            for fold, rest in zip(folds, others, strict=True)
        ]
        return float(np.linalg.norm(np.concatenate(misses)) / np.linalg.norm(everything.readings))

    errors = {strength: held_out_error(strength) for strength in _STRENGTHS.tolist()}
    kept = max(key for key, error in errors.items() if error <= _AS_GOOD * min(errors.values()))
    return smooth_response(everything, kept, positive), errors[kept]
