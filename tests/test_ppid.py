"""PPID against its equations, written out for one pixel at a time in float64."""

import functools
import itertools

import jax.numpy as jnp
import numpy as np

from jaxspec.imaging import demosaic
from jaxspec.reconstruct import PPID, Linear

TILE = np.arange(16).reshape(4, 4)
WAYS = [way for way in itertools.product((-1, 0, 1), repeat=2) if any(way)]


def ppid(frame, whites=None):
    whites = np.ones(16, np.float32) if whites is None else whites
    return np.asarray(PPID(TILE, whites, Linear(np.eye(16)))(jnp.asarray(frame)[..., None]))


def test_it_is_its_equations():
    raw = np.random.default_rng(0).random((36, 36))
    line = np.array([1, 2, 2, 2, 1]) / 8

    @functools.cache
    def gamma(y, x, dy, dx):
        total = 0
        for u, v in itertools.product((0, 1), (-1, 0, 1)):
            diagonal = (u + abs(v) * (v + 1) // 2) * dy, (u + abs(v) * (1 - v) // 2) * dx
            a, b = diagonal if dy and dx else (u * dy, v) if dy else (v, u * dx)
            there = raw[y + 4 * dy + a, x + 4 * dx + b]
            total += (2 - u) * (2 - abs(v)) * 255 * abs(raw[y + a, x + b] - there)
        return 1 / (1 + total)

    def ppi(y, x):
        ends = [(y + 4 * dy, x + 4 * dx) for dy, dx in WAYS]
        gaps = [line @ raw[a - 2 : a + 3, b - 2 : b + 3] @ line - raw[a, b] for a, b in ends]
        return raw[y, x] + np.average(gaps, weights=[gamma(y, x, *way) for way in WAYS])

    for y, x in ((16, 17), (19, 18)):
        sums = np.zeros((2, 16))
        for a, b in itertools.product(range(-3, 4), repeat=2):
            weight = (4 - abs(a)) * (4 - abs(b)) * (gamma(y, x, *np.sign([a, b])) if a or b else 1)
            difference = raw[y + a, x + b] - ppi(y + a, x + b)
            sums[:, TILE[(y + a) % 4, (x + b) % 4]] += weight * difference, weight
        np.testing.assert_allclose(ppid(raw)[y, x], ppi(y, x) + sums[0] / sums[1], atol=1e-5)


def test_it_keeps_a_grey_edge_sharper_than_bilinear_whatever_the_channels_gains():
    whites = np.linspace(0.3, 1, 16, dtype=np.float32)
    truth = np.where(np.arange(40) < 19, 0.2, 0.8)[:, None] * np.ones((40, 1, 1)) * whites
    frame = np.take_along_axis(truth, np.tile(TILE, (10, 10))[..., None], -1)[..., 0]
    errors = [
        np.abs(each - truth).mean() for each in (ppid(frame, whites), demosaic(frame, TILE, 16))
    ]
    assert errors[0] < errors[1] / 2


def test_a_channel_on_no_cell_changes_no_other():
    frame = jnp.asarray(np.random.default_rng(0).random((12, 12)))
    spare = PPID(TILE, np.ones(17, np.float32), Linear(np.eye(17, 16)))
    np.testing.assert_allclose(spare(frame[..., None]), ppid(frame), atol=1e-6)
