"""The rig of Xu et al. (2023): photos and a spectrometer's cubes become training pairs."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from jaxspec import basis, inputs
from jaxspec.calibration.registration import register, warp
from jaxspec.calibration.response import fit_response
from jaxspec.calibration.result import CalibrationResult
from jaxspec.console import say, track
from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera, encode
from jaxspec.imaging.encoding import SATURATED
from jaxspec.io.cubes import read_cube, write_cube
from jaxspec.io.digests import file_digest
from jaxspec.io.npy import write_array
from jaxspec.io.photos import read_photo
from jaxspec.io.run import pair_files
from jaxspec.levels import FrameSettings
from jaxspec.reconstruct import Linear, Origin, System
from jaxspec.scene import Photo, Scene
from jaxspec.spectra import Cube, Grid

_FOLDS, _BLOCK = 4, 32  # Pixels are held out in square blocks. The last fold is for the test.
_BLUR = 1.5  # Pixels, of both sides in the fit, so that unequal sharpness does not bias it.


@dataclasses.dataclass(frozen=True)
class _Pair:
    scene: Scene
    """With its registered photo, and with all but the last fold's pixels masked."""
    blurred: list[basis.Pairs]
    """By fold, compressed."""
    sharp: list[basis.Pairs]
    facts: dict[str, Any]


def match_photos(scenes: Sequence[Scene], photos: Sequence[Path]) -> dict[Scene, Path]:
    """Pair each scene with the photo of its name, or the only scene with the only photo."""
    if len(scenes) == len(photos) == 1:
        return {scenes[0]: photos[0]}
    by_name = {photo.stem.lower(): photo for photo in photos}
    require(len(by_name) == len(photos), "`photos`: two have the same name; keep one kind of file")
    found = {s: by_name.pop(s.name.lower()) for s in scenes if s.name.lower() in by_name}
    require(
        found, f"no photo is named as a cube is, such as {scenes[0].name}; name each pair alike"
    )
    lone = [scene.name for scene in scenes if scene not in found] + [
        p.name for p in by_name.values()
    ]
    if lone:
        say(f"Left out, for want of a partner of the same name: {', '.join(lone)}")
    return found


def calibrate_pairs(
    photos: Mapping[Scene, Path], grid: Grid, how: FrameSettings, name: str, folder: Path, seed: int
) -> CalibrationResult:
    """Register each photo to its cube, and fit the camera's response and a linear regression.

    Args:
        photos: The file of each scene's photo.
        grid: The scenes' band centres, in nm.
        how: What the photos' files leave open.
        name: The camera's, by which its registered photos are known.
        folder: The run's, which gets the registered pairs.
        seed: The run's.
    """
    pairs, failures, camera = [], {}, None
    for scene, photo in track(list(photos.items()), "Registering"):
        image, own = read_photo(photo, how, grid)
        camera = camera or dataclasses.replace(own, name=name)
        require(
            (own.names, own.encoding) == (camera.names, camera.encoding),
            f"{photo}: its channels or encoding differ from the other photos'",
        )
        cube = scene.load()
        try:
            pairs.append(_pair(scene, cube, image, camera, folder))
        except InputError as error:
            failures[scene.name] = str(error)
            say(f"{photo.name} is left out: {error}")
    if not (pairs and camera):
        raise InputError(f"no photo could be registered: {next(iter(failures.values()))}")

    blurred = [basis.compress(*(pair.blurred[fold] for pair in pairs)) for fold in range(_FOLDS)]
    responses, held_out_error = fit_response(blurred, positive=camera.encoding.transfer == "linear")
    reflectance = cube.quantity != "radiance"
    camera = dataclasses.replace(
        camera,
        responses=np.float32(responses),
        lit=reflectance,
        target="reflectance" if reflectance else "radiance",
    )
    fitted = basis.compress(*(part for pair in pairs for part in pair.sharp[:-1]))
    vectors = basis.svd_basis(fitted.spectra, min(responses.shape))
    alone = Linear(inputs.coefficients(responses, vectors).matrix @ vectors.T)
    found = {
        "reconstructor": "regression",
        "calibration": {
            "held_out_error": held_out_error,
            "pairs": {p.scene.name: p.facts | _residuals(p, responses) for p in pairs},
            "left_out": failures,
        },
        "summary": f"Fitted on three quarters of the pixels of {len(pairs)} registered pairs, and "
        "tested on the real photos in the blocks that were held out.",
    }
    system = System(camera, Linear(basis.regress(fitted)), Origin(seed=seed))
    tested = [pair.scene for pair in pairs]
    return CalibrationResult(system, tested, found, {"basis": System(camera, alone)})


def _pair(scene: Scene, cube: Cube, image: np.ndarray, camera: Camera, folder: Path) -> _Pair:
    """Register one photo, and write it beside its cube."""
    values, known = np.asarray(cube.values), None if cube.mask is None else np.asarray(cube.mask)
    homography, matches, residual = register(image, values, known)
    readings, mask = warp(image, homography, values.shape)
    blown = np.float32(image.max(axis=-1, keepdims=True) >= SATURATED)
    mask &= warp(blown, homography, values.shape, order=1)[0][..., 0] == 0
    mask &= True if known is None else known

    rows, cols = np.indices(mask.shape) // min(_BLOCK, min(mask.shape) // 4)
    folds = (2 * rows + cols) % _FOLDS
    interior = ndimage.binary_erosion(mask, iterations=round(3 * _BLUR))
    require(
        len(np.unique(folds[interior])) == _FOLDS, "too little of it overlaps its cube unsaturated"
    )
    soft = [ndimage.gaussian_filter(each, (_BLUR, _BLUR, 0)) for each in (values, readings)]

    def by_fold(spectra: np.ndarray, seen: np.ndarray, where: np.ndarray) -> list[basis.Pairs]:
        chosen = (where & (folds == fold) for fold in range(_FOLDS))
        return [basis.compress(basis.Pairs(spectra[pixels], seen[pixels])) for pixels in chosen]

    path, photo = (folder / name for name in pair_files(scene.name))
    write_cube(path, dataclasses.replace(cube, mask=mask))
    write_array(photo, encode(dataclasses.replace(camera.encoding, bits=None), readings))

    def held_out() -> Cube:
        return dataclasses.replace(read_cube(path), mask=mask & (folds == _FOLDS - 1))

    taken = Photo(
        camera.name, functools.partial(file_digest, photo), functools.partial(np.load, photo)
    )
    facts = {
        "homography": homography.tolist(),
        "matches": matches,
        "match_residual": residual,
        "used": float(mask.mean()),
    }
    blurred, sharp = by_fold(soft[0], soft[1], interior), by_fold(values, readings, mask)
    return _Pair(Scene(scene.name, scene.digest, held_out, (taken,)), blurred, sharp, facts)


def _residuals(pair: _Pair, responses: np.ndarray) -> dict[str, float]:
    """Measure how well the response explains one pair, and the gain that would explain it best."""
    spectra, readings = basis.compress(*pair.sharp)
    predicted = spectra @ responses.T
    return {
        "residual": float(np.linalg.norm(predicted - readings) / np.linalg.norm(readings)),
        "gain": float(np.vdot(predicted, readings) / np.vdot(predicted, predicted)),
    }
