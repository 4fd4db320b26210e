"""One network, the data that it is trained on, and the plan."""

import dataclasses
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxspec import basis, devices
from jaxspec import inputs as stages
from jaxspec.console import say
from jaxspec.datasets.network import packaged_network
from jaxspec.digests import array_digest, fingerprint
from jaxspec.errors import require
from jaxspec.evaluation.scoring import measured_over_stated
from jaxspec.imaging import Camera
from jaxspec.io.run import write_system
from jaxspec.losses import WeightedLoss
from jaxspec.networks.architecture import Architecture
from jaxspec.reconstruct import IterativeWiener, Network, Origin, System, Wiener, build_pretrained
from jaxspec.reconstruct.probe import check_no_hidden_module
from jaxspec.training import linear, step
from jaxspec.training.batches import sharded_batch
from jaxspec.training.loop import Checkpoint, Loop
from jaxspec.training.options import InputSettings
from jaxspec.training.plan import Plan, clipped
from jaxspec.training.validation import validation_trials
from jaxspec.workflows.train.checks import readings_of
from jaxspec.workflows.train.data import TrainingData, keys
from jaxspec.workflows.train.running import Callback, run

PACKAGED = "pretrained"
"""What `train` calls the packaged network."""


@dataclasses.dataclass(frozen=True, eq=False)
class Trainer:
    """Trains one network. It prepares nothing until it must, as a run may be finished already.

    Attributes:
        network: An `Architecture`, the user's own module, or `PACKAGED`.
        prepare: Returns the data.
        plan: The steps, the batch size and the optimiser.
        inputs: What a built-in network is shown.
        sees_front: Whether the user's own module is given the front's estimate, or the readings.
        parameters: The camera's starting parameters, if it is learned.
        origin: The scenes behind the result.
    """

    network: Any
    prepare: Callable[[], TrainingData]
    plan: Plan
    inputs: InputSettings = InputSettings()
    sees_front: bool = False
    parameters: Any = None
    origin: Origin = Origin()

    @functools.cached_property
    def data(self) -> TrainingData:
        """The stored scenes and the linear fits."""
        return self.prepare()

    def fit(self, folder: Path | None = None, callback: Callback | None = None) -> Checkpoint:
        """Train. With a `folder`, keep a log and checkpoints there, and go on from the newest."""
        data, update, mesh = self.data, self.plan.update, devices.batch_mesh()
        grid, fixed = data.camera.wavelengths, self._start[1]
        rank = basis.estimate_response(data.pixels.pairs)[1]
        if rank < len(grid) and self.inputs.response == "estimated" and not data.camera.function:
            say(
                f"The training spectra have rank {rank} in {len(grid)} bands, so the estimated "
                "response is right only for spectra like them."
            )
        loop = Loop(
            self.plan,
            mesh,
            functools.partial(sharded_batch, self._sampler, mesh=mesh),
            lambda state, batch, n: step.train_step(state, fixed, batch, n, update, mesh),
            lambda state, batch: step.program_bytes(
                step.train_step, state, fixed, batch, 0, update, mesh
            ),
            lambda model: data.validate(self.system(model), self.plan),
            reads_ahead=not fixed.front,
        )

        def publish(into: Path, model: step.Model) -> None:
            write_system(into, self.system(model))

        return run(loop, self.fresh(), folder, publish, callback, self.network == PACKAGED)

    def fresh(self) -> Checkpoint:
        """Make the state before the first step."""
        model = self._start[0]
        return Checkpoint(step.start(model, self.plan.update), model)

    def system(self, model: step.Model) -> System:
        """Give the camera and the network that a model stands for."""
        fixed = self._start[1]._replace(camera=self.data.camera)
        return System(*step.assemble(model, fixed, self.plan.update), self.origin)

    def finished(self, model: step.Model) -> System:
        """Give its `system`. A tuned network's uncertainty is scaled to its validation errors."""
        system = self.system(model)
        if self.network != PACKAGED or not self.data.regions:
            return system

        def stating(error: float) -> System:
            network = dataclasses.replace(system.reconstructor, typical_error=np.float32([error]))
            return dataclasses.replace(system, reconstructor=network)

        outcomes = validation_trials(self.data.regions, system.camera.wavelengths, system)
        return stating(float(np.exp(np.log(measured_over_stated(stating(1), outcomes)).mean())))

    def settings(self, camera: Camera) -> dict[str, Any]:
        """Describe the run under the names of `jaxspec train`'s flags."""
        plan, loss = self.plan, self.plan.update.loss
        network = {"name": PACKAGED if self.network == PACKAGED else type(self.network).__name__}
        is_built_in = isinstance(self.network, Architecture)
        is_adam = plan.learning_rate and plan.update.optimizer is clipped(
            "adam", plan.learning_rate
        )
        return {
            "camera": camera.name
            or (camera.names[0] if camera.function else f"a camera of {len(camera)} channels"),
            "network": dataclasses.asdict(self.network) if is_built_in else network,
            "input": dataclasses.asdict(self.inputs),
            "augment": dataclasses.asdict(plan.update.augment),
            "training": {
                "epochs": math.ceil(plan.steps / plan.epoch_steps),
                "steps_per_epoch": plan.epoch_steps,
                "steps": plan.steps,
                "batch": plan.batch,
                "patch": plan.patch,
                "loss": str(loss) if isinstance(loss, WeightedLoss) else "your own loss",
                "optimizer": "adam" if is_adam else "your own optimiser",
            },
            "protocol": self.origin.protocol,
            "seed": plan.seed,
        }

    def record(self, camera: Camera, front: Any) -> dict[str, Any]:
        """Give the settings, and a hash of what they do not show, for run.json.

        That is the arrays that were given, and the program of a step, which holds the code and the
        constants of the network, the loss and the optimiser.
        """
        if front:
            check_no_hidden_module(front)
        arguments = self.fresh().last, self._start[1], self._sampler(0)
        leaves, tree = jax.tree.flatten(arguments)

        def flat_step(*leaves: Any) -> list[Any]:
            return jax.tree.leaves(
                step.train_step(*jax.tree.unflatten(tree, leaves), 0, self.plan.update)
            )

        given = jax.tree.leaves([self.network, front, self.parameters])
        digest = fingerprint([array_digest(given), jax.jit(flat_step).lower(*leaves).as_text()])
        return {"settings": self.settings(camera), "data": {"program": digest}}

    @functools.cached_property
    def _sampler(self) -> Any:
        return (self.data.estimate_sampler if self._start[1].front else self.data.sampler)(
            self.plan
        )

    @functools.cached_property
    def _start(self) -> tuple[step.Model, step.Fixed]:
        data, camera, prior = self.data, self.data.camera, None
        _, weights_key, steps_key, _ = keys(self.plan.seed)
        network: Any
        if self.network == PACKAGED:
            network = build_pretrained(packaged_network(), camera)
            network = dataclasses.replace(network, typical_error=None)
        elif isinstance(self.network, Architecture):
            parts = self.network, self.inputs, camera, data.front, data.pixels
            network = linear.built_in_network(*parts).initialised(weights_key)
        else:
            bands, patch = len(camera.wavelengths), (self.plan.patch, self.plan.patch)
            stage = stages.direct(
                bands if self.sees_front else readings_of(camera, patch).shape[-1]
            )
            network = Network.of(
                self.network, bands, stage, data.front if self.sees_front else None
            )
        if self.plan.update.camera_of:
            require(
                not data.recorded,
                "`camera`: only one that is simulated at each step can be learned",
            )
            require(
                isinstance(network.front, Wiener | IterativeWiener | None),
                "`front`: only Wiener can follow a camera that is being learned",
            )
            prior = network.front and data.prior
            network = dataclasses.replace(network, front=None)
        fixed = step.Fixed(camera.unlabelled(), prior, steps_key)
        if getattr(network, "front", None) is data.front and data.reuses_estimates(self.plan):
            fixed, network = (
                fixed._replace(front=data.front),
                dataclasses.replace(network, front=None),
            )
        return step.Model(network, self.parameters), fixed
