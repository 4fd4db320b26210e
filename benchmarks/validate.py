"""Score a recipe without its test scenes, by leaving out each training scene in turn.

python -m benchmarks.validate --config cave --augment.synthetic 0.5

It takes the flags of `jaxspec train`. Each fold is scored at its last step, as choosing the best
step would use the scene that is left out.
"""

import dataclasses
import sys
from collections.abc import Sequence

import jaxspec as js
from jaxspec.cli.train import parse_flags
from jaxspec.metrics import mean_scores
from jaxspec.report.tables import score_table
from jaxspec.report.terminal import print_table
from jaxspec.workflows.train.command import train_arguments


def main(arguments: Sequence[str]) -> None:
    (flags, recipe), scores = parse_flags(arguments), {}
    for scene in train_arguments(flags.settings, recipe)["scenes"].own:
        named = train_arguments(
            dataclasses.replace(flags.settings, validation=(scene.name,)), recipe
        )
        del named["record"]  # No run is stored.
        scores[scene.name] = js.train(**named).history.validation[-1]
    print_table(score_table("Left out", scores | {"Mean": mean_scores(scores.values())}))


if __name__ == "__main__":
    main(sys.argv[1:])
