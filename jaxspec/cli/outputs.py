"""Doing one job for each of many files, without losing any file."""

import collections
import dataclasses
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from jaxspec.console import track
from jaxspec.digests import fingerprint
from jaxspec.errors import InputError, one_line, printable, require
from jaxspec.io.digests import code_digest
from jaxspec.io.files import clear_stale_files


def output_paths(
    inputs: Sequence[Path], out: Path, suffixes: Collection[str], suffix: str
) -> list[Path]:
    """Name each input's result.

    `out` is a file for one input, or a folder in which results take their inputs' names.
    """
    if out.suffix.lower() in suffixes and not out.is_dir():
        require(len(inputs) == 1, f"--out {out}: several inputs need a folder, not one file")
        return [out]
    require(
        out.is_dir() or not (out.exists() or out.suffix[1:].isalpha()),
        f"--out {out}: name a folder, or a file that ends in {', '.join(suffixes)}",
    )
    stems = collections.Counter(path.stem.lower() for path in inputs)
    outputs = [out / f"{p.stem if stems[p.stem.lower()] == 1 else p.name}{suffix}" for p in inputs]
    require(
        len({path.name.lower() for path in outputs}) == len(outputs),
        f"--out {out}: two inputs have the same name, so their results would collide",
    )
    return outputs


def check_folder(out: Path | None, names: Iterable[str], overwrite: bool) -> None:
    """Refuse an `out` folder into which files of these names cannot safely be written."""
    if out:
        require(out.is_dir() or not out.exists(), f"--out {out}: name a folder")
        Guard((), overwrite).check(out / name for name in names)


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
            require(self._overwrite, f"{path}: exists; write elsewhere, or add --overwrite")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


class Batch(Guard):
    """One job for each of many files. If it is killed, the same command goes on where it stopped.

    Until it ends, a journal beside its results says which of them it made, and from what.

    Args:
        folder: Where its results go.
        flags: The command's.
        inputs: The files that are read, each for its own result.
        shared: Those that are read for every result.
    """

    def __init__(self, folder: Path, flags: Any, inputs: list[Path], shared: list[Path]) -> None:
        super().__init__([*inputs, *shared], flags.overwrite)
        settings = repr(dataclasses.replace(flags, overwrite=False))
        job = fingerprint([settings, _stamps(shared), code_digest()])
        self._journal = folder / f".jaxspec-{job[:16]}.batch"
        clear_stale_files(folder)
        self._done = set(self._journal.read_text().split()) if self._journal.exists() else set()

    def is_done(self, result: Path, sources: Iterable[Path]) -> bool:
        """Check whether it made this very file before it stopped, from these very files."""
        return bool(self._done) and fingerprint(_stamps([result, *sources])) in self._done

    def record(self, staged: Path, sources: Iterable[Path]) -> None:
        """Note a result that is about to be moved into place, which keeps its name and its time."""
        with self._journal.open("a") as file:
            print(f"\n{fingerprint(_stamps([staged, *sources]))}", end="", file=file)

    def run(
        self, job: Callable[[Path, Path], str], inputs: Sequence[Path], outputs: Sequence[Path]
    ) -> None:
        """Print each job's result. One that fails is reported, and the rest are still done."""
        errors = list[type[Exception]]()
        for source, target in track(list(zip(inputs, outputs, strict=True)), "This", shown=False):
            try:
                print(printable(f"{target}: {job(source, target)}"), flush=True)
            except (InputError, OSError, MemoryError) as error:
                errors.append(type(error))
                last = error
                if len(inputs) > 1:
                    print("jaxspec:", one_line(error), file=sys.stderr)
        if set(errors) <= {InputError} and self._journal.exists():  # A full disk may be cleared.
            self._journal.unlink(missing_ok=True)
        if errors and len(inputs) == 1:
            raise last
        require(not errors, f"{len(errors)} of {len(inputs)} files failed, and the others are done")


def _stamps(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Give the name, size and time of each of these files that exists."""
    statuses = ((path.name, path.stat()) for path in paths if path.exists())
    return [(name, status.st_size, status.st_mtime_ns) for name, status in statuses]
