"""`jaxspec inspect`."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

import tyro

from jaxspec.cli.parsing import parse
from jaxspec.settings import CubeFlags, TableFlags, Unit, parse_wavelengths


@dataclasses.dataclass(frozen=True)
class Inspect:
    """Say what a file holds, as the other commands would read it."""

    file: tyro.conf.Positional[Path]
    """A cube (ENVI, MATLAB, HDF5, netCDF-4, TIFF, .npy, .npz, or a folder of band images), curves
    (CSV, TSV, text, .xlsx, ENVI library, or a folder), or a frame (PNG, JPEG, TIFF, RAW, .npy)."""
    files: CubeFlags
    tables: TableFlags
    unit: Unit | None = None
    """The unit of its curves, if the file leaves it open."""
    wavelengths: str | None = None
    """FIRST:LAST:STEP in nm: curves are resampled to these, and a cube with none takes them."""
    json: bool = False
    """Print JSON in place of tables."""


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    flags = parse(Inspect, "inspect", arguments)
    grid = parse_wavelengths(flags.wavelengths) if flags.wavelengths else None
    from jaxspec.datasets.inspection import inspect
    from jaxspec.report.inspection import print_findings

    findings = inspect(flags.file, flags.files, flags.tables, flags.unit, grid)
    if flags.json:
        print(json.dumps(findings))
    else:
        print_findings(findings)
