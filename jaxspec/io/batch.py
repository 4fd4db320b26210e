"""Doing one job for each of many files, without losing any file."""

import collections
import dataclasses
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxspec.console import track
from jaxspec.digests import fingerprint
from jaxspec.errors import InputError, one_line, printable, require
from jaxspec.io.digests import code_digest
from jaxspec.io.files import clear_stale_files


class Job(NamedTuple):
    """The files that one result is made from, and its own file."""

    sources: Sequence[Path]
    target: Path


def plan_jobs(
    sources: Sequence[Sequence[Path]], out: Path, suffixes: Collection[str], suffix: str
) -> list[Job]:
    """Name the result of each group of files.

    `out` is a file for one group, or a folder in which each result is named for its first file.
    Groups that share that file are named for all of theirs.
    """
    if out.suffix.lower() in suffixes and not out.is_dir():
        require(len(sources) == 1, f"`out` {out}: several inputs need a folder, not one file")
        return [Job(sources[0], out)]
    require(
        out.is_dir() or not (out.exists() or out.suffix[1:].isalpha()),
        f"`out` {out}: name a folder, or a file that ends in {', '.join(suffixes)}",
    )
    names = [files[0].stem for files in sources]
    with_suffix = [files[0].name for files in sources]
    all_stems = ["+".join(file.stem for file in files) for files in sources]
    for longer_names in with_suffix, all_stems:
        counts = collections.Counter(map(str.lower, names))
        pairs = zip(names, longer_names, strict=True)
        names = [name if counts[name.lower()] == 1 else longer for name, longer in pairs]
    require(
        len(set(map(str.lower, names))) == len(names),
        f"`out` {out}: two inputs have the same name, so their results would collide",
    )
    return [Job(files, out / f"{name}{suffix}") for files, name in zip(sources, names, strict=True)]


class Guard:
    """Refuses to write over an input, or over any other file unless asked to."""

    def __init__(self, inputs: Iterable[Path], overwrite: bool) -> None:
        self._inputs = {_identity(path) for path in inputs if path.exists()}
        self._overwrite = overwrite

    def check(self, outputs: Iterable[Path]) -> None:
        """Refuse any of these outputs that must not be written."""
        existing = list(filter(Path.exists, outputs))
        for path in existing:
            require(_identity(path) not in self._inputs, f"{path}: is an input; write elsewhere")
        for path in existing:
            require(not path.is_dir(), f"{path}: is a folder; name a file")
            require(self._overwrite, f"{path}: exists; write elsewhere, or add `overwrite`")


def check_folder(out: Path | None, names: Iterable[str], overwrite: bool) -> None:
    """Refuse an `out` folder into which files of these names cannot safely be written."""
    if out:
        require(out.is_dir() or not out.exists(), f"`out` {out}: name a folder")
        Guard((), overwrite).check(out / name for name in names)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


class Batch(Guard):
    """One job for each of many files. If it is killed, the same call goes on where it stopped.

    Until it ends, a journal beside its results says which of them it made, and from what.

    Args:
        jobs: From `plan_jobs`.
        settings: A dataclass of all that the results depend on, with a field `overwrite`.
        shared: The files that are read for every result.
    """

    def __init__(self, jobs: list[Job], settings: Any, shared: list[Path]) -> None:
        super().__init__(
            [*shared, *(file for job in jobs for file in job.sources)], settings.overwrite
        )
        work = [repr(dataclasses.replace(settings, overwrite=False)), _stamp(shared), code_digest()]
        self._jobs = jobs
        self._journal = jobs[0].target.with_name(f".jaxspec-{fingerprint(work)[:16]}.batch")
        clear_stale_files(self._journal.parent)
        self._done = set(self._journal.read_text().split() if self._journal.exists() else ())

    def is_done(self, result: Path, sources: Iterable[Path]) -> bool:
        """Check whether it made this very file before it stopped, from these very files."""
        return bool(self._done) and _stamp([result, *sources]) in self._done

    def record(self, staged: Path, sources: Iterable[Path]) -> None:
        """Note a result that is about to be moved into place, which keeps its name and its time."""
        with self._journal.open("a") as file:
            file.write(f"\n{_stamp([staged, *sources])}")

    def run(self, make: Callable[[Job], str]) -> list[Path]:
        """Make each result, and print what `make` says of it. If one fails, the rest are made."""
        jobs, kinds = self._jobs, list[type[Exception]]()
        for job in track(jobs, "This", shown=False):
            try:
                print(printable(f"{job.target}: {make(job)}"), flush=True)
            except (InputError, OSError, MemoryError) as error:
                kinds.append(type(last := error))
                if len(jobs) > 1:
                    print("jaxspec:", one_line(error), file=sys.stderr)
        if set(kinds) <= {InputError} and self._journal.exists():  # A full disk may be cleared.
            self._journal.unlink(missing_ok=True)
        if kinds and len(jobs) == 1:
            raise last
        require(not kinds, f"{len(kinds)} of {len(jobs)} files failed, and the others are done")
        return [job.target for job in jobs]


def _stamp(paths: Iterable[Path]) -> str:
    """Hash the name, size and time of each of these files that exists."""
    statuses = ((path.name, path.stat()) for path in paths if path.exists())
    return fingerprint([(name, status.st_size, status.st_mtime_ns) for name, status in statuses])
