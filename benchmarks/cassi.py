"""A coded aperture on the middle of the CAVE test scenes, beside SCICO's total variation.

python -m benchmarks.cassi --peer-python PYTHON      # one that has scico
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import tyro

import jaxspec as js
from jaxspec.evaluation.scoring import trials
from jaxspec.reconstruct import System
from jaxspec.settings import AugmentSettings
from jaxspec.training.plan import clipped, schedule

SIDE, BANDS = 128, len(js.VISIBLE)
MASK = np.float32(np.random.default_rng(0).random((SIDE, SIDE)) < 0.5)


def cassi(cube: jax.Array) -> Any:
    coded = cube * MASK[..., None]
    planes = (jnp.pad(coded[..., n], [(0, 0), (n, BANDS - 1 - n)]) for n in range(BANDS))
    return sum(planes) / BANDS


CAMERA = js.linear_camera(cassi, js.VISIBLE, noise=0.002, size=(SIDE, SIDE))


def pseudo_inverse(readings: jax.Array) -> jax.Array:
    """No two readings share a value of the cube, so ``A A'`` is diagonal."""
    diagonal = CAMERA.operator(CAMERA.operator.adjoint(jnp.ones_like(readings)))
    return CAMERA.operator.adjoint(readings / jnp.maximum(diagonal, 1e-9))


def scene_rmse(estimate: jax.Array, truth: jax.Array) -> jax.Array:
    """Each patch counts by its own RMSE, as each scene does in a mean PSNR."""
    return jnp.sqrt(jnp.mean((estimate - truth) ** 2, axis=(1, 2, 3)) + 1e-8).mean()


def total_variation(python: str, system: System, scenes: Any) -> dict[str, list[float]]:
    """Have the peer solve the very frames that `evaluate` makes."""
    arrays = {"mask": MASK}
    for role in "validation", "test":
        made = list(trials({"": system}, getattr(scenes, role)))
        arrays[role] = np.array([trial.truth.values for trial in made])
        arrays[f"{role}_frames"] = np.array([trial.stored for trial in made])
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "frames.npz"), allow_pickle=False, **arrays)
        script = Path(__file__).with_name("cassi_peer.py")
        return json.loads(subprocess.check_output([python, script, path]))


def main(peer_python: str | None = None, steps: int = 4000) -> None:
    """The network's settings were chosen on eight training scenes that were held out."""
    scenes = js.load_scenes("cave").with_validation()
    first, started = js.fit_reconstructor(CAMERA, scenes), time.perf_counter()
    muon = clipped("muon", schedule("cosine", 2e-3, steps))
    plan: dict[str, Any] = {"steps": steps, "batch": 12, "optimizer": muon, "epochs": 1}
    tinted = AugmentSettings(tint=0.15)
    mine = js.train("compact", CAMERA, scenes, front=first, loss=scene_rmse, augment=tinted, **plan)
    print(f"Training took {time.perf_counter() - started:.0f} s in all.")
    systems = {
        "Pseudo-inverse": (CAMERA, jax.jit(pseudo_inverse)),
        "Wiener": first,
        "Network": mine,
    }
    print(js.evaluate(systems, scenes.test), flush=True)
    peer = total_variation(peer_python, first, scenes) if peer_python else {}
    for count, (psnr, seconds) in peer.items():
        print(f"Total variation, {count} steps: {psnr:.2f} dB in {seconds:.1f} s")


if __name__ == "__main__":
    tyro.cli(main)
