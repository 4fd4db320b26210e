"""report.html: one file, which opens with no network and no server."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from jaxspec.io.run import Run
from jaxspec.report import evidence, figures, summary, task
from jaxspec.report.building import instructions
from jaxspec.report.colour import channel_colours
from jaxspec.report.facts import facts
from jaxspec.report.order import order_table
from jaxspec.report.table import TEMPLATES


def render_report(run: Run, examples: Sequence[summary.Example], readout: Any = None) -> str:
    """Make the page of a run. With its task's `readout`, the examples show that task's error."""
    design, rig = summary.is_design(run), summary.is_rig(run)
    colours = channel_colours(run.camera.responses, run.camera.wavelengths)
    with mpl.rc_context(figures.STYLE):
        scenes = {example.name: embed(figures.scene(example)) for example in examples}
        curves = embed(figures.curves(*summary.curves(run), first=rig))
        histories = {
            heading: embed(draw(run.metrics[key]))
            for key, heading, draw in (
                ("search", "Convergence of the search", figures.convergence),
                ("training", "Training", figures.learning_curve),
            )
            if key in run.metrics and not run.metrics[key].get("proved")
        }
        advice = _advice(run) | _task(run, examples, readout) if design else {}
    return render(
        "design.html" if design else "report.html",
        **advice,
        title=summary.title(run),
        notice=summary.run_notice(run),
        run=run,
        tile=None if run.camera.tile is None or rig else run.camera.tile.tolist(),
        colours=[to_hex(tuple(colour)) for colour in colours],
        channels=summary.channels(run),
        facts=facts(run),
        pairs=summary.pairs(run),
        comparison=summary.comparison(run),
        per_scene=summary.per_scene(run),
        protocol=summary.protocol(run.metrics["protocol"]),
        curves=curves,
        histories=histories,
        scenes=scenes,
    )


def _task(run: Run, examples: Sequence[summary.Example], readout: Any) -> dict[str, Any]:
    found, drawn = run.metrics.get("task", {}), []
    if "points" in found:
        drawn = [task.against_truth(found)]
    elif found and "spectra" not in found and readout and readout.layers:
        drawn = [task.error_maps(example, readout) for example in examples[:2]]
    return {
        "task": found,
        "task_overview": found and embed(task.overview(run)),
        "task_table": summary.task_table(run),
        "confusion": summary.confusion(run),
        "task_figures": list(map(embed, drawn)),
    }


def _advice(run: Run) -> dict[str, Any]:
    custom, grid = run.metrics.get("coating"), run.camera.wavelengths
    colours = channel_colours(summary.curves(run)[0].values, grid)
    return {
        "rig": summary.is_rig(run),
        "instructions": instructions(run),
        "recommendation": evidence.recommendation(run),
        "ideal": evidence.ideal_filters(run),
        "order": order_table(run),
        "finalists": evidence.finalists(run),
        "coating": evidence.coating(run),
        "coating_curves": custom
        and embed(
            figures.coating(grid, run.metrics["transmittances"], custom["transmittances"], colours)
        ),
        "tolerance": evidence.tolerance(run),
    }


def render(template: str, **content: Any) -> str:
    """Fill in a template, with all text escaped."""
    return TEMPLATES.get_template(template).render(content)


def embed(figure: Figure) -> str:
    """Encode a figure as the address of an inline PNG."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=120, pil_kwargs={"compress_level": 2})
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
