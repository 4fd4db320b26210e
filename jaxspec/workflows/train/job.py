"""`train`: from a network, a camera and scenes to a result and its run folder."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import optax

from jaxspec.datasets.network import new_to, packaged_network, why_unusable
from jaxspec.datasets.scenes import Scenes, Split, training_scenes
from jaxspec.digests import array_digest, fingerprint
from jaxspec.errors import require, within
from jaxspec.evaluation.identity import KnownScenes
from jaxspec.imaging import Camera
from jaxspec.io.camera import camera_to_json, check_camera
from jaxspec.io.files import write_json
from jaxspec.io.folder import produce
from jaxspec.io.run import METRICS, new_record, write_system
from jaxspec.losses import Loss, WeightedLoss
from jaxspec.networks.architecture import Architecture
from jaxspec.reconstruct import Origin, System
from jaxspec.scene import digests
from jaxspec.training.options import AugmentSettings, InputSettings
from jaxspec.training.plan import Plan, Update, clipped, schedule
from jaxspec.workflows.evaluate import as_system, check_test_scenes
from jaxspec.workflows.fitting import fit_reconstructor
from jaxspec.workflows.train.checks import check_shapes
from jaxspec.workflows.train.data import TrainingData, is_image, photo_digests
from jaxspec.workflows.train.frames import FrameData, read_frames
from jaxspec.workflows.train.result import TrainResult
from jaxspec.workflows.train.running import Callback
from jaxspec.workflows.train.trainer import PACKAGED, Trainer

_RATE, _TUNING_RATE = 1e-3, 3e-4


def train(
    network: Any,
    camera: Camera | Callable[[Any], Camera],
    scenes: Scenes | None = None,
    *,
    frames: Any = None,
    front: Any = None,
    steps: int = 1000,
    optimizer: optax.GradientTransformation | None = None,
    learning_rate: float | optax.Schedule | None = None,
    loss: Loss = WeightedLoss(),
    batch: int = 16,
    patch: int = 32,
    epochs: int = 10,
    augment: AugmentSettings = AugmentSettings(),
    inputs: InputSettings = InputSettings(),
    parameters: Any = None,
    camera_optimizer: optax.GradientTransformation | None = None,
    seed: int = 0,
    origin: Origin = Origin(),
    callback: Callback | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    record: Mapping[str, Any] | None = None,
) -> TrainResult:
    """Train a network to recover cubes from what a camera reads of random patches of scenes.

    Args:
        network: A Flax NNX module from (batch, height, width, channels) to (batch, height, width,
            bands), which is copied and left as it is; or a built-in one's name or `Architecture`;
            or "pretrained", to tune the packaged network, which is kept if nothing beats it.
        camera: The camera; or a function from `parameters` to a camera, which is then learned too.
        scenes: From `load_scenes`, whose test scenes it never sees; or a list of cubes, all to
            train on. A fifth of them validate, or of fewer than ten a strip of each.
        frames: In place of `scenes`, what the camera stored: arrays, files or folders. The loss
            then has no `truth`, and nothing is augmented.
        front: A system, a JAX function of the readings, or a method such as "wiener". Your module
            sees its estimate, or without it the linear readings. If the camera is learned, Wiener
            is built again at each step.
        steps: How many updates.
        optimizer: Any of Optax's. Unless given, Adam at `learning_rate`, on clipped gradients.
        learning_rate: The peak of a cosine schedule, which is 0.001 unless given, or 0.0003 for
            tuning; or any Optax schedule. Beside your own `optimizer`, give only the schedule that
            it follows, for the log.
        loss: A function that is given those it names of `estimate`, `truth`, `mask`, `readings`,
            `operator`, `model` and `key`. Unless given, RMSE plus a tenth of MRAE.
        batch: Patches a step.
        patch: Their side, in pixels.
        epochs: How often it validates. The weights with the least validation loss are kept.
        augment: Random flips, exposures, tints and synthetic patches.
        inputs: What a built-in network is shown.
        parameters: The camera's starting parameters: any pytree of arrays.
        camera_optimizer: The optimiser of those; `optimizer` unless given. Adam moves each by about
            its rate a step, so centres in nm need a rate near 1.
        seed: The seed of the batches, the noise, dropout and a built-in network's weights.
        origin: The scenes that chose the camera, which then cannot test it, and the protocol by
            which the result is scored.
        callback: It is given each new line of the log, as a dictionary.
        out: A run folder, for the log, the checkpoints and the result. The same call goes on from
            its newest checkpoint, or returns the run if it is finished.
        overwrite: Replace a run that is in that folder, once the new one has succeeded.
        record: How a program such as `jaxspec train` describes the run: its `name`, and the
            `settings` and further `data` for run.json. They must cover all that the arguments
            depend on. Without `out`, the folder is then runs/<name>-<hash>.
    """
    within("epochs", epochs, 1, 20_000)
    is_tuning = network == PACKAGED
    rate = _schedule(learning_rate, optimizer, steps, _TUNING_RATE if is_tuning else _RATE)
    parameters, first = starting_camera(camera, parameters)
    camera_of = camera if callable(camera) else None
    update = Update(optimizer or clipped("adam", rate), loss, augment, camera_of, camera_optimizer)
    plan = Plan(update, steps, math.ceil(steps / epochs), batch, patch, seed, rate)

    require((scenes is None) != (frames is None), "give either `scenes` or `frames` to train on")
    require(frames is None or not camera_of, "`camera`: it cannot be learned from its own `frames`")
    require(
        frames is None or not isinstance(loss, WeightedLoss),
        "`frames`: give a `loss` that needs no truth",
    )
    module = None if isinstance(network, str | Architecture) else network
    check_shapes(module, first, front is not None, plan, has_truth=frames is None)

    given_frames = None if frames is None else read_frames(frames, first)
    split = training_scenes("synthetic" if scenes is None else scenes, first.wavelengths)
    split = dataclasses.replace(split, test=()) if given_frames else split
    split = split.with_validation()
    has_front = front is not None or not is_image(first)
    if not (augment.synthetic or has_front):  # Neither the batches nor a prior would use them.
        split = dataclasses.replace(split, synthetic=(), synthetic_share=None)
    if is_tuning:
        require(
            front is parameters is None, "the pretrained network takes no `front` or `parameters`"
        )
        split = for_tuning(split, first)
    elif module is None:
        front = "wiener" if given_frames and front is None and has_front else front
        network = Architecture(network) if isinstance(network, str) else network
        if first.function and inputs == InputSettings():  # Whitening would blow up weak components.
            inputs = InputSettings("direct")
        inputs.check_size(len(first.responses), len(first.wavelengths), has_front)
    else:
        inputs = InputSettings("direct")
    fitted_on = None if given_frames else split
    front, front_origin = (
        (None, Origin()) if front is None else _find_front(front, first, fitted_on)
    )
    origin = _origin_of(split, seed, origin, front_origin)
    kind = functools.partial(FrameData, given_frames) if given_frames else TrainingData
    prepare = functools.partial(kind, first, split, front, seed)
    trainer = Trainer(network, prepare, plan, inputs, front is not None, parameters, origin)
    result = TrainResult(trainer)

    def fit(staging: Path | None = None) -> None:
        result.checkpoint = trainer.fit(staging, callback)

    def make(staging: Path) -> None:
        if split.test:
            check_test_scenes(split.test, origin.protocol, first)
            fit(staging)
            result.write(staging, stored)
        else:  # There is nothing to report on.
            fit(staging)
            write_system(staging, result.system)
            write_json(staging / METRICS, result.facts())

    if not (out or record):
        fit()
        return result
    data = _inputs_read(first, split, origin)
    if given_frames:
        data["frames"] = array_digest(frame.planes() for frame in given_frames)
    described = record or {"name": "", **trainer.record(first, front)}
    stored = new_record("train", described["settings"], data | described["data"])
    folder = Path(out) if out else None
    result.folder = produce(described["name"], stored, make, folder, overwrite, fit)
    if not record:  # A command needs only the folder. A caller's result must outlast its files.
        _ = result.checkpoint
    return result


def _schedule(rate: Any, optimizer: Any, steps: int, usual: float) -> optax.Schedule | None:
    """Turn `train`'s `learning_rate` into a schedule. That of an `optimizer` may be unknown."""
    if callable(rate):
        return rate
    if optimizer:
        require(rate is None, "`learning_rate` does not apply: your `optimizer` has its own")
        return None
    return schedule("cosine", usual if rate is None else rate, max(steps, 1))


