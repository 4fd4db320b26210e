"""The NTIRE 2020 and 2022 challenges' scenes, in the folders that their archives unpack to."""

import dataclasses
import filecmp
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from jaxspec.console import say
from jaxspec.errors import require
from jaxspec.io.digests import file_digest
from jaxspec.io.files import files_below, reading
from jaxspec.io.pictures import read_picture
from jaxspec.prose import listed
from jaxspec.scene import Photo, Scene

REGISTRATION = {
    "ntire2020": "https://competitions.codalab.org/competitions/22225 (and 22226)",
    "ntire2022": "https://codalab.lisn.upsaclay.fr/competitions/721",
}
FILES = "ARAD_*"

_NAME = re.compile(r"ARAD_(HS|1K)_(\d{4})", re.IGNORECASE)
_FOLDER = re.compile(
    r"(^|[/_])(train|val|test)[a-z]*(_(spec|spectral|rgb|clean|realworld))?/", re.I
)
_SECRET = "ntire-real", "ntire2022"  # Cameras whose curves or noise are not published.
_LAST_TRAINING = {"HS": 450, "1K": 900}
_FAULTY = ("arad_1k_0314", "arad_1k_0340", "arad_1k_0531")  # As MST++ leaves out; 0314 is corrupt.
_PHOTOS = {"ntire-clean": "_clean.png", "ntire-real": "_realworld.jpg", "ntire2022": ".jpg"}


def find_scenes(folder: Path, scene_of: Callable[[Path], Scene]) -> list[Scene]:
    """List each cube with its photos. The official validation scenes are the ones held out."""
    files = _by_name(folder)
    if faulty := [name for name in _FAULTY if files.pop(f"{name}.mat", None)]:
        say(f"Left out, as they are faulty in the published archive: {', '.join(faulty).upper()}")
    scenes = []
    for name, file in sorted(files.items()):
        if name.endswith(".mat") and (match := _NAME.fullmatch(file.stem)):
            taken = {camera: files.get(file.stem.lower() + end) for camera, end in _PHOTOS.items()}
            photos = tuple(_photo(camera, path) for camera, path in taken.items() if path)
            held_out = int(match[2]) > _LAST_TRAINING[match[1].upper()]
            scenes.append(dataclasses.replace(scene_of(file), photos=photos, held_out=held_out))
    return scenes


def lacks_real_photos(scenes: Sequence[Scene], camera: str) -> bool:
    """Check whether these are NTIRE's scenes, without the photos that cannot be simulated."""
    official = camera in _SECRET and all(_NAME.fullmatch(scene.name) for scene in scenes)
    return official and not any(scene.photo(camera) for scene in scenes)


def _by_name(folder: Path) -> dict[str, Path]:
    """Choose the file of each name. A method's results are named as the true cubes are.

    So of each kind of file, only those in the archives' own folders count, if there are any.
    """
    files = files_below(folder, FILES)
    published = {file for file in files if _FOLDER.search(file.relative_to(folder).as_posix())}
    kinds = {file.suffix.lower() for file in published}
    chosen: dict[str, Path] = {}
    others = {file for file in files if file.suffix.lower() in kinds} - published
    for file in sorted(set(filter(Path.is_file, files)) - others):
        first = chosen.setdefault(file.name.lower(), file)
        require(
            first == file or filecmp.cmp(first, file, shallow=False),
            f"{first} and {file} differ, and only one can be the challenge's; move the other away",
        )
    if others:
        folders = listed(sorted({str(file.parent) for file in others}))
        say(f"Left out, as they are not in the challenge's own folders: the files in {folders}")
    return chosen


def _photo(camera: str, path: Path) -> Photo:
    def load() -> np.ndarray:
        with reading(path):
            codes = read_picture(path).values
            require(codes.dtype == np.uint8, "is not 8-bit, as the challenge's photos are")
            return codes / np.float32(255)

    return Photo(camera, lambda: file_digest(path), load)
