"""`jaxspec convert`."""

from collections.abc import Sequence

from jaxspec.cli.parsing import parse
from jaxspec.errors import printable
from jaxspec.settings.cubes import ConvertSettings


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    settings = parse(ConvertSettings, "convert", arguments)
    from jaxspec.spectra import describe
    from jaxspec.workflows.cubes import convert_cube

    mask, wavelengths, *_ = convert_cube(settings)
    height, width = mask.shape
    masked = "" if mask.all() else f", {mask.size - mask.sum():,} pixels masked"
    print(printable(f"{settings.out}: {height} x {width}, {describe(wavelengths)}{masked}"))
