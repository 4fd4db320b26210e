"""SCICO's total variation for `benchmarks.cassi`, in an environment of its own.

It reads that benchmark's arrays from a file, chooses its weights on the validation scenes, and
prints its scores on the test scenes as JSON.
"""

import json
import sys
import time
from typing import Any

import numpy as np
import scico.numpy as snp
from scico import functional, linop, loss
from scico.optimize import PDHG

SETTINGS = (0.003, 0.15, False), (0.02, 0.15, True), (0.02, 0.03, True), (0.01, 0.05, True)
"""The variation's weight, its share across bands, and whether a pixel's bands share one norm."""
STEPS = 100, 300, 600
BALANCE = 12  # Of the primal and dual step sizes. From 3 to 15, more converged sooner.


def solver(mask: np.ndarray, bands: int, weight: float, across: float, is_joint: bool) -> Any:
    """Give a function from a frame to the search for its positive cube of least variation."""
    shape, scale = (*mask.shape, bands), bands**0.5

    def read(cube: Any) -> Any:  # At a norm of about 1.
        planes = (snp.pad(mask * cube[..., n], [(0, 0), (n, bands - 1 - n)]) for n in range(bands))
        return sum(planes) / scale

    camera = linop.LinearOperator(shape, eval_fn=read, input_dtype=np.float32)
    differences = linop.FiniteDifference(shape, append=0)
    by_axis = np.float32([1, 1, across])[:, None, None, None] / (2 * np.sqrt(2 + across**2))
    weighted = linop.Diagonal(snp.array(np.broadcast_to(by_axis, (3, *shape)))) @ differences
    both = linop.VerticalStack((camera, weighted), jit=True)

    variation = functional.L21Norm(l2_axis=(0, 3) if is_joint else 0)

    def search(frame: np.ndarray) -> Any:
        terms = loss.SquaredL2Loss(snp.array(frame * scale)), weight * variation
        sizes = {"tau": 0.7 * BALANCE, "sigma": 0.7 / BALANCE}
        positive = functional.NonNegativeIndicator()
        return PDHG(positive, functional.SeparableFunctional(terms), both, **sizes)

    return search


def score(search: Any, frames: np.ndarray, cubes: np.ndarray, stops: tuple[int, ...]) -> np.ndarray:
    """Give the mean PSNR and seconds after each number of steps, once it is compiled."""
    search(frames[0]).step()
    rows = []
    for frame, cube in zip(frames, cubes, strict=True):
        state, started = search(frame), time.perf_counter()
        for step in range(1, stops[-1] + 1):
            state.step()
            if step in stops:
                square = np.mean((np.asarray(state.x).clip(0, 1) - cube) ** 2)
                rows.append((-10 * np.log10(square), time.perf_counter() - started))
    return np.reshape(rows, (len(frames), len(stops), 2)).mean(axis=0)


def main(path: str) -> None:
    """Try each setting, and score the best after each number of steps."""
    arrays = dict(np.load(path))
    mask, bands = arrays["mask"], arrays["test"].shape[-1]

    def validated(setting: tuple[float, float, bool]) -> float:
        pairs = arrays["validation_frames"], arrays["validation"]
        [(psnr, _)] = score(solver(mask, bands, *setting), *pairs, STEPS[1:2])
        print(setting, f"{psnr:.2f} dB", file=sys.stderr)
        return psnr

    best = solver(mask, bands, *max(SETTINGS, key=validated))
    rows = score(best, arrays["test_frames"], arrays["test"], STEPS)
    print(json.dumps(dict(zip(STEPS, rows.tolist(), strict=True))))


if __name__ == "__main__":
    main(sys.argv[1])
