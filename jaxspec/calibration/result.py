"""A calibrated camera, with its reconstructor and the evidence for it."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from jaxspec.reconstruct import System
from jaxspec.reconstruct.relighting import Relighting
from jaxspec.scene import Scene
from jaxspec.workflows.evaluate import Evaluation
from jaxspec.workflows.result import Result


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class CalibrationResult(Result):
    """A real camera's system.

    Attributes:
        system: The camera and its reconstructor.
        test: The scenes to measure it on.
        found: What metrics.json says of how it was calibrated.
        baselines: Other systems to measure beside it.
        relighting: What builds its reconstructor for another light.
    """

    command = "calibrate"

    system: System
    test: Sequence[Scene]
    found: Mapping[str, Any]
    baselines: Mapping[str, System] = dataclasses.field(default_factory=dict)
    relighting: Relighting | None = None

    @functools.cached_property
    def evaluation(self) -> Evaluation:
        """The scores on the test scenes."""
        return self._evaluate(self.baselines, self.test)

    def settings(self) -> dict[str, Any]:
        """Give the seed, which is all that it depends on besides its inputs."""
        return {"seed": self.system.origin.seed}

    def facts(self) -> dict[str, Any]:
        """Give how it was calibrated."""
        return dict(self.found)
