"""RGB cameras by name."""

import dataclasses
import difflib

import numpy as np

from jaxspec.datasets import published, standards
from jaxspec.errors import InputError, require
from jaxspec.imaging import Camera, Encoding, build_camera
from jaxspec.spectra import Curves, Grid

_DATABASES = {"camspec": published.camspec, "rawtoaces": published.rawtoaces}
_EIGHT_BITS = Encoding(bits=8)


def load_camera(name: str, grid: Grid) -> Camera:
    """A noiseless camera that stores linear 8-bit images, under a flat illuminant."""
    if name.lower() == "cie1964":
        observer = standards.observer("CIE 1964 10 Degree Standard Observer", grid)
        sums = np.sum(observer.values, axis=1, keepdims=True)
        require(sums.all(), "the CIE observer is blind at these wavelengths")
        parts = tuple((f"CIE 1964 {channel}",) for channel in observer.names)
        responses = (observer.values / sums).astype(np.float32)
        return Camera(responses, grid, observer.names, encoding=_EIGHT_BITS, parts=parts)
    channels = standards.nikon_5100() if name.lower() == "nikon5100" else _from_database(name)
    return build_camera(channels.resample(grid), encoding=_EIGHT_BITS)


def _from_database(name: str) -> Curves:
    database, _, model = name.partition(":")
    require(
        database.lower() in _DATABASES,
        "no such camera or run folder; choose cie1964, nikon5100, camspec:MODEL or rawtoaces:MODEL",
    )
    curves = _DATABASES[database.lower()]("use --camera nikon5100, which is built in")
    models = [channel.removesuffix(" R") for channel in curves.names[::3]]
    for index, candidate in enumerate(models):
        if _letters(candidate) == _letters(model):
            channels = curves.take(range(3 * index, 3 * index + 3))
            return dataclasses.replace(channels, names=("R", "G", "B"))
    nearest = ", ".join(difflib.get_close_matches(model, models, n=4, cutoff=0))
    raise InputError(f"no such model; the nearest are {nearest}")


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
