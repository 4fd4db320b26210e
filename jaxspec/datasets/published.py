"""The published filter and camera catalogues: where each is, and how it is laid out."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxspec.datasets.download import GITHUB, Source, fetch, pinned
from jaxspec.io.curves import Curve, read_table
from jaxspec.spectra import Curves, as_grid, even_grid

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


def roscolux(instead: str = _INSTEAD) -> Curves:
    """Load Rosco's gels. A row is a label, a first wavelength, a step and the transmittances."""
    [path] = fetch("roscolux", [ROSCOLUX], instead)
    # LUX_321 is shifted by one sample in the source.
    rows = [row for row in csv.reader(_lines(path)) if row[0] != "LUX_321"]
    values = np.array([row[3:] for row in rows], float)
    first, step = map(float, rows[0][1:3])
    grid = as_grid(first + step * np.arange(values.shape[1]))
    return Curves(values, grid, tuple(row[0] for row in rows))


def lee(instead: str = _INSTEAD) -> Curves:
    """Load LEE's gels, which are the entries of a larger list that have a spectrum."""
    [path] = fetch("lee", [LEE], instead)
    gels = {
        code: gel for code, gel in json.loads(path.read_bytes())["filters"].items() if gel["sd"]
    }
    samples = list(next(iter(gels.values()))["sd"])
    values = np.array([[gel["sd"][sample] for sample in samples] for gel in gels.values()], float)
    names = tuple(f"{code} {gel['name']}" for code, gel in gels.items())
    return Curves(values, as_grid(map(float, samples)), names)


def camspec(instead: str = _INSTEAD) -> Curves:
    """Load the channels of 28 cameras (Jiang et al., 2013).

    Each has a name, then a line each for R, G and B.
    """
    [path] = fetch("camspec", [CAMSPEC], instead)
    lines = _lines(path)
    values = np.array([line.split() for n, line in enumerate(lines) if n % 4], float)
    return Curves(values, even_grid(400.0, 720.0, 10.0), _channels(lines[::4]))


def rawtoaces(instead: str = _INSTEAD) -> Curves:
    """Load the channels of 52 cameras, from the Academy Software Foundation."""
    pins = pinned("rawtoaces.sha256")
    sources = [Source(f"rawtoaces/{name}", f"{_RAWTOACES}/{name}", pin) for name, pin in pins]
    paths = fetch("rawtoaces", sources, instead)
    tables = [json.loads(path.read_bytes())["spectral_data"]["data"]["main"] for path in paths]
    values = np.concatenate([np.array(list(table.values()), float).T for table in tables])
    cameras = [path.stem.removesuffix("_380_780_5").replace("_", " ") for path in paths]
    return Curves(values, as_grid(map(float, tables[0])), _channels(cameras))


def thorlabs() -> list[Curve]:
    """Load Thorlabs's filters by part number. Its mirrors, made for 45 degrees, are left out."""
    return _scilightcon("THORLABS", "thorlabs")


def edmund() -> list[Curve]:
    """Load Edmund Optics's edge filters, named as in "Long-pass 500 nm"."""
    kinds = {"lp": "Long-pass", "sp": "Short-pass"}
    curves = _scilightcon("EO", "EO")
    return [each._replace(name=f"{kinds[each.name[:2]]} {each.name[3:-2]} nm") for each in curves]


def _scilightcon(maker: str, folder: str) -> list[Curve]:
    prefix = f"transmission_{maker}_"
    sources = [
        Source(f"scilightcon/{name}", f"{_SCILIGHTCON}/{folder}/{name}", pin)
        for name, pin in pinned("scilightcon.sha256")
        if name.startswith(prefix)
    ]
    paths = fetch(f"the filters of {folder}", sources, _INSTEAD)
    return [read_table(p).curves[0]._replace(name=p.stem.removeprefix(prefix)) for p in paths]


def ntire2022_camera() -> Curves:
    """Load the quantum efficiencies of NTIRE 2022's camera. It uses the first of two greens."""
    [path] = fetch("NTIRE 2022's camera", [NTIRE2022], "use `camera` ntire-real, which is built in")
    wavelengths, red, green, _, blue = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    return Curves(np.array([red, green, blue]), as_grid(wavelengths), ("R", "G", "B"))


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in path.read_text("utf-8").splitlines() if line.strip()]


def _channels(cameras: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{camera} {channel}" for camera in cameras for channel in "RGB")
