"""report.html: one file, which opens with no network and no server."""

import base64
import io
from collections.abc import Iterable

import jinja2
import matplotlib as mpl
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from jaxspec.io.run import Run
from jaxspec.report import figures, summary


def render_report(run: Run, examples: Iterable[summary.Example]) -> str:
    design, colours = summary.is_design(run), figures.channel_colours(run.camera)
    with mpl.rc_context(figures.STYLE):
        scenes = {example.name: _embed(figures.scene(example)) for example in examples}
        curves = _embed(figures.curves(run.camera, colours, transmittance=design))
        history = _embed(
            figures.convergence(run.metrics["search"])
            if design
            else figures.learning_curve(run.metrics["training"])
        )
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxspec.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return templates.get_template("report.html").render(
        design=design,
        run=run,
        tile=None if run.camera.tile is None else run.camera.tile.tolist(),
        colours=[to_hex(tuple(colour)) for colour in colours],
        channels=summary.channels(run),
        facts=summary.facts(run),
        comparison=summary.comparison(run),
        per_scene=summary.score_table("Scene", run.metrics["scenes"]),
        protocol=summary.PROTOCOL,
        curves=curves,
        history=history,
        scenes=scenes,
    )


def _embed(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=120)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
