"""`jaxspec evaluate`."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from jaxspec.cli.parsing import parse
from jaxspec.io.batch import check_folder
from jaxspec.settings import CubeFlags, ProtocolName

_TABLE, _PAGE = "scores.csv", "evaluation.html"
_MEANS, _LATEX = "means.csv", "means.tex"


@dataclasses.dataclass(frozen=True)
class Evaluate:
    """Score runs on scenes. Several are also compared by paired t-tests."""

    model: tuple[str, ...]
    """Run folders, or srgb for the packaged model."""
    scenes: str
    """cave, synthetic, a cube or a folder of them. Scenes that a run was fitted on are marked and
    left out of its mean."""
    files: CubeFlags
    protocol: ProtocolName | None = None
    """How estimates are scored; as in the runs themselves, unless given."""
    border: int | None = None
    """How many pixels to drop from each side, in place of the protocol's."""
    seeds: int = 1
    """How often each scene is simulated, with new noise. The means then have a spread."""
    config: str | None = None
    """The recipe that made a run with your own network or function, whose code it supplies."""
    unseen: bool = False
    """Skip the scenes that any of the runs was fitted on."""
    json: bool = False
    """Print JSON in place of tables."""
    out: Path | None = None
    """The folder for scores.csv, means.csv, means.tex and evaluation.html; runs/evaluation-<hash of
    the scores> unless given."""
    overwrite: bool = False
    """Replace those files."""


def main(arguments: Sequence[str]) -> None:
    """Run the command on the words that follow its name."""
    flags = parse(Evaluate, "evaluate", arguments)
    check_folder(flags.out, (_TABLE, _MEANS, _LATEX, _PAGE), flags.overwrite)
    from jaxspec.console import say
    from jaxspec.digests import fingerprint
    from jaxspec.io.spreadsheet import write_csv
    from jaxspec.report.tables import spreadsheet
    from jaxspec.report.terminal import show
    from jaxspec.workflows.evaluate import evaluate
    from jaxspec.workflows.reconstruction import load_system

    systems = {name: load_system(name, flags.config) for name in flags.model}
    evaluation = evaluate(
        systems,
        flags.scenes,
        flags.protocol,
        flags.unseen,
        border=flags.border,
        seeds=flags.seeds,
        **vars(flags.files),
    )
    results = evaluation.to_json()
    if flags.json:
        print(json.dumps(results, indent=2))
    else:
        show("evaluation.txt", evaluation=evaluation)
    digest = fingerprint({name: result | {"seconds": None} for name, result in results.items()})
    folder = flags.out or Path("runs", f"evaluation-{digest[:8]}")
    if flags.out or not flags.json:
        write_csv(folder / _TABLE, spreadsheet(evaluation))
        evaluation.to_csv(folder / _MEANS)
        evaluation.to_latex(folder / _LATEX)
        evaluation.write_report(folder / _PAGE)
        say(f"Wrote {folder / _TABLE}, {_MEANS}, {_LATEX} and {folder / _PAGE}")
