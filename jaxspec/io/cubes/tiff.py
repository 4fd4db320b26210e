"""A cube in a TIFF file, with what GDAL, ImageJ, OME or our own writer say of it."""

import dataclasses
import re
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.io import gdal, tiff
from jaxspec.io.cubes.contents import Contents, stated_quantity
from jaxspec.io.wavelengths import named_wavelengths, to_nm, widths_in_nm


def open_tiff(path: Path) -> Contents:
    """Open the cube in a TIFF file. Its values are tifffile's, as GDAL reads no stack of pages."""
    with tiff.open_tiff(path) as file:
        (array, planes_first), page = tiff.tiff_array(file), file.pages.first
        # tifffile writes any array as pages, whichever of its axes holds the bands.
        shaped = (file.shaped_metadata or [{}])[0]
        any_array = file.series[0].kind == "shaped" and len(file.pages) > 1
        labels = (file.imagej_metadata or {}).get("Labels", ())
        labels = labels or re.findall(r'<Channel [^>]*Name="([^"]*)"', file.ome_metadata or "")
        axes, listed = "bhw" if planes_first else "hwb", shaped.get("wavelengths")
        contents = Contents(
            "TIFF",
            array,
            axes=None if any_array and planes_first and not listed else axes,
            usual_axes=axes,
            wavelengths=to_nm(np.array(listed, float)) if listed else named_wavelengths(labels),
            scale=tiff.packed_range(page),
            is_image=True,
        )
    with gdal.dataset(path, "GTiff") as opened:
        tags = shaped | opened.tags()
        masked = [flag.name for flag in opened.mask_flag_enums[0]] == ["per_dataset"]
        contents = dataclasses.replace(
            contents,
            mask=opened.read_masks(1) if masked else None,
            no_data=() if opened.nodata is None else (opened.nodata,),
            quantity=stated_quantity(tags.get("quantity")),
            georeference=gdal.georeference(opened),
            in_sequence="sequence" in tags,
        )
        is_one_image = opened.count == array.shape[axes.index("b")]
        return _with_band_tags(contents, opened) if is_one_image else contents


def _with_band_tags(contents: Contents, opened: Any) -> Contents:
    """Add what GDAL says of each band."""
    tags = [opened.tags(n) | opened.tags(n, "IMAGERY") for n in opened.indexes]
    tags = [{key.lower(): text for key, text in band.items()} for band in tags]

    def each_band(name: str) -> np.ndarray | None:
        return (
            np.array([band[name] for band in tags], float) if all(name in t for t in tags) else None
        )

    nm, fwhm = contents.wavelengths, None
    units = (opened.tags() | tags[0]).get("wavelength_units", "")
    for centres, widths in (("central_wavelength_um", "fwhm_um"), ("wavelength", "fwhm")):
        if (listed := each_band(centres)) is not None:
            nm = to_nm(listed, units if centres == "wavelength" else "")
            stated = widths_in_nm(each_band(widths), listed, nm)
            fwhm = fwhm if stated is None else stated
    gains, offsets = np.array(opened.scales), np.array(opened.offsets)
    contents = dataclasses.replace(
        contents,
        wavelengths=named_wavelengths(filter(None, opened.descriptions)) if nm is None else nm,
        fwhm=fwhm,
        offsets=offsets,
        good_bands=np.array([float(band.get("bbl", 1)) != 0 for band in tags]),
    )
    return contents.with_gains(gains, offsets) if np.any(gains != 1) else contents
