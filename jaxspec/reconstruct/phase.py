"""Weighing other readings of a frame: with the tile shifted, the shots swapped, or cells scaled.

Each is judged by the likelihood of the frame's windows under a mixture.
"""

import itertools
import math

import numpy as np

from jaxspec.imaging import Encoding, decode
from jaxspec.imaging.mosaic import tiled
from jaxspec.reconstruct.mixture import Mixture
from jaxspec.reconstruct.windows import Span

# Chosen on the CAVE training scenes and on synthetic ones, for five cameras.
_MOST_EVIDENCE = 10.0  # In nats, for one window, so that a few odd ones cannot decide.
_UNDECIDED = 8  # Colours that count for no phase. One colour alone always suits some other phase.
_CLEAR_LEAD = 2.2  # In nats for each colour.
_SMALL_FRAME, _CLEAR_IF_SMALL = 128**2, 4.0  # Fewer pixels may hold only a few odd colours.
_HUES = 5  # Steps of each cell's reading, by which windows are sorted into colours.
_DARKEST = 0.04  # Of full scale. Darker windows hold mostly noise.
_WORST_FIT = 4.0  # Times the expected squared residual. No phase explains a frame that is past it.
_WINDOWS, _FEWEST_A_SIDE = 1024, 6  # Over all phases.


def better_phases(model: Mixture, stored: np.ndarray, encoding: Encoding) -> list[tuple[int, ...]]:
    """List the phases that explain a frame far better than (0, 0) does, the best first.

    Each colour in the frame counts once, however much of the frame it fills.
    """
    rows, cols = model.rows.period, model.cols.period
    phases = list(np.ndindex(rows, cols))
    a_side = max(math.isqrt(_WINDOWS // len(phases)), _FEWEST_A_SIDE)
    blocks = np.asarray(decode(encoding, _blocks(model, stored, encoding, a_side)))
    cells = np.stack([blocks[:, row::rows, col::cols].mean(axis=(1, 2)) for row, col in phases], 1)
    lit = cells.max(axis=1) > _DARKEST
    if not lit.any():
        return []
    evidence, misfit = np.stack([_likelihood(model, blocks[lit], phase) for phase in phases], 1)
    hues = np.rint(_HUES * cells[lit] / cells[lit].max(axis=1, keepdims=True))
    _, colour, sizes = np.unique(hues, axis=0, return_inverse=True, return_counts=True)
    by_window = (evidence - evidence[0]).clip(-_MOST_EVIDENCE, _MOST_EVIDENCE)
    leads = by_window @ (1 / sizes[colour.ravel()]) / (len(sizes) + _UNDECIDED)
    clear = _CLEAR_IF_SMALL if stored.size < _SMALL_FRAME else _CLEAR_LEAD
    if leads.max() <= clear or np.median(misfit[leads.argmax()]) >= _WORST_FIT:
        return []
    return [phases[n] for n in np.argsort(-leads) if leads[n] > leads.max() - _CLEAR_LEAD]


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
    blocks = _blocks(model, stored, encoding)
    if not len(blocks):
        return 0.0
    # Gains whose product is 1 leave the likelihood's own scale as it is.
    gains = tiled(gains / np.exp(np.log(gains).mean()), blocks.shape[1:], None)
    plain, _ = _likelihood(model, np.asarray(decode(encoding, blocks)))
    scaled, _ = _likelihood(model, blocks / encoding.white * gains)
    return float(np.median(scaled - plain))


def better_swap(model: Mixture, stored: np.ndarray, encoding: Encoding) -> tuple[int, ...] | None:
    """Find two shots of (height, width, shots) that fit far better in each other's place."""
    blocks = np.asarray(decode(encoding, _blocks(model, stored, encoding)))
    if not len(blocks):
        return None
    as_given, _ = _likelihood(model, blocks)
    leads = {}
    for pair in itertools.combinations(range(stored.shape[2]), 2):
        swapped = blocks.copy()
        swapped[..., pair] = blocks[..., pair[::-1]]
        # Most windows must agree, as a few odd colours always suit some other order.
        leads[pair] = np.quantile(_likelihood(model, swapped)[0] - as_given, 0.25)
    best = max(leads, key=leads.__getitem__)
    return best if leads[best] > _CLEAR_LEAD else None


def _blocks(model: Mixture, stored: np.ndarray, encoding: Encoding, a_side: int = 12) -> np.ndarray:
    """Cut a grid of blocks from a frame, each with room for a window at any phase.

    Dark ones are left out.
    """

    def spread(span: Span, length: int) -> np.ndarray:
        side = len(range(*span.window)) + span.period - 1
        count = min(a_side, 2 * length // side) if length >= side else 0
        tiles = np.unique(np.linspace(0, length - side, count) // span.period).astype(int)
        return span.period * tiles[:, None] + np.arange(side)

    rows, cols = map(spread, (model.rows, model.cols), stored.shape)
    blocks = stored[rows[:, None, :, None], cols[None, :, None, :]].astype(np.float32)
    return blocks[blocks.max(axis=tuple(range(2, blocks.ndim))) > _DARKEST * encoding.white]


def _likelihood(
    model: Mixture, blocks: np.ndarray, phase: tuple[int, ...] = (0, 0)
) -> tuple[np.ndarray, np.ndarray]:
    """Score the window of each block that would have the model's filters at this phase."""
    rows, cols = (
        np.arange(len(range(*span.window))) + (span.window[0] - offset) % span.period
        for span, offset in zip((model.rows, model.cols), phase, strict=True)
    )
    return model.likelihood(blocks[:, rows][:, :, cols].reshape(len(blocks), -1))
