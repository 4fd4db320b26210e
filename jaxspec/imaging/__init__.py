"""Forward models: from a cube to what a camera records."""

from jaxspec.imaging.camera import Camera, build_camera, capture, sense
from jaxspec.imaging.encoding import Encoding, decode, encode
from jaxspec.imaging.exposure import MAX_EXPOSURE, auto_exposure, channel_responses
from jaxspec.imaging.mosaic import apply_tile
from jaxspec.imaging.noise import Noise, Signal, add_noise, noise_for_snr

__all__ = [
    "MAX_EXPOSURE",
    "Camera",
    "Encoding",
    "Noise",
    "Signal",
    "add_noise",
    "apply_tile",
    "auto_exposure",
    "build_camera",
    "capture",
    "channel_responses",
    "decode",
    "encode",
    "noise_for_snr",
    "sense",
]
