"""`jaxspec view`."""

from collections.abc import Sequence

from jaxspec.cli.parsing import parse
from jaxspec.errors import printable
from jaxspec.settings.cubes import ViewSettings


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    settings = parse(ViewSettings, "view", arguments)
    from jaxspec.workflows.cubes import view_cube

    print(printable(str(view_cube(settings))))
