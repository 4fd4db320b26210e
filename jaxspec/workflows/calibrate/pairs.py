"""Calibrating a camera from photos and a spectrometer's cubes, which become training pairs."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.calibration.pairs import PairFit, fit_pairs, held_out, make_pair
from jaxspec.console import say, track
from jaxspec.datasets.scenes import find_scenes
from jaxspec.digests import fingerprint
from jaxspec.errors import InputError, require
from jaxspec.evaluation.identity import sketches
from jaxspec.imaging import encode
from jaxspec.io.cubes import read_cube, write_cube
from jaxspec.io.digests import file_digest
from jaxspec.io.folder import produce
from jaxspec.io.frames import frame_files
from jaxspec.io.npy import write_array
from jaxspec.io.photos import read_photo
from jaxspec.io.run import new_record, pair_files
from jaxspec.reconstruct import Origin, System
from jaxspec.scene import Photo, Scene, digests, keys
from jaxspec.settings.calibrate import PairSettings
from jaxspec.settings.common import parse_wavelengths
from jaxspec.spectra import Cube, Grid
from jaxspec.workflows.evaluate import Evaluation
from jaxspec.workflows.result import Result


@dataclasses.dataclass(frozen=True)
class PairsFacts:
    """What metrics.json says of a calibration from pairs.

    Attributes:
        held_out_error: The response's RMS error on held-out blocks of pixels, as a fraction.
        pairs: How each scene's photo was registered and explained.
        left_out: Why each of the other scenes could not be registered.
    """

    held_out_error: float
    pairs: dict[str, PairFit]
    left_out: dict[str, str]


@dataclasses.dataclass(eq=False, repr=False)
class PairsResult(Result):
    """A camera with its linear regression, which is measured on its real photos.

    Attributes:
        system: The camera and the regression.
        by_basis: The camera with the paper's basis alone, as a baseline.
        test: The pairs, with all but their held-out blocks masked.
        calibration: How the response was found.
    """

    command = "calibrate"

    system: System
    by_basis: System
    test: Sequence[Scene]
    calibration: PairsFacts

    @cached_property
    def evaluation(self) -> Evaluation:
        """The scores on the held-out blocks."""
        return self._evaluate({"basis": self.by_basis}, self.test)

    def settings(self) -> dict[str, Any]:
        """Give the seed, which is all that it depends on besides its inputs."""
        return {"seed": self.system.origin.seed}

    def facts(self) -> dict[str, Any]:
        """Give how it was calibrated."""
        return {
            "reconstructor": "regression",
            "calibration": self.calibration,
            "summary": f"Fitted on three quarters of the pixels of {len(self.test)} registered "
            "pairs, and tested on the real photos in the blocks that were held out.",
        }


def calibrate_pairs(
    settings: PairSettings, out: Path | None = None, overwrite: bool = False
) -> Path:
    """Register photos to their cubes, and fit the camera's response and a linear regression.

    Args:
        settings: The photos and the cubes, and how to read them.
        out: The run folder, which also keeps the registered pairs for training.
        overwrite: Replace a different run that is there.

    Returns:
        The run folder.
    """
    grid = parse_wavelengths(settings.wavelengths)
    require(Path(settings.photos).exists(), f"`photos` {settings.photos}: no such file or folder")
    require(Path(settings.cubes).exists(), f"`cubes` {settings.cubes}: no such file or folder")
    scenes = find_scenes(settings.cubes, grid, settings.files, bool(settings.wavelengths))
    photos = _matched(scenes, frame_files(Path(settings.photos)))
    data = {
        "fitted": digests(photos),
        "reading": fingerprint(keys(photos)),
        "sketches": sketches(photos),
        "photos": {scene.name: file_digest(photo) for scene, photo in photos.items()},
    }
    record = new_record("calibrate", dataclasses.asdict(settings), data)

    def make(folder: Path) -> None:
        _fitted(photos, grid, settings, f"rig-{fingerprint(data)[:8]}", folder).write(
            folder, record
        )

    return produce("rig", record, make, out, overwrite)


def _matched(scenes: Sequence[Scene], photos: Sequence[Path]) -> dict[Scene, Path]:
    """Pair each scene with the photo of its name, or the only scene with the only photo."""
    if len(scenes) == len(photos) == 1:
        return {scenes[0]: photos[0]}
    by_name = {photo.stem.lower(): photo for photo in photos}
    require(len(by_name) == len(photos), "`photos`: two have the same name; keep one kind of file")
    pairs = {scene: photo for scene in scenes if (photo := by_name.pop(scene.name.lower(), None))}
    require(
        pairs, f"no photo is named as a cube is, such as {scenes[0].name}; name each pair alike"
    )
    lone = [scene.name for scene in scenes if scene not in pairs]
    if lone := lone + [photo.name for photo in by_name.values()]:
        say(f"Left out, for want of a partner of the same name: {', '.join(lone)}")
    return pairs


def _fitted(
    photos: Mapping[Scene, Path], grid: Grid, settings: PairSettings, name: str, folder: Path
) -> PairsResult:
    """Register each photo, write it into `folder` beside its cube, and fit the camera `name`."""
    pairs, test, failures, kinds = {}, [], {}, set()
    for scene, file in track(list(photos.items()), "Registering"):
        photo, camera = read_photo(file, settings.frames, grid)
        kinds.add((camera.names, camera.encoding))
        require(len(kinds) == 1, f"{file}: its channels or encoding differ from the other photos'")
        cube = scene.load()
        try:
            pair, readings = make_pair(cube, photo)
        except InputError as error:
            failures[scene.name] = str(error)
            say(f"{file.name} is left out: {error}")
            continue
        cube_file, photo_file = (folder / path for path in pair_files(scene.name))
        write_cube(cube_file, dataclasses.replace(cube, mask=pair.mask))
        write_array(photo_file, encode(dataclasses.replace(camera.encoding, bits=None), readings))
        pairs[scene.name] = pair
        taken = Photo(name, partial(file_digest, photo_file), partial(np.load, photo_file))
        test.append(
            Scene(scene.name, scene.digest, partial(_held_out, cube_file, pair.mask), (taken,))
        )
    if not pairs:
        raise InputError(f"no photo could be registered: {next(iter(failures.values()))}")

    responses, held_out_error, regression, by_basis = fit_pairs(
        list(pairs.values()), positive=camera.encoding.transfer == "linear"
    )
    reflectance = cube.quantity != "radiance"
    camera = dataclasses.replace(
        camera,
        responses=responses.astype(np.float32),
        name=name,
        lit=reflectance,
        target="reflectance" if reflectance else "radiance",
    )
    fits = {scene: pair.fit_of(responses) for scene, pair in pairs.items()}
    system = System(camera, regression, Origin(seed=settings.seed))
    return PairsResult(
        system, System(camera, by_basis), test, PairsFacts(held_out_error, fits, failures)
    )


def _held_out(file: Path, mask: np.ndarray) -> Cube:
    return dataclasses.replace(read_cube(file), mask=held_out(mask))
