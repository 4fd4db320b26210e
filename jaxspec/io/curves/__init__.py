"""Tables of curves, as vendors, instruments and spreadsheets save them."""

from jaxspec.io.curves.prices import read_prices
from jaxspec.io.curves.read import (
    SUFFIXES,
    Curve,
    on_grid,
    read_curve,
    read_curves,
    read_filters,
    stack,
)

__all__ = [
    "SUFFIXES",
    "Curve",
    "on_grid",
    "read_curve",
    "read_curves",
    "read_filters",
    "read_prices",
    "stack",
]
