"""Forward models: from a cube to what a camera records."""

from jaxspec.imaging.camera import Camera, build_camera, capture, sense
from jaxspec.imaging.encoding import Encoding, decode, encode
from jaxspec.imaging.exposure import MAX_EXPOSURE, auto_exposure, channel_responses
from jaxspec.imaging.mosaic import mosaic, sensing_matrix
from jaxspec.imaging.noise import Noise, add_noise, noise_for_snr

__all__ = [
    "MAX_EXPOSURE",
    "Camera",
    "Encoding",
    "Noise",
    "add_noise",
    "auto_exposure",
    "build_camera",
    "capture",
    "channel_responses",
    "decode",
    "encode",
    "mosaic",
    "noise_for_snr",
    "sense",
    "sensing_matrix",
]
