"""`jaxspec reconstruct`."""

from collections.abc import Sequence

from jaxspec.cli.parsing import parse
from jaxspec.settings.frames import ReconstructSettings


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    settings = parse(ReconstructSettings, "reconstruct", arguments)
    from jaxspec.workflows.reconstruction import reconstruct_files

    reconstruct_files(settings)
