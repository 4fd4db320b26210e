"""What a user wants to know from a spectrum, which a camera can be designed for."""

from jaxspec.tasks.base import Readout, Task
from jaxspec.tasks.colour import Colour
from jaxspec.tasks.formulas import NDVI, Function, Index, Linear, Weights
from jaxspec.tasks.learned import Classify, Predict
from jaxspec.tasks.unmixing import Unmix

__all__ = [
    "NDVI",
    "Classify",
    "Colour",
    "Function",
    "Index",
    "Linear",
    "Predict",
    "Readout",
    "Task",
    "Unmix",
    "Weights",
]
