"""Design spectral cameras, and recover spectral cubes from their frames, in JAX.

    import jaxspec as js

    scenes = js.load_scenes("cave")
    found = js.design_camera(js.load_filters("roscolux"), scenes, tile=(2, 2), count=4)
    print(js.evaluate({"design": found}, scenes.test))

Names and submodules load on first use, so ``import jaxspec`` is instant.
"""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxspec import plot, tasks
    from jaxspec.datasets.cameras import load_camera
    from jaxspec.datasets.catalogues import load_filters, load_lights
    from jaxspec.datasets.scenes import load_library, load_scenes
    from jaxspec.design.coating import band_passes
    from jaxspec.design.strategies import GeneticSearch
    from jaxspec.errors import InputError
    from jaxspec.imaging import Camera, Noise, build_camera, linear_camera
    from jaxspec.io.cubes import read_cube, write_cube
    from jaxspec.reconstruct import System
    from jaxspec.specification import Requirements, Tolerances
    from jaxspec.spectra import VISIBLE, Cube, Curves
    from jaxspec.workflows.calibrate import calibrate_camera
    from jaxspec.workflows.demosaic import demosaic
    from jaxspec.workflows.design import design_camera
    from jaxspec.workflows.design.acquisition import Acquisition
    from jaxspec.workflows.evaluate import evaluate
    from jaxspec.workflows.fitting import fit_reconstructor
    from jaxspec.workflows.flat_field import flat_field
    from jaxspec.workflows.storage import load, save
    from jaxspec.workflows.train import train

__all__ = [
    "VISIBLE", "Acquisition", "Camera", "Cube", "Curves", "GeneticSearch", "InputError", "Noise",
    "Requirements", "System", "Tolerances", "band_passes", "build_camera", "calibrate_camera",
    "demosaic", "design_camera", "evaluate", "fit_reconstructor", "flat_field", "linear_camera",
    "load", "load_camera", "load_filters", "load_library", "load_lights", "load_scenes", "plot",
    "read_cube", "save", "tasks", "train", "write_cube",
]  # fmt: skip

_HOMES = {
    "datasets.cameras": ["load_camera"],
    "datasets.catalogues": ["load_filters", "load_lights"],
    "datasets.scenes": ["load_library", "load_scenes"],
    "design.coating": ["band_passes"],
    "design.strategies": ["GeneticSearch"],
    "errors": ["InputError"],
    "imaging": ["Camera", "Noise", "build_camera", "linear_camera"],
    "io.cubes": ["read_cube", "write_cube"],
    "reconstruct": ["System"],
    "specification": ["Requirements", "Tolerances"],
    "spectra": ["VISIBLE", "Cube", "Curves"],
    "workflows.calibrate": ["calibrate_camera"],
    "workflows.demosaic": ["demosaic"],
    "workflows.design": ["design_camera"],
    "workflows.design.acquisition": ["Acquisition"],
    "workflows.evaluate": ["evaluate"],
    "workflows.fitting": ["fit_reconstructor"],
    "workflows.flat_field": ["flat_field"],
    "workflows.storage": ["load", "save"],
    "workflows.train": ["train"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("jaxspec-imaging")
    if name in _HOME_OF:
        return getattr(importlib.import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    if importlib.util.find_spec(f"{__name__}.{name}") is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return __all__
