"""The cubes of a batch. Those of a sequence of frames are numbered from NAME_0000."""

import collections
import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

from jaxspec.errors import InputError, require
from jaxspec.io.batch import Job, plan_jobs
from jaxspec.io.cubes.opening import open_cube
from jaxspec.io.cubes.write import WRITABLE, replacing
from jaxspec.io.options import CubeSettings

_LEAST_DIGITS = 4


def plan_cubes(sources: Sequence[Sequence[Path]], out: Path, format: str | None) -> list[Job]:
    """Name the cube of each group of files: `out` itself, or one in that folder in this format."""
    suffix = f".{format or 'npy'}"
    jobs = plan_jobs(sources, out, WRITABLE, suffix)
    require(
        not format or WRITABLE[jobs[0].target.suffix.lower()] is WRITABLE[suffix],
        f"`format` {format} does not apply: `out` {out} names another format",
    )
    return jobs


def frame_cubes(target: Path, count: int) -> list[Path]:
    """Name the cube of each of so many frames. One frame alone needs no number."""
    digits = max(len(str(count - 1)), _LEAST_DIGITS)
    numbered = (target.with_stem(f"{target.stem}_{n:0{digits}}") for n in range(count))
    return list(numbered) if count > 1 else [target]


class EarlierCubes:
    """The cubes in a folder before a batch writes these `targets` there. It is listed once."""

    def __init__(self, targets: Sequence[Path]) -> None:
        self._numbered = collections.defaultdict[str, set[Path]](set)
        for file in set(targets[0].parent.glob(f"*_*{targets[0].suffix}")) - set(targets):
            name, _, number = file.stem.rpartition("_")
            if number.isdecimal():
                self._numbered[name].add(file)

    def remove(
        self, target: Path, kept: Sequence[Path], check: Callable[[list[Path]], object]
    ) -> None:
        """Remove those that an earlier input of this name gave, but for the ones that are `kept`.

        A cube that is only named as a frame is, as that of scene_0001.png would be, stays. So does
        one that `check` refuses, such as an input.
        """
        for cube in sorted({target, *self._numbered[target.stem]} - set(kept)):
            with contextlib.suppress(InputError):
                if cube.exists() and (
                    cube == target or open_cube(cube, CubeSettings()).in_sequence
                ):
                    with replacing(cube, check):
                        pass  # Nothing takes its place.
