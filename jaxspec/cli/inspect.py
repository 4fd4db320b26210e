"""`jaxspec inspect`."""

import csv
import dataclasses
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import tyro

from jaxspec.cli.parsing import parse
from jaxspec.errors import require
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
    region: tuple[int, ...] = ()
    """X0 Y0 X1 Y1 of a part of a cube, for its mean spectrum and spread. Repeat it to compare."""
    csv: Path | None = None
    """Write the regions to this .csv file. With no name, print them as CSV."""


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    words = list(arguments)
    for at in [n for n, word in enumerate(words) if word == "--csv"][::-1]:
        if not "".join(words[at + 1 : at + 2]).lower().endswith(".csv"):
            words[at] = "--csv=-"
    flags = parse(Inspect, "inspect", words)
    require(flags.region or not flags.csv, "--csv: give the --region to write")
    grid = parse_wavelengths(flags.wavelengths) if flags.wavelengths else None
    from jaxspec.datasets.inspection import inspect
    from jaxspec.io.spreadsheet import write_csv
    from jaxspec.report.inspection import print_findings, region_rows

    findings = inspect(flags.file, flags.files, flags.tables, flags.unit, grid, flags.region)
    if flags.csv == Path("-"):
        csv.writer(sys.stdout, lineterminator="\n").writerows(region_rows(findings))
        return
    if flags.csv:
        require(not flags.csv.exists(), f"--csv {flags.csv}: exists; name another file")
        write_csv(flags.csv, region_rows(findings))
    if flags.json:
        print(json.dumps(findings))
    else:
        print_findings(findings)
