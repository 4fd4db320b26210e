"""Refusing a frame that would be misread.

Whether the phase, the shots' order, the filter set or the camera itself is wrong is one question:
which hypothesis makes the cells' local means likely?
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from jaxspec.errors import InputError, require
from jaxspec.reconstruct.cell_means import CellMeans
from jaxspec.reconstruct.frame_prior import FramePrior, smooth_spectra
from jaxspec.reconstruct.likelihood import CellModel, Explanation, cell_model

# Chosen on the CAVE training scenes and on synthetic ones, for five cameras.
_CLEAR_LEAD = 0.4  # In nats for each colour.
_LEAD_OF_A_RATIO = {"likely": 0.2, "possible": _CLEAR_LEAD, "unlikely": 1.5}
_UNDECIDED = 15  # Colours that favour nothing, as a few alone always suit some other hypothesis.
_SAME_COLOUR = 0.15  # The RMS difference of two places' means, as a share of their level.
_SUSPECT, _IMPLAUSIBLE = 0.1, 0.16  # Misfits.

_DARKEST = 0.02  # Of full scale. Darker places hold mostly noise.

Chance = Literal["unlikely", "possible", "likely"]


class Doubts(NamedTuple):
    """What is open about a frame.

    Attributes:
        phase: Whether it may start on another cell of the tile.
        order: Whether a rig's shots may be out of order.
        ratio: How likely it is to be divided by a white frame already, if it may be at all.
        camera: Whether it may be from another camera.
    """

    phase: bool
    order: bool
    ratio: Chance | None
    camera: bool


class _Hypothesis(NamedTuple):
    """Another way to read a frame: what to tell the user, and what it makes of the means."""

    advice: str
    change: Callable[[np.ndarray], np.ndarray] = np.asarray
    model: CellModel | None = None
    needed_lead: float = _CLEAR_LEAD


def check_frame(
    prior: FramePrior, means: CellMeans, phase: tuple[int, int], doubts: Doubts
) -> None:
    """Refuse a frame that another hypothesis explains far better, or that none explains.

    Args:
        prior: The camera and its scenes.
        means: From small windows, so that colours stay apart.
        phase: The tile's cell at the frame's top left, as far as it is known.
        doubts: Which hypotheses to weigh.
    """
    places = np.roll(np.concatenate(means.values), phase, (1, 2))
    places = places[places[:, prior.used].max(axis=1) > _DARKEST]
    if not len(places):
        return
    floor, weights = prior.floor(means), _colour_weights(places.reshape(len(places), -1))
    cells = places[:, prior.used].clip(_DARKEST / 100)
    as_given = Explanation(prior.lenient, cells, floor)
    misfit, best_lead, advice = as_given.misfit, 0.0, None
    if misfit > _SUSPECT and prior.is_narrow_colour(cells, floor, as_given):
        return
    for hypothesis in _hypotheses(prior, doubts, misfit > _SUSPECT):
        changed = hypothesis.change(places)[:, prior.used].clip(_DARKEST / 100)
        fit = Explanation(hypothesis.model or prior.lenient, changed, floor)
        lead = weights @ (fit.evidence - as_given.evidence) - hypothesis.needed_lead
        if lead > best_lead and fit.misfit < max(_SUSPECT, misfit / 2):
            best_lead, advice = lead, hypothesis.advice
    if advice:
        raise InputError(advice)
    require(
        misfit < _IMPLAUSIBLE or not doubts.camera,
        f"no plausible camera with this model's curves explains it, as its cells are {misfit:.0%} "
        "off. Is it another camera's, resized, or under a lamp with narrow lines, which "
        "`illuminant` can name? `no_fit` takes the curves as exact",
    )


def _colour_weights(places: np.ndarray) -> np.ndarray:
    """Weigh places so that each colour counts once, however much of the frame it fills."""
    hues = places / np.sqrt(np.mean(places**2, axis=1, keepdims=True))
    squared_distances = 2 - 2 * hues @ hues.T / hues.shape[1]
    weights = 1 / np.exp(-squared_distances / (2 * _SAME_COLOUR**2)).sum(axis=1)
    return weights / (weights.sum() + _UNDECIDED)


def _hypotheses(prior: FramePrior, doubts: Doubts, is_suspect: bool) -> Iterator[_Hypothesis]:
    """List the other ways to read a frame. Rare mistakes are weighed only if it `is_suspect`."""
    camera, tile = prior.camera, prior.camera.tile_shape

    def moved(row: int, col: int, turn: Callable = np.asarray) -> Callable:
        return lambda means: np.roll(turn(means), (row, col), (1, 2))

    def swapped(pair: tuple[int, int]) -> Callable:
        order = np.arange(camera.shots)
        order[[*pair]] = pair[::-1]
        return lambda means: means.reshape(len(means), *tile, camera.shots, -1)[
            ..., order, :
        ].reshape(means.shape)

    for row, col in list(np.ndindex(tile))[1:] if doubts.phase else ():
        yield _Hypothesis(
            f"fits the model far better with the tile shifted, as after a crop; give `phase` {row} "
            f"{col}, or `phase` 0 0 if it does start on the first cell",
            moved(row, col),
        )
    for first, second in itertools.combinations(range(camera.shots), 2) if doubts.order else ():
        yield _Hypothesis(
            f"fits the rig far better with shots {first + 1} and {second + 1} swapped; give them "
            "in the order of the report, or add `keep_order` if that is their order",
            swapped((first, second)),
        )
    whites = np.ones(prior.used.shape)
    whites[prior.used] = prior.responses.sum(axis=1).clip(1e-6)
    # Factors whose product is 1 leave the likelihood's own scale as it is.
    whites /= np.exp(np.log(whites[prior.used]).mean())
    if doubts.ratio and np.ptp(whites) > 0.03:
        yield _Hypothesis(
            "fits the model far better as a ratio to white; give `holds` ratio if it is (raw - "
            "dark) / (white - dark). Or else it is another camera's, and needs that one's `model`"
            if doubts.ratio == "unlikely"
            else "holds floats that may be divided by a white frame already; give `holds` ratio if "
            "they are (raw - dark) / (white - dark), or `holds` raw if they are the sensor's own",
            lambda means: means * whites,
            needed_lead=_LEAD_OF_A_RATIO[doubts.ratio],
        )
    if not (is_suspect and doubts.phase):
        return
    turns: list[Callable] = [
        lambda means, axes=axes: np.flip(means, axes) for axes in (1, 2, (1, 2))
    ]
    turns += [lambda means: means.swapaxes(1, 2)] * (tile[0] == tile[1])
    for turn, (row, col) in itertools.product(turns if max(tile) > 2 else (), np.ndindex(tile)):
        yield _Hypothesis(
            "fits the model far better flipped or turned; save all frames as the sensor reads them",
            moved(row, col, turn),
        )
    for name, curves in prior.filter_sets.items():
        # The scenes' prior does not cover the other filters' bands.
        cells = np.asarray(curves, float)[np.asarray(camera.tile)][prior.used[..., 0]]
        yield _Hypothesis(
            f"fits the filters {name} far better than this model's; calibrate again with "
            f"`filter_set` {name}",
            model=cell_model(cells, smooth_spectra(curves.shape[1])),
        )
