"""Training a network for a camera, from start to finish."""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import optax

from jaxspec import inputs as stages
from jaxspec.datasets.network import new_to, objection, packaged_network
from jaxspec.datasets.scenes import Scenes, Split, training_scenes
from jaxspec.errors import require, within
from jaxspec.evaluation.identity import KnownScenes
from jaxspec.imaging import Camera
from jaxspec.io.run import write_system
from jaxspec.losses import Loss, WeightedLoss
from jaxspec.networks.architecture import Architecture
from jaxspec.reconstruct import Network, Origin, Reconstructor, System, Wiener, build_pretrained
from jaxspec.scene import digests
from jaxspec.training import linear
from jaxspec.training.checkpoints import CheckpointManager
from jaxspec.training.data import TrainingData, keys
from jaxspec.training.loop import Loop
from jaxspec.training.options import AugmentSettings, InputSettings
from jaxspec.training.plan import Plan, Update, clipped_adam, schedule
from jaxspec.training.result import PACKAGED, History, TrainResult
from jaxspec.training.step import CameraSteps, Fixed, Model, assemble, start
from jaxspec.training.validation import validate
from jaxspec.workflows.evaluate import as_system
from jaxspec.workflows.fitting import fit_reconstructor

_RATE, _TUNING_RATE = 1e-3, 3e-4


def train(
    network: Any,
    camera: Camera | Callable[[Any], Camera],
    scenes: Scenes,
    *,
    front: Any = None,
    steps: int = 1000,
    optimizer: optax.GradientTransformation | None = None,
    loss: Loss = WeightedLoss(),
    batch: int = 16,
    patch: int = 32,
    epochs: int = 10,
    augment: AugmentSettings = AugmentSettings(),
    inputs: InputSettings = InputSettings(),
    parameters: Any = None,
    camera_optimizer: optax.GradientTransformation | None = None,
    seed: int = 0,
) -> TrainResult:
    """Train a network to recover cubes from what a camera reads of random patches of scenes.

    Args:
        network: A Flax NNX module from (batch, height, width, channels) to (batch, height, width,
            bands), which is copied and left as it is; or a built-in one's name or `Architecture`;
            or "pretrained", to tune the packaged network, which is kept if nothing beats it.
        camera: Or a function from `parameters` to a camera, which is then learned too.
        scenes: From `load_scenes`, whose test scenes it never sees; or a list of cubes, all to
            train on. A fifth of them validate, or of fewer than ten a strip of each.
        front: A system, a JAX function of the readings, or a method such as "wiener". Your module
            sees its estimate, or without it the linear readings. If the camera is learned, Wiener
            is built again at each step.
        steps: How many updates.
        optimizer: Any of Optax's. Unless given, Adam along a cosine, from 0.001, or from
            0.0003 for tuning.
        loss: ``loss(estimate, truth)``, which may also take a `mask`. Unless given, RMSE plus a
            tenth of MRAE.
        batch: Patches a step.
        patch: Their side, in pixels.
        epochs: How often it validates. The weights with the least validation loss are kept.
        augment: Random flips, exposures, tints and synthetic patches.
        inputs: What a built-in network is shown.
        parameters: The camera's starting parameters: any pytree of arrays.
        camera_optimizer: For those; `optimizer` unless given. Adam moves each by about its rate a
            step, so centres in nm need a rate near 1.
        seed: Of the batches, the noise, dropout and a built-in network's weights.
    """
    within("epochs", epochs, 1, 20_000)
    camera_of, parameters, first = starting_camera(camera, parameters)
    split = training_scenes(scenes, first.wavelengths).with_validation()
    if tuning := network == PACKAGED:
        require(
            front is parameters is None, "the pretrained network takes no `front` or `parameters`"
        )
        split = for_tuning(split, first)
    peak = _TUNING_RATE if tuning else _RATE
    rate = None if optimizer else schedule("cosine", peak, max(steps, 1))
    update = Update(optimizer or clipped_adam(rate), loss, augment, camera_of, camera_optimizer)
    plan = Plan(update, steps, math.ceil(steps / epochs), batch, patch, seed, rate)
    reconstructor, behind = find_front(front, first, split)
    data = TrainingData(first, split, reconstructor, seed)
    sees_front = front is not None
    return fit(data, network, plan, inputs, sees_front, parameters, origin_of(split, seed, behind))


