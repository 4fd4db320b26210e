"""`jaxspec demosaic`."""

from collections.abc import Sequence

from jaxspec.cli.parsing import parse
from jaxspec.settings.frames import DemosaicSettings


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    settings = parse(DemosaicSettings, "demosaic", arguments)
    from jaxspec.workflows.demosaic import demosaic_files

    demosaic_files(settings)
