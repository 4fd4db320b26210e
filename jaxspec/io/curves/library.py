"""ENVI spectral libraries."""

import math
from pathlib import Path

import numpy as np

from jaxspec.errors import require
from jaxspec.io.cubes.envi import open_envi
from jaxspec.io.curves.columns import Column
from jaxspec.io.envi import Header
from jaxspec.io.limits import MAX_CELLS

_USGS_GAP = -1e30  # Its libraries mark a missing value with less than this, and do not say so.


def library_columns(header: Header, path: Path) -> list[Column]:
    """Read each spectrum of a library, as a table's column would be read."""
    contents = open_envi(header, path)
    require(contents.wavelengths is not None, "its header has no 'wavelength' in nm or micrometres")
    require(math.prod(contents.array.shape) <= MAX_CELLS, f"has more than {MAX_CELLS:,} values")
    bands = np.flatnonzero(contents.live_bands())
    stored = contents.stored(np.s_[:, :], bands)
    wavelengths = np.asarray(contents.wavelengths)[bands]
    spectra = contents.calibrated(stored, bands)[:, 0].astype(float) / (contents.scale or 1)
    known = ~contents.missing(stored)[:, 0] & (spectra > _USGS_GAP)
    names = header.names("spectra names") or [""] * len(spectra)
    require(
        len(names) == len(spectra), f"has {len(names)} 'spectra names' for {len(spectra)} lines"
    )
    columns = []
    for name, values, has_value in zip(names, spectra, known, strict=True):
        require(has_value.sum() > 1, f"its spectrum {name} holds no data; remove it")
        columns.append(Column((name,) if name else (), wavelengths[has_value], values[has_value]))
    return columns
