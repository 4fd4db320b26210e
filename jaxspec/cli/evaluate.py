"""`jaxspec evaluate`."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from jaxspec.cli.parsing import parse
from jaxspec.errors import require


@dataclasses.dataclass(frozen=True)
class Evaluate:
    """Simulate and reconstruct scenes with each run's camera and reconstructor."""

    model: tuple[Path, ...]
    """Run folders."""
    scenes: str
    """cave, synthetic, a .npy cube or a folder of them. Scenes that a run was fitted on are marked
    and left out of its mean."""
    json: bool = False
    """Print JSON in place of tables."""


def main(arguments: Sequence[str]) -> None:
    flags = parse(Evaluate, "evaluate", arguments)
    require(flags.model, "--model: name at least one run folder")
    from jaxspec.report.terminal import print_evaluations
    from jaxspec.workflows.evaluation import evaluate_run

    results = {str(folder): evaluate_run(folder, flags.scenes) for folder in flags.model}
    if flags.json:
        print(json.dumps(results, indent=2))
    else:
        print_evaluations(results)
