"""`jaxspec calibrate`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import tyro

from jaxspec.cli.parsing import RunOutput, parse, subcommand
from jaxspec.errors import require
from jaxspec.settings import ChartSettings, CurveSettings, PairSettings, parse_wavelengths


@dataclasses.dataclass(frozen=True)
class Pairs(RunOutput):
    """Register photos to a spectrometer's cubes; write the response and training pairs."""

    settings: Annotated[PairSettings, tyro.conf.arg(name="")]

    def run(self) -> Path:
        from jaxspec.workflows.calibrate.pairs import calibrate_pairs

        return calibrate_pairs(self.settings, self.out, self.overwrite)


@dataclasses.dataclass(frozen=True)
class Chart(RunOutput):
    """Measure a camera on a colour chart, and fit or refine its curves."""

    settings: Annotated[ChartSettings, tyro.conf.arg(name="")]

    def run(self) -> Path:
        from jaxspec.workflows.calibrate.chart import calibrate_chart

        return calibrate_chart(self.settings).store(self.settings, self.out, self.overwrite)


@dataclasses.dataclass(frozen=True)
class Curves(RunOutput):
    """Describe an existing camera by its imec calibration file, or its curves and tile."""

    settings: Annotated[CurveSettings, tyro.conf.arg(name="")]

    def run(self) -> Path:
        from jaxspec.io.imec import is_imec
        from jaxspec.workflows.calibrate import calibrate_camera

        flags = dict(vars(self.settings))
        require(
            flags["tile"] or is_imec(flags["curves"]),
            '--tile: give the channel at each cell, as in "0 1/2 3", or none',
        )
        flags["wavelengths"] = flags["wavelengths"] and parse_wavelengths(flags["wavelengths"])
        # It is lazy so that a run which is finished already is not fitted again.
        result = calibrate_camera(method=flags.pop("reconstruct"), lazy=True, **flags)
        return result.store(self.settings, self.out, self.overwrite)


_WAYS: dict[str, type[Pairs | Chart | Curves]] = {"pairs": Pairs, "chart": Chart, "curves": Curves}


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    if way := subcommand("calibrate", arguments, {name: _WAYS[name].__doc__ for name in _WAYS}):
        flags = parse(_WAYS[way], f"calibrate {way}", arguments[1:])
        from jaxspec.report.terminal import print_run

        print_run(flags.run())
