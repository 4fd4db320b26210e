"""`jaxspec simulate`."""

from collections.abc import Sequence

from jaxspec.cli.parsing import parse
from jaxspec.settings.frames import SimulateSettings


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    settings = parse(SimulateSettings, "simulate", arguments)
    from jaxspec.workflows.simulation import simulate_files

    simulate_files(settings)
