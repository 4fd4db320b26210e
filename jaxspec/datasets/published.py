"""The published filter and camera catalogues: where each is, and how it is laid out."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxspec.datasets.download import GITHUB, Source, fetch, pinned
from jaxspec.io.curves import Curve, read_table
from jaxspec.spectra import Curves

_INSTEAD = "use `filters` generic, which is built in"

ROSCOLUX = Source(
    "roscolux/roscolux.csv",
    f"{GITHUB}/wetadigital/physlight/4403821777cfa538c3fce3a46b12e682a24e07ac"
    "/docs/tex/figures_src/data/rosco/roscolux.csv",
    "dd63af61988871b31cfc640265d1d82abae4ee74d072d4526521b4d8c00a8241",
)
LEE = Source(
    "lee/filters.json",
    f"{GITHUB}/eosti/color-filter-sds/522b564cdecf305529073c4b332c618822c07634"
    "/dataset/filters.json",
    "a0a62eb14201c694645b4df733dfad424e69bf0e8c6e374fb310e54a1b790b54",
)
CAMSPEC = Source(
    "camspec/camspec_database.txt",
    "https://zenodo.org/api/records/3245883/files/camspec_database.txt/content",
    "32a2700478d4f2b61d7018efebb399ad4f89a152f64a46831b58c1e44c2a8db2",
)
NTIRE2022 = Source(
    "ntire2022/RGB_Camera_QE.csv",
    f"{GITHUB}/boazarad/NTIRE2022_spectral/5eaa8ae82ba56f253ea5e64f7375115b460d6236"
    "/resources/RGB_Camera_QE.csv",
    "00bfb06fc8a957084ec99f69821452adc78abe5c2b801c9ed717d312eab256d9",
)
_SCILIGHTCON = (
    f"{GITHUB}/light-conversion-public/scilightcon/0754c5180023052193e128a9c65dc8f1e1af2df6"
    "/scilightcon/datasets/data"
)
_RAWTOACES = (
    f"{GITHUB}/AcademySoftwareFoundation/rawtoaces-data"
    "/e9b8503cf8a0641f40e5345d9757bde60c15f423/data/camera"
)


def roscolux() -> Curves:
    """Load Rosco's gels. A row is a label, a first wavelength, a step and the transmittances."""
    [path] = fetch("roscolux", [ROSCOLUX], _INSTEAD)
    table = np.loadtxt(path, str, delimiter=",", comments=None, encoding="utf-8")
    table = table[table[:, 0] != "LUX_321"]  # It is shifted by one sample in the source.
    return Curves(table[:, 3:].astype(float), range(360, 741, 20), table[:, 0])


def lee() -> Curves:
    """Load LEE's gels, which are the entries of a larger list that have a spectrum."""
    [path] = fetch("lee", [LEE], _INSTEAD)
    gels = json.loads(path.read_bytes())["filters"]
    spectra = {f"{code} {gel['name']}": gel["sd"] for code, gel in gels.items() if gel["sd"]}
    return _from_json(list(spectra.values()), spectra)


def camspec(instead: str = _INSTEAD) -> Curves:
    """Load the channels of 28 cameras (Jiang et al., 2013).

    Each has a name, then a line each for R, G and B.
    """
    [path] = fetch("camspec", [CAMSPEC], instead)
    lines = path.read_text("utf-8").strip().splitlines()
    values = np.loadtxt([line for number, line in enumerate(lines) if number % 4])
    return Curves(values, range(400, 721, 10), _channels(lines[::4]))


def rawtoaces(instead: str = _INSTEAD) -> Curves:
    """Load the channels of 52 cameras, from the Academy Software Foundation."""
    paths = fetch("rawtoaces", pinned("rawtoaces", "rawtoaces", _RAWTOACES), instead)
    tables = [json.loads(path.read_bytes())["spectral_data"]["data"]["main"] for path in paths]
    cameras = (path.stem.removesuffix("_380_780_5").replace("_", " ") for path in paths)
    return _from_json(tables, _channels(cameras))


def thorlabs() -> list[Curve]:
    """Load Thorlabs's filters by part number. Its mirrors, made for 45 degrees, are left out."""
    return _scilightcon("THORLABS", "thorlabs")


def edmund() -> list[Curve]:
    """Load Edmund Optics's edge filters, named as in "Long-pass 500 nm"."""
    kinds = {"lp": "Long-pass", "sp": "Short-pass"}
    return [
        curve._replace(name=f"{kinds[curve.name[:2]]} {curve.name[3:-2]} nm")
        for curve in _scilightcon("EO", "EO")
    ]


def _scilightcon(maker: str, folder: str) -> list[Curve]:
    prefix = f"transmission_{maker}_"
    sources = pinned("scilightcon", "scilightcon", f"{_SCILIGHTCON}/{folder}", prefix)
    paths = fetch(f"the filters of {folder}", sources, _INSTEAD)
    return [read_table(p).curves[0]._replace(name=p.stem.removeprefix(prefix)) for p in paths]


def ntire2022_camera() -> Curves:
    """Load the quantum efficiencies of NTIRE 2022's camera. It uses the first of two greens."""
    [path] = fetch("NTIRE 2022's camera", [NTIRE2022], "use `camera` ntire-real, which is built in")
    wavelengths, red, green, _, blue = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    return Curves([red, green, blue], wavelengths, ("R", "G", "B"))


def _from_json(tables: list[dict[str, Any]], names: Iterable[str]) -> Curves:
    """Join tables that have, for each wavelength, a value or a list of one for each channel."""
    samples = list(tables[0])
    columns = [np.array([table[sample] for sample in samples], float) for table in tables]
    return Curves(np.column_stack(columns).T, np.array(samples, float), names)


def _channels(cameras: Iterable[str]) -> list[str]:
    return [f"{camera.strip()} {channel}" for camera in cameras for channel in "RGB"]
