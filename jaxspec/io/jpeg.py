"""Real JPEG compression, the one step of a camera that runs on the host."""

import imagecodecs
import jax
import numpy as np

from jaxspec.imaging import Camera, capture
from jaxspec.spectra import Cube


def simulate(camera: Camera, cube: Cube, key: jax.Array) -> np.ndarray:
    """Record a scene by `capture`, and then as JPEG with 4:2:0 chroma if the camera stores that."""
    stored = np.asarray(capture(camera, cube, key))
    if camera.encoding.jpeg is None:
        return stored
    codes = np.rint(255 * stored).astype(np.uint8)
    compressed = imagecodecs.jpeg8_encode(codes, camera.encoding.jpeg, subsampling="420")
    return imagecodecs.jpeg8_decode(compressed) / np.float32(255)
