"""GDAL, through rasterio: opening its files, and their place on the earth."""

import contextlib
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxspec.io import tiff
from jaxspec.io.envi import Header
from jaxspec.spectra import Georeference

SIDECARS = ".aux.xml", ".msk", ".ovr"
"""What GDAL and QGIS add to a file's name, for its statistics, its mask and its previews."""

_OPTIONS = {
    "GDAL_CACHEMAX": 2**26,  # Bytes. It would take a twentieth of all memory.
    "GDAL_DISABLE_READDIR_ON_OPEN": True,  # A batch would list its folder for each file.
}
_PLACING = "map info", "coordinate system string", "projection info"
_ONE_PIXEL = "ENVI\nsamples = 1\nlines = 1\nbands = 1\ndata type = 4\n"


@contextlib.contextmanager
def dataset(path: Path, driver: str, mode: str = "r", **profile: Any) -> Iterator[Any]:
    """Open a file with one of GDAL's drivers. A new file keeps all that it says within itself."""
    import rasterio  # Most commands need no GDAL.

    with rasterio.Env(GDAL_PAM_ENABLED=mode == "r", **_OPTIONS):
        unplaced = rasterio.errors.NotGeoreferencedWarning
        with warnings.catch_warnings(action="ignore", category=unplaced):
            # rasterio would take a relative name such as s3:a.tif for an address.
            raster = rasterio.open(path.absolute(), mode, driver=driver, **profile)
        with raster:
            yield raster


def profile_of(place: Georeference | None) -> dict[str, Any]:
    """Give the arguments of `dataset` that put a new file in this place."""
    import rasterio

    return (
        {"crs": place.crs or None, "transform": rasterio.Affine(*place.transform)} if place else {}
    )


def georeference(raster: Any) -> Georeference | None:
    """Read the place of an open dataset, if it has one."""
    if raster.transform.is_identity:
        return None
    return Georeference(raster.crs.to_wkt() if raster.crs else "", raster.transform[:6])


def tiff_georeference(path: Path) -> Georeference | None:
    """Read the place of a file, if it is a TIFF that has one."""
    if tiff.is_named(path):
        # GDAL cannot open every file that is named as a TIFF.
        with contextlib.suppress(OSError), dataset(path, "GTiff") as raster:
            return georeference(raster)
    return None


def envi_georeference(header: Header) -> Georeference | None:
    """Have GDAL read the fields of an ENVI header that place it.

    It is shown those alone, as it misreads much else that headers hold.
    """
    lines = [
        f"{key} = {{{' '.join(text.split())}}}\n"
        for key, text in header.fields.items()
        if key in _PLACING
    ]
    if not lines:
        return None
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "place.img")
        data.write_bytes(bytes(4))
        data.with_suffix(".hdr").write_text(_ONE_PIXEL + "".join(lines), "utf-8")
        with dataset(data, "ENVI") as raster:
            return georeference(raster)
