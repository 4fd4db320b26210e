"""`jaxspec study`."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated

import tyro

from jaxspec.cli.parsing import RunOutput, parse
from jaxspec.errors import require
from jaxspec.settings.study import STUDIES, StudySettings


@dataclasses.dataclass(frozen=True)
class Study(RunOutput):
    """Rerun one published experiment. If it is interrupted, the same command goes on."""

    settings: Annotated[StudySettings, tyro.conf.arg(name="")]


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    name, *rest = arguments or ["--help"]
    if name in ("-h", "--help"):
        listing = "\n".join(f"  {name:<14}{purpose}" for name, purpose in STUDIES.items())
        print(f"usage: jaxspec study NAME [--help] ...\n\n{listing}")
        return
    require(name.lower() in STUDIES, f"study {name}: start with one of {', '.join(STUDIES)}")
    flags = parse(Study, f"study {name}", rest)
    from jaxspec.report.terminal import print_run
    from jaxspec.studies import run_study

    print_run(run_study(name.lower(), flags.settings, flags.out, flags.overwrite))
