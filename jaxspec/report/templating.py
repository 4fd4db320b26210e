"""The templates, which hold the prose and the layout of pages and of what commands print.

A template that serves both takes its macros from `medium`, and extends `report`.
"""

import math
import re
from typing import Any

import jinja2

from jaxspec.imaging.exposure import MOST_LEAKAGE
from jaxspec.io.files import file_label
from jaxspec.metrics import PROTOCOLS
from jaxspec.prose import counted, listed
from jaxspec.spectra import describe


def _flowed(text: str) -> str:
    """Join a template's lines into one, with no space before punctuation. Markup stays markup."""
    joined = re.sub(r"\s*\n\s*(?=[,.;:)])", "", text.strip())
    return type(text)(re.sub(r"\s*\n\s*", " ", joined))


def _environment(medium: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxspec.report"),
        autoescape=medium == "html",
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "flowed": _flowed,
        "as": format,
        "bands": describe,
        "counted": counted,
        "label": file_label,
        "listed": listed,
        "log2": math.log2,
        "log10": math.log10,
    }
    shared: dict[str, Any] = {"medium": f"{medium}.jinja", "report": f"report.{medium}"}
    environment.globals |= shared | {
        "protocols": PROTOCOLS,
        "most_leakage": MOST_LEAKAGE,
        "zip": zip,
    }
    return environment


PAGES, TEXTS = _environment("html"), _environment("txt")