def starting_camera(
    camera: Camera | Callable[[Any], Camera], parameters: Any
) -> tuple[Callable[[Any], Camera] | None, Any, Camera]:
    """Return the function that makes a learned camera, its parameters, and the camera at first."""
    require(
        isinstance(camera, Camera) == (parameters is None),
        "`camera`: give a Camera, or a function with the `parameters` that it makes one from",
    )
    if isinstance(camera, Camera):
        return None, None, camera
    parameters = jax.tree.map(
        lambda leaf: jnp.asarray(leaf, float), parameters, is_leaf=lambda x: isinstance(x, list)
    )
    return camera, parameters, camera(parameters)


def for_tuning(split: Split, camera: Camera, named: bool = False) -> Split:
    """Have scenes validate that are new to the packaged network, or refuse to tune it.

    Validation scenes that were `named` are not replaced.
    """
    network = packaged_network()
    new, reason = new_to(network, split.own), objection(network, camera, split.test)
    require(not reason, f"the packaged network cannot be tuned here, as {reason}")
    require(new, "the packaged network cannot be tuned here, as it was fitted on all these scenes")
    held = split.validation or split.own
    if set(held) <= set(new):
        return split
    require(not named, "the packaged network was fitted on the scenes that are to validate")
    chosen = [scene for scene in held if scene in new] or new
    return split.with_validation([scene.name for scene in chosen[: math.ceil(len(split.own) / 5)]])


def find_front(front: Any, camera: Camera, split: Split) -> tuple[Reconstructor | None, Origin]:
    """Turn `train`'s `front` into a reconstructor, and give the scenes that it was fitted on."""
    if front is None:
        return None, Origin()
    if isinstance(front, str):
        front = fit_reconstructor(camera, split, front)
    system = System(camera, front) if callable(front) else as_system(front)
    require(
        system.camera.responses.shape == camera.responses.shape
        and system.camera.tile_shape == camera.tile_shape,
        "`front`: was made for a camera with other channels, bands or tile",
    )
    return system.reconstructor, system.origin


def origin_of(split: Split, seed: int, *earlier: Origin) -> Origin:
    """Record the scenes behind a network, with those behind its camera or its front."""
    origin = split.origin(digests(split.fitted), seed)
    sketches = dict(origin.sketches)
    for other in earlier:
        origin, sketches = origin.including(other.fitted), {**other.sketches, **sketches}
    known = KnownScenes(origin.fitted.values(), sketches)
    for scene in split.test:
        require(
            scene not in known,
            f"the camera was designed on {scene.name}, or the front fitted on it, so that cannot "
            "test it; name other scenes with `test`",
        )
    return dataclasses.replace(origin, sketches=sketches)


def fit(
    data: TrainingData,
    network: Any,
    plan: Plan,
    inputs: InputSettings = InputSettings(),
    sees_front: bool = False,
    parameters: Any = None,
    origin: Origin = Origin(),
    folder: Path | None = None,
) -> TrainResult:
    """Train one network on prepared data. The other arguments are as for `train`.

    With a `folder`, it keeps a log and checkpoints there, and goes on from the newest.
    """
    (_, weights_key, train_key, _), camera, update = keys(plan.seed), data.camera, plan.update
    first: Any
    if tuning := network == PACKAGED:
        first = dataclasses.replace(
            build_pretrained(packaged_network(), camera), typical_error=None
        )
    elif isinstance(network, str | Architecture):
        chosen = Architecture(network) if isinstance(network, str) else network
        first = linear.untrained_network(
            weights_key, chosen, inputs, camera, data.front, data.pixels
        )
    else:
        bands, readings = len(camera.wavelengths), camera.operator.curve_map(1, 1).size
        stage, inputs = stages.direct(bands if sees_front else readings), InputSettings("direct")
        first = Network.of(network, bands, stage, data.front if sees_front else None)
    prior = None
    if update.camera_of:
        require(
            not data.recorded, "`camera`: only one that is simulated at each step can be learned"
        )
        require(
            first.front is None or isinstance(first.front, Wiener),
            "`front`: only Wiener can follow a camera that is being learned",
        )
        prior, first = data.prior if first.front else None, dataclasses.replace(first, front=None)
    fixed = Fixed(camera.unlabelled(), prior, train_key)

    def system_of(model: Model) -> System:
        learned, network = assemble(model, fixed, update)
        return System(learned if update.camera_of else camera, network, origin)

    def scores(model: Model) -> dict[str, float]:
        return validate(data.regions, system_of(model), update.loss)

    manager = CheckpointManager(folder, lambda into, model: write_system(into, system_of(model)))
    loop = Loop(plan, CameraSteps(fixed, data.sampler(plan), update), scores, manager, tuning)
    end = loop.run(start(Model(first, parameters), update))
    history = History.of(manager.lines, end.progress)
    return TrainResult(system_of(end.best), end.best.parameters, history, data, plan, inputs)
