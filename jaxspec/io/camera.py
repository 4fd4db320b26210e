"""A camera as the content of camera.json."""

import dataclasses
from typing import Any

import numpy as np

from jaxspec.errors import require
from jaxspec.imaging import Camera, Encoding, Noise, Pipeline, Spread
from jaxspec.imaging.mosaic import ActiveArea, as_tile


def check_camera(camera: Camera) -> None:
    """Refuse a camera that would not come back from camera.json as it is."""
    for part in (camera, camera.noise, camera.encoding, camera.spread):
        require(
            type(part) in (Camera, Noise, Encoding, Spread),
            f"`camera`: a run folder holds no code, and so cannot keep your {type(part).__name__}",
        )
    require(
        np.size(camera.noise.read) == np.size(camera.noise.shot) == 1,
        "`camera`: a run folder keeps one level of noise for all channels",
    )


def camera_to_json(camera: Camera) -> dict[str, Any]:
    """Convert a camera to the content of camera.json."""
    return {
        "wavelengths": camera.wavelengths,
        "names": camera.names,
        "responses": np.asarray(camera.responses).tolist(),
        "tile": None if camera.tile is None else camera.tile.tolist(),
        "exposure": np.asarray(camera.exposure).tolist(),
        "parts": camera.parts,
        "noise": {name: np.asarray(level).item() for name, level in vars(camera.noise).items()},
        "encoding": dataclasses.asdict(camera.encoding),
        "target": camera.target,
        "lit": camera.lit,
        "pipeline": camera.pipeline and dataclasses.asdict(camera.pipeline),
        "name": camera.name,
        "psf": None if camera.spread.psf is None else camera.spread.psf.tolist(),
        "crosstalk": np.asarray(camera.spread.crosstalk or 0.0).item(),
        "clips": camera.clips,
        "active_area": camera.active_area and dataclasses.asdict(camera.active_area),
        "shots": camera.shots,
        "unused": camera.unused,
    }


def camera_from_json(content: dict[str, Any]) -> Camera:
    """Undo `camera_to_json`. Keys that a file lacks take the values that it was made with."""
    if pipeline := content.get("pipeline"):
        pipeline = Pipeline(**pipeline | {"tile": tuple(map(tuple, pipeline["tile"]))})
    camera = Camera(
        responses=np.array(content["responses"], np.float32),
        wavelengths=tuple(content["wavelengths"]),
        names=tuple(content["names"]),
        tile=None if content["tile"] is None else as_tile(content["tile"]),
        unused=tuple(content.get("unused", ())),
        noise=Noise(**content["noise"]),
        encoding=Encoding(**content["encoding"]),
        exposure=np.array(exposure)
        if isinstance(exposure := content["exposure"], list)
        else exposure,
        shots=content.get("shots", 1),
        parts=tuple(map(tuple, content["parts"])),
        target=content["target"],
        lit=content.get("lit", False),
        pipeline=pipeline,
        name=content.get("name", ""),
        spread=Spread.of(content.get("psf") or 0.0, content.get("crosstalk", 0.0)),
        clips=content.get("clips", False),
        active_area=ActiveArea(**area) if (area := content.get("active_area")) else None,
    )
    require(
        camera.responses.shape == (len(camera.names), len(camera.wavelengths)),
        "responses must have a row for each name and a column for each wavelength",
    )
    return camera
