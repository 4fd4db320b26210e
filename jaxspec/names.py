"""What each name on the command line stands for. A new built-in component takes one line here.

Entries are import paths, so that `--help` can list them without loading JAX.
"""

import pkgutil
import re
from collections.abc import Mapping
from typing import Any

from jaxspec.errors import require

NETWORKS = {
    "compact": "jaxspec.networks.compact:Compact",
    "hscnn-d": "jaxspec.networks.hscnn_d:HSCNND",
    "hscnn-r": "jaxspec.networks.hscnn_r:HSCNNR",
    "zyynet": "jaxspec.networks.zyynet:ZYYNet",
    "mst++": "jaxspec.networks.mst:MST",
}
"""Flax modules that take ``(inputs, bands, width, depth, *, rngs)``."""

METHODS = {
    name: f"jaxspec.reconstruct.methods:{name.upper()}"
    for name in ("network", "wiener", "mixture", "sparse", "bilinear", "ppid")
}
"""Objects of the class `reconstruct.methods.Method`."""

OBJECTIVES = {
    "posterior": "jaxspec.design.posterior:posterior_trace",
    "sparse": "jaxspec.design.sparse:sparse_error",
}
"""Functions from ``(priors, tile, importance, spread)`` to a `design.Model`."""

DEFAULT_WAVELENGTHS, _NEAR_INFRARED = "400:700:10", "400:1000:10"

INDICES = {"ndvi": (800.0, 670.0)}
"""Normalised differences that have a name, by their two wavelengths in nm."""

LOSSES = {
    "rmse": "jaxspec.metrics:rmse",
    "l1": "jaxspec.metrics:l1",
    "mrae": "jaxspec.metrics:mrae",
}
"""Functions from ``(estimate, truth, mask)`` to a number."""


def look_up(table: Mapping[str, str], name: str, argument: str) -> Any:
    """Import what `name` stands for, or refuse it as the value of this `argument`."""
    require(name in table, f"`{argument}` {name}: choose from {', '.join(table)}")
    return pkgutil.resolve_name(table[name])


def bands_for(task: str) -> str:
    """Give a task's usual bands, which reach the near infrared if an index does."""
    kind, _, detail = task.strip().lower().partition(":")
    stated = map(float, re.findall(r"\d+(?:\.\d+)?", detail)) if kind == "index" else ()
    return (
        _NEAR_INFRARED if max(INDICES.get(kind, stated), default=0) > 700 else DEFAULT_WAVELENGTHS
    )
