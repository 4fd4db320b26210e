"""What the MATLAB files of NTIRE, ICVL and Harvard leave to their documentation."""

from pathlib import Path

import numpy as np

from jaxspec.errors import require
from jaxspec.io.cubes.contents import Contents
from jaxspec.io.cubes.variables import Variables
from jaxspec.io.files import read_text
from jaxspec.levels import OUTLIER

HARVARD_CALIBRATION = "calib.txt"

_HARVARD_BANDS = np.arange(420.0, 721, 10)
_ICVL_SCALE = 4095.0


def as_published(contents: Contents, path: Path, name: str, variables: Variables) -> Contents:
    """Recognise a data set by its variables' names, and add what is known of it."""
    radiance, bands = contents._replace(quantity="radiance"), contents.band_count
    if name == "cube" and "norm_factor" in variables:  # NTIRE
        return radiance
    if name == "rad" and "7.3" in contents.format and contents.array.dtype.itemsize > 1:
        peak = contents.array[:, :, bands // 2 : bands // 2 + 1].max()
        if OUTLIER < peak < _ICVL_SCALE + 2:
            return radiance._replace(scale=_ICVL_SCALE)
    harvard = name == "ref" and "lbl" in variables and bands == len(_HARVARD_BANDS)
    return _harvard(radiance, path) if harvard and contents.wavelengths is None else contents


def _harvard(contents: Contents, path: Path) -> Contents:
    """Read a Harvard scene, with its peak as full scale, since its unit is arbitrary."""
    sensitivity = np.ones_like(_HARVARD_BANDS)
    if (calibration := path.with_name(HARVARD_CALIBRATION)).exists():
        sensitivity = np.array(read_text(calibration).replace(",", " ").split(), float)
        require(
            sensitivity.shape == _HARVARD_BANDS.shape and np.all(sensitivity > 0),
            f"the {HARVARD_CALIBRATION} beside it must hold 31 sensitivities above zero",
        )
    values = contents.array[()]
    known = np.isfinite(values)
    if np.shape(contents.mask) == contents.size:
        known &= contents.mask[..., None] != 0
    peak = float(np.max(values.max(axis=(0, 1), where=known, initial=0) / sensitivity))
    return contents._replace(
        array=values, wavelengths=_HARVARD_BANDS, gains=1 / sensitivity, scale=peak or 1.0
    )
