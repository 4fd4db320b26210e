"""Design spectral filter arrays and recover spectral cubes, in JAX.

Submodules load on first use, so ``import jaxspec`` is instant and ``jaxspec.sparse.omp`` works.
"""

import importlib
import importlib.util
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    if importlib.util.find_spec(f"{__name__}.{name}") is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
