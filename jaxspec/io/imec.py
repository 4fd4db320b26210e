"""The calibration files of imec's snapshot mosaic sensors, in their three schemas."""

import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element

import defusedxml
import defusedxml.ElementTree
import numpy as np

from jaxspec.defaults import MAX_TILE_SIDE
from jaxspec.errors import InputError, require, within
from jaxspec.imaging.mosaic import ActiveArea
from jaxspec.io.files import reading
from jaxspec.io.limits import MAX_TABLE_BYTES
from jaxspec.spectra import Curves

_OLDER_MATRIX = ".//spectral_correction_info"
_FALSE = "false", "0"
_SUITABILITY = {"rgb": 0, "irradiance": 1}  # Of a matrix, by its type. Any other gives reflectance.


@dataclasses.dataclass(frozen=True)
class Correction:
    """The maker's matrix from a tile's readings to virtual bands.

    Attributes:
        wavelengths: The virtual bands' centres, in nm.
        matrix: (virtual bands, channels).
    """

    wavelengths: np.ndarray
    matrix: np.ndarray


@dataclasses.dataclass(frozen=True)
class FilterSet:
    """The filters in front of the sensor, and the maker's correction behind them, if any."""

    filters: tuple[Curves, ...]
    correction: Correction | None = None


@dataclasses.dataclass(frozen=True)
class ImecSensor:
    """What a calibration file says.

    Attributes:
        responses: Each band's quantum efficiency, without any filter, in the order of the tile's
            rows.
        unselected: The bands that the maker found unfit for use.
        tile: The band at each cell, from the top left pixel of the active area.
        area: The pixels that have filters.
        bits: Of its frames.
        full_well: In electrons, if it is stated.
        range: The first and last wavelength that it is made for, in nm.
        filters: Those that are built into the camera.
        filter_sets: By name, further filters of which the camera has one set. The name is empty if
            the file offers no choice.
    """

    responses: Curves
    unselected: tuple[int, ...]
    tile: np.ndarray
    area: ActiveArea
    bits: int
    full_well: float | None
    range: tuple[float, float]
    filters: tuple[Curves, ...]
    filter_sets: dict[str, FilterSet]


def is_imec(path: str | Path) -> bool:
    """Check whether a file is named as a calibration file is."""
    return Path(path).suffix.lower() == ".xml"


def read_imec(path: str | Path) -> ImecSensor:
    """Read a calibration file. Entities are refused, not expanded."""
    with reading(path):
        require(Path(path).stat().st_size <= MAX_TABLE_BYTES, "is too large for a calibration file")
        try:
            root = defusedxml.ElementTree.fromstring(Path(path).read_bytes())
        except defusedxml.DefusedXmlException:
            raise InputError("declares XML entities, which no calibration file needs") from None
        require(
            root.tag == "sensor_calibration",
            f"holds <{root.tag}>, not the <sensor_calibration> of an imec sensor; for other "
            "cameras, give a table of curves",
        )
        return _sensor(root)


def _sensor(root: Element) -> ImecSensor:
    zones = root.findall(".//filter_zone") or root.findall("filter_info")
    layouts = [zone.get("layout", "").upper() for zone in zones]
    require(layouts == ["MOSAIC"], f"its filters are {' and '.join(layouts)}, not one MOSAIC")
    [zone] = zones
    sensor = _child(root, "sensor_info")
    rows, cols = (int(_number(zone, f"pattern_{side}")) for side in ("height", "width"))
    require(
        min(rows, cols) >= 1 and max(rows, cols) <= MAX_TILE_SIDE,
        f"its tile is {rows} x {cols}, and a side may be 1 to {MAX_TILE_SIDE}",
    )
    sizes = _number(zone, "filter_height"), _number(zone, "filter_width")
    require(sizes == (1, 1), "its filters are larger than a pixel, which is not modelled")
    bands = {
        int(band.get("index") or band.get("pattern_position_index") or -1): band
        for band in zone.findall("bands/band")
    }
    indices = range(rows * cols)
    require(
        sorted(bands) == list(indices),
        f"its bands are not numbered 0 to {indices[-1]}, as a {rows} x {cols} tile needs",
    )
    values = [_numbers(bands[n], "response", "response_composition") for n in indices]
    unselected = tuple(n for n in indices if bands[n].get("selected", "").lower() in _FALSE)
    require(len(unselected) < len(bands), "none of its bands is selected")
    area = ActiveArea(
        *(int(_number(sensor, f"{side}_px", side)) for side in ("height", "width")),
        *(
            int(_number(zone, f"filter_area/{n}"))
            for n in ("offset_y", "offset_x", "height", "width")
        ),
    )
    bits = int(_number(root, ".//bit_depth", ".//input_bpp"))
    within("bits", bits, 8, 16)
    built_in = root.findall("system_info/optical_components/*") + zone.findall("rejection_filter")
    return ImecSensor(
        _curves(_child(root, ".//calibration_info"), values, map(str, indices)),
        unselected,
        np.reshape(indices, (rows, cols)),
        area,
        bits,
        float(sensor.findtext("full_well_capacity_e") or 0) or None,
        (_number(zone, "spectral_range_start_nm"), _number(zone, "spectral_range_end_nm")),
        _filters(built_in),
        _filter_sets(root, len(indices)),
    )


