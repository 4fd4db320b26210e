"""A cube in a TIFF file, with what GDAL, ImageJ, OME or our own writer say of it."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.errors import require
from jaxspec.io import gdal, tiff
from jaxspec.io.cubes.contents import Contents
from jaxspec.io.wavelengths import bands_in_nm, named_wavelengths, to_nm


def open_tiff(path: Path) -> Contents:
    """Open the cube in a TIFF file. Its values are tifffile's, as GDAL reads no stack of pages."""
    with tiff.open_tiff(path) as file:
        array, planes_first = tiff.tiff_array(file)
        require(len(array.shape) == 3, "has one band, as a frame or a map does, and is no cube")
        axes = "bhw" if planes_first else "hwb"
        description = (file.shaped_metadata or [{}])[0]
        listed = description.get("wavelengths")
        labels = (file.imagej_metadata or {}).get("Labels")
        labels = labels or re.findall(r'<Channel [^>]*Name="([^"]*)"', file.ome_metadata or "")
        # tifffile writes any array as pages, whichever of its axes holds the bands.
        any_array = file.series[0].kind == "shaped" and len(file.pages) > 1
        with gdal.dataset(path, "GTiff") as raster:
            masked = [flag.name for flag in raster.mask_flag_enums[0]] == ["per_dataset"]
            contents = Contents(
                "TIFF",
                array,
                axes=None if any_array and planes_first and not listed else axes,
                usual_axes=axes,
                wavelengths=to_nm(listed) if listed else named_wavelengths(labels),
                scale=tiff.packed_range(file.pages.first),
                is_image=True,
                mask=raster.read_masks(1) if masked else None,
                no_data=() if raster.nodata is None else (raster.nodata,),
                georeference=gdal.georeference(raster),
            ).with_notes(description | raster.tags())
            is_one_image = raster.count == array.shape[axes.index("b")]
            return _with_band_tags(contents, raster) if is_one_image else contents


def _with_band_tags(contents: Contents, raster: Any) -> Contents:
    """Add what GDAL says of each band."""
    tags = [
        {key.lower(): text for key, text in (raster.tags(n) | raster.tags(n, "IMAGERY")).items()}
        for n in raster.indexes
    ]

    def of_each_band(key: str) -> np.ndarray | None:
        texts = [band.get(key) for band in tags]
        return np.array(texts, float) if all(texts) else None

    nm, fwhm = contents.wavelengths, None
    if (centres := of_each_band("central_wavelength_um")) is not None:
        nm, fwhm = bands_in_nm(centres, of_each_band("fwhm_um"))
    if (centres := of_each_band("wavelength")) is not None:
        units = (raster.tags() | tags[0]).get("wavelength_units", "")
        nm, widths = bands_in_nm(centres, of_each_band("fwhm"), units)
        fwhm = fwhm if widths is None else widths
    contents = contents._replace(
        wavelengths=named_wavelengths(filter(None, raster.descriptions)) if nm is None else nm,
        fwhm=fwhm,
        offsets=np.array(raster.offsets),
        good_bands=np.array([float(band.get("bbl", 1)) != 0 for band in tags]),
    )
    gains = np.array(raster.scales)
    return contents.with_gains(gains) if np.any(gains != 1) else contents
