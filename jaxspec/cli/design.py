"""`jaxspec design`."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated

import tyro

from jaxspec.cli.parsing import RunOutput, parse
from jaxspec.settings import DesignSettings


@dataclasses.dataclass(frozen=True)
class Design(RunOutput):
    """Choose filters and their tile, fit a reconstructor, and verify both on unseen scenes."""

    settings: Annotated[DesignSettings, tyro.conf.arg(name="")]


def main(arguments: Sequence[str]) -> None:
    flags = parse(Design, "design", arguments)
    from jaxspec import cluster
    from jaxspec.report.terminal import print_run
    from jaxspec.workflows.design import run_design

    cluster.join()
    folder = run_design(flags.settings, flags.out, flags.overwrite)
    if cluster.leads():
        print_run(folder)
