"""Forward models: from a cube to what a camera records."""

from jaxspec.imaging.camera import Camera, build_camera, capture, linear_camera, linearise
from jaxspec.imaging.encoding import Encoding, decode, encode
from jaxspec.imaging.exposure import MAX_EXPOSURE, auto_exposure, channel_responses
from jaxspec.imaging.isp import Pipeline
from jaxspec.imaging.mosaic import apply_tile, demosaic
from jaxspec.imaging.noise import Noise, Signal, add_noise, noise_for_snr
from jaxspec.imaging.operator import Operator
from jaxspec.imaging.spread import Spread, gaussian_psf

__all__ = [
    "MAX_EXPOSURE",
    "Camera",
    "Encoding",
    "Noise",
    "Operator",
    "Pipeline",
    "Signal",
    "Spread",
    "add_noise",
    "apply_tile",
    "auto_exposure",
    "build_camera",
    "capture",
    "channel_responses",
    "decode",
    "demosaic",
    "encode",
    "gaussian_psf",
    "linear_camera",
    "linearise",
    "noise_for_snr",
]