def _inputs_read(camera: Camera, split: Split, origin: Origin) -> dict[str, Any]:
    """Hash the camera and the scenes, for run.json."""
    check_camera(camera)
    return split.record | {
        "sketches": origin.sketches,
        "camera": fingerprint(camera_to_json(camera)),
        "fitted": origin.fitted,
        "validation": digests(split.validation),
        "photos": photo_digests(split.own + split.test, camera),
    }


def starting_camera(
    camera: Camera | Callable[[Any], Camera], parameters: Any
) -> tuple[Any, Camera]:
    """Return a learned camera's parameters as arrays, and the camera before any training."""
    require(
        isinstance(camera, Camera) == (parameters is None),
        "`camera`: give a Camera, or a function with the `parameters` that it makes one from",
    )
    parameters = jax.tree.map(
        lambda leaf: jnp.asarray(leaf, float), parameters, is_leaf=lambda x: isinstance(x, list)
    )
    return parameters, camera if isinstance(camera, Camera) else camera(parameters)


def for_tuning(split: Split, camera: Camera, named: bool = False) -> Split:
    """Have scenes validate that are new to the packaged network, or refuse to tune it.

    Validation scenes that were `named` are not replaced.
    """
    network = packaged_network()
    new, reason = new_to(network, split.own), why_unusable(network, camera, split.test)
    require(not reason, f"the packaged network cannot be tuned here, as {reason}")
    require(new, "the packaged network cannot be tuned here, as it was fitted on all these scenes")
    held = split.validation or split.own
    if set(held) <= set(new):
        return split
    require(not named, "the packaged network was fitted on the scenes that are to validate")
    chosen = [scene for scene in held if scene in new] or new
    return split.with_validation([scene.name for scene in chosen[: math.ceil(len(split.own) / 5)]])


def _find_front(front: Any, camera: Camera, split: Split | None) -> tuple[Any, Origin]:
    """Turn `train`'s `front` into a reconstructor, and give the scenes that it was fitted on."""
    if isinstance(front, str):
        front = fit_reconstructor(camera, split, front)
    system = System(camera, front) if callable(front) else as_system(front)
    require(
        system.camera.responses.shape == camera.responses.shape
        and system.camera.tile_shape == camera.tile_shape,
        "`front`: was made for a camera with other channels, bands or tile",
    )
    return system.reconstructor, system.origin


def _origin_of(split: Split, seed: int, of_camera: Origin, of_front: Origin) -> Origin:
    """Record the scenes behind a network, with those behind its camera and its front."""
    origin = split.origin(seed=seed).including(of_camera.fitted).including(of_front.fitted)
    sketches = {**of_front.sketches, **of_camera.sketches, **origin.sketches}
    known = KnownScenes(origin.fitted.values(), sketches)
    for scene in split.test:
        require(
            scene not in known,
            f"the camera was designed on {scene.name}, or the front fitted on it, so that cannot "
            "test it; name other scenes with `test`",
        )
    return dataclasses.replace(origin, sketches=sketches, protocol=of_camera.protocol)
