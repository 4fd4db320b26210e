"""Checking where a command's files go, and printing what became of each."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from jaxspec.console import track
from jaxspec.errors import printable, require
from jaxspec.io.batch import Guard, Job


def check_folder(out: Path | None, names: Iterable[str], overwrite: bool) -> None:
    """Refuse an `out` folder into which files of these names cannot safely be written."""
    if out:
        require(out.is_dir() or not out.exists(), f"--out {out}: name a folder")
        Guard((), overwrite).check(out / name for name in names)


def printing(jobs: list[Job]) -> Iterator[Job]:
    """Hand out a batch's jobs, and print how each of them ended."""
    for job in track(jobs, "This", shown=False):
        yield job
        if job.summary:
            print(printable(f"{job.target}: {job.summary}"), flush=True)
        if job.failure:
            print("jaxspec:", job.failure, file=sys.stderr)
