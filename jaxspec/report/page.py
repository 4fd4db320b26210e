"""Pages. Each is one HTML file, which opens with no network and no server."""

from collections.abc import Mapping
from typing import Any

from jaxspec.report import design, tables
from jaxspec.report.templating import PAGES


def render(template: str, **content: Any) -> str:
    """Fill in a template, with all text escaped."""
    return PAGES.get_template(template).render(content, tables=tables, design=design)


def illustrated(template: str, **content: Any) -> str:
    """Fill in a template that draws `figures`."""
    from jaxspec.report import drawing, figures  # They import matplotlib.

    with drawing.styled():
        return render(template, figures=figures, **content)


def render_report(result: Any, settings: Mapping[str, Any]) -> str:
    """Make the page of a design, a training or a calibration."""
    return illustrated(f"{result.command}.jinja", result=result, settings=settings)
