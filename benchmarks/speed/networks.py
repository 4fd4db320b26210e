"""A training step and inference of each published network, against PyTorch."""

import contextlib
import dataclasses
import itertools
import subprocess
import tempfile
from pathlib import Path

import jax
import numpy as np

from benchmarks.speed.inputs import Inputs
from benchmarks.speed.measure import Row, differ_by, race, timed, warm_up
from jaxspec import devices
from jaxspec.datasets.cameras import load_camera
from jaxspec.datasets.scenes import split_scenes
from jaxspec.inputs import direct
from jaxspec.recipes import load_recipe
from jaxspec.reconstruct import Network
from jaxspec.reconstruct.tiling import apply
from jaxspec.settings import Architecture
from jaxspec.spectra import VISIBLE
from jaxspec.threads import ahead
from jaxspec.training.batches import Sampler, sharded_batch
from jaxspec.training.step import Fixed, Model, start, train_step
from jaxspec.workflows.train import data
from jaxspec.workflows.train.command import plan_of

_BATCH, _RATE, _ROUNDS, _READ_AHEAD = 2, 1e-4, 5, 3
_LAYOUTS = "channels_last", "contiguous"


def measure(inputs: Inputs, name: str) -> list[Row]:
    """jaxspec's step reads its patches from the store on disk. PyTorch's has them in memory."""
    if subprocess.run([inputs.torch_python, "-c", "import torch"], capture_output=True).returncode:
        raise ModuleNotFoundError(name="torch")
    patch = 64 if jax.default_backend() == "cpu" else 256
    recipe, camera = load_recipe("ntire_clean"), load_camera("ntire-clean", VISIBLE)
    settings = dataclasses.replace(recipe.training, learning_rate=_RATE, schedule="constant")
    key, mesh = jax.random.key(0), devices.batch_mesh(jax.local_devices()[:1])
    network = Network(Architecture(name), len(VISIBLE), direct(3)).initialised(key)
    update, fixed = plan_of(settings, recipe.augment, 0).update, Fixed(camera, None, key)
    state, losses, waits = devices.replicate(start(Model(network), update), mesh), [], []

    with contextlib.ExitStack() as stack:
        scenes = split_scenes(inputs.scenes, VISIBLE).train
        stored = data.stored(scenes, camera, recorded=True)
        sampler = Sampler(stored, (), _BATCH, patch, recipe.augment, 0)
        batches = ahead(lambda step: sharded_batch(sampler, step, mesh), itertools.count())
        stack.callback(batches.close)
        photo = jax.device_put(stored[0].whole().readings[: 2 * patch, : 2 * patch])

        def step() -> None:
            nonlocal state
            waited, batch = timed(lambda: next(batches))
            state, loss = train_step(state, fixed, batch, 0, update, mesh)
            losses.append(float(loss))
            waits.append(waited)

        infer_cost, cube = warm_up(lambda: apply(network, photo))
        step_cost, _ = warm_up(step)
        folder, seen = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            map(sampler, (0, 1)),
        )
        truth, images, _ = map(np.stack, zip(*seen, strict=True))
        weights = {f"w.{path}": weight for path, weight in network.weights.items()}
        case = {"network": name, "platform": jax.default_backend(), "rate": _RATE, **weights}
        np.savez(folder / "case.npz", images=images, truth=truth, photo=photo[None], **case)  # type: ignore[arg-type]
        command = [inputs.torch_python, Path(__file__).with_name("torch_peer.py"), folder]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        peer = stack.enter_context(subprocess.Popen(command, **pipes))  # type: ignore[call-overload]

        def ask(order: str) -> None:
            print(order, file=peer.stdin, flush=True)
            peer.stdout.readline()

        if not peer.stdout.readline():
            raise ChildProcessError("PyTorch failed")
        theirs = np.load(folder / "result.npz")
        allowed = 1e-4 if jax.default_backend() == "cpu" else 1e-2  # A GPU trains in TF32.
        checks = {
            "infer": f"cubes {differ_by(cube, theirs['cube'][0], allowed)}",
            "step": f"losses {differ_by(losses, theirs['losses'], allowed)}",
        }
        times = {
            job: race(
                ours, *(lambda o=f"{job} {each}": ask(o) for each in _LAYOUTS), rounds=_ROUNDS
            )
            for job, ours in (("infer", lambda: np.asarray(apply(network, photo))), ("step", step))
        }
        # Back to back, and once the batches that were read during the peer's turns are used up.
        for _ in range(_READ_AHEAD):
            step()
        seconds = sum(timed(step)[0] for _ in range(_ROUNDS))
    checks["step"] += f"; {sum(waits[-_ROUNDS:]) / seconds:.2%} waiting for input"
    titles = {
        "step": f"step, {_BATCH} x {patch}x{patch}",
        "infer": f"{2 * patch}x{2 * patch} image",
    }
    costs = {"step": step_cost, "infer": infer_cost}
    return [
        Row(
            f"{name}, {title}",
            "PyTorch",
            times[job][0],
            min(times[job][1:]),
            costs[job],
            checks[job],
        )
        for job, title in titles.items()
    ]
