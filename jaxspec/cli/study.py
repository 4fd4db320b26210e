"""`jaxspec study`."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated

import tyro

from jaxspec.cli.parsing import RunOutput, parse, subcommand
from jaxspec.settings.study import STUDIES, StudySettings


@dataclasses.dataclass(frozen=True)
class Study(RunOutput):
    """Rerun one published experiment. If it is interrupted, the same command goes on."""

    settings: Annotated[StudySettings, tyro.conf.arg(name="")]


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    if name := subcommand("study", arguments, STUDIES):
        flags = parse(Study, f"study {name}", arguments[1:])
        from jaxspec.report.terminal import print_run
        from jaxspec.studies import run_study

        print_run(run_study(name, flags.settings, flags.out, flags.overwrite))
