"""The cubes of a batch. Those of a sequence of frames are numbered from NAME_0000."""

import collections
import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jaxspec.console import progress
from jaxspec.errors import InputError, blame, require
from jaxspec.imaging.frame import Frame
from jaxspec.io.batch import Batch, Job, plan_jobs
from jaxspec.io.cubes.opening import open_cube
from jaxspec.io.cubes.write import WRITABLE, files_of, replacing, written_files
from jaxspec.io.options import CubeSettings
from jaxspec.io.shots import Readers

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


class CubeBatch(Batch):
    """A batch that writes a cube for each frame of each input.

    Args:
        jobs: From `plan_cubes`.
        settings: As for `Batch`.
        shared: As for `Batch`.
        beside: Names the further files that are written with a cube.
    """

    def __init__(
        self,
        jobs: list[Job],
        settings: Any,
        shared: list[Path],
        beside: Callable[[Path], list[Path]] = lambda cube: [],
    ) -> None:
        super().__init__(jobs, settings, shared)
        self._beside, self._targets = beside, {job.target for job in jobs}
        # The folder is listed once, for the frames of earlier sequences.
        self._numbered, first = collections.defaultdict[str, set[Path]](set), jobs[0].target
        for file in set(first.parent.glob(f"*_*{first.suffix}")) - self._targets:
            name, _, number = file.stem.rpartition("_")
            if number.isdecimal():
                self._numbered[name].add(file)

    def write_frames(
        self, job: Job, frames: Readers, write: Callable[[Frame, Path, int | None], object]
    ) -> list[Path]:
        """Write the cubes of a job's frames, but for those that are done already.

        Args:
            job: One of this batch's.
            frames: What reads each frame of its sources.
            write: Takes a frame, its cube's temporary path, and its number if it is in a sequence.

        Returns:
            All of the job's cubes, or none if there was nothing left to write.
        """
        names, count = ", ".join(map(str, job.sources)), len(frames)
        cubes = frame_cubes(job.target, count)
        require(
            count == 1 or self._targets.isdisjoint(cubes),
            f"{names}: another input has the name of a frame of it",
        )
        left = {cube for cube in cubes if not self.is_done(written_files(cube)[-1], job.sources)}
        self.check(file for cube in sorted(left) for file in files_of(cube) + self._beside(cube))
        with progress(job.sources[0].name, count, count - len(left), shown=count > 1) as bar:
            for number, cube in enumerate(cubes):
                if cube in left:
                    frame = frames[number]()
                    with (
                        replacing(cube, self.check) as staged,
                        blame(f"{names}, frame {number}" if count > 1 else names),
                    ):
                        write(frame, staged, number if count > 1 else None)
                        self.record(written_files(staged)[-1], job.sources)
                    bar.advance()
        if self._overwrite:
            self._remove_earlier(job.target, cubes)
        return cubes if left else []

    def _remove_earlier(self, target: Path, kept: Sequence[Path]) -> None:
        """Remove the cubes that an earlier input of this name gave, but for those that are `kept`.

        A cube that is only named as a frame is, as that of scene_0001.png would be, stays. So does
        an input.
        """
        for cube in filter(Path.exists, sorted({target, *self._numbered[target.stem]} - set(kept))):
            with contextlib.suppress(InputError):
                if cube == target or open_cube(cube, CubeSettings()).in_sequence:
                    with replacing(cube, self.check):
                        pass  # Nothing takes its place.
