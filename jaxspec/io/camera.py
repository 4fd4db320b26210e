"""A camera as the content of camera.json."""

import dataclasses
import json
from typing import Any

import numpy as np

from jaxspec.errors import require
from jaxspec.imaging import Camera, Encoding, Noise, Pipeline, Spread
from jaxspec.imaging.mosaic import ActiveArea
from jaxspec.io.hdf5 import frozen

_REQUIRED = (
    "wavelengths",
    "names",
    "responses",
    "tile",
    "exposure",
    "parts",
    "noise",
    "encoding",
    "target",
)
_FIELDS = *_REQUIRED, "lit", "pipeline", "name", "clips", "active_area", "shots", "unused"
_OF_A_CHART = "stray", "doubt"
_PARTS = {"noise": Noise, "encoding": Encoding, "pipeline": Pipeline, "active_area": ActiveArea}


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
    content = {key: getattr(camera, key) for key in _FIELDS} | {
        "noise": {name: np.asarray(level).item() for name, level in vars(camera.noise).items()},
        "psf": camera.spread.psf,
        "crosstalk": np.asarray(camera.spread.crosstalk or 0.0).item(),
    }
    content |= {key: vars(camera)[key] for key in _OF_A_CHART if vars(camera)[key] is not None}
    if function := camera.function:
        content["function"] = [function.name, function.size, function.crops, function.sketch()]
    return json.loads(json.dumps(content, default=_plain))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else dataclasses.asdict(value)


def camera_from_json(content: dict[str, Any]) -> Camera:
    """Undo `camera_to_json`. Keys that a file lacks take the values that it was made with."""
    fields = {key: frozen(content[key]) for key in _FIELDS if key in content or key in _REQUIRED}
    for key, kind in _PARTS.items():
        if fields.get(key):
            fields[key] = kind(**{name: frozen(value) for name, value in fields[key].items()})
    fields["responses"] = np.array(fields["responses"], np.float32)
    fields |= {key: np.array(fields[key]) for key in ("tile", "exposure") if np.ndim(fields[key])}
    fields |= {key: np.array(content[key], np.float32) for key in _OF_A_CHART if key in content}
    fields.setdefault("clips", False)
    spread = Spread.of(content.get("psf") or 0.0, content.get("crosstalk", 0.0))
    camera = Camera(**fields, spread=spread)
    require(
        camera.responses.shape == (len(camera.names), len(camera.wavelengths)),
        "responses must have a row for each name and a column for each wavelength",
    )
    return camera
