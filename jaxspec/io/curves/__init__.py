"""Tables of curves, as vendors, instruments and spreadsheets save them."""

from jaxspec.io.curves.prices import read_prices
from jaxspec.io.curves.read import SUFFIXES, Curve, read_curve, read_curves, stack

__all__ = ["SUFFIXES", "Curve", "read_curve", "read_curves", "read_prices", "stack"]
