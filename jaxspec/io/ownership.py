"""Which files in a run folder are a run's own. No others are ever replaced or removed."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from jaxspec.errors import InputError
from jaxspec.io.digests import file_digest
from jaxspec.io.files import write_json
from jaxspec.io.run import (
    CAMERA,
    LOG,
    MANIFEST,
    METRICS,
    MODEL,
    ORDER,
    RECORD,
    REPORT,
    STUDY,
    STUDY_TABLE,
    outputs,
    read_manifest,
    read_record,
)

type Manifest = dict[str, list[str]]

_OWN_IF_DAMAGED = (RECORD, CAMERA, METRICS, MODEL)
_EDITABLE = (REPORT, ORDER, LOG, STUDY_TABLE)
_WRITING_TIME = 3.0  # Seconds within which a run, or a copy of it, writes its last files.
# Orbax names a step by its number, and a study names one by a hash.
_STEP = re.compile(r"\d+(\.orbax-checkpoint-tmp.*)?|[0-9a-f]{16}(\.json)?")


def describe(folder: Path, names: Iterable[str]) -> Manifest:
    """Hash the files of these names, and those within the folders of these names."""
    paths = (path for name in names for path in (folder / name, *(folder / name).rglob("*")))
    return {p.relative_to(folder).as_posix(): [file_digest(p)] for p in paths if p.is_file()}


def write_manifest(folder: Path, *manifests: Manifest) -> None:
    """Record the files of one run, or of two while one replaces the other."""
    names = sorted({name for manifest in manifests for name in manifest})
    hashes = {name: [h for each in manifests for h in each.get(name, [])] for name in names}
    write_json(folder / MANIFEST, hashes)


def own_files(folder: Path) -> Manifest:
    """List the files that a run recorded here, less those that someone has changed since.

    A run without a manifest, such as one that was copied with `cp *`, owns what its record implies,
    less any page or sheet that is newer than its model.
    """
    if (recorded := read_manifest(folder)) is None:
        recorded = {}
        with contextlib.suppress(InputError):
            recorded = describe(folder, outputs(read_record(folder)))
        times = {name: (folder / name).stat().st_mtime for name in recorded}
        made = max((times.get(name, 0) for name in (*_OWN_IF_DAMAGED, STUDY)), default=0)
        for name in (name for name in _EDITABLE if times.get(name, 0) > made + _WRITING_TIME):
            del recorded[name]
    return {
        name: hashes
        for name, hashes in recorded.items()
        if _is_inside(folder, name)
        and (name in _OWN_IF_DAMAGED or file_digest(folder / name) in hashes)
    }


def _is_inside(folder: Path, name: str) -> bool:
    """Check that this is a plain file, reached by no link and no way out of the folder."""
    path = folder.resolve() / name
    return path.is_file() and path.resolve() == path and path.is_relative_to(folder.resolve())


def checkpoint_steps(checkpoints: Path) -> list[Path]:
    """List the entries of a folder of checkpoints that are named as a run names its steps."""
    return [path for path in checkpoints.glob("*") if _STEP.fullmatch(path.name)]


def require_room(folder: Path, names: Iterable[str], own: Manifest) -> None:
    """Refuse to write files or folders of these names where anything but `own` files stands."""
    for name in map(Path, names):
        above = [folder / parent for parent in name.parents[:-1]]
        blocked = [path for path in above if path.is_symlink() or path.is_file()]
        blocked += [
            path
            for path in (folder / name, *(folder / name).rglob("*"))
            if (path.is_symlink() or path.is_file() or (path.is_dir() and not any(path.iterdir())))
            and path.relative_to(folder).as_posix() not in own
        ]
        if blocked:
            raise InputError(
                f"{blocked[0]}: is in the way, and is not as a run wrote it; move it, or name "
                "another `out`"
            )


def remove_empty_folders(folder: Path, paths: Iterable[Path]) -> None:
    """Remove the subfolders that held these files, if nothing else is in them."""
    parents = {parent for path in paths for parent in path.relative_to(folder).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        with contextlib.suppress(OSError):
            (folder / parent).rmdir()
