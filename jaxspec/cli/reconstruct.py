"""`jaxspec reconstruct`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import tyro

from jaxspec.cli.outputs import Guard, for_each, output_paths
from jaxspec.cli.parsing import parse
from jaxspec.errors import require
from jaxspec.settings import FrameFlags


@dataclasses.dataclass(frozen=True)
class Reconstruct:
    """Recover cubes from what a run's camera recorded, at any size."""

    inputs: tyro.conf.Positional[tuple[Path, ...]]
    """Images or mosaic frames, or folders of them: PNG, JPEG, TIFF, camera RAW, or float .npy with
    1.0 as full scale."""
    model: str
    """A run folder, or srgb for the packaged model of ordinary photos."""
    frames: FrameFlags
    out: Path = Path("reconstructed")
    """A folder, or for one input a file: .npy, .hdr (ENVI), .mat, .h5 or .tif."""
    format: Literal["npy", "hdr", "mat", "h5", "tif"] = "npy"
    """Of the cubes that go into a folder."""
    uncertainty: bool = False
    """Also write each pixel's expected RMS error, as NAME.uncertainty.npy. Wiener and mixture
    models only."""
    overwrite: bool = False
    """Replace results that exist. Inputs are never replaced."""


def main(arguments: Sequence[str]) -> None:
    flags = parse(Reconstruct, "reconstruct", arguments)
    require(flags.inputs, "name at least one image, frame or folder")
    from jaxspec.io.cubes import WRITABLE, written_files
    from jaxspec.spectra import describe
    from jaxspec.workflows.reconstruction import frame_files, load_system, reconstruct_file

    inputs = [file for path in flags.inputs for file in frame_files(path)]
    outputs = output_paths(inputs, flags.out, WRITABLE, f".{flags.format}")
    guard, system = Guard(inputs, flags.overwrite), load_system(flags.model, flags.uncertainty)

    def job(source: Path, target: Path) -> str:
        spread = target.with_suffix(".uncertainty.npy") if flags.uncertainty else None
        guard.check([*written_files(target), *filter(None, [spread])])
        height, width = reconstruct_file(system, source, target, flags.frames, spread)
        return f"{height} x {width}, {describe(system.camera.wavelengths)}"

    for_each(job, inputs, outputs)