def _filter_sets(root: Element, channels: int) -> dict[str, FilterSet]:
    """List a file's sets of filters.

    Of the matrices for the same filters, the first that gives reflectance stands for all.
    """
    by_filters: dict[tuple[str, ...], list[Element]] = {}
    for matrix in root.findall(".//correction_matrix") or root.findall(_OLDER_MATRIX):
        filters = _filters(matrix.findall("optical_components/*"))
        by_filters.setdefault(tuple(curve.names[0] for curve in filters), []).append(matrix)
    sets = {}
    for matrices in by_filters.values():
        matrix = max(matrices, key=_suitability)
        name = matrix.findtext("name", "").strip() if len(by_filters) > 1 else ""
        filters = _filters(matrix.findall("optical_components/*"))
        sets[name] = FilterSet(filters, _correction(matrix, channels))
    return sets or {"": FilterSet(())}


def _suitability(matrix: Element) -> int:
    return _SUITABILITY.get(matrix.findtext("type", "").strip().lower(), len(_SUITABILITY))


def _correction(matrix: Element, channels: int) -> Correction | None:
    """Read a matrix, if it takes these channels to bands, and not to colours."""
    names = "coefficients", "custom_spectral_correction"
    bands = [band for band in matrix.findall("virtual_bands/*") if _first(band, *names) is not None]
    rows = [_numbers(band, *names) for band in bands]
    if not (_suitability(matrix) and len(rows) > 1 and all(len(row) == channels for row in rows)):
        return None
    return Correction(np.array([_number(band, "wavelength_nm") for band in bands]), np.array(rows))


def _filters(components: list[Element]) -> tuple[Curves, ...]:
    """Read the filters, less any lamp among them: the white frame tells its light better."""
    return tuple(
        _curves(
            part,
            [_numbers(part, "response", "filter_response")],
            [(part.findtext("tag") or part.findtext("type") or "filter").strip()],
        )
        for part in components
        if part.findtext("type") != "source"
    )


def _curves(axis: Element, values: list[np.ndarray], names: Iterable[str]) -> Curves:
    """Make curves, whose wavelengths are listed or else evenly spaced between two ends."""
    if axis.find("sample_points_nm") is not None:
        wavelengths = _numbers(axis, "sample_points_nm")
    else:
        kinds = "wavelength", "wavelength_range", "measurement_range"
        first, last = (_number(axis, *(f"{k}_{end}_nm" for k in kinds)) for end in ("start", "end"))
        wavelengths = np.linspace(first, last, len(values[0]))
    require(
        all(len(row) == len(wavelengths) for row in values),
        f"a response does not have a value for each of its {len(wavelengths)} wavelengths",
    )
    return Curves(np.array(values).clip(0), wavelengths, names)


def _first(parent: Element, *names: str) -> Element | None:
    return next((child for name in names if (child := parent.find(name)) is not None), None)


def _child(parent: Element, *names: str) -> Element:
    if (child := _first(parent, *names)) is None:
        raise InputError(f"its <{parent.tag}> has no <{names[0].rpartition('/')[2]}>")
    return child


def _numbers(parent: Element, *names: str) -> np.ndarray:
    element = _child(parent, *names)
    words = re.findall(r"[^\s,]+", element.get("values") or "".join(element.itertext()))
    numbers = np.array(words, float)
    stated = int(element.get("nr_elements", len(words)))
    require(
        0 < len(numbers) == stated and np.isfinite(numbers).all(),
        f"a <{element.tag}> does not hold the {stated or 1} numbers that it should",
    )
    return numbers


def _number(parent: Element, *names: str) -> float:
    return float(_numbers(parent, *names)[0])
