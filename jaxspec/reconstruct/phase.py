"""Telling from frames where the tile starts, and whether a rig's shots are in order."""

import itertools
import math

import numpy as np

from jaxspec.imaging import Encoding, decode
from jaxspec.reconstruct.mixture import Mixture
from jaxspec.reconstruct.windows import Span

# Chosen on the CAVE training scenes and on synthetic ones, for five cameras.
_MOST_EVIDENCE = 10.0  # In nats, for one window, so that a few odd ones cannot decide.
_DOUBT = 8  # Colours that count as undecided. One colour alone always suits some other phase.
_CLEAR_LEAD = 2.2  # In nats for each colour.
_SMALL_FRAME, _CLEAR_IF_SMALL = 128**2, 4.0  # Fewer pixels may hold only a few odd colours.
_HUES = 5  # Steps of each cell's reading, by which windows are sorted into colours.
_DARKEST = 0.04  # Of full scale. Darker windows hold mostly noise.
_WORST_FIT = 4.0  # Times the expected squared residual. No phase explains a frame that is past it.
_WINDOWS, _FEWEST_A_SIDE = 1024, 6  # Over all phases.


def better_phases(model: Mixture, stored: np.ndarray, encoding: Encoding) -> list[tuple[int, ...]]:
    """List the phases that explain a frame far better than (0, 0) does, the best first.

    Windows are scored by their likelihood under the mixture. Each colour in the frame counts once.
    """
    periods = model.rows.period, model.cols.period
    count = max(math.isqrt(_WINDOWS // math.prod(periods)), _FEWEST_A_SIDE)
    rows, cols = (
        _blocks(span, length, count)
        for span, length in zip((model.rows, model.cols), stored.shape, strict=True)
    )
    if not (rows.size and cols.size):
        return []
    blocks = stored[rows[:, None, :, None], cols[None, :, None, :]].astype(np.float32)
    blocks = np.asarray(decode(encoding, blocks)).reshape(-1, rows.shape[1], cols.shape[1])
    cells = np.stack(
        [
            blocks[:, r :: periods[0], c :: periods[1]].mean(axis=(1, 2))
            for r, c in np.ndindex(periods)
        ]
    )
    lit = cells.max(axis=0) > _DARKEST
    if not lit.any():
        return []
    phases = list(np.ndindex(periods))
    scores = [model.likelihood(_windows(model, blocks[lit], phase)) for phase in phases]
    evidence, misfit = map(np.array, zip(*scores, strict=True))
    leads = (evidence - evidence[0]).clip(-_MOST_EVIDENCE, _MOST_EVIDENCE)
    hues = np.rint(_HUES * cells[:, lit] / cells[:, lit].max(axis=0))
    _, colour, sizes = np.unique(hues, axis=1, return_inverse=True, return_counts=True)
    lead = leads @ (1 / sizes[colour.ravel()]) / (len(sizes) + _DOUBT)
    best = int(lead.argmax())
    clear = _CLEAR_IF_SMALL if stored.size < _SMALL_FRAME else _CLEAR_LEAD
    if lead[best] <= clear or np.median(misfit[best]) >= _WORST_FIT:
        return []
    return [phases[n] for n in np.argsort(-lead) if lead[n] > lead[best] - _CLEAR_LEAD]


def lead_with_gains(
    model: Mixture, stored: np.ndarray, encoding: Encoding, gains: np.ndarray
) -> float:
    """Measure how much likelier a frame is if each cell is first multiplied by its gain.

    Args:
        model: Scores windows.
        stored: (height, width, readings a pixel), from the tile's first cell.
        encoding: Of those values. Before the gains, they are taken with no black level.
        gains: (rows, cols, readings a pixel), in any unit.

    Returns:
        The median over windows, in nats; or 0 if the frame is too small or too dark to tell.
    """
    if not len(blocks := _lit_blocks(model, stored, encoding)):
        return 0.0
    # Gains whose product is 1 leave the likelihood's own scale as it is.
    gains = gains / np.exp(np.log(gains).mean())
    rows, cols = (np.arange(blocks.shape[n + 1]) % gains.shape[n] for n in (0, 1))
    gains = gains[rows][:, cols]
    both = np.asarray(decode(encoding, blocks)), blocks / encoding.white * gains
    plain, scaled = (model.likelihood(_windows(model, each, (0, 0)))[0] for each in both)
    return float(np.median(scaled - plain))


def better_swap(model: Mixture, stored: np.ndarray, encoding: Encoding) -> tuple[int, ...] | None:
    """Find two shots of (height, width, shots) that fit far better in each other's place."""
    if not len(blocks := _lit_blocks(model, stored, encoding)):
        return None
    readings, shots = np.asarray(decode(encoding, blocks)), np.arange(stored.shape[2])

    def evidence(pair: tuple[int, ...]) -> np.ndarray:
        order = shots.copy()
        order[list(pair)] = pair[::-1]
        return model.likelihood(_windows(model, readings[..., order], (0, 0)))[0]

    own, pairs = evidence((0, 0)), itertools.combinations(range(len(shots)), 2)
    # Most windows must agree, as a few odd colours always suit some other order.
    leads = {pair: float(np.quantile(evidence(pair) - own, 0.25)) for pair in pairs}
    best = max(leads, key=leads.__getitem__)
    return best if leads[best] > _CLEAR_LEAD else None


def _lit_blocks(model: Mixture, stored: np.ndarray, encoding: Encoding) -> np.ndarray:
    spans = model.rows, model.cols
    rows, cols = (
        _blocks(s, n, 2 * _FEWEST_A_SIDE) for s, n in zip(spans, stored.shape, strict=False)
    )
    blocks = stored[rows[:, None, :, None], cols[None, :, None, :]].astype(np.float32)
    blocks = blocks.reshape(-1, rows.shape[1], cols.shape[1], stored.shape[2])
    return blocks[blocks.max(axis=(1, 2, 3), initial=0) > _DARKEST * encoding.white]


def _blocks(span: Span, length: int, count: int) -> np.ndarray:
    """Spread blocks along one axis, each with room for a window at any phase."""
    side = len(range(*span.window)) + span.period - 1
    if length < side:
        return np.empty((0, side), int)
    starts = np.linspace(0, length - side, min(count, 2 * length // side)) // span.period
    return span.period * np.unique(starts).astype(int)[:, None] + np.arange(side)


def _windows(model: Mixture, blocks: np.ndarray, phase: tuple[int, ...]) -> np.ndarray:
    """Cut from each block the window that would have the model's filters at this phase."""
    rows, cols = (
        np.arange(len(range(*span.window))) + (span.window[0] - offset) % span.period
        for span, offset in zip((model.rows, model.cols), phase, strict=True)
    )
    return blocks[:, rows][:, :, cols].reshape(len(blocks), -1)
