"""`jaxspec calibrate`."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated

import tyro

from jaxspec.cli.parsing import RunOutput, parse
from jaxspec.errors import require
from jaxspec.settings import ChartSettings, CurveSettings, PairSettings


@dataclasses.dataclass(frozen=True)
class Pairs(RunOutput):
    """Register photos to a spectrometer's cubes; write the response and training pairs."""

    settings: Annotated[PairSettings, tyro.conf.arg(name="")]


@dataclasses.dataclass(frozen=True)
class Chart(RunOutput):
    """Estimate a smooth response from one photo of a colour chart."""

    settings: Annotated[ChartSettings, tyro.conf.arg(name="")]


@dataclasses.dataclass(frozen=True)
class Curves(RunOutput):
    """Describe an existing camera by its imec calibration file, or its curves and tile."""

    settings: Annotated[CurveSettings, tyro.conf.arg(name="")]


_WAYS: dict[str, type[Pairs | Chart | Curves]] = {"pairs": Pairs, "chart": Chart, "curves": Curves}


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    way, *rest = arguments or ["--help"]
    if way in ("-h", "--help"):
        listing = "\n".join(f"  {name:<8}{form.__doc__}" for name, form in _WAYS.items())
        print("usage: jaxspec calibrate WAY [--help] ...\n\nEach way writes a run folder.\n")
        print(listing)
        return
    require(way in _WAYS, f"calibrate {way}: start with one of {', '.join(_WAYS)}")
    flags = parse(_WAYS[way], f"calibrate {way}", rest)
    from jaxspec.report.terminal import print_run
    from jaxspec.workflows import calibrate_command as calibrate

    if isinstance(flags.settings, PairSettings):
        print_run(calibrate.run_pairs(flags.settings, flags.out, flags.overwrite))
    else:
        print_run(calibrate.run_known_camera(flags.settings, flags.out, flags.overwrite))
