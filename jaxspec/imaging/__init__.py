"""Forward models: from a cube to what a camera records."""

from jaxspec.imaging.camera import Camera, build_camera, capture, linearise, sense
from jaxspec.imaging.encoding import Encoding, decode, encode
from jaxspec.imaging.exposure import MAX_EXPOSURE, auto_exposure, channel_responses
from jaxspec.imaging.mosaic import apply_tile, demosaic
from jaxspec.imaging.noise import Noise, Signal, add_noise, noise_for_snr
from jaxspec.imaging.pipeline import Pipeline

__all__ = [
    "MAX_EXPOSURE",
    "Camera",
    "Encoding",
    "Noise",
    "Pipeline",
    "Signal",
    "add_noise",
    "apply_tile",
    "auto_exposure",
    "build_camera",
    "capture",
    "channel_responses",
    "decode",
    "demosaic",
    "encode",
    "linearise",
    "noise_for_snr",
    "sense",
]
