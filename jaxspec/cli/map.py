"""`jaxspec map`."""

from collections.abc import Sequence

from jaxspec.cli.parsing import parse
from jaxspec.settings.cubes import MapSettings


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    settings = parse(MapSettings, "map", arguments)
    from jaxspec.workflows.maps import map_cubes

    map_cubes(settings)
