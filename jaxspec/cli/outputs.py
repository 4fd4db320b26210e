"""Where each input's result goes, without losing any file."""

from collections.abc import Sequence
from pathlib import Path

from jaxspec.errors import require


def output_paths(inputs: Sequence[Path], out: Path, overwrite: bool) -> list[Path]:
    """`out` is a .npy file for one input, or a folder in which results take their inputs' names."""
    require(inputs, "name at least one input file")
    for path in inputs:
        require(not path.is_dir(), f"{path}: is a folder; name its files, as in {path}/*.npy")
        require(path.is_file(), f"{path}: no such file")
    if out.suffix.lower() == ".npy" and not out.is_dir():
        require(len(inputs) == 1, f"--out {out}: several inputs need a folder, not one file")
        outputs = [out]
    else:
        require(
            out.is_dir() or not (out.exists() or out.suffix[1:].isalpha()),
            f"--out {out}: name a .npy file, or a folder that exists or has no suffix",
        )
        outputs = [out / f"{path.stem}.npy" for path in inputs]
    require(
        len(set(outputs)) == len(outputs),
        f"--out {out}: two inputs have the same name, so their results would collide",
    )
    for path in filter(Path.exists, outputs):
        require(not any(map(path.samefile, inputs)), f"{path}: is an input; choose another --out")
        require(overwrite, f"{path}: exists; choose another --out, or add --overwrite")
    return outputs
